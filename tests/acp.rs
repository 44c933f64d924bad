//! The `acp` back end against a shell script that speaks the protocol.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Bench, executable, is_alive};

const RUN: &[&str] = &["run", "w.yaml", "--prompt", "Compare", "--json"];
const ACTIVITY: &str = ".run/steps/01/1/activity.log";

/// Keeps what it is sent in `~/heard`. `begin NAME [FIELDS]` goes as far as the new session.
const PREAMBLE: &str = r#"#!/bin/sh
echo "$WATCHDECK_ATTEMPT" >> "$HOME/calls"
hear() { IFS= read -r line || exit 0; printf '%s\n' "$line" >> "$HOME/heard"; }
take() { hear; id=$(printf '%s' "$line" | grep -o '"id":[0-9]*' | head -n 1); }
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
give() { send "$id,\"result\":{$1}"; }
fail() { send "$id,\"error\":{$1}"; }
update() { send '"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"'"$1\",$2}}"; }
say() { update agent_message_chunk '"content":{"type":"text","text":"'"$1\"}"; }
finish() { give '"stopReason":"end_turn"'"$1"; }
ask() {
  options='[{"optionId":"ever","kind":"allow_always"},{"optionId":"yes","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]'
  send "$id"',"method":"session/request_permission","params":{"options":'"$options"',"toolCall":{"toolCallId":"t'"$$\",$1}}"
  hear; answer=$(printf '%s' "$line" | sed 's/.*"optionId":"\([a-z]*\)".*/\1/')
}
begin() {
  take; give '"protocolVersion":1,"agentInfo":{"name":"'"$1\"}"
  take; give '"sessionId":"s"'"$2"
}
"#;

fn bench(script: &str, settings: &str) -> Bench {
    let bench = Bench::new();
    executable(&bench.bin.join("fake"), &format!("{PREAMBLE}{script}\n"));
    bench.write("w.yaml", "workflow: w\nagents:\n- { skill: summarize, output: reply.md }\n");
    bench.write("watchdeck.yaml", settings);
    bench
}

fn fake(script: &str) -> Bench {
    bench(script, "agents: {a: {type: acp, command: [fake]}}\nretries: 0\n")
}

