//! The `openai` back end against a loopback server.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::common::model_server::{ModelServer, delta, finish, refusal, stream};
use crate::common::{Bench, Ran, wait_until};

pub const DETACHED: &[&str] = &["run", "quick", "--prompt", "Rust or Go?", "--detach"];
pub const QUICK: &[&str] = &["run", "quick", "--prompt", "Rust or Go?", "--json"];
pub const FINAL: &str = "FINAL-summary.md";
pub const OUTPUT: &str = ".run/steps/01/1/output.md";
pub const ACTIVITY: &str = ".run/steps/01/1/activity.log";
pub const LINGER: &str = r#"while [ -d "$HOME" ]; do sleep 0.2; done"#;
const KEY: &str = "sk-test-0123456789";

fn openai(base_url: &str, retries: u32) -> Bench {
    let bench = Bench::new();
    let price = json!({"input": 1000, "output": 2000});
    let agent =
        json!({"type": "openai", "base_url": base_url, "model": "m", "api_key_env": "PASS", "price": price});
    let settings = json!({"agents": {"local": agent}, "retries": retries, "retry_delay": "1ms"});
    bench.write("watchdeck.yaml", settings.to_string());
    bench
}

fn run_with_key(bench: &Bench, arguments: &[&str]) -> Ran {
    // Plain http needs no certificates.
    let nowhere = bench.home.join("no-certificates");
    let mut command = bench.command(arguments);
    Ran::of(
        command
            .env("PASS", KEY)
            .env("SSL_CERT_FILE", &nowhere)
            .env("SSL_CERT_DIR", &nowhere)
            .output()
            .unwrap(),
    )
}

fn plain_answer() -> String {
    stream(&[delta("content", "Rust."), finish("stop")])
}

#[test]
fn openai_streams_text_reasoning_and_usage() {
    let usage = json!({"prompt_tokens": 140, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 40}});
    let server = ModelServer::answering(&[stream(&[
        json!({"choices": [{"delta": {"role": "assistant", "content": null}}]}),
        delta("reasoning_content", "Weighing."),
        delta("content", "选择 Rust, sk-test-01"),
        delta("content", "23456789."),
        finish("stop"),
        json!({"choices": [], "usage": usage}),
    ]) + "data: [DONE]\n\n"]);
    let bench = openai(&server.base_url, 0);
    let status = run_with_key(&bench, QUICK).exits(0).json();
    assert_eq!(bench.artifact(FINAL).trim(), "选择 Rust, [redacted].");
    assert_eq!(bench.artifact(ACTIVITY), "Weighing.");
    assert_eq!([&status["tokens"], &status["tokens_estimated"]], [&json!(120), &json!(false)]);
    assert_eq!([&status["cost_usd"], &status["steps"][0]["model"]], [&json!(0.18), &json!("served-model")]);

    let asked = &server.asked()[0];
    assert!(
        asked.head.starts_with("POST /v1/chat/completions ") && asked.head.contains(&format!("Bearer {KEY}"))
    );
    assert_eq!(asked.body["messages"][0]["content"], bench.artifact(".run/steps/01/1/prompt.md"));
}

#[test]
fn openai_fails_a_reply_that_did_not_finish() {
    let half = || delta("content", "Half a");
    for (chunks, said) in [
        (vec![half()], "before the reply was finished"),
        (vec![half(), finish("length")], "token limit"),
        (vec![half(), json!({"error": {"message": "overloaded"}})], "overloaded"),
        (vec![delta("reasoning", "Hm."), finish("stop")], "empty"),
        (vec![delta("content", "<think>Hm."), finish("stop")], "empty but for its reasoning"),
        (vec![half(), finish("abort")], "`abort`"),
        (vec![half(), finish("tool_calls")], "`tool_calls`"),
        (vec![delta("refusal", "No."), finish("stop")], "refused"),
    ] {
        let bench = openai(&ModelServer::answering(&[stream(&chunks)]).base_url, 0);
        let status = run_with_key(&bench, QUICK).exits(1).says(&[said]).json();
        assert!(!bench.run_dir().join(FINAL).exists());
        assert!(status["tokens"].as_u64() > Some(0) && status["tokens_estimated"] == true);
    }
}

