//! Forking a run from a step, steering it with a note, and comparing an edit by hand with the log.

use std::path::PathBuf;

use ratatui_textarea::{CursorMove, TextArea};

use super::cycle;
use crate::console::actions::{Action, key_of};
use crate::console::errands::{Errand, Report};
use crate::console::jobs::Job;
use crate::console::reader::pager::Format;
use crate::console::state::course::{Comparison, DIFFERENCE, Fork};
use crate::console::state::{Console, Dialog, Pane, Toast, editor};
use crate::store::folder::RunFolder;

impl Console {
    pub(super) fn take_report(&mut self, report: Report) {
        match report {
            Report::Read(run, read) => self.take_reading(run, read),
            Report::Briefed(briefing, brief) => self.take_brief(briefing, brief),
            Report::Arrived(trip, past) => self.arrived(trip, past),
            Report::Foreseen { run, step, prospect } => {
                let fork = self.course.fork.as_mut().filter(|fork| fork.run == run && fork.step == step);
                match (fork, prospect) {
                    (Some(fork), Ok(prospect)) => fork.prospect = Some(prospect),
                    (Some(_), Err(problems)) => {
                        self.dialog.take_if(|dialog| *dialog == Dialog::Fork);
                        self.toast = Some(Toast::Trouble(problems.to_string()));
                    }
                    (None, _) => {}
                }
            }
            Report::Forked(result) => self.forked(result),
            Report::Steered(run, result) => {
                self.steered(run, result.map_err(|problems| problems.to_string()))
            }
            Report::Compared(asked, folder) => {
                if let Some((_, known)) =
                    self.course.comparison.as_mut().filter(|(wanted, _)| *wanted == asked)
                {
                    *known = Some(folder);
                }
            }
        }
    }

    pub(super) fn open_fork(&mut self) {
        let Some((run, step)) = self.runs.current().zip(self.step()) else {
            self.focus = Pane::Graph;
            let how = format!("Select the step to fork from, then press {} again", key_of(Action::Fork));
            return self.toast = Some(Toast::News(how));
        };
        let mut names = self.course.agents.clone();
        if names.is_empty() {
            names.extend(run.view.steps.values().filter_map(|step| step.agent.clone()));
            names.sort();
            names.dedup();
        }
        let fresh = Fork {
            run: run.folder.clone(),
            step: step.key.clone(),
            role: step.role.clone(),
            prospect: None,
            agents: [None].into_iter().chain(names.into_iter().map(Some)).collect(),
            agent: None,
            agent_before: step.agent.clone(),
            input: 0,
            editor: None,
            is_editing: false,
            holds: false,
        };
        self.jobs.push(Job::Errand(Errand::Foresee { run: fresh.run.clone(), step: fresh.step.clone() }));
        let earlier = self.course.fork.take().filter(|fork| fork.run == fresh.run && fork.step == fresh.step);
        self.course.fork = earlier.or(Some(fresh));
        self.open_dialog(Dialog::Fork);
    }

