//! Carrying a finished run's result, and what it rests on, into the request of a new run.

use super::Project;
use crate::agents::Secrets;
use crate::flows;
use crate::formats::source::PROMPT;
use crate::formats::workflow::INPUT;
use crate::problem::{ProblemKind, Result};
use crate::store::event::State;
use crate::store::view::{View, word};
use crate::text::{decode, one_line};

#[derive(Clone, Copy)]
pub enum Purpose {
    Question,
    Change,
}

impl Purpose {
    /// For the files beside the result. A task's text is in every prompt of its workers and validators.
    fn room(self) -> usize {
        match self {
            Self::Question => 240_000,
            Self::Change => 60_000,
        }
    }
}

/// The artifact that a run which is done was for.
pub fn answer(view: &View) -> Option<String> {
    let name = (flows::find(&view.kind)?.digest)(view).answer?;
    (view.state == State::Done && view.artifacts.contains_key(&name)).then_some(name)
}

impl Project {
    /// `request`, followed by the run's result, its question, and as many of its other files as fit, the latest first.
    /// A change with no request is to do what the result says.
    pub fn with_evidence(&self, request: &str, name: &str, purpose: Purpose) -> Result<String> {
        let run = self.open_run(Some(name))?;
        let (id, view) = (run.folder.id(), &run.view);
        if view.state != State::Done {
            let next = format!("go on with `watchdeck resume {id}`");
            return ProblemKind::Conflict
                .refuse(format!("{id} has no result yet: it is {}", word(view.state)), next);
        }
        let result = answer(view);
        let mut text = match request.trim() {
            "" => format!("Carry out the result of “{}”\n", one_line(&view.title, 200)),
            request => format!("{request}\n"),
        };
        text += &format!(
            "\n<background from=\"the run {id}\">\nThis is what an earlier run was asked and found."
        );
        text.extend(result.iter().map(|name| format!(" Its result is `{name}`.")));
        let others =
            view.artifacts.keys().rev().filter(|name| Some(*name) != result.as_ref() && *name != INPUT);
        let first = result.iter().chain(view.artifacts.keys().find(|name| *name == INPUT));
        let (mut room, mut left_out, mut seen) = (purpose.room(), Vec::new(), Vec::new());
        for name in first.chain(others) {
            let (path, hash) = (run.folder.join(name), &view.artifacts[name].file.sha256);
            let (size, is_result) =
                (path.metadata().map_or(0, |file| file.len() as usize), Some(name) == result.as_ref());
            if seen.contains(&hash) || size == 0 && !is_result {
                continue;
            } else if size > room && !is_result {
                left_out.push(name.as_str());
                continue;
            }
            room -= if is_result { 0 } else { size };
            seen.push(hash);
            text +=
                &format!("\n\n<file name=\"{name}\">\n{}\n</file>", decode(&PROMPT.read(&path)?).trim_end());
        }
        if !left_out.is_empty() {
            text += &format!("\n\nLeft out for their size: {}.", one_line(&left_out.join(", "), 2000));
        }
        let mut broken: Vec<String> =
            view.broken_citations.iter().map(|(cited, fault)| format!("\n- {cited}: {fault}")).collect();
        broken.sort();
        if !broken.is_empty() {
            text += &format!("\n\nThese of its citations were checked and are wrong:{}", broken.concat());
        }
        Ok(Secrets::known().hide(&(text + "\n</background>\n")))
    }
}
