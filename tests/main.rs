//! The integration tests, in one binary so that they are linked once.

mod acp;
mod anthropic;
mod autodev;
mod backends;
mod background;
mod branches;
mod brief;
mod bundled;
mod by_hand;
mod citations;
mod claude;
#[cfg(target_os = "linux")]
mod clocks;
mod codex;
mod commands;
mod commits;
mod common;
mod compatibility;
mod console;
#[cfg(target_os = "linux")]
mod control;
mod convergence;
mod crashes;
#[cfg(target_os = "linux")]
mod descendants;
mod detection;
#[cfg(target_os = "linux")]
mod disks;
mod follow_ups;
mod forks;
mod fresh_clone;
mod goal;
mod graphs;
mod growth;
mod hostile_text;
mod imports;
mod input;
#[cfg(target_os = "linux")]
mod kills;
mod landing;
mod limits;
mod mcp;
mod panes;
mod pdfs;
mod phone;
mod plans;
mod processes;
mod projects;
mod proof;
mod pull_requests;
mod questions;
mod reading;
mod recovery;
mod remote;
mod review;
mod river;
mod sandbox;
mod saved_files;
mod second_opinions;
mod secrets;
mod settings;
mod setup;
mod sizes;
mod stalls;
mod step_kinds;
mod task_control;
mod task_lists;
mod tasks;
mod work;
mod worktrees;
