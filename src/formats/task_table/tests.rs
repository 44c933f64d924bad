use super::*;

const PLAN: &str = "# Shop\n\n| File | Use |\n|---|---|\n| a | b |\n\n```\n| # | Task |\n|---|---|\n| 9 | An example |\n```\nBacklog\n\
| # | Dep | 🔗 | **Task** | Verify | P | Worker (Suggested) | ☐ Done | ☐ Valid |\n|---|:-:|---|---|---|---|---|---|---|\n\
| [1](r/1.md) | — | <span title=\"x\">📄</span> | Café | `/check all` | P2 | a | ✅<br>a | ✅ 10/10<br>b |\n\
| 2 | #1 | | Split on a \\| b | `ls \\| wc` | P0 | | ✅ | ❌ 4/10 |\n\n\
| 3. | 1 – 2 | | Three | `ls | wc` | | | ⬜ | ⬜ |\n\n## More\n\nTask | # | Valid | Done | Deps\n-|-|-|-|-\nFour | 4 | | | [1](x), 2 and 3\n";

fn read(text: &str) -> Result<Vec<Row>> {
    tasks(text).map(|tasks| tasks.rows)
}

fn tasks(text: &str) -> Result<Tasks> {
    parse(&Source { path: "plan.md".into(), text: text.to_owned() })
}

