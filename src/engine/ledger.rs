//! The log and its fold, kept in step. Nothing is acted on before it is recorded here.

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use super::notify;
use crate::problem::Result;
use crate::store::brief::{Brief, History};
use crate::store::event::{Event, Record, State};
use crate::store::folder::RunFolder;
use crate::store::log::{Head, LogReader, LogWriter};
use crate::store::status::Summary;
use crate::store::view::View;

/// Is shown each new record, with the view after it.
pub type Observer = Box<dyn FnMut(&Record, &View)>;

pub struct Ledger {
    folder: RunFolder,
    writer: LogWriter,
    view: View,
    history: History,
    pub observer: Observer,
    /// To the `notify` program, until the run is closed.
    pub hook: Option<UnboundedSender<Value>>,
}

impl Ledger {
    pub fn create(folder: &RunFolder) -> Result<Self> {
        Self::after(folder, Head::default(), View::default(), History::default())
    }

    pub fn open(folder: &RunFolder) -> Result<Self> {
        let (mut reader, mut view) = (LogReader::new(folder.log()), View::default());
        let mut history = History::default();
        reader.read(|record| {
            view.apply(&record);
            history.learn(&record, &view);
        })?;
        Self::after(folder, reader.head().clone(), view, history)
    }

    fn after(folder: &RunFolder, head: Head, view: View, history: History) -> Result<Self> {
        let writer = LogWriter::open(&folder.log(), head)?;
        Ok(Self { folder: folder.clone(), writer, view, history, observer: Box::new(|_, _| {}), hook: None })
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    pub fn record(&mut self, event: Event) -> Result<()> {
        let record = self.writer.append(event)?;
        self.view.apply(&record);
        self.history.learn(&record, &self.view);
        (self.observer)(&record, &self.view);
        let is_lull = matches!(
            record.event,
            Event::Idle { .. } | Event::Sleeping { .. } | Event::Parked { .. } | Event::Asked(_)
        );
        if is_lull || self.view.closed {
            Brief::of(&self.folder, &self.view, &self.history, self.view.open_questions()).write();
        }
        if let Some(hook) = &self.hook
            && let Some(message) = notify::message(&self.folder, &record, &self.view)
        {
            let _ = hook.send(message);
        }
        Ok(())
    }

    /// For a run that nobody sees yet. The next `record` syncs it.
    pub fn draft(&mut self, event: Event, at: Timestamp) -> Result<()> {
        let record = self.writer.draft(event, at)?;
        self.view.apply(&record);
        self.history.learn(&record, &self.view);
        Ok(())
    }

    pub fn notice(&mut self, text: String) -> Result<()> {
        if self.view.notices.contains(&text) { Ok(()) } else { self.record(Event::Notice { text }) }
    }

    /// A notice from outside the flow, which leaves a run at rest or closed as it was.
    pub fn aside(&mut self, text: String) -> Result<()> {
        let state = self.view.state;
        self.notice(text)?;
        if self.view.closed {
            Summary::write(&self.folder, &self.view, self.writer.head());
        }
        if self.view.state == state { Ok(()) } else { self.record(Event::Idle { state }) }
    }

    pub fn close(&mut self, state: State, reason: Option<String>, message: Option<String>) -> Result<()> {
        let closed = self.record(Event::Closed { state, reason, message });
        self.hook = None;
        closed?;
        Summary::write(&self.folder, &self.view, self.writer.head());
        Ok(())
    }
}
