//! What `work` and `autodev` tell their agents beyond the task, and the reports that they leave for later runs.

pub mod briefing;
pub mod groundwork;
pub mod reports;
