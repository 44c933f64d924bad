//! What the last lines of some output say that it waits for. In doubt, a question is a real one.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cue {
    Offer,
    Question,
    Permission,
    RateLimit,
    FullContext,
    Shell,
}

/// How many of the last lines can hold a cue.
const NEAR: usize = 3;
/// How far up a question still forbids a nudge: an unknown status bar may lie below it.
const FAR: usize = 12;

/// What agent programs draw below their last words.
const FOOTERS: &[&str] =
    &["for shortcuts", "context left", "shift+tab", "esc to cancel", "enter to confirm", "type your message"];
const PERMISSIONS: &[&str] = &[
    "y/n",
    "yes/no",
    "do you want to",
    "allow this",
    "allow once",
    "allow execution",
    "allow command",
    "approve?",
    "needs your permission",
    "requires approval",
    "password:",
    "password for",
    "passphrase",
    "press enter",
];
const RATE_LIMITS: &[&str] = &[
    "rate limit",
    "rate-limit",
    "rate_limit",
    "usage limit",
    "too many requests",
    "quota exceeded",
    "limit will reset",
];
/// With one of `SPENT`, these say that a subscription's allowance is used up.
const ALLOWANCES: &[&str] =
    &["hour", "5h ", "session", "daily", "week", "month", "usage", "spend", "opus", "sonnet", "reset"];
const SPENT: &[&str] = &["limit reached", "limit exceeded", "limit hit"];
const SPENT_YOUR: &[&str] = &["hit your", "reached your", "exceeded your", "exhausted your"];
const USED_UP: &[&str] = &["out of extra usage", "out of usage", "out of credits", "wait for limit to reset"];
/// The limit is only near.
const WARNINGS: &[&str] = &["approaching", "% of your", "close to your"];
const FULL_CONTEXTS: &[&str] = &[
    "prompt is too long",
    "context limit reached",
    "context window exceeded",
    "context window is full",
    "context length exceeded",
    "context_length_exceeded",
    "maximum context length",
    "out of context",
];
const OFFERS: &[&str] = &["shall i ", "should i ", "want me to ", "like me to ", "ready to ", "i can "];
const CARRYING_ON: &[&str] = &["continue", "proceed", "carry on", "keep going", "go on", "go ahead"];
const HARMLESS_ENDS: &[&str] =
    &["with the next", "to the next", "with the rest", "with the remaining", "if you"];
/// An offer beside one of these asks for consent.
const WEIGHTY: &[&str] = &[
    "delet",
    "drop",
    "remov",
    "overwrit",
    "force",
    "push",
    "deploy",
    "production",
    "destr",
    "wipe",
    "irrevers",
    "rm -",
];

impl Cue {
    /// `lines` are in lower case.
    pub(super) fn ending(lines: &[String]) -> Option<Self> {
        let near = last_words(lines, NEAR);
        let has_menu = last_words(lines, 2 * NEAR).iter().any(|line| is_menu_choice(line));
        match near.iter().find_map(|line| Self::of(line)) {
            _ if has_menu && near.iter().any(|line| has(line, USED_UP)) => Some(Self::RateLimit),
            _ if has_menu => Some(Self::Permission),
            // The agent is at work, so whatever it asked has been answered.
            _ if near.iter().any(|line| line.contains("esc to interrupt")) => None,
            Some(Self::Offer) if near.iter().any(|line| has(line, WEIGHTY)) => Some(Self::Question),
            // Hints, the input box and a status bar may lie below it.
            None if last_words(lines, FAR).iter().any(|line| is_usage_limit(line)) => Some(Self::RateLimit),
            cue => cue,
        }
    }

    /// Whether words typed now could be taken for the answer to something that only the operator may answer.
    pub(super) fn forbids_nudge(lines: &[String]) -> bool {
        let is_for_operator = |line: &&str| {
            is_menu_choice(line) || matches!(Self::of(line), Some(Self::Question | Self::Permission))
        };
        Self::ending(lines).is_some_and(|cue| cue != Self::Offer)
            || last_words(lines, FAR).iter().any(is_for_operator)
    }

    fn of(line: &str) -> Option<Self> {
        let asks = line.contains("? ") || line.trim_end_matches(['*', '"', ')', '`']).ends_with(['?', '？']);
        [
            (has(line, PERMISSIONS), Self::Permission),
            (is_usage_limit(line), Self::RateLimit),
            (is_offer(line), Self::Offer),
            (asks, Self::Question),
            (has(line, RATE_LIMITS) && !has(line, WARNINGS), Self::RateLimit),
            (has(line, FULL_CONTEXTS), Self::FullContext),
        ]
        .into_iter()
        .find_map(|(holds, cue)| holds.then_some(cue))
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Offer => "offers to carry on",
            Self::Question => "asks a question",
            Self::Permission => "asks for permission",
            Self::RateLimit => "waits out a rate limit",
            Self::FullContext => "has used up its context",
            Self::Shell => "is at a shell prompt",
        }
    }
}

/// The last first.
fn last_words(lines: &[String], count: usize) -> Vec<&str> {
    let says_something =
        |line: &&str| line.contains(char::is_alphanumeric) && (!has(line, FOOTERS) || is_usage_limit(line));
    lines.iter().rev().map(String::as_str).filter(says_something).take(count).collect()
}

fn has(line: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| line.contains(phrase))
}

/// `you've hit your weekly limit · resets 3pm`, or `5-hour limit reached`.
fn is_usage_limit(line: &str) -> bool {
    has(line, USED_UP)
        || has(line, SPENT) && has(line, ALLOWANCES) && !line.contains("context")
        || has(line, SPENT_YOUR) && has(line, &["limit", "quota", "capacity"])
}

/// `❯ 1. yes`, with the cursor on it.
fn is_menu_choice(line: &str) -> bool {
    let choice = line.strip_prefix(['❯', '›', '●', '>']).and_then(|rest| rest.trim_start().split_once(". "));
    choice.is_some_and(|(number, _)| number.parse::<u8>().is_ok())
}

/// An offer to do some particular thing, or one thing or another, is a real question.
fn is_offer(line: &str) -> bool {
    let offered = OFFERS.iter().filter_map(|offer| line.split_once(offer));
    let mut ends = offered.filter(|(before, _)| !before.contains('?')).filter_map(|(_, deed)| {
        CARRYING_ON.iter().find_map(|verb| deed.strip_prefix(verb)).map(str::trim_start)
    });
    let is_harmless = |end: &str| {
        !end.contains(char::is_alphanumeric) || HARMLESS_ENDS.iter().any(|start| end.starts_with(start))
    };
    !line.contains(" or ") && line.matches('?').count() <= 1 && ends.any(is_harmless)
}
