//! Starting a job's activity or attaching to it, and following it to its result through any outage.

use std::fs;
use std::time::{Duration, Instant};

use temporalio_client::errors::{ActivityInteractionError, ActivityResultError, StartActivityError};
use temporalio_client::{
    ActivityDescribeOptions, ActivityIdConflictPolicy, ActivityIdReusePolicy, ActivityStartOptions, Client,
    PendingActivityState, RetryPolicy,
};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::sleep;

use super::executor::RemoteExecutor;
use super::payload::{Blob, Envelope};
use super::progress::Progress;
use super::worker::{HEARTBEAT, Worker};
use super::{open_jobs, server};
use crate::agents::{Job, Report};
use crate::problem::{IoContext, Problem, ProblemKind, Result, refuse};
use crate::store::event::Usage;
use crate::store::folder::BUSY;
use crate::text::one_line;

/// After so long without a heartbeat, a worker counts as dead.
const WORKER_SILENCE: Duration = Duration::from_secs(20);
/// Beside a job's own time limit and that of its set-up, for its files to travel.
const TRANSFER_TIME: Duration = Duration::from_secs(3600);
/// Many, since one broken worker may refuse a job again and again while the sound ones are busy.
const MOST_WORKER_TRIES: u32 = 200;
const RECONNECT_PAUSE: Duration = Duration::from_secs(2);
const WORKER_WAIT: Duration = Duration::from_secs(5);
const LONG_WAIT: Duration = Duration::from_secs(60);

