//! Redaction of what the engine itself writes. An agent's or a gate's output is redacted as it arrives.

use std::io::Read;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::context::RunContext;
use crate::agents::Secrets;
use crate::formats::source::PROMPT;
use crate::formats::workflow::INPUT;
use crate::settings::Settings;
use crate::store::artifacts::open_regular;
use crate::store::folder::RunFolder;
use crate::text::decode;
use crate::workspace::copy;

/// Fields of stored types that hold text even where that is a single word.
const TEXT_FIELDS: [&str; 6] = ["text", "note", "title", "cause", "message", "detail"];

/// Has the secrets of the project and its settings redacted from now on.
pub fn learn_secrets(project: &Path, settings: &Settings) {
    Secrets::learn(project, settings, &copy::expand(project, &settings.worktree.copy));
}

/// A guessed secret that the user's task holds is not redacted. Every runner reads the task, so that all agree.
pub(super) fn learn_task(run: &RunFolder) {
    let mut task = Vec::new();
    if open_regular(&run.join(INPUT))
        .is_ok_and(|file| file.take(PROMPT.bytes()).read_to_end(&mut task).is_ok())
    {
        Secrets::learn_task(&decode(&task));
    }
}

impl RunContext {
    /// For text that a workflow writes or sends by itself, outside the run's folder.
    pub fn redact(&self, text: &str) -> String {
        Secrets::known().hide(text)
    }
}

/// `value` with the secrets in its text masked. Keys, ids and file names stay, since the run goes by them.
pub(super) fn redacted<T: Serialize + DeserializeOwned>(value: T) -> T {
    let Ok(mut json) = serde_json::to_value(&value) else { return value };
    let is_changed = mask(&mut json, false, &Secrets::known());
    if is_changed { T::deserialize(json).unwrap_or(value) } else { value }
}

fn mask(json: &mut Value, is_text: bool, secrets: &Secrets) -> bool {
    let masked = match json {
        Value::String(text) if (is_text || text.contains(char::is_whitespace)) && secrets.are_in(text) => {
            *text = secrets.hide(text);
            1
        }
        Value::Array(items) => {
            items.iter_mut().filter_map(|item| mask(item, is_text, secrets).then_some(())).count()
        }
        Value::Object(fields) => fields
            .iter_mut()
            .filter_map(|(name, field)| {
                mask(field, TEXT_FIELDS.contains(&name.as_str()), secrets).then_some(())
            })
            .count(),
        _ => 0,
    };
    masked > 0
}
