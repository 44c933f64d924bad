//! Passwords that are known by what stands before them: `://user:password@` and `PASSWORD=password`.

use std::ops::Range;

use memchr::memmem;

const URL: &[u8] = b"://";
const ASSIGNMENT: &[u8] = b"PASSWORD=";
pub const LONGEST_PREFIX: usize = ASSIGNMENT.len();
const LONGEST_WORD: usize = 512;
/// A user's name that is this long, with no password, is a token.
const SHORTEST_TOKEN: usize = 20;
const SHORTEST_ASSIGNED: usize = 6;
const PLACEHOLDERS: &[&str] = &["pass", "passwd", "password", "pwd", "postgres", "changeme", "example"];

/// Where the passwords are, and how many bytes that is certain for.
pub fn find(bytes: &[u8], last: bool) -> (Vec<Range<usize>>, usize) {
    type Reader = fn(&[u8]) -> Option<Range<usize>>;
    let shapes: [(&[u8], &[u8], Reader); 2] = [(URL, b"/\"`<>\\", in_url), (ASSIGNMENT, b"\"'`\\", assigned)];
    let (mut found, mut sure) = (Vec::new(), bytes.len());
    for (prefix, ends, read) in shapes {
        for start in memmem::find_iter(bytes, prefix).map(|at| at + prefix.len()) {
            let rest = &bytes[start..bytes.len().min(start + LONGEST_WORD)];
            let quote = usize::from(prefix == ASSIGNMENT && matches!(rest.first(), Some(b'"' | b'\'')));
            let end = rest[quote..].iter().position(|byte| *byte <= b' ' || ends.contains(byte));
            if end.is_none() && !last && rest.len() < LONGEST_WORD {
                sure = sure.min(start);
            } else if let Some(secret) = read(&rest[quote..end.map_or(rest.len(), |end| quote + end)]) {
                found.push(start + quote + secret.start..start + quote + secret.end);
            }
        }
    }
    (found, sure)
}

/// The passwords that `text` shows.
pub fn passwords(text: &str) -> impl Iterator<Item = &str> {
    find(text.as_bytes(), true).0.into_iter().filter_map(|range| text.get(range))
}

pub fn is_placeholder(value: &[u8]) -> bool {
    value.first().is_none_or(|first| b"${<[*".contains(first))
        || matches!(value, b"%s" | b"%v" | b"...")
        || PLACEHOLDERS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(value))
}

fn in_url(authority: &[u8]) -> Option<Range<usize>> {
    let user = &authority[..memchr::memrchr(b'@', authority)?];
    let start =
        memchr::memchr(b':', user).map(|colon| colon + 1).or((user.len() >= SHORTEST_TOKEN).then_some(0))?;
    (!is_placeholder(&user[start..])).then_some(start..user.len())
}

fn assigned(value: &[u8]) -> Option<Range<usize>> {
    let is_code = matches!(value.last(), Some(b'(' | b'[' | b')')) || value.starts_with(b"=");
    (value.len() >= SHORTEST_ASSIGNED && !is_code && !is_placeholder(value)).then_some(0..value.len())
}
