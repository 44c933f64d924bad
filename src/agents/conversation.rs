//! One conversation with a program that prints its events as lines of JSON. A nudge ends the program and starts it
//! again on the same conversation.

use serde_json::Value;
use tokio::process::Command;
use tokio::time::{Instant, sleep_until};

use super::call::{Call, SEE_ACTIVITY, failure};
use super::job::Order;
use super::json_lines::{JsonLines, LONGEST_MIB, Line, STRAY_LINES};
use super::program::{self, Listener, Progress};
use super::transcript::{self, LIMIT_MIB};
use crate::store::event::{Failure, FailureKind};
use crate::store::folder::CONVERSATION;

/// What is particular to one program.
pub trait Dialect: Send {
    const NAME: &str;

    /// Adds the program's arguments. Once the conversation has an id, they continue it.
    fn prepare(&mut self, command: &mut Command, call: &Call);

    /// What the program reads on stdin for one message.
    fn input(message: String) -> String {
        message
    }

    /// Gives the progress so far. A failure ends the program at once.
    fn event(&mut self, event: &Value, call: &mut Call) -> Result<Progress, Failure>;

    /// When the program must have been heard from again, and the failure if it was not.
    fn deadline(&self) -> Option<(Instant, Failure)> {
        None
    }

    /// The program's id for the conversation, once it has told it.
    fn id(&self) -> Option<&str>;
}

/// Succeeds only if the program gave its closing event and had no failing exit.
pub async fn hold<D: Dialect>(dialect: &mut D, mut message: String, call: &mut Call) -> Result<(), Failure> {
    loop {
        let mut command = program::agent_command(&call.request)?;
        dialect.prepare(&mut command, call);
        command.stdin(call.input_file(&D::input(as_plain_text(std::mem::take(&mut message))))?);
        let mut reader = Reader::new(dialect);
        let ended = program::supervise(command, call, &mut reader).await;
        match (reader.nudge.take().filter(|_| ended == Err(interrupted())), reader.progress) {
            (None, _) => return ended.and_then(|()| reader.closed()),
            // It finished just as it was nudged.
            (Some(_), Progress::Answered) => return Ok(()),
            (Some(nudge), Progress::Working) => {
                call.transcript.note(&format!("Nudged: {nudge}"))?;
                message = nudge;
            }
        }
    }
}

/// A message that starts with `/` would be run as one of the program's own commands.
fn as_plain_text(message: String) -> String {
    if message.trim_start().starts_with('/') { format!("Your task:\n\n{message}") } else { message }
}

/// Reads one process's stdout.
pub struct Reader<'a, D> {
    dialect: &'a mut D,
    lines: JsonLines,
    received: u64,
    /// What was wrong with the latest line, if it was no event.
    flaw: Option<String>,
    /// How many lines in a row were not JSON.
    strays: usize,
    progress: Progress,
    nudge: Option<String>,
}

impl<'a, D: Dialect> Reader<'a, D> {
    pub fn new(dialect: &'a mut D) -> Self {
        let lines = JsonLines::default();
        Self { dialect, lines, received: 0, flaw: None, strays: 0, progress: Progress::Working, nudge: None }
    }

    pub fn closed(&self) -> Result<(), Failure> {
        if self.progress == Progress::Answered {
            return Ok(());
        }
        let flaw = self.flaw.as_ref().map(|flaw| format!("; its last line {flaw}")).unwrap_or_default();
        Err(failure(FailureKind::Transient, format!("{} ended with no result{flaw}", D::NAME), SEE_ACTIVITY))
    }
}

impl<D: Dialect> Listener for Reader<'_, D> {
    fn hear(&mut self, stdout: &[u8], call: &mut Call) -> Result<Progress, Failure> {
        self.received += stdout.len() as u64;
        if self.received > LIMIT_MIB << 20 {
            return Err(transcript::too_much());
        }
        for line in self.lines.feed(stdout) {
            self.flaw = match line {
                Line::Json(event) => {
                    let had_id = self.dialect.id().is_some();
                    self.progress = self.dialect.event(&event, call)?;
                    if let Some(id) = self.dialect.id().filter(|_| !had_id) {
                        // Without it, an operator who takes over gets a shell.
                        let _ = std::fs::write(call.request.call_dir.join(CONVERSATION), id);
                    }
                    None
                }
                Line::Other(text) => {
                    call.transcript.note(&text)?;
                    Some(format!("is not JSON: {}", call.transcript.excerpt(&text, 120)))
                }
                Line::TooLong => {
                    call.transcript.note(&format!("Skipped an event of over {LONGEST_MIB} MiB."))?;
                    Some(format!("passed the limit of {LONGEST_MIB} MiB"))
                }
            };
            self.strays = if self.flaw.is_some() { self.strays + 1 } else { 0 };
            if self.strays > STRAY_LINES && self.progress == Progress::Working {
                let cause =
                    format!("{} printed over {STRAY_LINES} lines in a row that are not JSON", D::NAME);
                return Err(failure(FailureKind::Transient, cause, SEE_ACTIVITY));
            }
        }
        Ok(self.progress)
    }

    async fn speak(&mut self, call: &mut Call) -> Result<(), Failure> {
        // Until the program has named the conversation, there is none to go on with.
        let can_resume = self.progress == Progress::Working && self.dialect.id().is_some();
        let deadline = self.dialect.deadline();
        let silence = async {
            let (deadline, failure) = deadline?;
            sleep_until(deadline).await;
            Some(failure)
        };
        tokio::select! {
            Some(failure) = silence => Err(failure),
            Some(order) = call.orders.recv(), if can_resume && self.nudge.is_none() => match order {
                Order::Nudge(message) => {
                    self.nudge = Some(message);
                    Err(interrupted())
                }
                Order::Permit { .. } => Ok(()),
            },
            else => std::future::pending().await,
        }
    }
}

