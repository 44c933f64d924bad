//! The files that users write, each read into a value or into all of its problems.

pub mod artifact_name;
pub mod citation;
#[cfg(test)]
pub mod fixtures;
pub mod front_matter;
#[cfg(test)]
mod fuzz_tests;
pub mod gates;
pub mod journal;
pub mod json_schema;
pub mod library;
pub mod markdown;
pub mod pdf;
pub mod persona;
pub mod plan;
pub mod pre_read;
pub mod progress;
pub mod skill;
pub mod source;
pub mod stack;
pub mod task_list;
pub mod task_table;
pub mod test_report;
pub mod workflow;
pub mod yaml;

use serde::{Deserialize, Serialize};

/// The choice that ends a run. Resuming asks the question again.
pub const STOP: &str = "stop";

/// What a step's agent may touch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// No tools.
    None,
    /// The project, read-only.
    #[default]
    Read,
    /// Reading and commands, in a worktree whose changes are thrown away or in a project that the sandbox guards.
    Run,
    /// Its own worktree.
    Write,
}

impl Access {
    pub fn runs_commands(self) -> bool {
        matches!(self, Self::Run | Self::Write)
    }
}
