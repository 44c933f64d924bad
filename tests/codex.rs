//! The `codex` back end, against a program that prints prepared events.

use std::fs;

use serde_json::{Value, json};

use crate::backends::{ACTIVITY, DETACHED, FINAL, LINGER, OUTPUT, QUICK, assert_parked_until};
use crate::common::{Bench, executable};

const UNAUTHORISED: &str = "Reconnecting... 1/5 (unexpected status 401 Unauthorized)";

/// A project where `codex` on PATH starts a thread, prints `events` and then runs `then`.
fn codex(events: &[Value], then: &str) -> Bench {
    let bench = Bench::new();
    let thread = json!({"type": "thread.started", "thread_id": "t1"});
    let lines: String = [&thread].into_iter().chain(events).map(|event| format!("{event}\n")).collect();
    fs::write(bench.home.join("events"), lines).unwrap();
    let note = r#"cd "$HOME"; echo called >> calls; echo "$*" > arguments"#;
    executable(&bench.bin.join("codex"), &format!("#!/bin/sh\n{note}\ncat events\n{then}\n"));
    bench.write("watchdeck.yaml", "retries: 1\nretry_delay: 1ms\n");
    bench
}

fn item(item: Value) -> Value {
    json!({"type": "item.completed", "item": item})
}

fn said(text: &str) -> Value {
    item(json!({"type": "agent_message", "text": text}))
}

fn notice(message: &str) -> Value {
    json!({"type": "error", "message": message})
}

fn failed(message: &str) -> Value {
    json!({"type": "turn.failed", "error": {"message": message}})
}

fn completed() -> Value {
    json!({"type": "turn.completed", "usage": {"input_tokens": 280, "cached_input_tokens": 80, "output_tokens": 40}})
}

#[test]
fn the_last_message_is_the_reply_whatever_it_quotes_and_though_codex_lingers() {
    let reply = "You’ve hit your usage limit, the ticket says.";
    let events = [
        notice("Reconnecting... 1/5"),
        item(json!({"type": "reasoning", "text": "Hm."})),
        said("Let me look."),
        json!({"type": "item.started", "item": {"type": "command_execution", "command": "ls"}}),
        said(reply),
        completed(),
    ];
    let bench = codex(&events, LINGER);
    let status = bench.run(QUICK).exits(0).json();
    assert_eq!(bench.artifact(FINAL).trim(), reply);
    assert_eq!(bench.artifact(OUTPUT), format!("Let me look.\n\n{reply}"));
    assert_eq!(bench.artifact(ACTIVITY), "Reconnecting... 1/5\nHm.\n> Shell ls\n");
    assert_eq!([&status["tokens"], &status["cost_usd"]], [&json!(240), &Value::Null]);
}

