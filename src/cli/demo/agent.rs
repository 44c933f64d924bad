//! The scripted agent: an ordinary `command` agent that reads its words from the demo's script.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use super::scene;
use crate::cli::Exit;
use crate::cli::output::tell;
use crate::problem::{IoContext, Result};

/// About the pace of a fast model.
const PER_WORD: Duration = Duration::from_millis(45);

pub fn reply() -> Result<Exit> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let (run, step) = (variable("WATCHDECK_RUN"), variable("WATCHDECK_STEP"));
    let (words, files) = scene::words_and_files(scene::lines(&run, &step, &variable("WATCHDECK_ROLE")));
    for (path, content) in files {
        let path = path.trim().replace("{run}", &run).replace("{step}", &step);
        write(Path::new(&path), content).context("write", Path::new(&path))?;
        tell(format!("wrote {path}"));
    }
    let pause = if variable("DEMO_PACE") == "live" { PER_WORD } else { Duration::ZERO };
    speak(words, pause).context("write to", Path::new("stdout")).map(|()| Exit::Done)
}

fn write(path: &Path, content: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, format!("{}\n", content.trim_end()))
}

fn speak(words: &str, pause: Duration) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    for word in words.split_inclusive(' ') {
        stdout.write_all(word.as_bytes())?;
        stdout.flush()?;
        std::thread::sleep(pause);
    }
    Ok(())
}
