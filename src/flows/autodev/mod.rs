//! Autodev: works through the plans of a project, tick by tick.

pub mod mark;
pub mod scan;
