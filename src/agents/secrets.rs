//! Keeps API keys out of everything that is stored or shown.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::env;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use memchr::memmem;

use super::setup;
use crate::settings::Agent;

const MASK: &[u8] = b"[redacted]";
const SECRET_WORDS: &[&str] = &["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD"];
/// Shorter values are placeholders such as `none`; masking them would garble replies.
const SHORTEST: usize = 8;

static INHERITED: LazyLock<Vec<String>> = LazyLock::new(|| {
    let text =
        env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    text.filter(|(name, value)| looks_secret(name, value)).map(|(_, value)| value).collect()
});

fn looks_secret(name: &str, value: &str) -> bool {
    let is_word = value.len() < 2 * SHORTEST && value.chars().all(char::is_alphabetic);
    let is_file = || value.starts_with('/') && Path::new(value).exists();
    let last_word = name.rsplit('_').next().unwrap_or(name).to_ascii_uppercase();
    SECRET_WORDS.contains(&last_word.as_str()) && !is_word && !is_file()
}

/// The values to hide, longest first.
#[derive(Clone)]
pub struct Secrets(Arc<[String]>);

impl Secrets {
    pub fn of(agent: &Agent) -> Self {
        let own = agent.env.iter().filter(|(name, value)| looks_secret(name, value));
        let own = own.map(|(_, value)| value.clone()).chain(setup::api_key(agent).ok().flatten());
        Self::new(own.chain(INHERITED.iter().cloned()))
    }

    fn new(values: impl Iterator<Item = String>) -> Self {
        let mut values: Vec<String> = values.map(|value| value.trim().to_owned()).collect();
        values.retain(|value| value.len() >= SHORTEST);
        values.sort_by_key(|value| Reverse(value.len()));
        Self(values.into())
    }

    pub fn hide(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes(), true).0).into_owned()
    }

    /// `bytes` masked, and how many of them that covers. Unless they are the `last`, an end that
    /// more bytes could turn into a secret is left out.
    fn mask(&self, bytes: &[u8], last: bool) -> (Vec<u8>, usize) {
        let mut found: Vec<(usize, usize)> = Vec::new();
        let mut sure = bytes.len();
        for secret in self.0.iter().map(String::as_bytes) {
            found.extend(memmem::find_iter(bytes, secret).map(|at| (at, at + secret.len())));
            let mut starts = bytes.len().saturating_sub(secret.len() - 1)..sure;
            if !last && let Some(start) = starts.find(|&start| secret.starts_with(&bytes[start..])) {
                sure = start;
            }
        }
        found.sort_unstable();
        for &(start, end) in found.iter().rev() {
            if start < sure && sure < end {
                sure = start;
            }
        }
        let (mut masked, mut done) = (Vec::with_capacity(sure), 0);
        for (start, end) in found.into_iter().filter(|&(start, _)| start < sure) {
            if start >= done {
                masked.extend_from_slice(&bytes[done..start]);
                masked.extend_from_slice(MASK);
            }
            done = done.max(end);
        }
        masked.extend_from_slice(&bytes[done..sure]);
        (masked, sure)
    }
}

/// Masks one stream, wherever its chunks happen to break.
pub struct Redactor {
    secrets: Secrets,
    held: Vec<u8>,
}

impl Redactor {
    pub fn new(secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), held: Vec::new() }
    }

    /// What is safe to pass on now. After the `last` chunk nothing is held back.
    pub fn pass<'a>(&mut self, chunk: &'a [u8], last: bool) -> Cow<'a, [u8]> {
        // Only a secret that overlaps itself without end could make this much wait.
        const MOST_HELD: usize = 1 << 20;
        if self.secrets.0.is_empty() {
            return chunk.into();
        }
        let last = last || self.held.len() > MOST_HELD;
        self.held.extend_from_slice(chunk);
        let (masked, covered) = self.secrets.mask(&self.held, last);
        self.held.drain(..covered);
        masked.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        Secrets::new(
            ["sk-12345678", "sk-12345678-long", "5678-overlap", "none"].map(String::from).into_iter(),
        )
    }

    #[test]
    fn secrets_are_masked_at_every_chunk_size() {
        let text = "a sk-12345678 b sk-12345678-long none sk-12345678-overlap 语 sk-1234";
        for size in 1..=text.len() {
            let mut redactor = Redactor::new(&secrets());
            let mut passed: Vec<u8> = text
                .as_bytes()
                .chunks(size)
                .flat_map(|chunk| redactor.pass(chunk, false).into_owned())
                .collect();
            passed.extend_from_slice(&redactor.pass(b"", true));
            assert_eq!(str::from_utf8(&passed), Ok("a [redacted] b [redacted] none [redacted] 语 sk-1234"));
        }
    }

    #[test]
    fn text_that_cannot_be_a_secret_is_not_delayed() {
        assert_eq!(*Redactor::new(&secrets()).pass(b"hello sk-1", false), *b"hello ");
    }

    #[test]
    fn words_and_paths_are_not_taken_for_secrets() {
        assert!(looks_secret("MY_API_KEY", "sk-12345678") && looks_secret("gh_token", "abcdefghijklmnopq"));
        assert!(!looks_secret("DB_PASSWORD", "postgres") && !looks_secret("SSH_KEY", "/dev/null"));
        assert!(!looks_secret("MAX_TOKENS", "100000000"));
    }
}
