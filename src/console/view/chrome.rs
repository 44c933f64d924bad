//! What all panes share: borders, titles, rows, and how figures are put.

use std::borrow::Cow;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Widget};

use super::caret;
use crate::console::glyphs;
use crate::console::layout::inside;
use crate::console::reader::wrap::{Row, hang, plain};
use crate::console::state::{Console, Pane};
use crate::console::theme::{Role, Theme};
use crate::store::view::Spend;
use crate::text::{clip, dollars, inert};

/// Where each step or task was drawn, by its key.
pub type Targets = Vec<(Rect, String)>;

/// A bordered pane with a title on the left, and a note on the right where that fits.
pub struct Panel<'a> {
    theme: &'a Theme,
    border: Role,
    title: Line<'a>,
    note: Line<'a>,
}

impl<'a> Panel<'a> {
    pub fn new(theme: &'a Theme, border: Role, title: impl Into<Line<'a>>) -> Self {
        Self { theme, border, title: title.into(), note: Line::default() }
    }

    pub fn of(console: &'a Console, pane: Pane, title: impl Into<Line<'a>>) -> Self {
        let is_focused = console.focus == pane && console.dialog.is_none();
        Self::new(&console.theme, if is_focused { Role::Focus } else { Role::Border }, title)
    }

    pub fn dialog(theme: &'a Theme, name: &'a str) -> Self {
        Self::new(theme, Role::Focus, focused(theme, name))
    }

    /// A muted note.
    pub fn remark(self, text: impl Into<Cow<'a, str>>) -> Self {
        let note = self.theme.span(Role::Muted, text);
        self.note(note)
    }

    pub fn note(self, note: impl Into<Line<'a>>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Returns the area inside.
    pub fn draw(self, area: Rect, buffer: &mut Buffer) -> Rect {
        Block::bordered()
            .border_set(glyphs::BORDER)
            .border_style(self.theme[self.border])
            .render(area, buffer);
        caption(self.theme, self.title, self.note, Rect { height: area.height.min(1), ..area }, buffer);
        inside(area)
    }

    /// Floats it, while the rest of `body` recedes.
    pub fn over(self, body: Rect, area: Rect, buffer: &mut Buffer) -> Rect {
        fade(self.theme, body, buffer);
        self.float(area, buffer)
    }

    /// Draws it over whatever is there.
    pub fn float(self, area: Rect, buffer: &mut Buffer) -> Rect {
        clear(self.theme, area, buffer);
        self.draw(area, buffer)
    }
}

/// A pane's name. The one that has the focus stands out without colour too.
pub fn title<'a>(console: &Console, pane: Pane, name: &'a str) -> Span<'a> {
    if console.focus == pane && console.dialog.is_none() {
        focused(&console.theme, name)
    } else {
        Span::raw(name)
    }
}

pub fn focused<'a>(theme: &Theme, name: &'a str) -> Span<'a> {
    Span::styled(name, theme[Role::Title].patch(theme[Role::Focus]))
}

/// A caption on the lower border of `pane`.
pub fn footnote(theme: &Theme, left: Line, right: Line, pane: Rect, buffer: &mut Buffer) {
    if pane.height > 2 {
        caption(theme, left, right, Rect { y: pane.bottom() - 1, height: 1, ..pane }, buffer);
    }
}

/// Writes at both ends of a border. The right end gives way.
fn caption(theme: &Theme, left: Line, right: Line, border: Rect, buffer: &mut Buffer) {
    let (left, right, border) = (padded(left), padded(right), border.inner(Margin::new(1, 0)));
    if left.width() + right.width() < usize::from(border.width) {
        let width = right.width() as u16;
        overwrite(theme, right, Rect { x: border.right() - width, width, ..border }, buffer);
    }
    overwrite(theme, left, border, buffer);
}

