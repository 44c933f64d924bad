//! A project's runs: making a new folder, listing them, and finding the one that the operator means.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;
use jiff::tz::TimeZone;

use super::disk::sync_tree;
use super::folder::RunFolder;
use super::status::Status;
use crate::problem::{IoContext, ProblemKind, Result, refuse};

const SLUG_LENGTH: std::ops::RangeInclusive<usize> = 10..=20;
const LATEST: &str = ".watchdeck-latest";

#[derive(Clone, Debug)]
pub struct Runs {
    dir: PathBuf,
}

impl Runs {
    /// `dir` must be absolute. It need not exist yet.
    pub fn at(dir: PathBuf) -> Self {
        Self { dir: dir.components().collect() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Has `fill` make a run under a hidden name, syncs it, then names it after the time and `title`.
    /// Nobody ever sees half a run, and one that could not be made leaves nothing behind.
    pub fn create<T>(
        &self,
        title: &str,
        fill: impl FnOnce(&RunFolder) -> Result<T>,
    ) -> Result<(RunFolder, T)> {
        fs::create_dir_all(&self.dir).context("create", &self.dir)?;
        let draft =
            tempfile::Builder::new().prefix(".new-").tempdir_in(&self.dir).context("write in", &self.dir)?;
        let hidden = RunFolder::at(draft.path().to_owned());
        fs::write(hidden.join(".gitignore"), "*\n").context("write in", &self.dir)?;
        fs::create_dir_all(hidden.commands()).context("write in", &self.dir)?;
        // Finding the time zone takes milliseconds, which can pass while the disk syncs.
        let _ = std::thread::Builder::new().spawn(TimeZone::system);
        let filled = fill(&hidden)?;
        sync_tree(hidden.path())?;

        let time = ZonedDateTime::now().strftime("%Y%m%d_%H%M%S").to_string();
        let mut copy = 1;
        let path = loop {
            let path = self.dir.join(format!("{time}_{}", slug(title, copy)));
            // Renaming onto a folder that holds anything fails, so two launches never share a name.
            match fs::rename(draft.path(), &path) {
                Err(_) if path.exists() => copy += 1,
                renamed => break renamed.context("create", &path).map(|()| path)?,
            }
        };
        let _ = draft.keep();
        File::open(&self.dir).and_then(|folder| folder.sync_all()).context("write in", &self.dir)?;
        let folder = RunFolder::at(path.canonicalize().context("open", &path)?);
        // Without it the latest run is told by its time.
        let _ = self.note_latest(&folder);
        Ok((folder, filled))
    }

    /// Only while the names cannot tell: a clock may be set back, and local time goes back every autumn.
    fn note_latest(&self, run: &RunFolder) -> io::Result<()> {
        let (folder, own) = (self.dir.join(LATEST), second(&run.id()));
        if !fs::read_dir(&self.dir)?.flatten().any(|other| second(&other.file_name().to_string_lossy()) > own)
        {
            return fs::remove_dir_all(folder);
        }
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(".gitignore"), "*\n")?;
        fs::write(folder.join("id"), run.id())
    }

    /// Newest first, to the second. Other folders are passed over.
    pub fn list(&self) -> Vec<RunFolder> {
        let mut folders: Vec<RunFolder> =
            self.candidates().filter(|folder| folder.internal().is_dir()).collect();
        folders.sort_unstable_by(|a, b| b.cmp(a));
        folders
    }

    /// All that may be a run, in no order and with none looked into.
    pub fn candidates(&self) -> impl Iterator<Item = RunFolder> {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        shown.map(|entry| RunFolder::at(entry.path()))
    }

    /// The run that `name` means: an id, a unique part of one, or a folder. With no name, the latest.
    pub fn find(&self, name: Option<&str>) -> Result<RunFolder> {
        let Some(name) = name else { return self.latest() };
        // A script's unset variable must not mean whichever run there is.
        if name.is_empty() {
            return refuse("the run's name is empty", "see `watchdeck list`");
        }
        let folders = [PathBuf::from(name), self.dir.join(name)];
        if let Some(path) = folders.iter().find(|path| path.join(".run").is_dir()) {
            return Ok(RunFolder::at(path.canonicalize().context("open", path)?));
        }
        let mut matching: Vec<RunFolder> =
            self.list().into_iter().filter(|run| run.id().contains(name)).collect();
        match matching.len() {
            1 => Ok(matching.remove(0)),
            0 => ProblemKind::NotFound
                .refuse(format!("no run in {} matches `{name}`", self.dir.display()), "see `watchdeck list`"),
            many => {
                let ids: Vec<String> = matching.iter().take(5).map(RunFolder::id).collect();
                refuse(
                    format!("`{name}` matches {many} runs"),
                    format!("name one, such as {}", ids.join(", ")),
                )
            }
        }
    }

    fn latest(&self) -> Result<RunFolder> {
        let noted = fs::read_to_string(self.dir.join(LATEST).join("id")).map(|id| self.dir.join(id));
        if let Some(run) = noted.ok().map(RunFolder::at).filter(|run| run.internal().is_dir()) {
            return Ok(run);
        }
        let folders = self.list();
        let Some(newest) = folders.first() else {
            let next = "start one with `watchdeck run base --prompt \"…\"`, or try `watchdeck demo`";
            return ProblemKind::NotFound.refuse(format!("there is no run in {}", self.dir.display()), next);
        };
        // Names tell the time only to the second, and that of a renamed run not at all.
        let newest_second = folders.iter().find_map(|run| second(&run.id()));
        let rivals = folders.iter().filter(|run| [None, newest_second].contains(&second(&run.id())));
        let latest = rivals.max_by_key(|run| Status::read(run).map(|status| status.created_at).ok());
        Ok(latest.unwrap_or(newest).clone())
    }
}

/// The date and time that a run's name starts with, as a number.
fn second(name: &str) -> Option<u64> {
    let digits: String = name.split('_').take(2).collect();
    digits.parse().ok().filter(|_| digits.len() == 14)
}

/// The start of `title` in lower case with dashes: whole words where they fit, padded where it is short.
fn slug(title: &str, copy: u32) -> String {
    let suffix = if copy > 1 { format!("-{copy}") } else { String::new() };
    let (least, most) = (*SLUG_LENGTH.start(), SLUG_LENGTH.end() - suffix.len());
    let lower = title.to_lowercase();
    let mut slug: Vec<char> = Vec::new();
    for word in lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.len() >= least && slug.len() + 1 + word.chars().count() > most {
            break;
        }
        slug.extend((!slug.is_empty()).then_some('-').into_iter().chain(word.chars()));
    }
    if slug.len() < least {
        let padding = if slug.len() >= least - 4 { "-run" } else { "-agent-run" };
        slug.extend(if slug.is_empty() { "untitled-run" } else { padding }.chars());
    }
    slug.truncate(most);
    slug.into_iter().collect::<String>().trim_end_matches('-').to_owned() + &suffix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_is_ten_to_twenty_characters_of_the_title() {
        assert_eq!(slug("Rust or Go for API servers?", 1), "rust-or-go-for-api");
        assert_eq!(slug("Rust or Go for API servers?", 12), "rust-or-go-for-12");
        assert_eq!(slug("../../etc", 1), "etc-agent-run");
        assert_eq!(slug("🦀", 1), "untitled-run");
        for title in
            ["x", "short one", "选择 Rust 还是 Go", "a pneumonoultramicroscopicsilicovolcanoconiosis"]
        {
            assert!(SLUG_LENGTH.contains(&slug(title, 1).chars().count()), "{title}");
        }
    }
}
