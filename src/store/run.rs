//! A run as a reader follows it: the log so far, whether its runner lives, and answers on their way.

use super::commands::pending_answers;
use super::event::{Answer, Record};
use super::folder::RunFolder;
use super::lock::has_runner;
use super::log::{Head, LogReader};
use super::view::{Asked, View};
use crate::problem::Result;

#[derive(Clone, Debug)]
pub struct Run {
    pub folder: RunFolder,
    pub view: View,
    pub has_runner: bool,
    /// Given, but not yet taken by a runner.
    pub pending_answers: Vec<Answer>,
    reader: LogReader,
}

impl Run {
    pub fn open(folder: RunFolder) -> Result<Self> {
        let mut run = Self::unread(folder);
        run.refresh()?;
        Ok(run)
    }

    /// A run of which nothing is read until the first refresh.
    pub fn unread(folder: RunFolder) -> Self {
        let reader = LogReader::new(folder.log());
        Self { folder, view: View::default(), has_runner: false, pending_answers: Vec::new(), reader }
    }

    /// Like `unread`, for a reader that needs every task, step and artifact of an endless run.
    pub fn unabridged(folder: RunFolder) -> Self {
        Self { view: View::unabridged(), ..Self::unread(folder) }
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.follow(|_, _| {})
    }

    /// Reads only what is new, and shows `each` every record with the view after it.
    pub fn follow(&mut self, mut each: impl FnMut(&Record, &View)) -> Result<()> {
        // The log is read last: whatever a runner did before it left, or removed a command, is in it.
        self.pending_answers = pending_answers(&self.folder);
        let had_runner = has_runner(&self.folder);
        let view = &mut self.view;
        self.reader.read(|record| {
            view.apply(&record);
            each(&record, view);
        })?;
        self.has_runner = had_runner || has_runner(&self.folder);
        if !self.has_runner {
            self.view.lose_runner();
        }
        Ok(())
    }

    pub fn head(&self) -> &Head {
        self.reader.head()
    }

    /// The questions that still need the operator.
    pub fn open_questions(&self) -> impl Iterator<Item = &Asked> {
        self.view
            .open_questions()
            .filter(|asked| !self.pending_answers.iter().any(|a| a.question == asked.question.id))
    }
}
