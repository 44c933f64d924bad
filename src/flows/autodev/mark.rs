//! Marks a plan as done, or as reverted. The file is the user's, so only its status value changes.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use memchr::memmem;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};

use super::scan::{Plan, stamps};
use crate::formats::plan::{Document, Standing, Status, read_bytes, standing};
use crate::problem::{IoContext, Problem, Result};
use crate::store::artifacts::replace_file;
use crate::text::encode_like;
use crate::workspace::trailers;

const DONE: &str = "done";
const REVERTED: &str = "reverted";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Marked {
    Done,
    /// It no longer says what was built, and is left as it is.
    ChangedMeanwhile,
    Gone,
}

/// Safe to repeat, from wherever an earlier call was cut short.
pub fn mark_done(project: &Path, plan: &Plan, ready_statuses: &[String]) -> Result<Marked> {
    let path = project.join(&plan.file);
    let done_folder = plan.done_folder.as_ref().map(|folder| project.join(folder));
    let is_same = |document: &Document| stamps(&plan.file, document).contains(&plan.stamp);
    if !path.try_exists().context("read", &path)? {
        let filed =
            done_folder.iter().flat_map(|folder| places(folder, &path).take_while(|place| place.exists()));
        let mut documents = filed.flat_map(|place| Document::new(&place, &read_bytes(&place)?));
        return Ok(if documents.any(|document| is_same(&document)) { Marked::Done } else { Marked::Gone });
    }
    let bytes = read_bytes(&path)?;
    let document = Document::new(&path, &bytes)?;
    if !is_same(&document) {
        return Ok(Marked::ChangedMeanwhile);
    }
    let Some(status) = status_of(&document)? else { return Ok(Marked::ChangedMeanwhile) };
    match standing(&status.word, ready_statuses) {
        Standing::Finished => {}
        Standing::Ready => replace_file(
            &path.canonicalize().context("open", &path)?,
            &with_status(&path, &bytes, &status, DONE)?[..],
        )?,
        _ => return Ok(Marked::ChangedMeanwhile),
    }
    if let Some(folder) = done_folder {
        move_to_done(&path, &folder).context("move a finished plan into", &folder)?;
    }
    Ok(Marked::Done)
}

/// Keeps the plan file with this stamp from running again, and from counting as finished. False if there is none.
pub fn mark_reverted(project: &Path, stamp: &String) -> Result<bool> {
    change_status(project, stamp, |_| true, REVERTED)
}

/// Undoes `mark_reverted`. A plan whose work is not merged is `ready`, until a scan sees that work and marks it done.
pub fn mark_redone(project: &Path, stamp: &String, is_merged: bool) -> Result<bool> {
    change_status(project, stamp, |status| status == REVERTED, if is_merged { DONE } else { "ready" })
}

fn change_status(project: &Path, stamp: &String, applies: fn(&str) -> bool, new: &str) -> Result<bool> {
    let file = trailers::plan_of(stamp);
    let path = project.join(file);
    if !path.is_file() {
        return Ok(false);
    }
    let bytes = read_bytes(&path)?;
    let document = Document::new(&path, &bytes)?;
    let Some(status) = status_of(&document)?
        .filter(|status| applies(status.word.trim()) && stamps(file, &document).contains(stamp))
    else {
        return Ok(false);
    };
    let marked = with_status(&path, &bytes, &status, new)?;
    replace_file(&path.canonicalize().context("open", &path)?, &marked[..]).map(|()| true)
}

fn status_of(document: &Document) -> Result<Option<Status>> {
    let (head, read) = document.read(|_| false);
    read.map(|_| head.status)
}

/// The word may also stand in a comment or another value, so the parser confirms which place is the status.
fn with_status(path: &Path, bytes: &[u8], status: &Status, new: &str) -> Result<Vec<u8>> {
    const MOST_TRIED: usize = 256;
    let [word, replacement] = [&status.word, new].map(|text| encode_like(bytes, text));
    let places = memmem::find_iter(bytes, &word).take(MOST_TRIED);
    let mut edits = places.map(|at| [&bytes[..at], &replacement, &bytes[at + word.len()..]].concat());
    let is_set = |edited: &Vec<u8>| {
        let now = Document::new(path, edited).and_then(|document| status_of(&document));
        matches!(now, Ok(Some(now)) if now.key == status.key && now.word.trim() == new)
    };
    edits.find(is_set).ok_or_else(|| {
        let cause = format!("`{}` is not written out plainly, so it cannot be rewritten", status.key);
        Problem::new(cause, format!("set it to `{new}` yourself")).in_file(path).at_line(status.line).into()
    })
}

/// `NAME.md`, `NAME-2.md` and so on, in `folder`.
fn places(folder: &Path, plan: &Path) -> impl Iterator<Item = PathBuf> {
    (1_u32..).map(move |n| {
        let mut name = OsString::from(plan.file_stem().unwrap_or_default());
        if n > 1 {
            name.push(format!("-{n}"));
        }
        folder.join(name).with_added_extension(plan.extension().unwrap_or_default())
    })
}

fn move_to_done(path: &Path, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let move_to = |place: PathBuf| {
        if path.is_symlink() {
            // A relative link would dangle in another folder.
            symlink(relative_path(&folder.canonicalize()?, &path.canonicalize()?), place)?;
            return fs::remove_file(path);
        }
        Ok(renameat_with(CWD, path, CWD, place, RenameFlags::NOREPLACE)?)
    };
    let is_taken = |moved: &io::Result<()>| {
        moved.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
    };
    places(folder, path).map(move_to).find(|moved| !is_taken(moved)).unwrap_or(Ok(()))
}

fn relative_path(folder: &Path, target: &Path) -> PathBuf {
    let shared = folder.iter().zip(target).take_while(|(a, b)| a == b).count();
    folder.iter().skip(shared).map(|_| "..".as_ref()).chain(target.iter().skip(shared)).collect()
}
