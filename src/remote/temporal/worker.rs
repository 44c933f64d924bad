//! `watchdeck worker`: polling the queue, and each job as an activity with its heartbeat.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use super::payload::{Assignment, Blob, Envelope, PROTOCOL};
use super::progress::Progress;
use super::server;
use super::store::Store;
use crate::agents::{Local, Secrets};
use crate::problem::{IoContext, Problem, Problems, Result, refuse};
use crate::process;
use crate::remote::WorkerSetup;
use crate::store::artifacts::sha256;
use crate::workspace::{state_folder, try_lock};

pub const HEARTBEAT: Duration = Duration::from_millis(500);

const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);
const DELIVERY_TRIES: u32 = 5;

pub struct Worker {
    pub setup: WorkerSetup,
    pub host: String,
    /// Holds its clones and its jobs' output.
    pub home: PathBuf,
    pub local: Local,
    /// Held while a clone is fetched into or copied from.
    pub clones: Mutex<()>,
    leaving: CancellationToken,
}

/// Until a signal comes. The jobs under way are then ended, and redone elsewhere.
pub async fn work(setup: WorkerSetup) -> Result<()> {
    let (home, _lock) = take_home()?;
    for run in fs::read_dir(home.join("runs")).into_iter().flatten().flatten() {
        process::end_leftovers(&run.path()).await;
        let _ = fs::remove_dir_all(run.path());
    }
    Secrets::learn(&setup.folder, &setup.settings, &[]);
    let host = setup
        .name
        .clone()
        .unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned());
    let (temporal, leaving, slots) =
        (setup.temporal.clone(), CancellationToken::new(), |count| FixedSizeSlotSupplier::new(count));
    let client = server::connect(&temporal, server::identity(&host)).await?;
    server::pollers(&client, &temporal).await?;
    (setup.log)(&format!(
        "{host} takes jobs from `{}` at {}, {} at a time",
        temporal.queue, temporal.address, setup.slots
    ));

    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(setup.slots))
        .workflow_task_slot_supplier(slots(2))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    let options = WorkerOptions::new(&temporal.queue)
        .register_activities(Worker {
            setup,
            host,
            home,
            local: Local::default(),
            clones: Mutex::new(()),
            leaving: leaving.clone(),
        })
        // The default is a hash of the whole program, which is slow to make.
        .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").to_owned()))
        .tuner(tuner.build())
        .max_heartbeat_throttle_interval(HEARTBEAT);
    let failed = |error: &dyn std::fmt::Display| {
        Problem::new(format!("the worker failed: {error}"), "check the server, and start it again")
    };
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(|error| failed(&error))?;
    let mut worker =
        temporalio_sdk::Worker::new(&runtime, client, options.build()).map_err(|error| failed(&error))?;
    let listen = |kind| signal(kind).map_err(|error| failed(&error));
    let (mut sigint, mut sigterm, shut_down) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?, worker.shutdown_handle());
    let until_signal = async {
        tokio::select! { _ = sigint.recv() => {} _ = sigterm.recv() => {} }
        leaving.cancel();
        shut_down();
        // A server that is down would never confirm it.
        tokio::time::sleep(Duration::from_secs(10)).await;
    };
    tokio::select! {
        ended = worker.run() => Ok(ended.map_err(|error| failed(&error))?),
        () = until_signal => Ok(()),
    }
}

/// The first that no other worker of this user has.
fn take_home() -> Result<(PathBuf, fs::File)> {
    let folder = state_folder().unwrap_or_else(std::env::temp_dir).join("watchdeck/workers");
    for home in (1..=1_000).map(|number| folder.join(number.to_string())) {
        if let Some(lock) = try_lock(&home.join("lock"))? {
            return Ok((home.canonicalize().context("open", &home)?, lock));
        }
    }
    refuse("a thousand workers run here already", "raise --slots instead")
}