#[test]
fn openai_reads_content_in_parts_and_keeps_reasoning_out_of_the_artifact() {
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Weighing."}]});
    let parts = json!([thought, {"type": "text", "text": "nk>Go?</think>\n\nRust"}]);
    let parts = json!({"choices": [{"delta": {"content": parts}}]});
    let chunks = [delta("content", "<thi"), parts, delta("content", "."), finish("eos")];
    let bench = openai(&ModelServer::answering(&[stream(&chunks)]).base_url, 0);
    run_with_key(&bench, QUICK).exits(0);
    assert_eq!([bench.artifact(FINAL).trim(), &bench.artifact(ACTIVITY)], ["Rust.", "Weighing."]);
}

#[test]
fn openai_names_a_server_that_cut_the_prompt() {
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 4096, "completion_tokens": 2}});
    let server = ModelServer::answering(&[stream(&[delta("content", "Rust."), finish("stop"), usage])]);
    let prompt = "Rust or Go for the API? ".repeat(2000);
    run_with_key(&openai(&server.base_url, 2), &["run", "quick", "--prompt", &prompt]).exits(1).says(&[
        "cut the prompt",
        "4096",
        "OLLAMA_CONTEXT_LENGTH",
    ]);
    assert_eq!(server.asked().len(), 1);
}

#[test]
fn openai_does_not_retry_a_bad_key_or_show_it() {
    let server = ModelServer::answering(&[refusal(401, "", &format!("{KEY} is wrong")), plain_answer()]);
    run_with_key(&openai(&server.base_url, 2), QUICK).exits(1).says(&[
        "401",
        "[redacted] is wrong",
        "api_key_env",
    ]);
    assert_eq!(server.asked().len(), 1);
}

#[test]
fn openai_retries_a_busy_server() {
    let busy = [refusal(429, "retry-after: 0\r\n", "slow down"), refusal(503, "", "loading"), plain_answer()];
    let bench = openai(&ModelServer::answering(&busy).base_url, 2);
    assert_eq!(run_with_key(&bench, QUICK).exits(0).json()["steps"][0]["attempts"], 3);
}

#[test]
fn openai_asks_again_without_a_field_that_the_server_refuses() {
    let server = ModelServer::answering(&[refusal(422, "", "unknown field stream_options"), plain_answer()]);
    run_with_key(&openai(&server.base_url, 0), QUICK).exits(0);
    let sent: Vec<bool> =
        server.asked().iter().map(|asked| asked.body.get("stream_options").is_some()).collect();
    assert_eq!(sent, [true, false]);
}

#[test]
fn openai_names_a_server_that_it_cannot_reach_and_a_key_that_is_not_set() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let bench = openai(&format!("http://{address}/v1"), 0);
    bench.run(QUICK).exits(2).says(&["PASS", "not set"]);
    run_with_key(&bench, QUICK).exits(1).says(&[&format!("cannot reach http://{address}/v1"), "base_url"]);
}

#[test]
fn openai_is_stopped_while_the_server_is_silent() {
    let server = ModelServer::answering(&[]);
    let bench = openai(&server.base_url, 0);
    run_with_key(&bench, DETACHED).exits(0);
    wait_until("the server was asked", || !server.asked().is_empty());
    bench.run(&["stop", bench.run_dir().to_str().unwrap()]).exits(0);
    assert_eq!(bench.status()["state"], "stopped");
}

#[test]
fn openai_at_its_limit_is_parked_until_the_reset() {
    let reset = jiff::Timestamp::now().as_second() + 7200;
    let body = json!({"error": {"type": "usage_limit_reached", "resets_at": reset}});
    let bench = openai(&ModelServer::answering(&[format!("HTTP/1.1 429 No\r\n\r\n{body}")]).base_url, 0);
    run_with_key(&bench, DETACHED).exits(0);
    assert_parked_until(&bench, reset);
}

/// `reset` is in seconds since 1970.
pub fn assert_parked_until(bench: &Bench, reset: i64) {
    let until = || {
        let log = bench.artifact(".run/events.jsonl");
        let mut events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.find_map(|event| event["until"].as_str()?.parse::<jiff::Timestamp>().ok())
    };
    wait_until("the agent is parked", || until().is_some());
    // The engine adds the wait to its own, later, reading of the clock.
    assert!((0..300).contains(&(until().unwrap().as_second() - reset)), "{:?}", until());
}
