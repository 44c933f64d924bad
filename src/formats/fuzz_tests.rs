//! Mutants of the sample files, and files of one thing repeated.

use std::fmt::Debug;

use super::fixtures::{library, source};
use super::journal::{self, Index, Journal};
use super::plan::Document;
use super::source::Source;
use super::stack::Stack;
use super::task_table::{self, Row};
use super::{front_matter, gates, persona, workflow, yaml};
use crate::fuzz;
use crate::problem::Result;
use crate::text::inert;

macro_rules! sample {
    ($name:literal) => {
        include_str!(concat!("../../tests/samples/", $name))
    };
}

/// Reads `text` as a file with `read`. Its problems must point into it, and no way of saving it may matter.
#[track_caller]
fn outcome<T: Debug>(text: &str, read: impl Fn(&Source) -> Result<T>) -> Option<T> {
    let text = text.trim_start_matches('\u{feff}');
    let plain = Source::decode("test.yaml".as_ref(), text.as_bytes()).ok()?;
    let windows = format!("\u{feff}{}", plain.text.replace('\n', "\r\n"));
    let windows: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Source::decode(&plain.path, &windows).as_ref(), Ok(&plain));
    let result = read(&plain);
    for problem in result.as_ref().err().iter().flat_map(|problems| &problems.0) {
        let lines = 1..=plain.text.lines().count().max(1);
        assert!(problem.line.is_none_or(|line| lines.contains(&line)), "{problem}");
        assert!(problem.file.is_some() && !problem.cause.is_empty() && !problem.next.is_empty(), "{problem}");
    }
    result.ok()
}

fn rows_of(source: &Source) -> Result<Vec<Row>> {
    task_table::parse(source).map(|tasks| tasks.rows)
}

fn as_json(node: yaml::Node<'_>) -> serde_json::Value {
    match (node.as_text(), node.as_list()) {
        _ if node.is_empty() => serde_json::Value::Null,
        (Some(text), _) => text.into(),
        (_, Some(items)) => items.map(as_json).collect(),
        _ => node.entries().into_iter().flatten().map(|entry| (entry.key(), as_json(entry))).collect(),
    }
}

#[test]
fn yaml_that_is_read_is_the_same_when_written_as_json() {
    let anchors =
        "a: &a {x: 1, y: [2, ~]}\nb:\n  <<: *a\n  ? z\n  : !!str 'it''s'\nc: >-\n  one\n  two\n...\n";
    fuzz::texts(&[anchors, sample!("settings.yaml"), sample!("gates.yaml")], |text, _| {
        let read = |source: &Source| yaml::read(source, |root| Some(as_json(root)));
        let Some(value) = outcome(text, read) else { return };
        // JSON leaves unescaped some characters that YAML does not take.
        let escaped = |c: char| match c {
            '\x7f'..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
            c => c.to_string(),
        };
        let json: String = value.to_string().chars().map(escaped).collect();
        // YAML takes no longer key.
        assert!(json.len() > 1024 || read(&source(&json)) == Ok(value), "{json}");
    });
}

#[test]
fn a_workflow_that_loads_reads_only_what_is_written_and_writes_only_in_its_folder() {
    let (_root, library) = library(&[]);
    let phases = "workflow: p\nphases:\n- phase: a\n  agents:\n  - skill: summarize\n    output: x/y.md\n    sub_turns: 2\n\
                  - phase: b\n  depends_on: a\n  turns: 2\n  agents:\n  - skill: summarize\n    input: x/y.md\n\
                  convergence:\n  type: confidence\n  max_iterations: 2\n";
    fuzz::texts(&[sample!("workflow.yaml"), phases], |text, _| {
        let Some(workflow) = outcome(text, |source| workflow::load(source, &library)) else { return };
        let mut written = vec![workflow::INPUT];
        for phase in &workflow.phases {
            for step in phase.steps() {
                assert!(step.inputs.iter().all(|input| written.contains(&input.as_str())), "{step:?}");
                assert!(step.files().all(|file| super::artifact_name::check(file).is_ok()), "{step:?}");
                written.extend(step.files());
            }
            written.extend(phase.files());
        }
        assert!(written.contains(&workflow.output.as_str()));
    });
}

#[test]
fn gates_stacks_and_personas_give_a_value_or_their_lines() {
    fuzz::texts(&[sample!("gates.yaml")], |text, _| {
        let gates = outcome(text, gates::parse).unwrap_or_default();
        assert!(gates.iter().filter_map(|gate| gate.to_run()).all(|command| !command.trim().is_empty()));
    });
    fuzz::texts(&[sample!("stack.yaml")], |text, _| {
        assert!(
            outcome(text, Stack::parse)
                .is_none_or(|stack| !stack.steps.is_empty() || stack.landing.is_some())
        );
    });
    fuzz::texts(&[sample!("personas.md")], |text, _| {
        for persona in outcome(text, persona::read).unwrap_or_default().personas {
            // Its name is a part of keys and folders.
            assert!(!persona.text.is_empty() && !persona.name.contains(['/', '.', ' ']), "{persona:?}");
        }
    });
}

#[test]
fn front_matter_and_body_are_the_whole_file_but_for_one_line() {
    fuzz::texts(&[sample!("skill.md"), sample!("plan.md")], |text, _| {
        let file = source(text);
        match front_matter::split(&file) {
            (None, body) => assert_eq!(body, text),
            (Some(front), body) => {
                let closing =
                    text.strip_prefix(&front.text).and_then(|rest| rest.strip_suffix(body)).unwrap();
                assert!(["---", "..."].contains(&closing.trim_end()), "{closing:?}");
            }
        }
    });
}

