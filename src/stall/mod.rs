//! Telling work from a stall, in the engine's own steps and in tmux panes.

mod classifier;
mod cue;
mod lines;
pub mod nudge;
mod occupant;
#[cfg(test)]
mod tests;
pub mod tmux;
mod work;

pub use self::classifier::{Classifier, Finding, Reading, Sample};
pub use self::cue::Cue;
pub use self::occupant::Occupant;
pub use self::work::{CpuMeter, last_change};
