//! What agents cite is checked by the engine, and shown to those who build on it.

use serde_json::json;

use crate::common::Bench;
use crate::common::terminal::Terminal;

const AGENT: &str = r#"case $WATCHDECK_STEP in
  01a) echo 'It waits: `src/queue.rs:2` "sleep(five)". See https://example.org/queues.' ;;
  01b) echo 'src/queue.rs:9, src/gone.rs:1 and src/queue.rs:1 "retry forever" say otherwise, at 10:30.' ;;
  *) echo 'Keep the queue, as src/gone.rs:1 shows.' ;;
esac"#;

fn run() -> Bench {
    let bench = Bench::with_agent(AGENT);
    bench.write("src/queue.rs", "fn wait() {\n    sleep(five);\n}\n");
    bench.run(&["run", "base", "--prompt", "Keep the queue?"]).exits(0).says(&["3 broken citations"]);
    bench
}

#[test]
fn broken_citations_are_counted_and_told_to_the_synthesiser() {
    let bench = run();
    assert_eq!(bench.status()["citations"], json!({ "checked": 5, "broken": 4 }));
    assert!(bench.prompt("01a").contains("`path:line`"));
    let told = bench.prompt("02");
    for fault in [
        "- src/queue.rs:9: the file has 3 lines",
        "- src/gone.rs:1: there is no such file",
        "- src/queue.rs:1 \"retry forever\": the quotation is not in the file",
    ] {
        assert!(told.contains(fault), "{told}");
    }
    assert_eq!(told.matches("watchdeck checked").count(), 1);
    bench.run(&["brief"]).says(&[
        "Keep the queue, as",
        "4 broken",
        "It cites src/gone.rs:1, but there is no such file",
    ]);
}

#[test]
fn a_step_that_is_given_a_text_in_its_instructions_is_told_too() {
    let bench = Bench::with_agent("echo See gone.py:7");
    let steps = "- {step: a, prompt: A}\n- {step: b, input: [], prompt: '{{ steps.a.text }}'}\n- {step: c, prompt: '{{ steps.a.text }}'}";
    bench.write("w.yaml", format!("workflow: w\nagents:\n{steps}"));
    bench.run(&["run", "w.yaml"]).exits(0);
    for step in ["b", "c"] {
        assert_eq!(bench.prompt(step).matches("- gone.py:7: there is no such file").count(), 1);
    }
}

#[test]
fn a_file_may_go_by_its_name_once_its_path_is_known() {
    let bench =
        Bench::with_agent("echo 'design.md:1, given.py:1, src/a.py:1, a.py:2, a.py:9 and other.py:1'");
    ["src/a.py", "src/given.py", "src/other.py", "../design.md"]
        .iter()
        .for_each(|name| drop(bench.write(name, "1\n2\n")));
    bench.run(&["run", "quick", "--input", "../design.md", "--input", "src/given.py"]).exits(0);
    assert_eq!(bench.status()["citations"], json!({ "checked": 5, "broken": 2 }));
}

#[test]
fn words_before_a_path_are_no_part_of_it() {
    let bench = Bench::with_agent("echo '`ERROR at a.py:1`, 文件a.py:2 and `see a.py:3`'");
    bench.write("a.py", "one\ntwo\n");
    bench.run(&["run", "quick", "--prompt", "Why?"]).exits(0);
    assert_eq!(bench.status()["citations"], json!({ "checked": 3, "broken": 1 }));
}

#[test]
fn in_the_console_a_citation_opens_its_file() {
    let mut bench = run();
    crate::common::executable(&bench.bin.join("vi"), "#!/bin/sh\necho \"$@\" > \"$HOME/edited\"\n");
    bench.variables.push(("EDITOR", "".into()));
    let mut terminal = Terminal::open(&bench, &["attach"]);
    terminal.wait_for("1 broken citation. src/gone.rs:1");
    terminal.press("hc");
    terminal.wait_for("https://example.org/queues  not fetched");
    terminal.wait_for("2 ▌     sleep(five);");
    terminal.press("\r");
    let expected = format!("+2 {}\n", bench.project.join("src/queue.rs").display());
    crate::common::wait_until("the editor has run", || {
        std::fs::read_to_string(bench.home.join("edited")).is_ok_and(|given| given == expected)
    });
}
