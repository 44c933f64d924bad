//! `init`: a settings file to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use super::Exit;
use super::output::{self, say};
use crate::problem::{IoContext, Result};
use crate::settings::PROJECT_FILE;

const TEMPLATE: &str = include_str!("../../assets/bundled/watchdeck.yaml");

pub fn run(json: bool) -> Result<Exit> {
    let path = Path::new(PROJECT_FILE);
    let is_new = match File::create_new(path).and_then(|mut file| file.write_all(TEMPLATE.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
        written => written.context("write", path).map(|()| true)?,
    };
    match (json, is_new) {
        (true, _) => output::json(&serde_json::json!({ "file": PROJECT_FILE, "written": is_new })),
        (_, true) => {
            say(format!("Wrote {PROJECT_FILE}. Name your agents in it, then run `watchdeck doctor`."))
        }
        (_, false) => say(format!("{PROJECT_FILE} exists already and was left as it is.")),
    }
    Ok(Exit::Done)
}
