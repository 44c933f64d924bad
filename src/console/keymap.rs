//! `keys.yaml`: the operator's own keys, laid over the table of actions.

use std::path::PathBuf;

use super::actions::{Action, Binding, Scope, TABLE, Table, use_table};
use crate::formats::library::Library;
use crate::formats::source::{DOCUMENT, Source};
use crate::formats::yaml::{self, Node};
use crate::problem::{Problems, Result};

pub const FILE: &str = "keys.yaml";

/// Named keys that a text field needs for itself.
const EDITING: [&str; 8] = ["space", "enter", "backspace", "delete", "left", "right", "home", "end"];
const OTHERS: [&str; 8] = ["esc", "tab", "shift-tab", "up", "down", "pgup", "pgdn", "insert"];
/// A terminal sends these as tab, enter and esc.
const UNHEARD: [&str; 3] = ["ctrl-i", "ctrl-m", "ctrl-["];

/// The keys that a file gives to an action.
type Choice = (Action, Vec<&'static str>);

/// Puts the user's keys in use, and the project's over them. A file with a problem is left out whole.
pub fn load(library: &Library) -> Option<Problems> {
    let (mut chosen, mut problems) = (Vec::new(), Vec::new());
    for path in files(library).filter(|path| path.exists()) {
        match Source::read(&path, DOCUMENT).and_then(|source| parse(&source, &chosen)) {
            Ok(all) => chosen = all,
            Err(found) => problems.extend(found.0),
        }
    }
    use_table(rebound_table(&chosen));
    Problems::or(problems, ()).err()
}

/// The project's file is judged as the console reads it: over the user's.
pub fn check(source: &Source, library: &Library) -> Result<()> {
    let is_source = |path: &PathBuf| path.canonicalize().ok() == source.path.canonicalize().ok();
    let user = library.user.iter().map(|folder| folder.join(FILE)).find(|path| !is_source(path));
    let beneath = user.and_then(|path| parse(&Source::read(&path, DOCUMENT).ok()?, &[]).ok());
    parse(source, &beneath.unwrap_or_default()).map(drop)
}

fn files(library: &Library) -> impl Iterator<Item = PathBuf> {
    library.user.iter().chain([&library.project]).map(|folder| folder.join(FILE))
}

fn rows() -> impl Iterator<Item = &'static Binding> {
    TABLE.iter().flat_map(|(_, group)| *group)
}

/// The rows that the help lists, which are those that can be rebound.
fn listed() -> impl Iterator<Item = &'static Binding> {
    rows().filter(|row| !row.help.is_empty())
}

/// What is chosen once `source` lies over `beneath`.
fn parse(source: &Source, beneath: &[Choice]) -> Result<Vec<Choice>> {
    yaml::read(source, |root| {
        let read = |entry| Some((entry, choice(entry)?));
        let own: Vec<(Node, Choice)> = root.entries()?.into_iter().filter_map(read).collect();
        let all: Vec<Choice> = own.iter().map(|(_, choice)| choice).chain(beneath).cloned().collect();
        for (entry, (action, keys)) in &own {
            for (key, other) in keys.iter().filter_map(|key| Some((key, rival(*action, key, &all)?))) {
                let next = match listed().any(|row| row.action == other) {
                    true => format!("choose another key, or give `{}` a new one too", other.name()),
                    false => "choose another key".to_owned(),
                };
                entry.report(format!("`{key}` is also the key of `{}`", other.name()), next);
            }
        }
        Some(all)
    })
}

fn choice(entry: Node) -> Option<Choice> {
    let Some(row) = listed().find(|row| row.action.name() == entry.key()) else {
        let next = entry.suggest(entry.key(), listed().map(|row| row.action.name()));
        return entry.refuse(format!("unknown action `{}`", entry.key()), next);
    };
    let key = |node: Node| {
        let wanted = "a key such as `x`, `ctrl-x`, `f5` or `pgdn`, with punctuation in quotes";
        let key = node.parsed(wanted, |key| is_key(key).then_some(key))?;
        if types(key) && row.scopes.iter().any(|scope| scope.is_text_field()) {
            return node
                .refuse(format!("`{key}` is needed for typing there"), "use a key with `ctrl-` or `alt-`");
        }
        if key.parse::<u8>().is_ok() && row.scopes.contains(&Scope::Inbox) {
            return node.refuse(format!("`{key}` may answer a question"), "choose a key that is no digit");
        }
        // Keys are read once, and last as long as the console.
        Some(&*key.to_owned().leak())
    };
    if entry.list().len() == 0 {
        return entry.refuse(format!("`{}` has no key", entry.key()), "give it one, or remove the line");
    }
    Some((row.action, entry.list().filter_map(key).collect()))
}

/// Whether `key_name` ever spells a key so.
fn is_key(key: &str) -> bool {
    let after_ctrl = key.strip_prefix("ctrl-");
    let base = after_ctrl.unwrap_or(key);
    let base = base.strip_prefix("alt-").unwrap_or(base);
    let is_character = matches!(base.chars().collect::<Vec<_>>()[..], [character]
        if character > ' ' && !character.is_control() && (after_ctrl.is_none() || character.is_ascii_lowercase()));
    let is_named =
        EDITING.contains(&base) || OTHERS.contains(&base) || (1..=12).any(|n| base == format!("f{n}"));
    (is_character || is_named) && !UNHEARD.contains(&key)
}

