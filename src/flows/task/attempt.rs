//! One attempt at a task, up to the point where its change may land.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::gates::{self, Checked};
use super::{Landed, Progress, Task, Workshop};
use crate::engine::{Ask, Flow, Halt, Step};
use crate::formats::Access;
use crate::formats::gates::Gate;
use crate::store::event::{Answer, PlannedStep};
use crate::store::fact::{self, Fact, TaskState};
use crate::text::one_line;
use crate::workspace::Worktree;
use crate::workspace::protected::is_test;

/// Every way out of an attempt but landing.
pub enum Detour {
    Halt(Halt),
    Failed(Setback),
    /// With the question's key.
    Waiting(String),
    Skipped,
}

pub struct Setback {
    pub cause: String,
    /// Markdown for the next worker.
    pub details: String,
    /// The next attempt starts from the branch, not from this one's work.
    pub starts_over: bool,
}

impl From<Halt> for Detour {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

pub fn failed<T>(
    cause: impl Into<String>,
    details: impl Into<String>,
    starts_over: bool,
) -> Result<T, Detour> {
    Err(Detour::Failed(Setback { cause: cause.into(), details: details.into(), starts_over }))
}

#[derive(Serialize, Deserialize)]
struct Start {
    base: String,
    /// `base`, or the earlier attempt's work on top of it.
    commit: String,
}

/// A worktree's files as one commit on the base.
#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub commit: String,
    pub tree: String,
    /// The artifact that holds its patch.
    pub patch: String,
    pub edited_tests: Vec<String>,
    /// Protected files, each with what it is.
    pub breaches: Vec<(String, String)>,
}

pub struct Attempt<'a> {
    pub shop: &'a Workshop<'a>,
    pub task: &'a Task,
    pub worktree: Worktree,
    pub progress: Progress,
    prefix: String,
    candidate: Option<Candidate>,
    /// What the operator sees.
    pub shown: fact::Task,
}

impl<'a> Attempt<'a> {
    pub fn new(shop: &'a Workshop<'a>, task: &'a Task, progress: &Progress) -> Self {
        let attempt = progress.attempts + 1;
        Self {
            shop,
            task,
            worktree: shop.worktree(&task.key),
            progress: progress.clone(),
            prefix: format!("{}/attempt-{attempt}", task.key),
            candidate: None,
            shown: fact::Task { attempt, ..task.fact() },
        }
    }

    pub async fn run(&mut self) -> Result<Landed, Detour> {
        let base = self.work().await?;
        let worker = self.shop.ctx.author(&self.key("worker"));
        // A further round is for a worktree that was changed while the operator was asked.
        let (mut number, mut round) = (1, String::new());
        loop {
            let candidate = self.commit(&round, &base).await?;
            let checked = self.gates(&format!("gates{round}"), &candidate.commit).await?;
            let score = self.validate(&round, &candidate, &checked, &worker).await?;
            if self.approval(&round, &candidate).await? {
                let validator = self.shop.ctx.author(&self.key(&format!("validator{round}")));
                let landed =
                    Landed { commit: String::new(), worker, validator, score, report: self.key("report.md") };
                return self.land(&base, &candidate, landed).await;
            }
            number += 1;
            round = format!("-{number}");
        }
    }

    /// Has the worker edit the worktree, and returns the base.
    async fn work(&mut self) -> Result<String, Detour> {
        let (shop, ctx, key) = (self.shop, self.shop.ctx, self.key("worker"));
        self.show("working", TaskState::Working, "")?;
        let start = async || {
            let base = shop.repository.tip(&shop.terms.branch).await?;
            let mut commit = base.clone();
            if let Some(earlier) = &self.progress.carried
                && let Ok(tree) = shop.repository.transplant(earlier, &base).await?
            {
                commit = shop.repository.commit(&tree, &base, &self.draft_message()).await?;
            }
            shop.prepare(&self.worktree, &self.prefix, &commit).await?;
            Ok(Start { base, commit })
        };
        let Start { base, commit } = ctx.action(&self.key("start"), start).await?;
        self.need_worktree(&key, &commit).await?;

        let carried = commit != base;
        let gates: Vec<&str> = self.all_gates().iter().filter_map(|gate| gate.to_run()).collect();
        let step = Step {
            agent: shop.terms.worker.clone(),
            values: json!({ "task": self.task.brief, "gates": gates, "carried": carried, "notes": self.progress.notes }),
            inputs: self
                .progress
                .lessons
                .iter()
                .filter(|name| !carried || name.ends_with(".md"))
                .cloned()
                .collect(),
            output: Some(self.key("report.md")),
            access: Access::Write,
            fallback_unlike: (!shop.terms.allow_same_model)
                .then(|| ctx.model_for(&shop.terms.validator_need()))
                .transpose()?,
            ..self.step("worker", "task-worker", &key)?
        };
        match ctx.tolerate(&key, ctx.step(step)).await? {
            Ok(_) => Ok(base),
            Err(cause) => {
                // What it had done by then is kept for the next attempt.
                if let Err(Detour::Halt(halt)) = self.commit("", &base).await {
                    return Err(halt.into());
                }
                failed("the worker did not finish", cause, false)
            }
        }
    }

