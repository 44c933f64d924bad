//! The back ends, and the processes that they start.

mod request;

pub use self::request::{Executor, Outcome, Request};
