//! Why a run ends short of done.

use crate::problem::{Problem, Problems};
use crate::store::event::{BY_OPERATOR, State};

/// The reason of a step that has used up its attempts.
pub(super) const STEP_FAILED: &str = "step_failed";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interrupt {
    pub state: State,
    /// For scripts.
    pub reason: String,
    /// For the operator: the cause and the next step.
    pub message: Option<String>,
}

impl Interrupt {
    pub fn failed(reason: &str, problems: impl Into<Problems>) -> Self {
        Self { state: State::Failed, reason: reason.to_owned(), message: Some(problems.into().to_string()) }
    }

    pub fn stopped(reason: &str) -> Self {
        Self { state: State::Stopped, reason: reason.to_owned(), message: None }
    }

    pub fn by_operator() -> Self {
        Self::stopped(BY_OPERATOR)
    }

    pub fn over_budget() -> Self {
        Self {
            message: Some("The budget is spent. Go on with a higher --budget or --budget-usd.".to_owned()),
            ..Self::stopped("budget_exhausted")
        }
    }

    pub(super) fn folder_gone(problems: Problems) -> Self {
        Self::failed("folder_gone", problems)
    }

    /// Ends only the part of the workflow that the operator has instructed.
    pub fn instructed() -> Self {
        Self { reason: "instructed".to_owned(), ..Self::interrupted() }
    }

    pub fn interrupted() -> Self {
        Self { state: State::Interrupted, reason: "interrupted".to_owned(), message: None }
    }
}

impl From<Problems> for Interrupt {
    fn from(problems: Problems) -> Self {
        Self::failed("error", problems)
    }
}

impl From<Problem> for Interrupt {
    fn from(problem: Problem) -> Self {
        Self::failed("error", problem)
    }
}
