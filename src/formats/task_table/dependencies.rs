//! The `Dep` column, and the rows that wait for one that is not run.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::{Omission, Row, id};

/// A list of ids and ranges, in the order of the rows. A range is the rows from one id to the other.
pub fn read(cell: &str, ids: &IndexSet<String>) -> Vec<String> {
    /// How far into a word the dash of a range is looked for.
    const MOST_DASHES: usize = 16;
    let place = |word: &str| ids.get_index_of(&id(word));
    let (mut awaited, mut unknown) = (vec![false; ids.len()], IndexSet::new());
    for item in cell.split([',', ';', '&', '+']) {
        let joined = ["–", "—", "…", "...", "..", " to ", " - "]
            .iter()
            .fold(item.to_owned(), |item, dash| item.replace(dash, "-"));
        let joined = joined.replace(" - ", "-");
        let words = if place(item).is_some() { vec![item] } else { joined.split_whitespace().collect() };
        for word in words {
            let mut dashes = word.match_indices('-').take(MOST_DASHES);
            let range = || dashes.find_map(|(at, _)| place(&word[..at]).zip(place(&word[at + 1..])));
            match place(word).map(|at| (at, at)).or_else(range) {
                Some((from, to)) => awaited[from.min(to)..=from.max(to)].fill(true),
                None if ["", "none", "n/a", "and", "task", "tasks"].contains(&&*id(word).to_lowercase()) => {}
                None => drop(unknown.insert(id(word))),
            }
        }
    }
    let known = ids.iter().zip(awaited).filter(|(_, is_awaited)| *is_awaited);
    known.map(|(id, _)| id.clone()).chain(unknown).collect()
}

/// Omits each open row that depends on an omitted one.
pub fn spread_omissions(rows: &mut [Row]) {
    let mut omitted: HashSet<String> = HashSet::new();
    loop {
        let before = omitted.len();
        for row in rows.iter_mut().filter(|row| !row.is_finished()) {
            if let Some(dep) = row.deps.iter().find(|dep| row.omission.is_none() && omitted.contains(*dep)) {
                let cause = format!("it depends on task {dep}, which is not run");
                row.omission = Some(Omission { cause, is_unclear: false });
            }
            // Work that is done lets its dependants go on, whatever became of its validation.
            omitted.extend((row.omission.is_some() && !row.done).then(|| row.id.clone()));
        }
        if omitted.len() == before {
            return;
        }
    }
}
