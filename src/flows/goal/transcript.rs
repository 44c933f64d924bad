//! `transcript.md`, which grows with every exchange.

use std::cell::{Cell, RefCell};

use crate::engine::{Interrupt, Scope};
use crate::store::artifacts::sha256;
use crate::store::event::PlannedStep;

pub const NAME: &str = "transcript.md";

#[derive(Clone, Copy)]
pub struct Transcript<'a>(pub &'a Scope);

impl Transcript<'_> {
    pub async fn note(self, key: &str, text: &str) -> Result<(), Interrupt> {
        self.add(key, text, text).await
    }

    /// What the agent of a finished step said, after the reasoning and tool use that it showed.
    pub async fn exchange(self, step: &PlannedStep, topic: &str, said: &str) -> Result<(), Interrupt> {
        let mut entry = format!("## {}: {topic}\n\n", step.role);
        if let Some(activity) =
            self.0.recorded().activity(&step.key).filter(|activity| !activity.trim().is_empty())
        {
            entry += "> **Reasoning and tool use**\n>\n";
            entry.extend(activity.trim().lines().map(|line| format!("> {line}\n")));
            entry += "\n";
        }
        self.add(&step.key, said, &(entry + said.trim())).await
    }

    /// Has all `steps` speak at once. They enter in their own order, each as soon as those before it have.
    pub async fn side_by_side<T>(
        self,
        steps: &[PlannedStep],
        topic: &str,
        speak: impl AsyncFn(&PlannedStep) -> Result<(T, String), Interrupt>,
    ) -> Result<Vec<T>, Interrupt> {
        let (waiting, next) = (RefCell::new(vec![None; steps.len()]), Cell::new(0));
        let take_next = || waiting.borrow_mut().get_mut(next.get()).and_then(Option::<String>::take);
        let turn = async |(index, step): (usize, &PlannedStep)| {
            let (value, said) = speak(step).await?;
            waiting.borrow_mut()[index] = Some(said);
            while let Some(said) = take_next() {
                self.exchange(&steps[next.get()], topic, &said).await?;
                next.set(next.get() + 1);
            }
            Ok(value)
        };
        self.0.join(steps.iter().enumerate().map(turn)).await
    }

    /// Keyed by what was `said`, so that a step which runs again after an edit is entered again.
    async fn add(self, key: &str, said: &str, entry: &str) -> Result<(), Interrupt> {
        let key = format!("{key}/transcript-{}", &sha256(said.as_bytes())[..12]);
        self.0.append(&key, NAME, &format!("{}\n\n", entry.trim())).await
    }
}

pub fn bullets(points: &[String]) -> String {
    points.iter().map(|point| format!("- {}\n", point.trim().replace('\n', "\n  "))).collect()
}
