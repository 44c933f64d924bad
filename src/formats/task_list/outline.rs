//! The headings and checkboxes of a Markdown file, line by line. A Markdown parser would miss `[]`, and take an
//! unevenly indented item for code.

use std::ops::Range;

use super::{MOST_ITEMS, State, too_many_items};
use crate::formats::task_table::cells::plain;
use crate::problem::Problem;
use crate::text::one_line;

const MOST_LINES: usize = 200_000;
const DEEPEST: usize = 16;
/// Signs for a box, each open and ticked.
const SIGNS: [(&str, &str); 3] = [("⬜", "✅"), ("🔲", "✅"), ("☐", "☑")];

pub struct Outline<'a> {
    pub lines: Vec<Line<'a>>,
    pub headings: Vec<Heading<'a>>,
    pub boxes: Vec<Checkbox<'a>>,
}

pub struct Line<'a> {
    pub text: &'a str,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Prose,
    Heading,
    /// Fenced, and in no item.
    Code,
    /// The first line of this box.
    Box(usize),
    /// A later line of a box's item.
    Item,
    /// Front matter or a comment.
    Hidden,
}

pub struct Heading<'a> {
    pub line: usize,
    pub level: usize,
    pub markdown: &'a str,
    /// Short, and without markup.
    pub text: String,
    pub parent: Option<usize>,
    /// As in `### [ ] T001: Title`. It is no part of the text.
    pub checkbox: Option<Checkbox<'a>>,
}

