//! The classifier and the ladder. It does no I/O: it is handed samples, and the time since watching began.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use super::cue::Cue;
use super::lines::{below_echo, gist, plain};
use crate::settings::Keywords;
use crate::store::event::Rung;

const LADDER: [Rung; 4] = [Rung::Nudge, Rung::Checkpoint, Rung::Escalate, Rung::Exit];
const BURST_WINDOW: Duration = Duration::from_secs(30);
const BURST_LINES: usize = 3;
/// Past this many, only the lines of the latest sample are remembered.
const REMEMBERED_LINES: usize = 4096;

#[derive(Clone, Copy, Debug, Default)]
pub struct Sample<'a> {
    /// A screen, or the end of a stream.
    pub text: &'a str,
    /// When its children last used CPU or its files last changed, if that is news.
    pub worked_at: Option<Duration>,
    /// A shell reads its keyboard.
    pub at_shell: bool,
    /// Its agent, or that one's parent, has gone.
    pub is_orphaned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Active,
    /// Silent, but at work.
    Quiet,
    Waiting(Cue),
    Stale,
    /// Stale, though it prints.
    Repeating,
    Orphaned,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub reading: Reading,
    /// Since the last progress.
    pub idle: Duration,
    /// The ladder was reset.
    pub progressed: bool,
    /// The rung that this sample reached. None is ever skipped.
    pub climbed: Option<Rung>,
    pub may_nudge: bool,
    /// Such as `3 × error`. It only informs.
    pub burst: Option<String>,
}

pub struct Classifier {
    /// None turns the ladder off.
    stale_after: Option<Duration>,
    keywords: Keywords,
    nudge: String,
    seen: HashSet<u64>,
    /// Of the latest sample.
    content: Option<u64>,
    is_repeating: bool,
    is_quiet: bool,
    progress_at: Duration,
    rungs_climbed: usize,
    hits: Vec<(Duration, &'static str)>,
    burst_at: Option<Duration>,
}

impl Reading {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Active => "",
            Self::Quiet => "is silent, but at work",
            Self::Waiting(cue) => cue.describe(),
            Self::Stale => "shows nothing new",
            Self::Repeating => "repeats itself",
            Self::Orphaned => "has lost its agent or its parent",
        }
    }
}

impl Classifier {
    /// The echo of `nudge` is never taken for progress.
    pub fn new(stale_after: Option<Duration>, keywords: &Keywords, nudge: &str) -> Self {
        Self {
            stale_after,
            keywords: keywords.clone(),
            nudge: nudge.to_owned(),
            seen: HashSet::new(),
            content: None,
            is_repeating: false,
            is_quiet: false,
            progress_at: Duration::ZERO,
            rungs_climbed: 0,
            hits: Vec::new(),
            burst_at: None,
        }
    }

    pub fn observe(&mut self, sample: Sample, now: Duration) -> Finding {
        let lines = plain(sample.text, &self.nudge);
        let gists: Vec<String> =
            lines.iter().map(|line| gist(line)).filter(|gist| !gist.is_empty()).collect();
        let new: Vec<&String> = gists.iter().filter(|gist| !self.seen.contains(&hash(gist))).collect();
        // What was there before watching began did not come in a burst.
        let burst = self.content.and_then(|_| self.burst(&new, now));
        self.remember(&gists);

        let is_new = !new.is_empty();
        let at_shell = sample.at_shell.then_some(Cue::Shell);
        let cue = at_shell.or_else(|| Cue::ending(&lines).filter(|_| !is_new));
        let cue = cue.filter(|cue| *cue != Cue::Offer || !self.is_answered(sample.text));
        let is_excused = sample.is_orphaned || matches!(cue, Some(Cue::RateLimit | Cue::Shell));
        let progress_at = if is_new || is_excused { Some(now) } else { sample.worked_at };
        let progress_at = progress_at.filter(|at| is_new || *at > self.progress_at);
        if let Some(at) = progress_at {
            self.restart(at);
            self.is_quiet = !is_new && !is_excused;
        }
        let reading = match cue {
            _ if sample.is_orphaned => Reading::Orphaned,
            Some(cue) => Reading::Waiting(cue),
            None if self.is_stale(now) && self.is_repeating => Reading::Repeating,
            None if self.is_stale(now) => Reading::Stale,
            None if self.is_quiet => Reading::Quiet,
            None => Reading::Active,
        };
        Finding {
            reading,
            idle: now.saturating_sub(self.progress_at),
            progressed: progress_at.is_some(),
            climbed: self.climb(now),
            may_nudge: !is_excused && !Cue::forbids_nudge(&lines),
            burst,
        }
    }

    /// Counts `at` as progress.
    pub fn restart(&mut self, at: Duration) {
        (self.progress_at, self.rungs_climbed, self.is_repeating) = (at, 0, false);
    }

    pub fn is_stale(&self, now: Duration) -> bool {
        self.stale_after.is_some_and(|span| now.saturating_sub(self.progress_at) >= span)
    }

    /// Whether an offer that is still on the screen was nudged, and the agent has gone on since.
    fn is_answered(&self, text: &str) -> bool {
        let below = below_echo(text, &self.nudge);
        below.iter().any(|line| !gist(line).is_empty()) && Cue::ending(&below) != Some(Cue::Offer)
    }

    fn climb(&mut self, now: Duration) -> Option<Rung> {
        let (span, rung) = (self.stale_after?, *LADDER.get(self.rungs_climbed)?);
        let is_due = now >= self.progress_at + span + span / 3 * self.rungs_climbed as u32;
        self.rungs_climbed += usize::from(is_due);
        is_due.then_some(rung)
    }

    fn remember(&mut self, gists: &[String]) {
        if self.seen.len() > REMEMBERED_LINES {
            self.seen.clear();
        }
        self.seen.extend(gists.iter().map(hash));
        let has_moved = self.content.replace(hash(gists)).is_some_and(|earlier| earlier != hash(gists));
        // A screen full of one line looks the same however often that is printed.
        let is_full = gists.last_chunk::<4>().is_some_and(|last| last.iter().all(|gist| *gist == last[0]));
        self.is_repeating |= has_moved || is_full;
    }

    fn burst(&mut self, new: &[&String], now: Duration) -> Option<String> {
        let is_recent = |at: Duration| now.saturating_sub(at) <= BURST_WINDOW;
        if self.burst_at.is_some_and(is_recent) {
            return None;
        }
        self.hits.retain(|(at, _)| is_recent(*at));
        let mut counts = Vec::new();
        for (kind, words) in self.keywords.lists() {
            let words: Vec<String> = words.iter().map(|word| gist(&word.to_lowercase())).collect();
            let hits = new.iter().filter(|line| words.iter().any(|word| has_word(line, word)));
            self.hits.extend(hits.map(|_| (now, kind)));
            let count = self.hits.iter().filter(|hit| hit.1 == kind).count();
            counts.extend((count > 0).then(|| format!("{count} × {kind}")));
        }
        (self.hits.len() >= BURST_LINES).then(|| {
            self.burst_at = Some(now);
            counts.join(", ")
        })
    }
}

fn has_word(line: &str, word: &str) -> bool {
    let is_apart = |c: Option<char>| c.is_none_or(|c| !c.is_ascii_alphanumeric());
    !word.is_empty()
        && line.match_indices(word).any(|(at, _)| {
            is_apart(line[..at].chars().next_back()) && is_apart(line[at + word.len()..].chars().next())
        })
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
