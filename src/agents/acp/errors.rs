//! What a program's error means. Each passes on its model server's refusal in a shape of its own.

use serde_json::Value;

use super::Program;
use crate::agents::json_lines::text;
use crate::agents::refusal;
use crate::store::event::Failure;

const AUTHENTICATION_REQUIRED: i64 = -32000;

/// For the programs that give no status: its codes and words, lowered.
const STATUSES: &[(u16, &[&str])] = &[
    (
        401,
        &[
            "authentication_",
            "unauthorized",
            "providerautherror",
            "invalid api key",
            "incorrect api key",
            "invalid x-api-key",
            "api key not valid",
        ],
    ),
    (404, &["model_not_found", "modelnotfound", "model not found"]),
    (413, &["contextwindowexceeded", "contextoverflow"]),
];
const USAGE_LIMIT: &[&str] = &["usagelimitexceeded", "daily quota"];

/// `error` is a JSON-RPC error, never a model's prose.
pub fn classify(program: Program, method: &str, error: &Value) -> Failure {
    let details = ["message", "details"].map(|field| text(&error["data"][field])).join(" ");
    let said = format!("{} {details}", text(&error["message"]));
    let mut codes = format!("{said} {}", error["data"]).to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| codes.contains(phrase));
    let worded = STATUSES.iter().find(|(_, phrases)| says(phrases)).map(|&(status, _)| status);
    let status = match error["code"].as_i64() {
        Some(AUTHENTICATION_REQUIRED) => Some(401),
        // Google refuses a bad key with 400.
        Some(400) => worded.or(Some(400)),
        Some(status @ 401..600) => status.try_into().ok(),
        _ => worded,
    };
    if says(USAGE_LIMIT) {
        codes.push_str(" usage_limit_reached");
    }
    let cause = format!("the agent failed at `{method}`: {}", said.trim());
    refusal::classify(status, &codes, cause, log_in(program))
}

fn log_in(program: Program) -> &'static str {
    match program {
        Program::Gemini => "run `gemini` and log in, or correct GEMINI_API_KEY",
        Program::OpenCode => "run `opencode auth login`, or correct its provider's key",
        Program::ClaudeAdapter => "run `claude` and log in, or correct ANTHROPIC_API_KEY",
        Program::CodexAdapter => "run `codex login`, or correct its key",
        Program::Other => "log in to the agent's program, or correct its key",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::store::event::FailureKind::{Agent, Request, Transient, UsageLimit};

    #[test]
    fn each_program_s_error_has_its_kind() {
        for (code, message, data, kind) in [
            (-32000, "Authentication required", json!(null), Agent),
            (401, "no", json!(null), Agent),
            (400, "API key not valid. Please pass a valid API key.", json!(null), Agent),
            (-32603, "Internal error: Incorrect API key provided", json!({"errorName": "APIError"}), Agent),
            (-32603, "Internal error", json!({"errorKind": "billing_error"}), Agent),
            (429, "slow down", json!(null), Transient),
            (-32603, "Request rejected (429)", json!({"errorKind": "rate_limit"}), Transient),
            (-32603, "You've hit your limit · resets 2pm", json!({"errorKind": "rate_limit"}), UsageLimit),
            (-32603, "Internal error", json!({"codexErrorInfo": "usageLimitExceeded"}), UsageLimit),
            (429, "You have exhausted your daily quota on this model.", json!(null), UsageLimit),
            (-32603, "Internal error", json!({"codexErrorInfo": "contextWindowExceeded"}), Request),
        ] {
            let error = json!({"code": code, "message": message, "data": data});
            assert_eq!(classify(Program::Other, "session/prompt", &error).kind, kind, "{error}");
        }
    }
}
