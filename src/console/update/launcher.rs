//! Choosing a workflow, previewing it and starting it.

use ratatui_textarea::TextArea;

use super::cycle;
use crate::console::actions::Action;
use crate::console::diagram::Diagram;
use crate::console::jobs::Job;
use crate::console::state::launcher::{Launcher, Plan};
use crate::console::state::{Console, Dialog, Toast};
use crate::console::theme::Role;
use crate::formats::library::Shelf;
use crate::store::folder::RunFolder;

impl Launcher {
    /// The text is left alone while a run is being made from it.
    pub fn edit(&mut self, edit: impl FnOnce(&mut TextArea<'static>) -> bool) {
        if !self.starting {
            edit(&mut self.input);
        }
    }

    pub fn planned(&mut self, workflow: &str, plan: Result<Plan, String>) {
        if workflow == self.workflow {
            self.diagram = Diagram::of(plan.iter().flat_map(|plan| &plan.stages));
            self.plan = Some(plan);
        }
    }
}

impl Console {
    pub(super) fn open_launcher(&mut self) {
        self.launcher.workflows = self.library.names(Shelf::Workflows).into_iter().collect();
        self.launcher.input.set_placeholder_style(self.theme[Role::Muted]);
        self.choose_workflow(0);
        self.open_dialog(Dialog::Launcher);
    }

    pub(super) fn act_in_launcher(&mut self, action: Action) {
        match action {
            Action::Back => self.dialog = None,
            Action::NextWorkflow => self.choose_workflow(1),
            Action::PreviousWorkflow => self.choose_workflow(-1),
            Action::Launch if !self.launcher.starting => self.launch(),
            _ => {}
        }
    }

    fn choose_workflow(&mut self, by: isize) {
        let launcher = &mut self.launcher;
        if !launcher.workflows.is_empty() {
            launcher.workflow = cycle(&launcher.workflows, &launcher.workflow, by);
        }
        (launcher.plan, launcher.refusal) = (None, None);
        self.jobs.push(Job::Plan { workflow: launcher.workflow.clone() });
    }

    fn launch(&mut self) {
        let input = self.launcher.input.lines().join("\n");
        if input.trim().is_empty() {
            return self.toast = Some(Toast::News("Write what the agents should work on first".to_owned()));
        }
        (self.launcher.starting, self.launcher.refusal) = (true, None);
        self.jobs.push(Job::Launch { workflow: self.launcher.workflow.clone(), input });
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
