//! All that the commands print passes here, so that no escape sequence reaches the terminal
//! and a closed pipe is no panic.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::bell;
use crate::problem::Problems;
use crate::text::inert;

/// A line on stdout.
pub fn say(line: impl AsRef<str>) {
    let _ = writeln!(io::stdout(), "{}", inert(line.as_ref()));
}

/// A line on stderr.
pub fn tell(line: impl AsRef<str>) {
    let _ = io::stderr().write_all((inert(line.as_ref()) + "\n").as_bytes());
}

/// The bell and a desktop notification, if stderr is a terminal.
pub fn ring(title: &str, text: &str) {
    if io::stderr().is_terminal() {
        let _ = io::stderr().write_all(bell::ring(title, text).as_bytes());
    }
}

pub fn problems(problems: &Problems) {
    problems.0.iter().for_each(|problem| tell(format!("error: {problem}")));
}

/// Of a command that gives no other output.
pub fn failure(found: &Problems, as_json: bool) {
    problems(found);
    if as_json {
        json(&found.json());
    }
}

pub fn json(value: &impl Serialize) {
    let json = serde_json::to_string(value)
        .unwrap_or_else(|error| serde_json::json!({ "error": error.to_string() }).to_string());
    // JSON allows DEL and the C1 controls unescaped, but a terminal would act on them.
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c.is_control() { escaped.push_str(&format!("\\u{:04x}", u32::from(c))) } else { escaped.push(c) }
    }
    let _ = writeln!(io::stdout(), "{escaped}");
}

/// Rows on stdout, their columns lined up.
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) {
    let rows: Vec<[String; COLUMNS]> =
        rows.into_iter().map(|row| row.map(|cell| inert(&cell).replace(['\n', '\t'], " "))).collect();
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    for row in rows {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}  ", " ".repeat(width - cell.width())));
        say(cells.collect::<String>().trim_end());
    }
}
