//! Where in the selected run's past the operator is, and what may be shown and done there.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use tempfile::TempDir;

use super::Console;
use super::comparison::DIFFERENCE;
use super::runs::Entry;
use crate::console::actions::Action;
use crate::problem::Result;
use crate::service::timeline::{Moment, Timeline};
use crate::store::event::Question;
use crate::store::fact::TaskState;
use crate::store::folder::{PROMPT, RunFolder};
use crate::store::run::Run;
use crate::store::status::Status;
use crate::store::view::{StepState, is_under};

#[derive(Default)]
pub struct Playback {
    /// Read on the first request, and kept while its run stays selected.
    pub timeline: Option<(RunFolder, Arc<Mutex<Timeline>>)>,
    /// The number of the request that is under way. Any other is ignored when it arrives.
    pub awaited: Option<u64>,
    pub requests: u64,
    /// Keys pressed since that request left. They all go into the next one.
    pub moves: Vec<Move>,
    /// The real time, while the console's clock shows the past.
    pub present: Timestamp,
}

/// The selected run as it was.
pub struct Past {
    pub run: Run,
    pub status: Result<Status>,
    pub moment: Moment,
    pub index: usize,
    pub total: usize,
    /// Laid out like the run folder: the output of each running step, as far as it had come. Also, by
    /// hash, the artifacts that are stored as differences.
    pub streams: Option<TempDir>,
}

#[derive(Clone, Copy, Debug)]
pub enum Move {
    Back { is_far: bool },
    Forward { is_far: bool },
    To(usize),
}

impl Move {
    /// `total` is the present. A jump stops at the last event rather than overshoot into it.
    pub fn lead(self, index: usize, total: usize) -> usize {
        let stride = |is_far| if is_far { (total / 10).max(5) } else { 1 };
        match self {
            Self::Back { is_far } => index.saturating_sub(stride(is_far)),
            Self::Forward { .. } if index + 1 >= total => total,
            Self::Forward { is_far } => (index + stride(is_far)).min(total - 1),
            Self::To(index) => index,
        }
    }
}

impl Console {
    /// From the first key on, before the past is on screen.
    pub fn is_in_past(&self) -> bool {
        self.runs.past.is_some() || self.playback.awaited.is_some() || !self.playback.moves.is_empty()
    }

    /// None where the timeline has no say.
    pub(super) fn offers_in_time(&self, action: Action) -> Option<bool> {
        use Action as A;
        let (has_run, is_past) = (self.runs.current().is_some(), self.is_in_past());
        match action {
            A::History => Some(has_run && !is_past),
            A::FarEarlier => Some(has_run),
            A::Earlier | A::Later | A::FarLater | A::Present => Some(is_past),
            A::Pause
            | A::Continue
            | A::Step
            | A::Resume
            | A::Stop
            | A::Replan
            | A::Jump
            | A::Brief
            | A::Steer
            | A::Task
            | A::Review
                if is_past =>
            {
                Some(false)
            }
            // What is on view then is the run's own copy of a file, or no file of the run at all.
            A::Edit if is_past || self.pager().path().is_some_and(|path| path.ends_with(DIFFERENCE)) => {
                Some(false)
            }
            _ => None,
        }
    }

    /// Where the selected run's file `name` is, as of the moment on view. None if no copy from then exists.
    pub fn file_of_run(&self, name: &str) -> Option<PathBuf> {
        let Run { folder, view, .. } = self.runs.current()?;
        if name == super::preview::LIVE_DIFF {
            return self.live_diff.path();
        }
        let is_plan = view.plans.contains_key(name);
        let Some(past) = &self.runs.past else {
            return Some(if is_plan { self.library.project.join(name) } else { folder.join(name) });
        };
        if let Some(artifact) = view.artifacts.get(name) {
            let whole = Some(folder.version(&artifact.file.sha256)).filter(|path| path.exists());
            return whole.or_else(|| Some(past.streams.as_ref()?.path().join(&artifact.file.sha256)));
        }
        let running =
            self.step().filter(|step| step.state == StepState::Running).and_then(|step| step.call());
        if running.is_some_and(|call| is_under(name, &call) && !name.ends_with(PROMPT)) {
            return Some(past.streams.as_ref()?.path().join(name));
        }
        // A gate's output does not record when each part came, so it is not shown while it grew.
        let was_growing = name.starts_with(".run/shell")
            && self.task().is_some_and(|task| matches!(task.state, TaskState::Gating | TaskState::Proving));
        (name.starts_with(".run/") && !was_growing).then(|| folder.join(name))
    }

    /// A run in the list, with the time to tell its age by. Only the selected one goes into the past.
    pub fn listed<'a>(&'a self, entry: &'a Entry) -> (&'a Result<Status>, Timestamp) {
        match &self.runs.past {
            Some(past) if past.run.folder == entry.folder => (&past.status, past.moment.at),
            _ => (&entry.status, self.playback.present),
        }
    }

    /// The open questions of all runs, with those of the selected run as of the moment on view.
    pub fn listed_questions(&self) -> Vec<(&RunFolder, &Question)> {
        let entries = self.runs.entries.iter();
        let statuses = entries.filter_map(|entry| Some((&entry.folder, self.listed(entry).0.as_ref().ok()?)));
        statuses.flat_map(|(run, status)| status.reminders().iter().map(move |asked| (run, asked))).collect()
    }
}