/// Its `line` and `end` count from 0.
pub struct Checkbox<'a> {
    pub line: usize,
    /// The line after its item, nested ones included.
    pub end: usize,
    indent: usize,
    /// Its list is numbered: `1. [ ]`.
    pub is_ordered: bool,
    /// What it holds, and where that is in the file.
    pub sign: &'a str,
    pub place: Range<usize>,
    /// Kiro's `[ ]*`, or `[ ] 2.1*`.
    pub is_optional: bool,
    pub text: &'a str,
    pub parent: Option<usize>,
    pub heading: Option<usize>,
    /// The line that introduces its list, such as `**Done when:**`.
    pub label: Option<&'a str>,
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Result<Self, Problem> {
        let texts: Vec<&str> = text.split('\n').take(MOST_LINES + 1).collect();
        if texts.len() > MOST_LINES {
            let cause = format!("it has checkboxes and more than {MOST_LINES} lines");
            return Err(Problem::new(cause, "split the list").at_line(MOST_LINES));
        }
        // Among brackets, a tick before a bullet's text is an ornament.
        let has_signs =
            texts.iter().filter_map(|line| checkbox(line, true)).any(|found| is_open_sign(found.sign));
        let (mut outline, front) =
            (Self { lines: Vec::new(), headings: Vec::new(), boxes: Vec::new() }, front(&texts));
        let (mut open, mut label, mut quote) = (Vec::<usize>::new(), None::<(&str, usize)>, None::<Quote>);
        let mut next_start = 0;
        for (line, whole) in texts.iter().enumerate() {
            let (start, text, indent) = (next_start, whole.trim_end(), indent(whole));
            next_start += whole.len() + 1;
            let (words, boxes) = (text.trim_start(), &mut outline.boxes);
            let mut role = if line < front {
                Role::Hidden
            } else if let Some(quoted) = &mut quote {
                let role = quoted.role;
                quoted.hides_box |= checkbox(text, false).is_some();
                quote.take_if(|quoted| quoted.is_closed_by(words));
                role
            } else if words.is_empty() {
                Role::Prose
            } else {
                let found = checkbox(text, has_signs);
                let is_wrapped = words.starts_with(char::is_lowercase)
                    && open.last().is_some_and(|&at| boxes[at].end == line);
                let least = if found.is_some() { 2 } else { 1 };
                while open.pop_if(|at| !is_wrapped && indent < boxes[*at].indent + least).is_some() {}
                quote = Quote::opened_by(words, line, !open.is_empty());
                label.take_if(|(_, least)| indent < *least);
                if let Some(quoted) = &quote {
                    quoted.role
                } else if let Some(found) = found {
                    if boxes.len() == MOST_ITEMS {
                        return Err(too_many_items(line + 1));
                    } else if open.len() == DEEPEST {
                        let cause = format!("its boxes are nested more than {DEEPEST} deep");
                        return Err(Problem::new(cause, "indent them less").at_line(line + 1));
                    }
                    let (parent, heading) = (open.last().copied(), outline.headings.len().checked_sub(1));
                    let (place, label) =
                        (start + found.place.start..start + found.place.end, label.map(|(text, _)| text));
                    open.push(boxes.len());
                    boxes.push(Checkbox { line, place, parent, heading, label, ..found });
                    Role::Box(boxes.len() - 1)
                } else if words.starts_with("<!--") && words.ends_with("-->") {
                    Role::Hidden
                } else if !open.is_empty() {
                    Role::Item
                } else if let Some((level, markdown)) = heading(words, texts.get(line + 1).copied()) {
                    let found = box_at_end(text, markdown.trim_start_matches("**"), false).map(|found| {
                        Checkbox { line, place: start + found.place.start..start + found.place.end, ..found }
                    });
                    outline.add_heading(
                        line,
                        level,
                        found.as_ref().map_or(markdown, |found| found.text),
                        found,
                    );
                    label = None;
                    Role::Heading
                } else {
                    label = match bullet(words) {
                        Some((_, rest)) => Some((rest, indent + 2)),
                        None => (words.ends_with(':') || words.ends_with("**")).then_some((words, 0)),
                    };
                    Role::Prose
                }
            };
            if role != Role::Hidden && !words.is_empty() {
                open.iter().for_each(|&at| outline.boxes[at].end = line + 1);
            } else if role == Role::Prose && !open.is_empty() {
                role = Role::Item;
            }
            outline.lines.push(Line { text, role });
        }
        match quote.filter(|quoted| quoted.hides_box) {
            Some(Quote { line, .. }) => {
                let cause = "this code block or comment is never closed, and hides the checkboxes after it";
                Err(Problem::new(cause, "close it").at_line(line + 1))
            }
            None => Ok(outline),
        }
    }

    fn add_heading(&mut self, line: usize, level: usize, markdown: &'a str, checkbox: Option<Checkbox<'a>>) {
        let mut outer =
            std::iter::successors(self.headings.len().checked_sub(1), |&at| self.headings[at].parent);
        let parent = outer.find(|&at| self.headings[at].level < level);
        let checkbox = checkbox.map(|found| Checkbox { heading: parent, ..found });
        self.headings.push(Heading {
            line,
            level,
            markdown,
            text: plain(&one_line(markdown, 200)),
            parent,
            checkbox,
        });
    }

    /// A heading and those around it, from the innermost.
    pub fn path(&self, heading: Option<usize>) -> impl Iterator<Item = &Heading<'a>> {
        let at = |at: Option<usize>| at.map(|at| &self.headings[at]);
        std::iter::successors(at(heading), move |inner| at(inner.parent))
    }

    /// Those in lists, then those in headings.
    pub fn every_box(&self) -> impl Iterator<Item = &Checkbox<'a>> {
        self.boxes.iter().chain(self.headings.iter().flat_map(|heading| &heading.checkbox))
    }

    /// The lines below a heading, with its subsections.
    pub fn section(&self, at: usize) -> Range<usize> {
        let heading = &self.headings[at];
        let next = self.headings[at + 1..].iter().find(|next| next.level <= heading.level);
        heading.line + 1..next.map_or(self.lines.len(), |next| next.line)
    }

    /// A note for each heading whose open box would go unseen, since it is in no task and has no box below it.
    pub fn stray_headings(&self, is_task: &[bool]) -> Vec<(usize, String)> {
        let is_stray = |(at, heading): &(usize, &Heading<'_>)| {
            heading.checkbox.as_ref().is_some_and(|found| found.state(false).is_to_run())
                && !is_task[heading.line]
                && !self.section(*at).any(|line| is_task[line])
        };
        let said = "the box is left alone: this heading is not read as a task";
        self.headings
            .iter()
            .enumerate()
            .filter(is_stray)
            .map(|(_, heading)| (heading.line + 1, said.to_owned()))
            .collect()
    }

    /// These lines without their boxes, so that ticking one changes nothing in it.
    pub fn text(&self, lines: impl IntoIterator<Item = usize>) -> String {
        let mut text = String::new();
        for line in lines.into_iter().map(|at| &self.lines[at]) {
            match line.role {
                Role::Box(at) => {
                    text += &format!("{}- {}\n", " ".repeat(self.boxes[at].indent), self.boxes[at].text)
                }
                Role::Hidden => {}
                _ if line.text.is_empty() && (text.is_empty() || text.ends_with("\n\n")) => {}
                _ => text.extend([line.text, "\n"]),
            }
        }
        text.trim_end().to_owned()
    }
}

