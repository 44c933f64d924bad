//! Reviewing what has landed: the changes that nobody has looked at, and the operator's decision on each.

use serde::Serialize;

use super::control::until_taken;
use super::{Opened, Project, RunOptions, tasks};
use crate::engine::LockedRun;
use crate::flows::rework::{self, Rework};
use crate::flows::task::{self, Choices, TaskRecord};
use crate::formats::source::PROMPT;
use crate::problem::{Problem, ProblemKind, Result};
use crate::store::commands;
use crate::store::event::{Command, Decision, Event, Review, State};
use crate::store::fact::{Grade, Task};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::status::{Status, TaskStatus};
use crate::store::view::{View, word};
use crate::text::{decode, one_line};

/// Each doubt outweighs all that follow it.
const WEIGHT_OF_NOT_DONE: u32 = 1 << 3;

/// A landed change, with all that a reviewer needs beside its diff.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub run: String,
    pub id: String,
    pub title: String,
    pub commit: String,
    pub proof: Option<Grade>,
    pub score: f64,
    pub attempts: u32,
    /// The checks' and the validator's.
    pub findings: Vec<String>,
    /// In the worker's words.
    pub not_done: Option<String>,
    /// Why it deserves a closer look, the weightiest first.
    pub doubts: Vec<&'static str>,
    /// Files, named from the run folder.
    pub diff: Option<String>,
    pub report: String,
    /// The decision that stands.
    pub review: Option<Decision>,
    /// The commit that has reverted it.
    pub reverted_in: Option<String>,
    /// A decision whose run has failed or was stopped.
    pub fell_through: Option<Decision>,
    #[serde(skip)]
    weight: u32,
}

/// The changes that the run's workers have landed: those not reviewed first, and of those the doubtful ones.
fn changes(folder: &RunFolder, view: &View) -> Vec<Change> {
    let mut changes: Vec<Change> =
        view.tasks.values().filter_map(|task| Change::of(folder, view, task)).collect();
    sort(&mut changes);
    changes
}

/// Those, and the changes that the runs started by their review have landed in turn.
pub fn changes_with_rework(folder: &RunFolder, view: &View) -> Vec<Change> {
    let mut all = changes(folder, view);
    let started = view.reviews.values().filter_map(|review| review.run.as_ref());
    for run in started.filter_map(|id| Run::open(folder.sibling(id)).ok()) {
        all.extend(changes_with_rework(&run.folder, &run.view));
    }
    sort(&mut all);
    all
}

/// How many of the run's changes have no decision.
pub fn unreviewed(status: &Status) -> usize {
    let is_change = |task: &&TaskStatus| task.commit.is_some() && task.id != rework::REVERT;
    status.tasks.iter().flatten().filter(is_change).filter(|task| task.review.is_none()).count()
}

/// Once the revert that `review` calls for has landed.
pub fn revert_commit(folder: &RunFolder, review: &Review) -> Option<String> {
    let own = || {
        let tasks = Status::read(&folder.sibling(review.run.as_ref()?)).ok()?.tasks?;
        tasks.into_iter().find(|task| task.id == rework::REVERT)?.commit
    };
    review.reverted_in.clone().or_else(own)
}

fn sort(changes: &mut [Change]) {
    changes.sort_by_key(|change| (change.review.is_some(), std::cmp::Reverse(change.weight)));
}

impl Change {
    /// The decision on an earlier change that this one comes of.
    pub fn follows(&self) -> Option<Decision> {
        [(rework::REDO, Decision::Redo), (rework::FOLLOW_UP, Decision::FollowUp)]
            .into_iter()
            .find_map(|(key, decision)| (self.id == key).then_some(decision))
    }

    pub fn allows(&self, decision: Decision) -> bool {
        match self.review {
            Some(Decision::Redo) => false,
            Some(Decision::Revert) => decision == Decision::Redo,
            _ => self.reverted_in.is_none() || matches!(decision, Decision::Revert | Decision::Redo),
        }
    }

    /// For a decision that fell through.
    pub fn setback(&self) -> Option<String> {
        let reverted =
            self.reverted_in.as_ref().map(|commit| format!(", but the change is reverted, in {commit:.10}"));
        Some(format!("{} did not land{}", word(self.fell_through?), reverted.unwrap_or_default()))
    }

    /// A validator that passes a change often has remarks, so those alone do not count.
    pub fn is_doubtful(&self) -> bool {
        self.weight >= WEIGHT_OF_NOT_DONE
    }