    async fn commit(&mut self, round: &str, base: &str) -> Result<Candidate, Detour> {
        let (ctx, repository) = (self.shop.ctx, &self.shop.repository);
        let (key, patch) = (self.key(&format!("commit{round}")), self.key(&format!("change{round}.diff")));
        let commit = async || {
            let unchanged = repository.tree_of(base).await?;
            let Some(tree) = self.worktree.snapshot().await?.filter(|tree| *tree != unchanged) else {
                return Ok(None);
            };
            let commit = repository.commit(&tree, base, &self.draft_message()).await?;
            repository.keep(&self.worktree.branch, &commit).await?;
            ctx.write(&format!("{key}/patch"), &patch, &repository.patch(&commit).await?).await?;
            let changes = repository.changes(&commit).await?;
            let breaches =
                self.shop.terms.protection(self.task).breaches(repository, &commit, &changes).await?;
            let edited_tests = changes.into_iter().filter(|change| change.existed && is_test(&change.path));
            Ok(Some(Candidate {
                commit,
                tree,
                patch: patch.clone(),
                breaches,
                edited_tests: edited_tests.map(|c| c.path).collect(),
            }))
        };
        self.candidate = ctx.action(&key, commit).await?;
        self.shown.diff = self.candidate.as_ref().map(|candidate| candidate.patch.clone());
        let advice =
            "Nobody is there to answer a question. Decide for yourself, and make the change in the files.";
        self.candidate.clone().map_or_else(|| failed("the worker changed nothing", advice, false), Ok)
    }

    pub async fn gates(&mut self, part: &str, commit: &str) -> Result<Vec<Checked>, Detour> {
        let (key, all) = (self.key(part), self.all_gates());
        let tell = |done: &[Checked]| {
            let gates = gates::progress(&key, &all, done);
            let shown = fact::Task { state: TaskState::Gating, gates, ..self.shown.clone() };
            self.shop.ctx.tell(&format!("{key}/shown-{}", done.len()), Fact::Task(shown))
        };
        let checked = self.shop.run_gates(&key, &self.worktree, commit, &all, tell).await?;
        self.shown.gates = gates::progress(&key, &all, &checked);
        let blocking: Vec<&Checked> = checked.iter().filter(|gate| gate.stands_in_the_way()).collect();
        if blocking.is_empty() {
            return Ok(checked);
        }
        let ids: Vec<&str> = blocking.iter().map(|gate| gate.id.as_str()).collect();
        failed(
            format!("the gate {} failed", ids.join(", ")),
            blocking.iter().map(|gate| gate.markdown()).collect::<String>(),
            false,
        )
    }

    /// The operator's answer, if it has been given.
    pub async fn answer(&mut self, ask: Ask, detail: &str) -> Result<Answer, Detour> {
        let key = ask.key.clone();
        let shown = fact::Task { state: TaskState::Waiting, detail: detail.to_owned(), ..self.shown.clone() };
        self.shop.ctx.tell(&format!("{key}/shown"), Fact::Task(shown))?;
        self.shop.ctx.peek(ask).await?.ok_or(Detour::Waiting(key))
    }

    /// The tree and the findings, if it was the validator that failed this attempt.
    pub fn rejection(&self) -> Option<(String, Vec<String>)> {
        let verdict = self.shown.verdict.as_ref().filter(|verdict| !verdict.pass)?;
        Some((self.candidate.as_ref()?.tree.clone(), verdict.findings.clone()))
    }

    /// Writes down the setback. Returns the artifacts for the next worker, and the commit to build on.
    pub async fn give_up(mut self, setback: &Setback) -> Flow<(Vec<String>, Option<String>)> {
        let name = self.key("setback.md");
        let text = format!(
            "# Attempt {} failed: {}\n\n{}\n",
            self.shown.attempt,
            setback.cause,
            setback.details.trim_end()
        );
        self.shop.ctx.write(&self.key("setback"), &name, &text).await?;
        self.shown.setback = Some(name.clone());
        self.show("failed", TaskState::Failed, &setback.cause)?;
        let lessons = self.candidate.iter().map(|candidate| candidate.patch.clone()).chain([name]).collect();
        Ok((lessons, self.candidate.filter(|_| !setback.starts_over).map(|candidate| candidate.commit)))
    }

    /// A step that is still to run needs its worktree, which may have been deleted while no runner lived.
    pub async fn need_worktree(&self, step: &str, commit: &str) -> Flow {
        if self.shop.ctx.has_finished(step) || self.worktree.is_ready() {
            return Ok(());
        }
        self.shop.ctx.meanwhile(self.shop.prepare(&self.worktree, step, commit)).await
    }

    pub fn step(&self, role: &str, template: &'static str, key: &str) -> Flow<Step> {
        let planned = PlannedStep { key: key.to_owned(), role: role.to_owned(), output: None };
        self.shop.ctx.plan_more(&self.task.first_step(), planned)?;
        Ok(Step {
            key: key.to_owned(),
            role: role.to_owned(),
            template,
            workdir: Some(self.worktree.project()),
            ..Step::default()
        })
    }

    fn all_gates(&self) -> Vec<&'a Gate> {
        self.shop.terms.gates.iter().chain(&self.task.gates).filter(|gate| gate.to_run().is_some()).collect()
    }

    fn draft_message(&self) -> String {
        format!("{}\n\nNot validated.\n", one_line(&self.task.title, 72))
    }

    pub fn key(&self, part: &str) -> String {
        format!("{}/{part}", self.prefix)
    }

    pub fn show(&mut self, moment: &str, state: TaskState, detail: &str) -> Flow {
        (self.shown.state, self.shown.detail) = (state, detail.to_owned());
        self.shop.ctx.tell(&self.key(&format!("shown-{moment}")), Fact::Task(self.shown.clone()))
    }
}
