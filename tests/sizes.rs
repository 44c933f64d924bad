//! Each limit on size refuses by name, with less memory than it would take to hold what is refused.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::common::repository::PASSES;
use crate::common::{BINARY, Bench, Ran};

const MEMORY_KIB: u32 = 160 * 1024;
const QUICK: &str = "run quick --prompt x";

/// `line` is the shell's words after `watchdeck`.
fn capped(bench: &Bench, line: &str) -> Ran {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("ulimit -d {MEMORY_KIB} && exec \"$0\" {line}"), BINARY]);
    shell.current_dir(&bench.project).env_clear().envs(bench.environment()).stdin(Stdio::null());
    Ran::of(shell.output().unwrap())
}

#[test]
fn a_huge_or_endless_file_is_refused_wherever_it_is_named() {
    const YAML: &str = "1 MiB for a YAML document";
    const PROMPT: &str = "8 MiB for a prompt";
    let bench = Bench::with_repository("", PASSES, "");
    for (place, line, limit) in [
        ("../home/.config/watchdeck/config.yaml", QUICK, YAML),
        ("w.yaml", "run w.yaml --prompt x", YAML),
        ("themes/t.yaml", "validate themes/t.yaml", YAML),
        (".lev/validation-gates.yaml", "work x", YAML),
        (".lev/config.yaml", "autodev", YAML),
        ("a.md", "run quick --input a.md", PROMPT),
        ("a.md", "run quick --input - < a.md", PROMPT),
        ("a.md", "river x --resume a.md", PROMPT),
        ("a.md", "river x --journal a.md", PROMPT),
        ("a.md", "work --plan-file a.md", PROMPT),
        ("a.md", "goal x --outline a.md", PROMPT),
        ("a.md", "goal x --pre-read a.md", "64 MiB for a pre-read"),
        ("agents.md", "goal x", PROMPT),
        ("skills/summarize.md", QUICK, PROMPT),
        ("prompts/graph-step.md.j2", QUICK, PROMPT),
        ("personas/SeniorAnalyst.md", "goal x", PROMPT),
        ("stacks/s.yaml", "autodev --stack s", YAML),
    ] {
        let path = bench.write(place, "");
        File::create(&path).unwrap().set_len(8 << 30).unwrap();
        capped(&bench, line).exits(2).says(&[limit]);
        fs::remove_file(&path).unwrap();
        symlink("/dev/zero", &path).unwrap();
        capped(&bench, line).exits(2).says(&[limit]);
        fs::remove_file(&path).unwrap();
    }
    assert!(!bench.project.join("runs").exists());

    File::create(bench.write("docs/specs/huge.md", "")).unwrap().set_len(8 << 30).unwrap();
    symlink("/dev/zero", bench.project.join("docs/specs/endless.md")).unwrap();
    capped(&bench, "autodev status").exits(0).says(&["1 MiB for a plan", "not a regular file"]);
}

#[test]
fn a_small_file_that_would_grow_is_refused() {
    let bench = Bench::with_agent("echo Fine.");
    let levels: String = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    for (body, limit) in [
        (format!("agents: {}", "[".repeat(1_000_000)), "depth 64"),
        (format!("agents:\n{}x", "- ".repeat(500_000)), "depth 64"),
        (format!("agents:\n- &a0 x\n{levels}"), "250000 values"),
        (format!("agents: [{}]", "summarize,".repeat(100_000)), "10,000 steps"),
        ("agents: [{skill: summarize, sub_turns: 4000000000}]".to_owned(), "10,000 steps"),
        ("phases: [{phase: a, turns: 4000000000, agents: [summarize]}]".to_owned(), "10,000 steps"),
        (format!("agents: [{}]", "{skill: summarize, input: all},".repeat(9_000)), "1,000,000 inputs"),
    ] {
        bench.write("w.yaml", format!("workflow: w\n{body}"));
        capped(&bench, "run w.yaml --prompt x").exits(2).says(&["w.yaml:", limit]);
    }
}