    fn of(folder: &RunFolder, view: &View, task: &Task) -> Option<Self> {
        let (commit, verdict) = (task.commit.clone()?, task.verdict.as_ref()?);
        let report = format!("{}/attempt-{}/report.md", task.key, task.attempt);
        let not_done = left_undone(folder, &report);
        // A revert or a task that did not land leaves the change to be decided on again.
        let reverted_in = view.reviews.get(&task.key).and_then(|review| revert_commit(folder, review));
        let stands = |review: &&Review| {
            let status = review.run.as_ref().map(|run| Status::read(&folder.sibling(run)));
            review.decision == Decision::Revert && reverted_in.is_some()
                || !matches!(status, Some(Ok(Status { state: State::Failed | State::Stopped, .. })))
        };
        let decided = view.reviews.get(&task.key);
        let fell_through = decided.filter(|review| !stands(review)).map(|review| review.decision);
        let doubts = [
            (task.findings().next().is_some(), "a check found something"),
            (task.grade().is_none_or(|grade| grade == Grade::Unchecked), "no gate checked it"),
            (not_done.is_some(), "the worker left something undone"),
            (!verdict.findings.is_empty(), "the validator has findings"),
            (task.grade() == Some(Grade::Unbroken), "no test needs it"),
            (verdict.score < 8.0, "the score is low"),
        ];
        Some(Self {
            run: folder.id(),
            id: task.key.clone(),
            title: task.title.clone(),
            commit,
            proof: task.grade(),
            score: verdict.score,
            attempts: task.attempt,
            findings: TaskStatus::of(task, view).findings,
            not_done,
            reverted_in,
            fell_through,
            weight: doubts.iter().fold(0, |weight, (holds, _)| weight * 2 + u32::from(*holds)),
            doubts: doubts.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words).collect(),
            diff: task.diff.clone(),
            report,
            review: decided.map(|review| review.decision).filter(|_| fell_through.is_none()),
        })
    }
}

pub(super) fn left_undone(folder: &RunFolder, report: &str) -> Option<String> {
    not_done(&decode(&PROMPT.read(&folder.join(report)).ok()?))
}

/// What a worker has not done, in one line.
pub fn not_done_line(text: &str, width: usize) -> String {
    let items = format!("\n{text}").replace("\n- ", " · ").replace("\n* ", " · ");
    format!("Not done: {}", one_line(items.trim_start_matches(" · "), width))
}

/// What the report has under the heading that the worker's prompt asks for.
fn not_done(report: &str) -> Option<String> {
    let bare = |text: &str| text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let lines =
        report.lines().skip_while(|line| !(line.starts_with(['#', '*']) && bare(line) == "not done")).skip(1);
    let lines = lines.take_while(|line| !line.starts_with('#') && !line.contains("<commit-message>"));
    let text = lines.collect::<Vec<_>>().join("\n").trim().to_owned();
    Some(text).filter(|text| !["", "nothing", "none", "n/a"].contains(&&*bare(text)))
}

impl Project {
    /// Those of one run, or of all. Also the problems of runs that cannot be read.
    pub fn landed_changes(&self, name: Option<&str>) -> Result<(Vec<Change>, Vec<Problem>)> {
        let (folders, problems) = match name {
            Some(_) => (vec![self.runs.find(name)?], Vec::new()),
            None => {
                let (statuses, problems) = self.statuses();
                let has_landed =
                    |status: &Status| status.tasks.iter().flatten().any(|task| task.commit.is_some());
                (
                    statuses.into_iter().filter(has_landed).map(|status| RunFolder::at(status.dir)).collect(),
                    problems,
                )
            }
        };
        let mut all: Vec<Change> = Vec::new();
        for folder in folders.into_iter().rev() {
            let mut run = Run::unabridged(folder);
            run.refresh()?;
            // A fork shows what its parent had landed too.
            let own: Vec<Change> = changes(&run.folder, &run.view)
                .into_iter()
                .filter(|change| {
                    run.view.fork.is_none() || all.iter().all(|known| known.commit != change.commit)
                })
                .collect();
            all.extend(own);
        }
        sort(&mut all);
        Ok((all, problems))
    }

    /// One change, with its patch.
    pub fn landed_change(&self, name: &str, id: &str) -> Result<(Change, String)> {
        let (change, _, run) = read_change(self.runs.find(Some(name))?, id)?;
        self.task_diff(&run, &change.id).map(|patch| (change, patch))
    }

