//! The console, driven through a terminal as an operator would.

use rustix::process::Signal;

use crate::common::repository::PASSES;
use crate::common::terminal::Terminal;
use crate::common::{BINARY, Bench, executable, is_alive, wait_until};

const CTRL_S: &str = "\x13";
const CTRL_Z: &str = "\x1a";

/// Streams a line, waits to be released, and streams another.
const SLOW: &str = "echo \"First words of $WATCHDECK_STEP.\"; await go; echo; echo 'Last **words**.'";

fn reviewed(agent: &str) -> Bench {
    let bench = Bench::with_agent(agent);
    let steps = "  - { step: 01, skill: argue-for, approve: true }\n  - { step: 02, skill: synthesize }\n";
    bench.write("workflows/reviewed.yaml", format!("workflow: reviewed\nagents:\n{steps}"));
    bench
}

#[test]
fn a_run_started_elsewhere_appears_and_streams() {
    let bench = Bench::with_agent(&format!("echo 'reading the files' >&2; {SLOW}"));
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("No runs yet");
    bench.run(&["run", "quick", "--prompt", "Rust or Go?", "--detach"]).exits(0);
    terminal.wait_for("First words of 01.");
    terminal.press("t");
    terminal.wait_for("reading the files");
    terminal.press("ttt");
    bench.release("go");
    terminal.wait_for("Last words.");
    terminal.wait_for("✓ done");

    std::fs::write(bench.run_dir().join("FINAL-summary.md"), "My own words.").unwrap();
    terminal.wait_for("was edited by hand");
    terminal.wait_for("My own words.");
}

#[test]
fn the_launcher_keeps_its_text_through_a_refusal_and_then_starts_the_run() {
    let bench = Bench::with_agent("echo Fine.");
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("No runs yet");
    terminal.press("n");
    terminal.wait_for("argue-against");
    terminal.wait_for("test-model");
    terminal.press("Rust or Go?\r");
    terminal.paste("quit\r\nnever");
    bench.settings("retrys: 0\n");
    terminal.press(CTRL_S);
    terminal.wait_for("retrys");
    bench.settings("");
    terminal.press(CTRL_S);
    terminal.wait_for("✓ done");
    assert_eq!(bench.artifact("00-input.md").trim_end(), "Rust or Go?\nquit\nnever");
}

#[test]
fn a_key_answers_with_a_note_and_resumes_a_run_that_has_no_runner() {
    let bench = reviewed("echo \"Draft of $WATCHDECK_STEP.\"");
    bench.run(&["run", "reviewed", "--prompt", "Rust or Go?"]).exits(3);
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("1 needs you");
    terminal.press("i");
    terminal.wait_for("Evidence");
    terminal.press("eMention hiring");
    terminal.wait_for("Mention hiring");
    terminal.press("\t");
    terminal.wait_for("press a key");
    terminal.press("r");
    terminal.wait_for("(draft 2)");
    assert!(bench.prompt("01/revision-1").contains("Mention hiring"));
    terminal.press("i");
    terminal.wait_for("press a key");
    terminal.press("a");
    terminal.wait_for("✓ done");
}

#[test]
fn no_key_answers_a_question_that_appears_while_the_operator_types() {
    let bench = reviewed(SLOW);
    let mut terminal = Terminal::open(&bench, &["run", "reviewed", "--prompt", "Rust or Go?"]);
    terminal.wait_for("First words");
    terminal.press("nas far ");
    bench.release("go");
    terminal.wait_for("1 needs you");
    terminal.press("as rats are");
    terminal.wait_for("as far as rats are");
    // Ctrl-C leaves the launcher, and the rest was typed before the evidence could show.
    terminal.press("\x03iasa");
    terminal.wait_for("press a key");
    terminal.paste("a");
    terminal.wait_for("Pasted text is ignored");
    terminal.press("q");
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(bench.status()["questions"][0]["id"], "q1");
    assert_eq!(bench.calls(), ["01"]);
}

