//! JSON-RPC over a program's stdin and stdout, a message a line, in bounded memory.

use std::collections::VecDeque;
use std::future::pending;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::{self, Sender};
use tokio::process::Command;

use crate::agents::call::{SEE_ACTIVITY, failure};
use crate::agents::json_lines::{JsonLines, Line, STRAY_LINES, too_long};
use crate::agents::transcript::{LIMIT_MIB, too_much};
use crate::store::event::{Failure, FailureKind};

const UNKNOWN_METHOD: i32 = -32601;

pub const CHECK_COMMAND: &str =
    "check that the agent's `command` starts it in ACP mode, as `gemini --acp` does";

pub enum Message {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// To the latest request.
    Response(Result<Value, Value>),
    Stray(String),
}

pub struct Wire {
    stdin: Option<Sender>,
    /// Written as the program takes it, so that neither side waits for the other with a full pipe.
    unsent: VecDeque<u8>,
    lines: JsonLines,
    heard: usize,
    strays: usize,
    latest_request: u64,
}

impl Wire {
    pub fn attach(command: &mut Command) -> Result<Self, Failure> {
        let ends = pipe::pipe().and_then(|(ours, theirs)| Ok((ours, theirs.into_blocking_fd()?)));
        let (ours, theirs) = ends.map_err(|error| {
            let cause = format!("cannot open a pipe to the agent: {error}");
            failure(FailureKind::Transient, cause, "lower `max_parallel`, then resume the run")
        })?;
        command.stdin(theirs);
        let (unsent, lines) = Default::default();
        Ok(Self { stdin: Some(ours), unsent, lines, heard: 0, strays: 0, latest_request: 0 })
    }

    pub fn request(&mut self, method: &str, params: Value) {
        self.latest_request += 1;
        self.send(json!({"id": self.latest_request, "method": method, "params": params}));
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    pub fn respond(&mut self, id: &Value, result: Value) {
        self.send(json!({"id": id, "result": result}));
    }

    pub fn decline(&mut self, id: &Value) {
        self.send(json!({"id": id, "error": {"code": UNKNOWN_METHOD, "message": "Method not found"}}));
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.unsent.extend(format!("{message}\n").as_bytes());
    }

    /// Closes the program's stdin, which tells it to exit.
    pub fn hang_up(&mut self) {
        self.stdin = None;
    }

    /// Writes some of what waits, and never returns if nothing does. Safe to cancel.
    pub async fn write(&mut self) {
        let Some(stdin) = self.stdin.as_mut().filter(|_| !self.unsent.is_empty()) else {
            return pending().await;
        };
        match stdin.write(self.unsent.as_slices().0).await {
            Ok(written) => drop(self.unsent.drain(..written)),
            // The program's exit tells more than a broken pipe does.
            Err(_) => self.hang_up(),
        }
    }

    /// The lines that `chunk` completes. An empty chunk ends the stream.
    pub fn read(&mut self, chunk: &[u8]) -> Result<Vec<Line>, Failure> {
        self.heard += chunk.len();
        if (self.heard + self.unsent.len()) as u64 > LIMIT_MIB << 20 {
            return Err(too_much());
        }
        Ok(self.lines.feed(chunk))
    }

    /// What a line means depends on what has been sent in answer to those before it.
    pub fn message(&mut self, line: Line, is_last: bool) -> Result<Message, Failure> {
        let mut message = match line {
            Line::Json(message) => message,
            Line::TooLong => return Err(too_long("message")),
            // Skipping it could lose a part of the reply, or leave a request unanswered for ever.
            Line::Other(line) if line.contains("\"jsonrpc\"") => {
                let fault = if is_last { "was cut off" } else { "is malformed" };
                let cause = format!("a message of the agent {fault}: {line}");
                return Err(failure(FailureKind::Transient, cause, SEE_ACTIVITY));
            }
            Line::Other(line) => return self.stray(line),
        };
        // Each side numbers its own requests, so only `method` tells a request from a response.
        let message = match (message["method"].as_str().map(str::to_owned), message["id"].clone()) {
            (Some(method), Value::Null) => Message::Notification { method, params: message["params"].take() },
            (Some(method), id) => Message::Request { id, method, params: message["params"].take() },
            (None, id) if id == self.latest_request && message["error"].is_null() => {
                Message::Response(Ok(message["result"].take()))
            }
            // With no id, it could not read the request.
            (None, id) if id == self.latest_request || id.is_null() && message["error"]["code"].is_i64() => {
                Message::Response(Err(message["error"].take()))
            }
            (None, _) => return self.stray(message.to_string()),
        };
        self.strays = 0;
        Ok(message)
    }

    fn stray(&mut self, line: String) -> Result<Message, Failure> {
        self.strays += 1;
        if self.strays > STRAY_LINES {
            let cause =
                format!("the agent printed over {STRAY_LINES} lines in a row that are not ACP: {line}");
            return Err(failure(FailureKind::Transient, cause, CHECK_COMMAND));
        }
        Ok(Message::Stray(line))
    }
}
