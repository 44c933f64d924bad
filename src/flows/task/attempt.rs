//! One attempt at a task, up to the point where its change may land.

use serde_json::json;

use super::candidate::Candidate;
use super::claim::{Claim, Claimed};
use super::gates::{self, GateResult};
use super::proof::Proof;
use super::start::Start;
use super::{Landed, Progress, Task, TaskRunner, Withdrawn};
use crate::engine::{Ask, Interrupt, Step};
use crate::formats::Access;
use crate::formats::gates::Gate;
use crate::store::event::{Answer, PlannedStep};
use crate::store::fact::{self, Fact, GateState, TaskState};
use crate::text::one_line;
use crate::workspace::Worktree;

/// Why an attempt ended without landing.
pub enum NotLanded {
    Interrupt(Interrupt),
    Failed(AttemptFailure),
    /// With the question's key.
    Waiting(String),
    Skipped,
    /// With the reason.
    Withdrawn(String),
}

pub struct AttemptFailure {
    pub cause: String,
    /// Markdown for the next worker.
    pub details: String,
    /// The next attempt starts from the branch, not from this one's work.
    pub starts_over: bool,
    /// It counts towards the three after which the operator is asked.
    pub is_strike: bool,
}

impl AttemptFailure {
    pub fn without_strike(cause: impl Into<String>, details: String) -> Self {
        Self { cause: cause.into(), details, starts_over: false, is_strike: false }
    }
}

impl From<Interrupt> for NotLanded {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupt(interrupt)
    }
}

pub fn failed<T>(
    cause: impl Into<String>,
    details: impl Into<String>,
    starts_over: bool,
) -> Result<T, NotLanded> {
    Err(NotLanded::Failed(AttemptFailure {
        cause: cause.into(),
        details: details.into(),
        starts_over,
        is_strike: true,
    }))
}

pub struct Attempt<'a> {
    pub runner: &'a TaskRunner<'a>,
    pub task: &'a Task,
    pub worktree: Worktree,
    pub progress: Progress,
    pub prefix: String,
    /// The branch's tip that it started from.
    pub base: Option<String>,
    pub candidate: Option<Candidate>,
    /// It has put a question that is still open.
    pub is_waiting: bool,
    /// False for an attempt whose change 0.1.0 committed. It ends without the checks, as it began.
    pub runs_checks: bool,
    pub proof: Proof,
    /// In place of the worker's proposal: what the `commit-msg` hook made of it, or a revert's.
    pub fixed_message: Option<String>,
    /// How often it has tried to land.
    pub landings: u32,
    /// It holds a reservation of the conflicted files.
    pub is_resolving: bool,
    /// What the operator sees.
    pub shown: fact::Task,
}

impl<'a> Attempt<'a> {
    pub fn new(runner: &'a TaskRunner<'a>, task: &'a Task, progress: &Progress) -> Self {
        let attempt = progress.attempts + 1;
        let prefix = format!("{}/attempt-{attempt}", task.key);
        let is_recorded = |part: &str| runner.scope.recorded().has_effect(&format!("{prefix}/{part}"));
        let mut attempt = Self {
            runs_checks: is_recorded("claim") || !is_recorded("commit"),
            proof: Proof::default(),
            runner,
            task,
            worktree: runner.worktree(&task.key),
            progress: progress.clone(),
            prefix,
            base: None,
            candidate: None,
            is_waiting: false,
            fixed_message: None,
            landings: 0,
            is_resolving: !progress.conflicted.is_empty(),
            shown: fact::Task { attempt, ..task.fact() },
        };
        attempt.show_branch();
        attempt
    }

    pub async fn run(&mut self, withdrawn: &impl Withdrawn) -> Result<Landed, NotLanded> {
        let (base, claim) = self.work(withdrawn).await?;
        if let Some(Claim { outcome: Claimed::Blocked, reason }) = &claim {
            return Err(self.blocked(&base, reason).await);
        }
        // A further round is for what the operator has changed by hand.
        let (mut number, mut round) = (1, String::new());
        loop {
            let hooked = self.run_hooks(&round, &base).await?;
            let candidate = match self.commit(&round, &base).await {
                Err(NotLanded::Failed(_)) if self.candidate.is_none() && claim.is_some() && number == 1 => {
                    return self.confirm_done(&base, withdrawn).await;
                }
                candidate => candidate?,
            };
            self.obey_hooks(hooked)?;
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
            // 0.1.0 did not look, and on a replay the worktree has moved on.
            let is_recorded =
                |part: &str| self.runner.scope.recorded().has_effect(&self.key(&format!("{part}{round}")));
            if is_recorded("by-hand") || !is_recorded("commit") {
                self.keep_edits_since(&candidate.commit, &format!("by-hand{round}")).await?;
            }
        }
    }

