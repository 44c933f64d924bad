//! Seeded mutation for the tests of parsers. `WATCHDECK_FUZZ=N` gives each test N cases in place of a quick few.

use fastrand::Rng;
use serde_json::{Value, json};

const QUICK_CASES: u64 = 200;

/// What means something to one of the parsers, or to a terminal.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n\n", "\r", "\r\n", " ", "  ", "\t", "\u{a0}", "\u{feff}", "\u{2028}", "\0", "\x1b[2J", "\x1b]0;", "\u{9b}", "\x07",
    "é", "e\u{301}", "İ", "ẞ", "选", "👩‍👩‍👧", "—", "–", "✅", "\\", "\"", "'", "`", "``", "```", "~~~", "|", "\\|", "|-|-|", "-", "- ",
    "---\n", "...", "#", "## ", "*", "**", "_", "> ", "1. ", "[", "]", "(", ")", "{", "}", "{\"", ":", ": ", ",", ";", ".", "?", "!",
    "&a ", "*a", "<<: ", "<", "<br>", "<!--", "&", "&lt;", "&amp;", "&#27;", "&#96;", "/", "..", "0", "-1", "1e999", "4294967295",
    "18446744073709551615", "null",
];

/// Runs `case` once for each seed.
pub fn cases(mut case: impl FnMut(&mut Rng)) {
    let count = std::env::var("WATCHDECK_FUZZ").map_or(QUICK_CASES, |count| count.parse().unwrap());
    for seed in 0..count {
        let _blame = Blame(format!("seed {seed}"));
        case(&mut Rng::with_seed(seed));
    }
}

/// Runs `case` on mutants of the `samples`.
pub fn texts(samples: &[&str], mut case: impl FnMut(&str, &mut Rng)) {
    cases(|rng| {
        let text = text(samples[rng.usize(..samples.len())], rng);
        let _blame = Blame(format!("{text:?}"));
        case(&text, rng);
    });
}

pub fn text(sample: &str, rng: &mut Rng) -> String {
    String::from_utf8_lossy(&bytes(sample.as_bytes(), rng)).into_owned()
}

/// `sample` after a few edits, each at a byte or of whole lines.
pub fn bytes(sample: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..1 << rng.u8(..4) {
        let whole_lines = rng.u8(..3) == 0;
        let mut place = |near: Option<usize>| {
            let at = near.map_or(rng.usize(..=bytes.len()), |at| bytes.len().min(at + rng.usize(..40)));
            if whole_lines { memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1) } else { at }
        };
        let start = place(None);
        let (span, elsewhere) = (start..place(Some(start)), place(None));
        let piece = PIECES[rng.usize(..PIECES.len())].as_bytes();
        let (replaced, new) = match rng.u8(..16) {
            0 => (start..bytes.len(), Vec::new()),
            1 => (start..bytes.len().min(start + 1), vec![rng.u8(..)]),
            2 => (start..start, piece.repeat(rng.usize(..100))),
            3..6 => (span, Vec::new()),
            6..9 => (elsewhere..elsewhere, bytes[span].to_vec()),
            9..11 => (span, piece.to_vec()),
            _ => (start..start, piece.to_vec()),
        };
        bytes.splice(replaced, new);
    }
    bytes
}

/// Changes one value somewhere in `value`, most often to an odd one of its own type.
pub fn json(value: &mut Value, rng: &mut Rng) {
    let numbers = [json!(0), json!(-1), json!(u32::MAX), json!(u64::MAX), json!(i64::MIN), json!(1e308)];
    let others = [json!(null), json!(true), json!(""), json!([]), json!({}), json!([[null]]), json!(7)];
    let inner = match value {
        _ if rng.u8(..8) == 0 => None,
        Value::Object(fields) => rng.choice(fields.values_mut()),
        Value::Array(items) => rng.choice(items.iter_mut()),
        Value::String(old) => return *old = text(old, rng),
        Value::Number(_) => return *value = rng.choice(numbers).unwrap(),
        _ => None,
    };
    match inner {
        Some(inner) => json(inner, rng),
        None => *value = rng.choice(others).unwrap(),
    }
}

/// The lines of JSON in `sample`, with a few changed, dropped, repeated or moved.
pub fn json_lines(sample: &str, rng: &mut Rng) -> Vec<Value> {
    let mut lines: Vec<Value> = sample.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for _ in 0..rng.usize(1..lines.len()) {
        let [one, other] = [(); 2].map(|()| rng.usize(..lines.len()));
        match rng.u8(..8) {
            0 => drop(lines.remove(one)),
            1 => lines.insert(other, lines[one].clone()),
            2 => lines.swap(one, other),
            _ => json(&mut lines[one], rng),
        }
    }
    lines
}

/// `bytes` in chunks that are not empty.
pub fn chunks(mut bytes: &[u8], rng: &mut Rng) -> Vec<Vec<u8>> {
    let longest = 1 << rng.u8(..9);
    std::iter::from_fn(|| bytes.split_off(..rng.usize(1..=longest).min(bytes.len())))
        .take_while(|chunk| !chunk.is_empty())
        .map(<[u8]>::to_vec)
        .collect()
}

/// Names the case that failed.
struct Blame(String);

impl Drop for Blame {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed on {}", self.0);
        }
    }
}
