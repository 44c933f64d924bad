//! Choosing a kind of run, previewing it and starting it.

use ratatui_textarea::{CursorMove, TextArea};

use super::cycle;
use crate::console::actions::Action;
use crate::console::diagram::Diagram;
use crate::console::jobs::Job;
use crate::console::state::launcher::{Choice, FORMS, Field, IN_PLACE_OF_TEXT, Launcher, PLANNED, Plan};
use crate::console::state::{Console, Dialog, Toast};
use crate::console::theme::Role;
use crate::console::view::caret;
use crate::formats::artifact_name::INPUT;
use crate::formats::library::Shelf;
use crate::store::folder::RunFolder;
use crate::text::{decode, inert};

impl Launcher {
    pub fn planned(&mut self, command: &[String], plan: Result<Plan, String>) {
        if command == self.previewed {
            self.diagram = Diagram::of(plan.iter().flat_map(|plan| &plan.stages)).narrowed();
            self.plan = Some(plan);
        }
    }
}

impl Console {
    /// A run that was only looked at must not become the background of the next.
    pub(super) fn open_fresh_launcher(&mut self) {
        self.launcher.options.remove(&Field::From);
        self.launcher
            .options
            .extend(self.runs.selected.iter().map(|run| (Field::About, TextArea::from([run.id()]))));
        self.open_launcher();
    }

    pub(super) fn open_launcher(&mut self) {
        let launcher = &mut self.launcher;
        let named = self.library.names(Shelf::Workflows).into_iter().map(Some);
        launcher.workflows = [None].into_iter().chain(named).collect();
        launcher.workflow = cycle(&launcher.workflows, &launcher.workflow, 0);
        launcher.field = Field::Text;
        self.preview_launch_afresh();
        self.open_dialog(Dialog::Launcher);
    }

    pub(super) fn preview_launch_afresh(&mut self) {
        self.launcher.previewed.clear();
        self.preview_launch();
    }

    /// Stops the selected run, and offers its text as a planned one.
    pub(super) fn replan(&mut self) {
        let Some(run) = self.runs.current().map(|run| run.folder.clone()) else { return };
        let text = match std::fs::read(run.join(INPUT)) {
            Ok(bytes) => inert(&decode(&bytes)),
            Err(error) => return self.toast = Some(Toast::Trouble(format!("cannot read {INPUT}: {error}"))),
        };
        self.jobs.extend(self.offers(Action::Stop).then_some(Job::Stop(run)));
        self.launcher.chosen = FORMS.iter().position(|form| form.name == PLANNED).unwrap_or(0);
        self.launcher.options.remove(&Field::PlanFile);
        // As an edit, so that a draft that was there can be brought back by undoing it.
        self.launcher.input.select_all();
        self.launcher.input.insert_str(text.trim_end());
        self.open_launcher();
    }

    pub(super) fn launch_from_run(&mut self, action: Action) {
        let Some(run) = &self.runs.selected else { return };
        let (name, field) = match action {
            Action::AskAbout => ("ask", Field::About),
            Action::WorkFrom => ("work", Field::From),
            _ => ("plan", Field::From),
        };
        self.launcher.chosen = FORMS.iter().position(|form| form.name == name).unwrap_or(0);
        self.launcher.options.insert(field, TextArea::from([run.id()]));
        self.open_launcher();
    }