    /// Has the worker edit the worktree, and returns the base and what the worker claims.
    async fn work(&mut self, withdrawn: &impl Withdrawn) -> Result<(String, Option<Claim>), NotLanded> {
        let (runner, scope, key) = (self.runner, self.runner.scope, self.key("worker"));
        self.show("working", TaskState::Working, "")?;
        let start = async || match withdrawn().await? {
            None => self.start().await,
            withdrawn => Ok(Start { withdrawn, ..Start::default() }),
        };
        let Start { base, commit, seen, by_hand, conflicts, withdrawn } =
            scope.effect(&self.key("start"), start).await?;
        if let Some(reason) = withdrawn {
            return Err(NotLanded::Withdrawn(reason));
        }
        self.progress.seen = seen.or(self.progress.seen.take());
        self.progress.by_hand.extend(by_hand);
        self.progress.note_conflicts(&conflicts);
        (self.progress.left, self.progress.has_waited) = (Some(commit.clone()), false);
        self.base = Some(base.clone());
        if self.progress.is_taken {
            self.need_worktree(&self.key("claim"), &commit).await?;
            return self.by_operator(&base).await.map(|()| (base, None));
        }
        self.need_worktree(&key, &commit).await?;

        let (config, carried) = (runner.config(), commit != base);
        let (exclusive, gates): (Vec<Gate>, Vec<Gate>) =
            self.all_gates().into_iter().partition(|gate| gate.exclusive);
        let commands =
            |gates: Vec<Gate>| gates.into_iter().filter_map(|gate| gate.command).collect::<Vec<_>>();
        let step = Step {
            agent: config.worker.clone(),
            effort: self.task.effort.clone(),
            values: json!({
                "task": self.task.brief,
                "gates": commands(gates),
                "exclusive_gates": commands(exclusive),
                "carried": carried,
                "commit_template": config.commit.template,
                "by_hand": !self.progress.by_hand.is_empty(),
                "conflicts": conflicts,
                "notes": self.progress.notes,
                "changes_tests": ([&config.changes_tests[..], &self.task.changes_tests].concat()),
            }),
            inputs: self
                .progress
                .feedback
                .iter()
                .filter(|name| !carried || name.ends_with(".md"))
                .chain(&self.progress.report)
                .cloned()
                .collect(),
            output: Some(self.key("report.md")),
            access: Access::Write,
            fallback_unlike: (!config.allow_same_model)
                .then(|| scope.run.model_for(&config.validator_role()))
                .transpose()?,
            ..self.step("worker", "task-worker", &key, &commit)?
        };
        let (finished, report) = (scope.allow_failure(&key, scope.agent(step)).await?, self.key("report.md"));
        let read_claim =
            async || Ok(if finished.is_ok() { Claim::ending(&scope.read(&report).await?) } else { None });
        let claim = if self.runs_checks { scope.effect(&self.key("claim"), read_claim).await? } else { None };
        match finished {
            Ok(()) => {
                self.progress.report = Some(report);
                Ok((base, claim))
            }
            Err(cause) => {
                // What it had done by then is kept for the next attempt.
                if let Err(NotLanded::Interrupt(interrupt)) = self.commit("", &base).await {
                    return Err(interrupt.into());
                }
                failed("the worker did not finish", cause, false)
            }
        }
    }

