//! Every version of every artifact, by its hash. One that differs little from the one before is stored as that
//! difference, so a file that grows takes space in proportion to its length.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::artifacts::replace_file;
use super::folder::RunFolder;
use crate::problem::Result;

/// A difference must save at least a disk block.
const LEAST_SAVING: usize = 4096;

/// The first line of a difference. The rest of the file replaces all of `base` but its two ends.
#[derive(Serialize, Deserialize)]
struct Delta {
    base: String,
    head: usize,
    tail: usize,
}

/// `earlier` is the hash and the content of the artifact's last version.
pub fn keep(folder: &RunFolder, sha256: &str, content: &[u8], earlier: Option<(&str, &[u8])>) -> Result<()> {
    let Some((base, before)) = earlier.filter(|(base, _)| exists(folder, base)) else {
        return replace_file(&folder.version(sha256), content);
    };
    // Storing it again could make it its own base.
    if exists(folder, sha256) {
        return Ok(());
    }
    let head = match content.starts_with(before) {
        true => before.len(),
        false => before.iter().zip(content).take_while(|(a, b)| a == b).count(),
    };
    let tail =
        before[head..].iter().rev().zip(content[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    if head + tail < LEAST_SAVING {
        return replace_file(&folder.version(sha256), content);
    }
    let line = format!("{}\n", json!(Delta { base: base.to_owned(), head, tail }));
    replace_file(&delta_path(folder, sha256), line.as_bytes().chain(&content[head..content.len() - tail]))
}

pub fn exists(folder: &RunFolder, sha256: &str) -> bool {
    folder.version(sha256).exists() || delta_path(folder, sha256).exists()
}

pub fn open(folder: &RunFolder, sha256: &str) -> io::Result<Box<dyn Read + Send>> {
    let (whole, deltas) = chain(folder, sha256, |_| false)?;
    if deltas.is_empty() {
        return Ok(Box::new(File::open(folder.version(&whole))?));
    }
    let mut content = fs::read(folder.version(&whole))?;
    for (_, Delta { head, tail, .. }, middle) in deltas.into_iter().rev() {
        let end = content.len().checked_sub(tail).filter(|end| head <= *end).ok_or_else(damaged)?;
        content.splice(head..end, middle);
    }
    Ok(Box::new(Cursor::new(content)))
}

pub fn read(folder: &RunFolder, sha256: &str) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    open(folder, sha256)?.read_to_end(&mut content).map(|_| content)
}

/// Gives a fork the version, with those that it rests on.
pub fn share(from: &RunFolder, to: &RunFolder, sha256: &str) -> io::Result<()> {
    let (whole, deltas) = chain(from, sha256, |version| exists(to, version))?;
    let whole = (!exists(to, &whole)).then(|| [from, to].map(|run| run.version(&whole)));
    let deltas = deltas.iter().map(|(version, ..)| [from, to].map(|run| delta_path(run, version)));
    whole.into_iter().chain(deltas).try_for_each(|[from, to]| {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        // A link costs no space, but not every file system has them.
        fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))
    })
}

/// A version's hash, and how it differs from its base.
type Link = (String, Delta, Vec<u8>);

/// The differences that lead back from `sha256` to a version that is stored whole or `is_known`.
fn chain(
    folder: &RunFolder,
    sha256: &str,
    is_known: impl Fn(&str) -> bool,
) -> io::Result<(String, Vec<Link>)> {
    let (mut version, mut links, mut seen) = (sha256.to_owned(), Vec::new(), HashSet::new());
    while !is_known(&version) && !folder.version(&version).exists() {
        let mut line = fs::read(delta_path(folder, &version))?;
        let middle = line.split_off(memchr::memchr(b'\n', &line).ok_or_else(damaged)? + 1);
        let delta: Delta = serde_json::from_slice(&line)?;
        if !seen.insert(version.clone()) {
            return Err(damaged());
        }
        links.push((std::mem::replace(&mut version, delta.base.clone()), delta, middle));
    }
    Ok((version, links))
}

fn delta_path(folder: &RunFolder, sha256: &str) -> PathBuf {
    folder.version(sha256).with_extension("delta")
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a stored difference is damaged")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::artifacts::sha256;

    #[test]
    fn every_version_comes_back_whole_also_in_a_fork_and_takes_little_space() {
        let root = tempfile::tempdir().unwrap();
        let [run, fork] = ["run", "fork"].map(|name| RunFolder::at(root.path().join(name)));
        let (mut random, mut texts) = (fastrand::Rng::with_seed(5), vec![vec![b'a'; 20_000]]);
        keep(&run, &sha256(&texts[0]), &texts[0], None).unwrap();
        for number in 0..60 {
            let before = texts[texts.len() - 1].clone();
            let (mut text, at) = (before.clone(), random.usize(..before.len() - 9));
            match number % 4 {
                0 => text.extend(b"a line\n"),
                1 => drop(text.splice(at..at + 9, [random.u8(..)])),
                2 => text.insert(at, b'a'),
                _ => text = texts[random.usize(..texts.len())].clone(),
            }
            keep(&run, &sha256(&text), &text, Some((&sha256(&before), &before))).unwrap();
            texts.push(text);
        }
        for text in texts.iter().rev() {
            share(&run, &fork, &sha256(text)).unwrap();
            assert!([&run, &fork].iter().all(|folder| read(folder, &sha256(text)).unwrap() == *text));
        }
        let files = fs::read_dir(run.join(".run/versions")).unwrap();
        assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 30_000);
    }
}
