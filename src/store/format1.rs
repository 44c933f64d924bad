//! The names of particular workflows' fields that format 1 fixed, and that scripts still read.

use std::collections::BTreeMap;

use serde::Serializer;

/// The fields of a run's `result` that name a file.
pub const PATH_FIELDS: [&str; 4] = ["final", "journalPath", "report", "transcript"];

/// Every `limited` event has these two, if only as null.
pub(super) fn with_all_counts<S: Serializer>(
    counts: &BTreeMap<String, Option<u32>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let absent = ["max_legs", "max_ticks"].into_iter().filter(|name| !counts.contains_key(*name));
    let given = counts.iter().map(|(name, most)| (name.as_str(), *most));
    serializer.collect_map(given.chain(absent.map(|name| (name, None))))
}
