//! What a model server's refusal means, from its status code and its error's words.

use super::call::failure;
use crate::store::event::{Failure, FailureKind};

pub const AWAIT_RESET: &str = "resume the run once the limit has reset";
const WAIT: &str = "wait a little, then resume the run";

const NO_CREDIT: &[&str] = &["insufficient_quota", "billing_error", "credit balance"];
/// What is spent comes back with the next window, or when the plan's owner adds to it.
const ALLOWANCE_SPENT: &[&str] =
    &["out of extra usage", "out of usage", "out of credits", "spend cap", "spend limit"];
const FILTERED: &[&str] = &["content_filter", "invalid_prompt", "usage policy", "was flagged"];
const TOO_LONG: &[&str] =
    &["context_length", "context length", "context size", "context window", "prompt is too long"];

/// `error` is the server's error with its codes, never a model's prose. `log_in` is the remedy for a bad key.
pub fn classify(status: Option<u16>, error: &str, cause: String, log_in: &str) -> Failure {
    let error = error.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
    let (kind, next) = match status {
        Some(401 | 403) => (FailureKind::Agent, log_in),
        _ if is_throttle(&error) => (FailureKind::Transient, WAIT),
        _ if says(ALLOWANCE_SPENT) && (status != Some(402) || says(&["extra usage"])) => {
            (FailureKind::UsageLimit, AWAIT_RESET)
        }
        _ if status == Some(402) || says(NO_CREDIT) => {
            (FailureKind::Agent, "add credit to the account, or use another agent")
        }
        _ if says(&["usage_limit_reached", "usage limit"])
            || says(&["hit your", "limit reached"]) && says(&[" resets "]) =>
        {
            (FailureKind::UsageLimit, AWAIT_RESET)
        }
        _ if status == Some(413) || says(TOO_LONG) => {
            (FailureKind::Request, "shorten the input, or use a model with a larger context")
        }
        _ if says(FILTERED) => (FailureKind::Request, "reword the input, or use another agent"),
        Some(404 | 405) => (FailureKind::Agent, "check the agent's `model` and the server's address"),
        Some(408 | 409 | 425 | 429 | 500..) | None => (FailureKind::Transient, WAIT),
        Some(_) => (FailureKind::Request, "check the agent's `model` and the server's log"),
    };
    failure(kind, cause, next)
}

/// The server is slowing everyone down, and says so.
pub fn is_throttle(error: &str) -> bool {
    let error = error.to_lowercase();
    error.contains("not your usage limit") || error.contains("temporarily limiting")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_may_pass_is_tried_again() {
        for (status, error, kind) in [
            (Some(401), "", FailureKind::Agent),
            (Some(404), "no such model", FailureKind::Agent),
            (Some(429), "insufficient_quota", FailureKind::Agent),
            (Some(429), "usage_limit_reached", FailureKind::UsageLimit),
            (Some(429), "slow down", FailureKind::Transient),
            (Some(429), "Rate limit reached for m. Please try again in 2s.", FailureKind::Transient),
            (
                Some(429),
                "Server is temporarily limiting requests (not your usage limit)",
                FailureKind::Transient,
            ),
            (
                Some(400),
                "billing_error You're out of extra usage. Add more and keep going.",
                FailureKind::UsageLimit,
            ),
            (None, "Your workspace is out of credits. Add credits to continue.", FailureKind::UsageLimit),
            (None, "You hit your spend cap set in your workspace.", FailureKind::UsageLimit),
            (Some(402), "The account is out of credits", FailureKind::Agent),
            (None, "Incomplete response returned, reason: content_filter", FailureKind::Request),
            (Some(503), "", FailureKind::Transient),
            (None, "overloaded", FailureKind::Transient),
            (Some(500), "Context size has been exceeded", FailureKind::Request),
            (Some(400), "bad field", FailureKind::Request),
        ] {
            assert_eq!(classify(status, error, String::new(), "").kind, kind, "{status:?} {error}");
        }
    }
}
