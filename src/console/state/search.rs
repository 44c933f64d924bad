//! The search in the text on view.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Console, Pane};
use crate::console::reader::pager::search::Spot;

#[derive(Default)]
pub struct Search {
    pub query: String,
    /// The query has the keyboard.
    pub typing: bool,
    /// The file that `current` and `remark` are about.
    pub file: Option<PathBuf>,
    pub current: Option<Spot>,
    /// What came of the last search, where the text does not show it.
    pub remark: &'static str,
    /// Of the search under way. Dropping it calls that search off.
    pub ticket: Option<Arc<()>>,
}

impl Console {
    pub fn shows_text(&self) -> bool {
        !self.pager().rows.is_empty() && (self.focus != Pane::Inbox || self.options().is_empty())
    }

    /// Whether the pane that has the focus is being searched.
    pub fn is_searching(&self) -> bool {
        matches!(self.focus, Pane::Preview | Pane::Inbox)
            && (self.search.typing || !self.search.query.is_empty())
    }
}
