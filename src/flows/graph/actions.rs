//! Carrying out one step, or one item of it, whatever its kind.

use serde_json::json;

use super::Run;
use super::results::{Ended, Reading, Variables};
use super::turns::Round;
use crate::agents::Script;
use crate::engine::{self, Ask, Interrupt, Scope, Shell};
use crate::flows::approval::{decide, until_approved};
use crate::formats::json_schema::whole_value;
use crate::formats::skill::Skills;
use crate::formats::workflow::expression::{Template, Value, printed};
use crate::formats::workflow::{Action, Step};
use crate::problem::Problem;
use crate::store::event::{PlannedStep, QuestionKind};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub run: Run<'a>,
    pub reading: &'a Reading,
    pub variables: &'a Variables,
    pub item: Option<&'a Value>,
    pub round: Round<'a>,
}

/// One call of a step's agent.
pub struct Call {
    pub key: String,
    output: String,
}

impl Context<'_> {
    pub async fn act(&self, step: &Step) -> Result<Ended, Interrupt> {
        // Boxed, or each of many items would be as large as the largest kind.
        match &step.action {
            Action::Skill => self.consult(step, None).await,
            Action::Prompt(prompt) => self.consult(step, Some(prompt)).await,
            Action::Shell { command, allows_failure } => {
                Box::pin(self.shell(step, command, *allows_failure)).await
            }
            Action::Ask { text, choices } => Box::pin(self.ask(step, text, choices)).await,
            Action::Task(text) => {
                Box::pin(self.task(step, self.render(step, text)?, &self.reading.inputs)).await
            }
            Action::Call { name, with } => Box::pin(self.call(step, name, with.as_ref())).await,
        }
    }

    pub fn render(&self, step: &Step, template: &Template) -> Result<String, Interrupt> {
        let text = template.render(step.action.kind(), &self.variables.with(self.item));
        text.map_err(|problem| self.run.scope.fail(&step.id, problem))
    }

    /// As the engine knows a step that is no agent's.
    pub fn compound(&self, step: &Step) -> engine::Step {
        engine::Step {
            key: step.id.clone(),
            role: step.role.clone(),
            sources: [&self.reading.inputs[..], &self.reading.sources].concat(),
            output: Some(step.output.clone()),
            ..engine::Step::default()
        }
    }

    /// Ends a step that is made of others.
    pub async fn complete(
        &self,
        step: &Step,
        text: &str,
        value: Option<serde_json::Value>,
    ) -> Result<Ended, Interrupt> {
        if let Some(schema) = &step.options.schema {
            let json =
                value.clone().map_or_else(|| whole_value(text).map_err(|_| "it is not JSON".to_owned()), Ok);
            json.and_then(|json| schema.check(&json)).map_err(|cause| {
                let cause = format!("its result does not fit `schema`: {cause}");
                self.run.scope.fail(
                    &step.id,
                    Problem::new(cause, "edit that result and resume, or correct the workflow"),
                )
            })?;
        }
        self.run.scope.complete(self.compound(step), text, value.clone()).await?;
        Ok(Ended { value, ..Ended::with(&step.output) })
    }

    /// Has the step's agent follow `prompt`, or else its skill: the sub-turns, the step, and any revisions.
    pub async fn consult(&self, step: &Step, prompt: Option<&Template>) -> Result<Ended, Interrupt> {
        let Self { run, reading, round, .. } = *self;
        let rendered = prompt.map(|prompt| self.render(step, prompt)).transpose()?;
        let (skill, folder) = match &rendered {
            Some(text) => (Some(&**text), None),
            None => instructions(run.scope, &run.workflow.skills, &step.role),
        };
        let item = self.item.filter(|_| !prompt.is_some_and(Template::uses_item)).map(printed);
        let send = async |call: &Call,
                          inputs: &[String],
                          pass: serde_json::Value,
                          revision: serde_json::Value| {
            let feedback = round.feedback.filter(|feedback| inputs.contains(&feedback.result));
            let request = engine::Step {
                key: call.key.clone(),
                role: step.role.clone(),
                agent: step.agent.clone().map(|(name, _)| name),
                template: "graph-step",
                values: json!({
                    "skill": skill, "skill_folder": folder, "item": item, "pass": pass, "revision": revision,
                    "feedback": feedback, "round": round.index + 1, "notes": round.notes,
                }),
                skill_folder: folder.clone().map(Into::into),
                inputs: inputs.to_vec(),
                sources: reading.sources.clone(),
                output: Some(call.output.clone()),
                access: step.access,
                web: step.web,
                effort: step.options.effort.map(str::to_owned),
                cites: true,
                ..engine::Step::default()
            };
            let ask =
                async |request| match step.options.schema.as_ref().filter(|_| call.output == step.output) {
                    Some(schema) => Box::pin(run.scope.value(request, schema)).await.map(Some),
                    None => run.scope.agent(request).await.map(|()| None),
                };
            run.in_place(request, ask).await
        };

        let (mut inputs, mut value, passes) = (reading.inputs.clone(), None, step.sub_turns.len());
        for (call, number) in calls(step).zip(1..) {
            let label = step.sub_turns.get(number - 1).and_then(|sub_turn| sub_turn.name.as_ref());
            let pass = (passes > 0).then(|| json!({ "number": number, "of": passes, "label": label }));
            value = send(&call, &inputs, pass.into(), json!(null)).await?;
            inputs.push(call.output);
        }
        let review = async |draft: u32, notes: &[String]| {
            if draft > 1 {
                let call =
                    Call { key: format!("{}/revision-{}", step.id, draft - 1), output: step.output.clone() };
                run.scope.show().step(&step.id, call.planned(step))?;
                value = send(&call, &inputs, json!(null), json!({ "draft": step.output, "notes": notes }))
                    .await?;
            }
            decide(run.scope, approval(step, draft)).await
        };
        if step.approve {
            Box::pin(until_approved(review)).await?;
        }
        let value = match value {
            Some(replied) => Some(self.as_edited(step, replied).await?),
            None => None,
        };
        Ok(Ended { value, ..Ended::with(&step.output) })
    }

    /// An artifact that the operator has corrected counts in place of the reply.
    async fn as_edited(
        &self,
        step: &Step,
        replied: serde_json::Value,
    ) -> Result<serde_json::Value, Interrupt> {
        let scope = self.run.scope;
        let Some(schema) = step.options.schema.as_ref().filter(|_| scope.edits().was_kept(&step.output))
        else {
            return Ok(replied);
        };
        let edited = whole_value(&scope.read(&step.output).await?).map_err(|error| error.to_string());
        edited.and_then(|value| schema.check(&value).map(|()| value)).map_err(|cause| {
            let problem = Problem::new(
                format!("as edited, it does not fit `schema`: {cause}"),
                "make it only that JSON, and resume",
            );
            problem.in_file(&step.output).into()
        })
    }

    async fn shell(&self, step: &Step, command: &Template, allows_failure: bool) -> Result<Ended, Interrupt> {
        let scope = self.run.scope;
        let script = command.script(&self.variables.with(self.item));
        let (text, variables) = script.map_err(|problem| scope.fail(&step.id, problem))?;
        let script = Script { text, variables, stdin: String::new() };
        let shell = Shell { script, allows_failure, schema: step.options.schema.as_deref() };
        let inputs = if step.names_inputs { self.reading.inputs.clone() } else { Vec::new() };
        let request = engine::Step { inputs, access: step.access, ..self.compound(step) };
        let exit = self.run.in_place(request, async |request| scope.shell(request, shell).await).await?;
        Ok(Ended { exit: Some(exit), ..Ended::with(&step.output) })
    }

    async fn ask(&self, step: &Step, text: &Template, choices: &[String]) -> Result<Ended, Interrupt> {
        let (scope, Reading { inputs, sources }) = (self.run.scope, self.reading);
        let text = self.render(step, text)?.trim().to_owned();
        scope.open(self.compound(step), &text).await?;
        let quoted = sources.iter().skip(1).filter(|name| !inputs.contains(name));
        let ask = Ask {
            key: format!("{}/question", step.id),
            reason: format!("ask:{}", step.id),
            text: text.clone(),
            choices: &choices.iter().map(String::as_str).collect::<Vec<_>>(),
            evidence: inputs.iter().rev().chain(quoted).cloned().collect(),
            ..Ask::default()
        };
        let answer = scope.ask(ask).await?;
        let note = answer.note.filter(|note| !note.trim().is_empty());
        let record = format!(
            "{text}\n\nThe operator chose **{}**.\n\n{}",
            answer.choice,
            note.as_deref().unwrap_or_default()
        );
        self.complete(
            step,
            &format!("{}\n", record.trim_end()),
            Some(json!({ "choice": answer.choice, "note": note })),
        )
        .await
    }
}

