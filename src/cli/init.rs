//! `init`: a settings file to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use super::Exit;
use super::output::say;
use crate::problem::{IoContext, Result};
use crate::settings::PROJECT_FILE;

const TEMPLATE: &str = include_str!("../../assets/bundled/watchdeck.yaml");

pub fn run() -> Result<Exit> {
    let path = Path::new(PROJECT_FILE);
    match File::create_new(path).and_then(|mut file| file.write_all(TEMPLATE.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            say(format!(
                "{PROJECT_FILE} exists already and was left as it is. `watchdeck doctor` checks it."
            ));
        }
        written => {
            written.doing("write", path)?;
            say(format!(
                "Wrote {PROJECT_FILE}. Name your agents in it, then check them with `watchdeck doctor`."
            ));
        }
    }
    Ok(Exit::Done)
}
