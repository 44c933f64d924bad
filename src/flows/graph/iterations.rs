//! Running a loop: iterations with files of their own, an evaluation after each, and the question at the cap.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::facts::Iteration;
use super::turns::{Feedback, Turns, instructions};
use super::{LoopResult, Output, Run, change};
use crate::engine::{Ask, Interrupt, Scope, Step};
use crate::formats::skill::Skills;
use crate::formats::workflow::{EVALUATION, INPUT, Loop, Phase, Target, Turn, Workflow, iteration_folder};
use crate::store::event::{Answer, PlannedStep, QuestionKind, STOP, Stage};
use crate::text::counted;

#[derive(Deserialize, JsonSchema)]
struct Evaluation {
    #[schemars(range(min = 0, max = 1))]
    confidence: f64,
    reason: String,
}

pub struct Iterations<'a> {
    phase: &'a Phase,
    repeat: &'a Loop,
    skills: &'a Skills,
}

impl<'a> Iterations<'a> {
    pub fn of(workflow: &'a Workflow, phase: &'a Phase) -> Option<Self> {
        Some(Self { phase, repeat: phase.repeat.as_ref()?, skills: &workflow.skills })
    }

    pub fn criterion(&self) -> String {
        let Target { threshold, delta_threshold, max_iterations } = self.repeat.target;
        let change =
            delta_threshold.map(|delta| format!(" and under {} of the words change", percent(delta)));
        format!(
            "in {}, {} gives at least {threshold}{}; you are asked after {}",
            self.subject(),
            self.repeat.evaluator,
            change.unwrap_or_default(),
            counted(max_iterations as usize, "iteration")
        )
    }

    pub fn stages(&self, number: u32, after: Vec<String>) -> Vec<Stage> {
        let (section, key) = (self.section(number), self.evaluation_key(number));
        let turns = Turns { turns: &self.turns(number), skills: self.skills, feedback: None };
        let mut stages = turns.stages(&self.folder(number), Some(&section), after);
        stages.push(Stage {
            id: key.clone(),
            label: EVALUATION.to_owned(),
            section: Some(section),
            after: stages.last().map(|stage| stage.id.clone()).into_iter().collect(),
            lanes: vec![vec![PlannedStep { key, role: self.repeat.evaluator.clone(), output: None }]],
        });
        stages
    }

    pub async fn run(&self, run: Run<'_>) -> Result<LoopResult, Interrupt> {
        let (scope, target) = (run.scope, self.repeat.target);
        let (mut number, mut cap, mut notes, mut feedback) = (1, target.max_iterations, Vec::new(), None);
        loop {
            let turns = self.turns(number);
            Turns { turns: &turns, skills: self.skills, feedback: feedback.as_ref() }.run(scope).await?;
            let iteration = self.evaluate(scope, number, cap).await?;
            let (key, loop_result) = (
                self.evaluation_key(number),
                LoopResult { confidence: iteration.confidence, iterations: number },
            );
            scope.show().fact(&key, iteration.clone())?;
            scope.show().result(&format!("result/{key}"), Output::so_far(run.level, Some(loop_result)))?;

            let mut is_accepted = iteration.converged;
            if !is_accepted && number == cap {
                let answer = self.ask_at_cap(scope, &iteration).await?;
                is_accepted = answer.choice == "accept";
                notes.extend(answer.note.filter(|note| !note.trim().is_empty()));
                cap += target.max_iterations;
            }
            if is_accepted {
                return self.keep(scope, &iteration).await.map(|()| loop_result);
            }
            let (result, settling) = (self.result(number), target.delta_threshold.is_some());
            feedback = Some(Feedback { result, reason: iteration.reason, notes: notes.clone(), settling });
            number += 1;
            scope.show().stages_after(&key, self.stages(number, vec![key.clone()]))?;
        }
    }

    /// The evaluator is told neither the threshold nor its earlier scores, which would anchor it.
    async fn evaluate(&self, scope: &Scope, number: u32, cap: u32) -> Result<Iteration, Interrupt> {
        let Loop { evaluator, target, .. } = self.repeat;
        let result = self.result(number);
        let (skill, folder) = instructions(scope, self.skills, evaluator);
        let step = Step {
            key: self.evaluation_key(number),
            role: evaluator.clone(),
            template: "graph-evaluate",
            values: json!({ "skill": skill, "skill_folder": folder, "result": result }),
            skill_folder: folder.map(Into::into),
            inputs: vec![INPUT.to_owned(), result.clone()],
            ..Step::default()
        };
        let check = |evaluation: &Evaluation| match evaluation {
            Evaluation { confidence, .. } if !(0.0..=1.0).contains(confidence) => {
                Err("the confidence is not from 0 to 1".to_owned())
            }
            Evaluation { reason, .. } if reason.trim().is_empty() => Err("the reason is empty".to_owned()),
            _ => Ok(()),
        };
        let Evaluation { confidence, reason } = scope.verdict(step, check).await?;
        let Target { threshold, delta_threshold, .. } = *target;
        let change = match number {
            1 => None,
            _ => Some(change::between(scope, &self.result(number - 1), &result).await?),
        };
        let is_settled = delta_threshold.is_none_or(|delta| change.is_some_and(|change| change < delta));
        let (section, converged) = (self.section(number), is_settled && confidence >= threshold);
        Ok(Iteration {
            section,
            number,
            cap,
            confidence,
            threshold,
            change,
            delta_threshold,
            reason,
            converged,
        })
    }

