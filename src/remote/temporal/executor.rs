//! The runner's side: where a job runs, its id that a resume finds again, and tidying up after it.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use temporalio_client::Client;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::open_jobs::{STOP_WAIT, cancel_jobs};
use super::payload::REFS;
use super::progress::Progress;
use super::store::Store;
use crate::agents::{Executor, Job, Link, Local, Outcome, Report, Secrets, Work};
use crate::formats::Access;
use crate::problem::{Problems, Result};
use crate::settings::remote::GATES;
use crate::settings::{Remote, Settings};
use crate::store::artifacts::{replace_file, sha256};
use crate::store::event::{Failure, FailureKind, Usage};
use crate::store::folder::{OUTPUT, RunFolder};
use crate::text::one_line;
use crate::workspace::{Purpose, Repository, Worktrees};

const TIDY_WAIT: Duration = Duration::from_secs(10);
/// A result is on record long before this many later ones have come.
const KEPT_JOBS: usize = 200;

pub(super) struct RemoteExecutor {
    pub remote: Remote,
    pub settings: Settings,
    project: PathBuf,
    pub run: RunFolder,
    /// How many runners have left in good order. A crash leaves it as it was, so the next runner gives the same ids.
    epoch: u32,
    local: Local,
    pub client: OnceCell<Client>,
    pub store: Store,
    /// How often this runner has been given each job, and the places of those that have ended.
    counts: Mutex<HashMap<String, u32>>,
    ended: Mutex<VecDeque<(String, String)>>,
    /// A result could not be fetched, so the next runner must find it under the same id.
    has_uncollected: AtomicBool,
}

pub fn executor(
    remote: &Remote,
    settings: &Settings,
    project: &Path,
    run: &RunFolder,
) -> Result<Arc<dyn Executor>> {
    Ok(Arc::new(RemoteExecutor {
        epoch: fs::read_to_string(epoch_file(run)).ok().and_then(|text| text.parse().ok()).unwrap_or(0),
        store: Store::open(remote.store.as_deref())?,
        remote: remote.clone(),
        settings: settings.without_secrets(),
        project: project.to_owned(),
        run: run.clone(),
        local: Local::default(),
        client: OnceCell::new(),
        counts: Mutex::default(),
        ended: Mutex::default(),
        has_uncollected: AtomicBool::new(false),
    }))
}

fn epoch_file(run: &RunFolder) -> PathBuf {
    run.internal().join("remote-epoch")
}

impl Executor for RemoteExecutor {
    fn execute(&self, job: Job, link: Link) -> BoxFuture<'_, Result<Outcome>> {
        Box::pin(async move {
            let is_setup = job.worktree.as_ref().is_some_and(|workdir| workdir.purpose == Purpose::Setup);
            if is_setup && self.remote.roles.is_none() && !self.settings.commit.hooks {
                let output = job.call_dir.join(OUTPUT);
                replace_file(&output, "Each worker runs the set-up before its job.\n".as_bytes())?;
                return Ok(outcome(Ok(output)));
            }
            let role = if matches!(job.work, Work::Command(_)) { GATES } else { &job.role };
            if is_setup || !self.remote.takes(role) {
                return self.local.execute(job, link).await;
            }
            let repository = Repository::open(&self.project).await.ok();
            if let Some(which) = obstacle(&job, repository.is_some()) {
                let _ = link.reports.send(Report::Notice(format!(
                    "These run on this machine, and not on a worker: {which}."
                )));
                return self.local.execute(job, link).await;
            }
            self.on_worker(&job, repository.as_ref(), link).await
        })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            // Such as a killed runner's job that this one no longer needed. `stop` tells of a failure.
            let _ = cancel_jobs(&self.remote.temporal, &self.run).await;
            if !self.has_uncollected.load(Ordering::Relaxed)
                && self.run.internal().is_dir()
                && replace_file(&epoch_file(&self.run), (self.epoch + 1).to_string().as_bytes()).is_ok()
            {
                // What cannot be removed now goes when the run's next runner leaves.
                let _ = timeout(TIDY_WAIT, self.remove(&[self.run_place()])).await;
            }
        })
    }
}

/// Why the job cannot run elsewhere, as the kind of job that it is.
fn obstacle(job: &Job, has_repository: bool) -> Option<&'static str> {
    let secrets = Secrets::known();
    let (has_secret, has_folder) = match &job.work {
        Work::Agent(call) => {
            (call.agent.command.iter().any(|word| secrets.are_in(word)), call.readable.is_some())
        }
        Work::Command(command) => (secrets.are_in(command), false),
        Work::Script(script) => (
            script
                .variables
                .iter()
                .map(|(_, value)| value)
                .chain([&script.text])
                .any(|text| secrets.are_in(text)),
            false,
        ),
    };
    match &job.worktree {
        Some(workdir) if workdir.purpose == Purpose::ThisMachine => {
            Some("commit hooks and the held-out checks")
        }
        None if !matches!(job.work, Work::Agent(_)) => Some("commands in the project's own folder"),
        None if job.access != Access::None && !has_repository => {
            Some("steps that read a project which is no git repository")
        }
        _ if has_secret => Some("commands that hold a secret"),
        _ if has_folder => Some("steps whose skill has a folder outside the project"),
        _ => None,
    }
}

