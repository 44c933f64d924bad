//! One attempt at a task, up to the point where its change may land.

use serde_json::json;

use super::candidate::Candidate;
use super::claim::{Claim, Claimed};
use super::gates::{self, Checked};
use super::proof::Proof;
use super::start::Start;
use super::{Landed, Progress, Task, Withdrawn, Workshop};
use crate::engine::{Ask, Flow, Halt, Step};
use crate::formats::Access;
use crate::formats::gates::Gate;
use crate::store::event::{Answer, PlannedStep};
use crate::store::fact::{self, Fact, TaskState};
use crate::text::one_line;
use crate::workspace::Worktree;

/// Every way out of an attempt but landing.
pub enum Detour {
    Halt(Halt),
    Failed(Setback),
    /// With the question's key.
    Waiting(String),
    Skipped,
    /// With the reason.
    Withdrawn(String),
}

pub struct Setback {
    pub cause: String,
    /// Markdown for the next worker.
    pub details: String,
    /// The next attempt starts from the branch, not from this one's work.
    pub starts_over: bool,
    /// It counts towards the three after which the operator is asked.
    pub is_strike: bool,
}

impl Setback {
    pub fn without_strike(cause: impl Into<String>, details: String) -> Self {
        Self { cause: cause.into(), details, starts_over: false, is_strike: false }
    }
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
    Err(Detour::Failed(Setback {
        cause: cause.into(),
        details: details.into(),
        starts_over,
        is_strike: true,
    }))
}

pub struct Attempt<'a> {
    pub shop: &'a Workshop<'a>,
    pub task: &'a Task,
    pub worktree: Worktree,
    pub progress: Progress,
    pub prefix: String,
    pub candidate: Option<Candidate>,
    /// False for an attempt whose change 0.1.0 committed. It ends without the checks, as it began.
    pub is_proved: bool,
    pub proof: Proof,
    /// How often it has gone to the branch.
    pub landings: u32,
    /// What the operator sees.
    pub shown: fact::Task,
}

impl<'a> Attempt<'a> {
    pub fn new(shop: &'a Workshop<'a>, task: &'a Task, progress: &Progress) -> Self {
        let attempt = progress.attempts + 1;
        let prefix = format!("{}/attempt-{attempt}", task.key);
        let is_recorded = |part: &str| shop.ctx.is_recorded(&format!("{prefix}/{part}"));
        let mut attempt = Self {
            is_proved: is_recorded("claim") || !is_recorded("commit"),
            proof: Proof::default(),
            shop,
            task,
            worktree: shop.worktree(&task.key),
            progress: progress.clone(),
            prefix,
            candidate: None,
            landings: 0,
            shown: fact::Task { attempt, ..task.fact() },
        };
        attempt.show_branch();
        attempt
    }

    pub async fn run(&mut self, withdrawn: &impl Withdrawn) -> Result<Landed, Detour> {
        let (base, claim) = self.work(withdrawn).await?;
        if let Some(Claim { outcome: Claimed::Blocked, reason }) = &claim {
            return Err(self.blocked(&base, reason).await);
        }
        // A further round is for what the operator has changed by hand.
        let (mut number, mut round) = (1, String::new());
        loop {
            let candidate = match self.commit(&round, &base).await {
                Err(Detour::Failed(_)) if self.candidate.is_none() && claim.is_some() && number == 1 => {
                    return self.confirm_done(&base, withdrawn).await;
                }
                candidate => candidate?,
            };
            let checked = self.gates(&format!("gates{round}"), &candidate.commit).await?;
            self.allow_size(&candidate).await?;
            self.prove(&round, &base, &candidate, &checked).await?;
            let score = self.validate(&round, &candidate.commit, Some(&candidate), &checked).await?;
            if self.approval(&round, &candidate).await?
                && let Some(landed) =
                    self.land(&base, &candidate, &checked, self.passed(&round, score), withdrawn).await?
            {
                return Ok(landed);
            }
            number += 1;
            round = format!("-{number}");
        }
    }

