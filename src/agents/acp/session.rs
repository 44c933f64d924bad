//! The conversation with a program, from `initialize` to the end of its last turn.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::permission::{self, Asked};
use super::turn::Turn;
use super::wire::{CHECK_COMMAND, Message, Wire};
use super::{Program, access, errors, meter};
use crate::agents::call::{Call, SEE_ACTIVITY, cut_off, failure, refused};
use crate::agents::job::{Order, Report};
use crate::agents::json_lines::{items, text};
use crate::agents::program::{Listener, Progress};
use crate::agents::reset;
use crate::store::event::{Failure, FailureKind, Usage};

const VERSION: u64 = 1;
const INITIALIZE: &str = "initialize";
const NEW: &str = "session/new";
const SET_MODE: &str = "session/set_mode";
const SET_MODEL: &str = "session/set_model";
const SET_OPTION: &str = "session/set_config_option";
const PROMPT: &str = "session/prompt";

/// How long a program may take to be ready for its prompt.
const STARTUP: Duration = Duration::from_secs(120);
/// Far more than a question shows: an answer serves every request with the same words.
const REQUEST_WIDTH: usize = 100_000;
const AFTER_DENIAL: &str = "That was not allowed. Finish the task without it, and give your whole reply.";
const PROMPTS_AFTER_DENIAL: u8 = 3;