/// The ids of the rows that would run, and the notices.
fn to_run(text: &str) -> (String, String) {
    let Tasks { rows, notices } = tasks(text).unwrap();
    let ids: Vec<&str> = rows.iter().filter(|row| row.is_to_run()).map(|row| &*row.id).collect();
    (ids.join(" "), notices.join("\n"))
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

#[test]
fn only_open_rows_run_and_each_other_that_is_not_finished_is_named() {
    let rows = "| 1 | a | Completed | 99 |\n| 2 | b | **Cancelled** | |\n| 3 | c | 🔲 Todo | 1 |\n| 4 | d | Mostly | |\n\
                | 5 | e | | 6 |\n| 6 | f | | 4 |\n| 7 | ~~g~~ | | |\n| 8 | h | In progress | |\n| 9 | i | `done` | 2 |\n";
    for header in ["Status", "Done", "Completed?", "State", "✓"] {
        let (ids, notices) = to_run(&format!("| # | Task | {header} | Dep |\n|-|-|-|-|\n{rows}"));
        assert_eq!(ids, "3 8", "{header}");
        for part in [
            &format!("plan.md:4: task 2 is not run: its `{header}` is `Cancelled`"),
            "plan.md:6: task 4 is not run, since it is not clear",
            "task 5 is not run: it depends on task 6",
            "task 7 is not run: it is struck through",
            "task 8 is in progress",
            "Finished already: 2 of 9",
        ] {
            assert!(notices.contains(part), "no `{part}` in {notices}");
        }
    }
    let unclear = read("| Task | Done |\n|-|-|\n| a | 2026-01-31 |\n| b | ? |\n").unwrap_err();
    assert_eq!(
        unclear.0[0].headline(),
        "plan.md:4: it is not clear whether task 2 is open: its `Done` is `?`"
    );
}

#[test]
fn finished_work_is_noticed_without_a_column_for_it() {
    let text = "| # | Task | Outcome | Parallel |\n|-|-|-|-|\n| 1 | ✅ a | | |\n| 2 | b | Shipped | |\n| 3 | c | | ✅ |\n\n\
                ## Phase 2 (complete)\n| # | Task |\n|-|-|\n| 4 | d |\n\n## Phase 3: Complete checkout\n| # | Task |\n|-|-|\n| 5 | e |\n";
    let (ids, notices) = to_run(text);
    assert_eq!(ids, "3 5");
    assert!(notices.contains("its `Outcome` is `Shipped`") && notices.contains("under `Phase 2 (complete)`"));
}

#[test]
fn a_summary_is_no_plan_and_is_never_marked() {
    for summary in [
        "| Phase | Tasks | Done |\n|-|-|-|\n| Setup | 3 | 1 |",
        "| # | Phase | Tasks | Done |\n|-|-|-|-|\n| 1 | Setup | T1–T7 | |",
        "| Phase | Tasks | Done |\n|-|-|-|\n| Setup | Tools and CI | ⬜ |",
        "| Task | Owner | Status |\n|-|-|-|\n| Paint | Ada | Ready |",
    ] {
        let text = format!("{summary}\n\n| Task | Done |\n|-|-|\n| Paint | 🔲 |\n");
        let Tasks { rows, notices } = tasks(&text).unwrap();
        assert!(rows.len() == 1 && notices[0].starts_with("plan.md:1: the table is left alone"), "{summary}");
        assert_eq!(mark(text.as_bytes(), &rows[0], "✅", "").unwrap(), text.replace('🔲', "✅").as_bytes());
    }
    assert_eq!(read("| Phase | Tasks | Done |\n|-|-|-|\n| Setup | Tools and CI | 1/2 |"), Ok(Vec::new()));
}

#[test]
fn section_rows_are_no_tasks() {
    let numbered = "| # | Task | Hours | Done |\n|-|-|-|-|\n| | **Set up** | | |\n| 1 | **Bold but real** | | |\n| **Phase 2** |\n\
                    | 2 | Checkout | | |\n| 2.1 | Pay | | |\n| # | Task | Hours | Done |\n| — | Phase 3: Polish | | |\n\
                    | **B** | **Later on** | | |\n| 3 | Stage the release | | |\n| | Total | 9 | |\n";
    assert_eq!(to_run(numbered).0, "1 2.1 3");
    let rows =
        read("| Task | Done |\n|-|-|\n| **Set up** | |\n| Paint | |\n| Phase 2 | |\n| **Dry** | ⬜ |\n")
            .unwrap();
    assert_eq!(rows.iter().map(Row::title).collect::<Vec<_>>(), ["Paint", "Dry"]);
}

#[test]
fn ids_descriptions_and_criteria_are_found_under_their_usual_headers() {
    for (header, cells) in [
        ("Task ID | Task | Acceptance", "T-1 | Paint | It is red"),
        ("Task ID | Description | Acceptance criteria", "T-1 | Paint | It is red"),
        ("Task | Description | Done when", "T-1 | Paint | It is red"),
        ("ID | Task Name | Description", "T-1 | Paint | It is red"),
    ] {
        let row =
            read(&format!("| {header} | Notes |\n|-|-|-|-|\n| {cells} | Ask Ada |\n")).unwrap().remove(0);
        assert_eq!((&*row.id, &*row.task, &*row.remarks), ("T-1", "Paint", "\n\nNotes: Ask Ada"), "{header}");
        assert!(
            row.details.ends_with(": It is red") && row.identity().text.contains("It is red"),
            "{header}"
        );
    }
}

#[test]
fn a_dependency_may_name_the_id_that_opens_a_task() {
    let rows =
        read("| Task | Status | Depends on |\n|-|-|-|\n| [2 - Dry](b.md) | | 1 |\n| 1 - Paint | | - |\n")
            .unwrap();
    assert_eq!((&*rows[0].id, &rows[0].deps[..]), ("2", &[rows[1].id.clone()][..]));
}

#[test]
fn a_row_that_the_first_release_stored_is_still_found_and_its_status_marked() {
    let text = "| Phase | Tasks | Done |\n|-|-|-|\n| A | 1 | 0 |\n\n\
                | Task ID | Task | Details | Verify | Status |\n|-|-|-|-|-|\n| T1 | Paint | Red | `ls` | todo |\n";
    let stored =
        Row { id: "2".to_owned(), task: "Paint".to_owned(), verify: "`ls`".to_owned(), ..Row::default() };
    assert_eq!(read(text).unwrap()[0].earlier, Some(stored.identity()));
    assert_eq!(
        mark(text.as_bytes(), &stored, "✅\nw", "").unwrap(),
        text.replace("todo", "✅ Done").as_bytes()
    );
}

/// A table from its header and rows, each without the outer pipes.
fn table(header: &str, rows: &[&str]) -> String {
    let rule = "-|".repeat(header.split('|').count());
    format!("| {header} |\n|{rule}\n| {} |\n\n", rows.join(" |\n| "))
}

#[test]
fn cells_that_disagree_are_both_named() {
    for (columns, cells, said) in [
        (
            "Status | Completion Date",
            "Not started | 2027-03-01",
            "`Not started`, but its `Completion Date` is",
        ),
        ("Status | Completion Date", "In progress | 2027-03-01", "`In progress`, but"),
        ("Status | Done", "Done | ❌", "its `Status` is `Done`, but its `Done` is `❌`"),
        ("State | Done", "closed | ⬜", "its `State` is `closed`, but"),
        ("Status | Done", "Todo | ✅", "`Todo`, but"),
        ("Status | Done", "Reopened | ✅<br>w", "`Reopened`, but"),
    ] {
        let text = table(&format!("Task | {columns}"), &[&format!("Paint | {cells}")]);
        assert!(read(&text).unwrap_err().0[0].cause.contains(said), "{cells}");
    }
    let text = table("Task | Status | Done", &["a | Todo | ⬜", "b | Done | ", "c | | ✅"]);
    for tick in ["✅\nw", "✅"] {
        let marked = mark(text.as_bytes(), &read(&text).unwrap()[0], tick, "").unwrap();
        assert!(read(&decode(&marked)).unwrap().iter().all(Row::is_finished), "{tick}");
    }
}

#[test]
fn a_row_that_is_closed_outside_its_status_is_named_and_not_run() {
    for (above, header, row, said) in [
        ("", "# | Task", "1 | On success show ✅", "taken for finished"),
        ("", "# | Task | Done", "1 | ✅ Add cart | ", "taken for finished"),
        ("", "# | Task | Done", "1 | [x] Add tax | ", "taken for finished"),
        ("", "# | Task", "~~1~~ | Rename", "struck through"),
        ("", "# | Task", "1 | **~~Rename~~**", "struck through"),
        ("", "# | Task", "1 | <s>Rename</s>", "struck through"),
        ("## Completed\n### Backend", "# | Task", "1 | a", "under `Completed`"),
        ("## Deferred", "# | Task | Status", "1 | a | ", "under `Deferred`"),
        ("## One\n**Status:** ✅ Complete", "# | Task", "1 | a", "under `Status: ✅ Complete`"),
    ] {
        let open = table("# | Task", &["2 | b"]);
        let (ids, notices) = to_run(&format!("{above}\n\n{}## ✅ Tasks\n{open}", table(header, &[row])));
        assert!(ids == "2" && notices.contains(said), "{above} {row}: {ids} {notices}");
    }
}

#[test]
fn a_task_that_only_resembles_something_else_runs() {
    for (header, rows, ids) in [
        (
            "Task | Done",
            &["--verbose prints timings | ", "#12 fix it | ", "Stage 2 files first | ", "Show ✅ | "][..],
            "1 2 3 4",
        ),
        ("# | Task | Done", &["**1** | **Add the cart** | ", "2 | Pay | "], "1 2"),
        ("# | Tasks | Done", &["1 | Add the cart | 1", "2 | Pay | 0"], "2"),
        ("# | Task | Dep | Status", &["1 | Delete old API | | ✅ Removed", "2 | Pay | 1 | "], "2"),
        ("# | Task | Before | After | Done", &["1 | Speed up | 9 s | 2 s | "], "1"),
        ("# | Task | Progress | Done", &["1 | Pay | 50% | ⬜"], "1"),
        ("# | Task | State | Done", &["1 | File taxes | TX | ⬜", "2 | File taxes | CA | ✅"], "1"),
    ] {
        assert_eq!(to_run(&table(header, rows)).0, ids, "{header}");
    }
}

#[test]
fn groups_and_amounts_are_no_tasks() {
    let rows = read(&table("Task | Status", &["**Frontend** | ⏳", "Paint | ⏳", "Backend: | ", "Store | "]))
        .unwrap();
    assert_eq!(rows.iter().map(Row::title).collect::<Vec<_>>(), ["Paint", "Store"]);
    let summary = table("# | Phase | Tasks | Status", &["1 | A | 3 (T1-T3) | ", "2 | B | 4 core tasks | "]);
    assert_eq!(read(&summary), Ok(Vec::new()));
    let problems = read(&table("# | Task | Done", &[" | Backend | ", "1 | Store | "])).unwrap_err();
    assert_eq!(problems.0.iter().map(|problem| &*problem.cause).collect::<Vec<_>>(), ["a task has no id"]);
}

#[test]
fn a_table_that_is_left_alone_neither_hides_open_work_nor_has_finished_work_planned() {
    let beside =
        |row| read(&(table("# | Task | Done", &["1 | Add cart | ✅"]) + &table("Task | Status", &[row])));
    assert!(beside("Add tax | todo").unwrap_err().0[0].cause.starts_with("`Add tax` is open"));
    assert_eq!(beside("Add cart | todo").unwrap().len(), 1);
    for header in ["ID | Description | Status", "# | Item | Status"] {
        assert!(read(&table(header, &["1 | a | Done"])).unwrap_err().0[0].cause.starts_with("every row"));
        assert_eq!(read(&table(header, &["1 | a | Done", "2 | b | Open"])), Ok(Vec::new()));
    }
}
