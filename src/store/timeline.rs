//! A run's past: the events that an operator cares about, and the view as it was after each.

use jiff::Timestamp;

use super::event::{Event, Record};
use super::folder::RunFolder;
use super::log::LogReader;
use super::narration::words;
use super::view::View;
use crate::problem::Result;

/// Past this many copies of the view, every other one is dropped and they are taken half as often.
const SNAPSHOTS: usize = 16;

#[derive(Clone, Debug)]
pub struct Moment {
    pub at: Timestamp,
    pub words: String,
    /// The step that the event is about.
    pub step: Option<String>,
    /// How many records the log had with this one.
    records: usize,
}

#[derive(Debug)]
pub struct Timeline {
    pub moments: Vec<Moment>,
    reader: LogReader,
    records: Vec<Record>,
    latest: View,
    /// The view before every `spacing`th record.
    snapshots: Vec<View>,
    spacing: usize,
}

impl Timeline {
    pub fn unread(folder: &RunFolder) -> Self {
        Self {
            moments: Vec::new(),
            reader: LogReader::new(folder.log()),
            records: Vec::new(),
            latest: View::default(),
            snapshots: Vec::new(),
            spacing: 256,
        }
    }

    /// Reads only what is new.
    pub fn refresh(&mut self) -> Result<()> {
        self.reader.read(|record| {
            if self.records.len().is_multiple_of(self.spacing) {
                self.snapshots.push(self.latest.clone());
            }
            if self.snapshots.len() > SNAPSHOTS {
                self.snapshots = self.snapshots.drain(..).step_by(2).collect();
                self.spacing *= 2;
            }
            self.latest.apply(&record);
            self.moments.extend(words(&record, &self.latest).map(|(_, words)| Moment {
                at: record.at,
                words: format!("{}{words}", verb(&record.event)),
                step: record.event.step().map(str::to_owned),
                records: self.records.len() + 1,
            }));
            self.records.push(record);
        })
    }

    pub fn view_at(&self, moment: &Moment) -> View {
        let nearest = (moment.records - 1) / self.spacing;
        let mut view = self.snapshots[nearest].clone();
        self.records[nearest * self.spacing..moment.records].iter().for_each(|record| view.apply(record));
        view
    }
}

/// What a line of progress leaves to its mark.
fn verb(event: &Event) -> &'static str {
    match event {
        Event::Created { .. } => "created from ",
        Event::Started(_) => "started ",
        Event::Finished(_) => "finished ",
        Event::AttemptFailed { .. } => "no result: ",
        Event::Asked(_) => "asked ",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::event::{FORMAT, Kind};
    use crate::store::log::{Head, LogWriter};

    #[test]
    fn every_moment_is_the_fold_of_its_prefix_however_the_snapshots_were_thinned() {
        let root = tempfile::tempdir().unwrap();
        let folder = RunFolder::at(root.path().to_owned());
        std::fs::create_dir(folder.internal()).unwrap();
        let mut log = LogWriter::open(&folder.log(), Head::default()).unwrap();
        let (title, workflow) = ("t".to_owned(), "w".to_owned());
        let first =
            log.append(Event::Created { format: FORMAT, kind: Kind::Graph, title, workflow }).unwrap();
        let mut timeline = Timeline { spacing: 2, ..Timeline::unread(&folder) };
        let notes: Vec<String> = (0..200).map(|n| n.to_string()).collect();
        for text in notes.clone() {
            log.draft(Event::Steered { text }, first.at).unwrap();
            timeline.refresh().unwrap();
        }
        assert!(timeline.snapshots.len() <= SNAPSHOTS && timeline.moments.len() == 201);
        for (index, moment) in timeline.moments.iter().enumerate() {
            assert_eq!(timeline.view_at(moment).steering, notes[..index]);
        }
    }
}
