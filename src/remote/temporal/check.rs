//! `doctor`'s look at the server, the workers, the git remote and the store.

use std::path::Path;

use super::payload::REFS;
use super::server;
use super::store::Store;
use crate::problem::{Result, refuse};
use crate::remote::Checked;
use crate::settings::Remote;
use crate::settings::remote::Temporal;
use crate::workspace::Repository;

pub async fn check(remote: &Remote, project: &Path) -> Vec<Checked> {
    let Temporal { address, namespace, queue, .. } = &remote.temporal;
    let pollers = async {
        server::pollers(
            &server::connect(&remote.temporal, "watchdeck doctor".to_owned()).await?,
            &remote.temporal,
        )
        .await
    };
    let mut checked = match pollers.await {
        Ok(pollers) => vec![
            ("server", Ok(format!("{address}, namespace {namespace}"))),
            ("workers", workers(&pollers, queue)),
        ],
        Err(problems) => vec![("server", Err(problems))],
    };
    checked.extend([("git", git(remote, project).await), ("store", store(remote).await)]);
    checked
}

fn workers(pollers: &[String], queue: &str) -> Result<String> {
    match pollers.iter().find(|identity| !server::is_compatible(identity)) {
        Some(other) => {
            refuse(format!("the worker {other} has an incompatible version"), "install this version there")
        }
        None if pollers.is_empty() => {
            refuse(format!("no worker polls the queue `{queue}`"), "start one with `watchdeck worker`")
        }
        None => Ok(pollers.join(", ")),
    }
}

async fn git(remote: &Remote, project: &Path) -> Result<String> {
    let (repository, reference) =
        (Repository::open(project).await?, format!("{REFS}/doctor-{}", std::process::id()));
    repository.push_refs(&remote.git, &[format!("HEAD:{reference}")]).await?;
    repository.push_refs(&remote.git, &[format!(":{reference}")]).await?;
    Ok(format!("{} takes and removes a ref", remote.git))
}

async fn store(remote: &Remote) -> Result<String> {
    let Some(address) = &remote.store else {
        return Ok("none, so a job's prompt and output must be small".to_owned());
    };
    let (store, folder) = (Store::open(Some(address))?, format!("doctor-{}", std::process::id()));
    store.put(&format!("{folder}/test"), String::new()).await?;
    store.remove_below(&folder).await.map(|()| format!("{address} takes and removes a file"))
}
