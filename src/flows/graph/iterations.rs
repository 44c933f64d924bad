//! Running a loop: iterations with files of their own, an evaluation after each, and the question at the cap.

use super::cap::Cap;
use super::evaluation::{self, Evaluation};
use super::facts::Iteration;
use super::results::Ended;
use super::turns::{Feedback, Round, Turns};
use super::{Confidence, Output, Run, change};
use crate::engine::Interrupt;
use crate::flows::approval::until_approved;
use crate::formats::workflow::{EVALUATION, Loop, Phase, Target, Turn, iteration_folder};
use crate::store::event::Stage;
use crate::text::counted;

pub struct Iterations<'a> {
    phase: &'a Phase,
    repeat: &'a Loop,
}

impl<'a> Iterations<'a> {
    pub fn of(phase: &'a Phase) -> Option<Self> {
        Some(Self { phase, repeat: phase.repeat.as_ref()? })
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
        let (section, key) = (Some(self.section(number)), self.evaluation_key(number));
        let mut stages = self.laid_out(&self.turns(number), number).stages(after);
        stages.push(evaluation::stage(key, &self.repeat.evaluator, section, stages.last()));
        stages
    }

    pub async fn run(&self, run: Run<'_>) -> Result<Confidence, Interrupt> {
        let (scope, target) = (run.scope, self.repeat.target);
        let (mut cap, mut last, mut kept) =
            (Cap::new(target.max_iterations), None::<Iteration>, Confidence::default());
        let iterate = async |number: u32, notes: &[String]| {
            let feedback = last.take().map(|last| Feedback {
                result: self.result(run, last.number),
                reason: last.reason,
                notes: notes.to_vec(),
                settling: target.delta_threshold.is_some(),
            });
            if number > 1 {
                let earlier = self.evaluation_key(number - 1);
                scope.show().stages_after(&earlier, self.stages(number, vec![earlier.clone()]))?;
            }
            let round = Round { feedback: feedback.as_ref(), ..Round::default() };
            self.laid_out(&self.turns(number), number).run(run, round).await?;
            let (iteration, key) = (self.evaluate(run, number, cap.last).await?, self.evaluation_key(number));
            kept = Confidence { value: iteration.confidence, iterations: Some(number) };
            scope.show().fact(&key, iteration.clone())?;
            scope.show().result(&format!("result/{key}"), Output::so_far(run.level, Some(kept)))?;
            let (standing, evidence) = (self.standing(&iteration), vec![self.result(run, number)]);
            let decision = cap.decide(scope, number, iteration.converged, &key, &standing, evidence).await?;
            if decision.is_approved {
                self.keep(run, &iteration).await?;
            }
            last = Some(iteration);
            Ok(decision)
        };
        until_approved(iterate).await.map(|_| kept)
    }

    async fn evaluate(&self, run: Run<'_>, number: u32, cap: u32) -> Result<Iteration, Interrupt> {
        let (Loop { evaluator, target, .. }, result) = (self.repeat, self.result(run, number));
        let Evaluation { confidence, reason } =
            evaluation::evaluate(run, self.evaluation_key(number), evaluator, &result).await?;
        let Target { threshold, delta_threshold, .. } = *target;
        let change = match number {
            1 => None,
            _ => Some(change::between(run.scope, &self.result(run, number - 1), &result).await?),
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

    fn standing(&self, iteration: &Iteration) -> String {
        format!(
            "No convergence in {} after {}\n\nIt stands at {}. The evaluator says:\n\n> {}",
            self.subject(),
            counted(iteration.number as usize, "iteration"),
            measures(iteration),
            iteration.reason.trim().replace('\n', "\n> "),
        )
    }

    /// Checks every iteration's files, and copies the accepted one's to the names that the workflow promises.
    async fn keep(&self, run: Run<'_>, accepted: &Iteration) -> Result<(), Interrupt> {
        let scope = run.scope;
        for turn in (1..=accepted.number).flat_map(|number| self.turns(number)) {
            run.check_files(turn.steps.iter().flat_map(|step| step.files())).await?;
        }
        if !accepted.converged {
            scope.show().notice(format!(
                "The operator lowered the threshold and accepted {} at {}.",
                accepted.section,
                measures(accepted)
            ))?;
        }
        for (file, name) in &self.repeat.keeps {
            let mut ended = Ended::clone(&run.results.get(&self.renumber(file, accepted.number)));
            if let Some(file) = &mut ended.file {
                let text = scope.read(&std::mem::replace(file, name.clone())).await?;
                scope.write(&format!("accepted/{name}"), name, &text).await?;
            }
            run.results.set(name, ended);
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
            let named = step.references.iter_mut().map(|reference| &mut reference.output);
            for name in
                step.inputs.iter_mut().chain(sub_turns).chain(named).chain([&mut step.id, &mut step.output])
            {
                *name = self.renumber(name, number);
            }
            step.inputs.extend(looks_back.then(|| self.renumber(self.repeat.result(), number - 1)));
        }
        for reference in turns.iter_mut().flat_map(|turn| &mut turn.references) {
            reference.output = self.renumber(&reference.output, number);
        }
        turns
    }

    fn laid_out<'t>(&self, turns: &'t [Turn], number: u32) -> Turns<'t> {
        Turns { turns, prefix: self.folder(number), section: Some(self.section(number)) }
    }

    /// What a name of the first iteration is in another. Names from outside the loop stay as they are.
    fn renumber(&self, name: &str, number: u32) -> String {
        name.strip_prefix(&self.folder(1)).map_or_else(|| name.to_owned(), |rest| self.folder(number) + rest)
    }

    fn folder(&self, number: u32) -> String {
        iteration_folder(&self.phase.prefix(), number)
    }

    fn result(&self, run: Run<'_>, number: u32) -> String {
        run.results.file(&self.renumber(self.repeat.result(), number))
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
