//! How far a call's output had come at each moment, so that the timeline can show it as it was.
//! Nothing else depends on it, so it is neither synced nor hashed.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::folder::OUTPUT;

/// Beside the output. Each line is a time, and the output's length then.
const FILE: &str = "pace.log";

pub struct Pace {
    path: PathBuf,
    marked_at: Timestamp,
    grew_at: Timestamp,
}

impl Pace {
    pub fn of(call_dir: &Path) -> Self {
        let now = Timestamp::now();
        Self { path: call_dir.join(FILE), marked_at: now, grew_at: now }
    }

    /// The output is about to grow from `length`. At most one line a second is written, so a quick call has none.
    pub fn grows_from(&mut self, length: usize) {
        let now = Timestamp::now();
        if length > 0 && now.duration_since(self.marked_at).as_secs() != 0 {
            let file = File::options().create(true).append(true).open(&self.path);
            let _ =
                file.and_then(|mut file| file.write_all(format!("{} {length}\n", self.grew_at).as_bytes()));
            self.marked_at = now;
        }
        self.grew_at = now;
    }
}

/// It may fall short by a second's output, but never includes what came later.
pub fn length_at(call_dir: &Path, at: Timestamp) -> u64 {
    let whole = || {
        let output = fs::metadata(call_dir.join(OUTPUT)).ok()?;
        Some((Timestamp::try_from(output.modified().ok()?).ok()?, output.len()))
    };
    let marks = fs::read_to_string(call_dir.join(FILE)).unwrap_or_default();
    let marks = marks.lines().filter_map(|line| {
        let (time, length) = line.split_once(' ')?;
        Some((time.parse().ok()?, length.parse().ok()?))
    });
    marks.chain(whole()).filter(|(time, _)| *time <= at).map(|(_, length)| length).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn words_before_a_silence_count_from_when_they_came() {
        let call = tempfile::tempdir().unwrap();
        let ago = |seconds| Timestamp::now() - SignedDuration::from_secs(seconds);
        let mut pace = Pace { marked_at: ago(90), grew_at: ago(60), ..Pace::of(call.path()) };
        pace.grows_from(3);
        fs::write(call.path().join(OUTPUT), "one two").unwrap();
        assert_eq!([90, 30, -30].map(|seconds| length_at(call.path(), ago(seconds))), [0, 3, 7]);
    }
}
