//! Searching a file of any size, one page at a time, and bringing a match into view.

use std::fs::File;
use std::io;
use std::sync::Weak;

use super::{Pager, Place, page_start, read};
use crate::console::reader::query::Query;
use crate::console::theme::Theme;

/// Where a match starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    place: Place,
    column: usize,
}

/// A search, with all that it needs to run on a thread of its own.
#[derive(Debug)]
pub struct SearchRequest {
    pager: Pager,
    theme: Theme,
    query: Query,
    /// The match to go on from. Without one, the search starts at the top of the view.
    from: Option<Spot>,
    backwards: bool,
    /// The search gives up once nobody holds this.
    pub ticket: Weak<()>,
}

impl PartialEq for SearchRequest {
    fn eq(&self, other: &Self) -> bool {
        self.ticket.ptr_eq(&other.ticket)
    }
}

pub struct Found {
    pub spot: Spot,
    /// It lies past the end of the text, from the other end.
    pub went_round: bool,
}

impl Pager {
    pub fn request(
        &self,
        theme: &Theme,
        query: Query,
        from: Option<Spot>,
        backwards: bool,
        ticket: Weak<()>,
    ) -> Box<SearchRequest> {
        let pager = Self {
            source: self.source.clone(),
            stamp: self.stamp,
            size: self.size,
            top: self.top,
            is_structured: self.is_structured,
            ..Self::default()
        };
        let from = from.filter(|spot| self.in_view(*spot).is_some());
        Box::new(SearchRequest { pager, theme: theme.clone(), query, from, backwards, ticket })
    }

    /// The row and column of `spot` among `rows`.
    pub fn in_view(&self, spot: Spot) -> Option<(usize, usize)> {
        let between = (self.top.page..spot.place.page).map(|page| self.pages.get(&page).map(Vec::len));
        let row = (between.sum::<Option<usize>>()? + spot.place.row).checked_sub(self.top.row)?;
        (spot.place >= self.top && row < self.rows.len()).then_some((row, spot.column))
    }

    /// Scrolls to `spot`, with some of what leads up to it, unless it is in view already.
    pub fn reveal(&mut self, spot: Spot, theme: &Theme) {
        if self.in_view(spot).is_none() && spot.place.page <= self.last_page() {
            self.top = self.moved(spot.place, -(self.size.height as isize / 3), theme);
        }
        self.following = false;
    }

    pub fn width(&self) -> usize {
        usize::from(self.size.width)
    }
}

impl SearchRequest {
    pub fn run(&self) -> io::Result<Option<Found>> {
        let Some(path) = self.pager.path() else { return Ok(None) };
        let (file, pages) = (File::open(path)?, self.pager.last_page() + 1);
        let origin = self.from.unwrap_or(Spot { place: self.pager.top, column: 0 });
        let is_ahead = |spot: &Spot| {
            if self.backwards { *spot < origin } else { *spot >= origin && Some(*spot) != self.from }
        };
        // The first page comes again at the end, for what lies on its other side.
        for step in (0..=pages).take_while(|_| self.ticket.strong_count() > 0) {
            let page = (origin.place.page + if self.backwards { pages - step } else { step }) % pages;
            let mut spots = self.spots(&file, page)?.into_iter().filter(|spot| step > 0 || is_ahead(spot));
            if let Some(spot) = if self.backwards { spots.next_back() } else { spots.next() } {
                return Ok(Some(Found { spot, went_round: !is_ahead(&spot) }));
            }
        }
        Ok(None)
    }

    fn spots(&self, file: &File, page: u64) -> io::Result<Vec<Spot>> {
        let pager = &self.pager;
        let end = if page == pager.last_page() { pager.length() } else { page_start(file, page + 1)? };
        let raw = read(file, page_start(file, page)?..end)?;
        if pager.last_page() > 0 && !self.query.may_be_in(&String::from_utf8_lossy(&raw)) {
            return Ok(Vec::new());
        }
        let matches = self.query.matches(&pager.lay_out(page, &self.theme)?, pager.width());
        let starts = matches.iter().filter_map(|letters| letters.first());
        Ok(starts
            .map(|start| Spot { place: Place { page, row: start.row }, column: start.columns.start })
            .collect())
    }
}
