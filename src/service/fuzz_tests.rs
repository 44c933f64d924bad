//! Damaged logs, and events that no runner would write.

use std::fs;

use jiff::Timestamp;

use super::brief::{Brief, History};
use super::narration;
use crate::fuzz;
use crate::store::event::{Event, Record};
use crate::store::folder::RunFolder;
use crate::store::log::{Head, LogReader, LogWriter};
use crate::store::view::View;

const EVENTS: &str = include_str!("../../tests/samples/events.jsonl");

fn record(event: Event) -> Record {
    Record { seq: 0, at: Timestamp::UNIX_EPOCH, prev: String::new(), event }
}

#[test]
fn a_damaged_log_is_refused_or_read_as_its_own_beginning_however_it_arrives() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("events.jsonl");
    let mut writer = LogWriter::open(&path, Head::default()).unwrap();
    let events = EVENTS.lines().take(8).map(|line| record(serde_json::from_str(line).unwrap()));
    let written: Vec<Record> = events.map(|record| writer.draft(record.event, record.at).unwrap()).collect();
    let whole = fs::read(&path).unwrap();

    fuzz::cases(|rng| {
        let damaged = fuzz::bytes(&whole, rng);
        let read = |ends: &[usize]| {
            let (mut reader, mut records, mut result) = (LogReader::new(path.clone()), Vec::new(), Ok(()));
            for &end in ends {
                fs::write(&path, &damaged[..end]).unwrap();
                result = reader.read(|record| records.push(record));
            }
            (records, result)
        };
        let (records, result) = read(&[damaged.len()]);
        assert_eq!(read(&[rng.usize(..=damaged.len()), damaged.len()]), (records.clone(), result.clone()));
        // Only the next line vouches for a line. For the last, the run's summary does.
        let vouched = records.len().saturating_sub(1);
        assert_eq!(records[..vouched], written[..vouched]);
        let lines = damaged.split_inclusive(|&byte| byte == b'\n').count();
        match result {
            Ok(()) => assert!(lines <= records.len() + 1),
            Err(problems) => {
                assert!(problems.0[0].line.is_some_and(|line| (1..=lines.max(1)).contains(&line)))
            }
        }
    });
}

#[test]
fn any_events_in_any_order_fold_into_a_view_that_can_be_told() {
    fuzz::cases(|rng| {
        let (mut view, mut history) = (View::default(), History::default());
        let events = fuzz::json_lines(EVENTS, rng).into_iter().flat_map(serde_json::from_value);
        for (event, seq) in events.zip(1..) {
            let (record, settled) = (Record { seq, ..record(event) }, view.settled.tokens);
            view.apply(&record);
            history.learn(&record, &view);
            assert!(settled <= view.settled.tokens && view.settled.tokens <= view.spend.tokens);
            let (_, words) = narration::words(&record, &view).unwrap_or_default();
            assert!(!words.contains(char::is_control), "{words:?}");
        }
        view.lose_runner();
        let brief = Brief::of(&RunFolder::at("run".into()), &view, &history, view.open_questions());
        assert!(!format!("{}{}", brief.title, brief.summary).contains(char::is_control));
    });
}
