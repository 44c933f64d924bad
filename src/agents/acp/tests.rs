//! A call that the test steers as the engine would.

use std::fs;

use serde_json::{Value, json};
use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::agents::json_lines::text;
use crate::agents::{Link, Local, Order, Report, Request};
use crate::formats::Access;

const WRITER: &str = r#"
hear() { IFS= read -r line; printf '%s\n' "$line" >> heard; }
give() { echo '{"id":'$1',"result":{'"$2"'}}'; }
ask() {
  echo '{"id":0,"method":"session/request_permission","params":{"options":[{"optionId":"y","kind":"allow_once"}],"toolCall":{'"$1"'}}}'
  hear
}
say() { echo '{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"'$1'"}}}}'; }
hear; give 1 '"protocolVersion":1'; hear; give 2 '"sessionId":"s"'; hear
ask '"toolCallId":"a","kind":"edit","locations":[{"path":"src/new.rs"}]'
ask '"toolCallId":"b","kind":"execute"'
ask '"toolCallId":"c","kind":"edit","title":"Write","locations":[{"path":"../other"}]'
hear; say Stuck; give 3 '"stopReason":"cancelled","usage":{"inputTokens":10,"outputTokens":1}'
hear; say Done; give 4 '"stopReason":"end_turn","usage":{"inputTokens":20,"outputTokens":2}'
"#;

#[tokio::test]
async fn a_writer_asks_only_to_leave_its_folder_and_a_nudge_goes_on_in_the_same_session() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path();
    let agent = Agent {
        command: ["/bin/sh", "-c", WRITER].map(String::from).to_vec(),
        ..Agent::new("writer", Backend::Acp)
    };
    let request = Request { prompt: "/usage".into(), ..Request::in_folder(folder, agent) };
    let ((reports, mut reported), (order, orders)) = (unbounded_channel(), unbounded_channel());
    let engine = async {
        let mut questions = Vec::new();
        while let Some(report) = reported.recv().await {
            if let Report::Permission { what, .. } = report {
                questions.push(what);
                order.send(Order::Nudge("Go on.".into())).unwrap();
            }
        }
        questions
    };
    let (local, link) = (Local::default(), Link { cancel: CancellationToken::new(), reports, orders });
    let (outcome, questions) = tokio::join!(local.run(request, link), engine);

    assert_eq!(questions, ["edit: Write ../other"]);
    assert_eq!(fs::read_to_string(outcome.reply.unwrap()).unwrap(), "Done");
    assert_eq!((outcome.usage.input, outcome.usage.output), (30, 3));
    let heard = fs::read_to_string(folder.join("heard")).unwrap();
    let heard: Vec<Value> = heard.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(heard[2]["params"]["prompt"][0]["text"], "Your task:\n\n/usage");
    let outcomes = [3, 4, 6].map(|line| text(&heard[line]["result"]["outcome"]["outcome"]));
    assert_eq!(outcomes, ["selected", "selected", "cancelled"]);
    assert_eq!(heard[5]["method"], "session/cancel");
    assert_eq!(heard[7]["params"], json!({"sessionId": "s", "prompt": [{"type": "text", "text": "Go on."}]}));
}

#[test]
fn a_step_that_runs_commands_gets_no_editing_tool() {
    let folder = tempfile::tempdir().unwrap();
    let env = [("CODEX_HOME".to_owned(), folder.path().display().to_string())].into();
    let agent = Agent { env, ..Agent::new("validator", Backend::Acp) };
    let request = Request { access: Access::Run, ..Request::in_folder(folder.path(), agent) };
    let within = |kind| permission::is_within_access(&json!({ "kind": kind }), &request);
    assert_eq!(["read", "execute", "edit", "delete"].map(within), [true, true, false, false]);
    assert_eq!(tools::CLAUDE.allowed(&request), ["Read", "Grep", "Glob", "Bash"]);
    assert_eq!(tools::OPENCODE.forbidden(&request), ["edit", "websearch", "webfetch"]);
    assert!(tools::GEMINI.forbidden(&request).starts_with(&["write_file", "replace", "google_web_search"]));

    assert_eq!(access::mode(Program::CodexAdapter, &request), Some("workspace-write"));
    fs::write(folder.path().join("config.toml"), "sandbox_mode = 'read-only'").unwrap();
    assert_eq!(access::mode(Program::CodexAdapter, &request), Some("read-only"));
}
