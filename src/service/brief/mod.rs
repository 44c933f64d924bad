//! The brief: what a run did, made from the log with no model.

mod answer;
mod history;
mod markdown;

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

pub use self::history::History;
use self::history::Latest;
use super::review::{left_undone, not_done_line, revert_commit};
use crate::engine::Digest;
use crate::flows;
use crate::problem::Result;
use crate::store::event::{Decision, Event, Isolation, Record, State};
use crate::store::fact::Grade;
use crate::store::folder::RunFolder;
use crate::store::format1::PATH_FIELDS;
use crate::store::run::Run;
use crate::store::view::{Asked, Spend, View, word};
use crate::text::{clock, count, counted, day_and_time, dollars, one_line};

/// How many of its last artifacts a run with no result yet shows.
const LAST_WRITTEN: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Brief {
    pub run: String,
    pub dir: PathBuf,
    pub kind: String,
    pub title: String,
    pub state: State,
    pub reason: Option<String>,
    pub isolation: Isolation,
    pub updated_at: Timestamp,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
    /// How the run stands, in a line.
    pub summary: String,
    /// Those with nothing in them are left out.
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Section {
    pub topic: Topic,
    pub entries: Vec<Entry>,
    /// How many earlier entries are only in the log.
    pub omitted: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    NeedsYou,
    Answer,
    Landed,
    Results,
    Failed,
    Panes,
    Waits,
    Cost,
    Notices,
}

/// Its texts are single inert lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Entry {
    pub at: Option<Timestamp>,
    pub text: String,
    pub detail: String,
    /// What the validator and the checks found, and what the worker left undone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
    /// The key of the question, task, attempt, step or file that it is about.
    #[serde(skip)]
    pub subject: Option<String>,
    /// Files, named from the run folder.
    pub evidence: Vec<String>,
    /// What the operator can type next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Grade>,
    /// What the operator has decided about a landed change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Decision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverted_in: Option<String>,
    /// A failure after which a later attempt succeeded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub mended: bool,
}

/// Follows a run's log for its brief.
pub struct BriefReader {
    pub run: Run,
    history: History,
}

impl BriefReader {
    pub fn of(folder: RunFolder) -> Self {
        Self { run: Run::unread(folder), history: History::default() }
    }

    /// Reads only what is new since the last call.
    pub fn read(&mut self) -> Result<Brief> {
        self.run.follow(|record, view| self.history.learn(record, view))?;
        Ok(Brief::of(&self.run.folder, &self.run.view, &self.history, self.run.open_questions()))
    }
}

/// For a runner to call with each new record. It rewrites `BRIEF.md` whenever the run comes to rest.
pub(super) fn rewriter(folder: &RunFolder) -> Result<impl FnMut(&Record, &View) + use<>> {
    let (mut history, folder, identity) = (History::default(), folder.clone(), folder.identity());
    Run::unread(folder.clone()).follow(|record, view| history.learn(record, view))?;
    Ok(move |record: &Record, view: &View| {
        history.learn(record, view);
        let is_at_rest = matches!(
            record.event,
            Event::Idle { .. } | Event::Sleeping { .. } | Event::Parked { .. } | Event::Asked(_)
        );
        if (is_at_rest || view.closed) && folder.identity() == identity {
            Brief::of(&folder, view, &history, view.open_questions()).write();
        }
    })
}

