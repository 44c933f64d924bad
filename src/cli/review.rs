//! `review`: the changes that have landed, and a decision on one.

use serde_json::json;

use super::args::{Review, ReviewAction};
use super::output::{self, say, tell};
use super::{Exit, attend};
use crate::problem::Result;
use crate::service::Project;
use crate::service::review::Change;
use crate::store::event::Decision;
use crate::store::view::word;
use crate::text::{counted, one_line};

pub fn run(
    project: Project,
    Review { run, id, action, note, run_flags }: Review,
    json: bool,
) -> Result<Exit> {
    let (Some(name), Some(id)) = (&run, &id) else { return list(&project, run.as_deref(), json) };
    let decision = match action {
        None => return show(&project, name, id, json),
        Some(ReviewAction::Accept) => Decision::Accept,
        Some(ReviewAction::Revert) => Decision::Revert,
        Some(ReviewAction::Redo) => Decision::Redo,
        Some(ReviewAction::FollowUp) => Decision::FollowUp,
    };
    match project.review(name, id, decision, note, run_flags.options())? {
        (_, Some(opened)) => return attend::opened(opened, &run_flags, json),
        (change, None) if json => output::json(&change),
        (change, None) => say(format!("Accepted: {}", one_line(&change.title, 200))),
    }
    Ok(Exit::Done)
}

fn list(project: &Project, name: Option<&str>, json: bool) -> Result<Exit> {
    let (mut changes, problems) = project.landed_changes(name)?;
    problems.iter().for_each(|problem| tell(format!("warning: {problem}")));
    changes.retain(|change| change.review.is_none());
    if json {
        output::json(&changes);
    } else if let Some(Change { run, id, .. }) = changes.first() {
        changes.iter().for_each(describe);
        say(format!(
            "{} to review. See the first in full with: watchdeck review {run} {id}",
            counted(changes.len(), "change")
        ));
    } else {
        say("There is nothing to review.");
    }
    Ok(Exit::Done)
}

fn show(project: &Project, name: &str, id: &str, json: bool) -> Result<Exit> {
    let (change, patch) = project.landed_change(name, id)?;
    if json {
        let mut whole = json!(change);
        whole["patch"] = patch.into();
        output::json(&whole);
    } else {
        describe(&change);
        say(patch);
        say(format!(
            "Decide with: watchdeck review {} {} accept|revert|redo|follow-up [--note TEXT]",
            change.run, change.id
        ));
    }
    Ok(Exit::Done)
}

fn describe(change: &Change) {
    let Change { run, id, commit, score, .. } = change;
    let facts = change.proof.map(word).into_iter().chain([format!("{score}/10")]);
    let facts =
        facts.chain(change.doubts.iter().map(|&doubt| doubt.to_owned())).chain(change.review.map(word));
    say(format!(
        "{commit:.10} {}\n  {run} {id}\n  {}",
        one_line(&change.title, 200),
        facts.collect::<Vec<_>>().join(" · ")
    ));
    change.setback().iter().for_each(|setback| say(format!("  your {setback}")));
    let not_done = change.not_done.iter().map(|text| ("not done", text));
    for (label, text) in change.findings.iter().map(|text| ("finding", text)).chain(not_done) {
        say(format!("  {label}: {}", text.trim().replace('\n', "\n    ")));
    }
    say("");
}
