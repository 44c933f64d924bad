//! The `claude` back end, against a program that prints prepared events.

use std::fs;

use serde_json::{Value, json};

use crate::backends::{ACTIVITY, DETACHED, FINAL, LINGER, OUTPUT, QUICK, assert_parked_until};
use crate::common::{Bench, executable, is_alive};

/// A project with no settings, where `claude` on PATH prints `events` and then runs `then`.
fn claude(events: &[Value], then: &str) -> Bench {
    let bench = Bench::new();
    fs::write(bench.home.join("events"), events.iter().map(|event| format!("{event}\n")).collect::<String>())
        .unwrap();
    let note = r#"cd "$HOME"; [ "$1" = --version ] && exec cat version
echo $$ > pid; echo called >> calls; printf '[%s]' "$@" > arguments; env > variables; cat > input"#;
    executable(&bench.bin.join("claude"), &format!("#!/bin/sh\n{note}\ncat events\n{then}\n"));
    bench.write("watchdeck.yaml", "retries: 1\nretry_delay: 1ms\n");
    bench
}

fn partial(delta: Value) -> Value {
    json!({"type": "stream_event", "event": {"type": "content_block_delta", "delta": delta}})
}

fn assistant(block: Value) -> Value {
    json!({"type": "assistant", "message": {"model": "claude-real-1", "content": [block]}})
}

fn stopped(reason: &str) -> Value {
    json!({"type": "stream_event", "event": {"type": "message_delta", "delta": {"stop_reason": reason}}})
}

fn unauthorised() -> Value {
    json!({"type": "system", "subtype": "api_retry", "error_status": 401, "error": "authentication_failed"})
}

fn kept(bench: &Bench, name: &str) -> String {
    fs::read_to_string(bench.home.join(name)).unwrap()
}

fn result(text: &str) -> Value {
    let usage = json!({"input_tokens": 7, "cache_creation_input_tokens": 3, "cache_read_input_tokens": 50, "output_tokens": 5});
    json!({"type": "result", "subtype": "success", "is_error": false, "result": text, "usage": usage, "total_cost_usd": 0.25})
}

#[test]
fn claude_is_found_and_its_result_is_the_reply() {
    let bench = claude(
        &[
            partial(json!({"type": "thinking_delta", "thinking": "Hm."})),
            assistant(json!({"type": "thinking", "thinking": "Hm."})),
            partial(json!({"type": "text_delta", "text": "Let me "})),
            partial(json!({"type": "text_delta", "text": "look."})),
            assistant(json!({"type": "text", "text": "Let me look."})),
            assistant(json!({"type": "tool_use", "name": "Read", "input": {"file_path": "notes.md"}})),
            assistant(json!({"type": "text", "text": "Rust."})),
            result("Rust."),
        ],
        "",
    );
    let status = bench.run(QUICK).exits(0).json();
    assert_eq!(bench.artifact(FINAL).trim(), "Rust.");
    assert_eq!(bench.artifact(OUTPUT), "Let me look.\n\nRust.");
    assert_eq!(bench.artifact(ACTIVITY), "Hm.\n> Read notes.md\n");
    assert_eq!([&status["tokens"], &status["cost_usd"]], [&json!(15), &json!(0.25)]);
    assert_eq!(status["steps"][0]["model"], "claude-real-1");
    let arguments = fs::read_to_string(bench.home.join("arguments")).unwrap();
    assert!(arguments.contains("[--permission-mode][dontAsk][--tools][Read,Grep,Glob]"), "{arguments}");
}

#[test]
fn claude_needs_a_good_result_and_a_good_exit() {
    let said = assistant(json!({"type": "text", "text": "A fine reply."}));
    let error = json!({"type": "result", "subtype": "success", "is_error": true, "result": "API Error: 529"});
    for (events, then, cause) in [
        (vec![said.clone()], "", "no result"),
        (vec![said.clone(), error], "", "API Error: 529"),
        (vec![said.clone(), result("A fine reply.")], "exit 3", "status 3"),
        (vec![said, stopped("max_tokens"), result("the rest of it")], "", "token limit"),
        (vec![result(" ")], "", "empty"),
    ] {
        let bench = claude(&events, then);
        bench.run(QUICK).exits(1).says(&[cause]);
        assert!(!bench.run_dir().join(FINAL).exists());
    }
}

