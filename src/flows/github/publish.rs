//! Pushing landed changes and opening their pull requests, beside the workflow, so that a slow server holds up no task.

use std::cell::{Cell, OnceCell};
use std::convert::Infallible;
use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{Client, Comment, MARK, Pull};
use crate::engine::{Interrupt, Scope};
use crate::flows::task::PendingPull;
use crate::problem::{IoContext, Problem, Problems, Result};
use crate::text::one_line;
use crate::workspace::{Repository, try_lock};

const LONGEST_PAUSE: Duration = Duration::from_secs(300);

struct Publisher<'a> {
    scope: &'a Scope,
    client: OnceCell<Client>,
    /// Held during a try, so that the last does not start while another is under way.
    turn: Mutex<()>,
    has_complained: Cell<bool>,
}

/// Runs `workflow`, and publishes what it proposes. It fails if some of that is still unpublished at its end.
pub async fn publishing<T>(
    scope: &Scope,
    workflow: impl Future<Output = Result<T, Interrupt>>,
) -> Result<T, Interrupt> {
    let publisher =
        Publisher { scope, client: OnceCell::new(), turn: Mutex::new(()), has_complained: Cell::new(false) };
    let whole = async {
        let ended = workflow.await;
        let published =
            Box::pin(publisher.finish(if ended.is_ok() { scope.run.settings.retries } else { 0 })).await;
        ended.and_then(|output| published.map(|()| output))
    };
    tokio::select! {
        biased;
        ended = whole => ended,
        Err(interrupt) = Box::pin(publisher.keep_up()) => Err(interrupt),
    }
}

impl Publisher<'_> {
    async fn keep_up(&self) -> Result<Infallible, Interrupt> {
        let first_pause = self.scope.run.settings.retry_delay.max(Duration::from_secs(1));
        let mut pause = first_pause;
        loop {
            // As a branch, so that a runner does not take the run for waiting and leave in the middle of it.
            let failure = self.scope.branch(async { Ok(self.publish_all().await.err()) }).await?;
            if let Some(problems) = failure.as_ref().filter(|_| !self.has_complained.replace(true)) {
                let problem = &problems.0[0];
                self.scope.show().notice(format!(
                    "A pull request has to wait: {}. watchdeck keeps trying; {}.",
                    problem.headline(),
                    problem.next
                ))?;
            }
            tokio::select! {
                () = self.scope.run.wake_background.notified() => {}
                () = tokio::time::sleep(pause), if failure.is_some() => {}
            }
            pause = if failure.is_some() { (pause * 2).min(LONGEST_PAUSE) } else { first_pause };
        }
    }

    async fn finish(&self, retries: u32) -> Result<(), Interrupt> {
        let run = &self.scope.run;
        if PendingPull::waiting(&run.folder)?.is_empty() {
            return Ok(());
        }
        let mut tries = 0;
        while let Err(problems) = run.unless_cancelled(self.publish_all()).await? {
            if tries == retries {
                let Problem { cause, next, .. } = &problems.0[0];
                let problem = Problem::new(
                    format!("the work is on its branch, but has no pull request yet: {cause}"),
                    format!("{next}; then resume the run"),
                );
                return Err(Interrupt::failed("not_published", problem));
            }
            run.delay(run.settings.backoff(tries).min(LONGEST_PAUSE)).await?;
            tries += 1;
        }
        Ok(())
    }

    /// One that fails holds up only those on its branch or stacked on it.
    async fn publish_all(&self) -> Result<()> {
        let (_turn, mut held, mut problems) = (self.turn.lock().await, Vec::new(), Vec::new());
        for (file, pending) in PendingPull::waiting(&self.scope.run.folder)? {
            if pending.below.iter().chain([&pending.branch]).any(|branch| held.contains(branch)) {
                held.push(pending.branch);
                continue;
            }
            match self.client(&pending).await?.publish(&pending).await {
                Ok(notice) => {
                    // A log that cannot be written is the workflow's to find.
                    let _ = self.scope.show().notice(one_line(&notice, 400));
                    fs::remove_file(&file).context("remove", &file)?;
                }
                Err(found) => {
                    problems.extend(found.0);
                    held.push(pending.branch);
                }
            }
        }
        Problems::or(problems, ())
    }

    /// A request of a runner that was killed may still be on its way, and must arrive before this one looks.
    async fn client(&self, pending: &PendingPull) -> Result<&Client> {
        let (run, mut pause) = (&self.scope.run, Duration::from_millis(20));
        while self.client.get().is_none() {
            match try_lock(&run.folder.internal().join("publish.lock"))? {
                Some(lock) => drop(self.client.set(
                    Client::new(&Repository::open(&run.project).await?, &pending.github, Some(lock)).await?,
                )),
                None if pause < Duration::from_secs(30) => tokio::time::sleep(pause).await,
                None => break,
            }
            pause *= 2;
        }
        Ok(self.client.get().ok_or_else(|| {
            Problem::new("a `gh` or `git push` of the run's last runner has not ended", "end it")
        })?)
    }
}

