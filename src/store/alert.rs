//! The events that the operator is told of at once: a new question, a failure and a run's end.

use serde::Serialize;

use super::event::{Event, FailureKind, Record, State};
use super::fact::{Fact, TaskState};
use super::view::{View, owner, word};
use crate::text::one_line;

const WIDTH: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Alert {
    pub event: AlertKind,
    /// One inert line.
    pub text: String,
    /// The text without its cause, which may be an agent's or a gate's output.
    #[serde(skip)]
    pub headline: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    Question,
    Failure,
    End,
}

impl Alert {
    pub fn new(event: AlertKind, text: &str) -> Self {
        Self { event, text: one_line(text, WIDTH), headline: one_line(text, WIDTH) }
    }

    fn because(self, cause: &str) -> Self {
        Self { text: one_line(&format!("{}: {cause}", self.text), WIDTH), ..self }
    }

    /// `view` is the one after `record`.
    pub fn of(record: &Record, view: &View) -> Option<Self> {
        Some(match &record.event {
            Event::Asked(question) => {
                Self::new(AlertKind::Question, "Needs you").because(question.headline())
            }
            // A task speaks for its steps.
            Event::AttemptFailed { key, failure, retry_at: None, .. }
                if !matches!(failure.kind, FailureKind::Cancelled | FailureKind::UsageLimit)
                    && !view.tasks.contains_key(owner(key)) =>
            {
                Self::new(AlertKind::Failure, &format!("Step {key} failed")).because(&failure.cause)
            }
            Event::Told { fact: Fact::Task(task), .. } if task.state == TaskState::Failed => {
                Self::new(AlertKind::Failure, &format!("{}, attempt {}", task.title, task.attempt))
                    .because(&task.detail)
            }
            Event::Closed { state, message, .. } => return Self::of_end(*state, message.as_deref()),
            _ => return None,
        })
    }

    /// None for a run that only waits for the operator.
    pub fn of_end(state: State, message: Option<&str>) -> Option<Self> {
        let ended = match state {
            State::Running | State::Waiting | State::Paused => return None,
            State::Done => "The run is done".to_owned(),
            State::Failed => "The run failed".to_owned(),
            State::Stopped | State::Interrupted => format!("The run was {}", word(state)),
        };
        let cause = message.and_then(|message| message.lines().next());
        Some(cause.into_iter().fold(Self::new(AlertKind::End, &ended), Self::because))
    }
}