#[test]
fn a_program_that_prints_without_end_fails_once() {
    for kind in ["command", "claude", "codex", "acp"] {
        let bench = Bench::new();
        let agent =
            format!("{{ type: {kind}, command: [sh, -c, 'echo >> $HOME/calls; exec cat /dev/zero'] }}");
        bench.write("watchdeck.yaml", format!("agents: {{ a: {agent} }}"));
        capped(&bench, QUICK).exits(1).says(&["limit of 256 MiB for one attempt"]);
        assert_eq!(bench.calls().len(), 1, "{kind}");
    }
    let bench = Bench::with_agent("cat /dev/zero >&2");
    capped(&bench, QUICK).exits(1).says(&["limit of 256 MiB for one attempt"]);
}

#[test]
fn a_program_that_prints_no_events_is_not_read_to_the_limit() {
    for kind in ["claude", "codex", "acp"] {
        let bench = Bench::new();
        bench.write(
            "watchdeck.yaml",
            format!("retries: 0\nagents: {{ a: {{ type: {kind}, command: [sh, -c, yes] }} }}"),
        );
        capped(&bench, QUICK).exits(1).says(&["over 1000 lines in a row"]);
    }
}

/// Answers one request with `status`, and then with `piece` for as long as it is read.
fn endless_server(status: u16, piece: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || -> std::io::Result<()> {
        let (mut connection, _) = listener.accept()?;
        connection.read_exact(&mut [0; 4])?;
        write!(connection, "HTTP/1.1 {status} So\r\nconnection: close\r\n\r\n")?;
        loop {
            connection.write_all(piece.as_bytes())?;
        }
    });
    url
}

#[test]
fn a_server_that_streams_without_end_fails_once() {
    let padding = "x".repeat(1 << 20);
    for kind in ["openai", "anthropic"] {
        for (status, piece, said) in [
            (200, format!("data: {padding}"), "limit of 16 MiB"),
            (200, format!(": {padding}\ndata: {{}}\n\n"), "limit of 256 MiB for one attempt"),
            (403, padding.clone(), "403"),
        ] {
            let (bench, url) = (Bench::new(), endless_server(status, piece));
            bench.write(
                "watchdeck.yaml",
                format!("agents: {{ a: {{ type: {kind}, model: m, base_url: '{url}' }} }}"),
            );
            let status = capped(&bench, &format!("{QUICK} --json")).exits(1).says(&[said]).json();
            assert_eq!(status["steps"][0]["attempts"], 1, "{kind}: {said}");
        }
    }
}

#[test]
fn a_reply_too_long_for_the_next_prompt_is_not_loaded() {
    let bench = Bench::with_agent("head -c 200000000 /dev/zero");
    bench.write("w.yaml", "workflow: w\nagents: [summarize, summarize]\n");
    capped(&bench, "run w.yaml --prompt x").exits(1).says(&["step 02 is past the limit of 8 MiB"]);
}

#[test]
fn pre_reads_have_a_limit_together() {
    let bench = Bench::with_agent("echo Fine.");
    for name in ["a.md", "b.md"] {
        bench.write(name, "word ".repeat(500_000));
    }
    capped(&bench, "goal x --pre-read a.md --pre-read b.md").exits(2).says(&["b.md", "4 MiB"]);
    bench.write("a.md", vec![0xE9; 60 << 20]);
    capped(&bench, "goal x --pre-read a.md").exits(2).says(&["a.md", "4 MiB"]);
}

#[test]
fn agents_get_only_the_start_of_a_long_context_file_or_report() {
    let bench = Bench::with_repository("touch made", PASSES, "");
    bench.write(".agents/workflows/context.md", "§\n".repeat(10_000));
    bench.write(".agents/workflows/reports/2026/01/28/handoffs/mine.md", "¶\n".repeat(10_000));
    bench.run(&["work", "Make it"]).exits(0).says(&["first 24000 bytes"]);
    let prompt = bench.prompt(&bench.calls()[0]);
    assert_eq!(["§\n", "¶\n"].map(|line| prompt.matches(line).count() * line.len() / 100), [240, 39]);
}

#[test]
fn a_stack_takes_no_more_than_twelve_topics() {
    let topics: Vec<_> =
        (0..13).map(|id| json!({"id": id.to_string(), "task": "Why?", "verify": "", "deps": []})).collect();
    let bench = Bench::with_repository(&format!("echo '{}'; exit", json!({"tasks": topics})), PASSES, "");
    bench.write("docs/specs/a.md", "---\nstatus: ready\n---\nBuild");
    bench.run(&["autodev", "--stack", "sdlc-deepen-plan", "--max-ticks", "1"]).says(&["from 1 to 12"]);
}
