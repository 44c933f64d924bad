//! The scripted agent: an ordinary `command` agent that reads its words from the demo's script.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use super::scene;
use crate::cli::Exit;
use crate::problem::{IoContext, Result};

/// About the pace of a fast model.
const PER_WORD: Duration = Duration::from_millis(45);

pub fn reply() -> Result<Exit> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let words =
        scene::lines(&variable("WATCHDECK_RUN"), &variable("WATCHDECK_STEP"), &variable("WATCHDECK_ROLE"));
    let pause = if variable("DEMO_PACE") == "live" { PER_WORD } else { Duration::ZERO };
    speak(words, pause).doing("write to", Path::new("stdout")).map(|()| Exit::Done)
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
