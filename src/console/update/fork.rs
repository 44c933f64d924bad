//! Forking a run from a step.

use ratatui_textarea::CursorMove;

use super::cycle;
use crate::console::actions::{Action, key_of};
use crate::console::jobs::Job;
use crate::console::state::fork::{Fork, ForkPreview, Text};
use crate::console::state::{Console, Dialog, Pane, Toast, editor};
use crate::problem::Result;
use crate::store::folder::RunFolder;

impl Console {
    pub(super) fn open_fork(&mut self) {
        let Some((run, step)) = self.runs.current().zip(self.step()) else {
            self.focus = Pane::Graph;
            let how = format!("Select the step to fork from, then press {} again", key_of(Action::Fork));
            return self.toast = Some(Toast::News(how));
        };
        let mut names = self.agents.clone();
        if names.is_empty() {
            names.extend(run.view.steps.values().filter_map(|step| step.agent.clone()));
            names.sort();
            names.dedup();
        }
        let fresh = Fork {
            run: run.folder.clone(),
            step: step.key.clone(),
            role: step.role.clone(),
            fork_preview: None,
            agents: [None].into_iter().chain(names.into_iter().map(Some)).collect(),
            agent: None,
            agent_before: step.agent.clone(),
            input: 0,
            editor: None,
            note: editor("What should it know, or do differently?"),
            editing: None,
            holds: false,
            is_starting: false,
        };
        self.jobs.push(Job::PreviewFork { run: fresh.run.clone(), step: fresh.step.clone() });
        let earlier = self.fork.take().filter(|fork| fork.run == fresh.run && fork.step == fresh.step);
        self.fork = earlier.or(Some(fresh));
        self.open_dialog(Dialog::Fork);
    }

    pub(super) fn fork_previewed(&mut self, run: &RunFolder, step: &str, fork_preview: Result<ForkPreview>) {
        let Some(fork) = self.fork.as_mut().filter(|fork| fork.run == *run && fork.step == step) else {
            return;
        };
        match fork_preview {
            Ok(fork_preview) => fork.fork_preview = Some(fork_preview),
            Err(problems) => {
                self.dialog.take_if(|dialog| *dialog == Dialog::Fork);
                self.toast = Some(Toast::Trouble(problems.to_string()));
            }
        }
    }

    pub(super) fn act_in_fork(&mut self, action: Action) {
        let Some(fork) = &mut self.fork else { return };
        match action {
            Action::Back if fork.editing.is_some() => fork.editing = None,
            Action::Back => self.dialog = None,
            _ if fork.is_starting => {}
            Action::NextAgent => fork.agent = cycle(&fork.agents, &fork.agent, 1),
            Action::NextInput => (fork.input, fork.editor) = ((fork.input + 1) % fork.inputs().len(), None),
            Action::UndoEdit => fork.editor = None,
            Action::ForkNote => fork.editing = Some(Text::Note),
            Action::Hold => fork.holds = !fork.holds,
            Action::EditInput => {
                if fork.editor.is_none() {
                    let mut fresh = editor("");
                    fresh.insert_str(
                        fork.chosen_input().and_then(|input| input.text.as_deref()).unwrap_or(""),
                    );
                    fresh.move_cursor(CursorMove::Jump(0, 0));
                    fork.editor = Some(fresh);
                }
                fork.editing = Some(Text::Input);
            }
            // Not before the operator has seen what it comes to.
            Action::Accept if fork.fork_preview.is_some() => {
                self.jobs.push(fork.job());
                fork.is_starting = true;
            }
            _ => {}
        }
    }

    pub(super) fn forked(&mut self, result: Result<RunFolder, String>) {
        // The operator may have begun another since.
        let started = self.fork.take_if(|fork| fork.is_starting);
        match result {
            Ok(run) => {
                // An operator who has moved on is left where they are.
                if started.is_some() && self.dialog.take_if(|dialog| *dialog == Dialog::Fork).is_some() {
                    self.return_to_present();
                    self.show_run(run);
                }
            }
            Err(problem) => {
                self.fork = self.fork.take().or(started.map(|fork| Fork { is_starting: false, ..fork }));
                self.toast = Some(Toast::Trouble(problem));
            }
        }
    }
}

impl Fork {
    fn job(&self) -> Job {
        let edit = self.chosen_input().zip(self.edit());
        let run = self.run.path().to_string_lossy().into_owned();
        let mut command = vec!["fork".to_owned(), run, format!("--at={}", self.step)];
        command.extend(self.agent.as_ref().map(|agent| format!("--agent={agent}")));
        command.extend(edit.as_ref().map(|(input, _)| format!("--edit={}=-", input.name)));
        command.extend(self.note().map(|note| format!("--note={note}")));
        command.extend(self.holds.then(|| "--step".to_owned()));
        Job::Fork { command, input: edit.map(|(_, text)| text).unwrap_or_default() }
    }
}
