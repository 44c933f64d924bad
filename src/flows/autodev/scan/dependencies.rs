//! Which plans wait for others, and why.

use std::collections::HashMap;

use super::{Entry, State, file_name, folder_of, join};
use crate::text::one_line;

const NOTHING: [&str; 7] = ["", "-", "—", "none", "nothing", "n/a", "no"];

#[derive(Clone, Copy)]
enum Obstacle {
    Unknown,
    /// With two of the plans that have the name.
    Ambiguous(usize, usize),
    Unfinished(usize),
}

/// For each entry, the reason if a dependency holds it.
pub fn holds(entries: &[Entry]) -> Vec<Option<String>> {
    let index = Index::of(entries);
    let obstacles: Vec<Vec<(&str, Obstacle)>> = entries.iter().map(|entry| index.obstacles(entry)).collect();
    let awaited = |&(_, obstacle): &(&str, Obstacle)| match obstacle {
        Obstacle::Unfinished(other) => Some(other),
        _ => None,
    };
    let edges: Vec<Vec<usize>> =
        obstacles.iter().map(|own| own.iter().filter_map(awaited).collect()).collect();
    let components = components(&edges);
    let reason = |(plan, own): (usize, &Vec<(&str, Obstacle)>)| {
        let in_cycle = |other: usize| components[other] == components[plan];
        // What will not pass by itself comes first.
        let (name, obstacle) =
            own.iter().min_by_key(|found| awaited(found).is_some_and(|other| !in_cycle(other)))?;
        let why = match *obstacle {
            Obstacle::Unknown => "is unknown: no plan has that id, slug or file name".to_owned(),
            Obstacle::Ambiguous(a, b) => {
                format!("is ambiguous: it names {} and {}", entries[a].file, entries[b].file)
            }
            Obstacle::Unfinished(other) if other == plan => "is this plan itself: a cycle".to_owned(),
            Obstacle::Unfinished(other) if in_cycle(other) => {
                "in turn waits for this plan: a cycle".to_owned()
            }
            Obstacle::Unfinished(other) => match &entries[other].state {
                State::Held(why) => format!("is not finished: {}", one_line(why, 80)),
                _ => "is not finished".to_owned(),
            },
        };
        Some(format!("it depends on `{}`, which {why}", one_line(name, 80)))
    };
    obstacles.iter().enumerate().map(reason).collect()
}

/// For each entry, the stamps of the finished plans that it depends on.
pub fn dependency_stamps(entries: &[Entry]) -> Vec<Vec<String>> {
    let index = Index::of(entries);
    let stamp = |(_, link): (&str, Link)| entries[link.ok()?].stamp.clone();
    entries.iter().map(|entry| index.links(entry).into_iter().filter_map(stamp).collect()).collect()
}

/// The finished plan that a dependency names, or what stands in the way.
type Link = Result<usize, Obstacle>;

/// What a plan that depends on a path or a name finds there.
struct Index<'a> {
    paths: HashMap<&'a str, Link>,
    names: HashMap<String, Link>,
}

impl<'a> Index<'a> {
    fn of(entries: &'a [Entry]) -> Self {
        let is_open = |plan: &usize| !matches!(entries[*plan].state, State::Finished(_) | State::Filed);
        let (mut paths, mut bearers) = (HashMap::new(), HashMap::<String, Vec<usize>>::new());
        for (plan, entry) in entries.iter().enumerate() {
            paths.insert(
                entry.file.as_str(),
                if is_open(&plan) { Err(Obstacle::Unfinished(plan)) } else { Ok(plan) },
            );
            let name = file_name(&entry.file);
            let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
            let folder = stem.eq_ignore_ascii_case("plan").then(|| file_name(folder_of(&entry.file)));
            for name in entry.names.iter().map(String::as_str).chain([name, stem]).chain(folder) {
                let plans = bearers.entry(name.trim().to_lowercase()).or_default();
                if plans.last() != Some(&plan) {
                    plans.push(plan);
                }
            }
        }
        // Which of several finished plans is meant holds nothing up.
        let link = |plans: Vec<usize>| {
            let Some(open) = plans.iter().copied().find(is_open) else { return Ok(plans[0]) };
            let other = plans.into_iter().find(|plan| *plan != open);
            Err(other.map_or(Obstacle::Unfinished(open), |other| Obstacle::Ambiguous(open, other)))
        };
        Self { paths, names: bearers.into_iter().map(|(name, plans)| (name, link(plans))).collect() }
    }