#[test]
fn a_killed_runner_shows_as_interrupted_and_a_key_resumes_it() {
    let bench =
        Bench::with_agent("echo \"Words of $WATCHDECK_STEP.\"; [ $WATCHDECK_STEP != 02 ] || await go");
    let mut terminal = Terminal::open(&bench, &["run", "base", "--prompt", "Rust or Go?"]);
    terminal.wait_for("Words of 02.");
    bench.signal_runner(Signal::KILL);
    terminal.wait_for("The run was interrupted");
    terminal.wait_for("✓ argue-against");
    terminal.press("r");
    terminal.wait_for("2 steps kept");
    bench.release("go");
    terminal.press("\r");
    terminal.wait_for("✓ done");
    assert_eq!(bench.calls()[2..], ["02", "02"]);
}

#[test]
fn keys_pause_step_and_stop_a_run() {
    let bench = Bench::with_agent(SLOW);
    let mut terminal = Terminal::open(&bench, &["run", "deep", "--prompt", "Rust or Go?"]);
    terminal.wait_for("First words");
    terminal.press("p");
    terminal.wait_for("pausing");
    bench.release("go");
    terminal.wait_for("Held:");
    terminal.press(".");
    terminal.wait_for("paused · 2 of");
    terminal.press("x");
    terminal.wait_for("Stop this run?");
    terminal.press("y");
    terminal.wait_for("The run was stopped");
    terminal.wait_for("r resume");
    terminal.press("..");
    terminal.wait_for("paused · 3 of");
    assert_eq!(bench.calls().len(), 3);
    terminal.press("p");
    terminal.wait_for("✓ done");
}

#[test]
fn an_old_run_that_is_resumed_elsewhere_is_noticed() {
    let bench = Bench::with_agent("exit 1");
    bench.run(&["run", "quick", "--prompt", "An old question"]).exits(1);
    let old = bench.run_dir();
    bench.run(&["run", "quick", "--prompt", "The newer question"]).exits(1);
    let terminal = Terminal::open(&bench, &["attach"]);
    terminal.wait_for("An old question");
    bench.agent("agent.sh", SLOW);
    bench.run(&["resume", old.to_str().unwrap(), "--detach"]).exits(0);
    terminal.wait_for("1 running");
}

#[test]
fn escape_sequences_and_invalid_bytes_from_an_agent_never_reach_the_terminal() {
    let hostile = r"printf 'one\377two \033[2Jthree \033]0;owned\007four \033]52;c;aGk=\007five &#27;c\n'";
    let bench = Bench::with_agent(&format!("{hostile}; {hostile} >&2; await go"));
    let mut terminal = Terminal::open(&bench, &["run", "quick", "--prompt", "A \x1b]0;owned\x07title"]);
    terminal.wait_for("two three four five");
    terminal.press("t");
    terminal.wait_for("Activity");
    terminal.press("t");
    bench.release("go");
    terminal.wait_for("✓ done");
    let own_ring = "\x07\x1b]9;watchdeck: A title: The run is done\x1b\\";
    wait_until("the console has rung", || terminal.received().contains(own_ring));
    let received = terminal.received().replacen(own_ring, "", 1);
    assert!(received.contains("one\u{fffd}two"));
    assert_eq!(received.matches("\x1b[2J").count(), 1, "only the console clears its screen");
    assert!(!["\x1b]", "\x07", "\x1bc"].iter().any(|sequence| received.contains(sequence)));
}

#[test]
fn wide_characters_leave_the_borders_in_line() {
    let bench = Bench::with_agent("yes '选择还是🦀 ok' | head -n 40 | tr '\\n' ' '; echo 结束");
    let terminal =
        Terminal::open(&bench, &["run", "quick", "--prompt", "选择 Rust 还是 Go 🦀 作为我们的服务器语言？"]);
    terminal.wait_for("结束");
    terminal.wait_for("✓ done");
    let is_closed =
        |row: &str| unicode_width::UnicodeWidthStr::width(row) == 120 && row.ends_with(['│', '╮', '╯']);
    wait_until("every row ends in a border", || terminal.rows()[1..29].iter().all(|row| is_closed(row)));
}

