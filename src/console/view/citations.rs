//! The list of citations, above the lines that the selected one names.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use super::chrome::{Panel, clear, first_shown, fitted, marked, put, put_rows, say, select, share, thumb};
use crate::console::glyphs;
use crate::console::layout::inside;
use crate::console::state::Console;
use crate::console::state::citations::Citations;
use crate::console::theme::Role;
use crate::formats::citation::Citation;
use crate::text::one_line;

pub fn draw(console: &Console, body: Rect, buffer: &mut Buffer) {
    let (theme, Citations { files, links, selected, .. }) = (&console.theme, &console.citations);
    let length = files.len() + links.len();
    let height = (length.min(100) as u16 + 2).min((body.height / 3).max(3));
    let [list, file] = Layout::vertical([Length(height), Fill(1)]).areas(body);
    clear(theme, body, buffer);
    let tally = match files.iter().filter(|citation| citation.fault.is_some()).count() {
        0 => theme.span(Role::Muted, format!("{} checked", files.len())),
        broken => theme.span(Role::Attention, format!("{broken} of {} broken", files.len())),
    };
    let inner = Panel::dialog(theme, "Citations").note(tally).draw(list, buffer);
    let first = first_shown(*selected, length, usize::from(inner.height));
    for (index, row) in (first..length).zip(inner.rows()) {
        let (role, glyph, name, remark) = match files.get(index) {
            Some(citation @ Citation { fault: Some(fault), .. }) => {
                (Role::Failure, glyphs::FAILED, citation.to_string(), fault.clone())
            }
            Some(citation) => (
                Role::Success,
                glyphs::DONE,
                citation.to_string(),
                citation.quotation.clone().unwrap_or_default(),
            ),
            None => {
                (Role::Muted, glyphs::BULLET, links[index - files.len()].clone(), "not fetched".to_owned())
            }
        };
        let pieces = [(role, format!("{glyph} ")), (Role::Text, name), (Role::Muted, format!("  {remark}"))];
        put(&fitted(theme, &pieces, usize::from(row.width)), row, buffer);
        if index == *selected {
            select(theme, true, row.outer(Margin::new(1, 0)).intersection(list), buffer);
        }
    }
    thumb(theme, share(first, length, usize::from(inner.height)), list, buffer);
    draw_file(console, file, buffer);
}

fn draw_file(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, Citations { files, selected, lines, scroll, .. }) = (&console.theme, &console.citations);
    let (citation, width) = (files.get(*selected), usize::from(inside(area).width));
    let name = citation.map_or("Web address".to_owned(), |citation| one_line(&citation.path, width / 2));
    let remark = if lines.is_some() { "as it is now" } else { "" };
    let inner = Panel::new(theme, Role::Border, name).remark(remark).draw(area, buffer);
    let (Citation { lines: (from, to), quotation, fault, .. }, lines) = match (citation, lines) {
        (Some(citation), Some(Ok(lines))) => (citation, lines),
        (Some(_), Some(Err(why))) => return say(theme, Role::Failure, why, inner, buffer),
        (Some(_), None) => return say(theme, Role::Muted, "The project has no such file.", inner, buffer),
        (None, _) => {
            return say(theme, Role::Muted, "Web addresses are listed, and never fetched.", inner, buffer);
        }
    };
    let claimed =
        quotation.iter().filter(|_| fault.is_some()).map(|words| format!("The agent quotes: “{words}”"));
    let mut rows: Vec<_> = claimed
        .flat_map(|text| {
            marked(theme.span(Role::Failure, glyphs::FAILED), &text, theme[Role::Failure], width)
        })
        .collect();
    let room = usize::from(inner.height).saturating_sub(rows.len());
    let first = from
        .saturating_sub(room / 3 + 1)
        .saturating_add_signed(*scroll)
        .min(lines.len().saturating_sub(room));
    let digits = lines.len().to_string().len();
    for (line, number) in lines.iter().zip(1..).skip(first).take(room) {
        let (role, mark) = if (*from..=*to).contains(&number) {
            (Role::Accent, glyphs::SELECTED)
        } else {
            (Role::Text, " ")
        };
        let start = line[..line.floor_char_boundary(4 * width)].to_owned();
        rows.push(fitted(
            theme,
            &[(Role::Muted, format!("{number:>digits$} ")), (role, format!("{mark} {start}"))],
            width,
        ));
    }
    put_rows(&rows, inner, buffer);
    thumb(theme, share(first, lines.len(), room), area, buffer);
}
