//! Issues in, pull requests out. What is to be done is read from the server and the branches each time, so a crash
//! or another run finds the same.

mod feedback;
mod issues;
mod publish;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

pub use self::issues::hold_reverted;
pub use self::publish::publishing;
use super::task::Task;
use crate::problem::{Problem, Problems, Result};
use crate::settings::{self, Land};
use crate::workspace::{Github, Repository, trailers};

/// Starts the hidden mark in each text that watchdeck posts.
const MARK: &str = "<!-- watchdeck ";
/// Of one issue, comment or review.
const MOST_QUOTED: usize = 20_000;

/// An issue, or what a pull request has been asked to change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// `issue #12` or `pull #13`.
    pub name: String,
    /// It has no key yet, and never a gate of its own.
    pub task: Task,
    /// Why it does not run.
    pub hold: Option<String>,
    /// The names of the issues that it waits for.
    pub after: Vec<String>,
    /// Of an issue: its labelling with the stamp that it had then, and when it was last changed in any way.
    labelled: Option<(u64, String)>,
    labelled_at: Option<jiff::Timestamp>,
    updated: Option<jiff::Timestamp>,
}

#[derive(Clone, Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct Comment {
    user: Option<User>,
    body: Option<String>,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    title: String,
    html_url: String,
    body: Option<String>,
    head: End,
    base: End,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    /// None for a fork that has been deleted.
    repo: Option<Id>,
}

#[derive(Deserialize, PartialEq)]
struct Id {
    id: u64,
}

pub struct Client {
    api: Github,
    repository: Repository,
    remote: String,
    /// By login: whether they have write access.
    writers: RefCell<HashMap<String, bool>>,
}

impl Request {
    /// The stamps of the changes that it depends on. From what has landed, since an issue whose change was merged on the
    /// server is no longer open.
    pub fn builds_on(&self, landed: &HashSet<String>) -> Vec<String> {
        let of =
            |name: &String| landed.iter().filter(|stamp| trailers::plan_of(stamp) == name).min().cloned();
        self.after.iter().filter_map(of).collect()
    }

    pub fn stamp(&self) -> &String {
        self.task.plan.as_ref().unwrap_or(&self.name)
    }
}

impl Client {
    /// Its commands hold `lock` in place of the run's git lock, which the next runner's steps would wait for.
    pub async fn new(
        repository: &Repository,
        settings: &settings::Github,
        lock: Option<std::fs::File>,
    ) -> Result<Self> {
        let mut repository = repository.clone();
        repository.git_lock = lock.map(Into::into);
        Ok(Self {
            api: Github::of(&repository, settings).await?,
            repository,
            remote: settings.remote.clone(),
            writers: RefCell::default(),
        })
    }

    /// All that autodev could take up. `earlier` is what this gave before, and stands in for a kind that cannot be read.
    pub async fn requests(
        &self,
        label: Option<&str>,
        land: Land,
        landed: &HashSet<String>,
        earlier: &[Request],
    ) -> (Vec<Request>, Vec<Problem>) {
        self.writers.borrow_mut().clear();
        let feedback = if land == Land::PullRequest { self.feedback(landed).await } else { Ok(Vec::new()) };
        let issues = match label {
            Some(label) => self.issues(label, landed, earlier).await,
            None => Ok(Vec::new()),
        };
        let (mut requests, mut problems) = (Vec::new(), Vec::new());
        for (found, are_issues) in [(feedback, false), (issues, true)] {
            requests.extend(found.unwrap_or_else(|Problems(why)| {
                problems.extend(why);
                earlier.iter().filter(|request| request.task.issue.is_some() == are_issues).cloned().collect()
            }));
        }
        (requests, problems)
    }

    /// Those from this repository's own branches: a fork's may have any name.
    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        let pulls: Vec<Pull> = self.api.list("pulls?state=open").await?;
        Ok(pulls
            .into_iter()
            .filter(|pull| pull.head.repo.is_some() && pull.head.repo == pull.base.repo)
            .collect())
    }

    async fn can_write(&self, user: Option<&User>) -> Result<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        let Some(User { login }) = user else { return Ok(false) };
        if let Some(known) = self.writers.borrow().get(login) {
            return Ok(*known);
        }
        let access: Option<Access> =
            self.api.get(&format!("collaborators/{}/permission", encoded(login))).await?;
        let can_write =
            access.is_some_and(|access| ["admin", "write", "owner"].contains(&&*access.permission));
        self.writers.borrow_mut().insert(login.clone(), can_write);
        Ok(can_write)
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// As a Markdown quotation, so that no line of it can pass for a part of the prompt.
fn quoted(text: &str) -> String {
    let text = crate::text::inert(&crate::text::with_line_feeds(text));
    text[..text.floor_char_boundary(MOST_QUOTED)].trim().lines().map(|line| format!("> {line}\n")).collect()
}
