//! What a model server's refusal means, from its status code and its error's words.

use super::call::failure;
use crate::store::event::{Failure, FailureKind};

pub const AWAIT_RESET: &str = "resume the run once the limit has reset";

const NO_CREDIT: &[&str] = &["insufficient_quota", "billing_error", "credit balance"];
const TOO_LONG: &[&str] =
    &["context_length", "context length", "context size", "context window", "prompt is too long"];

/// `error` is the server's error with its codes, never a model's prose. `log_in` is the remedy for a bad key.
pub fn classify(status: Option<u16>, error: &str, cause: String, log_in: &str) -> Failure {
    let error = error.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
    let (kind, next) = match status {
        Some(401 | 403) => (FailureKind::Agent, log_in),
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
        Some(404 | 405) => (FailureKind::Agent, "check the agent's `model` and the server's address"),
        Some(408 | 409 | 425 | 429 | 500..) | None => {
            (FailureKind::Transient, "wait a little, then resume the run")
        }
        Some(_) => (FailureKind::Request, "check the agent's `model` and the server's log"),
    };
    failure(kind, cause, next)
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
            (Some(503), "", FailureKind::Transient),
            (None, "overloaded", FailureKind::Transient),
            (Some(500), "Context size has been exceeded", FailureKind::Request),
            (Some(400), "bad field", FailureKind::Request),
        ] {
            assert_eq!(classify(status, error, String::new(), "").kind, kind, "{status:?} {error}");
        }
    }
}