impl Brief {
    pub fn of<'a>(
        folder: &RunFolder,
        view: &View,
        history: &History,
        questions: impl Iterator<Item = &'a Asked>,
    ) -> Self {
        let digest = flows::find(&view.kind).map(|workflow| (workflow.digest)(view)).unwrap_or_default();
        let whole = |topic, entries| Section { topic, entries, omitted: 0 };
        let latest = |topic, latest: &Latest| Section {
            topic,
            entries: latest.entries.iter().map(|(_, entry)| entry.clone()).collect(),
            omitted: latest.total - latest.entries.len(),
        };
        let mut sections = vec![
            whole(Topic::NeedsYou, needs(&folder.id(), view, questions)),
            whole(Topic::Answer, answer::entry(folder, view, &digest).into_iter().collect()),
            latest(Topic::Landed, &history.landed),
            whole(Topic::Results, results(view, &digest)),
            latest(Topic::Failed, &history.failed),
            whole(Topic::Panes, digest.watched.iter().map(Entry::of_pair).collect()),
            latest(Topic::Waits, &history.waits),
            whole(Topic::Cost, cost(view, history)),
            whole(Topic::Notices, view.notices.iter().map(|notice| Entry::new(notice)).collect()),
        ];
        sections.retain(|section| !section.entries.is_empty());
        for entry in sections.iter_mut().flat_map(|section| &mut section.entries) {
            entry.evidence.retain(|name| folder.join(name).metadata().is_ok_and(|file| file.len() > 0));
            let review = entry.review.and(entry.subject.as_ref()).and_then(|task| view.reviews.get(task));
            entry.reverted_in = review.and_then(|review| revert_commit(folder, review));
            let report = entry
                .commit
                .as_ref()
                .and(entry.subject.as_ref())
                .and_then(|task| history.unreviewed.get(task));
            entry.findings.extend(
                report.and_then(|report| left_undone(folder, report)).map(|text| not_done_line(&text, 400)),
            );
        }
        Self {
            run: folder.id(),
            dir: folder.path().to_owned(),
            kind: view.kind.clone(),
            title: one_line(&view.title, 200),
            state: view.state,
            reason: view.reason.clone(),
            isolation: view.isolation,
            updated_at: view.updated_at,
            tokens: view.spend.tokens,
            cost_usd: view.spend.cost_usd(),
            summary: summary(view, history, digest.count),
            sections,
        }
    }
}

impl Section {
    pub fn heading(&self) -> String {
        let total = self.entries.len() + self.omitted;
        let shown =
            if self.omitted > 0 { format!(", the last {}", self.entries.len()) } else { String::new() };
        match self.topic {
            Topic::NeedsYou => "Needs you".to_owned(),
            Topic::Landed => format!("Landed ({total}{shown})"),
            Topic::Answer => "Answer".to_owned(),
            Topic::Results => "Results".to_owned(),
            Topic::Failed => format!("Failed ({total}{shown})"),
            Topic::Panes => "Panes".to_owned(),
            Topic::Waits => format!("Usage limits ({total}{shown})"),
            Topic::Cost => "Cost".to_owned(),
            Topic::Notices => "Notices".to_owned(),
        }
    }
}

impl Entry {
    fn new(text: &str) -> Self {
        Self { text: one_line(text, 400), ..Self::default() }
    }

    fn of_pair((text, detail): &(String, String)) -> Self {
        Self::new(text).because(detail)
    }

    fn because(self, detail: &str) -> Self {
        Self { detail: one_line(detail, 600), ..self }
    }

    fn see(self, files: impl IntoIterator<Item = String>) -> Self {
        Self { evidence: files.into_iter().collect(), ..self }
    }

    /// The text with its time, and with what became of it.
    pub fn headline(&self) -> String {
        let time = self.at.map_or(String::new(), |at| day_and_time(at) + " ");
        let reverted =
            self.reverted_in.as_ref().map(|commit| format!("; reverted in {commit:.10}")).unwrap_or_default();
        let review = self
            .review
            .map_or(String::new(), |decision| format!(" (your review: {}{reverted})", word(decision)));
        format!("{time}{}{}{review}", self.text, if self.mended { " (succeeded later)" } else { "" })
    }
}

fn summary(view: &View, history: &History, count: Option<String>) -> String {
    let (state, took) =
        (word(view.state), view.updated_at.duration_since(view.created_at).try_into().unwrap_or_default());
    let reason = view.reason.as_ref().filter(|reason| **reason != state);
    let date = TimeZone::system().to_datetime(view.updated_at).strftime("%a %-d %b %H:%M").to_string();
    let parts = [
        Some(view.workflow.clone()),
        Some(reason.map_or(state.clone(), |reason| format!("{state} ({reason})"))),
        (!history.unreviewed.is_empty())
            .then(|| format!("{} to review", counted(history.unreviewed.len(), "change"))),
        Some(format!("as of {date}, {} after its start", clock(took))),
        count,
        (history.retries > 0).then(|| format!("{} retried", counted(history.retries, "call"))),
        Some(format!("isolation {}", word(view.isolation))),
    ];
    one_line(&parts.into_iter().flatten().collect::<Vec<_>>().join(" · "), 400)
}