fn approval(step: &Step, draft: u32) -> Ask<'static> {
    let which = if draft == 1 { String::new() } else { format!(" (draft {draft})") };
    Ask {
        key: format!("{}/approval-{draft}", step.id),
        kind: QuestionKind::Approval,
        reason: format!("approve:{}", step.id),
        text: format!(
            "Approve {}{which}?\n\nNothing builds on it until you do. **revise** sends it back to {} with your note.",
            step.output, step.role
        ),
        evidence: vec![step.output.clone()],
        ..Ask::default()
    }
}

/// A skill's text, and the folder of the files that it may refer to.
pub fn instructions<'a>(scope: &Scope, skills: &'a Skills, name: &str) -> (Option<&'a str>, Option<String>) {
    let skill = skills.get(name);
    let folder =
        skill.and_then(|skill| Some(scope.run.project.join(skill.folder.as_ref()?).display().to_string()));
    (skill.map(|skill| &*skill.text), folder)
}

impl Call {
    pub fn planned(&self, step: &Step) -> PlannedStep {
        PlannedStep {
            key: self.key.clone(),
            role: step.role.clone(),
            output: Some(self.output.clone()),
            label: None,
        }
    }
}

/// A step's sub-turns, then the call that writes its output.
pub fn calls(step: &Step) -> impl Iterator<Item = Call> {
    let sub_turns = step.sub_turns.iter().zip(1..);
    let sub_turns = sub_turns
        .map(|(sub, number)| Call { key: format!("{}/sub-{number}", step.id), output: sub.output.clone() });
    sub_turns.chain([Call { key: step.id.clone(), output: step.output.clone() }])
}
