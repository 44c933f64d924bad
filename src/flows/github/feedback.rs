//! Reviews and failed checks on watchdeck's pull requests, as further tasks on their branches.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;

use super::{Client, MARK, Pull, Request, User, quoted};
use crate::flows::task::{STRIKES, Task};
use crate::problem::Result;
use crate::text::one_line;
use crate::workspace::{OWN_BRANCHES, trailers};

#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    state: String,
    /// None for a draft.
    submitted_at: Option<Timestamp>,
    /// Gitea's; GitHub has a state for it.
    #[serde(default)]
    dismissed: bool,
}

#[derive(Deserialize)]
struct LineComment {
    path: String,
    body: String,
    diff_hunk: Option<String>,
}

/// A commit status or a check run.
#[derive(Deserialize)]
struct Check {
    id: Option<u64>,
    #[serde(alias = "context")]
    name: String,
    /// The three are where GitHub's statuses, Gitea's and check runs have the outcome.
    state: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
    description: Option<String>,
    output: Option<Output>,
}

#[derive(Deserialize)]
struct Output {
    summary: Option<String>,
}

#[derive(Deserialize)]
struct Annotation {
    path: String,
    start_line: Option<u64>,
    message: Option<String>,
}

#[derive(Deserialize)]
struct Checks {
    #[serde(alias = "check_runs")]
    statuses: Option<Vec<Check>>,
}

impl Client {
    /// `landed` tells how far each pull request's reviews have been dealt with: a task's stamp has the time of its last.
    pub async fn feedback(&self, landed: &HashSet<String>) -> Result<Vec<Request>> {
        let mut requests = Vec::new();
        for pull in self.open_pulls().await? {
            let branch = &pull.head.branch;
            if branch.starts_with(&format!("{OWN_BRANCHES}/")) && self.repository.has_branch(branch).await? {
                requests.extend(self.feedback_on(&pull, landed).await?);
            }
        }
        Ok(requests)
    }

    async fn feedback_on(&self, pull: &Pull, landed: &HashSet<String>) -> Result<Option<Request>> {
        let (name, branch) = (format!("pull #{}", pull.number), &pull.head.branch);
        let prefix = format!("{name} up to ");
        let rounds: Vec<Timestamp> = landed
            .iter()
            .filter_map(|stamp| trailers::plan_of(stamp).strip_prefix(&prefix)?.parse().ok())
            .collect();
        let heard_up_to = rounds.iter().max().copied().unwrap_or_default();
        let (reviews, up_to) = self.reviews(pull, heard_up_to).await?;
        // Checks of an earlier commit say nothing of the one that is about to be pushed.
        let tip = self.repository.tip(branch).await?;
        let is_behind = !self.repository.is_ancestor(&pull.head.sha, &tip).await?;
        let checks = if is_behind || tip == pull.head.sha {
            self.failed_checks(&pull.head.sha).await?
        } else {
            String::new()
        };
        if reviews.is_empty() && checks.is_empty() {
            return Ok(None);
        }
        let hold = if rounds.len() >= STRIKES as usize {
            Some(format!("it has had {STRIKES} further commits, and is yours now"))
        } else if is_behind && self.repository.fast_forward(&self.remote, branch).await.is_err() {
            Some(format!(
                "`{branch}` cannot take in what was pushed to it: merge that, and do not keep it checked out"
            ))
        } else {
            None
        };
        let title = one_line(&pull.title, 150);
        let task = Task {
            brief: format!(
                "The last commits here are the pull request \"{title}\". Keep their work, and deal with the following.\n{reviews}{checks}"
            ),
            title: format!(
                "{} {title}",
                if reviews.is_empty() { "Mend the checks of:" } else { "Act on the review of:" }
            ),
            plan: Some(Task::plan_stamp(
                &format!("{prefix}{up_to}"),
                if checks.is_empty() { &reviews } else { &pull.head.sha },
            )),
            branch: Some(branch.clone()),
            ..Task::default()
        };
        Ok(Some(Request {
            name,
            task,
            hold,
            after: Vec::new(),
            labelled: None,
            labelled_at: None,
            updated: None,
        }))
    }

    /// Those since `after`, with the time of the last. A review that only comments counts too, since nobody can request
    /// changes on a pull request that their own login opened.
    async fn reviews(&self, pull: &Pull, after: Timestamp) -> Result<(String, Timestamp)> {
        let all: Vec<Review> = self.api.list(&format!("pulls/{}/reviews", pull.number)).await?;
        let login = |review: &Review| review.user.as_ref().map(|user| user.login.clone());
        let is_overtaken = |review: &Review| {
            all.iter().any(|later| {
                later.state == "APPROVED"
                    && login(later) == login(review)
                    && later.submitted_at > review.submitted_at
            })
        };
        let (mut text, mut up_to) = (String::new(), after);
        for review in &all {
            let asks =
                ["CHANGES_REQUESTED", "REQUEST_CHANGES", "COMMENTED", "COMMENT"].contains(&&*review.state);
            let Some(at) = review
                .submitted_at
                .filter(|at| *at > after && asks && !review.dismissed && !is_overtaken(review))
            else {
                continue;
            };
            if !self.can_write(review.user.as_ref()).await? {
                continue;
            }
            up_to = up_to.max(at);
            let body = review.body.iter().filter(|body| !body.trim().is_empty() && !body.contains(MARK));
            text.extend(body.map(|body| format!("\nA maintainer's review:\n\n{}", quoted(body))));
            for LineComment { path, body, diff_hunk } in
                self.api.list(&format!("pulls/{}/reviews/{}/comments", pull.number, review.id)).await?
            {
                // A hunk ends with the line that is meant.
                let line = diff_hunk.as_deref().and_then(|hunk| hunk.lines().last()).unwrap_or_default();
                text += &format!(
                    "\nA maintainer, on the line `{}` of `{}`:\n\n{}",
                    one_line(line, 200),
                    one_line(&path, 200),
                    quoted(&body)
                );
            }
        }
        Ok((text, up_to))
    }

    async fn failed_checks(&self, commit: &str) -> Result<String> {
        let mut text = String::new();
        for kind in ["status", "check-runs"] {
            // Gitea has no check runs, and a fine-grained token may not read them. Reviews count all the same.
            let found = self
                .api
                .get::<Checks>(&format!("commits/{}/{kind}?per_page=100", super::encoded(commit)))
                .await;
            for check in found.ok().flatten().and_then(|found| found.statuses).unwrap_or_default() {
                let outcome = check.conclusion.or(check.state).or(check.status).unwrap_or_default();
                if ["failure", "error", "timed_out"].contains(&&*outcome) {
                    let mut said = check
                        .output
                        .and_then(|output| output.summary)
                        .or(check.description)
                        .unwrap_or_default();
                    // GitHub Actions gives no summary, only these.
                    if let ("check-runs", Some(id)) = (kind, check.id) {
                        for Annotation { path, start_line, message } in
                            self.api.list(&format!("check-runs/{id}/annotations")).await.unwrap_or_default()
                        {
                            said += &format!(
                                "\n{path}:{}: {}",
                                start_line.unwrap_or(1),
                                message.unwrap_or_default()
                            );
                        }
                    }
                    text += &format!(
                        "\nThe check `{}` failed on the server:\n\n{}",
                        one_line(&check.name, 100),
                        quoted(&said)
                    );
                }
            }
        }
        Ok(text)
    }
}
