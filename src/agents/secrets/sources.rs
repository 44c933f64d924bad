//! Where secrets come from: the environment, the settings and files such as `.env`.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use serde_json::Value;

use super::SHORTEST;
use super::values::{Found, Place, of_variable};
use crate::agents::setup;
use crate::settings::{Agent, Settings};
use crate::store::artifacts::open_regular;
use crate::text::decode;

const TEMPLATE_ENDINGS: &[&str] = &["example", "sample", "template", "dist"];
const LARGEST_FILE: u64 = 256 * 1024;

pub fn inherited() -> Vec<Found> {
    let text =
        env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    text.flat_map(|(name, value)| of_variable(&name, &value, Place::Environment)).collect()
}

pub fn of_settings(settings: &Settings) -> Vec<Found> {
    let notify = settings.notify.iter().flat_map(|argument| of_command(argument));
    let tokens =
        settings.token_variables().into_iter().flat_map(env::var).filter(|token| token.len() >= SHORTEST);
    // A short topic may be a word that replies need.
    let topic = settings.phone.iter().map(|phone| match phone.topic.len() < 2 * SHORTEST {
        true => format!("{}/{}", phone.server, phone.topic),
        false => phone.topic.clone(),
    });
    settings
        .agents
        .values()
        .flat_map(of_agent)
        .chain(notify)
        .chain(tokens.chain(topic).map(Found::sure))
        .collect()
}

pub fn of_agent(agent: &Agent) -> Vec<Found> {
    let variables = agent.env.iter().flat_map(|(name, value)| of_variable(name, value, Place::Environment));
    let commands = agent.command.iter().chain(&agent.base_url).flat_map(|text| of_command(text));
    let key = setup::api_key(agent).ok().flatten().filter(|key| key.trim().len() >= SHORTEST);
    variables.chain(commands).chain(key.map(Found::sure)).collect()
}

/// A gate such as `PGPASSWORD=… psql` holds its own secret, and so may the query of an address.
fn of_command(command: &str) -> Vec<Found> {
    let words = command.split(|c: char| c.is_whitespace() || "?&;".contains(c));
    let pairs = words.map(|word| word.split_once('=').unwrap_or(("", word)));
    pairs.flat_map(|(name, value)| of_variable(name, value.trim_matches(['"', '\'']), Place::Text)).collect()
}

/// Files that may hold secrets, and folders whose `.env` files do.
#[derive(Default)]
pub struct Files {
    places: BTreeSet<PathBuf>,
    /// Those of the places that worktrees are given.
    copied: BTreeSet<PathBuf>,
    /// Each folder and file as it was when it was read.
    seen: Vec<(PathBuf, Option<(SystemTime, u64)>)>,
}

impl Files {
    pub fn add(&mut self, project: &Path, copied: &[PathBuf]) {
        self.copied.extend(copied.iter().map(|path| project.join(path)));
        self.places.extend(self.copied.iter().cloned().chain([project.to_owned()]));
        self.seen.clear();
    }

    pub fn read_if_changed(&mut self) -> Vec<Found> {
        let stamp = |path: &Path| path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok();
        if !self.seen.is_empty() && self.seen.iter().all(|(path, seen)| stamp(path) == *seen) {
            return Vec::new();
        }
        let inside = self.places.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let paths =
            self.places.iter().cloned().chain(inside.filter(|path| is_env_file(path) && !is_example(path)));
        self.seen = paths.map(|path| (path.clone(), stamp(&path))).collect();
        self.seen.iter().filter_map(|(path, _)| of_file(path, self.place_of(path))).flatten().collect()
    }

    fn place_of(&self, path: &Path) -> Place {
        let is_copied = path.ancestors().any(|above| self.copied.contains(above));
        match is_env_file(path) {
            true if is_copied && !is_example(path) => Place::CopiedEnvFile,
            true => Place::OtherEnvFile,
            false => Place::Text,
        }
    }
}

/// `.env`, `.env.local`, `.envrc`, `prod.env` or `.dev.vars`.
fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains(".env") || name.ends_with(".vars")
}

fn is_example(path: &Path) -> bool {
    TEMPLATE_ENDINGS.iter().any(|end| path.to_string_lossy().ends_with(end))
}

fn of_file(path: &Path, place: Place) -> Option<Vec<Found>> {
    let mut bytes = Vec::new();
    open_regular(path).ok()?.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    let text = decode(&bytes);
    let json = serde_json::from_str::<Value>(&text).ok();
    let pairs = json.as_ref().map_or_else(|| assignments(&text), |json| fields("", json));
    Some(pairs.into_iter().flat_map(|(name, value)| of_variable(name, &value, place)).collect())
}

/// Each string in `json`, with the name of the field that holds it.
fn fields<'a>(name: &'a str, json: &'a Value) -> Vec<(&'a str, String)> {
    match json {
        Value::String(text) => vec![(name, text.clone())],
        Value::Array(items) => items.iter().flat_map(|item| fields(name, item)).collect(),
        Value::Object(object) => object.iter().flat_map(|(name, field)| fields(name, field)).collect(),
        _ => Vec::new(),
    }
}

/// Reads `name=value` and `name: value`.
/// Every loader has its own dialect, and a line that one refuses still holds a secret. So nothing here is an error.
pub fn assignments(mut text: &str) -> Vec<(&str, String)> {
    let mut found = Vec::new();
    while !text.is_empty() {
        let (line, mut after) = text.split_once('\n').unwrap_or((text, ""));
        let sign = line.find('=').into_iter().chain(line.find(": ")).min();
        if let Some(sign) = sign.filter(|_| !line.trim_start().starts_with('#')) {
            let rest = text[sign + 1..].trim_start_matches([' ', '\t']);
            let value = match quoted(rest) {
                Some((value, length)) => {
                    after = &rest[length..];
                    value
                }
                None => rest
                    .lines()
                    .next()
                    .and_then(|line| line.split(" #").next())
                    .unwrap_or_default()
                    .to_owned(),
            };
            let name = line[..sign].split_whitespace().last().unwrap_or_default();
            found.push((name.trim_matches(['"', '\'']), value.trim().to_owned()));
        }
        text = after;
    }
    found
}

/// The value that `text` starts with, if that is in quotes, and how many bytes it takes with them.
fn quoted(text: &str) -> Option<(String, usize)> {
    let mut chars = text.char_indices();
    let (quote, mut value) = (chars.next().filter(|(_, c)| "\"'`".contains(*c))?.1, String::new());
    loop {
        match chars.next()? {
            (at, c) if c == quote => return Some((value, at + 1)),
            (_, '\\') if quote == '"' => match chars.next()?.1 {
                'n' => value.push('\n'),
                c @ ('"' | '\\' | '$') => value.push(c),
                c => value.extend(['\\', c]),
            },
            (_, c) => value.push(c),
        }
    }
}
