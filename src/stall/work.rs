//! Signs of work that prints nothing: CPU time, and changes to files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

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
    let (mut folders, mut last) = (vec![top.to_owned()], None);
    // Not the time of modification, which unpacking and copying set as they like.
    let changed = |file: &fs::Metadata| Timestamp::new(file.ctime(), file.ctime_nsec() as i32).ok();
    while let Some(folder) = folders.pop() {
        last = last.max(fs::metadata(&folder).ok().as_ref().and_then(changed));
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(_) if entry.file_name() == ".git" => {}
                Ok(file) if file.is_dir() => folders.push(entry.path()),
                Ok(file) => last = last.max(changed(&file)),
                Err(_) => {}
            }
        }
    }
    last
}
