//! Source code as words, literals and marks: enough to tell code from comments and to match brackets.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    /// With `//` comments.
    Braces,
    /// With `#` comments.
    Script,
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Comment,
    String,
    Number,
    Word,
    Mark,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// From 0.
    pub line: usize,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "rs" => Self::Rust,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "go" | "java" | "kt" | "cs"
            | "c" | "cc" | "cpp" | "swift" | "php" => Self::Braces,
            "py" | "rb" | "sh" | "bash" => Self::Script,
            "json" | "toml" | "mod" => Self::Data,
            _ => return None,
        })
    }
}

impl Token<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// 1 for an opening bracket, -1 for a closing one.
    pub fn nesting(&self) -> isize {
        match self.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => 0,
        }
    }
}

/// A docstring is a comment.
pub fn with_comments(text: &str, language: Language) -> Vec<Token<'_>> {
    let (mut tokens, mut start, mut line) = (Vec::<Token>::new(), 0, 0);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let (kind, length) = next_token(rest, first, language);
        let length = rest.ceil_char_boundary(length);
        if let Some(mut kind) = kind {
            let stands_alone =
                tokens.last().is_none_or(|last| last.line < line && !"(,=[".contains(last.text));
            let is_triple = || ["\"\"\"", "'''"].iter().any(|end| rest[..length].ends_with(end));
            if kind == Kind::String && stands_alone && language == Language::Script && is_triple() {
                kind = Kind::Comment;
            }
            tokens.push(Token { kind, text: &rest[..length], start, line });
        }
        line += rest[..length].matches('\n').count();
        start += length;
    }
    tokens
}

pub fn of(text: &str, language: Language) -> Vec<Token<'_>> {
    let mut tokens = with_comments(text, language);
    tokens.retain(|token| token.kind != Kind::Comment);
    tokens
}

/// `text` with spaces in place of `ranges`, which are in order. Lines and offsets stay.
pub fn blanked(text: &str, ranges: impl IntoIterator<Item = Range<usize>>) -> String {
    let mut kept = String::with_capacity(text.len());
    for range in ranges {
        kept.push_str(&text[kept.len()..range.start]);
        kept.extend(text[range].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
    }
    let done = kept.len();
    kept + &text[done..]
}

/// The index of the bracket that closes the one at `open`, or else of the last token.
pub fn closing(tokens: &[Token], open: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += token.nesting();
        depth <= 0
    };
    tokens[open..].iter().position(closes).map_or(tokens.len() - 1, |length| open + length)
}

/// Its kind, which white space lacks, and its length.
fn next_token(rest: &str, first: char, language: Language) -> (Option<Kind>, usize) {
    let until = |is_end: fn(char) -> bool| rest.find(is_end).unwrap_or(rest.len());
    let has_slashes = matches!(language, Language::Rust | Language::Braces);
    if first.is_whitespace() {
        (None, until(|c| !c.is_whitespace()))
    } else if if has_slashes { rest.starts_with("//") } else { first == '#' } {
        (Some(Kind::Comment), until(|c| c == '\n'))
    } else if has_slashes && rest.starts_with("/*") {
        (Some(Kind::Comment), rest[2..].find("*/").map_or(rest.len(), |end| end + 4))
    } else if let Some(length) = string_length(rest, language) {
        (Some(Kind::String), length)
    } else if first.is_ascii_digit() {
        let whole = until(|c| !c.is_ascii_alphanumeric() && c != '_');
        let fraction =
            rest[whole..].strip_prefix('.').filter(|after| after.starts_with(|c: char| c.is_ascii_digit()));
        let digits = |after: &str| after.bytes().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        (Some(Kind::Number), whole + fraction.map_or(0, |after| 1 + digits(after)))
    } else if first.is_alphabetic() || first == '_' {
        (Some(Kind::Word), until(|c| !c.is_alphanumeric() && c != '_'))
    } else {
        let long = ["===", "!==", "==", "!=", "=>", "<=", ">=", "::", "->", "&&", "||"];
        (Some(Kind::Mark), long.iter().find(|mark| rest.starts_with(**mark)).map_or(1, |mark| mark.len()))
    }
}

/// With a prefix such as `r` or `b`. One that is not closed where it must be ends there.
fn string_length(rest: &str, language: Language) -> Option<usize> {
    let is_rust = language == Language::Rust;
    let letters = rest.bytes().take(2).take_while(|byte| b"rbfu".contains(byte)).count();
    let is_raw = is_rust && rest[..letters].ends_with('r');
    let hashes = if is_raw { rest[letters..].bytes().take_while(|byte| *byte == b'#').count() } else { 0 };
    let from = &rest[letters + hashes..];
    let quotes: &[&str] = match language {
        Language::Script | Language::Data => &["\"\"\"", "'''", "\"", "'"],
        Language::Braces => &["\"", "'", "`"],
        Language::Rust => &["\"", "'"],
    };
    let quote = *quotes.iter().find(|quote| from.starts_with(**quote))?;
    let inside = &from[quote.len()..];
    // A lifetime.
    if is_rust && quote == "'" && !inside.starts_with('\\') && inside.chars().nth(1) != Some('\'') {
        return None;
    }
    let spans_lines = quote.len() == 3 || quote == "`" || is_rust && quote == "\"";
    let (end, bytes, mut at) = (format!("{quote}{}", "#".repeat(hashes)), inside.as_bytes(), 0);
    while at < bytes.len() && (spans_lines || bytes[at] != b'\n') {
        if bytes[at..].starts_with(end.as_bytes()) {
            at += end.len();
            break;
        }
        at += if bytes[at] == b'\\' && !is_raw { 2 } else { 1 };
    }
    Some(rest.len() - inside.len() + at.min(bytes.len()))
}
