//! Typing a search and going from match to match. The reading is a job, and the newest one wins.

use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};

use crate::console::actions::Action;
use crate::console::jobs::Job;
use crate::console::reader::pager::search::Found;
use crate::console::reader::query::Query;
use crate::console::state::search::Search;
use crate::console::state::{Console, Pane, Toast};

impl Console {
    pub(super) fn act_in_search(&mut self, action: Action) {
        match action {
            Action::Search => {
                if self.focus != Pane::Inbox {
                    // Following the run would take the text away.
                    (self.focus, self.graph.pinned) = (Pane::Preview, true);
                }
                self.search = Search { typing: true, file: self.file_on_view(), ..Search::default() };
                self.inbox.disarm();
            }
            Action::NextMatch | Action::PreviousMatch => self.request(action == Action::PreviousMatch),
            Action::Accept if !self.search.query.trim().is_empty() => self.search.typing = false,
            _ => self.search = Search::default(),
        }
    }

    pub(super) fn edit_search(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.search.query);
        self.search.current = None;
        self.request(false);
    }

    /// The query outlasts a change of text, and its place does not.
    pub(super) fn prepare_search(&mut self) {
        let file = self.file_on_view();
        if file != self.search.file {
            let query = std::mem::take(&mut self.search.query);
            self.search = Search { query, file, typing: self.search.typing, ..Search::default() };
        }
    }

    pub(super) fn file_on_view(&self) -> Option<std::path::PathBuf> {
        self.pager().path().map(Path::to_owned)
    }

    fn request(&mut self, backwards: bool) {
        (self.search.ticket, self.search.remark) = (None, "");
        let Some(query) = Query::new(&self.search.query) else { return };
        let ticket = Arc::new(());
        let request =
            self.pager().request(&self.theme, query, self.search.current, backwards, Arc::downgrade(&ticket));
        self.jobs.push(Job::Search(request));
        (self.search.ticket, self.search.file) = (Some(ticket), self.file_on_view());
    }

    pub(super) fn searched(&mut self, ticket: &Weak<()>, found: io::Result<Option<Found>>) {
        self.prepare_search();
        if ticket.strong_count() == 0 {
            return;
        }
        (self.search.ticket, self.search.current) = (None, None);
        match found {
            Ok(Some(Found { spot, went_round })) => {
                let theme = self.theme.clone();
                self.pager_mut().reveal(spot, &theme);
                self.search.current = Some(spot);
                self.search.remark = if went_round { "wrapped around" } else { "" };
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                self.toast = Some(Toast::Trouble(format!("cannot search the file: {error}")));
            }
            _ => self.search.remark = "no match",
        }
    }
}