pub struct Session {
    wire: Wire,
    program: Program,
    id: Value,
    ready_by: Instant,
    /// The method whose response is due. None once the agent has answered.
    awaited: Option<&'static str>,
    /// The requests that come before the prompt.
    preparations: VecDeque<(&'static str, Value)>,
    /// The task, and later a nudge that waits for the running turn to end.
    next_prompt: Option<String>,
    turn: Turn,
    /// Of the turns that have ended.
    usage: Usage,
    /// The requests that the operator has yet to answer.
    asked: BTreeMap<u64, Asked>,
    questions: u64,
    prompts_after_denial: u8,
    /// The program asks only where a rule of the user's own says so, which is not ours to waive.
    pub user_asks: bool,
}

impl Listener for Session {
    fn hear(&mut self, stdout: &[u8], call: &mut Call) -> Result<Progress, Failure> {
        // What a program prints as it is ended spoils no reply.
        let lines = self
            .wire
            .read(stdout)
            .or_else(|failure| self.awaited.map_or(Ok(Vec::new()), |_| Err(failure)))?;
        for line in lines {
            match self.wire.message(line, stdout.is_empty()) {
                Ok(message) => self.receive(message, call)?,
                Err(_) if self.awaited.is_none() => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(if self.awaited.is_none() || stdout.is_empty() { Progress::Answered } else { Progress::Working })
    }

    async fn speak(&mut self, call: &mut Call) -> Result<(), Failure> {
        call.cutoff.stand_still(!self.asked.is_empty());
        let preparing = self.preparing();
        tokio::select! {
            () = self.wire.write() => Ok(()),
            Some(order) = call.orders.recv() => self.obey(order, call),
            () = sleep_until(self.ready_by), if preparing.is_some() => {
                let (method, limit) = (preparing.unwrap_or_default(), humantime::format_duration(STARTUP));
                let cause = format!("the agent did not answer `{method}` within {limit}");
                Err(failure(FailureKind::Transient, cause, CHECK_COMMAND))
            }
        }
    }
}

impl Session {
    pub fn open(mut wire: Wire, prompt: String) -> Self {
        let abilities = json!({"fs": {"readTextFile": false, "writeTextFile": false}, "terminal": false});
        let client = json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")});
        let hello =
            json!({"protocolVersion": VERSION, "clientCapabilities": abilities, "clientInfo": client});
        wire.request(INITIALIZE, hello);
        Self {
            wire,
            program: Program::Other,
            id: Value::Null,
            ready_by: Instant::now() + STARTUP,
            awaited: Some(INITIALIZE),
            preparations: VecDeque::new(),
            next_prompt: Some(prompt),
            turn: Turn::default(),
            usage: Usage::default(),
            asked: BTreeMap::new(),
            questions: 0,
            prompts_after_denial: 0,
            user_asks: false,
        }
    }

    /// How the call went, now that the program is gone.
    pub fn close(self, ended: Result<(), Failure>, call: &mut Call) -> Result<(), Failure> {
        call.usage = Some(self.used());
        match (ended, self.preparing()) {
            (Err(late), Some(method)) if late.kind == FailureKind::Timeout => Err(failure(
                late.kind,
                format!("{}, with no answer to `{method}`", late.cause),
                CHECK_COMMAND,
            )),
            (Err(failure), _) => {
                if failure.kind == FailureKind::UsageLimit {
                    call.retry_after = reset::stated_by(&call.request.agent, &failure.cause);
                }
                Err(failure)
            }
            (Ok(()), preparing) => {
                let Some(method) = self.awaited else {
                    call.final_text = Some(self.turn.reply);
                    return Ok(());
                };
                let next = if preparing.is_some() { CHECK_COMMAND } else { SEE_ACTIVITY };
                Err(failure(
                    FailureKind::Transient,
                    format!("the agent ended with no answer to `{method}`"),
                    next,
                ))
            }
        }
    }

    fn preparing(&self) -> Option<&'static str> {
        self.awaited.filter(|&method| method != PROMPT)
    }

    fn used(&self) -> Usage {
        let running = self.awaited.map(|_| meter::estimate(&self.turn));
        meter::add(self.usage, running.unwrap_or_default())
    }

    fn receive(&mut self, message: Message, call: &mut Call) -> Result<(), Failure> {
        match message {
            Message::Response(response) => match (self.awaited, response) {
                (Some(PROMPT), response) => self.end_turn(response, call)?,
                (Some(method), Ok(result)) => self.prepare(method, &result, call)?,
                (Some(method), Err(error)) => return Err(self.unprepared(method, &error)),
                (None, _) => {}
            },
            Message::Notification { method, params } if method == "session/update" => {
                self.update(&params["update"], call)?
            }
            Message::Notification { .. } => {}
            Message::Request { id, method, params } if method == "session/request_permission" => {
                self.consider(Asked { id, options: params["options"].clone() }, &params["toolCall"], call)?
            }
            Message::Request { id, .. } => self.wire.decline(&id),
            Message::Stray(line) => call.transcript.note(&line)?,
        }
        Ok(())
    }

    /// Takes in the result of one request before the prompt, and sends the next.
    fn prepare(&mut self, method: &str, result: &Value, call: &mut Call) -> Result<(), Failure> {
        let request = &call.request;
        match method {
            INITIALIZE if result["protocolVersion"] != VERSION => {
                let cause =
                    format!("the agent speaks ACP version {}, not {VERSION}", result["protocolVersion"]);
                return Err(failure(FailureKind::Agent, cause, "use a release of it that speaks version 1"));
            }
            INITIALIZE => {
                self.program = match Program::named(text(&result["agentInfo"]["name"])) {
                    Program::Other => Program::of(&request.agent),
                    program => program,
                };
                self.user_asks |= self.program == Program::OpenCode;
                access::confirm(self.program, request)?;
                self.preparations.push_back((NEW, access::new_session(self.program, request)));
            }
            NEW if !result["sessionId"].is_string() => {
                return Err(failure(FailureKind::Agent, "the agent's new session has no id", CHECK_COMMAND));
            }
            NEW => {
                let id = &result["sessionId"];
                if let Some(model) = &request.agent.model {
                    self.preparations.push_back(match model_option(result) {
                        Some(option) => {
                            (SET_OPTION, json!({"sessionId": id, "configId": option["id"], "value": model}))
                        }
                        None => (SET_MODEL, json!({"sessionId": id, "modelId": model})),
                    });
                }
                if let Some(mode) = access::mode(self.program, request) {
                    self.preparations.push_back((SET_MODE, json!({"sessionId": id, "modeId": mode})));
                }
                self.id = id.clone();
                name_model(result["models"]["currentModelId"].as_str(), call);
            }
            SET_MODEL | SET_OPTION => call.model = request.agent.model.clone(),
            _ => {}
        }
        name_model(chosen_model(result), call);
        if let Some((method, params)) = self.preparations.pop_front() {
            self.wire.request(method, params);
            self.awaited = Some(method);
        } else if let Some(prompt) = self.next_prompt.take() {
            self.prompt(&prompt);
        }
        Ok(())
    }

    fn unprepared(&self, method: &str, error: &Value) -> Failure {
        let failed = errors::classify(self.program, method, error);
        let next = match method {
            SET_MODEL | SET_OPTION => "correct the agent's `model`, or remove it",
            SET_MODE => "update the agent's program",
            _ => return failed,
        };
        failure(FailureKind::Agent, failed.cause, next)
    }

    fn prompt(&mut self, prompt: &str) {
        // These would start one of the program's own commands.
        let opening = if prompt.trim_start().starts_with(['/', '$']) { "Your task:\n\n" } else { "" };
        let blocks = json!([{"type": "text", "text": format!("{opening}{prompt}")}]);
        self.wire.request(PROMPT, json!({"sessionId": self.id, "prompt": blocks}));
        self.awaited = Some(PROMPT);
        self.turn = Turn::asking(prompt);
    }

    fn update(&mut self, update: &Value, call: &mut Call) -> Result<(), Failure> {
        match text(&update["sessionUpdate"]) {
            "config_option_update" if self.awaited.is_some() => name_model(chosen_model(update), call),
            // Its tokens say how full the context is, not what was spent.
            "usage_update" => {
                name_model(update["_meta"]["_claude/model"].as_str(), call);
                let cost = update["cost"]["amount"].as_f64().filter(|_| update["cost"]["currency"] == "USD");
                // OpenCode says 0 for a model whose price it does not know.
                self.usage.cost_usd = cost.filter(|&cost| cost > 0.0).or(self.usage.cost_usd);
            }
            "agent_message_chunk" if self.preparing().is_some() => {
                call.transcript.note(text(&update["content"]["text"]))?
            }
            _ => {
                let rounds = self.turn.tool_rounds;
                self.turn.update(update, call)?;
                if self.turn.tool_rounds > rounds {
                    call.usage = Some(self.used());
                    call.report_usage();
                }
            }
        }
        Ok(())
    }

    fn consider(&mut self, asked: Asked, tool: &Value, call: &mut Call) -> Result<(), Failure> {
        if self.awaited != Some(PROMPT) || self.next_prompt.is_some() {
            self.wire.respond(&asked.id, permission::cancelled());
            return Ok(());
        }
        let tool = self.turn.tool_asking(tool);
        if !self.user_asks && permission::is_within_access(&tool, &call.request) {
            self.wire.respond(&asked.id, asked.answer(true));
            return Ok(());
        }
        let what =
            call.transcript.excerpt(&permission::describe(&tool, &call.request.workdir), REQUEST_WIDTH);
        call.transcript.note(&format!("Asks for permission: {what}"))?;
        self.questions += 1;
        self.asked.insert(self.questions, asked);
        // An engine that has left is about to end the call.
        let _ = call.reports.send(Report::Permission { id: self.questions, what });
        Ok(())
    }

    fn obey(&mut self, order: Order, call: &mut Call) -> Result<(), Failure> {
        match order {
            Order::Permit { id, allowed } => {
                let Some(asked) = self.asked.remove(&id) else { return Ok(()) };
                self.wire.respond(&asked.id, asked.answer(allowed));
                self.turn.was_denied |= !allowed;
                call.transcript.note(if allowed { "Allowed." } else { "Denied." })
            }
            Order::Nudge(message) if self.awaited == Some(PROMPT) => {
                self.next_prompt = Some(message);
                self.wire.notify("session/cancel", json!({"sessionId": self.id}));
                for asked in std::mem::take(&mut self.asked).into_values() {
                    self.wire.respond(&asked.id, permission::cancelled());
                }
                Ok(())
            }
            Order::Nudge(_) => Ok(()),
        }
    }

    fn end_turn(&mut self, response: Result<Value, Value>, call: &mut Call) -> Result<(), Failure> {
        let result = response.as_ref().unwrap_or(&Value::Null);
        self.usage = meter::add(self.usage, meter::count(self.program, &result["usage"], &self.turn));
        self.awaited = None;
        name_model(meter::main_model(result), call);

        // Some programs give up the turn when a tool is denied.
        let reason = text(&result["stopReason"]);
        let gave_up = reason == "cancelled" || reason == "end_turn" && self.turn.reply.trim().is_empty();
        if gave_up && self.turn.was_denied && self.prompts_after_denial < PROMPTS_AFTER_DENIAL {
            self.prompts_after_denial += 1;
            self.next_prompt.get_or_insert_with(|| AFTER_DENIAL.to_owned());
        }
        if let Some(prompt) = self.next_prompt.take() {
            self.prompt(&prompt);
            call.usage = Some(self.usage);
            call.report_usage();
            return Ok(());
        }
        self.wire.hang_up();
        self.judge(&response.map_err(|error| errors::classify(self.program, PROMPT, &error))?)
    }

    fn judge(&self, result: &Value) -> Result<(), Failure> {
        let (kind, cause, next) = match text(&result["stopReason"]) {
            // Codex's adapter passes off an error so, with the error's words as the reply.
            "end_turn"
                if self.program == Program::CodexAdapter && result.get("usage") == Some(&Value::Null) =>
            {
                return Err(errors::classify(self.program, PROMPT, &json!({"message": self.turn.reply})));
            }
            "end_turn" => return Ok(()),
            "max_tokens" => return Err(cut_off(FailureKind::Request)),
            "refusal" => return Err(refused()),
            "max_turn_requests" => {
                (FailureKind::Request, "the agent reached its limit of requests", "give the step less to do")
            }
            "cancelled" => (FailureKind::Transient, "the agent cancelled its own turn", SEE_ACTIVITY),
            _ => (FailureKind::Transient, "the agent ended its turn with no known reason", SEE_ACTIVITY),
        };
        Err(failure(kind, cause, next))
    }
}

fn model_option(settings: &Value) -> Option<&Value> {
    items(&settings["configOptions"]).find(|option| option["category"] == "model" || option["id"] == "model")
}

fn chosen_model(settings: &Value) -> Option<&str> {
    model_option(settings)?["currentValue"].as_str()
}

fn name_model(name: Option<&str>, call: &mut Call) {
    if let Some(name) = name {
        call.model = Some(name.to_owned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{Agent, Backend};

    #[tokio::test]
    async fn a_program_that_is_not_ready_in_time_fails() {
        let folder = tempfile::tempdir().unwrap();
        let mut call = Call::unattended(folder.path(), Agent::new("a", Backend::Acp));
        let mut session =
            Session::open(Wire::attach(&mut tokio::process::Command::new("a")).unwrap(), String::new());
        session.ready_by -= STARTUP;
        let failure = loop {
            if let Err(failure) = session.speak(&mut call).await {
                break failure;
            }
        };
        assert_eq!(failure.cause, "the agent did not answer `initialize` within 2m");
    }
}