#[test]
fn claude_that_lingers_after_its_result_is_ended() {
    let bench = claude(&[result("You've hit your usage limit, the ticket says.")], LINGER);
    bench.run(QUICK).exits(0);
    assert!(!is_alive(&fs::read_to_string(bench.home.join("pid")).unwrap()));
}

#[test]
fn claude_is_not_left_to_retry_a_bad_key() {
    let bench = claude(&vec![unauthorised(); 3], LINGER);
    assert_eq!(bench.run(QUICK).exits(1).says(&["401", "log in"]).json()["tokens"], 0);
    assert_eq!(bench.calls().len(), 1);
}

#[test]
fn claude_gets_the_tools_of_the_steps_access() {
    for (step, tools) in [
        ("access: none", "[--tools][]"),
        ("access: none, web: true", "[--tools][WebSearch,WebFetch][--allowedTools][WebSearch,WebFetch]"),
        ("web: true", "[--tools][Read,Grep,Glob,WebSearch,WebFetch][--allowedTools][WebSearch,WebFetch]"),
    ] {
        let bench = claude(&[result("Rust.")], "");
        bench.write("one.yaml", format!("workflow: one\nagents:\n  - {{ skill: summarize, {step} }}\n"));
        bench.run(&["run", "one.yaml", "--prompt", "Rust or Go?"]).exits(0);
        let arguments = fs::read_to_string(bench.home.join("arguments")).unwrap();
        assert!(arguments.contains("[--strict-mcp-config]") && arguments.ends_with(tools), "{arguments}");
    }
}

#[test]
fn claude_at_its_limit_is_parked_until_the_reset() {
    let reset = jiff::Timestamp::now().as_second() + 7200;
    let limit =
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": reset}});
    let failed =
        |said: String| json!({"type": "result", "is_error": true, "api_error_status": 429, "result": said});
    for events in [
        vec![limit, failed("A wording of the future".into())],
        vec![failed(format!("Claude AI usage limit reached|{reset}"))],
    ] {
        let bench = claude(&events, "exit 1");
        bench.run(DETACHED).exits(0);
        assert_parked_until(&bench, reset);
    }
}

#[test]
fn claude_may_refresh_its_login_any_number_of_times() {
    let said = assistant(json!({"type": "text", "text": "Looking."}));
    let refresh = [unauthorised(), unauthorised(), said];
    let bench = claude(&[&refresh[..], &refresh, &[result("Rust.")]].concat(), "");
    bench.run(QUICK).exits(0);
    assert_eq!(bench.calls().len(), 1);
}

#[test]
fn a_result_is_not_the_last_while_a_command_runs_in_the_background() {
    let task = |subtype| json!({"type": "system", "subtype": subtype, "task_id": "b1"});
    let half = [task("task_started"), result("Half.")];
    claude(&half, "").run(QUICK).exits(1).says(&["no result"]);

    let bench = claude(&[&half[..], &[task("task_notification"), result("Whole.")]].concat(), "");
    bench.run(QUICK).exits(0);
    assert_eq!(bench.artifact(FINAL).trim(), "Whole.");

    let goes_on = assistant(json!({"type": "text", "text": "Now the rest."}));
    claude(&[result("Half."), goes_on], "").run(QUICK).exits(1).says(&["no result"]);
}

