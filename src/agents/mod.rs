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
mod job;
mod json_lines;
mod login;
mod model;
mod mounts;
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
#[cfg(feature = "temporal")]
pub use self::http::install_tls_provider;
pub use self::http::new_client as http_client;
pub use self::job::{AgentCall, Executor, Job, Link, Order, Outcome, Report, Script, Withheld, Work};
pub use self::model::is_same_model;
use self::request::Request;
pub use self::secrets::Secrets;
pub use self::setup::{
    billing, can_nudge, check, check_writer, detect, has_tools, knows_cost, overriding_key,
    reopen_conversation,
};
pub use self::sse::root_cause;
use crate::problem::Result;
use crate::settings::Backend;

/// Executes jobs on this machine.
#[derive(Default)]
pub struct Local {
    clients: http::Clients,
}

impl Local {
    async fn run(&self, request: Request, link: Link) -> Outcome {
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
    }
}

impl Executor for Local {
    fn execute(&self, job: Job, link: Link) -> BoxFuture<'_, Result<Outcome>> {
        Box::pin(async move {
            let is_command = !matches!(job.work, Work::Agent(_));
            let mut outcome = self.run(Request::of(job).await?, link).await;
            // The cause of a command's failure has no subject: "exited with status 1".
            if is_command && let Err(failure) = &mut outcome.reply {
                failure.cause = failure.cause.replacen("`sh` ", "", 1).replacen("the agent ", "", 1);
            }
            Ok(outcome)
        })
    }
}
