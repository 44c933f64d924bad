//! `clean`: which worktrees were removed, and which stay.

use super::Exit;
use super::output::{self, say};
use crate::service::Cleaned;

pub fn show(cleaned: &Cleaned, json: bool) -> Exit {
    if json {
        output::json(cleaned);
    } else if cleaned.removed.is_empty() && cleaned.kept.is_empty() {
        say("There is no worktree to remove.");
    } else {
        cleaned.removed.iter().for_each(|path| say(format!("removed {path}")));
        cleaned.kept.iter().for_each(|kept| say(format!("kept    {}: {}", kept.path, kept.reason)));
        say("Work that has not landed stays on its branch: see `git branch --list 'watchdeck/*'`.");
    }
    Exit::Done
}
