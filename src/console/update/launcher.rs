//! Choosing a kind of run, previewing it and starting it.

use ratatui_textarea::TextArea;

use super::cycle;
use crate::console::actions::Action;
use crate::console::diagram::Diagram;
use crate::console::jobs::Job;
use crate::console::state::launcher::{FORMS, Launcher, Plan};
use crate::console::state::{Console, Dialog, Toast};
use crate::console::theme::Role;
use crate::formats::library::Shelf;
use crate::store::folder::RunFolder;

impl Launcher {
    pub fn planned(&mut self, command: &[String], plan: Result<Plan, String>) {
        if command == self.previewed {
            self.diagram = Diagram::of(plan.iter().flat_map(|plan| &plan.stages)).narrowed();
            self.plan = Some(plan);
        }
    }
}

impl Console {
    pub(super) fn open_launcher(&mut self) {
        let launcher = &mut self.launcher;
        let named = self.library.names(Shelf::Workflows).into_iter().map(Some);
        launcher.workflows = [None].into_iter().chain(named).collect();
        launcher.workflow = cycle(&launcher.workflows, &launcher.workflow, 0);
        launcher.input.set_placeholder_style(self.theme[Role::Muted]);
        launcher.previewed.clear();
        self.preview_launch();
        self.open_dialog(Dialog::Launcher);
    }

    /// The text is left alone while a run is being made from it.
    pub(super) fn edit_input(&mut self, edit: impl FnOnce(&mut TextArea<'static>) -> bool) {
        if !self.launcher.starting {
            edit(&mut self.launcher.input);
            self.preview_launch();
        }
    }

    pub(super) fn act_in_launcher(&mut self, action: Action) {
        let launcher = &mut self.launcher;
        match action {
            Action::Back => self.dialog = None,
            Action::NextKind => launcher.chosen = (launcher.chosen + 1) % FORMS.len(),
            Action::PreviousKind => launcher.chosen = (launcher.chosen + FORMS.len() - 1) % FORMS.len(),
            Action::NextWorkflow => launcher.workflow = cycle(&launcher.workflows, &launcher.workflow, 1),
            Action::PreviousWorkflow => {
                launcher.workflow = cycle(&launcher.workflows, &launcher.workflow, -1)
            }
            Action::Launch if !launcher.starting => self.launch(),
            _ => {}
        }
        self.preview_launch();
    }

    fn preview_launch(&mut self) {
        let launcher = &mut self.launcher;
        let command = launcher.command();
        if command != launcher.previewed {
            launcher.input.set_placeholder_text(launcher.form().invitation);
            (launcher.plan, launcher.refusal, launcher.previewed) = (None, None, command.clone());
            self.jobs.push(Job::Plan { command });
        }
    }

    fn launch(&mut self) {
        let input = self.launcher.input.lines().join("\n");
        if input.trim().is_empty() {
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
                self.launcher.input = Launcher::default().input;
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
