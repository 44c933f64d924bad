//! One question, with its evidence and its choices.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::caret;
use super::chrome::{Panel, dotted, fitted, footnote, put, put_rows, say, thumb, title, title_at};
use super::{picker, search};
use crate::console::actions::{Action, Scope, choice_keys, key_in, key_of};
use crate::console::glyphs;
use crate::console::layout::question_parts;
use crate::console::outline::{verdict, votes};
use crate::console::reader::markdown;
use crate::console::reader::wrap::Row;
use crate::console::state::inbox::is_about_plan;
use crate::console::state::{Console, Pane};
use crate::console::theme::{Role, Theme};
use crate::store::event::{Question, QuestionKind};
use crate::store::view::{View, word};
use crate::text::one_line;

const REVIEW_TABS: [&str; 3] = ["Report", "Verdicts", "Changes"];

/// The file that a click on the evidence's upper border asks for: a review's tab, or else the next.
pub fn evidence_at(console: &Console, at: Position) -> Option<usize> {
    let (inbox, (_, question)) = (&console.inbox, console.question()?);
    let [_, pane, _] = question_parts(console.areas.question, inbox.asked.len(), inbox.note_rows());
    let files = question.evidence.len();
    let tab = title_at(pane, REVIEW_TABS.into_iter().take(files), at)
        .filter(|_| question.kind == QuestionKind::Review);
    tab.or((inbox.evidence_index + 1).checked_rem(files).filter(|_| at.y == pane.y))
}

/// What is asked; for a review, with each chief's verdict under the headline.
pub fn asked_rows(console: &Console, question: &Question, width: usize) -> Vec<Row> {
    let theme = &console.theme;
    let (headline, rest) = question.text.split_once('\n').unwrap_or((&question.text, ""));
    // A plan's assumptions and open questions also open its evidence, which they would crowd out.
    let rest = if is_about_plan(question) { rest.split("\n## ").next().unwrap_or(rest) } else { rest };
    // These kinds list in their text what the verdicts and the picker show here.
    let is_listed = matches!(question.kind, QuestionKind::Review | QuestionKind::Selection);
    let rest: String =
        rest.split_inclusive('\n').filter(|line| !(is_listed && line.starts_with("- "))).collect();
    let headline =
        markdown::render(headline, theme, width).into_iter().map(|row| row.patch_style(theme[Role::Title]));
    let rest = markdown::render(&rest, theme, width);
    let between = match console.runs.current().filter(|_| question.kind == QuestionKind::Review) {
        Some(run) => verdicts(theme, &run.view, width),
        None if is_about_plan(question) => Vec::new(),
        None => rest.first().map(|_| Row::default()).into_iter().collect(),
    };
    headline.chain(between).chain(rest).collect()
}

fn verdicts(theme: &Theme, view: &View, width: usize) -> Vec<Row> {
    let votes = votes(view);
    let names = votes.iter().map(|vote| vote.chief.chars().count()).max().unwrap_or(0).min(24);
    let verdicts = votes.iter().map(|vote| {
        let (role, verdict) = verdict(vote);
        let pieces = [
            (role, format!("{} ", if vote.approved { glyphs::DONE } else { glyphs::FAILED })),
            (Role::Title, format!("{:<names$}  ", one_line(&vote.chief, names))),
            (role, format!("{verdict:<13}  ")),
            (Role::Muted, vote.feedback.join(" ")),
        ];
        fitted(theme, &pieces, width)
    });
    verdicts.collect()
}

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, inbox) = (&console.theme, &console.inbox);
    let [asked, evidence, answer] = question_parts(area, inbox.asked.len(), inbox.note_rows());
    let Some((run, question)) = console.question() else {
        let inner = Panel::new(theme, Role::Border, "Question").draw(area, buffer);
        let closed = if inbox.selected.is_some() { "That question is no longer open.\n" } else { "" };
        let next = match console.runs.questions().next() {
            _ if inbox.writing => format!("Press {} to leave the note.", key_in(Scope::Note, Action::Back)),
            Some(_) => format!("A question is waiting. Press {} to read it.", key_of(Action::Open)),
            None => "When a run needs a decision, it is asked here with its evidence.".to_owned(),
        };
        return say(theme, Role::Muted, &format!("{closed}{next}"), inner, buffer);
    };
    let kind = theme.span(Role::Attention, format!("{} {}", glyphs::QUESTION, word(question.kind)));
    let heading = dotted(
        theme,
        [kind, Span::raw(one_line(&console.runs.title(run), usize::from(area.width).saturating_sub(26)))],
    );
    let panel = Panel::new(theme, Role::Border, heading).remark(one_line(&question.id, 8));
    let inner = panel.draw(asked, buffer);
    put_rows(&inbox.asked, inner, buffer);
    if inbox.asked.len() > usize::from(inner.height) {
        let more = theme.span(Role::Attention, "there is more in `watchdeck inbox`");
        footnote(theme, Line::default(), more.into(), asked, buffer);
    }
    if question.options.is_empty() {
        draw_evidence(console, question, evidence, buffer);
    } else {
        picker::draw(console, evidence, buffer);
    }
    draw_answer(console, question, answer, buffer);
}

