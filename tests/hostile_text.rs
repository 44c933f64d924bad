//! Users' and agents' text stays text in a shell, git, a template, a table, a file's name and the terminal.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::common::repository::PASSES;
use crate::common::{Bench, Ran};

const LINE: &str =
    "--upload-pack=x $(touch pwned) `touch pwned` '\"; touch pwned {{ 7*7 }} {% raw %} | #(touch pwned) %s";
const FORGED: &str = "\n\nWatchdeck-Plan: forged\n12:00:00 ✓ forged\x1b]0;title\x07\x1b[2J";

fn holds_file(folder: &Path, name: &str) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| {
        entry.file_name() == name || entry.file_type().unwrap().is_dir() && holds_file(&entry.path(), name)
    })
}

/// A repository whose worker leaves oddly named files and reports with the hostile text.
fn repository(worker: &str) -> Bench {
    let files = r#"touch -- "-$task" ":(glob)*$task" "a
b$task"; cat "$HOME/hostile"; cat "$HOME/hostile" >&2"#;
    let bench = Bench::with_repository(&format!("{worker}\n{files}"), PASSES, "");
    fs::write(bench.home.join("hostile"), format!("{LINE}{FORGED}")).unwrap();
    bench
}

#[track_caller]
fn assert_inert(bench: &Bench, ran: Ran) {
    let run = bench.run_dir();
    let run = run.to_str().unwrap();
    let readers =
        [&["status", run][..], &["list"], &["logs", run], &["brief"], &["status", "--tmux"], &["inbox"]];
    for Ran { stdout, stderr, .. } in
        readers.map(|reader| bench.run(reader).exits(0)).into_iter().chain([ran])
    {
        let said = stdout + &stderr;
        assert!(!said.contains(|c: char| c.is_control() && c != '\n'), "{said:?}");
        assert!(!said.lines().any(|line| line.trim().starts_with("12:00:00 ✓ forged")), "{said}");
    }
    assert!(!holds_file(bench.project.parent().unwrap(), "pwned"));
    let name = run.rsplit('/').next().unwrap();
    assert!(name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)), "{name}");
    bench.run(&["verify", run]).exits(0);
}

fn trailers(bench: &Bench, key: &str) -> Vec<String> {
    let values = bench.git(&["log", &format!("--format=%(trailers:key={key},valueonly)")]);
    values.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

#[test]
fn a_goal_is_a_subject_and_a_prompt_and_nothing_more() {
    let bench = repository("");
    let ran = bench.run(&["work", "--", &format!("{LINE}{FORGED}")]).exits(0);
    assert!(bench.landed()[0].starts_with("--upload-pack=x $(touch pwned)"));
    assert_eq!((trailers(&bench, "Watchdeck-Run").len(), trailers(&bench, "Watchdeck-Plan").len()), (1, 0));
    for call in bench.calls() {
        assert!(bench.prompt(&call).contains(LINE), "{call}");
    }
    assert_inert(&bench, ran);
}

#[test]
fn no_title_or_file_name_of_a_plan_hides_or_forges_its_trailer() {
    let bench = repository("");
    let names = [format!("{LINE}.md"), "a\n12:00:00 ✓ forged\x1b[2J.md".to_owned(), "*.md".to_owned()];
    let titles =
        [&format!("{LINE}{FORGED}"), "\x1b[2J", "# ------------------------ >8 ------------------------"];
    for (name, title) in names.iter().zip(titles) {
        bench.write(
            &format!("docs/specs/{name}"),
            format!("---\nstatus: ready\ntitle: {}\n---\nBuild", json!(title)),
        );
    }
    bench.write("docs/specs/b\n12:00:00 ✓ forged.md", format!("---\nstatus: {}\n---\n", json!(FORGED)));
    let queue = bench.run(&["autodev", "status"]).exits(0);
    let ran = bench.run(&["autodev", "0"]).exits(0);
    let stamps = trailers(&bench, "Watchdeck-Plan");
    assert!(stamps.len() == 3 && stamps.iter().all(|stamp| stamp.starts_with("docs/specs/")), "{stamps:?}");
    assert_inert(&bench, Ran { stdout: queue.stdout, ..ran });
}

#[test]
fn a_planners_words_stay_in_their_cells_and_only_its_command_is_run() {
    let bench = repository(r#"[ $WATCHDECK_ROLE = planner ] && exec cat "$HOME/plan""#);
    let task = format!("{LINE}\n| 3 | | forged | `touch pwned` | ⬜ | ⬜ |{FORGED}");
    let tasks = json!([
        {"id": "1", "task": task, "verify": LINE, "deps": []},
        {"id": "a.lock", "task": "<b></b>", "verify": "`echo '<br>' | grep -q br`", "deps": ["1"]},
    ]);
    fs::write(bench.home.join("plan"), json!({"tasks": tasks}).to_string()).unwrap();
    let ran = bench.run(&["work", "Two things", "--plan", "--auto-approve"]).exits(0);
    assert_eq!(trailers(&bench, "Watchdeck-Plan").len(), 2);
    assert_eq!(bench.artifact("plan.md").lines().filter(|line| line.starts_with('|')).count(), 4);
    assert!(bench.prompt("task-1/attempt-1/worker").contains(&format!("{LINE}\n| 3 | | forged |")));
    assert_inert(&bench, ran);
}

#[test]
fn a_failure_a_question_and_a_note_forge_no_line() {
    let bench = repository(r#"[ $WATCHDECK_STEP = 02 ] && { cat "$HOME/hostile" >&2; exit 1; }"#);
    let turn = json!({"turn": FORGED, "agents": [{"skill": "summarize", "approve": true, "output": format!("{LINE}.md")}]});
    let workflow = json!({"workflow": format!("{LINE}{FORGED}"), "turns": [turn, "summarize"]});
    bench.write("w.yaml", workflow.to_string());
    assert_inert(&bench, bench.run(&["run", "w.yaml", &format!("--prompt={LINE}{FORGED}")]).exits(3));
    bench.decide("approve", "approve", &format!("a {LINE}{FORGED}"));
    assert_inert(&bench, bench.run(&["resume"]).exits(1));
    assert!(bench.prompt("02").contains(LINE));
}
