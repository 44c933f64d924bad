//! What a build without the feature `temporal` says.

use std::path::Path;
use std::sync::Arc;

use super::{Checked, WorkerSetup};
use crate::agents::Executor;
use crate::problem::{ProblemKind, Result};
use crate::settings::remote::Temporal;
use crate::settings::{Remote, Settings};
use crate::store::folder::RunFolder;

fn refuse<T>() -> Result<T> {
    ProblemKind::Unavailable.refuse(
        "this watchdeck was built without remote workers",
        "install it with `cargo install --locked --path . --features temporal`, or set `remote: off`",
    )
}

pub fn ensure_built() -> Result<()> {
    refuse()
}

pub fn executor(_: &Remote, _: &Settings, _: &Path, _: &RunFolder) -> Result<Arc<dyn Executor>> {
    refuse()
}

/// This build has started none.
pub async fn cancel_jobs(_: &Temporal, _: &RunFolder) -> Result<()> {
    Ok(())
}

pub async fn work(_: WorkerSetup) -> Result<()> {
    refuse()
}

pub async fn check(_: &Remote, _: &Path) -> Vec<Checked> {
    vec![("build", refuse())]
}
