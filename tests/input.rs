//! The editor, the clipboard, the mouse and `keys.yaml`, through a real terminal.

use crate::common::terminal::Terminal;
use crate::common::{BINARY, Bench, executable, wait_until};

/// On a finished run whose path a shell would take apart.
fn open(bench: &Bench, setting: &str) -> Terminal {
    bench.run(&["run", "quick", "--prompt", "Rust or Go?"]).exits(0);
    let awkward = bench.project.join("it's $(a) run");
    std::fs::rename(bench.run_dir(), &awkward).unwrap();
    let terminal =
        Terminal::running(bench, "/usr/bin/env", &[setting, BINARY, "attach", awkward.to_str().unwrap()]);
    terminal.wait_for("Fine.");
    terminal
}

#[test]
fn the_editor_gets_the_terminal_all_that_is_typed_and_the_path_whole() {
    let bench = Bench::with_agent("echo Fine.");
    let editor = bench.project.join("editor");
    let script = "#!/bin/sh\necho \"$# arguments\"\nread ignored\nread line\necho \"$line\" > \"$2\"\n";
    executable(&editor, script);
    let mut terminal = open(&bench, &format!("EDITOR={} --wait", editor.display()));
    terminal.press("o");
    terminal.wait_for("2 arguments");
    assert!(terminal.is_restored());
    terminal.press("q\rquite my own words\r");
    terminal.wait_for("was edited by hand");
    terminal.wait_for("quite my own words");
    terminal.press("q");
    assert_eq!(terminal.exit_code(), 0);
}

#[test]
fn a_missing_editor_is_named_and_a_click_and_a_copy_reach_their_ends() {
    let bench = Bench::with_agent("echo Fine.");
    let mut terminal = open(&bench, "VISUAL=no-such-editor");
    terminal.press("o");
    terminal.wait_for("cannot find or run the editor `no-such-editor`");
    terminal.press("y");
    terminal.wait_for("Copied FINAL-summary.md, 1 line");
    assert!(terminal.received().contains("\x1b]52;c;RmluZS"));
    terminal.press("\x1b[<0;5;3M\x1b[<0;5;3m");
    terminal.wait_for("/ filter");
    terminal.press("q");
    wait_until("the mouse is given back", || terminal.is_restored());
}

#[test]
fn validate_checks_a_key_file() {
    let bench = Bench::new();
    bench.write("keys.yaml", "stop: X\n");
    bench.run(&["validate", "keys.yaml"]).exits(0).says(&["a valid key file"]);
    bench.write("keys.yaml", "stop: X\nzom: Z\n");
    bench.run(&["validate", "keys.yaml"]).exits(2).says(&["keys.yaml:2", "did you mean `zoom`?"]);
}
