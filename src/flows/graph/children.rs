//! `call`: another workflow as one step.

use super::actions::Context;
use super::results::{Ended, Results};
use super::{Run, phases};
use crate::engine::Interrupt;
use crate::flows::goal::{self, Goal};
use crate::flows::river::{self, River};
use crate::formats::workflow::expression::{Template, printed};
use crate::formats::workflow::{INPUT, Step};
use crate::problem::Problem;

impl Context<'_> {
    pub async fn call(&self, step: &Step, name: &str, with: Option<&Template>) -> Result<Ended, Interrupt> {
        let input = match with {
            Some(with) => self.render(step, with)?,
            None => self.joined_inputs().await?,
        };
        let callee = self.run.workflow.callees.get(name).map(|callee| &callee.workflow);
        let (scope, has_input) =
            (self.run.scope.with_effort(step.options.effort.map(str::to_owned)), !input.trim().is_empty());
        if !has_input && callee.is_none_or(|workflow| workflow.needs_input) {
            return Err(scope.fail(
                &step.id,
                Problem::new(format!("`{name}` has nothing to work on"), "give the step `with`"),
            ));
        } else if step.lands_code() {
            return Box::pin(self.task(step, input, &[])).await;
        }
        scope.open(self.compound(step), &input).await?;
        let (child, results) = (scope.child(&step.id), Results::default());
        let file = match callee {
            Some(workflow) => {
                child.write("input", INPUT, &input).await?;
                let run =
                    Run { scope: &child, workflow, results: &results, level: None, has_input, ..self.run };
                child.show().stages(phases::stages(workflow, &[]))?;
                Box::pin(phases::run(run, None)).await?;
                results.file(&workflow.output)
            }
            None if name == "river" => {
                let input = river::Input { goal: input, ..river::Input::default() };
                scope.call::<River>(&step.id, input).await?.file.to_owned()
            }
            None => {
                let input =
                    goal::Input { goal: input, pre_reads: Some(Vec::new()), ..goal::Input::default() };
                scope.call::<Goal>(&step.id, input).await?.report.unwrap_or_default().to_owned()
            }
        };
        self.complete(step, &child.read(&file).await?, results.get(&file).value.clone()).await
    }

    /// The item comes first, then the run's own input as it stands, then each other file under its name.
    async fn joined_inputs(&self) -> Result<String, Interrupt> {
        let mut parts: Vec<String> = self.item.map(printed).into_iter().collect();
        for name in &self.reading.inputs {
            let text = self.run.scope.read(name).await?;
            let is_bare = name == INPUT || self.reading.inputs.len() == 1 && self.item.is_none();
            parts.push(if is_bare {
                text
            } else {
                format!("<input name=\"{name}\">\n{}\n</input>", text.trim_end())
            });
        }
        Ok(parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n") + "\n")
    }
}
