//! Markdown as rows on the screen. Half a document is fine: this is how a stream is shown.

use std::mem::take;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::highlight;
use super::table::Table;
use super::wrap::{Row, wrap};
use crate::console::glyphs;
use crate::console::theme::{Role, Theme};
use crate::text::inert;

pub fn render(text: &str, theme: &Theme, width: usize) -> Vec<Row> {
    let mut writer = Writer {
        theme,
        width,
        rows: Vec::new(),
        inline: Vec::new(),
        styles: Vec::new(),
        indents: Vec::new(),
        lists: Vec::new(),
        links: Vec::new(),
        language: String::new(),
        table: None,
        wants_gap: false,
    };
    let mut options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let text = inert(text);
    // Front matter, as plans have it. Elsewhere three dashes are a rule.
    options.set(Options::ENABLE_YAML_STYLE_METADATA_BLOCKS, text.starts_with("---\n"));
    let mut events = Parser::new_ext(&text, options)
        .into_offset_iter()
        .map(|(event, place)| match event {
            // Agents write bold with stars. Two underscores belong to a name, such as `__init__`.
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)
                if text[place.start..].starts_with('_') =>
            {
                Event::Text("__".into())
            }
            // The only way to break a line in a table's cell.
            Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag.to_lowercase()) => {
                Event::HardBreak
            }
            other => other,
        })
        .peekable();
    while let Some(event) = events.next() {
        // A line that opens in bold is nearly always a label, as in `**Findings:**`.
        let is_before_label = event == Event::SoftBreak && events.peek() == Some(&Event::Start(Tag::Strong));
        writer.take(if is_before_label { Event::HardBreak } else { event });
    }
    writer.flush();
    writer.rows
}

/// What a quote, a list item or a code block puts before its next row, and before those after it.
struct Indent {
    next: Span<'static>,
    later: Span<'static>,
}

struct Writer<'a> {
    theme: &'a Theme,
    width: usize,
    rows: Vec<Row>,
    /// The text of the block under way.
    inline: Vec<Span<'static>>,
    styles: Vec<Style>,
    indents: Vec<Indent>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    /// Of the open code fence.
    language: String,
    table: Option<Table>,
    wants_gap: bool,
}

