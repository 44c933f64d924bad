//! Dialogs that are only text: the help, the brief, the notices, the set-up, and the questions before resuming and stopping.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::chrome::{Panel, marked, put_rows, share, thumb};
use super::{brief, setup};
use crate::console::actions::{Action, Binding, Scope, key_of, table};
use crate::console::glyphs;
use crate::console::layout::{dialog, inside};
use crate::console::outline::tasks::is_left_behind;
use crate::console::reader::wrap::{Row, plain};
use crate::console::state::{Console, Dialog};
use crate::console::theme::{Role, Theme};
use crate::store::folder::RunFolder;
use crate::store::view::{StepState, word};
use crate::text::{counted, one_line};

const HELP_COLUMN: usize = 56;

pub fn draw(console: &Console, body: Rect, buffer: &mut Buffer) {
    let theme = &console.theme;
    let Some((name, rows, area)) = lay_out(console) else { return };
    let inner = Panel::dialog(theme, name).over(body, area, buffer);
    put_rows(&rows[console.dialog_scroll.min(rows.len())..], inner, buffer);
    thumb(theme, share(console.dialog_scroll, rows.len(), usize::from(inner.height)), area, buffer);
}

/// How far the dialog can scroll.
pub fn hidden_rows(console: &Console) -> usize {
    lay_out(console).map_or(0, |(_, rows, area)| rows.len().saturating_sub(usize::from(inside(area).height)))
}

/// The row of the brief that is marked as chosen.
pub fn chosen_row(console: &Console) -> usize {
    let is_chosen = |row: &Row| row.spans.first().is_some_and(|span| span.content == glyphs::ARROW);
    lay_out(console).and_then(|(_, rows, _)| rows.iter().position(is_chosen)).unwrap_or(0)
}

fn lay_out(console: &Console) -> Option<(&'static str, Vec<Row>, Rect)> {
    let (theme, body, kind) = (&console.theme, console.areas.body, console.dialog.as_ref()?);
    let two_columns = *kind == Dialog::Help && usize::from(body.width) >= 2 * HELP_COLUMN + 4;
    let outer = match kind {
        Dialog::Init | Dialog::Gates => 100,
        _ if two_columns || *kind == Dialog::Brief => 2 * HELP_COLUMN as u16 + 4,
        _ => 66,
    };
    let width = usize::from(outer.min(body.width).saturating_sub(4));
    let (name, rows) = match kind {
        Dialog::Launcher | Dialog::Fork | Dialog::Steer(_) | Dialog::Review | Dialog::Citations => {
            return None;
        }
        Dialog::Task { is_entering, .. } => ("This task", task(console, *is_entering, width)),
        Dialog::Help => ("Help", help(theme, two_columns)),
        Dialog::Brief => ("Brief", brief::rows(console, width)),
        Dialog::Init => {
            let next = console
                .offers(Action::CheckGates)
                .then(|| keys(theme, &[(Action::CheckGates, "try the gates")]));
            ("Settings", [setup::init_rows(console, width), next.unwrap_or_default()].concat())
        }
        Dialog::Gates => ("Gates", setup::gates_rows(console, width)),
        Dialog::Notices => {
            let notice = |notice: &String| {
                marked(theme.span(Role::Attention, glyphs::WARNING), notice, Style::new(), width)
            };
            ("Notices", console.notices().iter().flat_map(notice).collect())
        }
        Dialog::Resume(run) => ("Resume this run?", resume(console, run, width)),
        Dialog::Clean => {
            let what = "The worktrees of runs that have ended are removed. Work that has not landed stays, on its branch or in its worktree.";
            let keys = keys(theme, &[(Action::Accept, "remove them"), (Action::Back, "leave them")]);
            ("Clean up?", [plain(what, Style::new(), width), keys].concat())
        }
        Dialog::Stop(run) => {
            let what = "Its agents are ended now. Finished steps are kept, and the run can be resumed later.";
            let keys = keys(theme, &[(Action::Accept, "stop"), (Action::Back, "leave it")]);
            (
                "Stop this run?",
                [name_of(console, run, width), plain(what, Style::new(), width), keys].concat(),
            )
        }
    };
    let area = dialog(body, outer, rows.len() + 2);
    Some((name, rows, area))
}

