//! Taking one plan through the stack: its documents, then the transaction.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::mark::Marked;
use super::queue::OpenPlan;
use super::scan::Plan;
use super::source::Source;
use super::{Setup, reporting};
use crate::engine::{Interrupt, Scope, Step};
use crate::flows::background::dependency_reports::DependencyReport;
use crate::flows::background::project_context::ProjectContext;
use crate::flows::task::{Outcome, Task};
use crate::formats::stack::{self, Gives};
use crate::store::claims::Claims;
use crate::store::event::{PlannedStep, Stage};
use crate::store::fact::{self, Fact, TaskState};
use crate::text::one_line;

const MOST_TOPICS: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanOutcome {
    Attempted(Outcome),
    /// The stack lands nothing. With its last document.
    Written(String),
    /// A step of the stack gave no result.
    Unwritten(String),
    /// Another run has the plan.
    Taken,
    /// Its turn came after the time limit.
    NotStarted,
}

#[derive(Deserialize, JsonSchema)]
struct Topics {
    tasks: Vec<Topic>,
}

/// The planner gives tasks in one shape, wherever it is asked.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Topic {
    id: String,
    task: String,
    verify: String,
    deps: Vec<String>,
}

pub struct PlanRun<'a> {
    pub scope: &'a Scope,
    pub source: Source<'a>,
    pub setup: &'a Setup,
    pub plan: &'a Plan,
    pub project_context: &'a ProjectContext,
}

