//! Where secrets come from: the environment, the settings and `.env` files. Which values count is decided here.

use std::collections::BTreeSet;
use std::io::Read;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::shapes::{is_placeholder, passwords};
use crate::agents::setup;
use crate::settings::{Agent, Settings};
use crate::store::artifacts::open_regular;
use crate::text::decode;

/// A word of a name may only end in one of these, as in `PGPASSWORD`.
const PASSWORD_WORDS: &[&str] = &["PASSWORD", "PASSWD", "PASSPHRASE"];
const SECRET_WORDS: &[&str] = &["SECRET", "TOKEN", "APIKEY", "CREDENTIALS"];
const SECRET_LAST_WORDS: &[&str] = &["KEY", "PASS", "PWD", "PAT", "AUTH"];
/// A name that ends in one of these holds a setting, also in a `.env`.
const SETTING_LAST_WORDS: &[&str] = &[
    "APP", "BRANCH", "COMMIT", "DATABASE", "DB", "DIR", "DOMAIN", "ENV", "FILE", "HOST", "LANG", "LEVEL",
    "LOCALE", "MODE", "MODEL", "MODULE", "NAME", "PATH", "PORT", "PROJECT", "REGION", "SHA", "TIMEZONE",
    "TYPE", "TZ", "USER", "USERNAME", "VERSION",
];
const TEMPLATE_ENDINGS: &[&str] = &["example", "sample", "template", "dist"];
/// A shorter value of only letters is taken for a word.
const LONGEST_WORD: usize = 15;
const LARGEST_FILE: u64 = 256 * 1024;

pub fn inherited() -> Vec<String> {
    let text =
        env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    text.flat_map(|(name, value)| of_variable(&name, &value, false)).collect()
}

pub fn of_settings(settings: &Settings) -> Vec<String> {
    let notify = settings.notify.iter().flat_map(|argument| of_command(argument));
    settings.agents.values().flat_map(of_agent).chain(notify).collect()
}

pub fn of_agent(agent: &Agent) -> Vec<String> {
    let variables = agent.env.iter().flat_map(|(name, value)| of_variable(name, value, false));
    let commands = agent.command.iter().chain(&agent.base_url).flat_map(|text| of_command(text));
    variables.chain(commands).chain(setup::api_key(agent).ok().flatten()).collect()
}

/// A gate such as `PGPASSWORD=… psql` holds its own secret, and so may the query of an address.
fn of_command(command: &str) -> Vec<String> {
    let words = command.split(|c: char| c.is_whitespace() || "?&;".contains(c));
    let pairs = words.map(|word| word.split_once('=').unwrap_or(("", word)));
    pairs.flat_map(|(name, value)| of_variable(name, value.trim_matches(['"', '\'']), false)).collect()
}

/// In a `.env` a value counts whatever its name is, unless it is plainly a setting.
pub fn of_variable(name: &str, value: &str, is_in_env_file: bool) -> Vec<String> {
    let decoded =
        |password: &str| [password.to_owned(), percent_decode_str(password).decode_utf8_lossy().into_owned()];
    let mut found: Vec<String> = passwords(value).flat_map(decoded).collect();

    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    let has = |endings: &[&str]| words.iter().any(|word| endings.iter().any(|ending| word.ends_with(ending)));
    let ends_in = |endings: &[&str]| words.last().is_some_and(|last| endings.contains(last));
    let is_word = value.len() <= LONGEST_WORD && value.chars().all(char::is_alphabetic);
    let is_secret = match () {
        () if ends_in(SETTING_LAST_WORDS) || is_placeholder(value.as_bytes()) => false,
        () if has(PASSWORD_WORDS) => true,
        () if has(SECRET_WORDS) || ends_in(SECRET_LAST_WORDS) || name.contains("API_KEY") => !is_word,
        () => is_in_env_file && found.is_empty() && !is_word && !is_setting(value),
    };
    let is_file = || value.starts_with('/') && Path::new(value).exists();
    found.extend((is_secret && !is_file()).then(|| value.to_owned()));
    found
}

fn is_setting(value: &str) -> bool {
    let is_local =
        |url: Url| url.query().is_none() && matches!(url.host_str(), Some("localhost" | "127.0.0.1"));
    value.len() <= LONGEST_WORD && value.parse::<f64>().is_ok()
        || value.parse::<IpAddr>().is_ok()
        || ["./", "../", "~/", "localhost:"].iter().any(|start| value.starts_with(start))
        || Url::parse(value).is_ok_and(is_local)
}

/// Files that may hold secrets, and folders whose `.env` files do.
#[derive(Default)]
pub struct Files {
    places: BTreeSet<PathBuf>,
    /// Each folder and file as it was when it was read.
    seen: Vec<(PathBuf, Option<(SystemTime, u64)>)>,
}

impl Files {
    pub fn add(&mut self, project: &Path, copied: &[PathBuf]) {
        self.places.extend(copied.iter().map(|path| project.join(path)).chain([project.to_owned()]));
        self.seen.clear();
    }

    pub fn read_if_changed(&mut self) -> Vec<String> {
        let stamp = |path: &Path| path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok();
        if !self.seen.is_empty() && self.seen.iter().all(|(path, seen)| stamp(path) == *seen) {
            return Vec::new();
        }
        let inside = self.places.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let paths = self.places.iter().cloned().chain(inside.filter(|path| is_env_file(path)));
        self.seen = paths.map(|path| (path.clone(), stamp(&path))).collect();
        self.seen.iter().filter_map(|(path, _)| of_file(path)).flatten().collect()
    }
}

/// `.env`, `.env.local`, `.envrc`, `prod.env` or `.dev.vars`, but not `.env.example`.
fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name.contains(".env") || name.ends_with(".vars"))
        && !TEMPLATE_ENDINGS.iter().any(|end| name.ends_with(end))
}

fn of_file(path: &Path) -> Option<Vec<String>> {
    let mut bytes = Vec::new();
    open_regular(path).ok()?.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    let (text, is_env_file) = (decode(&bytes), is_env_file(path));
    Some(
        assignments(&text)
            .into_iter()
            .flat_map(|(name, value)| of_variable(name, &value, is_env_file))
            .collect(),
    )
}

/// Every loader has its own dialect, and a line that one refuses still holds a secret. So nothing here is an error.
pub fn assignments(mut text: &str) -> Vec<(&str, String)> {
    let mut found = Vec::new();
    while !text.is_empty() {
        let (line, mut after) = text.split_once('\n').unwrap_or((text, ""));
        if let Some((name, _)) = line.split_once('=').filter(|_| !line.trim_start().starts_with('#')) {
            let rest = text[name.len() + 1..].trim_start_matches([' ', '\t']);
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
            found.push((name.split_whitespace().last().unwrap_or_default(), value.trim().to_owned()));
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
