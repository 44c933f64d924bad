//! Each operation on a project's runs, once. Front ends parse, call one of these, and show what it returns.

pub mod brief;
mod clean;
pub mod control;
pub mod evidence;
pub mod follow;
#[cfg(test)]
mod fuzz_tests;
mod gate_check;
mod init;
pub mod narration;
mod phone;
mod project;
mod projects;
pub mod review;
mod runner;
mod start;
pub mod tasks;
pub mod timeline;
mod watchdog;

pub use self::clean::Cleaned;
pub use self::evidence::Purpose;
pub use self::gate_check::GateCheck;
pub use self::init::{Initialized, init};
pub use self::project::{Project, enter, library_here, working_folder};
pub use self::runner::{block_on, serve};
pub use self::start::{Opened, Preview, Resume, Resumed, RunOptions};
pub use crate::engine::{Launch, Observer, WhenIdle, Workflow};
