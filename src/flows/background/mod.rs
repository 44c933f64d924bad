//! What `work` and `autodev` tell their agents beyond the task, and the reports that they leave for later runs.

pub mod dependency_reports;
pub mod project_context;
pub mod reports;