impl Checkbox<'_> {
    /// Kiro writes `[-]` as it begins a task. Elsewhere that may as well mean dropped.
    pub fn state(&self, is_kiro: bool) -> State {
        match self.sign.trim() {
            "x" | "X" | "✓" | "✔" | "✅" | "☑" => State::Finished,
            "~" => State::LeftOut("its box says that it is skipped".to_owned()),
            _ if self.is_optional => {
                State::LeftOut("it is optional. To run it, remove the `*` after its box or number".to_owned())
            }
            sign if sign.is_empty() || is_open_sign(sign) => State::Open,
            "/" => State::Begun,
            "-" if is_kiro => State::Begun,
            sign => State::Unclear(format!("its box is `[{}]`", one_line(sign, 4))),
        }
    }

    pub fn tick(&self, letter: &str) -> (Range<usize>, String) {
        let sign = SIGNS.iter().find(|(open, _)| *open == self.sign).map(|(_, ticked)| *ticked);
        (self.place.clone(), sign.unwrap_or(letter).to_owned())
    }
}

/// A fence or a comment that is still open.
struct Quote {
    line: usize,
    role: Role,
    /// The character of a fence, and how many of them.
    fence: Option<(char, usize)>,
    hides_box: bool,
}

impl Quote {
    fn opened_by(words: &str, line: usize, is_in_item: bool) -> Option<Self> {
        if words.starts_with("<!--") && !words.contains("-->") {
            return Some(Self { line, role: Role::Hidden, fence: None, hides_box: false });
        }
        let words = bullet(words).map_or(words, |(_, rest)| rest);
        let mark = words.chars().next().filter(|c| "`~".contains(*c))?;
        let rest = words.trim_start_matches(mark);
        let (length, role) = (words.len() - rest.len(), if is_in_item { Role::Item } else { Role::Code });
        (length >= 3 && !rest.contains(mark)).then_some(Self {
            line,
            role,
            fence: Some((mark, length)),
            hides_box: false,
        })
    }

    fn is_closed_by(&self, words: &str) -> bool {
        match self.fence {
            Some((mark, length)) => words.len() >= length && words.chars().all(|c| c == mark),
            None => words.contains("-->"),
        }
    }
}

/// Whether any line looks like a checkbox. It is cheap, for files that are no list.
pub fn has_boxes(text: &str) -> bool {
    let is_box = |found: Checkbox<'_>| !SIGNS.iter().any(|(_, ticked)| *ticked == found.sign);
    let in_heading = |line| box_at_end(line, heading(line, None)?.1.trim_start_matches("**"), false);
    text.lines().any(|line| checkbox(line, true).or_else(|| in_heading(line.trim())).is_some_and(is_box))
}

