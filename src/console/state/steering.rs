//! The notes that are being written to steer runs.

use std::collections::HashMap;

use ratatui_textarea::TextArea;

use crate::service::control::Target;
use crate::store::folder::RunFolder;

#[derive(Default)]
pub struct Steering {
    /// By run, until they are sent.
    pub notes: HashMap<RunFolder, TextArea<'static>>,
    pub target: Target,
    /// The task that the note could be for.
    pub task: Option<String>,
    pub is_sending: bool,
}