impl Client {
    /// Each part looks first whether it is done. Gives what the operator should know.
    async fn publish(&self, pending: &PendingPull) -> Result<String> {
        let PendingPull { branch, commit, below, target, title, body, issue, .. } = pending;
        let mark = format!("{MARK}{branch} {commit} -->");
        let mut pulls = self.open_pulls().await?;
        let is_open = |branch: &&String| pulls.iter().any(|pull| pull.head.branch == **branch);
        let base = below.iter().find(is_open).unwrap_or(target);
        let carried = below.iter().filter(|below| !is_open(below)).map(|below| {
            format!(
                "`{below}` has no open pull request, so unless it was merged, its commits are part of the one \
                 for `{branch}`. "
            )
        });
        let carried: String = carried.collect();
        if let Some(number) = self.ended_among(&pulls, branch, commit).await? {
            return Ok(format!(
                "Pull request #{number} was merged or closed meanwhile, so nothing more is pushed. `{branch}` has {commit:.10} here."
            ));
        }
        self.repository.push_branch(&self.remote, branch, commit).await?;
        let has_mark = |text: &Option<String>| text.as_ref().is_some_and(|text| text.contains(&mark));
        let pull = match pulls.iter().position(|pull| pull.head.branch == *branch) {
            Some(index) => pulls.swap_remove(index),
            None => {
                let closes = issue.map_or(String::new(), |number| format!("Closes #{number}.\n\n"));
                self.api.post("pulls", &json!({ "head": branch, "base": base, "title": title, "body": format!("{closes}{body}\n{carried}\n{mark}") })).await?
            }
        };
        let comment = match has_mark(&pull.body) {
            true => issue.map(|number| (number, format!("#{} has a change for this.", pull.number))),
            false => Some((pull.number, format!("Added {commit}.\n\n{body}"))),
        };
        if let Some((number, text)) = comment {
            let path = format!("issues/{number}/comments");
            if !self.api.list::<Comment>(&path).await?.iter().any(|comment| has_mark(&comment.body)) {
                self.api.post::<Value>(&path, &json!({ "body": format!("{text}\n\n{mark}") })).await?;
            }
        }
        Ok(format!("{carried}Pull request #{} has {commit:.10}: {}", pull.number, pull.html_url))
    }

    /// The number of the branch's pull request, if that has been merged or closed.
    pub async fn ended_pull(&self, branch: &str, commit: &str) -> Result<Option<u64>> {
        self.ended_among(&self.open_pulls().await?, branch, commit).await
    }

    /// A closed one is known by its mark, since the server may have deleted the branch. It is one of the latest, and
    /// was opened for `commit` or an earlier one of its branch.
    async fn ended_among(&self, open: &[Pull], branch: &str, commit: &str) -> Result<Option<u64>> {
        if open.iter().any(|pull| pull.head.branch == branch) {
            return Ok(None);
        }
        let latest = self
            .api
            .get::<Vec<Pull>>("pulls?state=closed&sort=updated&direction=desc&per_page=100&limit=50")
            .await?;
        for pull in latest.unwrap_or_default() {
            let marked = pull
                .body
                .as_ref()
                .and_then(|body| body.rsplit_once(&format!("{MARK}{branch} "))?.1.split(' ').next());
            if let Some(first) = marked.filter(|first| first.chars().all(|c| c.is_ascii_hexdigit()))
                && self.repository.is_ancestor(first, commit).await?
            {
                return Ok(Some(pull.number));
            }
        }
        Ok(None)
    }
}
