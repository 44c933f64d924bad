use super::*;

const PLAN: &str = "# Shop\n\n| File | Use |\n|---|---|\n| a | b |\n\n```\n| # | Task |\n|---|---|\n| 9 | An example |\n```\nBacklog\n\
| # | Dep | 🔗 | **Task** | Verify | P | Worker (Suggested) | ☐ Done | ☐ Valid |\n|---|:-:|---|---|---|---|---|---|---|\n\
| [1](r/1.md) | — | <span title=\"x\">📄</span> | Café | `/check all` | P2 | a | ✅<br>a | ✅ 10/10<br>b |\n\
| 2 | #1 | | Split on a \\| b | `ls \\| wc` | P0 | | ✅ | ❌ 4/10 |\n\n\
| 3. | 1 – 2 | | Three | `ls | wc` | | | ⬜ | ⬜ |\n\n## More\n\nTask | # | Valid | Done | Deps\n-|-|-|-|-\nFour | 4 | | | [1](x), 2 and 3\n";

fn read(text: &str) -> Result<Vec<Row>> {
    parse(&Source { path: "plan.md".into(), text: text.to_owned() })
}

#[test]
fn every_task_table_is_read_by_its_headers() {
    for text in [PLAN.to_owned(), PLAN.replace('\n', "\r\n")] {
        let rows = read(&text).unwrap();
        let brief =
            |row: &Row| format!("{} [{}] {} {:?}", row.id, row.deps.join(" "), row.task, row.command());
        let expected = [
            "1 [] Café None",
            "2 [1] Split on a | b Some(\"ls | wc\")",
            "3 [1 2] Three Some(\"ls | wc\")",
            "4 [1 2 3] Four None",
        ];
        assert_eq!(rows.iter().map(brief).collect::<Vec<_>>(), expected);
        assert_eq!(
            [&rows[0], &rows[1]].map(|row| (row.done, row.valid, row.priority, row.line)),
            [(true, true, Some(2), 15), (true, false, Some(0), 16)]
        );
    }
}

#[test]
fn marking_changes_two_cells_and_no_other_byte() {
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r\n").into_bytes(),
        |text| [b"\xEF\xBB\xBFCaf\xE9 \xF0\x9F\n", text.as_bytes()].concat(),
        |text| encode_like(b"\xFF\xFE", &format!("\u{feff}{text}")),
        |text| encode_like(b"\xFE\xFF", &format!("\u{feff}{text}")),
    ];
    let row = &read(PLAN).unwrap()[2];
    for encode in encodings {
        let expected = encode(&PLAN.replace("| ⬜ | ⬜ |", "| ✅<br>a\\|b | ✅ 9/10 |"));
        for file in [encode(PLAN), expected.clone()] {
            assert_eq!(mark(&file, row, "✅\na|b", "✅ 9/10").unwrap(), expected);
        }
    }
    assert_eq!(mark(PLAN.replace("Three", "Other work").as_bytes(), row, "✅", "✅"), None);
}

#[test]
fn all_problems_come_at_once_with_their_lines() {
    let problems =
        read("| # | Dep | Task |\n|-|-|-|\n| 1 | 2 | a |\n| 2 | 1 | b |\n| 3 | 7 | c | d |\n| 3 | | |\n")
            .unwrap_err();
    let expected = [
        "plan.md:3: the dependencies of 1, 2 form a cycle",
        "plan.md:5: the row has 4 cells, its header 3",
        "plan.md:5: task `3` depends on `7`, which is no task",
        "plan.md:6: two tasks have the id `3`",
        "plan.md:6: task `3` does not say what to do",
    ];
    assert_eq!(problems.0.iter().map(Problem::headline).collect::<Vec<_>>(), expected);
}

#[test]
fn text_stays_text_in_a_cell() {
    let task = "Use Vec<T> <!-- \\| \n| 2 | | forged | | ✅ | ✅ |".to_owned();
    let row = Row {
        id: "a-1".to_owned(),
        line: 3,
        task,
        verify: "`wc <a | grep '\\|'`".to_owned(),
        ..Row::default()
    };
    assert_eq!(read(&render(std::slice::from_ref(&row))).unwrap(), [row]);
}

#[test]
fn a_command_keeps_what_looks_like_markup() {
    let rows =
        read("| # | Task | Verify |\n|-|-|-|\n| 1 | Drop `<br>`<br/>R&amp;D | `grep '<br>&lt;' a` |\n")
            .unwrap();
    assert_eq!(
        (&*rows[0].task, rows[0].command().as_deref()),
        ("Drop `<br>`\nR&D", Some("grep '<br>&lt;' a"))
    );
}

#[test]
fn the_spelling_of_a_header_loses_no_dependency_or_priority() {
    for header in ["Depends\u{a0}on", "DEPENDS  ON", "depends_on", "Blocked by", "Dependency"] {
        let rows = read(&format!(
            "| # | {header} | Task | P |\n|-|-|-|-|\n| 1 | | a | |\n| 2 | 1 | b | P1 (high) |\n"
        ));
        let row = &rows.unwrap()[1];
        assert_eq!((&row.deps[..], row.priority), (&["1".to_owned()][..], Some(1)), "{header}");
    }
}

#[test]
fn a_thousand_tasks_load_and_one_more_does_not() {
    let table = |rows| read(&format!("| Task | Done |\n|-|-|\n{}", "| a | |\n".repeat(rows)));
    assert_eq!(table(1_000).unwrap().len(), 1_000);
    assert_eq!(table(1_001).unwrap_err().0[0].cause, "it has more than 1000 tasks");
}
