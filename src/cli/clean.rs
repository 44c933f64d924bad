//! `clean`: what was removed, and what stays.

use super::Exit;
use super::output::{self, say};
use crate::service::Cleaned;
use crate::text::counted;

pub fn show(cleaned: &Cleaned, json: bool) -> Exit {
    let Cleaned { removed, removed_runs, removed_branches, kept, unreviewed_changes, freed_bytes, dry_run } =
        cleaned;
    if json {
        output::json(cleaned);
    } else if removed.is_empty() && removed_runs.is_empty() && kept.is_empty() {
        say("There is nothing to remove.");
    } else {
        let (verb, frees) = if *dry_run { ("would remove", "That would free") } else { ("removed", "Freed") };
        removed.iter().for_each(|path| say(format!("{verb} {path}")));
        removed_branches.iter().for_each(|branch| say(format!("{verb} the branch {branch}")));
        removed_runs.iter().for_each(|run| say(format!("{verb} the run {run}")));
        kept.iter().for_each(|kept| say(format!("kept    {}: {}", kept.path, kept.reason)));
        if *unreviewed_changes > 0 {
            say(format!(
                "{} in those runs had no review. The commits stay, but `review` cannot act on them.",
                counted(*unreviewed_changes, "change")
            ));
        }
        say(match *freed_bytes {
            bytes @ ..100_000 => format!("{frees} {} kB.", bytes.div_ceil(1000)),
            bytes => format!("{frees} {:.1} MB.", bytes as f64 / 1e6),
        });
        say("Work that has not landed stays on its branch: see `git branch --list 'watchdeck/*'`.");
    }
    Exit::Done
}
