//! An artifact that was edited by hand, set against the version in the log.

use crate::store::event::FileHash;
use crate::store::folder::RunFolder;

/// The file in a comparison's folder.
pub const DIFFERENCE: &str = "edit.diff";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub run: RunFolder,
    /// The hash of the version in the log.
    pub logged: String,
    pub found: FileHash,
}
