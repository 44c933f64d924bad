//! What a program says and does between a prompt and its end.

use std::collections::HashMap;

use serde_json::Value;

use super::permission::describe;
use crate::agents::call::Call;
use crate::agents::json_lines::{LONGEST_MIB, items, text, too_long};
use crate::agents::transcript::Channel;
use crate::store::event::Failure;

/// Gemini CLI sends this as if the model had said it.
const NOTICE: &str = "[MODE_UPDATE]";
const TOOL_FIELDS: &[&str] = &["kind", "title", "locations", "rawInput"];

#[derive(Default)]
pub struct Turn {
    /// The text since the last tool call.
    pub reply: String,
    /// The bytes of the prompt and of what tools gave back.
    pub bytes_in: u64,
    /// The bytes of text, thoughts and tools' input.
    pub bytes_out: u64,
    /// How often the model stopped for tools, and so was asked again.
    pub tool_rounds: u64,
    pub was_denied: bool,
    running: HashMap<String, Tool>,
    speaking: Option<Channel>,
}

#[derive(Default)]
struct Tool {
    fields: Value,
    shown: bool,
}

impl Turn {
    pub fn asking(prompt: &str) -> Self {
        Self { bytes_in: prompt.len() as u64, ..Self::default() }
    }

    pub fn update(&mut self, update: &Value, call: &mut Call) -> Result<(), Failure> {
        let words = text(&update["content"]["text"]);
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" if words.starts_with(NOTICE) => call.transcript.note(words),
            "agent_message_chunk" => self.say(Channel::Text, words, call),
            "agent_thought_chunk" => self.say(Channel::Reasoning, words, call),
            "tool_call" => {
                self.begin_tool(update);
                self.follow_tool(update, call)
            }
            "tool_call_update" => self.follow_tool(update, call),
            _ => Ok(()),
        }
    }

    fn say(&mut self, channel: Channel, words: &str, call: &mut Call) -> Result<(), Failure> {
        let goes_on = self.speaking.replace(channel) == Some(channel);
        // A thought in the middle of the reply does not break it.
        let opens = if channel == Channel::Text { self.reply.is_empty() } else { !goes_on };
        if opens && !words.is_empty() {
            call.transcript.new_paragraph(channel)?;
        }
        self.bytes_out += words.len() as u64;
        if channel == Channel::Text {
            self.reply.push_str(words);
            if self.reply.len() > LONGEST_MIB << 20 {
                return Err(too_long("reply"));
            }
        }
        call.transcript.write(channel, words.as_bytes())
    }

    fn begin_tool(&mut self, tool: &Value) {
        self.tool_rounds += u64::from(self.running.is_empty());
        self.running.entry(text(&tool["toolCallId"]).to_owned()).or_default();
        self.reply.clear();
        self.speaking = None;
    }

    /// A tool's details come piecemeal, so it is shown once it runs.
    fn follow_tool(&mut self, update: &Value, call: &mut Call) -> Result<(), Failure> {
        let (id, status) = (text(&update["toolCallId"]), text(&update["status"]));
        let Some(tool) = self.running.get_mut(id) else { return Ok(()) };
        fill_in(&mut tool.fields, update);
        if status != "pending" && !std::mem::replace(&mut tool.shown, true) {
            call.transcript.note(&format!("> {}", describe(&tool.fields, &call.request.workdir)))?;
        }
        if status == "completed" || status == "failed" {
            let output: String =
                items(&update["content"]).map(|part| text(&part["content"]["text"])).collect();
            self.bytes_in += output.len() as u64;
            self.bytes_out += tool.fields.get("rawInput").map_or(0, |input| input.to_string().len() as u64);
            self.running.remove(id);
            if status == "failed" {
                call.transcript.note(&format!("Failed: {output}"))?;
            }
        }
        Ok(())
    }

    /// All that is known of a tool that asks for permission, since the request may give only its id.
    pub fn tool_asking(&mut self, asked: &Value) -> Value {
        let id = text(&asked["toolCallId"]);
        if !self.running.contains_key(id) {
            self.begin_tool(asked);
        }
        let mut tool = self.running[id].fields.clone();
        fill_in(&mut tool, asked);
        tool["content"] = asked["content"].clone();
        tool
    }
}

fn fill_in(tool: &mut Value, update: &Value) {
    for &field in TOOL_FIELDS.iter().filter(|&&field| !update[field].is_null()) {
        tool[field] = update[field].clone();
    }
}
