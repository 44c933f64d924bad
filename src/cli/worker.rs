//! `worker`: running other machines' jobs.

use serde_json::json;

use super::Exit;
use super::args::Worker;
use super::output::{self, say};
use crate::problem::Result;
use crate::remote::{self, WorkerSetup};
use crate::service::{Project, block_on, working_folder};
use crate::settings::remote::Temporal;

pub fn run(
    Worker { temporal: address, namespace, queue, tls, api_key_env, slots, name }: Worker,
    json: bool,
) -> Result<Exit> {
    let project = Project::at(working_folder()?)?;
    let log = move |text: &str| match jiff::Timestamp::now() {
        at if json => output::json(&json!({ "at": at, "text": text })),
        at => say(format!("{at:.0} {text}")),
    };
    let setup = WorkerSetup {
        temporal: Temporal { address, namespace, queue, tls, api_key_env },
        slots: slots as usize,
        name,
        folder: project.root().to_owned(),
        settings: project.loaded.settings,
        log: Box::new(log),
    };
    block_on(remote::work(setup)).map(|()| Exit::Done)
}
