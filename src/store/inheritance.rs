//! What a fork takes over from its parent: all that does not rest on one step.

use std::collections::HashSet;

use super::event::{Event, Record, StepKind};
use super::fact::Task;
use super::folder::RunFolder;
use super::run::Run;
use super::view::{View, is_under};
use crate::problem::{ProblemKind, Result, suggest};

pub struct Inheritance {
    pub parent: Run,
    pub records: Vec<Record>,
}

impl Inheritance {
    /// Of a fork in which the step `at` runs again.
    pub fn of(parent: RunFolder, at: &str) -> Result<Self> {
        let (mut parent, mut records) = (Run::unabridged(parent), Vec::new());
        parent.follow(|record, _| records.push(record.clone()))?;
        let is_own = |record: &Record| record.event.step() == Some(at);
        // The parts of a compound step lie between its start and its end.
        let is_compound = parent.view.steps.get(at).is_some_and(|step| step.kind == StepKind::Compound);
        let cut =
            if is_compound { records.iter().position(is_own) } else { records.iter().rposition(is_own) };
        if cut.is_none() && !parent.view.steps.contains_key(at) {
            return ProblemKind::NotFound.refuse(
                format!("{} has no step `{at}`", parent.folder.id()),
                suggest(at, parent.view.steps.keys()),
            );
        }
        let landed: Vec<&Task> = parent.view.landed().collect();
        let cut = cut.unwrap_or(records.len());
        let records = kept(records, cut, at, &landed);
        Ok(Self { parent, records })
    }
}

impl View {
    /// The tasks whose commits no fork undoes or repeats.
    pub fn landed(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(|task| task.commit.is_some())
    }
}

/// All before `cut` but the step's own events. Of what follows, only the steps that ran beside it
/// and the tasks that have landed.
fn kept(mut records: Vec<Record>, cut: usize, at: &str, landed: &[&Task]) -> Vec<Record> {
    let has_landed = |key: &str| landed.iter().any(|task| is_under(key, &task.key));
    let later = records.split_off(cut);
    records.retain(|record| record.event.step() != Some(at) || has_landed(at));

    let mut view = View::default();
    records.iter().for_each(|record| view.apply(record));
    let lanes = view
        .stages
        .values()
        .map(|stage| &stage.lanes)
        .find(|lanes| lanes.iter().flatten().any(|step| step.key == at));
    let other_lanes =
        lanes.into_iter().flatten().filter(|lane| lane.iter().all(|step| step.key != at)).flatten();
    let under_way = view.steps.values().filter(|step| step.started_at.is_some() && step.ended_at.is_none());
    let mut beside: HashSet<String> =
        other_lanes.map(|step| &step.key).chain(under_way.map(|step| &step.key)).cloned().collect();
    beside.retain(|key| {
        view.steps.get(key).is_none_or(|step| step.finish.is_none() && step.kind != StepKind::Compound)
    });

    let mut questions: HashSet<String> = view
        .questions
        .values()
        .filter(|asked| has_landed(&asked.question.key))
        .map(|asked| asked.question.id.clone())
        .collect();
    records.extend(later.into_iter().filter(|record| match &record.event {
        Event::Started(dispatch) | Event::Held(dispatch) if dispatch.kind == StepKind::Compound => {
            beside.remove(&dispatch.key);
            false
        }
        Event::Finished(finish) => beside.remove(&finish.key) || has_landed(&finish.key),
        Event::Asked(question) => has_landed(&question.key) && questions.insert(question.id.clone()),
        Event::Answered(answer) => questions.contains(&answer.question),
        Event::Withdrawn { question } => questions.contains(question),
        Event::Planned { stages } => stages.iter().all(|stage| has_landed(&stage.id)),
        Event::Acted { key, .. } | Event::Told { key, .. } | Event::Wrote { key: Some(key), .. } => {
            has_landed(key)
        }
        event => event.step().is_some_and(|key| beside.contains(key) || has_landed(key)),
    }));
    records
}

impl Event {
    /// The step whose attempt the event is about.
    pub fn step(&self) -> Option<&str> {
        match self {
            Self::Held(dispatch) | Self::Started(dispatch) => Some(&dispatch.key),
            Self::Finished(finish) => Some(&finish.key),
            Self::Spending { key, .. }
            | Self::Skipped { key }
            | Self::Stalled { key, .. }
            | Self::Rejected { key, .. }
            | Self::AttemptFailed { key, .. } => Some(key),
            _ => None,
        }
    }
}
