//! The terminal's bell and desktop notification.

use std::env;

use crate::text::one_line;

/// What rings the bell and shows `text` on the desktop, for the terminal that this process is in.
pub fn ring(title: &str, text: &str) -> String {
    escapes(title, text, |name| env::var(name).ok().filter(|value| !value.is_empty()))
}

fn escapes(title: &str, text: &str, variable: impl Fn(&str) -> Option<String>) -> String {
    // A semicolon would start another field.
    let message = format!("{}: {}", one_line(title, 60), one_line(text, 160)).replace(';', ",");
    // Terminals that know several dialects would show each, so only one is sent.
    let term = variable("TERM").unwrap_or_default();
    let notification = if variable("KITTY_WINDOW_ID").is_some() || term == "xterm-kitty" {
        format!("\x1b]99;;watchdeck: {message}\x1b\\")
    } else if variable("VTE_VERSION").is_some() || term.starts_with("rxvt") || term.starts_with("foot") {
        // VTE shows it only with a patch that few distributions carry. Without that the bell is all there is.
        format!("\x1b]777;notify;watchdeck;{message}\x1b\\")
    } else {
        format!("\x1b]9;watchdeck: {message}\x1b\\")
    };
    // The bell stays outside the passthrough, so that tmux marks the window.
    match variable("TMUX") {
        Some(_) => format!("\x07\x1bPtmux;{}\x1b\\", notification.replace('\x1b', "\x1b\x1b")),
        None => format!("\x07{notification}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_escape() {
        let with = |set: &str| {
            escapes("4;1", "a\x1b\\b\x07c\u{9c}d\n\x1b]52;c;aGk=\x07e", |name| {
                (name == set).then(|| "1".into())
            })
        };
        assert_eq!(with(""), "\x07\x1b]9;watchdeck: 4,1: abcd e\x1b\\");
        assert_eq!(with("VTE_VERSION"), "\x07\x1b]777;notify;watchdeck;4,1: abcd e\x1b\\");
        assert_eq!(with("TMUX"), "\x07\x1bPtmux;\x1b\x1b]9;watchdeck: 4,1: abcd e\x1b\x1b\\\x1b\\");
    }
}