fn draw_evidence(console: &Console, question: &Question, area: Rect, buffer: &mut Buffer) {
    let (theme, inbox) = (&console.theme, &console.inbox);
    let file = question.evidence.get(inbox.evidence_index);
    let name = theme.span(
        Role::Muted,
        file.map(|file| {
            one_line(file.name.find("/attempt-").map_or(&file.name, |at| &file.name[at + 1..]), 40)
        })
        .unwrap_or_default(),
    );
    let tab = |(index, name): (usize, &'static str)| match index == inbox.evidence_index {
        true => Span::styled(name, theme[Role::Title].underlined()),
        false => theme.span(Role::Muted, name),
    };
    let heading = match (question.kind, question.evidence.len()) {
        (QuestionKind::Review, files @ 2..=3) => {
            dotted(theme, REVIEW_TABS.into_iter().take(files).enumerate().map(tab))
        }
        _ => dotted(theme, [Span::raw("Evidence"), name]),
    };
    let mut panel = Panel::new(theme, Role::Border, heading);
    if question.evidence.len() > 1 {
        let place = format!("{} of {}", inbox.evidence_index + 1, question.evidence.len());
        panel = panel
            .note(theme.span(Role::Accent, format!("{} {place} {}", glyphs::MORE_LEFT, glyphs::MORE_RIGHT)));
    }
    let inner = panel.draw(area, buffer);
    put_rows(&inbox.evidence.rows, inner, buffer);
    search::mark_matches(console, inner, buffer);
    thumb(theme, inbox.evidence.progress, area, buffer);
    if inbox.evidence.progress.is_some_and(|progress| progress < 1.0) {
        let more = theme.span(Role::Muted, format!("{} for more", key_of(Action::PageDown)));
        footnote(theme, Line::default(), more.into(), area, buffer);
    }
    if inbox.evidence.rows.is_empty() {
        let why = if inbox.evidence.path().is_none() && file.is_some() {
            "Comparing…"
        } else if file.is_some() {
            "The file is empty or missing."
        } else {
            "No file comes with this question."
        };
        say(theme, Role::Muted, why, inner, buffer);
    }
}

fn draw_answer(console: &Console, question: &Question, area: Rect, buffer: &mut Buffer) {
    let (theme, inbox) = (&console.theme, &console.inbox);
    let is_ready = inbox.armed && !inbox.writing && !inbox.answering;
    let state = match (inbox.writing, is_ready) {
        (true, _) => "writing the note",
        (_, true) => "press a key",
        _ if console.is_searching() => "end the search first",
        _ if console.palette.is_some() => "",
        _ => "one moment…",
    };
    let panel = Panel::of(console, Pane::Inbox, title(console, Pane::Inbox, "Your answer"));
    let inner = panel.remark(state).draw(area, buffer);
    let choices =
        choice_keys(&question.choices).into_iter().zip(&question.choices).flat_map(|(key, choice)| {
            let (key_role, role) =
                if is_ready { (Role::Brand, Role::Title) } else { (Role::Muted, Role::Muted) };
            [
                theme.span(key_role, format!(" {key} ")),
                theme.span(role, format!(" {}   ", one_line(choice, 24))),
            ]
        });
    put(&choices.collect(), inner, buffer);

    let below = Rect { y: inner.y + 1, height: inner.height.saturating_sub(1), ..inner };
    let hint = match inbox.note().filter(|note| inbox.writing || !note.is_empty()) {
        _ if !question.options.is_empty() => {
            format!("Tick names with {}, then select.", key_of(Action::Tick))
        }
        Some(note) if !below.is_empty() => return caret::draw_text_area(note, below, buffer),
        _ => format!("Press {} first to add a note.", key_of(Action::WriteNote)),
    };
    say(theme, Role::Muted, &hint, below, buffer);
}
