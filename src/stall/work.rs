//! Signs of work that prints nothing: CPU time, and changes to files.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use walkdir::WalkDir;

/// Helpers that only idle, such as language servers, stay under this share of one core.
const WORKING_SHARE: f64 = 0.03;

/// Turns readings of CPU time into whether there was work between them.
#[derive(Default)]
pub struct CpuMeter {
    last: Option<(Duration, Duration)>,
}

impl CpuMeter {
    /// `now`, if there was work since the reading before.
    pub fn worked_at(&mut self, used: Duration, now: Duration) -> Option<Duration> {
        let (used_before, before) = self.last.replace((used, now))?;
        (used.saturating_sub(used_before) > now.saturating_sub(before).mul_f64(WORKING_SHARE)).then_some(now)
    }
}

/// When anything in `top` last changed, git's own files aside. Links are not followed.
pub fn last_change(top: &Path) -> Option<Timestamp> {
    let entries = WalkDir::new(top).into_iter().filter_entry(|entry| entry.file_name() != ".git");
    let files = entries.flatten().flat_map(|entry| entry.metadata());
    // Not the time of modification, which unpacking and copying set as they like.
    files.flat_map(|file| Timestamp::new(file.ctime(), file.ctime_nsec() as i32)).max()
}