    /// The text is left alone while a run is being made from it.
    pub(super) fn edit_input(&mut self, edit: impl FnOnce(&mut TextArea<'static>) -> bool) {
        if !self.launcher.starting && !self.launcher.focus().is_switch() {
            let field = self.launcher.focus();
            // Emptying the plan file brings the text back, which must not take the keyboard.
            self.launcher.field = field;
            let editor = self.launcher.editor_mut(field);
            edit(editor);
            if field != Field::Text && editor.lines().len() > 1 {
                *editor = TextArea::from([editor.lines().concat()]);
                editor.move_cursor(CursorMove::End);
            }
            self.preview_launch();
        }
    }

    pub(super) fn act_in_launcher(&mut self, action: Action) {
        let launcher = &mut self.launcher;
        match action {
            Action::Back => self.dialog = None,
            Action::NextField => launcher.field = cycle(&launcher.fields(), &launcher.focus(), 1),
            Action::Tick if !launcher.starting => {
                launcher.ticked = &launcher.ticked ^ &[launcher.focus()].into()
            }
            Action::NextKind => {
                (launcher.chosen, launcher.field) = ((launcher.chosen + 1) % FORMS.len(), Field::Text)
            }
            Action::PreviousKind => {
                (launcher.chosen, launcher.field) =
                    ((launcher.chosen + FORMS.len() - 1) % FORMS.len(), Field::Text)
            }
            Action::NextWorkflow => launcher.workflow = cycle(&launcher.workflows, &launcher.workflow, 1),
            Action::PreviousWorkflow => {
                launcher.workflow = cycle(&launcher.workflows, &launcher.workflow, -1)
            }
            Action::Launch if !launcher.starting => self.launch(),
            _ => {}
        }
        self.preview_launch();
    }

    pub(super) fn choose_in_launcher(&mut self, choice: Choice) {
        let launcher = &mut self.launcher;
        match choice {
            Choice::Form(index) => (launcher.chosen, launcher.field) = (index, Field::Text),
            Choice::Field(field) => launcher.field = field,
            Choice::Workflow(index) => launcher.workflow = launcher.workflows[index].clone(),
        }
        self.preview_launch();
    }

    fn preview_launch(&mut self) {
        let launcher = &mut self.launcher;
        let (form, focus) = (launcher.form(), launcher.focus());
        let is_carried = form.fields.contains(&Field::From) && !launcher.needs_text();
        let invitation = if is_carried {
            "Leave this empty to carry out that run's result, or say what to do with it."
        } else {
            form.invitation
        };
        for field in form.fields {
            let editor = launcher.editor_mut(*field);
            editor.set_placeholder_text(field.option().map_or(invitation, |(_, unset)| unset));
            editor.set_placeholder_style(self.theme[Role::Muted]);
            editor.set_cursor_line_style(caret::LINE);
            editor.set_cursor_style(caret::style(*field == focus));
        }
        let command = launcher.command();
        if command != launcher.previewed {
            (launcher.plan, launcher.refusal, launcher.previewed) = (None, None, command.clone());
            self.jobs.push(Job::Plan { command });
        }
    }

    fn launch(&mut self) {
        let takes_text = self.launcher.uses_text(self.launcher.form());
        let input = if takes_text { self.launcher.input.lines().join("\n") } else { String::new() };
        if self.launcher.needs_text() && input.trim().is_empty() {
            return self.toast = Some(Toast::News("Write what the agents should work on first".to_owned()));
        }
        (self.launcher.starting, self.launcher.refusal) = (true, None);
        self.jobs.push(Job::Launch { command: self.launcher.command(), input });
    }

    pub(super) fn launched(&mut self, result: Result<RunFolder, String>) {
        self.launcher.starting = false;
        let is_open = self.dialog == Some(Dialog::Launcher);
        match result {
            Ok(run) => {
                if self.launcher.uses_text(self.launcher.form()) {
                    self.launcher.input = Launcher::default().input;
                } else if self.launcher.form().takes_text() {
                    self.launcher.options.retain(|field, _| !IN_PLACE_OF_TEXT.contains(field));
                }
                self.launcher.options.remove(&Field::From);
                // An operator who has moved on is left where they are.
                if is_open {
                    self.dialog = None;
                    self.show_run(run);
                }
            }
            Err(problem) if is_open => self.launcher.refusal = Some(problem),
            Err(problem) => self.toast = Some(Toast::Trouble(problem)),
        }
    }
}
