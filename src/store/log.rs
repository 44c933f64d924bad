//! The append-only, hash-chained event log.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::artifacts::sha256;
use super::event::{Event, FORMAT, Record};
use crate::problem::{IoContext, Problem, ProblemKind, Problems, Result};
use crate::text::one_line;

/// In a word, why a log cannot be read.
pub fn fault_label(problems: &Problems) -> &'static str {
    if problems.0.iter().any(|problem| problem.kind == ProblemKind::TooNew) { "too new" } else { "damaged" }
}

/// The end of the last whole line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub bytes: u64,
    pub seq: u64,
    pub hash: String,
}

impl Head {
    fn advance(&mut self, line: &[u8]) {
        self.bytes += line.len() as u64 + 1;
        self.seq += 1;
        self.hash = sha256(line);
    }
}

/// Reads a log from where it last stopped, checking the chain.
#[derive(Clone, Debug)]
pub struct LogReader {
    path: PathBuf,
    head: Head,
}

impl LogReader {
    pub fn new(path: PathBuf) -> Self {
        Self { path, head: Head::default() }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Hands over each new record. A torn last line is left unread: it is being written, or never was.
    pub fn read(&mut self, each: impl FnMut(Record)) -> Result<()> {
        self.read_up_to(u64::MAX, each)
    }

    /// Stops after the record with the sequence number `last`.
    pub fn read_up_to(&mut self, last: u64, mut each: impl FnMut(Record)) -> Result<()> {
        let mut file = File::open(&self.path).context("read", &self.path)?;
        file.seek(SeekFrom::Start(self.head.bytes)).context("read", &self.path)?;
        let mut lines = BufReader::with_capacity(64 * 1024, file);
        let mut buffer = Vec::new();
        while self.head.seq < last {
            buffer.clear();
            lines.read_until(b'\n', &mut buffer).context("read", &self.path)?;
            let Some(line) = buffer.strip_suffix(b"\n") else { break };
            let record = match serde_json::from_slice::<Record>(line) {
                Ok(record) => record,
                Err(error) => {
                    let json = serde_json::from_slice::<Value>(line).ok();
                    let mut next = Vec::new();
                    lines.read_until(b'\n', &mut next).context("read", &self.path)?;
                    match json {
                        None if next.is_empty() => break,
                        None => {}
                        Some(json) => {
                            self.check_format(json["format"].as_u64().filter(|_| self.head.seq == 0))?;
                            self.check_known(line, &json, &next, &error)?;
                        }
                    }
                    return Err(self.damage(self.head.seq + 1, &format!("it is not an event ({error})")));
                }
            };
            self.check(&record)?;
            self.head.advance(line);
            each(record);
        }
        if self.head.seq == 0 { Err(self.damage(1, "it has no events")) } else { Ok(()) }
    }

    fn check(&self, record: &Record) -> Result<()> {
        let line = self.head.seq + 1;
        match (&record.event, line) {
            (Event::Created { format, .. }, 1) => self.check_format(Some(u64::from(*format)))?,
            (_, 1) => return Err(self.damage(1, "it does not say what the run is")),
            _ => {}
        }
        if record.seq != line {
            return Err(self.damage(line, &format!("event {} stands where {line} belongs", record.seq)));
        }
        if record.prev != self.head.hash {
            let cause = format!("it does not match the hash that line {line} holds of it");
            return Err(self.damage(self.head.seq.max(1), &cause));
        }
        Ok(())
    }

    fn check_format(&self, format: Option<u64>) -> Result<()> {
        match format {
            Some(format) if format > u64::from(FORMAT) => {
                let cause = format!("this run has the newer format {format}; this watchdeck reads {FORMAT}");
                Err(self.too_new(cause))
            }
            _ => Ok(()),
        }
    }

    /// Stored types grow within a format. So an unknown word in a line that has its place in the chain is no damage.
    fn check_known(&self, line: &[u8], json: &Value, next: &[u8], error: &serde_json::Error) -> Result<()> {
        let is_chained = json["seq"] == self.head.seq + 1
            && json["prev"] == self.head.hash
            && serde_json::from_slice::<Value>(next).ok().is_none_or(|next| next["prev"] == sha256(line));
        let error = error.to_string();
        match error.strip_prefix("unknown variant `").and_then(|rest| rest.split('`').next()) {
            Some(word) if is_chained => Err(self.too_new(format!(
                "this run needs a newer watchdeck: version {} does not know `{}`",
                env!("CARGO_PKG_VERSION"),
                one_line(word, 60)
            ))),
            _ => Ok(()),
        }
    }

    fn too_new(&self, cause: String) -> Problems {
        Problem::new(cause, "upgrade watchdeck")
            .of_kind(ProblemKind::TooNew)
            .in_file(&self.path)
            .at_line(self.head.seq as usize + 1)
            .into()
    }

    fn damage(&self, line: u64, cause: &str) -> Problems {
        let next = "restore the log from a backup, or start a new run; the artifacts are untouched";
        Problem::new(format!("the log is damaged at line {line}: {cause}"), next)
            .of_kind(ProblemKind::Damaged)
            .in_file(&self.path)
            .at_line(line as usize)
            .into()
    }
}

/// Only the holder of the run's lock has one.
#[derive(Debug)]
pub struct LogWriter {
    path: PathBuf,
    file: File,
    head: Head,
}

impl LogWriter {
    /// Opens the log to write after `head`, dropping a torn line beyond it.
    pub fn open(path: &Path, head: Head) -> Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(path).context("write", path)?;
        file.set_len(head.bytes).context("write", path)?;
        Ok(Self { path: path.to_owned(), file, head })
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Whether the log ends where this left it, and so was not overwritten with a copy.
    pub fn is_at_end(&self) -> bool {
        self.file.metadata().ok().is_none_or(|file| file.len() == self.head.bytes)
    }

