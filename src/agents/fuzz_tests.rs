//! Mutants of each back end's stream, heard whole and in chunks.

use std::fs;

use futures_util::stream;

use super::call::Call;
use super::conversation::{Dialect, Reader};
use super::http::Api;
use super::program::Listener;
use super::{acp, anthropic, claude, codex, openai, sse};
use crate::fuzz;
use crate::settings::{Agent, Backend};
use crate::store::event::{Failure, Usage};
use crate::store::folder::{ACTIVITY, OUTPUT};

const CLAUDE: &str = r#"{"type":"system","subtype":"init","model":"m","session_id":"s"}
{"type":"system","subtype":"api_retry","error_status":529,"error":"overloaded","attempt":1,"max_retries":9}
{"type":"stream_event","event":{"type":"message_start","message":{"usage":{"input_tokens":9}}}}
{"type":"stream_event","event":{"type":"content_block_delta","delta":{"text":"选 Rust."}}}
{"type":"assistant","message":{"model":"m","content":[{"type":"tool_use","name":"Read","input":{"file_path":"a"}}]}}
{"type":"stream_event","event":{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":3}}}
{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1798201800}}
{"type":"result","is_error":false,"api_error_status":429,"result":"选 Rust.","total_cost_usd":0.1,"modelUsage":{"m":{"inputTokens":9}}}"#;
const CODEX: &str = r#"{"type":"thread.started","thread_id":"t"}
{"type":"error","message":"unexpected status 500, waiting for network"}
{"type":"item.started","item":{"type":"command_execution","command":"ls"}}
{"type":"item.completed","item":{"type":"file_change","changes":[{"path":"a"}],"status":"failed","aggregated_output":"no"}}
{"type":"item.completed","item":{"type":"agent_message","text":"选 Rust."}}
{"type":"turn.completed","usage":{"input_tokens":9,"cached_input_tokens":4,"output_tokens":3}}"#;
const ACP: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1,"agentInfo":{"name":"opencode"}}}
{"jsonrpc":"2.0","id":2,"result":{"sessionId":"s","configOptions":[{"id":"model","currentValue":"m"}]}}
{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","toolCallId":"t","kind":"edit","status":"pending"}}}
{"id":0,"method":"session/request_permission","params":{"options":[{"kind":"allow_once"}],"toolCall":{"toolCallId":"t","rawInput":{"path":"../a"}}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call_update","toolCallId":"t","status":"failed","content":[{"content":{"text":"no"}}]}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"选 Rust."}}}}
{"jsonrpc":"2.0","id":3,"result":{"stopReason":"end_turn","usage":{"inputTokens":9,"outputTokens":3,"cachedReadTokens":4}}}"#;
const ANTHROPIC: &str = r#"{"type":"message_start","message":{"model":"m","usage":{"input_tokens":9}}}
{"type":"content_block_delta","delta":{"thinking":"Hm."}}
{"type":"content_block_delta","delta":{"text":"选 Rust."}}
{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":3}}"#;
const OPENAI: &str = r#"{"model":"m","error":null,"choices":[{"delta":{"reasoning":"Hm."}}]}
{"choices":[{"delta":{"content":"选 Rust."}}]}
{"choices":[{"delta":{},"finish_reason":"stop"}]}
{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":4}}}"#;

#[derive(Debug, PartialEq)]
struct Heard {
    reply: Result<String, Failure>,
    usage: Usage,
    model: Option<String>,
    files: [Option<Vec<u8>>; 2],
}

/// A reply needs the `closing` word, and how the stream is cut into chunks changes nothing.
fn assert_hears(
    sample: &str,
    frame: fn(String) -> String,
    closing: &str,
    hear: impl AsyncFn(Vec<Vec<u8>>, &mut Call) -> Result<(), Failure>,
) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let heard = |chunks| {
        let folder = tempfile::tempdir().unwrap();
        let env = [("CODEX_HOME".to_owned(), folder.path().display().to_string())].into();
        let mut call = Call::unattended(folder.path(), Agent { env, ..Agent::new("a", Backend::Command) });
        let ended = runtime.block_on(hear(chunks, &mut call));
        let outcome = call.into_outcome(ended);
        Heard {
            reply: outcome.reply.map(|path| fs::read_to_string(path).unwrap()),
            usage: outcome.usage,
            model: outcome.model,
            files: [OUTPUT, ACTIVITY].map(|name| fs::read(folder.path().join(name)).ok()),
        }
    };
    let whole: String = sample.lines().map(|line| frame(line.to_owned())).collect();
    assert_eq!(heard(vec![whole.clone().into()]).reply.unwrap(), "选 Rust.");

    fuzz::cases(|rng| {
        let bytes = match rng.bool() {
            true => fuzz::bytes(whole.as_bytes(), rng),
            false => fuzz::json_lines(sample, rng)
                .iter()
                .flat_map(|line| frame(line.to_string()).into_bytes())
                .collect(),
        };
        let text = String::from_utf8_lossy(&bytes);
        let in_chunks = heard(fuzz::chunks(&bytes, rng));
        assert_eq!(in_chunks, heard(Vec::from_iter((!bytes.is_empty()).then(|| bytes.clone()))), "{text}");
        match in_chunks.reply {
            Ok(reply) => assert!(!reply.trim().is_empty() && text.contains(closing), "{text}"),
            Err(failure) => assert!(!failure.cause.contains(char::is_control) && !failure.next.is_empty()),
        }
    });
}

fn listen(listener: &mut impl Listener, chunks: &[Vec<u8>], call: &mut Call) -> Result<(), Failure> {
    chunks.iter().chain([&Vec::new()]).try_for_each(|chunk| listener.hear(chunk, call).map(drop))
}

fn assert_dialect<D: Dialect + Default>(sample: &str, closing: &str) {
    assert_hears(
        sample,
        |line| line + "\n",
        closing,
        async |chunks, call| {
            let mut dialect = D::default();
            let mut reader = Reader::new(&mut dialect);
            listen(&mut reader, &chunks, call).and_then(|()| reader.closed())
        },
    );
}

fn assert_api<A: Api>(sample: &str, closing: &str) {
    assert_hears(
        sample,
        |line| format!("data: {line}\r\n\r\n"),
        closing,
        async |chunks, call| A::read(sse::events(stream::iter(chunks.into_iter().map(Ok))), call).await,
    );
}

#[test]
fn claude_streams() {
    assert_dialect::<claude::Claude>(CLAUDE, "\"is_error\"");
}

#[test]
fn codex_streams() {
    assert_dialect::<codex::Codex>(CODEX, "turn.completed");
}

#[test]
fn acp_streams() {
    assert_hears(
        ACP,
        |line| line + "\n",
        "end_turn",
        async |chunks, call| {
            let wire = acp::Wire::attach(&mut tokio::process::Command::new("unstarted"))?;
            let mut session = acp::Session::open(wire, "Rust or Go?".to_owned());
            let ended = listen(&mut session, &chunks, call);
            session.close(ended, call)
        },
    );
}

#[test]
fn anthropic_streams() {
    assert_api::<anthropic::Messages>(ANTHROPIC, "end_turn");
}

#[test]
fn openai_streams() {
    assert_api::<openai::Completions>(OPENAI, "finish_reason");
}
