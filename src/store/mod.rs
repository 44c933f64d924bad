//! The run folder, which is the truth about a run: its log, the view folded from it, and its commands.

pub mod alert;
pub mod artifacts;
pub mod claims;
pub mod commands;
pub mod disk;
pub mod event;
pub mod fact;
mod fold;
pub mod folder;
mod forgetting;
pub mod format1;
pub mod inheritance;
pub mod lock;
pub mod log;
pub mod pace;
pub mod prompt;
pub mod run;
pub mod run_watch;
pub mod runs;
pub mod status;
pub mod versions;
pub mod view;
pub mod watch;
pub mod workflow_fact;
