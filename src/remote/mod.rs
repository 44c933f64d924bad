//! Jobs on other machines. Temporal queues them and notices a dead worker, git carries the files, and an object store
//! takes what is too large for a payload.

#[cfg(not(feature = "temporal"))]
mod absent;
#[cfg(feature = "temporal")]
mod temporal;

use std::path::PathBuf;

#[cfg(not(feature = "temporal"))]
pub use self::absent::{cancel_jobs, check, ensure_built, executor, work};
#[cfg(feature = "temporal")]
pub use self::temporal::{cancel_jobs, check, ensure_built, executor, work};
use crate::problem::Result;
use crate::settings::Settings;
use crate::settings::remote::Temporal;

#[cfg_attr(not(feature = "temporal"), expect(dead_code))]
pub struct WorkerSetup {
    pub temporal: Temporal,
    pub slots: usize,
    pub name: Option<String>,
    /// Where it finds the files of `worktree.copy`, and agent programs with a relative path.
    pub folder: PathBuf,
    /// This machine's.
    pub settings: Settings,
    /// Is told of each job.
    pub log: Box<dyn Fn(&str) + Send + Sync>,
}

/// One part of the set-up, with what was found or what is wrong.
pub type Checked = (&'static str, Result<String>);
