//! Which keys work at this moment. The keyboard, the footer and the palette all ask here.

use super::fork::Fork;
use super::{Console, Dialog, Pane};
use crate::console::actions::{Action, Binding, bindings};
use crate::console::outline::result;
use crate::service::control::can_steer;
use crate::store::event::{Decision, State};
use crate::store::fact::TaskState;

impl Console {
    /// Whether the action would do anything now. Its key and its place in the footer depend on that.
    pub fn offers(&self, action: Action) -> bool {
        if let Some(is_offered) = self.offers_in_time(action) {
            return is_offered;
        }
        let (run, fork) = (self.runs.current(), self.fork.as_ref());
        let live = run.filter(|run| run.has_runner);
        let can_resume = run.is_some_and(|run| !run.has_runner && run.view.state != State::Done);
        match action {
            Action::Pause => live.is_some_and(|run| !run.view.paused),
            Action::Continue => live.is_some_and(|run| run.view.paused),
            Action::Resume | Action::Step if self.dialog.is_some() => {
                matches!(self.dialog, Some(Dialog::Resume(_)))
            }
            Action::Resume => can_resume,
            Action::Step => can_resume || self.offers(Action::Continue),
            Action::Stop => {
                live.is_some()
                    || run.is_some_and(|run| {
                        run.view.state != State::Stopped && run.open_questions().next().is_some()
                    })
            }
            Action::Replan => {
                run.is_some_and(|run| run.view.result["path"] == "A" && run.view.state != State::Done)
                    && !self.launcher.starting
            }
            Action::CheckGates => match self.dialog {
                Some(Dialog::Gates) => !self.setup.is_checking(),
                Some(Dialog::Init) => matches!(self.setup.init, Some(Ok(_))),
                _ => self.dialog.is_none(),
            },
            Action::StopGates => self.dialog == Some(Dialog::Gates) && self.setup.stdin.is_some(),
            Action::AskAbout | Action::WorkFrom | Action::PlanFrom => {
                run.is_some_and(|run| {
                    run.view.state == State::Done
                        && (action == Action::AskAbout || result(&run.view).is_some())
                }) && !self.launcher.starting
            }
            Action::Citations => self.citing_steps().next().is_some(),
            Action::Edit | Action::PageDown if self.dialog == Some(Dialog::Citations) => {
                matches!(self.citations.lines, Some(Ok(_)))
            }
            Action::Edit if self.dialog.is_some() => {
                matches!(self.dialog, Some(Dialog::Init | Dialog::Gates)) && !self.setup.is_checking()
            }
            Action::Review if self.dialog.as_ref().is_some_and(|dialog| *dialog != Dialog::Brief) => false,
            Action::Review => run.is_some_and(|run| run.view.landed().any(|task| task.verdict.is_some())),
            Action::AcceptChange => self
                .review
                .change()
                .is_some_and(|change| change.review.is_none() && change.allows(Decision::Accept)),
            Action::Revert => self.review.allows(Decision::Revert),
            Action::Redo => self.review.allows(Decision::Redo),
            Action::FollowUp => self.review.allows(Decision::FollowUp),
            Action::Right if self.dialog == Some(Dialog::Review) => self.review.files.len() > 1,
            Action::PageDown if self.dialog == Some(Dialog::Review) => self.review.text.progress.is_some(),
            Action::Task | Action::SkipTask => self.open_task().is_some(),
            Action::NoteTask => self.open_task().is_some() && !self.holds_task(),
            Action::RetryTask | Action::Shell | Action::TakeOver => {
                self.open_task().is_some_and(|task| task.state != TaskState::Pending)
            }
            Action::HandBack => self.holds_task(),
            Action::NoteTarget => self.steering.task.is_some(),
            Action::Steer => run.is_some_and(can_steer),
            Action::Fork => run.is_some_and(|run| !run.view.steps.is_empty()),
            Action::NextAgent => fork.is_some_and(|fork| fork.agents.len() > 1),
            Action::NextInput => fork.is_some_and(|fork| fork.inputs().len() > 1 && fork.edit().is_none()),
            Action::EditInput => fork.and_then(Fork::chosen_input).is_some_and(|input| input.text.is_some()),
            Action::UndoEdit => fork.is_some_and(|fork| fork.edit().is_some()),
            Action::Unfold => self.graph.entry.as_ref().is_some_and(|entry| !entry.parts.is_empty()),
            Action::Brief => self.runs.selected.is_some(),
            Action::NextEntry => !self.brief_subjects().is_empty(),
            Action::OpenEntry => self.brief.is_some() && self.brief_cursor.is_some(),
            Action::Jump => self.watched_pane().is_some(),
            Action::NextTab if self.watches_panes() => false,
            Action::Notices => !self.notices().is_empty(),
            Action::Follow => run.is_some() && !self.is_following(),
            Action::WriteNote => self.question().is_some() && self.options().is_empty(),
            Action::Tick if self.dialog.is_some() => self.launcher.focus().is_switch(),
            Action::Tick => !self.options().is_empty(),
            Action::NextQuestion => self.runs.questions().nth(1).is_some(),
            Action::NextWorkflow | Action::PreviousWorkflow => self.launcher.form().takes_workflow,
            Action::Inbox
            | Action::Filter
            | Action::NextPane
            | Action::PreviousPane
            | Action::NextTab
            | Action::Zoom => !self.runs.entries.is_empty(),
            Action::Copy if self.focus == Pane::Runs => self.runs.selected.is_some(),
            Action::Search | Action::Copy | Action::Edit => self.shows_text(),
            Action::NextMatch | Action::PreviousMatch | Action::EndSearch => self.is_searching(),
            Action::PageDown if self.dialog.is_some() => self.dialog_overflow > 0,
            Action::PageDown => self.pager().progress.is_some(),
            _ => true,
        }
    }

    /// In the order in which they get a key that they share: a search has the first call.
    fn on_offer(&self) -> Vec<&'static Binding> {
        let mut offered: Vec<_> =
            bindings(self.scope()).filter(|binding| self.offers(binding.action)).collect();
        offered.sort_by_key(|binding| !binding.action.needs_search());
        offered
    }

    pub fn action_for(&self, key: &str) -> Option<Action> {
        self.on_offer().into_iter().find(|binding| binding.keys.contains(&key)).map(|binding| binding.action)
    }

    /// What is on offer, each with the first of its keys that no other action has just now.
    pub fn keyed_offers(&self) -> Vec<(Option<&'static str>, &'static Binding)> {
        let offered = self.on_offer();
        let key = |index: usize| {
            let is_free = |key: &&str| !offered[..index].iter().any(|earlier| earlier.keys.contains(key));
            offered[index].keys.iter().copied().find(is_free)
        };
        offered.iter().enumerate().map(|(index, binding)| (key(index), *binding)).collect()
    }
}