    fn obstacles(&self, entry: &'a Entry) -> Vec<(&'a str, Obstacle)> {
        self.links(entry).into_iter().filter_map(|(name, link)| Some((name, link.err()?))).collect()
    }

    fn links(&self, entry: &'a Entry) -> Vec<(&'a str, Link)> {
        let State::Ready { dependencies, prerequisites, .. } = &entry.state else { return Vec::new() };
        let find = |name: &str| {
            let path = name.trim_start_matches("./").trim_start_matches('/');
            let beside = join(folder_of(&entry.file), path);
            let by_path = self.paths.get(beside.as_str()).or_else(|| self.paths.get(path));
            // A path still names its plan once that has moved to a `done` folder.
            let own = match name.rsplit_once('/') {
                Some((folder, file)) if file.eq_ignore_ascii_case("plan.md") => file_name(folder),
                _ => file_name(name),
            };
            let by_name = || [name, own].into_iter().find_map(|name| self.names.get(&name.to_lowercase()));
            by_path.or_else(by_name).copied()
        };
        // A name may itself hold a comma, so a text is a list only if it names no plan.
        let links = |text: &'a String| {
            let is_one = self.names.contains_key(&text.to_lowercase()) || self.paths.contains_key(&**text);
            let names = if is_one { vec![&**text] } else { listed(text) };
            names.into_iter().filter_map(|name| match find(name).or_else(|| find(unlinked(name))) {
                Some(link) => Some((name, link)),
                None if NOTHING.contains(&&*name.to_lowercase()) => None,
                None => Some((name, Err(Obstacle::Unknown))),
            })
        };
        let known =
            prerequisites.iter().flat_map(links).filter(|(_, link)| !matches!(link, Err(Obstacle::Unknown)));
        dependencies.iter().flat_map(links).chain(known).collect()
    }
}

fn listed(text: &str) -> Vec<&str> {
    text.split([',', ';', '\n']).flat_map(|part| part.split(" and ")).map(str::trim).collect()
}

/// The name in `[[name]]`, `[text](name)`, `` `name` `` or `#name`.
fn unlinked(name: &str) -> &str {
    name.split_once("](").map_or(name, |(_, address)| address).trim_matches(['[', ']', ')', '`', '#'])
}

/// Gives plans the same number if each waits for the other (Kosaraju's method, with stacks of its own).
fn components(edges: &[Vec<usize>]) -> Vec<Option<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    let (mut seen, mut left) = (vec![false; edges.len()], Vec::new());
    for start in 0..edges.len() {
        let mut path = Vec::new();
        if !std::mem::replace(&mut seen[start], true) {
            path.push((start, edges[start].iter()));
        }
        while let Some((plan, onward)) = path.last_mut() {
            let Some(&next) = onward.next() else {
                left.push(*plan);
                path.pop();
                continue;
            };
            reversed[next].push(*plan);
            if !std::mem::replace(&mut seen[next], true) {
                path.push((next, edges[next].iter()));
            }
        }
    }
    let mut components = vec![None; edges.len()];
    for start in left.into_iter().rev() {
        let mut pending = vec![start];
        while let Some(plan) = pending.pop() {
            if components[plan].is_none() {
                components[plan] = Some(start);
                pending.extend(&reversed[plan]);
            }
        }
    }
    components
}