fn types(key: &str) -> bool {
    key.chars().count() == 1 || EDITING.contains(&key)
}

/// Another action that has `key` in the same place. Those that share a key from the start take turns.
fn rival(action: Action, key: &str, chosen: &[Choice]) -> Option<Action> {
    let with_key = || rows().filter(|row| keys_of(row, chosen).contains(&key));
    let clash = |own: &Binding, other: &Binding| {
        other.action != action
            && own.scopes.iter().any(|scope| other.scopes.contains(scope))
            && !own.keys.iter().any(|key| other.keys.contains(key))
    };
    let own = || with_key().filter(|row| row.action == action);
    with_key().find(|other| own().any(|own| clash(own, other))).map(|other| other.action)
}

/// An action's unlisted rows follow its listed one, and keep the further keys that they have.
fn keys_of(row: &Binding, chosen: &[Choice]) -> Vec<&'static str> {
    let Some((_, new)) = chosen.iter().find(|(action, _)| *action == row.action) else {
        let is_chosen = |key: &&str| {
            let shares_scope = |other: &&Binding| other.scopes.iter().any(|scope| row.scopes.contains(scope));
            let is_near = |action: &Action| rows().filter(shares_scope).any(|other| other.action == *action);
            chosen.iter().any(|(action, keys)| keys.contains(key) && is_near(action))
        };
        return row.keys.iter().copied().filter(|key| !(row.action.gives_way() && is_chosen(key))).collect();
    };
    if !row.help.is_empty() {
        return new.clone();
    }
    let is_old = |key: &&str| listed().any(|listed| listed.action == row.action && listed.keys.contains(key));
    let is_field = row.scopes.iter().any(|scope| scope.is_text_field());
    let usable: Vec<&str> = new.iter().copied().filter(|key| !(is_field && types(key))).collect();
    if usable.is_empty() || !row.keys.iter().any(is_old) {
        return row.keys.to_vec();
    }
    usable.into_iter().chain(row.keys.iter().copied().filter(|key| !is_old(key))).collect()
}

fn rebound_table(chosen: &[Choice]) -> Table {
    if chosen.is_empty() {
        return TABLE;
    }
    let row = |row: &Binding| Binding { keys: keys_of(row, chosen).leak(), ..*row };
    let groups =
        TABLE.iter().map(|(heading, group)| (*heading, &*group.iter().map(row).collect::<Vec<_>>().leak()));
    groups.collect::<Vec<_>>().leak()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(text: &str) -> Vec<String> {
        let parsed = parse(&Source { path: FILE.into(), text: text.into() }, &[]);
        parsed.err().iter().flat_map(|found| &found.0).map(|problem| problem.headline()).collect()
    }

    #[test]
    fn a_file_that_uses_the_key_of_a_newer_action_keeps_it() {
        let chosen = parse(&Source { path: FILE.into(), text: "zoom: v\nstop: D\n".into() }, &[]).unwrap();
        let keys = |action| keys_of(rows().find(|row| row.action == action).unwrap(), &chosen);
        assert_eq!(
            [Action::Zoom, Action::Review, Action::CheckGates, Action::Task].map(keys),
            [&["v"][..], &[], &[], &["a"]]
        );
    }

    #[test]
    fn each_fault_is_named_with_its_line() {
        let found = problems("stpo: X\nzoom: x\nlaunch: s\nhelp: 1\nnew: []\nquit: ctrl-Q\n");
        let expected = [
            "keys.yaml:1: unknown action `stpo`",
            "keys.yaml:2: `x` is also the key of `stop`",
            "keys.yaml:3: `s` is needed for typing there",
            "keys.yaml:4: `1` may answer a question",
            "keys.yaml:5: `new` has no key",
            "keys.yaml:6: `quit` is `ctrl-Q`",
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn keys_can_be_swapped_and_every_default_can_be_written_out() {
        assert_eq!(problems("zoom: x\nstop: [z, f5]\n"), [""; 0]);
        let defaults: String =
            listed().map(|row| format!("{}: {:?}\n", row.action.name(), row.keys)).collect();
        assert_eq!(problems(&defaults), [""; 0]);
    }

    #[test]
    fn the_key_reference_is_up_to_date() {
        const MARKER: &str =
            "<!-- The rest is made from src/console/actions.rs: UPDATE_DOCS=1 cargo test key_reference -->\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
        let page = std::fs::read_to_string(path).unwrap();
        let mut fresh = format!("{}{MARKER}", page.split_once(MARKER).unwrap().0);
        for (heading, group) in TABLE {
            fresh += &format!("\n## {heading}\n\n| Keys | Action | Name |\n|---|---|---|\n");
            for row in group.iter().filter(|row| !row.help.is_empty()) {
                let keys = row.keys.join("` `").replace('|', r"\|");
                fresh += &format!("| `{keys}` | {} | `{}` |\n", row.help, row.action.name());
            }
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return std::fs::write(path, fresh).unwrap();
        }
        assert!(page == fresh, "docs/keys.md is out of date: run `UPDATE_DOCS=1 cargo test key_reference`");
    }
}