    /// Has the worker edit the worktree, and returns the base and what the worker claims.
    async fn work(&mut self, withdrawn: &impl Withdrawn) -> Result<(String, Option<Claim>), Detour> {
        let (shop, ctx, key) = (self.shop, self.shop.ctx, self.key("worker"));
        self.show("working", TaskState::Working, "")?;
        let start = async || match withdrawn().await? {
            None => self.start().await,
            withdrawn => Ok(Start { withdrawn, ..Start::default() }),
        };
        let Start { base, commit, seen, by_hand, conflicts, withdrawn } =
            ctx.action(&self.key("start"), start).await?;
        if let Some(reason) = withdrawn {
            return Err(Detour::Withdrawn(reason));
        }
        self.progress.seen = seen.or(self.progress.seen.take());
        self.progress.by_hand.extend(by_hand);
        (self.progress.left, self.progress.has_waited) = (Some(commit.clone()), false);
        self.need_worktree(&key, &commit).await?;

        let (terms, carried) = (shop.terms(), commit != base);
        let (exclusive, gates): (Vec<Gate>, Vec<Gate>) =
            self.all_gates().into_iter().partition(|gate| gate.exclusive);
        let commands =
            |gates: Vec<Gate>| gates.into_iter().filter_map(|gate| gate.command).collect::<Vec<_>>();
        let step = Step {
            agent: terms.worker.clone(),
            values: json!({
                "task": self.task.brief,
                "gates": commands(gates),
                "exclusive_gates": commands(exclusive),
                "carried": carried,
                "by_hand": !self.progress.by_hand.is_empty(),
                "conflicts": conflicts,
                "notes": self.progress.notes,
                "changes_tests": ([&terms.changes_tests[..], &self.task.changes_tests].concat()),
            }),
            inputs: self
                .progress
                .lessons
                .iter()
                .filter(|name| !carried || name.ends_with(".md"))
                .chain(&self.progress.report)
                .cloned()
                .collect(),
            output: Some(self.key("report.md")),
            access: Access::Write,
            fallback_unlike: (!terms.allow_same_model)
                .then(|| ctx.model_for(&terms.validator_need()))
                .transpose()?,
            ..self.step("worker", "task-worker", &key)?
        };
        let (finished, report) = (ctx.tolerate(&key, ctx.step(step)).await?, self.key("report.md"));
        let read_claim =
            async || Ok(if finished.is_ok() { Claim::ending(&ctx.read(&report).await?) } else { None });
        let claim = if self.is_proved { ctx.part(&self.key("claim"), read_claim).await? } else { None };
        match finished {
            Ok(_) => {
                self.progress.report = Some(report);
                Ok((base, claim))
            }
            Err(cause) => {
                // What it had done by then is kept for the next attempt.
                if let Err(Detour::Halt(halt)) = self.commit("", &base).await {
                    return Err(halt.into());
                }
                failed("the worker did not finish", cause, false)
            }
        }
    }

