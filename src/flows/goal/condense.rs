//! Material that is too long for one prompt is condensed in parts. None is ever left out.

use super::goal_run::GoalRun;
use super::stages::{self, JUNIOR_WRITER};
use crate::engine::{Interrupt, Step};
use crate::flows::condense::{self, MAX_BYTES};
use crate::store::event::PlannedStep;
use crate::text::counted;

const MAX_PASSES: u32 = 3;

impl GoalRun<'_> {
    /// The artifacts that the prompt of `reader` should hold: `names` if they fit, else notes on them.
    pub(super) async fn fit(
        &self,
        reader: &PlannedStep,
        mut names: Vec<String>,
    ) -> Result<Vec<String>, Interrupt> {
        let mut text = self.joined(&names).await?;
        for pass in 1..=MAX_PASSES {
            if text.len() <= MAX_BYTES {
                return Ok(names);
            }
            let parts = condense::parts(&text);
            let key = |number| format!("{}-notes/{pass}-{number:02}", reader.key);
            let steps: Vec<_> =
                (1..=parts.len()).map(|number| stages::written(key(number), JUNIOR_WRITER)).collect();
            steps.iter().try_for_each(|step| self.scope.show().step(&reader.key, step.clone()))?;
            let count = counted(parts.len(), "part");
            self.scope.show().notice(format!(
                "The material for {} is too long for one prompt: it is condensed in {count}.",
                reader.key
            ))?;

            let condense = async |step: &PlannedStep| {
                let index = steps.iter().take_while(|earlier| earlier.key != step.key).count();
                let part = parts[index]["part"].as_str().unwrap_or_default();
                let history =
                    names.iter().filter(|name| part.contains(&format!("[from {name}]"))).cloned().collect();
                self.write(Step { history, ..self.step(step, "goal-condense", &[], parts[index].clone()) })
                    .await
            };
            let notes = self.transcript.side_by_side(&steps, "condensed notes", condense).await?;
            let shorter = self.joined(&notes).await?;
            if shorter.len() >= text.len() {
                break;
            }
            (names, text) = (notes, shorter);
        }
        if text.len() > MAX_BYTES {
            self.scope.show().notice(format!(
                "The material for {} would not condense enough, and is sent as it is.",
                reader.key
            ))?;
        }
        Ok(names)
    }

    async fn joined(&self, names: &[String]) -> Result<String, Interrupt> {
        let mut text = String::new();
        for name in names {
            text += &format!("[from {name}]\n{}\n\n", self.scope.read(name).await?.trim());
        }
        Ok(text)
    }
}
