//! The settings that hold one value: how each is read and how it is shown.

use std::time::Duration;

use humantime::format_duration;

use super::github::LANDS;
use super::{Phone, Remote, Sandbox, Settings, StaleMinutes, WorktreeSetup, parse_duration, parse_tokens};
use crate::formats::yaml::Node;

pub struct Key {
    pub name: &'static str,
    pub read: fn(Node<'_>, &mut Settings) -> Option<()>,
    pub show: fn(&Settings) -> String,
}

/// A key is named after its field of [`Settings`].
macro_rules! key {
    ($field:ident $(in $($group:ident).+)?, $read:expr, $show:expr) => {
        Key {
            name: stringify!($field),
            read: |node, settings| Some(node).and_then($read).map(|value| settings$($(.$group)+)?.$field = value),
            show: |settings| Some(&settings$($(.$group)+)?.$field).map($show).unwrap_or_default(),
        }
    };
}

pub const KEYS: &[Key] = &[
    key!(runs_dir, |node| node.text().map(Into::into), |path| path.display().to_string()),
    key!(max_parallel, |node| node.whole(1..=10_000).map(|n| n as usize), ToString::to_string),
    key!(retries, |node| node.whole(0..=1_000), ToString::to_string),
    key!(retry_delay, duration, |delay| format_duration(*delay).to_string()),
    key!(step_timeout, time_limit, |limit| format_duration(*limit).to_string()),
    key!(stale_minutes, StaleMinutes::read, StaleMinutes::summary),
    Key {
        name: "panes",
        read: |node, settings| settings.panes.overlay(node),
        show: |settings| settings.panes.summary(),
    },
    key!(sandbox, |node| node.choice(SANDBOXES), |sandbox| name_in(SANDBOXES, sandbox).to_owned()),
    key!(worktree, WorktreeSetup::read, WorktreeSetup::summary),
    key!(protected, globs, |globs| format!("[{}]", globs.join(", "))),
    Key {
        name: "proof",
        read: |node, settings| settings.proof.overlay(node),
        show: |settings| settings.proof.summary(),
    },
    Key {
        name: "commit",
        read: |node, settings| settings.commit.overlay(node),
        show: |settings| settings.commit.summary(),
    },
    key!(land, |node| node.choice(LANDS), |land| name_in(LANDS, land).to_owned()),
    Key {
        name: "github",
        read: |node, settings| settings.github.overlay(node),
        show: |settings| settings.github.summary(),
    },
    key!(phone, |node| unless_off(node, Phone::read), |phone| phone
        .as_ref()
        .map_or("off".to_owned(), Phone::summary)),
    key!(remote, |node| unless_off(node, Remote::read), |remote| remote
        .as_ref()
        .map_or("off".to_owned(), Remote::summary)),
    key!(notify, program, |words| words.first().map_or("none", String::as_str).to_owned()),
    key!(ascii, Node::flag, ToString::to_string),
    key!(theme, |node| node.text().map(Into::into), Clone::clone),
];

pub const HEARTBEAT_KEYS: &[Key] = &[
    key!(interval in autodev.heartbeat, duration, |interval| format_duration(*interval).to_string()),
    key!(max_workers in autodev.heartbeat, |node| node.whole(1..=10_000), ToString::to_string),
    key!(max_entities in autodev.heartbeat, |node| node.whole(1..=10_000), ToString::to_string),
    key!(max_ticks in autodev.heartbeat, |node| node.whole(0..=u32::MAX), ToString::to_string),
    key!(budget_tokens in autodev.heartbeat, tokens, ToString::to_string),
    key!(stack in autodev.heartbeat, |node| node.text().map(Into::into), Clone::clone),
    key!(profile in autodev.heartbeat, |node| node.text().map(Into::into), Clone::clone),
    key!(circuit_breaker_threshold in autodev.heartbeat, |node| node.whole(1..=10_000), ToString::to_string),
];

const SANDBOXES: &[(&str, Sandbox)] =
    &[("auto", Sandbox::Auto), ("required", Sandbox::Required), ("off", Sandbox::Off)];

/// The word that a settings file uses for `value`.
pub fn name_in<T: PartialEq>(choices: &[(&'static str, T)], value: &T) -> &'static str {
    choices.iter().find(|(_, choice)| choice == value).map_or("", |(name, _)| name)
}

pub fn duration(node: Node<'_>) -> Option<Duration> {
    let next = "write a number and its unit, as in `30s`";
    parse_duration(node.text()?).map_err(|cause| node.report(format!("`{}`: {cause}", node.key()), next)).ok()
}

fn tokens(node: Node<'_>) -> Option<u64> {
    node.parsed("a number of tokens such as 12000, 50k or 1.5M", |text| parse_tokens(text).ok())
}

pub fn globs(node: Node<'_>) -> Option<Vec<String>> {
    let glob = |item: Node<'_>| {
        item.parsed("a glob such as `db/**`", |text| globset::Glob::new(text).ok().map(|_| text.to_owned()))
    };
    Some(node.list().filter_map(glob).collect())
}

/// `off` lets a project turn off the user's.
fn unless_off<T>(node: Node<'_>, read: fn(Node<'_>) -> Option<T>) -> Option<Option<T>> {
    if matches!(node.as_text(), Some("off" | "false")) { Some(None) } else { read(node).map(Some) }
}

/// An empty list lets a project turn off the user's.
fn program(node: Node<'_>) -> Option<Vec<String>> {
    Some(if node.list().next().is_none() { Vec::new() } else { super::agent::command(node) })
}

fn time_limit(node: Node<'_>) -> Option<Duration> {
    match duration(node)? {
        Duration::ZERO => {
            node.refuse(format!("a `{}` of 0 leaves no time", node.key()), "raise it, as in `2h`")
        }
        limit => Some(limit),
    }
}