fn heard(bench: &Bench) -> Vec<Value> {
    let lines = fs::read_to_string(bench.home.join("heard")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn reply(bench: &Bench) -> String {
    let mut files = fs::read_dir(bench.run_dir()).unwrap().map(|entry| entry.unwrap().path());
    let file = files.find(|path| path.to_str().unwrap().ends_with("reply.md")).unwrap();
    fs::read_to_string(file).unwrap().trim().to_owned()
}

#[test]
fn the_reply_is_what_follows_the_last_tool_and_a_lingering_program_is_ended() {
    let script = r#"echo $$ > "$HOME/pid"; echo 'Welcome!'
begin other ',"configOptions":[{"id":"llm","category":"model","currentValue":"small"}]'
take; say 'Switched.'; give
take; update agent_thought_chunk '"content":{"text":"Weighing."}'; say 'Let me look.'
update tool_call '"toolCallId":"t'$$'","kind":"read","title":"Read","status":"pending"'
ask '"locations":[{"path":"w.yaml"}]'
send "$id"',"method":"fs/read_text_file","params":{}'; hear
update tool_call_update '"toolCallId":"t'$$'","status":"completed","locations":[{"path":"'$PWD'/w.yaml"}]'
say '[MODE_UPDATE] default'; say 'Rust, '; say "$answer."
update usage_update '"used":9999,"cost":{"amount":0.25,"currency":"USD"}'
finish ',"usage":{"inputTokens":70,"cachedReadTokens":500,"outputTokens":7},"_meta":{"quota":{"model_usage":[{"model":"big-2"}]}}'
cat; touch "$HOME/hung-up"; exec sleep 600"#;
    let bench = bench(script, "agents: {a: {type: acp, command: [fake], model: big}}\nretries: 0\n");
    let status = bench.run(RUN).exits(0).json();
    assert_eq!(reply(&bench), "Rust, yes.");
    assert_eq!(bench.artifact(".run/steps/01/1/output.md"), "Let me look.\n\nRust, yes.");
    assert_eq!(
        bench.artifact(ACTIVITY),
        "Welcome!\nSwitched.\nWeighing.\n> read: Read w.yaml\n[MODE_UPDATE] default\n"
    );
    assert_eq!([&status["tokens"], &status["tokens_estimated"]], [&json!(77), &json!(false)]);
    assert_eq!([&status["cost_usd"], &status["steps"][0]["model"]], [&json!(0.25), &json!("big-2")]);

    let heard = heard(&bench);
    assert_eq!(heard[2]["params"], json!({"sessionId": "s", "configId": "llm", "value": "big"}));
    assert_eq!(heard[3]["params"]["prompt"][0]["text"], bench.artifact(".run/steps/01/1/prompt.md"));
    assert_eq!([&heard[5]["id"], &heard[5]["error"]["code"]], [&heard[3]["id"], &json!(-32601)]);
    assert!(bench.home.join("hung-up").exists());
    assert!(!is_alive(&fs::read_to_string(bench.home.join("pid")).unwrap()));
}

#[test]
fn only_a_finished_turn_with_a_reply_succeeds() {
    for (script, said) in [
        (r#"say Half; give '"stopReason":"max_tokens"'"#, "token limit"),
        (r#"say No; give '"stopReason":"refusal"'"#, "refused"),
        (r#"say Half; give '"stopReason":"cancelled"'"#, "cancelled its own turn"),
        (r#"say Looking; update tool_call '"toolCallId":"t"'; finish"#, "empty"),
        ("say Whole; finish; exit 7", "status 7"),
        ("say Half", "no answer to `session/prompt`"),
        ("say Half; exec sleep 600 >&-", "no answer to `session/prompt`"),
        (r#"printf '{"jsonrpc":"2.0","id'"#, "was cut off"),
        ("send oops; say Rest; finish", "malformed"),
        ("yes", "not ACP"),
        ("head -c 17000000 /dev/zero; echo; sleep 600", "limit of 16 MiB"),
        (
            r"x=$(head -c 1000000 /dev/zero | tr '\0' x); while :; do say $x; done",
            "one reply of the agent passed",
        ),
        ("cat /dev/zero", "limit of 256 MiB"),
    ] {
        fake(&format!("begin other; take; {script}")).run(RUN).exits(1).says(&[said]);
    }
}

#[test]
fn a_program_that_never_answers_is_named_as_such() {
    let settings = "agents: {a: {type: acp, command: [fake]}}\nretries: 0\nstep_timeout: 1s\n";
    bench("sleep 600", settings).run(RUN).exits(1).says(&["no answer to `initialize`", "ACP mode"]);
}

#[test]
fn a_bad_key_or_model_fails_at_once_and_a_rate_limit_is_tried_again() {
    for (script, said, attempts) in [
        (r#"give; take; fail '"code":-32000,"message":"Authentication required"'"#, "log in", 1),
        (r#"fail '"code":-32602,"message":"Unknown model"'"#, "`model`", 1),
        (r#"give; take; fail '"code":429,"message":"Slow down"'"#, "Slow down", 2),
    ] {
        let settings = "agents: {a: {type: acp, command: [fake], model: m}}\nretries: 1\nretry_delay: 1ms\n";
        let bench = bench(&format!("begin other; take; {script}"), settings);
        bench.run(RUN).exits(1).says(&[said]);
        assert_eq!(bench.calls().len(), attempts);
        assert_eq!(heard(&bench)[2]["method"], "session/set_model");
    }
}

#[test]
fn a_usage_limit_parks_the_step_until_the_stated_reset() {
    let bench = fake(
        r#"begin other; take; [ -e "$HOME/limited" ] && { say Hello; finish; exit; }; touch "$HOME/limited"
fail '"code":-32603,"message":"Internal error","data":{"codexErrorInfo":"usageLimitExceeded","message":"Try again in 1 second."}'"#,
    );
    bench.run(&["run", "w.yaml", "--prompt", "Compare", "--detach"]).exits(0);
    bench.wait_for_state("done");
    assert!(bench.artifact(".run/events.jsonl").contains("\"parked\""));
}

#[test]
fn a_request_beyond_the_access_is_a_question_whose_answer_serves_the_next_attempt() {
    // It gives up its turn when denied, as some programs do.
    let script = r#"begin other; take
ask '"kind":"execute","title":"Shell","rawInput":{"command":"deploy '$DEPLOY_TOKEN'"}'
if [ $answer = no ]; then give '"stopReason":"cancelled"'; take; fi
say "Told $answer."; finish"#;
    let settings =
        "agents: {a: {type: acp, command: [fake], env: {DEPLOY_TOKEN: tok-0123456789}}}\nretries: 0\n";
    for (choice, told) in [("allow", "Told yes."), ("deny", "Told no.")] {
        let bench = bench(script, settings);
        bench.run(RUN).exits(3);
        bench.run(&["inbox", "--json"]).says(&["execute: Shell deploy [redacted]"]);
        bench.run(&["answer", "compare", "q1", choice]).exits(0);
        let status = bench.run(&["resume", "--json"]).exits(0).json();
        assert_eq!(reply(&bench), told);
        assert_eq!((bench.calls().len(), &status["tokens_estimated"]), (2, &json!(true)));
    }
}

#[test]
fn null_usage_is_an_error_only_from_the_adapter_of_codex() {
    let ends = r#"take; say 'status: 429'; finish ',"usage":null'"#;
    fake(&format!("begin other; {ends}")).run(RUN).exits(0);
    fake(&format!("begin codex-acp; take; give; {ends}")).run(RUN).exits(1).says(&["status: 429"]);
}

/// A project with no agents in its settings, where the script is on PATH as `name`.
fn found_as(name: &str, script: &str) -> Bench {
    let bench = bench(script, "retries: 0\n");
    fs::rename(bench.bin.join("fake"), bench.bin.join(name)).unwrap();
    bench
}

#[test]
fn the_users_policies_stand_between_what_gemini_is_denied_and_allowed() {
    let script = r#"for word; do [ ! -f "$word" ] || cat "$word"; done > "$HOME/policies"
begin other; take; ask '"kind":"read"'; say Hello; finish"#;
    let bench = found_as("gemini", script);
    bench.run(RUN).exits(0);
    bench.write(".gemini/settings.json", "// Mine\n{\"policyPaths\": [\"mine.toml\"]}");
    bench.write("mine.toml", "decision = 'ask_user'\n");
    bench.run(RUN).exits(3);
    let policies = fs::read_to_string(bench.home.join("policies")).unwrap();
    let (above, below) = policies.split_once("decision = 'ask_user'").unwrap();
    assert!(
        above.contains("\"write_file\"\ndecision = \"deny\"\npriority = 999") && !above.contains("allow")
    );
    assert!(
        below.contains("\"read_file\"\ndecision = \"allow\"\npriority = 0") && !below.contains("write_file")
    );

    fake("begin gemini-cli").run(RUN).exits(1).says(&["no policy"]);
}

#[test]
fn opencode_keeps_the_users_rules_and_is_only_denied_more() {
    let script = r#"printf %s "$OPENCODE_PERMISSION" > "$HOME/rules"
begin opencode; take; ask '"kind":"read"'; say Hello; finish"#;
    let bench = found_as("opencode", script);
    let own = r#"{"read": {"*.pem": "ask"}, "grep": "deny", "bash": "allow"}"#;
    assert_eq!(bench.command(RUN).env("OPENCODE_PERMISSION", own).output().unwrap().status.code(), Some(3));
    let mut rules: Value = serde_json::from_slice(&fs::read(bench.home.join("rules")).unwrap()).unwrap();
    assert_eq!(rules.as_object_mut().unwrap().remove("read"), Some(json!({"*.pem": "ask"})));
    assert!(["grep", "bash", "edit", "*_*"].iter().all(|tool| rules[tool] == "deny"), "{rules}");
    assert!(rules.as_object().unwrap().values().all(|rule| rule == "deny"), "{rules}");
}

#[test]
fn an_adapter_is_put_in_a_mode_that_asks() {
    for (name, mode) in [("@scope/codex-acp", "read-only"), ("@scope/claude-agent-acp", "default")] {
        let bench = fake(&format!("begin {name}; take; give; take; say Hello; finish"));
        bench.run(RUN).exits(0);
        assert_eq!(heard(&bench)[2]["params"]["modeId"], mode);
    }
}

#[test]
fn the_adapters_get_no_connectors_and_no_memory() {
    let bench = fake(r#"env > "$HOME/variables"; begin other; take; say Hello; finish"#);
    assert!(bench.command(RUN).env("CODEX_CONFIG", r#"{"model":"m"}"#).output().unwrap().status.success());
    let variables = fs::read_to_string(bench.home.join("variables")).unwrap();
    assert!(variables.contains(r#"CODEX_CONFIG={"model":"m","features":{"apps":false,"memories":false}}"#));
    assert!(variables.contains("CLAUDE_CODE_DISABLE_AUTO_MEMORY=1"));
}
