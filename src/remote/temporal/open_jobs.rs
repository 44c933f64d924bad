//! The ids of a run's jobs that may be under way, on disk, so that they can be cancelled after the runner has died.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::timeout;

use super::server;
use super::worker::Worker;
use crate::problem::{IoContext, Problem, ProblemKind, Result};
use crate::settings::remote::Temporal;
use crate::store::artifacts::{replace_file, sha256};
use crate::store::folder::RunFolder;
use crate::text::counted;

/// A stop is not held up for longer by a server that does not answer.
pub const STOP_WAIT: Duration = Duration::from_secs(3);

fn folder(run: &RunFolder) -> PathBuf {
    run.internal().join("remote-jobs")
}

fn file(run: &RunFolder, id: &str) -> PathBuf {
    folder(run).join(sha256(id.as_bytes())).with_extension("id")
}

pub fn add(run: &RunFolder, id: &str) -> Result<()> {
    replace_file(&file(run, id), id.as_bytes())
}

/// One that stays is only cancelled once more.
pub fn remove(run: &RunFolder, id: &str) {
    let _ = fs::remove_file(file(run, id));
}

/// The results of those that have finished stay, for a resume to collect.
pub async fn cancel_jobs(temporal: &Temporal, run: &RunFolder) -> Result<()> {
    let paths = fs::read_dir(folder(run)).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = paths.filter(|path| path.extension().is_some_and(|ending| ending == "id"));
    let ids: Vec<String> =
        files.map(|path| fs::read_to_string(&path).context("read", &path)).collect::<Result<_, _>>()?;
    if ids.is_empty() {
        return Ok(());
    }
    let cancel_all = async {
        let client = server::connect(temporal, server::RUNNER.to_owned()).await?;
        let cancel = async |id: &String| {
            match client.get_activity_handle(Worker::job, id, None).cancel(Default::default()).await {
                Err(error) if !server::is_over(&error) => return Err(server::failed(temporal, &error).into()),
                _ => remove(run, id),
            }
            Result::<()>::Ok(())
        };
        try_join_all(ids.iter().map(cancel)).await
    };
    let cause = match timeout(STOP_WAIT, cancel_all).await {
        Ok(Ok(_)) => return Ok(()),
        Ok(Err(problems)) => problems.0[0].cause.clone(),
        Err(_) => format!("Temporal at {} does not answer", temporal.address),
    };
    let cause = format!("the run is stopped, but {} may go on: {cause}", counted(ids.len(), "remote job"));
    Err(Problem::new(cause, "stop it again once the server answers").of_kind(ProblemKind::Unavailable).into())
}
