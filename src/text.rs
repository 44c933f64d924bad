//! Text from users and agents made safe and short for a screen, and figures as people read them.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// A byte-order mark decides the encoding; without one it is UTF-8. Invalid bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// `text` with each CRLF, converted once or twice, and each lone CR as a line feed.
pub fn with_line_feeds(text: &str) -> String {
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

/// `text` in the encoding of `file`, to be written into it.
pub fn encode_like(file: &[u8], text: &str) -> Vec<u8> {
    match file {
        [0xFF, 0xFE, ..] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.as_bytes().to_vec(),
    }
}

/// `text` without escape sequences or control characters, but for line feeds and tabs.
pub fn inert(text: &str) -> String {
    // Line by line, so that an escape sequence that never ends swallows no more than its own line.
    let lines = text.split_inclusive('\n').flat_map(|line| {
        let (body, end) = line.strip_suffix('\n').map_or((line, ""), |body| (body, "\n"));
        anstream::adapter::strip_str(body).chain([end])
    });
    lines.flat_map(str::chars).filter(|&c| !c.is_control() || c == '\n' || c == '\t').collect()
}

/// `text` as one inert line of at most `width` columns.
pub fn one_line(text: &str, width: usize) -> String {
    // Generous for combining marks and escapes, yet a huge text costs no more than a short one.
    let text = text.trim_start();
    let head = &text[..text.floor_char_boundary(width.saturating_mul(32).saturating_add(1024))];
    clip(&inert(head).split_whitespace().collect::<Vec<_>>().join(" "), width)
}

/// The first line of words in a request.
pub fn title_of(request: &str) -> String {
    let mut lines = request.lines().map(|line| line.trim_start_matches(['#', ' ']));
    one_line(lines.find(|line| line.contains(char::is_alphanumeric)).unwrap_or(request), 120)
}

/// `text` cut to `width` columns, with an ellipsis if anything was left out.
pub fn clip(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let fitting = text.graphemes(true).take_while(|grapheme| {
        used += grapheme.width();
        used < width
    });
    fitting.chain((width > 0).then_some("…")).collect()
}

/// Like `clip`, but a path keeps its end, which is what tells it from others.
pub fn clip_name(name: &str, width: usize) -> String {
    if !name.contains('/') || name.contains(' ') {
        return clip(name, width);
    }
    let reversed = |text: &str| text.graphemes(true).rev().collect::<String>();
    reversed(&clip(&reversed(name), width))
}

/// `950`, `1.2k`, `184k`, `3.1M`.
pub fn count(n: u64) -> String {
    match n {
        0..1_000 => n.to_string(),
        1_000..9_950 => format!("{:.1}k", n as f64 / 1e3),
        9_950..999_500 => format!("{:.0}k", n as f64 / 1e3),
        _ => format!("{:.1}M", n as f64 / 1e6),
    }
}

/// `12s`, `1:04`, `2:03:04`.
pub fn clock(span: Duration) -> String {
    match span.as_secs() {
        s @ 0..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}:{:02}", s / 60, s % 60),
        s => format!("{}:{:02}:{:02}", s / 3600, s / 60 % 60, s % 60),
    }
}

/// `$2.31`, with more digits where cents would round a real cost to nothing.
pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

/// `1 step`, `3 steps`.
pub fn counted(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `Fri 03:12`, in the machine's time zone.
pub fn day_and_time(at: Timestamp) -> String {
    TimeZone::system().to_datetime(at).strftime("%a %H:%M").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_controls_are_removed_and_text_is_kept() {
        let hostile = "a\x1b[2Jb\x1b]0;title\x07c\x1b]52;c;aGk=\x07d\u{9b}e\r\x07\x08\n\x1b]open\nf\tg";
        assert_eq!(inert(hostile), "abcde\n\nf\tg");
    }

    #[test]
    fn clipping_never_exceeds_the_width() {
        for width in 0..14 {
            assert!(clip("选择 Rust 🦀👩‍👩‍👧 还是", width).width() <= width);
        }
        assert_eq!(clip("选择还是", 5), "选择…");
    }

    #[test]
    fn figures_read_well() {
        assert_eq!([950, 1_234, 9_999, 184_000, 999_999].map(count), ["950", "1.2k", "10k", "184k", "1.0M"]);
        assert_eq!([12, 64, 7_384].map(|s| clock(Duration::from_secs(s))), ["12s", "1:04", "2:03:04"]);
        assert_eq!([0.0004, 2.314].map(dollars), ["$0.0004", "$2.31"]);
    }

    #[test]
    fn any_text_comes_out_inert_and_within_its_width() {
        crate::fuzz::texts(&["a\x1b[31m选择 🦀\x1b]0;t\x07 b\tc\nd"], |text, rng| {
            assert!(!inert(text).contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
            assert_eq!(inert(text).matches('\n').count(), text.matches('\n').count());
            let width = rng.usize(..20);
            let line = one_line(text, width);
            assert!(line.width() <= width && !line.contains(char::is_control), "{line:?} in {width}");
        });
    }
}
