//! Output reduced to what says something: no spinners, no timers, and no echo of a nudge.

use crate::text::inert;

/// Enough of a nudge to know it by, and short enough to fit a narrow pane's line.
const ECHO_CHARS: usize = 24;
const TIME_UNITS: &[&str] =
    &["ms", "s", "sec", "secs", "second", "seconds", "m", "min", "mins", "minute", "minutes", "h"];

/// The lines that are not blank, in lower case. One that was drawn over counts as a line of its own.
pub fn plain(text: &str, nudge: &str) -> Vec<String> {
    let nudge = nudge.trim().to_lowercase();
    let opening = opening(&nudge);
    let without_echo = |line: &str| {
        let line = inert(line).to_lowercase();
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '│');
        let opens_echo = !opening.is_empty() && line.contains(&opening);
        let is_wrapped_echo = line.contains(' ') && nudge.contains(line);
        (!line.is_empty() && !opens_echo && !is_wrapped_echo).then(|| line.to_owned())
    };
    text.split(['\n', '\r', '\x08']).filter_map(without_echo).collect()
}

/// The plain lines below the last echo of the nudge. None if there is no echo.
pub fn below_echo(text: &str, nudge: &str) -> Vec<String> {
    let (text, opening) = (text.to_lowercase(), opening(nudge));
    let echo = text.rsplit_once(&opening).filter(|_| !opening.is_empty());
    echo.and_then(|(_, rest)| rest.split_once('\n')).map_or(Vec::new(), |(_, below)| plain(below, nudge))
}

fn opening(nudge: &str) -> String {
    nudge.trim().to_lowercase().chars().take(ECHO_CHARS).collect()
}

/// The words of a line that do not change by themselves.
pub fn gist(line: &str) -> String {
    let mut words: Vec<&str> = Vec::new();
    for word in line.split_whitespace() {
        // A row of dots that outgrows any spinner is a test runner at work.
        let word =
            if word.contains("....") { word } else { word.trim_matches(|c: char| !c.is_alphanumeric()) };
        if TIME_UNITS.contains(&word) && words.last().is_some_and(|last| last.parse::<f64>().is_ok()) {
            words.pop();
        } else if !word.is_empty() && !is_time(word) {
            words.push(word);
        }
    }
    words.join(" ")
}

/// `12s`, `1m03s`, `0:42` or `2031-01-05t10:00:00z`.
fn is_time(word: &str) -> bool {
    let word = word.rsplit(['=', '(', '…']).next().unwrap_or(word);
    let mut units = word.split(|c: char| c.is_ascii_digit() || c == '.').filter(|unit| !unit.is_empty());
    let is_span = word.ends_with(char::is_alphabetic) && units.all(|unit| TIME_UNITS.contains(&unit));
    let is_clock = word.contains(':') && word.chars().all(|c| c.is_ascii_digit() || ":.,-+tz".contains(c));
    word.starts_with(|c: char| c.is_ascii_digit()) && (is_span || is_clock)
}
