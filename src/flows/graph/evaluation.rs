//! Having a separate agent say how sure a result is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Run;
use super::actions::instructions;
use crate::engine::{Interrupt, Step};
use crate::formats::workflow::{EVALUATION, INPUT};
use crate::store::event::{PlannedStep, Stage};
use crate::store::workflow_fact::WorkflowFact;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Evaluation {
    #[schemars(range(min = 0, max = 1))]
    pub confidence: f64,
    pub reason: String,
}

impl WorkflowFact for Evaluation {
    const KIND: &str = "evaluation";
}

pub fn stage(key: String, evaluator: &str, section: Option<String>, earlier: Option<&Stage>) -> Stage {
    Stage {
        id: key.clone(),
        label: EVALUATION.to_owned(),
        section,
        after: earlier.map(|stage| stage.id.clone()).into_iter().collect(),
        lanes: vec![vec![PlannedStep { key, role: evaluator.to_owned(), ..PlannedStep::default() }]],
    }
}

/// The evaluator is told neither a threshold nor its earlier scores, which would anchor it.
pub async fn evaluate(
    run: Run<'_>,
    key: String,
    evaluator: &str,
    result: &str,
) -> Result<Evaluation, Interrupt> {
    let (skill, folder) = instructions(run.scope, &run.workflow.skills, evaluator);
    let step = Step {
        key,
        role: evaluator.to_owned(),
        template: "graph-evaluate",
        values: json!({ "skill": skill, "skill_folder": folder, "result": result }),
        skill_folder: folder.map(Into::into),
        inputs: vec![INPUT.to_owned(), result.to_owned()],
        cites: true,
        ..Step::default()
    };
    let check = |evaluation: &Evaluation| match evaluation {
        Evaluation { confidence, .. } if !(0.0..=1.0).contains(confidence) => {
            Err("the confidence is not from 0 to 1".to_owned())
        }
        Evaluation { reason, .. } if reason.trim().is_empty() => Err("the reason is empty".to_owned()),
        _ => Ok(()),
    };
    run.scope.verdict(step, check).await
}