    pub async fn gates(&mut self, part: &str, commit: &str) -> Result<Vec<Checked>, Detour> {
        let (key, all) = (self.key(part), self.all_gates());
        let tell = |done: &[Checked]| {
            let gates = gates::progress(&key, &all, done);
            let shown = fact::Task { state: TaskState::Gating, gates, ..self.shown.clone() };
            self.shop.ctx.tell(&format!("{key}/shown-{}", done.len()), Fact::Task(shown))
        };
        let run = async || self.shop.gate_change(&key, &self.worktree, commit, &all, tell).await;
        let checked: Vec<Checked> = self.shop.ctx.action(&key, run).await?;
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

    /// The task once the validator has passed it, before any commit has landed.
    pub fn passed(&self, round: &str, score: f64) -> Landed {
        let author = |step: &str| self.shop.ctx.author(&self.key(step));
        let (worker, validator) = (author("worker"), author(&format!("validator{round}")));
        Landed {
            commit: None,
            grade: self.proof.grade,
            worker,
            validator,
            score,
            report: self.key("report.md"),
        }
    }

    /// The operator's answer, if it has been given.
    pub async fn answer(&mut self, ask: Ask, detail: &str) -> Result<Answer, Detour> {
        let key = ask.key.clone();
        let shown = fact::Task { state: TaskState::Waiting, detail: detail.to_owned(), ..self.shown.clone() };
        if self.shop.ctx.told(&format!("{key}/shown")).is_none() {
            self.shop.ctx.tell(&format!("{key}/shown"), Fact::Task(shown))?;
        }
        self.shop.ctx.peek(ask).await?.ok_or(Detour::Waiting(key))
    }

    /// Like `answer`, for a question about a change that is ready. Also says whether the worktree was left
    /// alone meanwhile: if not, what is there now must be proved afresh.
    pub async fn answer_about(
        &mut self,
        candidate: &Candidate,
        ask: Ask,
        detail: &str,
    ) -> Result<(Answer, bool), Detour> {
        let (ctx, key) = (self.shop.ctx, ask.key.clone());
        let tidy = format!("{key}/tidy");
        if ctx.told(&format!("{key}/shown")).is_none() {
            // Undoes whatever a validator with no sandbox did.
            ctx.action(&tidy, async || self.shop.prepare(&self.worktree, &key, &candidate.commit).await)
                .await?;
        }
        let answer = self.answer(ask, detail).await?;
        self.progress.has_waited = true;
        if !ctx.is_recorded(&tidy) {
            return Ok((answer, true));
        }
        let is_unchanged = async || self.is_unchanged(candidate).await;
        Ok((answer, ctx.action(&format!("{key}/unchanged"), is_unchanged).await?))
    }

    pub async fn is_unchanged(&self, candidate: &Candidate) -> Flow<bool> {
        let now = self.worktree.snapshot(&format!("{}^", candidate.commit)).await?;
        Ok(now.is_none_or(|now| now.tree == candidate.tree && now.left_out.is_empty()))
    }

    /// The tree and the findings, if it was the validator that failed this attempt.
    fn rejection(&self) -> Option<(String, Vec<String>)> {
        let verdict = self.shown.verdict.as_ref().filter(|verdict| !verdict.pass)?;
        Some((self.candidate.as_ref()?.tree.clone(), verdict.findings.clone()))
    }

    /// Writes down the setback. Returns the artifacts for the next worker, and what else it needs.
    pub async fn give_up(mut self, setback: &Setback) -> Flow<(Vec<String>, Progress)> {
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
        let rejected = self.rejection().or(self.progress.rejected.take());
        let commit = self.candidate.map(|candidate| candidate.commit);
        let left = commit.clone().or(self.progress.left.take());
        Ok((
            lessons,
            Progress { carried: commit.filter(|_| !setback.starts_over), left, rejected, ..self.progress },
        ))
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

    pub fn all_gates(&self) -> Vec<Gate> {
        let terms = self.shop.terms();
        terms.gates.iter().chain(&self.task.gates).filter(|gate| gate.to_run().is_some()).cloned().collect()
    }

    pub fn draft_message(&self) -> String {
        format!("{}\n\nNot validated.\n", one_line(&self.task.title, 72))
    }

    pub fn key(&self, part: &str) -> String {
        format!("{}/{part}", self.prefix)
    }

    /// Names the task's branch from the next `show` on, if there is one.
    pub fn show_branch(&mut self) {
        self.shown.branch =
            (self.is_proved && self.progress.seen.is_some()).then(|| self.worktree.branch.clone());
    }

    pub fn show(&mut self, moment: &str, state: TaskState, detail: &str) -> Flow {
        (self.shown.state, self.shown.detail) = (state, detail.to_owned());
        self.shop.ctx.tell(&self.key(&format!("shown-{moment}")), Fact::Task(self.shown.clone()))
    }
}
