//! Cuts a stream of chunks into lines of JSON, in bounded memory.

use serde_json::Value;

use super::call::failure;
use crate::store::event::{Failure, FailureKind};

pub const LONGEST_MIB: usize = 16;
/// How many lines in a row may be banners or logs.
pub const STRAY_LINES: usize = 1000;

#[derive(Debug, PartialEq)]
pub enum Line {
    Json(Value),
    /// Programs also print warnings and banners.
    Other(String),
    TooLong,
}

#[derive(Default)]
pub struct JsonLines {
    partial: Vec<u8>,
    too_long: bool,
}

impl JsonLines {
    /// The lines that `chunk` completes. An empty chunk ends the stream, and so its last line.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk).chain(chunk.is_empty().then_some(0)) {
            self.keep(&chunk[start..end]);
            lines.extend(self.take());
            start = end + 1;
        }
        self.keep(chunk.get(start..).unwrap_or_default());
        lines
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.too_long |= self.partial.len() + bytes.len() > LONGEST_MIB << 20;
        if !self.too_long {
            self.partial.extend_from_slice(bytes);
        }
    }

    fn take(&mut self) -> Option<Line> {
        let Self { partial, too_long } = std::mem::take(self);
        if too_long {
            return Some(Line::TooLong);
        }
        let text = String::from_utf8_lossy(&partial);
        let parse = || serde_json::from_str(&text).map_or_else(|_| Line::Other(text.to_string()), Line::Json);
        (!text.trim().is_empty()).then(parse)
    }
}

/// The failure for a `what` of the agent's that would have to be held whole.
pub fn too_long(what: &str) -> Failure {
    let cause = format!("one {what} of the agent passed the limit of {LONGEST_MIB} MiB");
    failure(FailureKind::Request, cause, "have the agent print less")
}

/// The string in `value`; empty if it is anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of the array in `value`; none if it is anything else.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lines_come_whole_at_every_chunk_size() {
        let stream = "{\"a\":\"语\"}\r\n\nwarning\n[1]".as_bytes();
        for size in 1..=stream.len() {
            let mut reader = JsonLines::default();
            let lines: Vec<Line> =
                stream.chunks(size).chain([&[][..]]).flat_map(|chunk| reader.feed(chunk)).collect();
            assert_eq!(
                lines,
                [Line::Json(json!({"a": "语"})), Line::Other("warning".into()), Line::Json(json!([1]))]
            );
        }
    }

    #[test]
    fn a_line_past_the_limit_is_dropped_and_the_next_is_read() {
        let mut reader = JsonLines::default();
        let mebibyte = vec![b'x'; 1 << 20];
        assert!((0..LONGEST_MIB + 2).all(|_| reader.feed(&mebibyte).is_empty()));
        assert!(reader.partial.len() <= LONGEST_MIB << 20);
        assert_eq!(reader.feed(b"\n1\n"), [Line::TooLong, Line::Json(json!(1))]);
    }
}
