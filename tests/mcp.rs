//! `mcp`, spoken to line by line. `scripts/check_away.py` uses real clients.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::common::repository::PASSES;
use crate::common::{Bench, wait_until};

struct Client(Child, BufReader<ChildStdout>);

impl Client {
    fn of(bench: &Bench) -> Self {
        let mut server = bench.command(&["mcp"]).stdin(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self(server, replies);
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        assert_eq!(client.ask("initialize", hello)["result"]["serverInfo"]["name"], "watchdeck");
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        serde_json::from_str(&(&mut self.1).lines().next().unwrap().unwrap()).unwrap()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Result<Value, String> {
        let result = &self.ask("tools/call", json!({ "name": name, "arguments": arguments }))["result"];
        let text = result["content"][0]["text"].as_str().unwrap();
        if result["isError"] == true { Err(text.to_owned()) } else { Ok(serde_json::from_str(text).unwrap()) }
    }
}

impl Drop for Client {
    /// It leaves when its stdin closes.
    fn drop(&mut self) {
        self.0.stdin.take();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_client_starts_steers_waits_for_and_reads_a_run() {
    let bench = Bench::with_agent("await go; yes é | head -c 60000");
    let mut client = Client::of(&bench);
    let run = client
        .call("start_run", json!({ "kind": "graph", "workflow": "base", "text": "--help $(x)" }))
        .unwrap()["run"]
        .clone();
    assert_eq!(client.call("wait_for_run", json!({ "run": run, "seconds": 0 })).unwrap()["state"], "running");
    wait_until("a step runs", || !bench.calls().is_empty());
    client.call("steer_run", json!({ "run": run, "note": "Be brief" })).unwrap();
    bench.release("go");
    while client.call("wait_for_run", json!({ "run": run })).unwrap()["state"] == "running" {}
    assert!(bench.prompt(bench.calls().last().unwrap()).contains("waives nothing: Be brief"));
    assert_eq!(client.call("list_runs", json!({})).unwrap()[0]["title"], "--help $(x)");
    assert_eq!(client.call("run_status", json!({ "run": run })).unwrap(), bench.status());

    let name = client.call("read_brief", json!({ "run": run })).unwrap()["artifacts"][1].clone();
    let first = client.call("read_artifact", json!({ "run": run, "name": name })).unwrap();
    let rest = client
        .call("read_artifact", json!({ "run": run, "name": name, "offset": first["next_offset"] }))
        .unwrap();
    assert_eq!(
        [&first, &rest].map(|page| page["text"].as_str().unwrap()).concat(),
        bench.artifact(name.as_str().unwrap())
    );
    assert!(rest["next_offset"].is_null());
}

#[test]
fn no_tool_passes_what_is_for_a_person_or_reads_beyond_a_run() {
    let settings = "protected: [notes.txt]\nautodev: { heartbeat: { budget_tokens: 1000 } }\n";
    let bench = Bench::with_repository("echo four >> notes.txt", PASSES, settings);
    let mut client = Client::of(&bench);
    let tools = client.ask("tools/list", json!({}))["result"]["tools"].clone();
    let changing =
        tools.as_array().unwrap().iter().filter(|tool| tool["annotations"]["readOnlyHint"] == false);
    assert_eq!(
        changing.map(|tool| &tool["name"]).collect::<Vec<_>>(),
        ["start_run", "steer_run", "stop_run"]
    );
    for (arguments, cause) in [
        (json!({ "kind": "work", "text": "x", "auto_approve": true }), "unknown field"),
        (json!({ "kind": "autodev", "budget_tokens": 1001 }), "cap autodev at 1000"),
        (json!({ "kind": "autodev", "budget_tokens": 0 }), "nonzero"),
        (json!({ "kind": "graph", "workflow": "--allow-same-model", "text": "x" }), "there is no workflow"),
        (json!({ "kind": "work", "text": " " }), "the input is empty"),
    ] {
        assert!(client.call("start_run", arguments).unwrap_err().contains(cause), "{cause}");
    }

    let run =
        client.call("start_run", json!({ "kind": "work", "text": "Add a line" })).unwrap()["run"].clone();
    while client.call("wait_for_run", json!({ "run": run })).unwrap()["state"] == "running" {}
    assert_eq!(client.call("list_questions", json!({})).unwrap()[0]["reason"], "protected:notes.txt");
    assert!(client.ask("tools/call", json!({ "name": "answer" }))["error"].is_object());
    std::os::unix::fs::symlink(bench.project.join("notes.txt"), bench.run_dir().join("link")).unwrap();
    for name in ["../../notes.txt", "/etc/passwd", ".run/definition/settings.json", "link", "."] {
        assert!(
            client
                .call("read_artifact", json!({ "run": run, "name": name }))
                .unwrap_err()
                .contains("has no artifact")
        );
    }
    bench.write("../elsewhere/.run/events.jsonl", "");
    assert!(
        client
            .call("stop_run", json!({ "run": "../elsewhere" }))
            .unwrap_err()
            .contains("no run of this project")
    );
    assert_eq!(client.call("stop_run", json!({ "run": run })).unwrap()["state"], "stopped");
    assert!(bench.landed().is_empty());
}