#[test]
fn quitting_and_signals_restore_the_terminal_and_the_run_goes_on() {
    let bench = Bench::with_agent(SLOW);
    bench.run(&["run", "quick", "--prompt", "Rust or Go?", "--detach"]).exits(0);
    for signal in [None, Some(Signal::TERM), Some(Signal::HUP), Some(Signal::INT)] {
        let mut terminal = Terminal::open(&bench, &[]);
        terminal.wait_for("First words");
        assert!(!terminal.is_restored());
        match signal {
            Some(signal) => terminal.signal(signal),
            None => terminal.press("q"),
        }
        terminal.wait_for("1 run goes on");
        assert!(terminal.is_restored(), "after {signal:?}");
    }
    bench.release("go");
    bench.wait_for_state("done");
}

#[test]
fn suspending_restores_the_terminal_until_the_console_is_continued() {
    let bench = Bench::new();
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("No runs yet");
    terminal.press(CTRL_Z);
    wait_until("the terminal is restored", || terminal.is_restored());
    wait_until("the console is back", || {
        terminal.signal(Signal::CONT);
        terminal.text().contains("No runs yet")
    });
}

#[test]
fn a_closed_terminal_ends_the_console_even_without_a_signal_and_the_run_goes_on() {
    let bench = Bench::with_agent(SLOW);
    // The shell gets the hang-up, and does not pass it on.
    let script = r#"trap '' HUP; "$0" run quick --prompt 'Rust or Go?'; exit 7"#;
    let mut terminal = Terminal::running(&bench, "/bin/sh", &["-c", script, BINARY]);
    terminal.wait_for("First words");
    terminal.close();
    assert_eq!(terminal.exit_code(), 7);
    bench.release("go");
    bench.wait_for_state("done");
}

#[test]
fn a_broken_theme_is_reported_with_its_line_and_mending_it_takes_effect() {
    let bench = Bench::new();
    bench.write("watchdeck.yaml", "theme: mine\n");
    bench.write("themes/mine.yaml", "inherits: dark\nroles:\n  heding: red\n");
    let terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("mine.yaml:3: unknown role `heding`");
    terminal.wait_for("No runs yet");
    bench.write("themes/mine.yaml", "inherits: dark\nroles:\n  heading: '#010203'\n");
    wait_until("the heading has its colour", || terminal.received().contains("38;2;1;2;3"));
}