/// The marker of a list's item, and its text.
pub fn bullet(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start();
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest =
        rest.strip_prefix(if rest.len() < line.len() { &['.', ')'][..] } else { &['-', '*', '+'][..] })?;
    let is_spaced = rest.starts_with(char::is_whitespace) || rest.starts_with('[');
    is_spaced.then(|| (&line[..line.len() - rest.len()], rest.trim_start()))
}

/// Its place is in the line, and it knows nothing of the lines around it.
fn checkbox(line: &str, takes_signs: bool) -> Option<Checkbox<'_>> {
    let (marker, rest) = bullet(line)?;
    Some(Checkbox { is_ordered: marker.len() > 1, ..box_at_end(line, rest, takes_signs)? })
}

/// The box that opens `rest`, with which `line` ends.
fn box_at_end<'a>(line: &'a str, rest: &'a str, takes_signs: bool) -> Option<Checkbox<'a>> {
    let at = line.len() - rest.len();
    let (sign, at, after) = match rest.strip_prefix('[') {
        Some(rest) => {
            let (sign, after) = rest.split_once(']')?;
            let held = sign.trim().trim_end_matches('\u{fe0f}');
            // `[P]` and `[1]` open notes, and `[x](…)` is a link.
            let is_note = held.contains(|c: char| c.is_alphanumeric() && !"xX".contains(c));
            let is_box = sign.len() <= 6 && held.chars().count() <= 1 && !is_note && !after.starts_with('(');
            is_box.then_some((sign.trim_end_matches('\u{fe0f}'), at + 1, after))?
        }
        None => {
            let mut signs = SIGNS.iter().flat_map(|(open, ticked)| [open, ticked]).filter(|_| takes_signs);
            let (sign, after) = rest.split_at(signs.find(|sign| rest.starts_with(**sign))?.len());
            (sign, at, after.trim_start_matches('\u{fe0f}'))
        }
    };
    let optional = after.strip_prefix("* ").or(after.strip_prefix("\\* "));
    let number = after.split_whitespace().next().and_then(|word| word.strip_suffix('*'));
    let is_starred = number.is_some_and(|number| {
        number.starts_with(|c: char| c.is_ascii_digit())
            && number.contains('.')
            && number.chars().all(|c| c.is_ascii_alphanumeric() || ".\\".contains(c))
    });
    Some(Checkbox {
        line: 0,
        end: 0,
        indent: indent(line),
        is_ordered: false,
        sign,
        place: at..at + sign.len(),
        is_optional: optional.is_some() || is_starred,
        text: optional.unwrap_or(after).trim(),
        parent: None,
        heading: None,
        label: None,
    })
}

fn is_open_sign(sign: &str) -> bool {
    SIGNS.iter().any(|(open, _)| *open == sign)
}

fn indent(line: &str) -> usize {
    let blanks = line.chars().take_while(|c| c.is_whitespace());
    blanks.fold(0, |column, c| if c == '\t' { column / 4 * 4 + 4 } else { column + 1 })
}

fn heading<'a>(words: &'a str, next: Option<&str>) -> Option<(usize, &'a str)> {
    let rest = words.trim_start_matches('#');
    let level = words.len() - rest.len();
    if (1..=6).contains(&level) && (level > 1 || rest.starts_with(char::is_whitespace)) {
        return Some((level, rest.trim()));
    }
    let rule = next?.trim();
    let level = ['=', '-'].into_iter().position(|mark| rule.len() >= 3 && rule.chars().all(|c| c == mark))?;
    bullet(words).is_none().then_some((level + 1, words))
}

/// How many lines the front matter takes. Tasks between two rules are none.
fn front(lines: &[&str]) -> usize {
    let mut filled = lines.iter().enumerate().filter(|(_, line)| !line.trim().is_empty());
    let is_opened = filled.next().is_some_and(|(_, line)| line.trim_end() == "---");
    let closing = filled.find(|(_, line)| matches!(line.trim_end(), "---" | "...")).filter(|_| is_opened);
    let count = closing.map_or(0, |(at, _)| at + 1);
    if lines[..count].iter().any(|line| line.starts_with("- [")) { 0 } else { count }
}
