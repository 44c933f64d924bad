//! The runner, and the durable scope that every workflow is written against. It knows no workflow.

mod activity;
mod agent_pool;
mod ask;
mod citations;
mod command;
mod compound;
mod context;
mod definition;
mod dispatcher;
mod display;
mod edits;
mod files;
mod fork;
mod instructions;
mod interrupt;
mod job;
mod locked_run;
mod notify;
mod prompts;
mod recorded;
mod recorder;
mod redact;
mod reply;
mod runner;
mod scope;
mod shell;
mod stall;
mod step;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod usage_limit;
mod workflow;

pub use self::agent_pool::{AgentPool, RoleConstraint, RoleRequirement};
pub use self::ask::Ask;
pub use self::command::CommandResult;
pub use self::definition::{Definition, DefinitionFile};
pub use self::fork::Changes;
pub use self::interrupt::Interrupt;
pub use self::locked_run::LockedRun;
pub use self::recorder::Observer;
pub use self::redact::learn_secrets;
pub use self::runner::{Runner, WhenIdle, run};
pub use self::scope::Scope;
pub use self::shell::Shell;
pub use self::step::Step;
pub use self::workflow::{Digest, Environment, Launch, OpenTask, Workflow};