#[test]
fn a_failure_has_its_cause_and_is_tried_again_only_if_it_may_pass() {
    let offline = notice("Reconnecting... waiting for network (Connection failed)");
    let output = "bwrap: Creating new namespace failed";
    let unsandboxed = item(
        json!({"type": "command_execution", "command": "ls", "aggregated_output": output, "exit_code": 1}),
    );
    for (events, then, cause, calls) in [
        (vec![said("Fine.")], "", "no result", 2),
        (vec![said("Fine.")], r#"printf '{"type":"turn.comp'"#, "last line is not JSON", 2),
        (vec![said("Fine."), completed()], "exit 3", "status 3", 2),
        (vec![said("Fine."), failed("last status: 429 Too Many Requests")], "exit 0", "429", 2),
        (vec![completed()], "", "empty", 2),
        (vec![offline; 3], LINGER, "cannot reach its server", 2),
        (vec![notice(UNAUTHORISED); 3], LINGER, "codex login", 1),
        (vec![unsandboxed, said("Fine."), completed()], "", "can run no command", 1),
        (vec![failed("Quota exceeded. Check your plan and billing details.")], "", "add credit", 1),
        (vec![], "cat /dev/zero", "limit of 256 MiB", 1),
    ] {
        let bench = codex(&events, then);
        bench.run(QUICK).exits(1).says(&[cause]);
        assert_eq!((bench.calls().len(), bench.run_dir().join(FINAL).exists()), (calls, false), "{cause}");
    }
}

#[test]
fn the_model_and_the_tokens_of_a_failed_turn_come_from_the_threads_file() {
    let bench = codex(&[failed("Quota exceeded.")], "");
    let day = bench.home.join(jiff::Timestamp::now().strftime(".codex/sessions/%Y/%m/%d").to_string());
    let model = json!({"type": "turn_context", "payload": {"model": "gpt-real"}});
    let tokens =
        json!({"type": "token_usage_record", "payload": {"thread_token_usage": completed()["usage"]}});
    fs::create_dir_all(&day).unwrap();
    fs::write(day.join("rollout-now-t1.jsonl"), format!("{model}\n{tokens}\n")).unwrap();
    assert_eq!(bench.run(QUICK).exits(1).json()["tokens"], 240);

    fs::write(
        bench.home.join("events"),
        format!(
            "{}\n{}\n{}\n",
            json!({"type": "thread.started", "thread_id": "t1"}),
            said("Rust."),
            completed()
        ),
    )
    .unwrap();
    assert_eq!(bench.run(QUICK).exits(0).json()["steps"][0]["model"], "gpt-real");
}

#[test]
fn a_usage_limit_parks_until_the_local_time_that_it_names() {
    let reset = (jiff::Timestamp::now().as_second() / 60 + 120) * 60;
    let local = jiff::Timestamp::from_second(reset + 9 * 3600).unwrap().strftime("%-I:%M %p");
    let bench = codex(&[failed(&format!("You’ve hit your usage limit. Try again at {local}."))], "exit 1");
    assert!(bench.command(DETACHED).env("TZ", "JST-9").output().unwrap().status.success());
    assert_parked_until(&bench, reset);
}

#[test]
fn access_decides_the_sandbox_mode_and_the_tools() {
    for (step, expected) in [
        ("access: none", r#"web_search="disabled" -s read-only --disable shell_tool -"#),
        ("web: true", r#"web_search="live" -s read-only -"#),
    ] {
        let bench = codex(&[said("Rust."), completed()], "");
        bench.write("one.yaml", format!("workflow: one\nagents:\n  - {{ skill: summarize, {step} }}\n"));
        bench.run(&["run", "one.yaml", "--prompt", "Rust or Go?"]).exits(0);
        let arguments = fs::read_to_string(bench.home.join("arguments")).unwrap();
        assert!(
            arguments.contains("--skip-git-repo-check")
                && arguments.contains("--disable apps")
                && arguments.trim().ends_with(expected),
            "{arguments}"
        );
    }
}

#[test]
fn codex_may_refresh_its_login() {
    codex(&[notice(UNAUTHORISED), said("Rust."), completed()], "").run(QUICK).exits(0);
}

#[test]
fn codex_out_of_credits_is_parked() {
    let bench = codex(&[failed("Your workspace is out of credits. Add credits to continue.")], "exit 1");
    let reset = jiff::Timestamp::now().as_second() + 15 * 60;
    bench.run(DETACHED).exits(0);
    assert_parked_until(&bench, reset);
}

#[cfg(target_os = "linux")]
#[test]
fn a_launch_is_refused_where_the_sandbox_of_codex_cannot_start() {
    let bench = codex(&[said("Rust."), completed()], r#"[ "$1" != sandbox ] || exec bwrap"#);
    executable(&bench.bin.join("bwrap"), "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n");
    let bypass = "--dangerously-bypass-approvals-and-sandbox";
    bench.run(QUICK).exits(2).says(&["can run no command", "No permissions", bypass]);

    bench.write("watchdeck.yaml", format!("agents: {{a: {{type: codex, command: [codex, {bypass}]}}}}"));
    bench.run(QUICK).exits(0);
    assert!(!fs::read_to_string(bench.home.join("arguments")).unwrap().contains(" -s "));
}

#[test]
fn no_flag_allows_what_the_users_own_settings_forbid() {
    let bench = codex(&[said("Rust."), completed()], "");
    let profile = "default_permissions = 'mine'\n[permissions.mine]\nextends = ':workspace'\n\
                   network.enabled = true\nfilesystem = { '/keys' = 'deny', '/data' = 'write' }\n";
    bench.write(".codex/config.toml", format!("web_search = 'disabled'\n{profile}"));
    bench.write("one.yaml", "workflow: one\nagents:\n  - { skill: summarize, web: true }\n");
    bench.run(&["run", "one.yaml", "--prompt", "Rust or Go?"]).exits(0);
    let arguments = fs::read_to_string(bench.home.join("arguments")).unwrap();
    for (part, is_given) in [
        (r#""/keys" = "deny""#, true),
        (r#""/data" = "read""#, true),
        (r#"extends = ":read-only""#, true),
        ("network", false),
        ("web_search", false),
        (" -s ", false),
    ] {
        assert_eq!(arguments.contains(part), is_given, "{part} in {arguments}");
    }

    bench.write(".codex/config.toml", "sandbox_mode = 'read-only'\n");
    bench.init_repository();
    bench
        .run(&["work", "Greet", "--allow-same-model"])
        .exits(2)
        .says(&["must write files", "`sandbox_mode`"]);
}
