//! A goal run's board: its stages, with the direction, the work items and the chiefs' votes.

use std::collections::HashMap;

use super::{Entry, Group, Outline, Phrase};
use crate::console::glyphs;
use crate::console::theme::Role;
use crate::flows::goal::TRANSCRIPT;
use crate::flows::goal::facts::{Direction, Vote, WorkItems};
use crate::store::event::{PlannedStep, Stage};
use crate::store::view::{StepState, View};

pub fn outline(view: &View) -> Outline {
    let settling =
        view.stages.values().rfind(|stage| stage.label == "direction").and_then(|stage| steps(stage).next());
    let mut told: HashMap<&str, (Phrase, Vec<String>)> = HashMap::new();
    let text = |words: &String| vec![(Role::Text, words.clone())];
    for (direction, step) in view.facts_of::<Direction>().zip(settling) {
        told.insert(&step.key, (text(&direction.refined_goal), direction.objectives.clone()));
    }
    for item in view.facts_of::<WorkItems>().flat_map(|round| &round.items) {
        told.insert(&item.key, (text(&item.description), Vec::new()));
    }
    told.extend(all_votes(view).map(|vote| (&*vote.key, (vec![verdict(vote)], vote.feedback.clone()))));
    let mut entry = |step: &PlannedStep| {
        let output = || (step.output.iter().map(|name| (Role::Muted, name.clone())).collect(), Vec::new());
        let (text, points) = told.remove(step.key.as_str()).unwrap_or_else(output);
        Entry { key: step.key.clone(), name: step.role.clone(), text, points, ..Entry::default() }
    };
    let group = |stage: &Stage| Group {
        heading: heading(view, stage),
        entries: steps(stage).map(&mut entry).collect(),
    };
    let mut stages: Vec<Stage> = Vec::new();
    for stage in view.stages.values() {
        match stages.last_mut().filter(|last| (&last.section, &last.label) == (&stage.section, &stage.label))
        {
            Some(last) => last.lanes.extend(stage.lanes.iter().cloned()),
            None => stages.push(stage.clone()),
        }
    }
    Outline {
        name: "Board",
        record: Some(("Transcript", TRANSCRIPT)),
        is_table: false,
        groups: stages.iter().map(group).collect(),
        standing: view
            .stages
            .values()
            .rev()
            .find_map(|stage| Some(vec![(Role::Accent, stage.section.clone()?)]))
            .unwrap_or_default(),
    }
}

/// Those of the latest round that has any.
pub fn votes(view: &View) -> Vec<&Vote> {
    let latest = all_votes(view).map(|vote| vote.round).max();
    let mut votes: Vec<&Vote> = all_votes(view).filter(|vote| Some(vote.round) == latest).collect();
    votes.sort_by_key(|vote| view.steps.get_index_of(&vote.key));
    votes
}

pub fn verdict(vote: &Vote) -> (Role, String) {
    if vote.approved {
        (Role::Success, "approves".to_owned())
    } else {
        (Role::Attention, "wants changes".to_owned())
    }
}

fn all_votes(view: &View) -> impl Iterator<Item = &Vote> {
    view.facts_of()
}

fn steps(stage: &Stage) -> impl Iterator<Item = &PlannedStep> {
    stage.lanes.iter().flatten()
}

fn heading(view: &View, stage: &Stage) -> Phrase {
    let is_done =
        |step: &&PlannedStep| view.steps.get(&step.key).is_some_and(|step| step.state == StepState::Done);
    let (done, all) = (steps(stage).filter(is_done).count(), steps(stage).count());
    let cast: Vec<&Vote> =
        all_votes(view).filter(|vote| steps(stage).any(|step| step.key == vote.key)).collect();
    let (count, what, role) = match cast.iter().filter(|vote| vote.approved).count() {
        _ if cast.is_empty() => (done, "done", if done == all { Role::Success } else { Role::Muted }),
        ayes => (ayes, "approve", if ayes == cast.len() { Role::Success } else { Role::Attention }),
    };
    let round = stage.section.iter().map(|round| (Role::Muted, format!("{round} {} ", glyphs::DOT)));
    let tally =
        [(Role::Heading, format!("{:<10} ", stage.label)), (role, format!("{count} of {all} {what}"))];
    round.chain(tally).collect()
}