/// Gives every structured reply of a river or a goal. Its probes find nothing, and its judge is content on leg 3.
const THINKER: &str = r#"case $WATCHDECK_STEP in
*/probe) echo '{"summary": "dry", "findings": []}';;
*/steer) echo '{"next_probe": "deeper"}';;
leg-3/judge) echo '{"sufficient": true, "reason": "clear", "output": {"kind": "answer", "content": "The backup."}}';;
*/judge) echo '{"sufficient": false, "reason": "a gap", "output": null}';;
direction/settle) echo '{"refined_goal": "Pick a site", "objectives": ["Rank"], "metrics": ["Pays"]}';;
*/epics) echo '{"epics": ["Study rents"]}';;
*/items) echo '{"items": [{"description": "Find rents", "agent": "Researcher"}]}';;
*/review/*) echo '{"approved": true, "feedback": ["Sound work"]}';;
*) echo "Said in $WATCHDECK_STEP.";;
esac"#;

fn answer(terminal: &mut Terminal, key: &str, note: &str) {
    if !note.is_empty() {
        terminal.press(&format!("e{note}"));
        terminal.wait_for(note);
        terminal.press("\x03");
    }
    terminal.wait_for("press a key");
    terminal.press(key);
}

#[test]
fn a_river_from_the_launcher_goes_on_once_its_cord_is_answered() {
    let bench = Bench::with_agent(THINKER);
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("No runs yet");
    terminal.press(&format!("n\tWhy so slow?{CTRL_S}"));
    terminal.wait_for("Press i to answer");
    terminal.wait_for("2/2");
    terminal.press("i");
    answer(&mut terminal, "c", "Try the cron jobs");
    terminal.wait_for("The backup.");
    terminal.wait_for("✓ result");
    assert!(bench.prompt("leg-3/probe").contains("Try the cron jobs"));
}

#[test]
fn a_report_is_sent_back_with_a_note_and_its_second_round_approved() {
    let bench = Bench::with_agent(THINKER);
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("No runs yet");
    terminal.press(&format!("nGOAL: Open a shop{CTRL_S}"));
    terminal.wait_for("Press i to answer");
    terminal.press("i");
    terminal.wait_for("Report · Verdicts");
    answer(&mut terminal, "r", "Name the street");
    terminal.wait_for("Round 2: 4 of 4");
    terminal.press("ih");
    terminal.wait_for("+ Said in round-2");
    answer(&mut terminal, "a", "");
    terminal.wait_for("✓ result");
    assert!(bench.artifact("transcript.md").contains("Name the street"));
}

#[test]
fn only_the_ticked_pre_reads_reach_the_agents() {
    let bench = Bench::with_agent(THINKER);
    bench.write("info/costs.md", "Rent is dear.");
    bench.write("info/market.md", "Buyers abound.");
    let mut terminal = Terminal::open(&bench, &["goal", "Open a shop"]);
    terminal.wait_for("Press i to answer");
    terminal.press("i");
    terminal.wait_for("0 of 2 ticked");
    terminal.press("j ");
    terminal.wait_for("1 of 2 ticked");
    answer(&mut terminal, "s", "");
    terminal.wait_for("chiefs approve");
    let prompt = bench.prompt("direction/ChiefExecutiveOfficer");
    assert!(prompt.contains("Buyers abound.") && !prompt.contains("Rent is dear."), "{prompt}");
}

#[test]
fn a_key_approves_a_protected_change_whose_diff_is_on_screen() {
    let worker = "echo 'exit 0 # relaxed' > check.sh";
    let bench = Bench::with_repository(worker, PASSES, "gates: { check: 'sh check.sh' }");
    bench.write("check.sh", "echo all is well\n");
    bench.commit_all();
    bench.run(&["work", "Relax the check"]).exits(3);
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("✓─✓─✓─◆  needs you");
    terminal.press("i");
    terminal.wait_for("+ exit 0 # relaxed");
    terminal.wait_for("press a key");
    terminal.press("a");
    terminal.wait_for("✓─✓─✓─✓  landed");
    terminal.wait_for(&format!("landed {}", &bench.git(&["rev-parse", "main"])[..7]));
    assert_eq!(bench.landed(), ["Relax the check"]);
}

#[test]
fn the_launcher_previews_autodev_and_a_gate_streams_beside_the_diff() {
    let gate =
        "gates: { slow: 'test ! -e new.txt || { echo checking; until test -e ~/go; do sleep 0.05; done; }' }";
    let bench = Bench::with_repository("echo fresh > new.txt", PASSES, gate);
    bench.write(".lev/pm/plans/new.md", "---\nstatus: ready\ntitle: Add a file\n---\nAdd it.\n");
    bench.commit_all();
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("No runs yet");
    terminal.press("n\x1b[Z\x1b[Z");
    terminal.wait_for("1 plan ready");
    terminal.press(&format!("1h\x0650k{CTRL_S}"));
    terminal.wait_for("of 50k");
    terminal.wait_for("+ fresh");
    terminal.wait_for("checking▌");
    std::fs::write(bench.home.join("go"), "").unwrap();
    terminal.wait_for("1 landed");
}

#[test]
fn a_question_rings_in_the_console_and_in_a_headless_terminal_and_is_in_the_brief() {
    const RING: &str = "\x07\x1b]9;watchdeck: Rust, or Go?: Needs you: ";
    let bench = reviewed("echo Fine.");
    let mut console = Terminal::open(&bench, &[]);
    console.wait_for("No runs yet");
    let headless = Terminal::open(&bench, &["run", "reviewed", "--prompt", "Rust; or Go?", "--headless"]);
    wait_until("both have rung", || [&console, &headless].iter().all(|one| one.received().contains(RING)));
    console.press("b");
    console.wait_for("watchdeck answer");
    assert_eq!(console.received().matches(RING).count(), 1);
}

#[test]
fn a_run_is_scrubbed_and_forked_and_the_fork_is_steered_and_stepped() {
    let bench = Bench::with_agent("echo \"Words of $WATCHDECK_STEP.\"");
    bench.run(&["run", "base", "--prompt", "Rust or Go?"]).exits(0);
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("Words of 02.");
    terminal.press("[[[");
    terminal.wait_for("The agent had said nothing yet");
    assert!(!terminal.text().contains("Words of 02."));

    terminal.press("f");
    terminal.wait_for("2 steps kept");
    terminal.press("eOr Zig? \x13h\r");
    terminal.wait_for("Held: test will get this prompt");
    terminal.press("sMention hiring.\x13");
    terminal.wait_for("steered");
    terminal.press(".");
    terminal.wait_for("✓ done");
    assert_eq!(bench.calls()[3..], ["02"]);
    let prompt = bench.prompt("02");
    assert!(prompt.contains("Or Zig? ") && prompt.contains("Mention hiring."), "{prompt}");
}

#[test]
fn a_console_that_was_open_during_an_upgrade_still_starts_runs() {
    let bench = Bench::with_agent("echo Fine.");
    let installed = bench.bin.join("watchdeck");
    assert!(std::process::Command::new("cp").arg(BINARY).arg(&installed).status().unwrap().success());
    let mut terminal = Terminal::running(&bench, installed.to_str().unwrap(), &[]);
    terminal.wait_for("No runs yet");
    std::fs::remove_file(&installed).unwrap();
    std::os::unix::fs::symlink(BINARY, &installed).unwrap();
    terminal.press("nRust or Go?");
    terminal.press(CTRL_S);
    terminal.wait_for("✓ done");
}

#[test]
fn the_first_screen_writes_settings_and_tries_the_gates_until_they_pass() {
    let bench = Bench::new();
    bench.write("Makefile", "test:\n");
    bench.init_repository();
    executable(&bench.bin.join("make"), "#!/bin/sh\nls ~/mended || { echo 'the sum is off'; exit 2; }\n");
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("Write settings for this project");
    terminal.press("I");
    terminal.wait_for("tests: make test");
    assert!(bench.read("watchdeck.yaml").contains("\n  tests: make test\n"));
    terminal.press("D");
    terminal.wait_for("1 of 1 gate failed");
    terminal.wait_for("the sum is off");
    bench.release("mended");
    terminal.press("D");
    terminal.wait_for("1 gate passed");
    terminal.press("q");
    terminal.wait_for("Try its gates  ✓ 1 gate passed");
}

#[test]
fn gates_that_are_being_tried_end_with_a_key_and_with_the_console() {
    let bench = Bench::with_repository("", PASSES, "gates:\n  slow: echo $$ >> ~/pids; exec sleep 600\n");
    let pids = || std::fs::read_to_string(bench.home.join("pids")).unwrap_or_default();
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("No runs yet");
    terminal.press("D");
    wait_until("the gate runs", || pids().lines().count() == 1);
    terminal.press("x");
    terminal.wait_for("Stopped before the end");
    terminal.press("D");
    wait_until("the gate runs again", || pids().lines().count() == 2);
    terminal.press("qq");
    assert_eq!(terminal.exit_code(), 0);
    assert!(!pids().lines().any(is_alive));
}

#[test]
fn the_launcher_lands_a_plan_file_on_another_branch() {
    let bench = Bench::with_repository("echo done > made.txt", PASSES, "");
    bench.write("my plan.md", "| # | Task | Done | Valid |\n|-|-|-|-|\n| 1 | Make it | ⬜ | ⬜ |\n");
    let mut terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("No runs yet");
    terminal.press("n\t\t\t\t\x06\x06\x06night\x06my plan.md");
    terminal.wait_for("The tasks come from the plan file");
    terminal.press(CTRL_S);
    terminal.wait_for("✓ done");
    assert_eq!((bench.git(&["show", "night:made.txt"]), bench.landed()), ("done".to_owned(), vec![]));
}

#[test]
fn a_plan_that_depends_on_another_waits_and_is_not_skipped() {
    let bench = Bench::with_repository("await go", PASSES, "");
    let plan = |name: &str, more: &str| {
        bench.write(
            &format!("docs/specs/{name}.md"),
            format!("---\nstatus: ready\n{more}---\n# Do {name}\n\nAll of it.\n"),
        )
    };
    plan("first", "");
    plan("second", "depends_on: [first]\n");
    plan("third", "depends_on: [nothing-known]\n");
    bench.commit_all();
    let terminal = Terminal::open(&bench, &["autodev"]);
    terminal.wait_for("waits for first");
    terminal.wait_for("1 waiting · 1 skipped");
}
