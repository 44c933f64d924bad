//! Issues and reviews as plans. The server is asked beside the heartbeat, whose scans read only the last answer.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::convert::Infallible;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::scan::{Plan, Scan, Skipped};
use crate::engine::{Interrupt, Scope};
use crate::flows::github::{Client, Request, hold_reverted};
use crate::flows::task::{Task, TaskRunner};
use crate::problem::Result;
use crate::settings::{self, Land};
use crate::store::artifacts::replace_file;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const REVIEW_PRIORITY: u8 = 1;
const ISSUE_PRIORITY: u8 = 2;

pub struct Tracker {
    /// Keeps `requests` over a resume, so that the tasks under way are not dropped while the server is down.
    file: PathBuf,
    requests: RefCell<Vec<Request>>,
    /// Until this runner's first try has ended, an empty queue does not end the run.
    is_awaited: Cell<bool>,
    pub changed: Arc<Notify>,
}

impl Tracker {
    pub fn new(scope: &Scope, runner: &TaskRunner, settings: &settings::Autodev) -> Self {
        let file = scope.run.folder.internal().join("github.json");
        let requests =
            fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let is_used = settings.issue_label.is_some() || runner.config().land == Land::PullRequest;
        if is_used {
            scope.run.withhold_github_login();
        }
        Self {
            file,
            requests: RefCell::new(requests),
            is_awaited: Cell::new(is_used),
            changed: Arc::default(),
        }
    }

    pub fn is_awaited(&self) -> bool {
        self.is_awaited.get()
    }

    pub async fn requests(&self, runner: &TaskRunner<'_>) -> Result<Vec<Request>> {
        let (mut requests, config) = (self.requests.borrow().clone(), runner.config());
        hold_reverted(&mut requests, &runner.repository, &config.branch, config.land).await?;
        Ok(requests)
    }

    pub async fn follow(
        &self,
        scope: &Scope,
        runner: &TaskRunner<'_>,
        settings: &settings::Autodev,
    ) -> Result<Infallible, Interrupt> {
        if !self.is_awaited() {
            return std::future::pending().await;
        }
        let (config, mut has_complained) = (runner.config(), false);
        let client = Client::new(&runner.repository, &config.github, None).await?;
        loop {
            let ask = async {
                let (landed, earlier) = (runner.landed_plans().await?, self.requests.borrow().clone());
                Ok::<_, Interrupt>(
                    client.requests(settings.issue_label.as_deref(), config.land, &landed, &earlier).await,
                )
            };
            let (requests, problems) = if self.is_awaited() { scope.branch(ask).await? } else { ask.await? };
            if let Some(problem) = problems.first().filter(|_| !has_complained) {
                has_complained = true;
                let (cause, next) = (problem.headline(), &problem.next);
                scope.show().notice(format!("New issues and reviews may be missed for now: {cause}. watchdeck asks again at each interval; {next}."))?;
            }
            if self.keep(requests)? | self.is_awaited.replace(false) {
                self.changed.notify_one();
            }
            tokio::time::sleep(settings.heartbeat.interval.max(SHORTEST_INTERVAL)).await;
        }
    }

    /// Says whether they are new.
    fn keep(&self, requests: Vec<Request>) -> Result<bool> {
        if *self.requests.borrow() == requests {
            return Ok(false);
        }
        replace_file(&self.file, serde_json::json!(requests).to_string().as_bytes())?;
        self.requests.replace(requests);
        Ok(true)
    }
}

pub fn add_requests(scan: &mut Scan, requests: &[Request], landed: &HashSet<String>) {
    for request in requests {
        let (file, Task { title, brief, branch, issue, .. }) = (request.name.clone(), request.task.clone());
        let below = || requests.iter().filter(|other| request.after.contains(&other.name));
        let awaited = below()
            .find(|other| !landed.contains(other.stamp()))
            .map(|other| format!("it depends on {}, which is not finished", other.name));
        if landed.contains(request.stamp()) {
            scan.skipped.push(Skipped {
                file,
                title: None,
                reason: "it has its commit already".to_owned(),
                finished: true,
            });
        } else if let Some(reason) = request.hold.clone().or(awaited) {
            scan.skipped.push(Skipped { file, title: Some(title), reason, finished: false });
        } else {
            scan.queue.push(Plan {
                file,
                title,
                priority: if issue.is_some() { ISSUE_PRIORITY } else { REVIEW_PRIORITY },
                brief,
                stamp: request.stamp().clone(),
                builds_on: request.builds_on(landed),
                branch,
                issue,
                ..Plan::default()
            });
        }
    }
    scan.queue.sort_by_key(|plan| plan.priority);
}
