//! Reading many files of a commit at once, and making a commit with some files exchanged.

use super::git::{Git, items};
use super::repository::Repository;
use crate::problem::{IoContext, Result};
use crate::text::decode;

/// Of one file, and of all that are read together.
const LARGEST_FILE: usize = 8 << 20;
const MOST_BYTES: usize = 64 << 20;

/// A file as a tree holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub(super) mode: String,
    pub object: String,
}

/// One file of a change. A rename is a deletion and an addition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// From the top of the repository.
    pub path: String,
    /// `path` need not be UTF-8.
    pub(super) exact_path: Vec<u8>,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Repository {
    pub async fn changes(&self, commit: &str) -> Result<Vec<Change>> {
        self.changes_between(&format!("{commit}^"), commit).await
    }

    pub async fn changes_between(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        let list =
            self.git().args(["diff-tree", "-r", "-z", "--no-renames", "--raw", from, to]).bytes().await?;
        let change = |[head, path]: &[&[u8]; 2]| {
            let head = decode(head);
            let fields: Vec<&str> = head.trim_start_matches(':').split(' ').collect();
            let side = |at: usize| {
                let entry =
                    Entry { mode: (*fields.get(at)?).to_owned(), object: (*fields.get(at + 2)?).to_owned() };
                (entry.mode != "000000").then_some(entry)
            };
            Change { path: decode(path), exact_path: path.to_vec(), before: side(0), after: side(1) }
        };
        Ok(items(&list).collect::<Vec<_>>().as_chunks().0.iter().map(change).collect())
    }

    pub async fn paths(&self, commit: &str) -> Result<Vec<String>> {
        let list = self.git().args(["ls-tree", "-r", "-z", "--name-only", commit]).bytes().await?;
        Ok(items(&list).map(decode).collect())
    }

    /// The text files of `commit` that hold any of `words`, of which none has a line feed.
    pub async fn paths_with(&self, commit: &str, words: &[&str]) -> Result<Vec<String>> {
        let grep =
            ["grep", "--no-color", "--no-recurse-submodules", "-I", "-l", "-z", "-F", "-f", "-", commit];
        let output = self.git().args(grep).input(words.join("\n")).output().await?;
        let path = |found: &[u8]| decode(found).split_once(':').map(|(_, path)| path.to_owned());
        if output.code > 1 {
            Err(output.failure())
        } else {
            Ok(items(&output.stdout).filter_map(path).collect())
        }
    }

    /// The text of each object, such as `COMMIT:PATH`. `None` if it is too large; empty if it is no file.
    pub async fn texts(&self, objects: &[String]) -> Result<Vec<Option<String>>> {
        let lines = |objects: &mut dyn Iterator<Item = &String>| -> String {
            objects.map(|object| object.replace('\n', " ") + "\n").collect()
        };
        let check = self.git().args(["cat-file", "--batch-check=%(objecttype) %(objectsize)"]);
        let sizes = check.input(lines(&mut objects.iter())).text().await?;
        let mut room = MOST_BYTES;
        let size = |line: &str| {
            let size = line.strip_prefix("blob ").and_then(|size| size.parse().ok()).unwrap_or(0);
            room = room.checked_sub(size).filter(|_| size <= LARGEST_FILE)?;
            Some(size)
        };
        let sizes: Vec<Option<usize>> = sizes.lines().map(size).collect();
        let mut wanted =
            objects.iter().zip(&sizes).filter(|(_, size)| **size > Some(0)).map(|(object, _)| object);
        let bytes = self.git().args(["cat-file", "--batch="]).input(lines(&mut wanted)).bytes().await?;
        let mut rest = &bytes[..];
        let mut text = |size: usize| {
            // Each lies between two line feeds.
            let framed = if size > 0 { rest.split_off(..size + 2) } else { None };
            framed.map_or_else(String::new, |framed| decode(&framed[1..=size]))
        };
        Ok(sizes.into_iter().map(|size| size.map(&mut text)).collect())
    }

    pub async fn store_text(&self, text: &str) -> Result<Entry> {
        let object = self.git().args(["hash-object", "-w", "--stdin"]).input(text).text().await?;
        Ok(Entry { mode: "100644".to_owned(), object })
    }

    /// The tree of `commit` with each of these files as its entry, or else removed.
    pub async fn tree_with(&self, commit: &str, files: &[(&Change, Option<Entry>)]) -> Result<String> {
        let folder = tempfile::tempdir().context("write in", &std::env::temp_dir())?;
        let git = || -> Git {
            let plain = self.git().setting("core.splitIndex=false").setting("core.sparseCheckout=false");
            plain.env("GIT_INDEX_FILE", folder.path().join("index"))
        };
        let line = |(change, entry): &(&Change, Option<Entry>)| {
            let head = match entry {
                Some(Entry { mode, object }) => format!("{mode} {object}\t"),
                None => format!("0 {}\t", "0".repeat(commit.len())),
            };
            [head.as_bytes(), &change.exact_path, b"\0"].concat()
        };
        git().args(["read-tree", commit]).run().await?;
        let lines: Vec<u8> = files.iter().flat_map(line).collect();
        git().args(["update-index", "-z", "--index-info"]).input(lines).run().await?;
        git().args(["write-tree"]).text().await
    }
}
