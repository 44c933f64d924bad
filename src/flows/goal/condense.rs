//! Material that is too long for one prompt is condensed in parts. None is ever left out.

use serde_json::json;

use super::meeting::Meeting;
use super::stages::{self, JUNIOR_WRITER};
use crate::engine::Flow;
use crate::store::event::PlannedStep;
use crate::text::counted;

/// About 60,000 tokens, which leaves room for the pre-reads and the reply in a common context window.
const MAX_BYTES: usize = 240_000;
const PART_BYTES: usize = MAX_BYTES / 2;
const MAX_PASSES: u32 = 3;

impl Meeting<'_> {
    /// The artifacts that the prompt of `reader` should hold: `names` if they fit, else notes on them.
    pub(super) async fn fit(&self, reader: &PlannedStep, mut names: Vec<String>) -> Flow<Vec<String>> {
        let mut text = self.joined(&names).await?;
        for pass in 1..=MAX_PASSES {
            if text.len() <= MAX_BYTES {
                return Ok(names);
            }
            let parts = split(&text, PART_BYTES);
            let key = |number| format!("{}-notes/{pass}-{number:02}", reader.key);
            let steps: Vec<_> =
                (1..=parts.len()).map(|number| stages::written(key(number), JUNIOR_WRITER)).collect();
            steps.iter().try_for_each(|step| self.ctx.plan_more(&reader.key, step.clone()))?;
            let count = counted(parts.len(), "part");
            self.ctx.notice(format!(
                "The material for {} is too long for one prompt: it is condensed in {count}.",
                reader.key
            ))?;

            let condense = async |step: &PlannedStep| {
                let index = steps.iter().take_while(|earlier| earlier.key != step.key).count();
                let words = (MAX_BYTES / 16 / parts.len()).clamp(200, 2500);
                let values = json!({ "part": parts[index], "number": index + 1, "parts": parts.len(), "words": words });
                self.write(self.step(step, "goal-condense", &[], values)).await
            };
            let notes = self.transcript.side_by_side(&steps, "condensed notes", condense).await?;
            let shorter = self.joined(&notes).await?;
            if shorter.len() >= text.len() {
                break;
            }
            (names, text) = (notes, shorter);
        }
        if text.len() > MAX_BYTES {
            self.ctx.notice(format!(
                "The material for {} would not condense enough, and is sent as it is.",
                reader.key
            ))?;
        }
        Ok(names)
    }

    async fn joined(&self, names: &[String]) -> Flow<String> {
        let mut text = String::new();
        for name in names {
            text += &format!("[from {name}]\n{}\n\n", self.ctx.read(name).await?.trim());
        }
        Ok(text)
    }
}

/// Parts of at most `most` bytes that add up to `text`, ending at a paragraph, line or word where one is near.
fn split(mut text: &str, most: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    while text.len() > most {
        let head = &text[..text.floor_char_boundary(most)];
        let gap = |gap: &str| head.rfind(gap).filter(|at| *at > most / 2).map(|at| at + gap.len());
        let (part, rest) = text.split_at(["\n\n", "\n", " "].into_iter().find_map(gap).unwrap_or(head.len()));
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_bounded_and_lose_nothing() {
        let mut random = fastrand::Rng::with_seed(3);
        for most in 4..60 {
            let text: String = (0..300).map(|_| ["a", "选", "🦀", " ", "\n"][random.usize(..5)]).collect();
            let parts = split(&text, most);
            assert!(parts.iter().all(|part| (1..=most).contains(&part.len())));
            assert_eq!(parts.concat(), text);
        }
    }
}
