//! The back ends, and the processes that they start.

mod acp;
mod anthropic;
mod call;
mod claude;
mod codex;
mod command;
mod conversation;
mod cut_prompt;
mod cutoff;
#[cfg(test)]
mod fixtures;
#[cfg(test)]
mod fuzz_tests;
mod http;
mod json_lines;
mod login;
mod model;
mod openai;
mod program;
mod reasoning;
mod refusal;
mod request;
mod reset;
pub mod sandbox;
mod secrets;
mod setup;
mod sse;
mod transcript;

use futures_util::future::BoxFuture;

use self::call::Call;

pub use self::model::is_same_model;
pub use self::request::{Executor, Link, Order, Outcome, Report, Request};
pub use self::secrets::Secrets;
pub use self::setup::{billing, check, check_writer, detect, has_tools, knows_cost, overriding_key};
use crate::settings::Backend;

/// Executes steps on this machine.
#[derive(Default)]
pub struct Local {
    clients: http::Clients,
}

impl Local {
    pub fn new() -> Self {
        Self::default()
    }
}

impl Executor for Local {
    fn execute(&self, request: Request, link: Link) -> BoxFuture<'_, Outcome> {
        Box::pin(async move {
            let mut call = Call::new(request, link);
            let ended = match call.request.agent.backend {
                Backend::Acp => acp::run(&mut call).await,
                Backend::Command => command::run(&mut call).await,
                Backend::Claude => claude::run(&mut call).await,
                Backend::Codex => codex::run(&mut call).await,
                Backend::Anthropic => http::run::<anthropic::Messages>(&mut call, &self.clients).await,
                Backend::Openai => http::run::<openai::Completions>(&mut call, &self.clients).await,
            };
            call.into_outcome(ended)
        })
    }
}
