//! The log and its fold, kept in step. Nothing is acted on before it is recorded here.

use crate::problem::Result;
use crate::store::event::{Event, Record, State};
use crate::store::folder::RunFolder;
use crate::store::log::{Head, LogReader, LogWriter};
use crate::store::status::Summary;
use crate::store::view::View;

/// Is shown each new record, with the view after it.
pub type Observer = Box<dyn FnMut(&Record, &View)>;

pub struct Ledger {
    writer: LogWriter,
    view: View,
    pub observer: Observer,
}

impl Ledger {
    pub fn create(folder: &RunFolder) -> Result<Self> {
        Self::after(folder, Head::default(), View::default())
    }

    pub fn open(folder: &RunFolder) -> Result<Self> {
        let (mut reader, mut view) = (LogReader::new(folder.log()), View::default());
        reader.read(|record| view.apply(&record))?;
        Self::after(folder, reader.head().clone(), view)
    }

    fn after(folder: &RunFolder, head: Head, view: View) -> Result<Self> {
        Ok(Self { writer: LogWriter::open(&folder.log(), head)?, view, observer: Box::new(|_, _| {}) })
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    pub fn record(&mut self, event: Event) -> Result<()> {
        let record = self.writer.append(event)?;
        self.view.apply(&record);
        (self.observer)(&record, &self.view);
        Ok(())
    }

    pub fn inherit(&mut self, record: Record) -> Result<()> {
        self.writer.inherit(record).map(|record| self.view.apply(&record))
    }

    pub fn notice(&mut self, text: String) -> Result<()> {
        if self.view.notices.contains(&text) { Ok(()) } else { self.record(Event::Notice { text }) }
    }

    pub fn close(
        &mut self,
        folder: &RunFolder,
        state: State,
        reason: Option<String>,
        message: Option<String>,
    ) -> Result<()> {
        self.record(Event::Closed { state, reason, message })?;
        Summary::write(folder, &self.view, self.writer.head());
        Ok(())
    }
}
