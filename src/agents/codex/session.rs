//! Follows the file that Codex keeps of a thread, for what its events leave out: the model's name, and the tokens of a
//! turn that is still going or that failed. The file is not a promised interface, so a call works without it.

use std::fs::{self, File};
use std::io::Read;

use jiff::{ToSpan, ZonedDateTime};
use serde_json::Value;

use crate::agents::call::Call;
use crate::agents::json_lines::{JsonLines, Line};
use crate::agents::setup;
use crate::settings::Agent;

#[derive(Default)]
pub struct Session {
    file: Option<File>,
    lines: JsonLines,
}

impl Session {
    /// Takes in what has been added since the last time.
    pub fn catch_up(&mut self, thread: &str, call: &mut Call) {
        self.file = self.file.take().or_else(|| open(thread, &call.request.agent));
        let Some(file) = &mut self.file else { return };
        let mut chunk = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = file.read(&mut chunk) {
            for line in self.lines.feed(&chunk[..length]) {
                if let Line::Json(record) = line {
                    take(&record, call);
                }
            }
        }
    }
}

fn take(record: &Value, call: &mut Call) {
    let payload = &record["payload"];
    if record["type"] == "turn_context"
        && let Some(model) = payload["model"].as_str()
    {
        call.model = Some(model.to_owned());
    }
    let totals = [&payload["thread_token_usage"], &payload["info"]["total_token_usage"]];
    call.usage = totals.into_iter().find_map(super::usage).or(call.usage);
}

/// It is filed under the day it began, in a time zone that may not be ours.
fn open(thread: &str, agent: &Agent) -> Option<File> {
    let home = setup::own_folder(agent, "CODEX_HOME", ".codex")?;
    let (today, ending) = (ZonedDateTime::now().date(), format!("-{thread}.jsonl"));
    let days = [0, -1, 1].map(|offset| today.saturating_add(offset.days()).strftime("sessions/%Y/%m/%d"));
    let mut files = days.iter().flat_map(|day| fs::read_dir(home.join(day.to_string()))).flatten().flatten();
    File::open(files.find(|file| file.file_name().to_string_lossy().ends_with(&ending))?.path()).ok()
}