fn padded(line: Line<'_>) -> Line<'_> {
    if line.width() == 0 {
        return line;
    }
    [Span::raw(" ")].into_iter().chain(line.spans).chain([Span::raw(" ")]).collect()
}

fn overwrite(theme: &Theme, line: Line, area: Rect, buffer: &mut Buffer) {
    let area = Rect { width: line.width().min(usize::from(area.width)) as u16, ..area };
    clear(theme, area, buffer);
    put(&line, area, buffer);
}

pub fn clear(theme: &Theme, area: Rect, buffer: &mut Buffer) {
    // A wide character that starts just left of the area would cover its first column.
    for y in area.top()..area.bottom() {
        let before = area.x.checked_sub(1).and_then(|x| buffer.cell_mut((x, y)));
        before.filter(|cell| Span::raw(cell.symbol()).width() > 1).map(|cell| cell.set_symbol(" "));
    }
    Clear.render(area, buffer);
    buffer.set_style(area, theme[Role::Text]);
}

/// Lets what lies behind a dialog recede.
pub fn fade(theme: &Theme, area: Rect, buffer: &mut Buffer) {
    buffer.set_style(area, Style::reset().patch(theme[Role::Text]).patch(theme[Role::Border]));
}

/// Writes on the first row of `area`, as much as fits.
pub fn put(line: &Line, area: Rect, buffer: &mut Buffer) {
    if !area.is_empty() {
        buffer.set_line(area.x, area.y, line, area.width);
    }
}

/// Writes at the right end of the first row, if all of it fits.
pub fn put_right(line: &Line, area: Rect, buffer: &mut Buffer) {
    if let Some(spare) = usize::from(area.width).checked_sub(line.width()) {
        put(line, Rect { x: area.x + spare as u16, width: area.width - spare as u16, ..area }, buffer);
    }
}

pub fn put_rows(rows: &[Line], area: Rect, buffer: &mut Buffer) {
    rows.iter().zip(area.rows()).for_each(|(line, row)| put(line, row, buffer));
}

/// Shows that more is to come after `rows`.
pub fn put_cursor(theme: &Theme, rows: &[Line], area: Rect, buffer: &mut Buffer) {
    if let Some((last, row)) = rows.iter().zip(area.rows()).last() {
        let x = row.x + last.width().min(usize::from(row.width)) as u16;
        put(&theme.span(Role::Running, glyphs::CURSOR).into(), Rect { x, width: 1, ..row }, buffer);
    }
}

pub fn say(theme: &Theme, role: Role, text: &str, area: Rect, buffer: &mut Buffer) {
    put_rows(&plain(text, theme[role], usize::from(area.width)), area, buffer);
}

/// Text that hangs from a glyph.
pub fn marked(glyph: Span<'static>, text: &str, style: Style, width: usize) -> Vec<Row> {
    hang(Row::from(vec![glyph, Span::raw(" ")]), plain(text, style, width.saturating_sub(2)))
}

/// Marks on the right border of `pane` how far down its view is.
pub fn thumb(theme: &Theme, progress: Option<f64>, pane: Rect, buffer: &mut Buffer) {
    let Some(progress) = progress.filter(|_| pane.height > 2 && pane.width > 0) else { return };
    let y = pane.y + 1 + (progress.clamp(0.0, 1.0) * f64::from(pane.height - 3)).round() as u16;
    overwrite(
        theme,
        theme.span(Role::Accent, glyphs::THUMB).into(),
        Rect::new(pane.right() - 1, y, 1, 1),
        buffer,
    );
}

/// How far down a list is whose view starts at `first`, unless all of it fits in `room`.
pub fn share(first: usize, length: usize, room: usize) -> Option<f64> {
    (length > room).then(|| first as f64 / (length - room) as f64)
}

/// The first of `length` items to show in `room`, so that `selected` is near the middle.
pub fn first_shown(selected: usize, length: usize, room: usize) -> usize {
    selected.saturating_sub(room / 2).min(length.saturating_sub(room))
}

/// Marks an item of a list, whose area includes the padding.
pub fn select(theme: &Theme, is_focused: bool, item: Rect, buffer: &mut Buffer) {
    if is_focused {
        return highlight(theme, item, buffer);
    }
    item.rows().for_each(|row| put(&theme.span(Role::Accent, glyphs::SELECTED).into(), row, buffer));
}

pub fn highlight(theme: &Theme, area: Rect, buffer: &mut Buffer) {
    let selection = theme[Role::Selection];
    // Reversed, each colour of the text would become a patch of background.
    if selection.add_modifier.contains(Modifier::REVERSED) {
        buffer.set_style(area, theme[Role::Text].not_dim());
    }
    buffer.set_style(area, selection);
}

/// A field of one line with its cursor. Of a long text, the end is shown.
pub fn typed(theme: &Theme, lead: &'static str, text: &str, width: usize) -> Row {
    let mut tails = text.char_indices().map(|(at, _)| &text[at..]);
    let tail = tails.find(|tail| lead.len() + Span::raw(*tail).width() < width).unwrap_or_default();
    Line::from(vec![theme.span(Role::Accent, lead), theme.span(Role::Title, tail.to_owned()), caret::span()])
}

/// Which of the `names` is `at` that place, when they are the `dotted` title of `pane`.
pub fn title_at<'a>(pane: Rect, names: impl IntoIterator<Item = &'a str>, at: Position) -> Option<usize> {
    let mut end = usize::from(pane.x) + 1;
    let reaches = |name: &str| {
        end += Span::raw(name).width() + 3;
        usize::from(at.x) < end
    };
    names.into_iter().position(reaches).filter(|_| at.y == pane.y)
}

/// The parts with a dot between each two.
pub fn dotted<'a>(theme: &Theme, parts: impl IntoIterator<Item = Span<'a>>) -> Line<'a> {
    let dot = theme.span(Role::Muted, format!(" {} ", glyphs::DOT));
    let parts = parts.into_iter().filter(|part| !part.content.is_empty());
    parts.flat_map(|part| [dot.clone(), part]).skip(1).collect()
}

/// The pieces as one inert line of at most `width` columns.
pub fn fitted(theme: &Theme, pieces: &[(Role, String)], width: usize) -> Row {
    let mut line = Row::default();
    for (role, text) in pieces {
        let whole = inert(text).replace(['\n', '\t'], " ");
        let shown = clip(&whole, width.saturating_sub(line.width()));
        let is_cut = shown != whole;
        line.push_span(theme.span(*role, shown));
        if is_cut {
            break;
        }
    }
    line
}

/// A cost that is only partly known is never shown as the whole.
pub fn cost(spend: &Spend) -> String {
    match (spend.known_usd, spend.unpriced) {
        (Some(usd), false) => dollars(usd),
        (Some(usd), true) => format!("{} + unknown", dollars(usd)),
        (None, true) => "cost unknown".to_owned(),
        (None, false) => String::new(),
    }
}