#[test]
fn claude_waits_for_its_commands_and_keeps_no_notes() {
    let bench = claude(&[result("Rust.")], "");
    assert!(bench.command(QUICK).env("BASH_MAX_TIMEOUT_MS", "9000000").output().unwrap().status.success());
    let variables = kept(&bench, "variables");
    for variable in [
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
        "BASH_DEFAULT_TIMEOUT_MS=3600000",
        "BASH_MAX_TIMEOUT_MS=9000000",
    ] {
        assert!(variables.lines().any(|line| line == variable), "{variable}");
    }
}

#[test]
fn a_mention_stays_text_and_only_an_old_release_loses_its_attachments() {
    for (version, loses) in [("2.1.248 (Claude Code)", false), ("2.1.99 (Claude Code)", true)] {
        let bench = claude(&[result("Rust.")], "");
        fs::write(bench.home.join("version"), version).unwrap();
        bench.run(&["run", "quick", "--prompt", "Read @notes.txt"]).exits(0);
        let input: Value = serde_json::from_str(&kept(&bench, "input")).unwrap();
        assert_eq!(input["message"]["content"], bench.artifact(".run/steps/01/1/prompt.md"));
        assert_eq!(input["client_composed"], true);
        assert_eq!(kept(&bench, "variables").contains("DISABLE_ATTACHMENTS"), loses);
    }
}

#[test]
fn no_tool_is_approved_for_a_user_who_allows_only_listed_ones() {
    let bench = claude(&[result("Rust.")], "");
    bench.write(".claude/settings.local.json", r#"{"permissions": {"defaultMode": "dontAsk"}}"#);
    bench.write("one.yaml", "workflow: one\nagents:\n  - { skill: summarize, web: true }\n");
    bench.run(&["run", "one.yaml", "--prompt", "Rust or Go?"]).exits(0);
    assert!(kept(&bench, "arguments").ends_with("[--tools][Read,Grep,Glob,WebSearch,WebFetch]"));
}

#[test]
fn a_throttle_is_tried_again_and_a_refusal_is_not() {
    let rejected = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"}});
    let said = "API Error: Server is temporarily limiting requests (not your usage limit)";
    let throttled = json!({"type": "result", "is_error": true, "api_error_status": 429, "result": said});
    let flagged =
        json!({"type": "result", "is_error": true, "stop_reason": "refusal", "result": "API Error"});
    for (events, cause, calls) in [
        (vec![rejected, throttled], "temporarily limiting", 2),
        (vec![flagged], "refused", 1),
        (vec![stopped("refusal"), result("No.")], "refused", 1),
    ] {
        let bench = claude(&events, "");
        bench.run(QUICK).exits(1).says(&[cause]);
        assert_eq!(bench.calls().len(), calls, "{cause}");
    }
}

#[test]
fn claude_out_of_extra_usage_is_parked() {
    let said = "API Error: 400 You're out of extra usage. Add more and keep going.";
    let bench =
        claude(&[json!({"type": "result", "is_error": true, "api_error_status": 400, "result": said})], "");
    let reset = jiff::Timestamp::now().as_second() + 15 * 60;
    bench.run(DETACHED).exits(0);
    assert_parked_until(&bench, reset);
}

#[test]
fn thinking_that_reached_the_token_limit_spoils_no_answer() {
    let [thought, answer] = [json!({"thinking": "Hm."}), json!({"text": "Rust."})].map(assistant);
    let bench = claude(&[thought, stopped("max_tokens"), answer, stopped("end_turn"), result("Rust.")], "");
    bench.run(QUICK).exits(0);
    assert_eq!(bench.artifact(FINAL).trim(), "Rust.");
}

#[test]
fn cached_input_has_its_own_prices() {
    for (cached, cost) in [("", 65.0), (", cache_read: 100000, cache_write: 0", 17.0)] {
        let bench = claude(&[result("Rust.")], "");
        let price = format!("{{input: 1000000, output: 1000000{cached}}}");
        bench.write("watchdeck.yaml", format!("agents: {{a: {{type: claude, price: {price}}}}}"));
        assert_eq!(bench.run(QUICK).exits(0).json()["cost_usd"], cost);
    }
}