    /// Records the decision. Any but `accept` opens a run that carries it out.
    pub fn review(
        self,
        name: &str,
        id: &str,
        decision: Decision,
        note: Option<String>,
        options: RunOptions,
    ) -> Result<(Change, Option<Opened>)> {
        let folder = self.run_to_change(Some(name), "review a change")?;
        let (change, task_record, run) = read_change(folder.clone(), id)?;
        if let Some(earlier) = change.review
            && !change.allows(decision)
        {
            let cause = format!("you have chosen `{}` for {} already", word(earlier), change.id);
            return ProblemKind::Conflict.refuse(cause, "see that run in `watchdeck list`");
        }
        if let Some(commit) = &change.reverted_in
            && !change.allows(decision)
        {
            let cause = format!("{} was reverted in {commit:.10}, and its redo did not land", change.id);
            return ProblemKind::Conflict
                .refuse(cause, "choose `redo` to try again, or `revert` to leave it out");
        }
        self.learn_secrets();
        let note = note.map(|note| self.redact_request(note.trim())).filter(|note| !note.is_empty());
        let opened = if decision == Decision::Accept {
            None
        } else {
            let report =
                PROMPT.read(&folder.join(&change.report)).map(|text| decode(&text)).unwrap_or_default();
            let input = rework::Input {
                reviewed: rework::Reviewed { run: change.run.clone(), task: change.id.clone() },
                origin: run.view.origin(&folder),
                decision,
                note: note.clone(),
                commit: change.commit.clone(),
                task_record,
                report,
                is_reverted: change.reverted_in.is_some(),
            };
            let launch = self.launch::<Rework>(input)?;
            Some(self.start(launch, options)?)
        };
        let review = Review {
            task: change.id.clone(),
            decision,
            note,
            run: opened.as_ref().map(|opened| opened.folder().id()),
            reverted_in: change.reverted_in.clone(),
        };
        record(folder, review)?;
        Ok((Change { review: Some(decision), ..change }, opened))
    }
}

fn read_change(folder: RunFolder, id: &str) -> Result<(Change, TaskRecord, Run)> {
    let (mut run, mut records) = (Run::unabridged(folder), Vec::new());
    // From the events, since a view forgets them at a checkpoint.
    run.follow(|record, _| {
        if let Event::Acted { key, value } = &record.event
            && key.ends_with(&TaskRecord::key(""))
        {
            records.push((key.clone(), value.clone()));
        }
    })?;
    let landed = tasks::find(&run.view, id)?;
    let Some(change) = Change::of(&run.folder, &run.view, landed) else {
        return ProblemKind::Conflict
            .refuse(format!("{} has landed no change of a worker's", landed.key), "see `watchdeck review`");
    };
    let task_record = records.into_iter().find(|(key, _)| *key == TaskRecord::key(&landed.key));
    // 0.1.0 recorded none.
    let task_record =
        task_record.and_then(|(_, value)| serde_json::from_value(value).ok()).unwrap_or_else(|| TaskRecord {
            task: task::Task {
                title: landed.title.clone(),
                brief: landed.title.clone(),
                ..task::Task::default()
            },
            choices: Choices { branch: landed.branch.clone(), ..Choices::default() },
        });
    Ok((change, task_record, run))
}

/// Through the runner, if one lives.
fn record(folder: RunFolder, review: Review) -> Result<()> {
    loop {
        if let Some(mut locked_run) = LockedRun::take(&folder)? {
            return locked_run.review(review);
        }
        commands::send(&folder, &Command::Review(review.clone()))?;
        // A runner that left without taking it may have closed the run for good.
        let run = until_taken(Run::open(folder.clone())?)?.run;
        if run.has_runner || run.view.reviews.get(&review.task) == Some(&review) {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_done_ends_at_the_next_heading_and_nothing_is_none() {
        for heading in ["## Not done", "**Not done:**", "### NOT DONE"] {
            let report =
                format!("All is not done.\r\n{heading}\r\n\r\n- Windows\r\n- Docs\r\n# Checks\r\nRan.");
            assert_eq!(not_done(&report).as_deref(), Some("- Windows\n- Docs"));
        }
        for report in ["Fine.", "## Not done\nNothing.\n<commit-message>\nx", "## Not done\n"] {
            assert_eq!(not_done(report), None);
        }
    }
}
