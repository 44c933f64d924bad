//! The checks in their order, with the runs of the gates that they take.

use super::reading::Reading;
use super::{Outcome, Proof, counts, report};
use crate::engine::Interrupt;
use crate::flows::task::attempt::Attempt;
use crate::flows::task::candidate::Candidate;
use crate::flows::task::gates::{GateResult, gate_key};
use crate::flows::task::results::GateBatch;
use crate::formats::gates::Gate;
use crate::proof::gates::{may_run_tests, misses_new_tests, names_new_test};
use crate::store::fact::{self, CheckKind, CheckState, Fact, Grade, TaskState};
use crate::text::one_line;

/// An enforced gate, with what it has given so far.
pub struct Judged<'a> {
    pub gate: Gate,
    pub now: &'a GateResult,
    pub on_base: Option<GateResult>,
    pub with_old_tests: Option<GateResult>,
}

pub struct Checker<'a> {
    attempt: &'a Attempt<'a>,
    key: &'a str,
    gates: Vec<Judged<'a>>,
    proof: Proof,
}

impl<'a> Checker<'a> {
    pub fn new(attempt: &'a Attempt<'a>, key: &'a str, checked: &'a [GateResult]) -> Self {
        let gates = attempt.all_gates().into_iter().zip(checked).filter(|(gate, _)| gate.blocks());
        let gates =
            gates.map(|(gate, now)| Judged { gate, now, on_base: None, with_old_tests: None }).collect();
        Self { attempt, key, gates, proof: Proof::default() }
    }

    pub async fn check(
        mut self,
        base: &str,
        candidate: &Candidate,
        reading: &Reading,
    ) -> Result<Proof, Interrupt> {
        self.proof.excused = reading.excused();
        let all = self.gates_where(|_| true);
        if let Ok(results) = self.run(CheckKind::MissingTests, "base", base, base, &all).await? {
            self.gates.iter_mut().zip(results).for_each(|(gate, result)| gate.on_base = Some(result));
        }
        self.old_tests(base, candidate, reading).await?;
        self.proof.checks.extend(counts::missing_tests(&self.gates, reading));
        self.proof.checks.extend(report::of_lines(reading));
        if !self.goes_back() {
            self.held_out(&candidate.commit).await?;
        }
        if !self.goes_back() {
            self.proof.grade = Some(self.grade(base, candidate, reading).await?);
        }
        Ok(self.proof)
    }

    pub async fn check_unchanged(mut self, base: &str) -> Result<Proof, Interrupt> {
        self.held_out(base).await.map(|()| self.proof)
    }

    async fn old_tests(
        &mut self,
        base: &str,
        candidate: &Candidate,
        reading: &Reading,
    ) -> Result<(), Interrupt> {
        let (kind, split, repository) =
            (CheckKind::OldTests, &reading.split, &self.attempt.runner.repository);
        let can_run = |judged: &Judged| {
            let needs_new_test =
                || names_new_test(judged.command(), &reading.files) && judged.failed_on_base();
            may_run_tests(judged.command()) && !needs_new_test()
        };
        if split.old_tests.is_empty() || reading.has_first_tests || self.gates.is_empty() {
            let allowed = Outcome::new(kind, CheckState::Allowed, "the task may change these tests");
            self.proof.checks.extend(split.has_allowed.then_some(allowed));
            return Ok(());
        }
        let gates = self.gates_where(can_run);
        if gates.is_empty() {
            self.proof.checks.push(Outcome::new(
                kind,
                CheckState::Unknown,
                "no gate can run the old tests alone",
            ));
            return Ok(());
        }
        let tree = reading.tree(repository, &candidate.commit, &split.old_tests).await?;
        let failure = match self.run_tree(kind, "old-tests", base, &tree, &gates).await? {
            Err(setup) => Some(setup),
            Ok(results) => {
                let chosen = self.gates.iter_mut().filter(|judged| gates.contains(&judged.gate));
                chosen.zip(results).for_each(|(judged, result)| judged.with_old_tests = Some(result));
                self.gates.iter().find_map(|judged| {
                    judged.with_old_tests.clone().filter(|old| is_test_failure(old, judged))
                })
            }
        };
        self.proof.checks.push(match failure {
            None => Outcome::new(kind, CheckState::Passed, "the old tests pass on the new code"),
            Some(failure) => report::of_old_tests(&failure, reading),
        });
        Ok(())
    }