    pub async fn gates(&mut self, part: &str, commit: &str) -> Result<Vec<GateResult>, NotLanded> {
        let (key, all) = (self.key(part), self.all_gates());
        let tell = |done: &[GateResult]| {
            let gates = gates::progress(self.runner.scope, &key, &all, done);
            let shown = fact::Task { state: TaskState::Gating, gates, ..self.shown.clone() };
            self.runner.scope.show().fact(&format!("{key}/shown-{}", done.len()), Fact::Task(shown))
        };
        let run = async || {
            self.show_setup(&key)?;
            self.runner.gate_change(&key, &self.worktree, commit, &all, tell).await
        };
        let checked: Vec<GateResult> = self.runner.scope.effect(&key, run).await?;
        self.shown.gates = gates::progress(self.runner.scope, &key, &all, &checked);
        let blocking: Vec<&GateResult> = checked.iter().filter(|gate| gate.blocks_landing()).collect();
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
        let author = |step: &str| self.runner.scope.recorded().author(&self.key(step));
        let worker =
            Some(author("worker")).filter(|model| !model.is_empty()).unwrap_or_else(|| "operator".to_owned());
        let validator = author(&format!("validator{round}"));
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
    pub async fn answer(&mut self, ask: Ask<'_>, detail: &str) -> Result<Answer, NotLanded> {
        let key = ask.key.clone();
        let shown = fact::Task { state: TaskState::Waiting, detail: detail.to_owned(), ..self.shown.clone() };
        if !self.runner.scope.recorded().has_fact(&format!("{key}/shown")) {
            self.runner.scope.show().fact(&format!("{key}/shown"), Fact::Task(shown))?;
        }
        let answer = self.runner.scope.questions().peek(ask).await?;
        self.is_waiting = answer.is_none();
        answer.ok_or(NotLanded::Waiting(key))
    }

    /// Like `answer`, for a question about a change that is ready. Also says whether the worktree was left
    /// alone meanwhile: if not, what is there now must be proved afresh.
    pub async fn answer_about(
        &mut self,
        candidate: &Candidate,
        ask: Ask<'_>,
        detail: &str,
    ) -> Result<(Answer, bool), NotLanded> {
        let (scope, key) = (self.runner.scope, ask.key.clone());
        let tidy = format!("{key}/tidy");
        if !scope.recorded().has_fact(&format!("{key}/shown")) {
            // Undoes whatever a validator with no sandbox did.
            scope
                .effect(&tidy, async || self.runner.prepare(&self.worktree, &key, &candidate.commit).await)
                .await?;
        }
        let answer = self.answer(ask, detail).await?;
        self.progress.has_waited = true;
        if !scope.recorded().has_effect(&tidy) {
            return Ok((answer, true));
        }
        let is_unchanged = async || self.is_unchanged(candidate).await;
        Ok((answer, scope.effect(&format!("{key}/unchanged"), is_unchanged).await?))
    }

    pub async fn is_unchanged(&self, candidate: &Candidate) -> Result<bool, Interrupt> {
        let now = self.worktree.snapshot(&format!("{}^", candidate.commit)).await?;
        Ok(now.is_none_or(|now| now.tree == candidate.tree && now.left_out.is_empty()))
    }

    /// The tree and the findings, if it was the validator that failed this attempt.
    fn rejection(&self) -> Option<(String, Vec<String>)> {
        let verdict = self.shown.verdict.as_ref().filter(|verdict| !verdict.pass)?;
        Some((self.candidate.as_ref()?.tree.clone(), verdict.findings.clone()))
    }

    /// Writes down the failure. Returns the artifacts for the next worker, and what else it needs.
    pub async fn record_failure(
        &mut self,
        failure: &AttemptFailure,
    ) -> Result<(Vec<String>, Progress), Interrupt> {
        let name = self.key("setback.md");
        let text = format!(
            "# Attempt {} failed: {}\n\n{}\n",
            self.shown.attempt,
            failure.cause,
            failure.details.trim_end()
        );
        self.runner.scope.write(&self.key("setback"), &name, &text).await?;
        self.shown.failure_report = Some(name.clone());
        self.show("failed", TaskState::Failed, &failure.cause)?;
        let feedback = self.candidate.iter().map(|candidate| candidate.patch.clone()).chain([name]).collect();
        let rejected = self.rejection().or(self.progress.rejected.take());
        let commit = self.candidate.take().map(|candidate| candidate.commit);
        let left = commit.clone().or(self.progress.left.take());
        Ok((
            feedback,
            Progress {
                carried: commit.filter(|_| !failure.starts_over),
                left,
                rejected,
                ..self.progress.clone()
            },
        ))
    }

    /// A step that is still to run needs its worktree, which may have been deleted while no runner lived.
    pub async fn need_worktree(&self, step: &str, commit: &str) -> Result<(), Interrupt> {
        let recorded = self.runner.scope.recorded();
        if recorded.has_finished(step) || recorded.has_effect(step) || self.worktree.is_ready() {
            return Ok(());
        }
        self.runner.prepare(&self.worktree, step, commit).await
    }

    pub fn step(
        &self,
        role: &str,
        template: &'static str,
        key: &str,
        commit: &str,
    ) -> Result<Step, Interrupt> {
        let planned = PlannedStep { key: key.to_owned(), role: role.to_owned(), output: None, label: None };
        self.runner.scope.show().step(&self.task.first_step(), planned)?;
        Ok(Step {
            key: key.to_owned(),
            role: role.to_owned(),
            template,
            worktree: Some(self.worktree.workdir(commit)),
            ..Step::default()
        })
    }

    pub fn all_gates(&self) -> Vec<Gate> {
        let config = self.runner.config();
        config.gates.iter().chain(&self.task.gates).filter(|gate| gate.to_run().is_some()).cloned().collect()
    }

    pub fn draft_message(&self) -> String {
        format!("{}\n\nNot validated.\n", one_line(&self.task.title, 72))
    }

    pub fn key(&self, part: &str) -> String {
        format!("{}/{part}", self.prefix)
    }

    /// Says whether there is a set-up to show. For use inside an effect.
    pub fn show_setup(&self, key: &str) -> Result<bool, Interrupt> {
        if self.runner.config().worktree.setup.is_none() {
            return Ok(false);
        }
        let gates = gates::setup_run(self.runner.scope, key, GateState::Running);
        let shown = fact::Task { state: TaskState::Gating, gates, ..self.shown.clone() };
        self.runner.scope.show().fact(&format!("{key}/shown-setup"), Fact::Task(shown)).map(|()| true)
    }

    /// Names the task's branch from the next `show` on, if there is one.
    pub fn show_branch(&mut self) {
        self.shown.branch =
            (self.runs_checks && self.progress.seen.is_some()).then(|| self.worktree.branch.clone());
    }

    pub fn show(&mut self, moment: &str, state: TaskState, detail: &str) -> Result<(), Interrupt> {
        (self.shown.state, self.shown.detail) = (state, detail.to_owned());
        self.runner.scope.show().fact(&self.key(&format!("shown-{moment}")), Fact::Task(self.shown.clone()))
    }
}
