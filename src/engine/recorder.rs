//! The log and its fold, kept in step. Nothing is acted on before it is recorded here.

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use super::notify;
use super::redact::{learn_task, redacted};
use crate::agents::Secrets;
use crate::problem::{Problem, Result};
use crate::store::event::{Event, Record, State};
use crate::store::folder::RunFolder;
use crate::store::log::{Head, LogReader, LogWriter};
use crate::store::status::Summary;
use crate::store::view::View;

/// Is shown each new record, with the view after it.
pub type Observer = Box<dyn FnMut(&Record, &View)>;

pub struct Recorder {
    folder: RunFolder,
    /// Of the folder, when the log was opened.
    identity: [Option<(u64, u64)>; 2],
    writer: LogWriter,
    view: View,
    is_draft: bool,
    pub observer: Observer,
    /// To the `notify` program, until the run is closed.
    pub notify_sender: Option<UnboundedSender<Value>>,
}

impl Recorder {
    /// For a run that nobody sees yet. Nothing is synced until all of its folder is.
    pub fn create(folder: &RunFolder) -> Result<Self> {
        Ok(Self { is_draft: true, ..Self::after(folder, Head::default(), View::default())? })
    }

    pub fn open(folder: &RunFolder) -> Result<Self> {
        learn_task(folder);
        let (mut reader, mut view) = (LogReader::new(folder.log()), View::default());
        reader.read(|record| view.apply(&record))?;
        Self::after(folder, reader.head().clone(), view)
    }

    fn after(folder: &RunFolder, head: Head, view: View) -> Result<Self> {
        let writer = LogWriter::open(&folder.log(), head)?;
        let (identity, observer) = (folder.identity(), Box::new(|_: &Record, _: &View| {}));
        Ok(Self {
            folder: folder.clone(),
            identity,
            writer,
            view,
            is_draft: false,
            observer,
            notify_sender: None,
        })
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    /// Fails once the log that this writes is no longer the one that the operator would find.
    pub fn ensure_folder(&self) -> Result<()> {
        if self.folder.identity() == self.identity && self.writer.is_at_end() {
            Ok(())
        } else {
            Err(self.gone().into())
        }
    }

    fn gone(&self) -> Problem {
        let next = "if it was moved, resume it there; else start a new run. `git clean -x` spares a `runs_dir` outside the project";
        let cause =
            "the run's folder was deleted, moved or replaced, so the run ended and lands nothing more";
        Problem::new(cause, next).in_file(self.folder.path())
    }

    /// A log that has moved is still written, so that the run can be resumed in its new place.
    pub fn record(&mut self, event: Event) -> Result<()> {
        if !self.writer.is_at_end() {
            return Err(self.gone().into());
        }
        // A replay must be given these as they were. They hold redacted output, or the operator's own plans.
        let is_replayed =
            matches!(event, Event::Acted { .. } | Event::Checkpoint { .. } | Event::Finished(_));
        let event = if is_replayed { event } else { redacted(event) };
        if self.is_draft {
            return self.draft(event, Timestamp::now());
        }
        let record = self.writer.append(event)?;
        self.view.apply(&record);
        (self.observer)(&record, &self.view);
        self.notify(&record);
        Ok(())
    }

    fn notify(&self, record: &Record) {
        if let Some(hook) = &self.notify_sender
            && let Some(message) = notify::message(&self.folder, record, &self.view)
        {
            let _ = hook.send(message);
        }
    }

    /// Takes over an event as it is.
    pub fn draft(&mut self, event: Event, at: Timestamp) -> Result<()> {
        let record = self.writer.draft(event, at)?;
        self.view.apply(&record);
        Ok(())
    }

    pub fn notice(&mut self, text: String) -> Result<()> {
        let text = Secrets::known().hide(&text);
        if self.view.notices.contains(&text) { Ok(()) } else { self.record(Event::Notice { text }) }
    }

    /// A notice from outside the workflow, which leaves a run at rest or closed as it was.
    pub fn notice_outside_workflow(&mut self, text: String) -> Result<()> {
        // The view is ahead of a log that could not be closed.
        if self.view.seq != self.writer.head().seq {
            return Ok(());
        }
        let text = Secrets::known().hide(&text);
        if self.view.notices.contains(&text) {
            Ok(())
        } else {
            self.record_outside_workflow(Event::Notice { text })
        }
    }

    pub fn record_outside_workflow(&mut self, event: Event) -> Result<()> {
        let state = self.view.state;
        self.record(event)?;
        if self.view.closed {
            self.summarise();
        }
        if self.view.state == state { Ok(()) } else { self.record(Event::Idle { state }) }
    }

    pub fn close(&mut self, state: State, reason: Option<String>, message: Option<String>) -> Result<()> {
        let event = redacted(Event::Closed { state, reason, message });
        let closed = self.record(event.clone());
        if closed.is_ok() {
            self.summarise();
        } else {
            // The log cannot tell the operator of this end, so `notify` must.
            let record = Record { seq: self.view.seq + 1, at: Timestamp::now(), prev: String::new(), event };
            self.view.apply(&record);
            self.notify(&record);
        }
        self.notify_sender = None;
        closed
    }

    fn summarise(&self) {
        if self.ensure_folder().is_ok() {
            Summary::write(&self.folder, &self.view, self.writer.head());
        }
    }
}