    pub(super) fn act_in_fork(&mut self, action: Action) {
        let Some(fork) = &mut self.course.fork else { return };
        match action {
            Action::Back if fork.is_editing => fork.is_editing = false,
            Action::Back => self.dialog = None,
            _ if self.course.is_busy => {}
            Action::NextAgent => fork.agent = cycle(&fork.agents, &fork.agent, 1),
            Action::NextInput => (fork.input, fork.editor) = ((fork.input + 1) % fork.inputs().len(), None),
            Action::UndoEdit => fork.editor = None,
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
                fork.is_editing = true;
            }
            // Not before the operator has seen what it comes to.
            Action::Accept if fork.prospect.is_some() => {
                self.jobs.push(Job::Errand(fork.errand()));
                self.course.is_busy = true;
            }
            _ => {}
        }
    }

    fn forked(&mut self, result: Result<RunFolder, String>) {
        self.course.is_busy = false;
        match result {
            Ok(run) => {
                // An operator who has moved on is left where they are.
                if self.dialog.take_if(|dialog| *dialog == Dialog::Fork).is_some() {
                    self.return_to_present();
                    self.show_run(run);
                }
                self.course.fork = None;
            }
            Err(problem) => self.toast = Some(Toast::Trouble(problem)),
        }
    }

    pub(super) fn open_steering(&mut self) {
        let Some(run) = self.runs.selected.clone() else { return };
        self.course.notes.entry(run.clone()).or_insert_with(|| editor("What should the agents know?"));
        self.open_dialog(Dialog::Steer(run));
    }

    pub(super) fn act_in_steering(&mut self, action: Action) {
        let Some(Dialog::Steer(run)) = &self.dialog else { return };
        let note = self.course.notes.get(run).map(|note| note.lines().join("\n")).unwrap_or_default();
        match action {
            Action::Back => self.dialog = None,
            _ if self.course.is_busy => {}
            _ if note.trim().is_empty() => self.toast = Some(Toast::News("Write the note first".to_owned())),
            _ => {
                self.jobs.push(Job::Errand(Errand::Steer { run: run.clone(), note }));
                self.course.is_busy = true;
            }
        }
    }

    fn steered(&mut self, run: RunFolder, has_runner: Result<bool, String>) {
        self.course.is_busy = false;
        if has_runner.is_ok() {
            self.course.notes.remove(&run);
            self.dialog.take_if(|dialog| *dialog == Dialog::Steer(run));
        }
        self.toast = Some(match has_runner {
            Ok(true) => Toast::News("Your note reaches every step that starts from now on".to_owned()),
            Ok(false) => {
                Toast::News("Your note is kept, and reaches the steps once the run is resumed".to_owned())
            }
            Err(problem) => Toast::Trouble(problem),
        });
    }

    /// The note or the fork's input, unless it is on its way.
    pub(super) fn draft_mut(&mut self) -> Option<&mut TextArea<'static>> {
        match self.dialog.as_ref().filter(|_| !self.course.is_busy)? {
            Dialog::Steer(run) => self.course.notes.get_mut(run),
            _ => self.course.fork.as_mut()?.editor.as_mut(),
        }
    }

    /// The file to show as the open question's evidence: of an edit by hand, the difference that it makes.
    /// None while that is worked out.
    pub(super) fn evidence_file(&mut self) -> Option<(PathBuf, Format)> {
        let (run, question) = self.question()?;
        let found = question.evidence.get(self.inbox.evidence_index)?;
        let whole = (run.join(&found.name), Format::of(&found.name));
        if !question.reason.starts_with("edited:") {
            return Some(whole);
        }
        let logged = self.runs.followed.get(run)?.view.artifacts.get(&found.name)?.file.sha256.clone();
        let wanted = Comparison { run: run.clone(), logged, found: found.clone() };
        match &self.course.comparison {
            Some((asked, known)) if *asked == wanted => Some(
                known
                    .as_ref()?
                    .as_ref()
                    .map_or(whole, |folder| (folder.path().join(DIFFERENCE), Format::Diff)),
            ),
            _ => {
                self.jobs.push(Job::Errand(Errand::Compare(wanted.clone())));
                self.course.comparison = Some((wanted, None));
                None
            }
        }
    }
}

impl Fork {
    fn errand(&self) -> Errand {
        let edit = self.chosen_input().zip(self.edit());
        let mut arguments = vec!["fork".to_owned(), self.run.path().to_string_lossy().into_owned()];
        arguments.extend([format!("--at={}", self.step), "--detach".to_owned()]);
        arguments.extend(self.agent.as_ref().map(|agent| format!("--agent={agent}")));
        arguments.extend(edit.as_ref().map(|(input, _)| format!("--edit={}=-", input.name)));
        arguments.extend(self.holds.then(|| "--step".to_owned()));
        Errand::Fork { arguments, input: edit.map(|(_, text)| text).unwrap_or_default() }
    }
}
