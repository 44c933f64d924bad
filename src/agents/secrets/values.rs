//! Whether a variable's value is a secret, by its name, its looks and where it stands.

use std::net::IpAddr;
use std::path::Path;

use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::SHORTEST;
use super::shapes::{is_placeholder, is_stock_word, passwords};

/// A word of a name may only end in one of these, as in `PGPASSWORD` and `clientSecret`.
const PASSWORD_WORDS: &[&str] = &["PASSWORD", "PASSWD", "PASSPHRASE", "PASS", "PWD"];
const SECRET_WORDS: &[&str] = &["SECRET", "TOKEN", "APIKEY", "SECRETKEY", "ACCESSKEY", "PRIVATEKEY"];
const CREDENTIAL_WORDS: &[&str] = &["CRED", "CREDS", "CREDENTIAL", "CREDENTIALS"];
const LOOKALIKES: &[&str] = &["ASKPASS", "BYPASS", "COMPASS", "OLDPWD"];
/// These have other meanings too, as in `SORT_KEY=created`.
const KEY_LAST_WORDS: &[&str] = &["KEY", "PAT", "AUTH"];
/// At the end of a name these only say which one it is, as in `PASSWORD_DB`.
const QUALIFIERS: &[&str] =
    &["ADMIN", "APP", "DATABASE", "DB", "DEV", "PROD", "PRODUCTION", "ROOT", "STAGING", "TEST"];
const SETTING_LAST_WORDS: &[&str] = &[
    "BRANCH", "DIR", "DOMAIN", "FILE", "HOST", "LANG", "LOCALE", "MODEL", "MODULE", "NAME", "PATH", "REGION",
    "TYPE", "USER", "USERNAME", "VERSION",
];
const LONGEST_WORD: usize = 15;
const SHORTEST_PASSWORD: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Nothing in it is expanded any more, so `$` is only a character.
    Environment,
    /// A command, or a file that is no `.env`.
    Text,
    /// A `.env` that no worktree is given, or an example.
    OtherEnvFile,
    CopiedEnvFile,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Found {
    pub value: String,
    /// Neither its name nor its looks say that it is a secret, only its place.
    pub is_guess: bool,
}

impl Found {
    pub fn sure(value: String) -> Self {
        Self { value, is_guess: false }
    }
}

pub fn of_variable(name: &str, value: &str, place: Place) -> Vec<Found> {
    let value = value.trim();
    let decoded =
        |password: &str| [password.to_owned(), percent_decode_str(password).decode_utf8_lossy().into_owned()];
    let mut found: Vec<Found> =
        passwords(value).flat_map(decoded).filter(|text| can_mask_password(text)).map(Found::sure).collect();
    let is_stand_in =
        is_stock_word(value.as_bytes()) || place != Place::Environment && is_placeholder(value.as_bytes());
    if is_stand_in || name == "PWD" || value.starts_with('/') && Path::new(value).exists() {
        return found;
    }

    let name = name.to_ascii_uppercase().replace(['-', '.'], "_").replace("API_KEY", "APIKEY");
    let words: Vec<&str> = name.split('_').filter(|word| !word.chars().all(char::is_numeric)).collect();
    let last = words.iter().rfind(|word| !QUALIFIERS.contains(word)).copied().unwrap_or_default();
    let ends = |word: &str, endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    let is = |word: &str, kind: &[&str]| ends(word, kind) && !ends(word, LOOKALIKES);
    let has = |kind: &[&str]| words.iter().any(|word| is(word, kind));
    // Of an address with a password, the rest may be seen.
    let is_whole = passwords(value).next().is_none();
    let is_odd = || is_whole && !SETTING_LAST_WORDS.contains(&last) && !is_setting(value);
    let is_key = || is_whole && looks_like_key(value) && !matches!(last, "SHA" | "COMMIT");

    let is_sure = match () {
        () if is(last, PASSWORD_WORDS) => can_mask_password(value),
        () if value.len() < SHORTEST => return found,
        () if is(last, SECRET_WORDS) || name.ends_with("SECRET_KEY") => true,
        () if KEY_LAST_WORDS.contains(&last) => !is_word(value),
        () if has(&["WEBHOOK"]) && is_remote_path(value) => true,
        () if has(PASSWORD_WORDS) || has(SECRET_WORDS) || has(CREDENTIAL_WORDS) => is_key() || is_odd(),
        () if matches!(place, Place::Environment | Place::Text) => false,
        () if place == Place::CopiedEnvFile && !looks_like_key(value) && is_odd() => {
            return vec![Found { value: value.to_owned(), is_guess: true }];
        }
        () => is_key(),
    };
    found.extend(is_sure.then(|| Found::sure(value.to_owned())));
    found
}

/// Masking a short word such as `root` would garble text.
fn can_mask_password(value: &str) -> bool {
    value.len() >= SHORTEST || value.len() >= SHORTEST_PASSWORD && (!is_word(value) || changes(value) > 0)
}

fn is_word(text: &str) -> bool {
    text.len() <= LONGEST_WORD && text.chars().all(char::is_alphabetic)
}

/// How often letters and digits take turns, or a capital follows a small letter.
fn changes(text: &str) -> usize {
    let is_change = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
    };
    text.as_bytes().windows(2).filter(is_change).count()
}

/// Holds a UUID, or a long run of letters and digits that nobody would choose as a name. A host's name is public.
fn looks_like_key(value: &str) -> bool {
    let is_random = |run: &str| match run.contains(|c: char| c.is_ascii_digit()) {
        true => run.len() >= 20 || run.len() >= 12 && changes(run) >= 3,
        false => run.len() >= 16 && changes(run) >= run.len() / 4,
    };
    let is_uuid = |run: &str| run.len() == 36 && run.matches('-').count() == 4;
    let url = Url::parse(value).ok();
    let text = value.replacen(url.as_ref().and_then(Url::host_str).unwrap_or_default(), "", 1);
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
        || text.split(|c: char| !c.is_ascii_hexdigit() && c != '-').any(is_uuid)
}

fn is_remote_path(value: &str) -> bool {
    let is_remote = |url: &Url| url.host_str().is_some_and(|host| !matches!(host, "localhost" | "127.0.0.1"));
    Url::parse(value).is_ok_and(|url| is_remote(&url) && (url.path().len() > 1 || url.query().is_some()))
}

/// A number, a path, an address without credentials, or plain words.
fn is_setting(value: &str) -> bool {
    if let Some(url) = Url::parse(value).ok().filter(|_| value.contains("://")) {
        return url.query_pairs().all(|(name, value)| of_variable(&name, &value, Place::Text).is_empty());
    }
    let is_number = |text: &str| text.len() <= LONGEST_WORD && text.parse::<f64>().is_ok();
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.contains('/') && value.rsplit_once('.').is_some_and(|(_, ending)| is_word(ending));
    let host = value.rsplit_once(':').filter(|(_, port)| is_number(port)).map_or(value, |(host, _)| host);
    let parts = || host.split(|c| " ,._-/".contains(c) || c == '@' && host.contains('.'));
    let is_passphrase =
        !value.contains([' ', ',', '.', '/']) && parts().filter(|part| is_word(part)).count() > 2;
    is_path
        || value.parse::<IpAddr>().is_ok()
        || !is_passphrase && parts().all(|part| is_word(part) && changes(part) < 3 || is_number(part))
}
