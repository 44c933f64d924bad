//! Writes what an agent says to the call's folder as it arrives: redacted, bounded and never held whole.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::call::{SEE_ACTIVITY, failure, failure_from};
use super::reasoning::{self, TagFinder};
use super::secrets::{Redactor, Secrets};
use crate::problem::Problem;
use crate::store::event::{Failure, FailureKind};
use crate::store::folder::{ACTIVITY, OUTPUT, REPLY};
use crate::store::pace::Pace;
use crate::text;

pub const LIMIT_MIB: u64 = 256;
const STDERR_KEPT: usize = 2048;
const STDERR_LINES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    /// The agent's answer.
    Text,
    Reasoning,
    Stderr,
}

const CHANNELS: [Channel; 3] = [Channel::Text, Channel::Reasoning, Channel::Stderr];

pub struct Transcript {
    output: LazyFile,
    pace: Pace,
    activity: LazyFile,
    secrets: Secrets,
    redactors: [Redactor; 3],
    received: [u64; 3],
    has_text: bool,
    tags: TagFinder,
    stderr_tail: Vec<u8>,
}

impl Transcript {
    pub fn new(call_dir: &Path, secrets: Secrets) -> Self {
        Self {
            output: LazyFile::at(call_dir.join(OUTPUT)),
            pace: Pace::of(call_dir),
            activity: LazyFile::at(call_dir.join(ACTIVITY)),
            redactors: CHANNELS.map(|_| Redactor::new(&secrets)),
            secrets,
            received: [0; 3],
            has_text: false,
            tags: TagFinder::default(),
            stderr_tail: Vec::new(),
        }
    }

    pub fn write(&mut self, channel: Channel, chunk: &[u8]) -> Result<(), Failure> {
        self.count(channel, chunk.len())?;
        self.store(channel, chunk, false)
    }

    /// Sets the channel's next words apart from its earlier ones.
    pub fn new_paragraph(&mut self, channel: Channel) -> Result<(), Failure> {
        if self.received[channel as usize] == 0 { Ok(()) } else { self.write(channel, b"\n\n") }
    }

    fn count(&mut self, channel: Channel, bytes: usize) -> Result<(), Failure> {
        self.received[channel as usize] += bytes as u64;
        if self.received.iter().sum::<u64>() > LIMIT_MIB << 20 {
            return Err(too_much());
        }
        Ok(())
    }

    /// Adds one line to the activity, such as a tool that was used.
    pub fn note(&mut self, line: &str) -> Result<(), Failure> {
        self.count(Channel::Stderr, line.len())?;
        self.store(Channel::Reasoning, &[], true)?;
        let opening = if self.activity.mid_line { "\n" } else { "" };
        self.activity.append(format!("{opening}{}\n", self.excerpt(line, 240)).as_bytes())
    }

    /// Writes what was held back in case it began a secret.
    pub fn flush(&mut self) -> Result<(), Failure> {
        CHANNELS.into_iter().try_for_each(|channel| self.store(channel, &[], true))
    }

    fn store(&mut self, channel: Channel, chunk: &[u8], last: bool) -> Result<(), Failure> {
        let safe = self.redactors[channel as usize].pass(chunk, last);
        if channel == Channel::Text {
            self.has_text = self.has_text || !String::from_utf8_lossy(&safe).trim().is_empty();
            self.tags.feed(&safe);
            self.pace.grows_from(self.output.length);
            return self.output.append(&safe);
        }
        if channel == Channel::Stderr {
            self.stderr_tail.extend_from_slice(&safe);
            self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_KEPT));
        }
        self.activity.append(&safe)
    }

    /// The file that holds the reply: `final_text` if the agent gave one, or else all of its text, without reasoning.
    pub fn reply(&mut self, final_text: Option<&str>) -> Result<PathBuf, Failure> {
        let answer = match final_text {
            Some(text) => reasoning::strip(text),
            None if self.tags.found => reasoning::strip(&text::decode(&self.output.read()?)),
            None => None,
        };
        let final_text = answer.as_deref().or(final_text);
        if final_text.map_or(!self.has_text, |text| text.trim().is_empty()) {
            let but = if answer.is_some() { " but for its reasoning" } else { "" };
            return Err(failure(
                FailureKind::Transient,
                format!("the agent's reply was empty{but}"),
                SEE_ACTIVITY,
            ));
        }
        match final_text.map(|text| self.secrets.hide(text)) {
            Some(text) if !self.output.holds(text.as_bytes()) => {
                let mut reply = LazyFile::at(self.output.path.with_file_name(REPLY));
                reply.append(text.as_bytes()).map(|()| reply.path)
            }
            _ => Ok(self.output.path.clone()),
        }
    }

    /// `text` as one short line. Secrets go first, since half of one would no longer be found.
    pub fn excerpt(&self, text: &str, width: usize) -> String {
        text::one_line(&self.secrets.hide(text), width)
    }

    /// The bytes that the model produced.
    pub fn generated(&self) -> u64 {
        self.received[Channel::Text as usize] + self.received[Channel::Reasoning as usize]
    }

    pub fn last_stderr_lines(&self) -> Vec<String> {
        let tail = text::inert(&String::from_utf8_lossy(&self.stderr_tail));
        let mut lines: Vec<_> =
            tail.lines().filter(|line| !line.trim().is_empty()).map(String::from).collect();
        lines.split_off(lines.len().saturating_sub(STDERR_LINES))
    }
}

pub fn too_much() -> Failure {
    let cause = format!("the agent's output passed the limit of {LIMIT_MIB} MiB for one attempt");
    failure(FailureKind::Request, cause, "have the agent print less")
}

/// A file that is made when there is something to put in it.
struct LazyFile {
    path: PathBuf,
    file: Option<File>,
    length: usize,
    mid_line: bool,
}

impl LazyFile {
    fn at(path: PathBuf) -> Self {
        Self { path, file: None, length: 0, mid_line: false }
    }

    fn append(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let Some(&end) = bytes.last() else { return Ok(()) };
        self.length += bytes.len();
        self.mid_line = end != b'\n';
        let written = match &mut self.file {
            Some(file) => file.write_all(bytes),
            None => File::create(&self.path).and_then(|file| self.file.insert(file).write_all(bytes)),
        };
        written
            .map_err(|error| failure_from(FailureKind::Transient, Problem::io("write", &self.path, &error)))
    }

    fn read(&self) -> Result<Vec<u8>, Failure> {
        fs::read(&self.path)
            .map_err(|error| failure_from(FailureKind::Transient, Problem::io("read", &self.path, &error)))
    }

    fn holds(&self, bytes: &[u8]) -> bool {
        self.length == bytes.len() && fs::read(&self.path).is_ok_and(|stored| stored == bytes)
    }
}