#[test]
fn a_plan_names_the_line_of_its_status_and_has_a_title_of_one_line() {
    fuzz::texts(&[sample!("plan.md")], |text, _| {
        outcome(text, |source| {
            let (head, work) = Document::new(&source.path, source.text.as_bytes())?.read(|_| true);
            if let (Some(status), Some(work)) = (head.status, work?) {
                let line = source.text.lines().nth(status.line - 1).unwrap();
                assert!(line.to_lowercase().contains('s') && work.priority <= 4, "{line}");
                assert!(!work.title.contains(char::is_control), "{work:?}");
            }
            Ok(())
        });
    });
}

#[test]
fn marking_a_task_changes_that_task_alone() {
    fuzz::texts(&[sample!("tasks.md")], |text, rng| {
        let Some(mut rows) = outcome(text, rows_of).filter(|rows| !rows.is_empty()) else { return };
        // Marking a row that is left out would free its dependants.
        if rows.iter().any(|row| row.omission.is_some()) {
            return;
        }
        let (chosen, model) = (rng.usize(..rows.len()), fuzz::text("a model", rng));
        let ticked = format!("✅\n{model}");
        let marked = task_table::mark(text.as_bytes(), &rows[chosen], &ticked, &ticked).unwrap();
        let mut after = rows_of(&Source::decode("test.yaml".as_ref(), &marked).unwrap()).unwrap();
        // A table need not have the columns to mark.
        assert!(marked == text.as_bytes() || after[chosen].valid, "{model:?}");
        for rows in [&mut rows, &mut after] {
            (rows[chosen].done, rows[chosen].valid) = (true, true);
        }
        assert_eq!(after, rows, "{model:?}");
    });
}

#[test]
fn a_planners_words_come_back_from_a_table_as_they_went_in() {
    fuzz::texts(&["Use `Vec<T>` & <b>\n```sh\nls | wc\n```", "`grep '<br>' a | wc`"], |text, _| {
        let words = format!("{} x", inert(text).trim()).trim().to_owned();
        let verify = inert(text).trim().to_owned();
        let row = Row { id: "1".to_owned(), line: 3, task: words, verify, ..Row::default() };
        let next = Row { id: "2".to_owned(), line: 4, deps: vec!["1".to_owned()], ..row.clone() };
        let rows = vec![row, next];
        assert_eq!(rows_of(&source(&task_table::render(&rows))), Ok(rows));
    });
}

#[test]
fn a_leg_added_to_any_journal_reads_back_and_its_findings_are_no_longer_new() {
    fuzz::texts(&[sample!("journal.md")], |text, rng| {
        let mut index = Index::default();
        let Some(before) = outcome(text, Journal::parse) else { return };
        index.update(source(text)).unwrap();
        let words =
            ["**Steer:** a. b; c", "## Leg 9", "- (x)", "1. Probe: y"].map(|words| fuzz::text(words, rng));
        let (number, new) = (index.last_number().saturating_add(1), index.new_among(&words));
        let entry = journal::findings(number, &words[0], "2026-01-28T14:30Z", &words[1], &new)
            + &journal::sufficiency(false)
            + &journal::steer(&words[3]);
        let mut after = outcome(&format!("{text}\n{entry}"), Journal::parse).expect(&entry);
        index.update(source(&format!("{text}\n{entry}"))).unwrap();
        assert_eq!((index.new_among(&words), index.last_number()), (Vec::new(), number), "{entry}");
        let leg = after.legs.pop().unwrap();
        assert_eq!(
            (leg.number, leg.findings.len(), leg.sufficient),
            (number, new.len(), Some(false)),
            "{entry}"
        );
        assert_eq!(after.legs, before.legs);
    });
}

/// At this size, work that grows with the square of a file takes many minutes.
#[test]
fn large_files_of_one_thing_are_read_or_refused() {
    const TIMES: usize = 100_000;
    let table = "| # | Dep | Task |\n|-|-|-|\n";
    let rows: String = (1..1_000).map(|id| format!("| {id} | | a |\n")).collect();
    for (text, expected) in [
        (format!("{table}{rows}| x | {} | a |", "1-999,".repeat(TIMES)), Ok(1_000)),
        (format!("{table}| 1 | {}b | a |", "a-".repeat(TIMES)), Err(1)),
        (format!("{table}| {} | {} | a |", "a".repeat(TIMES), "b".repeat(TIMES)), Err(1)),
        (format!("{table}| x | {} | a |", (0..TIMES).map(|n| format!("{n},")).collect::<String>()), Err(101)),
        ("|\n```\n```\n".repeat(TIMES), Ok(0)),
    ] {
        let read = rows_of(&source(&text));
        assert_eq!(read.map(|rows| rows.len()).map_err(|problems| problems.0.len()), expected);
    }
    let personas = format!("{}{}", "x\n".repeat(TIMES), "# CEO\nx\n".repeat(5_000));
    assert_eq!(persona::read(&source(&personas)).unwrap_err().0.len(), 4_999);
    let mut index = Index::default();
    index.update(source(&format!("## Leg 1\nFindings: a\n{}", "b; c\n".repeat(TIMES)))).unwrap();
    assert_eq!(index.new_among(&["c b".to_owned(), "d".to_owned()]), ["d"]);
    let keys: String = (0..TIMES / 2).map(|n| format!("k{n}: 1\n")).collect();
    assert_eq!(Stack::parse(&source(&keys)).unwrap_err().0.len(), TIMES / 2 + 1);
}