impl RemoteExecutor {
    /// `None` if it was cancelled, as by an earlier runner.
    pub async fn until_result<F: Future<Output = Result<Envelope>>>(
        &self,
        id: &str,
        job: &Job,
        reports: &UnboundedSender<Report>,
        seen: &mut Progress,
        prepare: impl Fn() -> F,
    ) -> Result<Option<Blob>> {
        open_jobs::add(&self.run, id)?;
        loop {
            let problem = match self.start_and_follow(id, job, reports, seen, &prepare).await? {
                Ok(result) => {
                    open_jobs::remove(&self.run, id);
                    return Ok(result);
                }
                Err(problem) => problem,
            };
            tracing::warn!("{}", problem.cause);
            let address = &self.remote.temporal.address;
            let _ = reports.send(Report::Notice(format!("Temporal at {address} could not be reached, so jobs waited for it. `watchdeck doctor` says why.")));
            touch(job);
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// The inner error is the server's, and may pass.
    async fn start_and_follow<F: Future<Output = Result<Envelope>>>(
        &self,
        id: &str,
        job: &Job,
        reports: &UnboundedSender<Report>,
        seen: &mut Progress,
        prepare: impl FnOnce() -> F,
    ) -> Result<Result<Option<Blob>, Problem>> {
        let temporal = &self.remote.temporal;
        let client = match self
            .client
            .get_or_try_init(|| server::connect(temporal, server::RUNNER.to_owned()))
            .await
        {
            Err(mut problems) if problems.0[0].kind == ProblemKind::Unavailable => {
                return Ok(Err(problems.0.remove(0)));
            }
            client => client?,
        };
        let handle = client.get_activity_handle(Worker::job, id, None);
        match handle.describe(ActivityDescribeOptions::default()).await {
            Ok(_) => {}
            Err(ActivityInteractionError::NotFound(_)) => {
                let options = ActivityStartOptions::with_start_to_close_timeout(
                    &temporal.queue,
                    id,
                    job.timeout.saturating_mul(2) + TRANSFER_TIME,
                )
                .heartbeat_timeout(WORKER_SILENCE)
                .retry_policy(
                    RetryPolicy::builder()
                        .maximum_attempts(MOST_WORKER_TRIES)
                        .maximum_interval(WORKER_WAIT)
                        .build(),
                )
                .id_reuse_policy(ActivityIdReusePolicy::RejectDuplicate)
                .id_conflict_policy(ActivityIdConflictPolicy::UseExisting);
                match client.start_activity(Worker::job, prepare().await?, options.build()).await {
                    Ok(_) | Err(StartActivityError::AlreadyStarted { .. }) => {}
                    Err(error) => return server::passing(temporal, &error).map(Err),
                }
            }
            Err(error) => return server::passing(temporal, &error).map(Err),
        }
        let result = tokio::select! {
            result = handle.result() => result,
            Err(problems) = self.show_progress(client, id, job, reports, seen) => return Err(problems),
        };
        let cause = match result {
            Ok(result) => return Ok(Ok(Some(result))),
            Err(ActivityResultError::Cancelled { .. }) => return Ok(Ok(None)),
            // A server that has lost the job is sent it again.
            Err(error @ ActivityResultError::NotFound(_)) => {
                return Ok(Err(server::failed(temporal, &error)));
            }
            Err(error @ ActivityResultError::Rpc(_)) => return server::passing(temporal, &error).map(Err),
            Err(error) => one_line(&crate::agents::root_cause(&error), 400),
        };
        refuse(format!("no worker could run {}: {cause}", job.key), "put that right, then resume the run")
    }

    async fn show_progress(
        &self,
        client: &Client,
        id: &str,
        job: &Job,
        reports: &UnboundedSender<Report>,
        seen: &mut Progress,
    ) -> Result<std::convert::Infallible> {
        let (handle, temporal) = (client.get_activity_handle(Worker::job, id, None), &self.remote.temporal);
        let (began, mut waits_since, tell) =
            (Instant::now(), Instant::now(), |report| drop(reports.send(report)));
        loop {
            sleep(HEARTBEAT).await;
            let options =
                ActivityDescribeOptions::builder().include_heartbeat_details(true).include_last_failure(true);
            let Ok(now) = handle.describe(options.build()).await else {
                touch(job);
                continue;
            };
            if let Some(failure) = &now.raw_info().last_failure {
                tell(Report::Notice(format!(
                    "A worker lost or refused a job, which is offered again: {}",
                    one_line(&failure.message, 300)
                )));
            }
            if now.run_state() == PendingActivityState::Scheduled {
                touch(job);
                // The server goes on listing a worker for minutes after it has gone.
                if began.elapsed() > LONG_WAIT && now.attempt() <= 1 {
                    tell(Report::Notice(
                        "Jobs waited over a minute for a worker: all were busy, or gone.".to_owned(),
                    ));
                }
                if waits_since.elapsed() > WORKER_WAIT {
                    waits_since = Instant::now();
                    if server::pollers(client, temporal).await.is_ok_and(|pollers| pollers.is_empty()) {
                        tell(Report::Notice(format!(
                            "No worker polled the queue `{}`, so jobs waited for one. Start one with `watchdeck worker`.",
                            temporal.queue
                        )));
                    }
                }
            }
            let Ok(Some(progress)) = now.heartbeat_details::<Progress>().await else { continue };
            if !progress.has_started {
                continue;
            }
            progress.write_streams(seen, &job.call_dir).context("write in", &job.call_dir)?;
            if progress.host != seen.host {
                tell(Report::Host(progress.host.clone()));
            }
            progress
                .spent
                .filter(|_| progress.spent != seen.spent)
                .map(Report::Spent)
                .into_iter()
                .for_each(tell);
            if progress.busy != seen.busy {
                touch(job);
            }
            *seen = progress;
        }
    }

    /// Gives what the job had used, if its worker says so.
    pub async fn cancel(&self, id: &str) -> Option<Usage> {
        let handle = self.client.get()?.get_activity_handle(Worker::job, id, None);
        handle.cancel(Default::default()).await.ok()?;
        open_jobs::remove(&self.run, id);
        let Err(ActivityResultError::Cancelled { details }) = handle.result().await else { return None };
        details.deserialize().ok()?
    }
}

/// Tells the watch for stalls that the job is not idle by its own fault.
fn touch(job: &Job) {
    let _ = fs::write(job.call_dir.join(BUSY), "");
}