    /// The outcome holds none of the output, which only the operator may see.
    async fn held_out(&mut self, commit: &str) -> Result<(), Interrupt> {
        let (kind, runner) = (CheckKind::HeldOut, self.attempt.runner);
        let Some(folder) = runner.config().held_out(&runner.scope.run.project)? else { return Ok(()) };
        let gates = self.gates_where(|judged| may_run_tests(judged.command()));
        if gates.is_empty() {
            self.proof.checks.push(Outcome::new(
                kind,
                CheckState::Unknown,
                "no gate runs the held-out checks",
            ));
            return Ok(());
        }
        let trial = self.trial(kind, "held-out", commit, commit, &gates)?;
        let has_failed = |result: &GateResult| {
            let judged = self.gates.iter().find(|judged| judged.gate.id == result.id);
            result.ran.failure.is_some()
                || judged.is_some_and(|judged| counts::has_vanished(judged.now, result))
        };
        let failure = match runner.run_trial(&trial, Some(&folder)).await? {
            Ok(results) => results.into_iter().find(has_failed),
            Err(setup) => Some(setup),
        };
        self.proof.checks.push(match failure {
            None => Outcome::new(kind, CheckState::Passed, "the held-out checks pass"),
            Some(failure) => {
                Outcome::new(kind, CheckState::Failed, "the held-out checks failed").logged(&failure)
            }
        });
        Ok(())
    }

    async fn grade(
        &mut self,
        base: &str,
        candidate: &Candidate,
        reading: &Reading,
    ) -> Result<Grade, Interrupt> {
        let (kind, split, repository) =
            (CheckKind::NewTests, &reading.split, &self.attempt.runner.repository);
        if self.gates.is_empty() {
            return Ok(Grade::Unchecked);
        }
        let gates = self.gates_where(|judged| may_run_tests(judged.command()));
        let tree = match split.new_tests.is_empty() || gates.is_empty() {
            true => None,
            false => Some(reading.tree(repository, base, &split.new_tests).await?)
                .filter(|tree| *tree != candidate.tree),
        };
        let on_old_code = match &tree {
            Some(tree) => self.run_tree(kind, "new-tests", base, tree, &gates).await?.ok(),
            None => Some(Vec::new()),
        };
        // A gate that passes since its tests were altered proves nothing.
        let is_altered =
            self.proof.findings().any(|finding| finding.check.kind.reason() == CheckKind::OldTests.reason());
        let evidence = |judged: &Judged| {
            let with_new_tests = on_old_code.iter().flatten().find(|result| result.id == judged.gate.id);
            let without = with_new_tests.or(judged.on_base.as_ref().filter(|_| !is_altered))?;
            let is_unbuilt = split.has_tests_in_new_code && counts::has_more(judged.now, without);
            let detail = match (without.ran.failure.is_some(), with_new_tests.is_some()) {
                (true, true) if is_test_failure(without, judged) => {
                    format!("the new tests fail on the old code{}", report::naming(without))
                }
                (true, false) => {
                    format!("the gate {} fails without the change", one_line(&judged.gate.id, 60))
                }
                _ if is_unbuilt => "the new tests are part of the new code".to_owned(),
                _ => return None,
            };
            Some(Outcome::new(kind, CheckState::Passed, detail).logged(without))
        };
        let proved = self.gates.iter().find_map(evidence);
        let grade = if proved.is_some() { Grade::Proved } else { Grade::Unbroken };
        let (state, detail) = match (
            &tree,
            on_old_code.is_some() && self.gates.iter().all(|judged| judged.on_base.is_some()),
        ) {
            (_, false) => (CheckState::Unknown, "the old code could not be set up"),
            (Some(_), _) => (CheckState::Noted, "the new tests pass on the old code too"),
            (None, _) if is_altered => (CheckState::Noted, "only altered tests speak for the change"),
            (None, _) => (CheckState::Noted, "no test needs the change"),
        };
        self.proof.checks.push(proved.unwrap_or_else(|| Outcome::new(kind, state, detail)));
        Ok(grade)
    }