impl Writer<'_> {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) if !self.language.is_empty() => {
                match highlight::pieces(&self.language, &text) {
                    Some(pieces) => self.inline.extend(
                        pieces.into_iter().map(|(role, text)| self.theme.span(role, text.to_owned())),
                    ),
                    None => self.write(&text, Style::new()),
                }
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(&text, Style::new())
            }
            Event::Code(text) => self.write(&text, self.theme[Role::Code]),
            Event::SoftBreak => self.write(" ", Style::new()),
            Event::HardBreak => self.write("\n", Style::new()),
            Event::TaskListMarker(done) => {
                let (glyph, role) =
                    if done { (glyphs::DONE, Role::Success) } else { (glyphs::PENDING, Role::Muted) };
                self.write(&format!("{glyph} "), self.theme[role]);
            }
            Event::Rule => {
                self.flush();
                self.write(&glyphs::rule(self.room()), self.theme[Role::Border]);
                self.close_block();
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        let theme = self.theme;
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.flush(),
            Tag::Heading { level, .. } => {
                self.flush();
                self.push_style(match level {
                    HeadingLevel::H1 => theme[Role::Heading].underlined(),
                    HeadingLevel::H2 => theme[Role::Heading],
                    _ => Style::new().bold(),
                });
            }
            Tag::BlockQuote(_) => self.open_barred(glyphs::QUOTE, Role::Quote, Role::Quote),
            Tag::CodeBlock(kind) => {
                if let CodeBlockKind::Fenced(language) = kind {
                    self.language = language.into_string();
                }
                self.open_barred(glyphs::line(glyphs::UP | glyphs::DOWN), Role::Border, Role::Code)
            }
            Tag::MetadataBlock(_) => {
                self.open_barred(glyphs::line(glyphs::UP | glyphs::DOWN), Role::Border, Role::Muted)
            }
            Tag::List(first) => {
                self.flush();
                self.lists.push(first);
            }
            Tag::Item => {
                self.gap();
                let marker = match self.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => format!("{} ", glyphs::BULLET),
                };
                let next = theme.span(Role::Accent, marker);
                self.indents.push(Indent { later: Span::raw(" ".repeat(next.width())), next });
            }
            Tag::Emphasis => self.push_style(Style::new().italic()),
            Tag::Strong => self.push_style(Style::new().bold()),
            Tag::Strikethrough => self.push_style(Style::new().crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
                self.push_style(theme[Role::Link]);
            }
            Tag::Table(alignments) => {
                self.flush();
                self.table = Some(Table { alignments, rows: Vec::new() });
            }
            Tag::TableHead | Tag::TableRow => {
                self.push_style(if tag == Tag::TableHead { Style::new().bold() } else { Style::new() });
                self.table.iter_mut().for_each(|table| table.rows.push(Vec::new()));
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.close_block(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.close_block();
            }
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::MetadataBlock(_) => {
                self.language.clear();
                self.close_block();
                self.styles.pop();
                self.indents.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.wants_gap |= self.lists.is_empty();
            }
            TagEnd::Item => {
                self.flush();
                self.indents.pop();
            }
            TagEnd::Emphasis
            | TagEnd::Strong
            | TagEnd::Strikethrough
            | TagEnd::TableHead
            | TagEnd::TableRow => {
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let address = self.links.pop().unwrap_or_default();
                if self.inline.last().is_none_or(|text| text.content != address) {
                    self.write(&format!(" ({address})"), self.theme[Role::Muted]);
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.as_mut().and_then(|table| table.rows.last_mut()) {
                    row.push(take(&mut self.inline));
                }
            }
            TagEnd::Table => {
                let rows =
                    self.table.take().map(|table| table.lay_out(self.room(), self.theme[Role::Border]));
                self.emit(rows.unwrap_or_default());
                self.wants_gap = true;
            }
            _ => {}
        }
    }

    fn open_barred(&mut self, bar: &str, bar_role: Role, text_role: Role) {
        self.flush();
        self.gap();
        let bar = self.theme.span(bar_role, format!("{bar} "));
        self.indents.push(Indent { next: bar.clone(), later: bar });
        self.push_style(self.theme[text_role]);
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn push_style(&mut self, style: Style) {
        self.styles.push(self.style().patch(style));
    }

    fn write(&mut self, text: &str, style: Style) {
        self.inline.push(Span::styled(text.to_owned(), self.style().patch(style)));
    }

    /// However deep the nesting, half of the width is left for the text.
    fn shown_indents(&self) -> usize {
        self.indents.len().min(self.width / 8)
    }

    fn room(&self) -> usize {
        let indents = self.indents.iter().take(self.shown_indents());
        self.width.saturating_sub(indents.map(|indent| indent.later.width()).sum())
    }

    fn close_block(&mut self) {
        self.flush();
        self.wants_gap = true;
    }

    fn flush(&mut self) {
        let mut inline = take(&mut self.inline);
        let Some(last) = inline.last_mut() else { return };
        last.content = last.content.trim_end_matches('\n').to_owned().into();
        self.emit(wrap(&inline, self.room()));
    }

    fn gap(&mut self) {
        if take(&mut self.wants_gap) {
            let indents = self.indents.iter().take(self.shown_indents());
            self.rows.push(indents.map(|indent| indent.later.clone()).collect());
        }
    }

    fn emit(&mut self, rows: Vec<Row>) {
        self.gap();
        let shown = self.shown_indents();
        for row in rows {
            let indents = self.indents.iter_mut().take(shown);
            let before = indents.map(|indent| std::mem::replace(&mut indent.next, indent.later.clone()));
            self.rows.push(before.chain(row.spans).collect::<Line>());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_run_on_unless_one_opens_with_a_label() {
        let rows = render("**Probe:** why\nso?\n**Findings:** none", &Theme::colourless(), 60);
        assert_eq!(rows.iter().map(Row::to_string).collect::<Vec<_>>(), ["Probe: why so?", "Findings: none"]);
    }

    #[test]
    fn front_matter_keeps_its_lines() {
        let rows = render("---\na: 1\nb: 2\n---\nText", &Theme::colourless(), 60);
        assert_eq!(rows.iter().map(Row::to_string).collect::<Vec<_>>(), ["│ a: 1", "│ b: 2", "", "Text"]);
    }

    #[test]
    fn a_cell_breaks_at_br_and_a_name_keeps_its_underscores() {
        let rows = render("| a |\n|-|\n| __init__.py<br>**b** `<br>` |", &Theme::colourless(), 60);
        assert_eq!(rows[2..].iter().map(Row::to_string).collect::<Vec<_>>(), ["__init__.py", "b <br>     "]);
    }

    #[test]
    fn a_long_text_in_a_narrow_column_makes_the_table_a_list() {
        let table = format!(
            "| # | Dep | Task | Verify |\n|-|-|-|-|\n| 1 | | {} | {} |",
            "word ".repeat(20),
            "x ".repeat(20)
        );
        let rows = render(&table, &Theme::colourless(), 40);
        assert_eq!(
            rows[..2].iter().map(Row::to_string).collect::<Vec<_>>(),
            ["#: 1", "Task: word word word word word word word"]
        );
    }
}
