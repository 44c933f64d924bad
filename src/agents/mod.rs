//! The back ends, and the processes that they start.

mod call;
mod command;
mod process;
mod request;
mod secrets;
mod setup;
mod transcript;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use self::call::Call;
pub use self::process::{end_leftovers, inside_step};
pub use self::request::{Executor, Outcome, Request};
pub use self::setup::{billing, check, detect, has_tools};

/// Executes steps on this machine.
#[derive(Default)]
pub struct Local {}

impl Local {
    pub fn new() -> Self {
        Self::default()
    }
}

impl Executor for Local {
    fn execute(&self, request: Request, cancel: CancellationToken) -> BoxFuture<'_, Outcome> {
        Box::pin(async move {
            let mut call = Call::new(request, cancel);
            let ended = command::run(&mut call).await;
            call.into_outcome(ended)
        })
    }
}