#[activities]
impl Worker {
    /// An error has Temporal offer the job again. What the agent or the gate did, even failing, is a result.
    #[activity(name = "watchdeck-job")]
    pub async fn job(
        self: Arc<Self>,
        context: ActivityContext,
        envelope: Envelope,
    ) -> Result<Blob, ActivityError> {
        let (cancel, attempt) = (self.leaving.child_token(), context.info().attempt);
        let progress = watch::Sender::new(Progress::new(self.host.clone(), attempt));
        let beat = async {
            loop {
                let latest = progress.borrow().clone();
                let _ = context.record_heartbeat(latest).await;
                tokio::select! {
                    () = context.cancelled(), if !cancel.is_cancelled() => cancel.cancel(),
                    () = tokio::time::sleep(HEARTBEAT) => {}
                }
            }
        };
        let id = context.info().activity_id.clone();
        let done = tokio::select! {
            done = self.take(&id, envelope, &progress, &cancel) => done,
            never = beat => never,
        };
        (self.setup.log)(&format!(
            "{id}: {}",
            done.as_ref().map_or_else(|problems| problems.0[0].headline(), |_| "done".to_owned())
        ));
        let Problems(found) = match done {
            Ok(result) => return Ok(result),
            Err(problems) => problems,
        };
        if context.is_cancelled() {
            return Err(ActivityError::cancelled_with_details(progress.borrow().spent));
        }
        // It keeps its slot meanwhile, so that a worker which can run nothing leaves most jobs to the others.
        self.leaving.run_until_cancelled(tokio::time::sleep(PAUSE_AFTER_REFUSAL)).await;
        Err(std::io::Error::other(format!("{}: {} ({})", self.host, found[0].headline(), found[0].next))
            .into())
    }
}

impl Worker {
    async fn take(
        &self,
        id: &str,
        envelope: Envelope,
        progress: &watch::Sender<Progress>,
        cancel: &CancellationToken,
    ) -> Result<Blob> {
        let incompatible = |what: String| {
            Problem::new(format!("its version is incompatible: {what}"), "install the runner's version there")
        };
        if envelope.protocol != PROTOCOL {
            return Err(incompatible(format!(
                "it has protocol {PROTOCOL}, and the runner {}",
                envelope.protocol
            ))
            .into());
        }
        let store = Store::open(envelope.store.as_deref())?;
        let assignment: Assignment = serde_json::from_str(&store.unpack(envelope.assignment).await?)
            .map_err(|error| incompatible(error.to_string()))?;
        let (attempt, folder) = (progress.borrow().attempt, assignment.place.clone());
        // A worker may have finished it while the server was down.
        for name in (1..attempt).map(|earlier| format!("{folder}/result-{earlier}")) {
            if store.get(&name).await?.is_some() {
                return Ok(Blob::Stored(name));
            }
        }
        (self.setup.log)(&format!("{id}: started"));
        let finished = self
            .run_job(&format!("{:.16}-{attempt}", sha256(id.as_bytes())), assignment, progress, cancel)
            .await?;
        let (name, json) = (format!("{folder}/result-{attempt}"), serde_json::json!(finished).to_string());
        let obstacle = match persistently(|| store.put(&name, json.clone())).await {
            Ok(true) => return Ok(Blob::Stored(name)),
            Ok(false) => "there is no `remote.store`".to_owned(),
            Err(problems) => problems.0[0].headline(),
        };
        Ok(Blob::Text(serde_json::json!(finished.fit_for_payload(&obstacle)).to_string()))
    }
}

/// For delivering a job that has run, which is worth more than a second try would cost.
pub async fn persistently<T, F: Future<Output = Result<T>>>(deliver: impl Fn() -> F) -> Result<T> {
    for pause in (1..DELIVERY_TRIES).map(|tries| Duration::from_secs(1 << tries)) {
        match deliver().await {
            Err(_) => tokio::time::sleep(pause).await,
            delivered => return delivered,
        }
    }
    deliver().await
}
