//! A run's past: the events that an operator cares about, and the view as it was after each.

use jiff::Timestamp;

use super::narration::words;
use crate::problem::Result;
use crate::store::event::Event;
use crate::store::folder::RunFolder;
use crate::store::log::LogReader;
use crate::store::view::View;

/// Past this many copies of the view, or this many steps and facts in all of them, every other one is dropped and
/// they are taken half as often.
const SNAPSHOTS: usize = 16;
const SNAPSHOT_ITEMS: usize = 8_000;

#[derive(Clone, Debug, Default)]
pub struct Moment {
    pub at: Timestamp,
    pub words: String,
    /// The step that the event is about.
    pub step: Option<String>,
}

/// It holds no events: a moment is folded from the log, starting at the nearest snapshot.
#[derive(Debug)]
pub struct Timeline {
    /// The sequence number of each.
    moments: Vec<u64>,
    /// At the end of the log as it was last read.
    end: LogReader,
    /// After every `spacing`th record, starting before the first.
    snapshots: Vec<(LogReader, View)>,
    spacing: u64,
}

impl Timeline {
    pub fn unread(folder: &RunFolder) -> Self {
        let start = LogReader::new(folder.log());
        Self {
            moments: Vec::new(),
            end: start.clone(),
            snapshots: vec![(start, View::default())],
            spacing: 256,
        }
    }

    /// How many moments there are by now.
    pub fn refresh(&mut self) -> Result<usize> {
        let known = self.end.head().seq;
        let mut has_grown = false;
        self.end.clone().read_up_to(known + 1, |_| has_grown = true)?;
        if !has_grown {
            return Ok(self.moments.len());
        }
        let (mut reader, mut view) = self.snapshots[self.snapshots.len() - 1].clone();
        loop {
            let due = (reader.head().seq / self.spacing + 1) * self.spacing;
            reader.read_up_to(due, |record| {
                view.apply(&record);
                self.moments
                    .extend((record.seq > known && words(&record, &view).is_some()).then_some(record.seq));
            })?;
            if reader.head().seq < due {
                self.end = reader;
                return Ok(self.moments.len());
            }
            self.keep_snapshot(&reader, &view);
        }
    }

    fn keep_snapshot(&mut self, reader: &LogReader, view: &View) {
        let size = |view: &View| view.steps.len() + view.facts.len();
        if size(view) <= SNAPSHOT_ITEMS {
            self.snapshots.push((reader.clone(), view.clone()));
        }
        while self.snapshots.len() > SNAPSHOTS
            || self.snapshots.iter().map(|(_, view)| size(view)).sum::<usize>() > SNAPSHOT_ITEMS
        {
            self.spacing *= 2;
            self.snapshots.retain(|(reader, _)| reader.head().seq.is_multiple_of(self.spacing));
        }
    }

    pub fn at(&self, index: usize) -> Result<Option<(Moment, View)>> {
        let Some(&seq) = self.moments.get(index) else { return Ok(None) };
        let nearest =
            self.snapshots.iter().rfind(|(reader, _)| reader.head().seq < seq).unwrap_or(&self.snapshots[0]);
        let ((mut reader, mut view), mut moment) = (nearest.clone(), Moment::default());
        reader.read_up_to(seq, |record| {
            view.apply(&record);
            if record.seq == seq {
                let words = format!("{}{}", verb(&record.event), words(&record, &view).unwrap_or_default().1);
                moment = Moment { at: record.at, words, step: record.event.step().map(str::to_owned) };
            }
        })?;
        Ok(Some((moment, view)))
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
    use crate::store::event::FORMAT;
    use crate::store::log::{Head, LogWriter};

    #[test]
    fn every_moment_is_the_fold_of_its_prefix_however_the_snapshots_were_thinned() {
        let root = tempfile::tempdir().unwrap();
        let folder = RunFolder::at(root.path().to_owned());
        std::fs::create_dir(folder.internal()).unwrap();
        let mut log = LogWriter::open(&folder.log(), Head::default()).unwrap();
        let (title, workflow) = ("t".to_owned(), "w".to_owned());
        let first =
            log.append(Event::Created { format: FORMAT, kind: "test".into(), title, workflow }).unwrap();
        let mut timeline = Timeline { spacing: 2, ..Timeline::unread(&folder) };
        let notes: Vec<String> = (0..200).map(|n| n.to_string()).collect();
        for text in notes.clone() {
            log.draft(Event::Steered { text }, first.at).unwrap();
            timeline.refresh().unwrap();
        }
        assert!(timeline.snapshots.len() <= SNAPSHOTS && timeline.refresh().unwrap() == 201);
        for index in 0..201 {
            assert_eq!(timeline.at(index).unwrap().unwrap().1.steering, notes[..index]);
        }
    }
}