    async fn ask_at_cap(&self, scope: &Scope, iteration: &Iteration) -> Result<Answer, Interrupt> {
        let text = format!(
            "No convergence in {} after {}\n\nIt stands at {}. The evaluator says:\n\n> {}\n\n\
             **continue** allows {} more, with your note. **accept** takes this result, and records that the bar was lowered.",
            self.subject(),
            counted(iteration.number as usize, "iteration"),
            measures(iteration),
            iteration.reason.trim().replace('\n', "\n> "),
            self.repeat.target.max_iterations,
        );
        let ask = Ask {
            key: format!("{}/cap", self.evaluation_key(iteration.number)),
            kind: QuestionKind::Escalation,
            reason: "max_iterations".to_owned(),
            text,
            choices: &["continue", "accept", STOP],
            evidence: vec![self.result(iteration.number)],
            ..Ask::default()
        };
        scope.ask(ask).await
    }

    /// Checks every iteration's files, and copies the accepted one's to the names that the workflow promises.
    async fn keep(&self, scope: &Scope, accepted: &Iteration) -> Result<(), Interrupt> {
        for turn in (1..=accepted.number).flat_map(|number| self.turns(number)) {
            for file in turn.steps.iter().flat_map(|step| step.files()) {
                scope.edits().intact(file).await?;
            }
        }
        if !accepted.converged {
            scope.show().notice(format!(
                "The operator lowered the threshold and accepted {} at {}.",
                accepted.section,
                measures(accepted)
            ))?;
        }
        for (file, name) in &self.repeat.keeps {
            let text = scope.read(&self.renumber(file, accepted.number)).await?;
            scope.write(&format!("accepted/{name}"), name, &text).await?;
        }
        Ok(())
    }

    /// After the first iteration, the steps that open one and the step that ends it also read the last result.
    fn turns(&self, number: u32) -> Vec<Turn> {
        let (mut turns, first) = (self.repeat.turns.clone(), self.folder(1));
        for step in turns.iter_mut().flat_map(|turn| &mut turn.steps).filter(|_| number > 1) {
            let looks_back = step.output == self.repeat.result()
                || !step.inputs.iter().any(|file| file.starts_with(&first));
            let sub_turns = step.sub_turns.iter_mut().map(|sub_turn| &mut sub_turn.output);
            for name in step.inputs.iter_mut().chain(sub_turns).chain([&mut step.id, &mut step.output]) {
                *name = self.renumber(name, number);
            }
            step.inputs.extend(looks_back.then(|| self.result(number - 1)));
        }
        turns
    }

    /// What a name of the first iteration is in another. Names from outside the loop stay as they are.
    fn renumber(&self, name: &str, number: u32) -> String {
        name.strip_prefix(&self.folder(1)).map_or_else(|| name.to_owned(), |rest| self.folder(number) + rest)
    }

    fn folder(&self, number: u32) -> String {
        iteration_folder(&self.phase.prefix(), number)
    }

    fn result(&self, number: u32) -> String {
        self.renumber(self.repeat.result(), number)
    }

    fn evaluation_key(&self, number: u32) -> String {
        self.folder(number) + EVALUATION
    }

    fn section(&self, number: u32) -> String {
        let phase = self.phase.name.as_ref().map(|name| format!("{name} · "));
        format!("{}iteration {number}", phase.unwrap_or_default())
    }

    fn subject(&self) -> String {
        self.phase.name.as_ref().map_or("the loop".to_owned(), |name| format!("phase {name}"))
    }
}

fn measures(iteration: &Iteration) -> String {
    let change = iteration.change.zip(iteration.delta_threshold).map(|(change, delta)| {
        format!(" and a change of {} (wanted: under {})", percent(change), percent(delta))
    });
    format!(
        "confidence {} (wanted: {}){}",
        iteration.confidence,
        iteration.threshold,
        change.unwrap_or_default()
    )
}

fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0).round() / 10.0)
}
