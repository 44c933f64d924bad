//! What a heartbeat says of a running job. Only the latest is kept, so each holds the end of the output.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::store::event::Usage;
use crate::store::folder::{ACTIVITY, OUTPUT};

const STREAMS: [&str; 2] = [OUTPUT, ACTIVITY];
const TAIL_BYTES: u64 = 32 * 1024;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    pub host: String,
    /// Temporal's count, which goes up when the job is redone.
    pub attempt: u32,
    /// Until then the worker may still refuse it.
    pub has_started: bool,
    pub spent: Option<Usage>,
    /// Goes up while it works without printing.
    pub busy: u64,
    /// The agent has asked for more access, which nobody here can grant.
    pub was_denied: bool,
    /// For each stream: where its tail starts, and the tail in hex, since it may start within a character.
    tails: [(u64, String); 2],
}

impl Progress {
    pub fn new(host: String, attempt: u32) -> Self {
        Self { host, attempt, ..Self::default() }
    }

    pub fn read_streams(&mut self, call_dir: &Path) {
        let tail = |name| -> io::Result<(u64, String)> {
            let (mut file, mut bytes) = (File::open(call_dir.join(name))?, Vec::new());
            let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
            file.take(TAIL_BYTES).read_to_end(&mut bytes).map(|_| (start, hex::encode(bytes)))
        };
        self.tails = STREAMS.map(|name| tail(name).unwrap_or_default());
    }

    /// Appends what is new since `before`. The whole streams come with the result.
    pub fn write_streams(&self, before: &Self, call_dir: &Path) -> io::Result<()> {
        let is_same_attempt = self.attempt == before.attempt;
        for ((name, (start, tail)), (earlier_start, earlier)) in
            STREAMS.iter().zip(&self.tails).zip(&before.tails)
        {
            let (path, tail) = (call_dir.join(name), hex::decode(tail).unwrap_or_default());
            let written = if is_same_attempt { earlier_start + earlier.len() as u64 / 2 } else { 0 };
            if !is_same_attempt {
                let _ = fs::remove_file(&path);
            }
            let gap: &[u8] = if *start > written { "\n[…]\n".as_bytes() } else { b"" };
            if let Some(new @ [_, ..]) = tail.get(written.saturating_sub(*start) as usize..) {
                File::options().create(true).append(true).open(path)?.write_all(&[gap, new].concat())?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runner_gets_each_byte_once_and_a_mark_where_heartbeats_were_too_few() {
        let [worker, runner] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let mut before = Progress::default();
        let mut beat = |attempt, output: &str| {
            fs::write(worker.path().join(OUTPUT), output).unwrap();
            let mut now = Progress { attempt, ..Progress::default() };
            now.read_streams(worker.path());
            now.write_streams(&std::mem::replace(&mut before, now.clone()), runner.path()).unwrap();
            fs::read_to_string(runner.path().join(OUTPUT)).unwrap()
        };
        assert_eq!([beat(1, "é"), beat(1, "é"), beat(1, "é ü")], ["é", "é", "é ü"]);
        assert_eq!(
            beat(1, &format!("é ü{}", "x".repeat(40_000))),
            format!("é ü\n[…]\n{}", "x".repeat(32 * 1024))
        );
        assert_eq!(beat(2, "afresh"), "afresh");
    }
}
