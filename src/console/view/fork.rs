//! The dialog that forks a run.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;

use super::caret;
use super::chrome::{Panel, fitted, marked, put_rows};
use super::dialogs::{fate, keys};
use crate::console::actions::{Action, key_of};
use crate::console::glyphs;
use crate::console::layout::{dialog, inside};
use crate::console::reader::wrap::{Row, plain};
use crate::console::state::Console;
use crate::console::state::fork::{Fork, ForkPreview, Text};
use crate::console::theme::{Role, Theme};
use crate::store::view::StepState;
use crate::text::{counted, one_line};

const WIDTH: u16 = 80;
/// How many commits are listed.
const LATEST: usize = 3;

pub fn draw(console: &Console, body: Rect, buffer: &mut Buffer) {
    let (theme, Some(fork)) = (&console.theme, &console.fork) else { return };
    if let Some((input, editor)) =
        fork.chosen_input().zip(fork.editor.as_ref()).filter(|_| fork.editing == Some(Text::Input))
    {
        let heading = format!("{} in the fork", one_line(&input.name, 40));
        let inner = Panel::dialog(theme, &heading).remark("the original stays as it is").over(
            body,
            dialog(body, 124, 40),
            buffer,
        );
        return caret::draw_text_area(editor, inner, buffer);
    }
    if fork.editing == Some(Text::Note) {
        let heading = format!("A note for {}", one_line(&fork.role, 40));
        return caret::draw_text_area(
            &fork.note,
            Panel::dialog(theme, &heading).over(body, dialog(body, WIDTH, 10), buffer),
            buffer,
        );
    }
    let width = usize::from(inside(dialog(body, WIDTH, 3)).width);
    let mut about = vec![theme.span(Role::Title, one_line(&console.runs.title(&fork.run), width)).into()];
    about.extend(plain("The fork is a new run. This one stays as it is.", theme[Role::Muted], width));
    about.push(Row::default());
    match &fork.fork_preview {
        Some(fork_preview) => about.extend(outlook(theme, fork_preview, width)),
        None => about.push(theme.span(Role::Muted, "Working out what is kept…").into()),
    }
    let controls = [
        vec![Row::default()],
        choices(console, fork, width),
        keys(theme, &[(Action::Accept, "fork"), (Action::Back, "cancel")]),
    ]
    .concat();
    let heading = format!("Fork from {} ({})", one_line(&fork.role, 24), one_line(&fork.step, 28));
    let state = if fork.is_starting { "starting…" } else { "" };
    let area = dialog(body, WIDTH, about.len() + controls.len() + 2);
    let inner = Panel::dialog(theme, &heading).remark(state).over(body, area, buffer);
    let [above, below] = Layout::vertical([Fill(1), Length(controls.len() as u16)]).areas(inner);
    put_rows(&about, above, buffer);
    put_rows(&controls, below, buffer);
}

fn outlook(theme: &Theme, fork_preview: &ForkPreview, width: usize) -> Vec<Row> {
    let mut rows = [
        fate(theme, StepState::Done, "kept", &fork_preview.kept, width),
        fate(theme, StepState::Retrying, "to run again", &fork_preview.again, width),
        fate(theme, StepState::Pending, "still to run", &fork_preview.to_come, width),
    ]
    .concat();
    let landed = &fork_preview.landed;
    if !landed.is_empty() {
        let latest = if landed.len() > LATEST { ". The latest" } else { "" };
        let what = format!(
            "{} landed, and will be neither undone nor repeated{latest}:",
            counted(landed.len(), "commit")
        );
        rows.extend(marked(theme.span(Role::Attention, glyphs::WARNING), &what, Style::new(), width));
    }
    rows.extend(landed[landed.len().saturating_sub(LATEST)..].iter().map(|(commit, title)| {
        fitted(theme, &[(Role::Accent, format!("  {commit:.10} ")), (Role::Text, title.clone())], width)
    }));
    rows
}

fn choices(console: &Console, fork: &Fork, width: usize) -> Vec<Row> {
    let theme = &console.theme;
    let choice = |action, label: &str, value: &str, remark: &str| -> Row {
        let key = theme.span(
            if console.offers(action) { Role::Brand } else { Role::Muted },
            format!(" {} ", key_of(action)),
        );
        let pieces = [
            (Role::Text, format!(" {label:<7}")),
            (Role::Title, value.to_owned()),
            (Role::Muted, format!("  {remark}")),
        ];
        [key].into_iter().chain(fitted(theme, &pieces, width.saturating_sub(3)).spans).collect()
    };
    let mut rows = vec![match &fork.agent {
        Some(agent) => choice(Action::NextAgent, "Agent", agent, "also for later steps that name no agent"),
        None => {
            let before = fork.agent_before.as_ref().map(|agent| format!("this step had `{agent}`"));
            choice(Action::NextAgent, "Agent", "unchanged", &before.unwrap_or_default())
        }
    }];
    if let Some(input) = fork.chosen_input() {
        let place = format!("{} of {}", fork.input + 1, fork.inputs().len());
        rows.push(choice(Action::NextInput, "Input", &input.name, &place));
        let undo = format!("kept steps do not see it; {} undoes it", key_of(Action::UndoEdit));
        let (value, remark) = match (&input.text, fork.edit()) {
            (None, _) => ("no", "too long for here; use `watchdeck fork --edit`"),
            (_, None) => ("no", "change that input's text for the fork"),
            (_, Some(_)) => ("edited", undo.as_str()),
        };
        rows.push(choice(Action::EditInput, "Edit", value, remark));
    }
    rows.push(match fork.note() {
        Some(note) => choice(Action::ForkNote, "Note", &one_line(&note, width), ""),
        None => choice(Action::ForkNote, "Note", "none", "tell the step what to do differently"),
    });
    let (holds, remark) =
        if fork.holds { ("yes", "it waits before each step") } else { ("no", "it runs without waiting") };
    rows.push(choice(Action::Hold, "Hold", holds, remark));
    rows
}
