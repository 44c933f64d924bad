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
        Self { event, text: one_line(text, WIDTH) }
    }

    /// `view` is the one after `record`.
    pub fn of(record: &Record, view: &View) -> Option<Self> {
        let (event, text) = match &record.event {
            Event::Asked(question) => (AlertKind::Question, format!("Needs you: {}", question.headline())),
            // A task speaks for its steps.
            Event::AttemptFailed { key, failure, retry_at: None, .. }
                if !matches!(failure.kind, FailureKind::Cancelled | FailureKind::UsageLimit)
                    && !view.tasks.contains_key(owner(key)) =>
            {
                (AlertKind::Failure, format!("Step {key} failed: {}", failure.cause))
            }
            Event::Told { fact: Fact::Task(task), .. } if task.state == TaskState::Failed => {
                (AlertKind::Failure, format!("{}, attempt {}: {}", task.title, task.attempt, task.detail))
            }
            Event::Closed { state, message, .. } => return Self::of_end(*state, message.as_deref()),
            _ => return None,
        };
        Some(Self::new(event, &text))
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
        Some(Self::new(AlertKind::End, &cause.map_or(ended.clone(), |cause| format!("{ended}: {cause}"))))
    }
}
