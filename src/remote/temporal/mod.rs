//! One job is one standalone activity.

mod check;
mod exchange;
mod executor;
mod follow;
mod open_jobs;
mod payload;
mod progress;
mod run_job;
mod server;
mod store;
mod worker;

pub use self::check::check;
pub use self::executor::executor;
pub use self::open_jobs::cancel_jobs;
pub use self::worker::work;

pub fn ensure_built() -> crate::problem::Result<()> {
    Ok(())
}