fn needs<'a>(run: &str, view: &View, questions: impl Iterator<Item = &'a Asked>) -> Vec<Entry> {
    if view.was_stopped() {
        return Vec::new();
    }
    let questions = questions.map(|Asked { question, .. }| Entry {
        command: Some(format!("watchdeck answer {run} {} {}", question.id, question.choices_to_type())),
        subject: Some(question.key.clone()),
        ..Entry::new(&format!("{} {}", question.id, question.headline()))
            .because(&question.text.split("\n\n").nth(1).unwrap_or_default().replace("**", ""))
            .see(question.evidence.iter().map(|file| file.name.clone()))
    });
    // The operator set that time.
    let is_on_time = view.state == State::Stopped && view.reason.as_deref() == Some("time_limit");
    let is_stuck = view.state == State::Paused || view.closed && view.state != State::Done && !is_on_time;
    let resume = is_stuck.then(|| {
        let standing = match view.state {
            State::Failed => "The run failed".to_owned(),
            State::Stopped | State::Interrupted => format!("The run was {}", word(view.state)),
            State::Paused => "The run is paused".to_owned(),
            _ => "The run goes on once it is answered and resumed".to_owned(),
        };
        let why = view.message.as_deref().unwrap_or_default().replace("\n  next:", "; next:");
        Entry { command: Some(format!("watchdeck resume {run}")), ..Entry::new(&standing).because(&why) }
    });
    questions.chain(resume).collect()
}

/// Where the workflow has got to in its own terms, and the files that it came to.
fn results(view: &View, digest: &Digest) -> Vec<Entry> {
    let mut files: Vec<String> =
        PATH_FIELDS.iter().filter_map(|field| view.result[field].as_str().map(str::to_owned)).collect();
    let heading = if files.is_empty() { "Last written" } else { "Read" };
    if files.is_empty() && flows::find(&view.kind).is_none_or(|workflow| !workflow.is_endless) {
        let written = view.artifacts.values().rev().filter(|artifact| artifact.author.is_some());
        files.extend(written.take(LAST_WRITTEN).map(|artifact| artifact.file.name.clone()));
    }
    digest
        .progress
        .iter()
        .map(Entry::of_pair)
        .chain(
            (!files.is_empty())
                .then(|| Entry { subject: files.first().cloned(), ..Entry::new(heading).see(files) }),
        )
        .collect()
}

fn cost(view: &View, history: &History) -> Vec<Entry> {
    let caps = [
        view.limits.tokens.filter(|cap| *cap > 0).map(|cap| format!("a budget of {} tokens", count(cap))),
        view.limits.usd.filter(|cap| *cap > 0.0).map(|cap| format!("a budget of {}", dollars(cap))),
        (view.spend.cache_read > 0)
            .then(|| format!("{} more read from caches", count(view.spend.cache_read))),
    ];
    let total =
        Entry::new(&spent(view.spend)).because(&caps.into_iter().flatten().collect::<Vec<_>>().join(", "));
    let mut agents = history.spend_by_agent(view.closed);
    if agents.len() == 1 {
        agents.clear();
    }
    let each = agents.iter().map(|(agent, spend)| Entry::new(&format!("{agent}: {}", spent(*spend))));
    [total].into_iter().chain(each).collect()
}

fn spent(spend: Spend) -> String {
    let cost = match (spend.known_usd, spend.unpriced) {
        (None, _) if spend.tokens == 0 => return "no tokens reported".to_owned(),
        (Some(usd), false) => dollars(usd),
        (Some(usd), true) if usd > 0.0 => format!("{} and more at an unknown price", dollars(usd)),
        _ => "cost unknown".to_owned(),
    };
    format!("{}{} tokens, {cost}", if spend.estimated { "~" } else { "" }, count(spend.tokens))
}