fn task(console: &Console, is_entering: bool, width: usize) -> Vec<Row> {
    let theme = &console.theme;
    let Some(task) = console.open_task() else {
        return plain("The task has ended.", theme[Role::Muted], width);
    };
    let state = match console.holds_task() {
        _ if is_entering => "Waiting for its worktree…".to_owned(),
        true => "You have taken it over.".to_owned(),
        false => format!("{}, attempt {}", word(task.state), task.attempt.max(1)),
    };
    let offered = console
        .keyed_offers()
        .into_iter()
        .filter(|(_, binding)| binding.scopes == [Scope::Task] && !binding.help.is_empty());
    let choices = offered.filter_map(|(key, binding)| {
        Some(Line::from(vec![
            theme.span(Role::Brand, format!(" {} ", key?)),
            Span::raw(format!(" {}", binding.help)),
        ]))
    });
    let above = [
        theme.span(Role::Title, one_line(&task.title, width)).into(),
        theme.span(Role::Muted, state).into(),
        Row::default(),
    ];
    above.into_iter().chain(choices).collect()
}

fn name_of(console: &Console, run: &RunFolder, width: usize) -> Vec<Row> {
    vec![console.theme.span(Role::Title, one_line(&console.runs.title(run), width)).into(), Row::default()]
}

pub fn keys(theme: &Theme, actions: &[(Action, &str)]) -> Vec<Row> {
    let key = |(action, what): &(Action, &str)| {
        [theme.span(Role::Brand, format!(" {} ", key_of(*action))), Span::raw(format!(" {what}   "))]
    };
    vec![Row::default(), actions.iter().flat_map(key).collect()]
}

/// `2 steps kept: argue-for, argue-against`, or nothing if there are none.
pub fn fate(theme: &Theme, like: StepState, what: &str, roles: &[String], width: usize) -> Vec<Row> {
    if roles.is_empty() {
        return Vec::new();
    }
    let (glyph, role) = glyphs::of_step(like);
    let name = |alike: &[String]| match alike.len() {
        1 => alike[0].clone(),
        times => format!("{} ({times} times)", alike[0]),
    };
    let names: Vec<String> = roles.chunk_by(String::eq).map(name).collect();
    let text = format!("{} {what}: {}", counted(roles.len(), "step"), names.join(", "));
    marked(theme.span(role, glyph), &one_line(&text, width * 3 / 2), Style::new(), width)
}

fn resume(console: &Console, folder: &RunFolder, width: usize) -> Vec<Row> {
    use StepState::{Done, Failed, Held, Interrupted, Open, Pending, Retrying, Running};
    let theme = &console.theme;
    let mut rows = name_of(console, folder, width);
    let groups: [(&[StepState], &str); 3] = [
        (&[Done], "kept"),
        (&[Interrupted, Failed, Retrying, Running], "to run again"),
        (&[Pending, Held, Open], "still to run"),
    ];
    for (states, what) in groups {
        let views = console.runs.followed.get(folder).into_iter().map(|run| &run.view);
        let steps = views.flat_map(|view| {
            view.steps.values().filter(|step| step.state == Done || !is_left_behind(view, step))
        });
        let roles: Vec<String> =
            steps.filter(|step| states.contains(&step.state)).map(|step| step.role.clone()).collect();
        rows.extend(fate(theme, states[0], what, &roles, width));
    }
    rows.extend(keys(
        theme,
        &[(Action::Accept, "resume"), (Action::Step, "run one step"), (Action::Back, "cancel")],
    ));
    rows
}

fn help(theme: &Theme, two_columns: bool) -> Vec<Row> {
    let entry = |binding: &Binding| {
        Line::from(vec![
            theme.span(Role::Accent, format!("{:<17} ", binding.keys.join(" "))),
            Span::raw(binding.help),
        ])
    };
    let group = |(heading, bindings): &(&'static str, &[Binding])| -> Vec<Row> {
        let entries = bindings.iter().filter(|binding| !binding.help.is_empty()).map(entry);
        [theme.span(Role::Heading, *heading).into()].into_iter().chain(entries).collect()
    };
    let column = |groups: &[(&'static str, &[Binding])]| {
        groups.iter().map(group).collect::<Vec<_>>().join(&Row::default())
    };
    if !two_columns {
        return column(table());
    }
    let (left, right) = table().split_at(table().len() / 2);
    let (mut rows, right) = (column(left), column(right));
    rows.resize(rows.len().max(right.len()), Row::default());
    for (row, beside) in rows.iter_mut().zip(right) {
        row.push_span(" ".repeat(HELP_COLUMN.saturating_sub(row.width())));
        row.extend(beside.spans);
    }
    rows
}