    fn goes_back(&self) -> bool {
        self.proof.goes_back(&self.attempt.progress.sent_back)
    }

    fn gates_where(&self, is_wanted: impl Fn(&Judged) -> bool) -> Vec<Gate> {
        self.gates.iter().filter(|judged| is_wanted(judged)).map(|judged| judged.gate.clone()).collect()
    }

    async fn run_tree(
        &self,
        kind: CheckKind,
        name: &str,
        base: &str,
        tree: &str,
        gates: &[Gate],
    ) -> Result<Result<Vec<GateResult>, GateResult>, Interrupt> {
        let repository = &self.attempt.runner.repository;
        if tree == repository.tree_of(base).await? {
            return self.run(kind, name, base, base, gates).await;
        }
        let commit = repository.commit(tree, base, &self.attempt.draft_message()).await?;
        self.run(kind, name, &commit, tree, gates).await
    }

    async fn run(
        &self,
        kind: CheckKind,
        name: &str,
        commit: &str,
        files: &str,
        gates: &[Gate],
    ) -> Result<Result<Vec<GateResult>, GateResult>, Interrupt> {
        self.attempt.runner.results_of(self.trial(kind, name, commit, files, gates)?).await
    }

    /// Also shows the operator that it runs.
    fn trial<'t>(
        &'t self,
        kind: CheckKind,
        name: &str,
        commit: &'t str,
        files: &'t str,
        gates: &'t [Gate],
    ) -> Result<GateBatch<'t>, Interrupt> {
        let (key, runner) = (format!("{}/{name}", self.key), self.attempt.runner);
        if gates.iter().any(|gate| !runner.results.borrow().has(files, gate)) || kind == CheckKind::HeldOut {
            let (mut proof, log) =
                (self.proof.fact(None), Some(runner.scope.command_log(&gate_key(&key, 0))));
            let detail = match kind {
                CheckKind::OldTests => "running the old tests on the new code",
                CheckKind::NewTests => "running the new tests on the old code",
                CheckKind::HeldOut => "running the held-out checks",
                _ => "running the gates without the change",
            };
            proof.checks.push(fact::Check {
                kind,
                state: CheckState::Running,
                detail: detail.to_owned(),
                log,
            });
            let shown =
                fact::Task { state: TaskState::Proving, proof: Some(proof), ..self.attempt.shown.clone() };
            runner.scope.show().fact(&format!("{key}/shown"), Fact::Task(shown))?;
        }
        Ok(GateBatch { key, task: &self.attempt.task.key, commit, files, gates })
    }
}

impl Judged<'_> {
    pub fn command(&self) -> &str {
        self.gate.to_run().unwrap_or_default()
    }

    fn failed_on_base(&self) -> bool {
        self.on_base.as_ref().is_none_or(|base| base.ran.failure.is_some())
    }
}

/// False also if the gate only lacks coverage, or has a package with no tests.
fn is_test_failure(result: &GateResult, judged: &Judged) -> bool {
    let on_base = judged.on_base.as_ref().and_then(|base| base.tests.as_ref()).map_or(0, |tests| tests.ran);
    let all_pass = result.tests.as_ref().is_some_and(|tests| tests.failed == 0 && tests.ran >= on_base);
    result.ran.failure.is_some() && !(all_pass && misses_new_tests(&result.ran.tail))
}