impl PlanRun<'_> {
    pub async fn run(&self, open: &mut OpenPlan) -> Result<PlanOutcome, Interrupt> {
        let (scope, plan) = (self.scope, self.plan);
        if !Claims::of(&scope.run.folder).take(&plan.file)? {
            return scope
                .show()
                .notice(format!("{} is left to another run, which has it.", plan.file))
                .map(|()| PlanOutcome::Taken);
        }
        let (key, title, brief) = (open.task.clone(), plan.title.clone(), plan.brief.clone());
        let (gates, changes_tests) = (plan.gates.clone(), plan.changes_tests.clone());
        let task = Task {
            key,
            title,
            brief,
            gates,
            plan: Some(plan.stamp.clone()),
            changes_tests,
            effort: None,
            branch: plan.branch.clone(),
            builds_on: plan.builds_on.clone(),
            issue: plan.issue,
        };
        let plan_outcome = self.run_stack(task.clone(), open).await?;
        reporting::task(scope, &plan.file, &task, &plan_outcome).await.map(|()| plan_outcome)
    }

    async fn run_stack(&self, mut task: Task, open: &mut OpenPlan) -> Result<PlanOutcome, Interrupt> {
        let (scope, plan) = (self.scope, self.plan);
        let show = |moment: &str, state, detail: &str| {
            let shown = fact::Task { state, detail: one_line(detail, 200), ..task.fact() };
            scope.show().fact(&format!("{}/{moment}", task.key), Fact::Task(shown))
        };
        show("taken", TaskState::Working, "")?;
        let dependency_reports = DependencyReport::find(scope, &task.key, &plan.builds_on).await?;
        let background = DependencyReport::markdown(&dependency_reports) + &self.project_context.markdown();
        let key = format!("{}/documents", task.key);
        let (documents, after) = match scope.allow_failure(&key, self.documents(&task, &background)).await? {
            Ok(written) => written,
            Err(cause) => {
                return show("unwritten", TaskState::Failed, &cause).map(|()| PlanOutcome::Unwritten(cause));
            }
        };
        let Some(landing) = &self.setup.stack.landing else {
            let last = documents.last().cloned().unwrap_or_default();
            return show("written", TaskState::Done, &last).map(|()| PlanOutcome::Written(last));
        };

        for name in &documents {
            task.brief += &format!("\n\n{}", scope.read(name).await?);
        }
        task.brief.extend(landing.instructions.iter().map(|text| format!("\n\n{text}")));
        task.brief += &background;
        scope.show().stages([task.stage(after)])?;
        let withdrawn = async || self.source.withdrawn(plan).await;
        let outcome = self.source.runner.advance(&task, &mut open.progress, &withdrawn).await?;
        if let (Outcome::Landed(landed), true) = (&outcome, plan.has_file()) {
            self.mark(landed.commit.is_some()).await?;
        }
        Ok(PlanOutcome::Attempted(outcome))
    }

    /// The trailer says that the plan is done, so a status line that is not rewritten stops nothing.
    async fn mark(&self, has_commit: bool) -> Result<(), Interrupt> {
        let (scope, runner, plan) = (self.scope, self.source.runner, self.plan);
        if !runner.is_in_checkout(has_commit, |stamps| stamps.contains(&plan.stamp)).await? {
            return runner.notice_unmarked_plans();
        }
        match self.source.mark_done(plan).await {
            Ok(Marked::Done | Marked::Gone) => Ok(()),
            Ok(Marked::ChangedMeanwhile) => scope
                .show()
                .notice(format!("{} was edited while its work landed, so it is not marked done.", plan.file)),
            Err(problems) => {
                scope.show().notice(format!("{} has landed, but could not be marked: {problems}", plan.file))
            }
        }
    }

    /// The documents that the stack's steps write, and the stage of the last step.
    async fn documents(
        &self,
        task: &Task,
        background: &str,
    ) -> Result<(Vec<String>, Vec<String>), Interrupt> {
        let (scope, mut topics) = (self.scope, Vec::<Topic>::new());
        let (mut documents, mut after) = (Vec::new(), Vec::new());
        for step in &self.setup.stack.steps {
            let id = format!("{}/{}", task.key, step.name);
            let request =
                |key: String, topic: Option<&Topic>| self.request(step, key, topic, &documents, background);
            let requests: Vec<Step> = match step.gives {
                Gives::Topics => vec![Step { output: None, ..request(id.clone(), None) }],
                Gives::Document => vec![request(id.clone(), None)],
                Gives::DocumentPerTopic => topics
                    .iter()
                    .zip(1..)
                    .map(|(topic, n)| request(format!("{id}-{n}"), Some(topic)))
                    .collect(),
            };
            let lane = |step: &Step| {
                vec![PlannedStep {
                    key: step.key.clone(),
                    role: step.role.clone(),
                    output: step.output.clone(),
                    label: None,
                }]
            };
            let (label, section) = (step.name.clone(), Some(task.title.clone()));
            let after = std::mem::replace(&mut after, vec![id.clone()]);
            scope.show().stages([Stage {
                id,
                label,
                section,
                after,
                lanes: requests.iter().map(lane).collect(),
            }])?;

            documents.extend(requests.iter().filter_map(|step| step.output.clone()));
            if step.gives == Gives::Topics {
                let bounded = |topics: &Topics| match topics.tasks.len() {
                    1..=MOST_TOPICS => Ok(()),
                    _ => Err(format!("there must be from 1 to {MOST_TOPICS} tasks")),
                };
                topics = scope.verdict(requests[0].clone(), bounded).await?.tasks;
            } else {
                // A failure is passed on afterwards, since `join` would end the run over it.
                let write = async |step| Ok(scope.agent(step).await);
                scope
                    .join(requests.into_iter().map(&write))
                    .await?
                    .into_iter()
                    .collect::<Result<(), Interrupt>>()?;
            }
        }
        Ok((documents, after))
    }

    fn request(
        &self,
        step: &stack::Step,
        key: String,
        topic: Option<&Topic>,
        documents: &[String],
        background: &str,
    ) -> Step {
        let topic = topic.map(|topic| format!("{}\n\nA good answer shows: {}", topic.task, topic.verify));
        Step {
            output: Some(format!("{key}.md")),
            key,
            role: step.role.clone(),
            agent: self.setup.agent(&step.role),
            template: "autodev-step",
            values: json!({ "instructions": step.instructions, "plan": self.plan.brief, "topic": topic, "background": background }),
            inputs: documents.to_vec(),
            web: step.web,
            ..Step::default()
        }
    }
}