    /// Appends the event, and syncs it unless losing it in a power cut would lose nothing.
    pub fn append(&mut self, event: Event) -> Result<Record> {
        // A replay records each of these again, and the next sync takes them along. The engine syncs the end
        // of a step itself, beside the start of the next.
        let needs_sync = !matches!(
            event,
            Event::Started(_)
                | Event::Finished(_)
                | Event::Held(_)
                | Event::Idle { .. }
                | Event::Planned { .. }
                | Event::Told { .. }
                | Event::Result { .. }
        );
        self.write(event, Timestamp::now(), needs_sync)
    }

    /// For a run that nobody sees yet. The next `append` syncs it.
    pub fn draft(&mut self, event: Event, at: Timestamp) -> Result<Record> {
        self.write(event, at, false)
    }

    fn write(&mut self, event: Event, at: Timestamp, needs_sync: bool) -> Result<Record> {
        let record = Record { seq: self.head.seq + 1, at, prev: self.head.hash.clone(), event };
        let mut line = serde_json::to_vec(&record).expect("events have only text keys");
        line.push(b'\n');

        let written =
            self.file.write_all(&line).and_then(|()| if needs_sync { self.file.sync_data() } else { Ok(()) });
        if written.is_err() {
            // Half a line with a later one after it would be damage; as the last line it is merely torn.
            let _ = self.file.set_len(self.head.bytes);
        }
        written.context("write", &self.path)?;
        self.head.advance(&line[..line.len() - 1]);
        Ok(record)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn log_of_four() -> (tempfile::TempDir, PathBuf, String) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("events.jsonl");
        let mut writer = LogWriter::open(&path, Head::default()).unwrap();
        let (title, workflow) = ("t".to_owned(), "w".to_owned());
        writer.append(Event::Created { format: FORMAT, kind: "test".into(), title, workflow }).unwrap();
        for text in ["one", "two", "three"] {
            writer.append(Event::Notice { text: text.to_owned() }).unwrap();
        }
        let text = fs::read_to_string(&path).unwrap();
        (folder, path, text)
    }

    fn read_all(path: &Path) -> Result<Head> {
        let mut reader = LogReader::new(path.to_owned());
        reader.read(|_| {}).map(|()| reader.head().clone())
    }

    #[test]
    fn a_log_cut_at_any_byte_keeps_its_whole_lines_and_can_be_continued() {
        let (_folder, path, text) = log_of_four();
        for cut in text.find('\n').unwrap() + 1..=text.len() {
            fs::write(&path, &text[..cut]).unwrap();
            let whole = text[..cut].matches('\n').count() as u64;
            let head = read_all(&path).unwrap();
            assert_eq!(head.seq, whole);
            LogWriter::open(&path, head).unwrap().append(Event::Idle { state: Default::default() }).unwrap();
            assert_eq!(read_all(&path).unwrap().seq, whole + 1);
        }
    }

    #[test]
    fn damage_names_its_line() {
        let (_folder, path, text) = log_of_four();
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let cases = [
            (text.replace("two", "2wo"), 3),
            ([lines[0], "junk\n", lines[2], lines[3]].concat(), 2),
            ([lines[0], lines[1], lines[3]].concat(), 3),
            (String::new(), 1),
        ];
        for (damaged, line) in cases {
            fs::write(&path, damaged).unwrap();
            assert_eq!(read_all(&path).unwrap_err().0[0].line, Some(line));
        }
    }

    #[test]
    fn a_newer_format_is_refused_even_if_its_first_event_is_unknown() {
        let (_folder, path, text) = log_of_four();
        let newer = text.replace(&format!("\"format\":{FORMAT}"), "\"format\":99");
        for log in [newer.replace("created", "born"), newer] {
            fs::write(&path, log).unwrap();
            assert_eq!(read_all(&path).unwrap_err().0[0].next, "upgrade watchdeck");
        }
    }
}