fn outcome(reply: Result<PathBuf, Failure>) -> Outcome {
    Outcome { model: None, usage: Usage::default(), reply, retry_after: None, exit: None }
}

impl RemoteExecutor {
    async fn on_worker(&self, job: &Job, repository: Option<&Repository>, link: Link) -> Result<Outcome> {
        let Link { cancel, reports, mut orders } = link;
        let worktree = match (repository, &job.worktree) {
            (Some(repository), Some(workdir)) => Worktrees::of(repository)?.holding(&workdir.folder),
            _ => None,
        };
        let (mut seen, mut id) = (Progress::default(), String::new());
        let run = async {
            loop {
                let name;
                (name, id) = self.id(job, repository).await?;
                let place = format!("{}/{:.16}", self.run_place(), sha256(id.as_bytes()));
                let prepare = || self.send_files(job, &place, repository, worktree.as_ref());
                if let Some(result) = self.until_result(&id, job, &reports, &mut seen, prepare).await? {
                    return Ok::<_, Problems>((result, name, place));
                }
            }
        };
        let refuse_orders = async {
            while orders.recv().await.is_some() {
                let text = "An agent on a worker cannot be nudged or told anything while it runs. A note reaches its next step.";
                let _ = reports.send(Report::Notice(text.to_owned()));
            }
            std::future::pending().await
        };
        let result = tokio::select! {
            biased;
            () = cancel.cancelled() => None,
            result = Box::pin(run) => Some(result?),
            never = refuse_orders => never,
        };
        let Some((result, name, place)) = result else {
            let usage =
                timeout(STOP_WAIT, self.cancel(&id)).await.ok().flatten().or(seen.spent).unwrap_or_default();
            let (cause, next) = ("the run was stopped".to_owned(), "resume it".to_owned());
            return Ok(Outcome {
                usage,
                ..outcome(Err(Failure { kind: FailureKind::Cancelled, cause, next }))
            });
        };
        let collected = self.collect(job, result, repository.zip(worktree.as_ref()), &reports).await;
        let (host, outcome) =
            collected.inspect_err(|_| self.has_uncollected.store(true, Ordering::Relaxed))?;
        if host != seen.host {
            let _ = reports.send(Report::Host(host));
        }
        self.forget_old(name, place).await;
        Ok(outcome)
    }

    /// The job's name, and its id this time. Both are the same after a crash, and differ for other work under the same key.
    async fn id(&self, job: &Job, repository: Option<&Repository>) -> Result<(String, String)> {
        let tree = match repository.zip(job.worktree.as_ref()) {
            Some((repository, workdir)) => repository.tree_of(&workdir.commit).await?,
            None => String::new(),
        };
        let digest = sha256(
            serde_json::json!([
                self.run.path().to_string_lossy(),
                self.epoch,
                tree,
                self.sendable(&job.work)
            ])
            .to_string()
            .as_bytes(),
        );
        let name =
            format!("{}/{}/{}/{digest:.10}", self.run.id(), one_line(&job.key, 150), job.last_ended + 1);
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let count = *counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        Ok((name.clone(), format!("{name}-{count}")))
    }

    fn run_place(&self) -> String {
        format!("{:.16}", sha256(self.run.path().as_os_str().as_encoded_bytes()))
    }

    /// So that an endless run leaves no more than a few hundred refs on the remote.
    async fn forget_old(&self, name: String, place: String) {
        let old: Vec<(String, String)> = {
            let mut ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
            ended.push_back((name, place));
            let count = if ended.len() > 2 * KEPT_JOBS { KEPT_JOBS } else { 0 };
            ended.drain(..count).collect()
        };
        let (names, places): (Vec<String>, Vec<String>) = old.into_iter().unzip();
        self.counts.lock().unwrap_or_else(PoisonError::into_inner).retain(|name, _| !names.contains(name));
        if !places.is_empty() {
            let _ = self.remove(&places).await;
        }
    }

    async fn remove(&self, places: &[String]) -> Result<()> {
        if let Ok(repository) = Repository::open(&self.project).await {
            let refs =
                repository.remote_refs(&self.remote.git, &format!("{REFS}/{}/", self.run_place())).await?;
            let is_old =
                |name: &&String| places.iter().any(|place| name.starts_with(&format!("{REFS}/{place}/")));
            let deletions: Vec<String> = refs.iter().filter(is_old).map(|name| format!(":{name}")).collect();
            if !deletions.is_empty() {
                repository.push_refs(&self.remote.git, &deletions).await?;
            }
        }
        for place in places {
            self.store.remove_below(place).await?;
        }
        Ok(())
    }
}
