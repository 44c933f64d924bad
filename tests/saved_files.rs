//! Every kind of file that users write gives the same result however it was saved, or a message with the cause.

use std::fs;
use std::path::Path;

use crate::common::{Bench, Ran};

struct Kind {
    sample: &'static str,
    place: &'static str,
    command: &'static str,
    /// In what the command prints, or in a prompt.
    expected: &'static [&'static str],
}

const fn kind(
    sample: &'static str,
    place: &'static str,
    command: &'static str,
    expected: &'static [&'static str],
) -> Kind {
    Kind { sample, place, command, expected }
}

#[rustfmt::skip]
const KINDS: &[Kind] = &[
    kind("settings.yaml", "watchdeck.yaml", "doctor --json", &[
        "model: 4.10, command: [./agent.sh, two words], price: {input: 0.5, output: 15}", r#""value":"1h 30m""#,
        r#""value":"grep -q \"crème brûlée\" menu.txt""#,
    ]),
    kind("workflow.yaml", "w.yaml", "run w.yaml --prompt x --dry-run", &[
        "tasting: Two views of the café's menu, then a verdict.", "iteration-1/FINAL-crème.md", "at least 0.75",
    ]),
    kind("gates.yaml", ".lev/validation-gates.yaml", "autodev status --json", &[
        r#""id":"café","status":"enforced","command":"test -f menu.txt\ngrep -q \"crème\" menu.txt""#,
    ]),
    kind("theme.yaml", "themes/café.yaml", "validate themes/café.yaml", &["a valid theme"]),
    kind("stack.yaml", "stacks/s.yaml", "autodev --stack s --max-ticks 1", &[">\nTaste the crème.\nSay what is missing.\n<"]),
    kind("skill.md", "skills/summarize.md", "run quick --prompt x", &[
        "<instructions>\nTaste the crème.\n\n- Say what is missing.\n- Don't be polite.\n</instructions>",
    ]),
    kind("prompt.md.j2", "prompts/graph-step.md.j2", "run quick --prompt x", &["For the café:\nx\nThe end.\n"]),
    kind("input.md", "input.md", "run quick --input input.md", &["\nShould the café serve crème?\n\nIt costs 3.50 a bowl.\n<"]),
    kind("input.md", "input.md", "goal x --pre-read input.md", &["## input.md\n\nShould the café serve crème?\n\nIt costs"]),
    kind("personas.md", "agents.md", "goal x", &["<persona>\nYou own the café.\nYou want it full by noon.\n</persona>"]),
    kind("outline.md", "o.md", "goal x --outline o.md", &[r#""1. The café today\n2. What the crème costs""#]),
    kind("journal.md", "j.md", "river x --resume j.md", &["on leg 3 ", "\n- There is no tea\n", "Ask at the other café\n"]),
    kind("tasks.md", "t.md", "work --plan-file t.md --dry-run --json", &[
        r#"[{"id":"task-2","label":"List the crème","after":[]"#, r#""label":"Print the menu","after":["task-2"]"#,
    ]),
    kind("plan.md", "docs/specs/p.md", "autodev --max-ticks 1 --max-entities 1", &[
        "# Print the café's menu\n\nOne page.\nNo prices.\n\n## Acceptance criteria\n\n- The crème is listed\n", "test -f menu.txt",
    ]),
];

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

impl Kind {
    /// All that is printed, that agents are sent, and that a goal run has frozen.
    fn outcome(&self, save: impl Fn(&str) -> Vec<u8>) -> String {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(self.sample);
        let bench = Bench::with_repository("exit 1", "", "");
        bench.write("docs/specs/oven.md", "---\nstatus: done\n---\n");
        bench.write("docs/specs/other.md", "---\nstatus: ready\npriority: 4\n---\nOther");
        bench.write(self.place, save(&fs::read_to_string(sample).unwrap()));
        let Ran { stdout, stderr, .. } = bench.run(&self.command.split(' ').collect::<Vec<_>>());
        let files = |folder| fs::read_dir(folder).into_iter().flatten().map(|file| file.unwrap().path());
        let frozen = files(bench.project.join("runs")).map(|run| run.join(".run/definition/goal.json"));
        let texts = files(bench.home.join("prompts")).chain(frozen).flat_map(fs::read_to_string);
        [stdout, stderr].into_iter().chain(texts).collect()
    }
}

#[track_caller]
fn assert_all_read(save: fn(&str) -> Vec<u8>) {
    for kind in KINDS {
        let outcome = kind.outcome(save);
        for part in kind.expected {
            assert!(outcome.contains(part), "{}: no {part:?} in:\n{outcome}", kind.sample);
        }
    }
}

#[test]
fn with_blank_lines_above_and_no_line_feed_at_the_end() {
    assert_all_read(|text| format!("\n\n{}", text.trim_end()).into());
}

#[test]
fn from_notepad() {
    assert_all_read(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into());
}

#[test]
fn converted_to_windows_line_ends_twice() {
    assert_all_read(|text| text.replace('\n', "\r\r\n").into());
}

#[test]
fn from_powershell() {
    assert_all_read(|text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes));
}

#[test]
fn big_endian_with_carriage_returns_alone() {
    assert_all_read(|text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r")), u16::to_be_bytes));
}

#[test]
fn what_is_not_unicode_text_is_refused_by_its_line() {
    // A plan that cannot be read stops nothing, and is listed.
    let plan = kind("plan.md", "docs/specs/p.md", "autodev status", &[]);
    for kind in KINDS.iter().filter(|kind| kind.sample != plan.sample).chain([&plan]) {
        let latin = kind.outcome(|text| text.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect());
        assert!(latin.contains("this line is not UTF-8"), "{}: {latin}", kind.sample);
    }
    let bench = Bench::with_agent("echo Fine.");
    bench.write("input.md", b"One\r\ncaf\xE9");
    bench.run(&["run", "quick", "--input", "input.md"]).exits(2).says(&["input.md:2: ", "as UTF-8"]);
    bench.write("input.md", utf16("No byte-order mark", u16::to_le_bytes));
    bench.run(&["run", "quick", "--input", "input.md"]).exits(2).says(&["input.md:1: ", "not a text file"]);
}
