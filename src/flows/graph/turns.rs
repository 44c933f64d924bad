//! Running turns: steps in order or side by side, their sub-turns, and the operator's approvals.

use serde::Serialize;
use serde_json::{Value, json};

use crate::engine::{self, Ask, Interrupt, Scope};
use crate::flows::approval::{decide, until_approved};
use crate::formats::skill::Skills;
use crate::formats::workflow::{Step, Turn};
use crate::store::event::{PlannedStep, QuestionKind, Stage};

pub struct Turns<'a> {
    pub turns: &'a [Turn],
    pub skills: &'a Skills,
    /// What a loop's last iteration came to, for the steps that read its result.
    pub feedback: Option<&'a Feedback>,
}

#[derive(Serialize)]
pub struct Feedback {
    pub result: String,
    pub reason: String,
    /// The operator's.
    pub notes: Vec<String>,
    /// The loop ends only once the wording settles.
    pub settling: bool,
}

impl Turns<'_> {
    /// One stage for each turn, the first of them waiting for the stages in `after`.
    pub fn stages(&self, prefix: &str, section: Option<&str>, mut after: Vec<String>) -> Vec<Stage> {
        let stage = |(turn, number): (&Turn, usize)| {
            let id = format!("{prefix}turn-{number}");
            let lanes =
                turn.steps.iter().map(|step| calls(step).map(|call| call.planned(step)).collect::<Vec<_>>());
            let lanes = if turn.parallel { lanes.collect() } else { vec![lanes.flatten().collect()] };
            let after = std::mem::replace(&mut after, vec![id.clone()]);
            Stage { id, label: turn.label.clone(), section: section.map(str::to_owned), after, lanes }
        };
        self.turns.iter().zip(1..).map(stage).collect()
    }

    pub async fn run(&self, scope: &Scope) -> Result<(), Interrupt> {
        for turn in self.turns {
            if turn.parallel {
                scope.join(turn.steps.iter().map(|step| self.step(scope, step))).await?;
            } else {
                for step in &turn.steps {
                    self.step(scope, step).await?;
                }
            }
        }
        Ok(())
    }

    async fn step(&self, scope: &Scope, step: &Step) -> Result<(), Interrupt> {
        let mut inputs = step.inputs.clone();
        let passes = step.sub_turns.len();
        for (call, number) in calls(step).zip(1..) {
            let label = step.sub_turns.get(number - 1).and_then(|sub_turn| sub_turn.name.as_ref());
            let pass = (passes > 0).then(|| json!({ "number": number, "of": passes, "label": label }));
            scope.agent(self.request(scope, step, &call, inputs.clone(), pass.into(), Value::Null)).await?;
            inputs.push(call.output);
        }
        if step.approve { self.approval(scope, step, inputs).await } else { Ok(()) }
    }

    /// Has the step revised until the operator approves. `inputs` ends with its own output.
    async fn approval(&self, scope: &Scope, step: &Step, inputs: Vec<String>) -> Result<(), Interrupt> {
        let review = async |round: u32, notes: &[String]| {
            if round > 1 {
                let call =
                    Call { key: format!("{}/revision-{}", step.id, round - 1), output: step.output.clone() };
                scope.show().step(&step.id, call.planned(step))?;
                let revision = json!({ "draft": step.output, "notes": notes });
                scope.agent(self.request(scope, step, &call, inputs.clone(), Value::Null, revision)).await?;
            }
            let draft = if round == 1 { String::new() } else { format!(" (draft {round})") };
            let ask = Ask {
                key: format!("{}/approval-{round}", step.id),
                kind: QuestionKind::Approval,
                reason: format!("approve:{}", step.id),
                text: format!(
                    "Approve {}{draft}?\n\nNothing builds on it until you do. **revise** sends it back to {} with your note.",
                    step.output, step.skill
                ),
                evidence: vec![step.output.clone()],
                ..Ask::default()
            };
            decide(scope, ask).await
        };
        until_approved(review).await.map(drop)
    }

    fn request(
        &self,
        scope: &Scope,
        step: &Step,
        call: &Call,
        inputs: Vec<String>,
        pass: Value,
        revision: Value,
    ) -> engine::Step {
        let (skill, folder) = instructions(scope, self.skills, &step.skill);
        let feedback = self.feedback.filter(|feedback| inputs.contains(&feedback.result));
        engine::Step {
            key: call.key.clone(),
            role: step.skill.clone(),
            agent: step.agent.clone().map(|(name, _)| name),
            template: "graph-step",
            values: json!({ "skill": skill, "skill_folder": folder, "pass": pass, "revision": revision, "feedback": feedback }),
            skill_folder: folder.map(Into::into),
            inputs,
            output: Some(call.output.clone()),
            access: step.access,
            web: step.web,
            ..engine::Step::default()
        }
    }
}

/// A skill's text, and the folder of the files that it may refer to.
pub fn instructions<'a>(scope: &Scope, skills: &'a Skills, name: &str) -> (Option<&'a str>, Option<String>) {
    let skill = skills.get(name);
    let folder =
        skill.and_then(|skill| Some(scope.run.project.join(skill.folder.as_ref()?).display().to_string()));
    (skill.map(|skill| &*skill.text), folder)
}

/// One call of a step's agent.
struct Call {
    key: String,
    output: String,
}

impl Call {
    fn planned(&self, step: &Step) -> PlannedStep {
        PlannedStep { key: self.key.clone(), role: step.skill.clone(), output: Some(self.output.clone()) }
    }
}

/// A step's sub-turns, then the call that writes its output.
fn calls(step: &Step) -> impl Iterator<Item = Call> {
    let sub_turns = step.sub_turns.iter().zip(1..);
    let sub_turns = sub_turns
        .map(|(sub, number)| Call { key: format!("{}/sub-{number}", step.id), output: sub.output.clone() });
    sub_turns.chain([Call { key: step.id.clone(), output: step.output.clone() }])
}
