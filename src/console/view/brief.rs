//! The selected run's brief, as the rows of a sheet.

use ratatui::style::Style;

use super::chrome::marked;
use crate::console::glyphs::{self, Mark};
use crate::console::reader::wrap::{Row, plain};
use crate::console::state::Console;
use crate::console::theme::Role;
use crate::service::brief::{Entry, Topic};

pub fn rows(console: &Console, width: usize) -> Vec<Row> {
    let theme = &console.theme;
    let brief = match &console.brief {
        Some((_, Ok(brief))) => brief,
        Some((_, Err(problems))) => return plain(&problems.to_string(), theme[Role::Failure], width),
        None if console.is_reading_brief => return plain("Reading the log…", theme[Role::Muted], width),
        None => return plain("No run is selected.", theme[Role::Muted], width),
    };
    let mut rows = plain(&brief.title, theme[Role::Title], width);
    rows.extend(plain(&brief.summary, theme[Role::Muted], width));
    let mut numbers = 0..;
    for section in &brief.sections {
        rows.extend([Row::default(), theme.span(Role::Heading, section.heading()).into()]);
        for entry in &section.entries {
            let is_chosen = entry.subject.is_some() && numbers.next() == console.brief_cursor;
            let (glyph, role) =
                if is_chosen { (glyphs::ARROW, Role::Accent) } else { mark(section.topic, entry) };
            let style = if is_chosen { theme[Role::Selection] } else { Style::new() };
            rows.extend(marked(theme.span(role, glyph), &entry.headline(), style, width));
            let findings =
                entry.findings.iter().map(|finding| (Role::Text, format!("{} {finding}", glyphs::BULLET)));
            // A line that can be opened needs no list of its files.
            let files = entry.subject.is_none() || section.topic == Topic::Results;
            let below = [(Role::Muted, entry.detail.clone())].into_iter().chain(findings).chain([
                (Role::Accent, if files { entry.evidence.join("  ") } else { String::new() }),
                (Role::Code, entry.command.clone().unwrap_or_default()),
            ]);
            rows.extend(below.flat_map(|(role, text)| marked(" ".into(), &text, theme[role], width)));
        }
    }
    rows
}

fn mark(topic: Topic, entry: &Entry) -> Mark {
    match topic {
        Topic::NeedsYou => (glyphs::QUESTION, Role::Attention),
        Topic::Landed if entry.reverted_in.is_some() => (glyphs::STOPPED, Role::Attention),
        Topic::Landed => (glyphs::DONE, Role::Success),
        Topic::Failed if entry.mended => (glyphs::RETRYING, Role::Muted),
        Topic::Failed => (glyphs::FAILED, Role::Failure),
        Topic::Waits => (glyphs::HELD, Role::Attention),
        Topic::Notices => (glyphs::WARNING, Role::Attention),
        Topic::Answer | Topic::Results | Topic::Panes | Topic::Cost => (glyphs::BULLET, Role::Accent),
    }
}
