//! Passwords that are known by what stands before them: `://user:password@` and `PASSWORD=password`.

use std::ops::Range;

use memchr::memmem;

use super::Secrets;

const URL: &[u8] = b"://";
const ASSIGNMENT: &[u8] = b"PASSWORD=";
pub const LONGEST_PREFIX: usize = ASSIGNMENT.len();
const LONGEST_WORD: usize = 512;
/// A user's name that is this long, with no password, is a token.
const SHORTEST_TOKEN: usize = 20;
const SHORTEST_ASSIGNED: usize = 6;
/// What people write where any password will do. These are too common in text to be masked.
const STOCK_WORDS: &[&str] = &[
    "changeme",
    "database",
    "development",
    "disabled",
    "example",
    "localhost",
    "pass",
    "passwd",
    "password",
    "placeholder",
    "postgres",
    "postgresql",
    "production",
    "pwd",
    "required",
];

/// Where the passwords are, and how many bytes that is certain for.
pub fn find(bytes: &[u8], last: bool) -> (Vec<Range<usize>>, usize) {
    type Length = fn(&[u8]) -> Option<usize>;
    type Reader = fn(&[u8]) -> Option<Range<usize>>;
    let shapes: [(&[u8], Length, Reader); 2] =
        [(URL, authority_length, in_url), (ASSIGNMENT, value_length, assigned)];
    let (mut found, mut sure) = (Vec::new(), bytes.len());
    for (prefix, length, read) in shapes {
        for start in memmem::find_iter(bytes, prefix).map(|at| at + prefix.len()) {
            let rest = &bytes[start..bytes.len().min(start + LONGEST_WORD)];
            let end = length(rest);
            if end.is_none() && !last && rest.len() < LONGEST_WORD {
                sure = sure.min(start);
            } else if let Some(secret) = read(&rest[..end.unwrap_or(rest.len())]) {
                found.push(start + secret.start..start + secret.end);
            }
        }
    }
    (found, sure)
}

/// The passwords that `text` shows.
pub fn passwords(text: &str) -> impl Iterator<Item = &str> {
    find(text.as_bytes(), true).0.into_iter().filter_map(|range| text.get(range))
}

pub fn is_stock_word(value: &[u8]) -> bool {
    STOCK_WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(value))
}

/// Whether all of `value` stands for a password, as `$DB_PASSWORD`, `${pw}`, `<your password>` and `****` do.
pub fn is_placeholder(value: &[u8]) -> bool {
    let are =
        |bytes: &[u8], kind: fn(&u8) -> bool| bytes.iter().all(|byte| kind(byte) || b"_- ".contains(byte));
    match value {
        [b'$', b'{' | b'(', ..] | [b'{', b'{', ..] | [b'{', .., b'}'] | [b'<', b'%', ..] | b"%s" | b"%v" => {
            true
        }
        [b'$', name @ ..] => {
            are(name, u8::is_ascii_lowercase)
                || are(name, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
        }
        [b'<', words @ .., b'>'] | [b'[', words @ .., b']'] if are(words, u8::is_ascii_alphabetic) => true,
        _ => value.iter().all(|byte| b"*.".contains(byte)) || value.starts_with(Secrets::MASK.as_bytes()),
    }
}

/// Text is cut at a space, so a placeholder may be there only in part.
fn is_no_password(value: &[u8]) -> bool {
    let is_opened = matches!(value.first(), Some(b'$' | b'{' | b'<' | b'[' | b'*'));
    is_placeholder(value) || is_stock_word(value) || is_opened && !value.iter().any(u8::is_ascii_digit)
}

fn length_until(bytes: &[u8], from: usize, ends: &[u8]) -> Option<usize> {
    bytes[from..].iter().position(|byte| *byte <= b' ' || ends.contains(byte)).map(|length| from + length)
}

/// A slash ends it, unless what stands before that is neither a host and port nor a whole `user:password@host`.
fn authority_length(rest: &[u8]) -> Option<usize> {
    let end = length_until(rest, 0, b"/\"`<>\\")?;
    let is_port =
        |port: &[u8]| port.iter().all(u8::is_ascii_digit) || port.ends_with(b"]") || is_no_password(port);
    let is_cut = rest[end] == b'/'
        && memchr::memrchr(b':', &rest[..end]).is_some_and(|colon| !is_port(&rest[colon + 1..end]))
        && !rest[..end].contains(&b'@');
    if is_cut {
        length_until(rest, end, b"@\"`<>\\").map(|at| at + usize::from(rest[at] == b'@'))
    } else {
        Some(end)
    }
}

fn in_url(authority: &[u8]) -> Option<Range<usize>> {
    let user = &authority[..memchr::memrchr(b'@', authority)?];
    let start =
        memchr::memchr(b':', user).map(|colon| colon + 1).or((user.len() >= SHORTEST_TOKEN).then_some(0))?;
    (!is_no_password(&user[start..])).then_some(start..user.len())
}

fn quote_length(rest: &[u8]) -> usize {
    usize::from(matches!(rest.first(), Some(b'"' | b'\'')))
}

fn value_length(rest: &[u8]) -> Option<usize> {
    length_until(rest, quote_length(rest), b"\"'`\\")
}

fn assigned(word: &[u8]) -> Option<Range<usize>> {
    let start = quote_length(word);
    let closers = word.iter().rev().take_while(|byte| start == 0 && b",;)".contains(byte)).count();
    let value = &word[start..word.len() - closers];
    let is_literal = || start > 0 || !is_code(value, closers > 0);
    (value.len() >= SHORTEST_ASSIGNED && is_literal() && !is_no_password(value))
        .then_some(start..start + value.len())
}

/// A comparison, a call, an index, or a name such as `settings.db_password`. It `is_closed` by `,`, `;` or `)`.
fn is_code(value: &[u8], is_closed: bool) -> bool {
    let end = value.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"._".contains(byte));
    let (name, after) = value.split_at(end.unwrap_or(value.len()));
    let is_followed = match after {
        [b'=', ..] if name.is_empty() => return true,
        [b'(' | b'[' | b',', ..] | [b':', b':', ..] | [b'-', b'>', ..] if !name.is_empty() => true,
        [] => is_closed,
        _ => return false,
    };
    let is_joined = name.iter().any(|byte| b"._".contains(byte));
    // `hunter2,` is a password in a list.
    if name.iter().any(u8::is_ascii_digit) { is_joined && is_followed } else { is_joined || is_followed }
}
