//! `init`: settings to start from.

use std::path::Path;

use super::Exit;
use super::output::{self, say};
use crate::problem::Result;
use crate::service;

pub fn run(folder: &Path, json: bool) -> Result<Exit> {
    let done = service::init(folder)?;
    if json {
        output::json(&done);
        return Ok(Exit::Done);
    }
    say(done.headline());
    done.yaml().lines().for_each(|line| say(format!("  {line}")));
    done.notices.iter().for_each(|notice| say(format!("note: {notice}")));
    if done.written {
        let gates =
            if done.gates.is_empty() { "" } else { "`watchdeck doctor --gates` tries the gates, and " };
        say(format!("Next: {gates}`watchdeck doctor` says which agents are ready."));
    }
    Ok(Exit::Done)
}
