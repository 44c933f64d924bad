//! The runner and the durable context that every workflow is written against.

mod ask;
mod call;
mod context;
mod definition;
mod edits;
mod files;
mod fork;
mod halt;
mod hold;
mod ledger;
mod notify;
mod prompts;
mod redact;
mod reply;
mod roster;
mod runner;
mod seat;
mod shell;
mod show;
mod stall;
mod standby;
mod step;
#[cfg(test)]
mod tests;
mod walls;

pub use self::ask::Ask;
pub use self::context::Context;
pub use self::definition::{Definition, Frozen};
pub use self::fork::Changes;
pub use self::halt::{Flow, Halt};
pub use self::ledger::Observer;
pub use self::redact::learn_secrets;
pub use self::roster::{Duty, Need, Roster};
pub use self::runner::{Patience, Runner, run};
pub use self::seat::{Launch, Seat};
pub use self::shell::Ran;
pub use self::step::Step;
