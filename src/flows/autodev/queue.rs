//! What is ready to run: the scan, less what this run has set aside and what another has taken.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::scan::{self, Plan, Scan};
use super::source::Source;
use crate::engine::Interrupt;
use crate::flows::task::{Progress, Task};
use crate::store::artifacts::sha256;
use crate::store::claims::Claims;
use crate::store::fact;

/// A plan that this run has begun and not finished with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenPlan {
    pub stamp: String,
    /// Covers the brief and the gates too, where `stamp` covers only the body.
    #[serde(rename = "demands")]
    spec_hash: String,
    pub task: String,
    pub progress: Progress,
}

/// What a run knows of the plans beyond what their files say. All by file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlanStates {
    pub open: BTreeMap<String, OpenPlan>,
    pub set_aside: BTreeMap<String, SetAside>,
}

/// It holds until the plan's text changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetAside {
    pub stamp: String,
    pub reason: String,
    pub by_operator: bool,
}

#[derive(Default)]
pub struct Queue {
    /// In running order, with those whose question has been answered first.
    pub ready: Vec<Plan>,
    /// The keys of the questions that plans wait on.
    pub questions: Vec<String>,
    /// The keys of the ready plans' tasks that have had an attempt.
    pub begun: Vec<String>,
    /// An instruction to a task counts as one.
    pub has_answers: bool,
    /// Open plans that were rewritten, withdrawn or landed by someone else meanwhile.
    pub dropped: Vec<String>,
}

impl PlanStates {
    /// Where the plan stands, or would start. `turn` makes its key new, so that a plan which is dropped and
    /// comes back starts afresh.
    pub fn opened(&self, plan: &Plan, turn: u32) -> OpenPlan {
        self.open_for(plan).cloned().unwrap_or_else(|| {
            let name = Path::new(&plan.file).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
            let name: String =
                name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(40).collect();
            let task = Task::key_for(&format!(
                "{name}-{}",
                &sha256(format!("{turn} {}", plan.stamp).as_bytes())[..6]
            ));
            OpenPlan {
                stamp: plan.stamp.clone(),
                spec_hash: spec_hash(plan),
                task,
                progress: Progress::default(),
            }
        })
    }

    /// An edited plan starts afresh, unless the operator has taken its task over.
    fn open_for(&self, plan: &Plan) -> Option<&OpenPlan> {
        self.open.get(&plan.file).filter(|open| open.spec_hash == spec_hash(plan) || open.progress.is_taken)
    }
}

impl Source<'_> {
    /// Scans, and shows the operator what has changed. It costs no tokens and decides nothing.
    pub async fn read_queue(&self, plan_states: &PlanStates) -> Result<Queue, Interrupt> {
        let (scope, claims) = (self.scope, Claims::of(&self.scope.run.folder));
        let Scan { queue: found, skipped } = self.scan().await?;

        let (mut queue, mut shown, mut answered) = (Queue::default(), Vec::new(), Vec::new());
        for plan in found {
            let open = plan_states.open_for(&plan);
            let question = open.and_then(|open| open.progress.question.as_ref());
            let aside = plan_states.set_aside.get(&plan.file).filter(|aside| aside.stamp == plan.stamp);
            let held = match (aside, question.filter(|key| !scope.questions().is_answered(key))) {
                (Some(aside), _) => Some(aside.reason.clone()),
                (None, Some(key)) => {
                    queue.questions.push(key.clone());
                    Some("it waits for your answer".to_owned())
                }
                (None, None) => claims
                    .rival(plan.path())
                    .or_else(|| claims.rival(&plan.file))
                    .map(|run| format!("the run {run} has it")),
            };
            let (file, title, task) =
                (plan.file.clone(), Some(plan.title.clone()), open.map(|open| open.task.clone()));
            shown.push(fact::Plan {
                file,
                title,
                priority: Some(plan.priority),
                held: held.clone(),
                finished: false,
                task,
            });
            if held.is_none() {
                let is_instructed =
                    open.is_some_and(|open| scope.instructions().pending(&open.task).is_some());
                queue.begun.extend(open.map(|open| open.task.clone()));
                if question.is_some() || is_instructed { &mut answered } else { &mut queue.ready }.push(plan);
            }
        }
        queue.has_answers = !answered.is_empty();
        queue.ready.splice(..0, answered);
        shown.extend(skipped.into_iter().map(|scan::Skipped { file, title, reason, finished }| fact::Plan {
            file,
            title,
            priority: None,
            held: Some(reason),
            finished,
            task: None,
        }));

        for (file, open) in &plan_states.open {
            if !shown.iter().any(|plan| plan.task.as_ref() == Some(&open.task)) {
                open.progress.question.iter().try_for_each(|key| scope.questions().withdraw(key))?;
                queue.dropped.push(file.clone());
            }
        }
        scope.show().plans(shown).map(|()| queue)
    }
}

fn spec_hash(plan: &Plan) -> String {
    sha256(serde_json::json!([plan.stamp, plan.brief, plan.gates]).to_string().as_bytes())
}