/// Ends the program for a nudge.
fn interrupted() -> Failure {
    failure(FailureKind::Transient, "the agent was nudged", SEE_ACTIVITY)
}

/// The id in `value`, if it is safe to give back as an argument.
pub fn id(value: &Value) -> Option<String> {
    value.as_str().filter(|id| id.starts_with(char::is_alphanumeric)).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;
    use tokio::sync::mpsc::unbounded_channel;

    use super::*;
    use crate::agents::{Link, Local, Outcome, Request};
    use crate::settings::{Agent, Backend};
    use crate::store::folder::OUTPUT;

    #[test]
    fn a_prompt_never_starts_with_a_slash() {
        for (given, sent) in [("a /usage", "a /usage"), ("\n /usage", "Your task:\n\n\n /usage")] {
            assert_eq!(as_plain_text(given.into()), sent);
        }
    }

    /// Nudges a program that prints `first` and hangs, and prints `then` when it is resumed.
    /// Also gives the arguments and the message of that second start.
    async fn nudged(backend: Backend, first: &[Value], then: &[Value]) -> (Outcome, String) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().to_owned();
        for (name, events) in [("first", first), ("then", then)] {
            fs::write(path.join(name), events.iter().map(|event| format!("{event}\n")).collect::<String>())
                .unwrap();
        }
        let script = r#"case "$*" in *resume*) { echo "$*"; cat; } > resumed; cat then;; *) cat first; sleep 90;; esac"#;
        let agent = Agent {
            command: ["/bin/sh", "-c", script, "agent"].map(String::from).into(),
            env: [("CODEX_HOME".to_owned(), path.display().to_string())].into(),
            ..Agent::new("test", backend)
        };
        let request = Request::in_folder(&path, agent);
        let ((reports, _), (nudger, orders)) = (unbounded_channel(), unbounded_channel());
        let local = Local::default();
        let nudge = async {
            while !path.join(OUTPUT).exists() {
                tokio::task::yield_now().await;
            }
            nudger.send(Order::Nudge("Go on.".into())).unwrap();
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = local.run(request, Link { cancel: Default::default(), reports, orders }) => outcome,
            never = nudge => never,
        };
        (outcome, fs::read_to_string(path.join("resumed")).unwrap())
    }

    #[tokio::test]
    async fn codex_goes_on_in_its_thread_with_the_same_access_and_is_counted_once() {
        let said = |text| json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}});
        let thread = json!({"type": "thread.started", "thread_id": "t1"});
        let done = json!({"type": "turn.completed", "usage": {"input_tokens": 280, "output_tokens": 40}});
        let (outcome, resumed) =
            nudged(Backend::Codex, &[thread.clone(), said("Hm.")], &[thread, said("Done."), done]).await;
        assert!(resumed.ends_with("-s workspace-write resume t1 -\nGo on."), "{resumed}");
        assert_eq!((outcome.reply.is_ok(), outcome.usage.input, outcome.usage.output), (true, 280, 40));
    }

    #[tokio::test]
    async fn claude_goes_on_in_its_session_and_is_counted_once() {
        let init = json!({"type": "system", "subtype": "init", "session_id": "s1"});
        let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 100}}});
        let start = json!({"type": "stream_event", "event": start});
        let said = json!({"type": "assistant", "message": {"content": [{"text": "Hm."}]}});
        let done = json!({"type": "result", "is_error": false, "result": "Done.", "modelUsage": {"m": {"inputTokens": 200}}});
        let (outcome, resumed) =
            nudged(Backend::Claude, &[init.clone(), start.clone(), said], &[init, start, done]).await;
        assert!(resumed.contains("--resume s1\n") && resumed.contains(r#""content":"Go on.""#), "{resumed}");
        assert_eq!((outcome.reply.is_ok(), outcome.usage.input), (true, 200));
    }
}
