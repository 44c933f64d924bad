//! Setting a project up: what `init` did, and how the gates fared.

use std::io::PipeWriter;

use jiff::Timestamp;

use crate::service::{GateCheck, Initialized};

#[derive(Default)]
pub struct Setup {
    /// None while `init` is at work.
    pub init: Option<Result<Initialized, String>>,
    /// The latest report, or why there is none.
    pub check: Option<Result<GateCheck, String>>,
    /// When the step that is running began, for as long as the check lasts.
    pub since: Option<Timestamp>,
    /// The check's stdin. Closing it stops the check.
    pub stdin: Option<PipeWriter>,
    /// The check ended while its dialog was closed.
    pub is_unread: bool,
}

impl Setup {
    pub fn is_checking(&self) -> bool {
        self.since.is_some()
    }
}
