//! A river's journal: its legs, and how near it is to each cord.

use std::collections::BTreeMap;

use super::{Entry, Group, Outline, Phrase};
use crate::console::glyphs;
use crate::console::theme::Role;
use crate::flows::river::JOURNAL;
use crate::flows::river::facts::{Cords, Leg};
use crate::store::view::View;

/// The most findings that a leg's bar shows.
const BAR: usize = 5;

pub fn outline(view: &View) -> Outline {
    let legs: BTreeMap<u32, &Leg> = view.facts_of::<Leg>().map(|leg| (leg.number, leg)).collect();
    let cords = view.facts_of::<Cords>().next_back();
    // Cords are told between legs, so the leg under way is not counted yet.
    let last = legs.keys().last().copied().unwrap_or(0);
    let cords = cords.map(|cords| Cords { legs: cords.legs.max(last), ..*cords });
    Outline {
        name: "Journal",
        record: Some(("Journal", JOURNAL)),
        is_table: false,
        groups: legs.into_values().map(|leg| group(view, leg)).collect(),
        standing: cords.as_ref().map(distances).unwrap_or_default(),
    }
}

fn group(view: &View, leg: &Leg) -> Group {
    let said = |text: &Option<String>| text.iter().map(|text| (Role::Text, text.clone())).collect::<Phrase>();
    let verdict = leg.sufficient.map(|enough| match enough {
        true => (Role::Success, "enough: ".to_owned()),
        false => (Role::Attention, "not enough: ".to_owned()),
    });
    let parts = [
        ("probe", vec![(Role::Text, leg.probe.clone())], leg.findings.clone()),
        ("judge", verdict.into_iter().chain(said(&leg.reason)).collect(), Vec::new()),
        ("steer", said(&leg.steer), Vec::new()),
        ("accept", vec![(Role::Muted, "the best answer so far".to_owned())], Vec::new()),
        ("writer", Vec::new(), Vec::new()),
    ];
    let entries = parts.into_iter().filter_map(|(name, text, points)| {
        let key = leg.key(name);
        let happened = view.steps.contains_key(&key) || (name != "accept" && !text.is_empty());
        happened.then(|| Entry { key, name: name.to_owned(), text, points, ..Entry::default() })
    });

    let mut heading = vec![(Role::Heading, format!("Leg {:<2} ", leg.number))];
    let found = leg.findings.len();
    if found > 0 || !leg.summary.is_empty() || leg.sufficient.is_some() {
        let role = if found > 0 { Role::Success } else { Role::Attention };
        heading.extend(glyphs::gauge(found, BAR, role));
        heading.extend([(role, format!(" {found} new  ")), (Role::Title, leg.summary.clone())]);
    }
    Group { heading, entries: entries.collect() }
}

fn distances(cords: &Cords) -> Phrase {
    let distance = |name: &str, used: u32, most: u32| {
        let role = if used.saturating_add(1) >= most && used > 0 { Role::Attention } else { Role::Accent };
        let cells = most.min(10) as usize;
        let gauge = glyphs::gauge(used as usize * cells / most.max(1) as usize, cells, role);
        [&[(Role::Muted, format!("{name} "))][..], &gauge, &[(role, format!(" {used}/{most}"))]].concat()
    };
    [
        distance("legs", cords.legs, cords.max_legs),
        distance("  nothing new", cords.empty_legs, cords.max_empty_legs),
    ]
    .concat()
}
