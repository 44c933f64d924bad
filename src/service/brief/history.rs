//! What the brief needs of a log and the view forgets. It grows only by a name for each change to review.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexMap;
use jiff::Timestamp;

use super::Entry;
use crate::flows::task::HAND_BACK;
use crate::store::event::{Event, FailureKind, Record, Usage};
use crate::store::fact::{Fact, GateState, Task, TaskState};
use crate::store::folder::{ACTIVITY, OUTPUT};
use crate::store::view::{Spend, View, is_under, owner, word};
use crate::text::{clock, counted, day_and_time, one_line};
use crate::workspace::OWN_BRANCHES;

const KEPT: usize = 100;
/// Of one verdict.
const MOST_FINDINGS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct History {
    pub(super) landed: Latest,
    pub(super) failed: Latest,
    pub(super) waits: Latest,
    /// Attempts that failed and were made again.
    pub(super) retries: usize,
    /// The tasks whose change has no decision yet, each with its worker's report.
    pub(super) unreviewed: HashMap<String, String>,
    spent: IndexMap<String, Spend>,
    /// By step, with the agent.
    spending: HashMap<String, (String, Spend)>,
    last_reset: HashMap<String, Timestamp>,
    /// The tasks that the operator has worked on, until they land.
    handed_back: HashSet<String>,
}

/// The last entries of a list, each with the key of its step or task.
#[derive(Clone, Debug, Default)]
pub(super) struct Latest {
    pub entries: VecDeque<(String, Entry)>,
    pub total: usize,
}

impl Latest {
    fn push(&mut self, key: &str, at: Timestamp, entry: Entry) {
        if self.entries.len() == KEPT {
            self.entries.pop_front();
        }
        self.entries.push_back((
            key.to_owned(),
            Entry { at: Some(at), subject: entry.subject.clone().or(Some(key.to_owned())), ..entry },
        ));
        self.total += 1;
    }

    fn mend(&mut self, key: &str) {
        self.entries
            .iter_mut()
            .filter(|(of, _)| is_under(of, key))
            .for_each(|(_, entry)| entry.mended = true);
    }
}

impl History {
    /// `view` is the one after `record`.
    pub fn learn(&mut self, record: &Record, view: &View) {
        let at = record.at;
        match &record.event {
            Event::Spending { key, usage } => {
                let spend = Spend { unpriced: false, ..Spend::of(usage) };
                self.spending.insert(key.clone(), (agent_of(view, key), spend));
            }
            Event::Rejected { key, usage, .. } => self.charge(view, key, usage),
            Event::Finished(finish) => {
                self.charge(view, &finish.key, &finish.usage);
                self.failed.mend(&finish.key);
            }
            Event::AttemptFailed { key, failure, usage, retry_at } => {
                self.charge(view, key, usage);
                match failure.kind {
                    FailureKind::Cancelled | FailureKind::UsageLimit | FailureKind::Dismissed => {}
                    _ if retry_at.is_some() => self.retries += 1,
                    _ => {
                        let step = view.steps.get(key);
                        let role = step.map_or("", |step| &step.role);
                        let calls = step.and_then(|step| step.call()).into_iter();
                        let agent = step
                            .and_then(|step| step.agent.as_ref())
                            .map(|agent| format!(" {role} on {agent}"));
                        let entry = Entry::new(&format!("{key}{}", agent.unwrap_or_default()))
                            .because(&format!("{}; next: {}", failure.cause, failure.next))
                            .see(
                                calls
                                    .flat_map(|call| [OUTPUT, ACTIVITY].map(|file| format!("{call}/{file}"))),
                            );
                        self.failed.push(key, at, entry);
                    }
                }
            }
            // What a killed runner's calls had reported stands.
            Event::Opened { .. } | Event::Closed { .. } => {
                self.spent = self.spend_by_agent(true);
                self.spending.clear();
            }
            Event::Parked { agent, until } => {
                // Steps that run side by side each report the same limit.
                let earlier = self.last_reset.insert(agent.clone(), *until);
                if earlier.is_none_or(|earlier| earlier <= at) {
                    let span = until.duration_since(at).round(jiff::Unit::Second).unwrap_or_default();
                    let detail =
                        format!("parked for {}, until {}", clock(span.unsigned_abs()), day_and_time(*until));
                    self.waits.push(
                        agent,
                        at,
                        Entry::new(&format!("{agent} reached a usage limit")).because(&detail),
                    );
                }
            }
            Event::Told { fact: Fact::Task(task), .. } => self.learn_of(task, at),
            Event::Answered(answer) if answer.choice == HAND_BACK => {
                let asked = view.questions.get(&answer.question);
                self.handed_back.extend(asked.map(|asked| owner(&asked.question.key).to_owned()));
            }
            Event::Reviewed(review) => {
                self.unreviewed.remove(&review.task);
                let landed = self.landed.entries.iter_mut().filter(|(task, _)| *task == review.task);
                landed.for_each(|(_, entry)| entry.review = Some(review.decision));
            }
            _ => {}
        }
    }

    pub(super) fn spend_by_agent(&self, calls_have_ended: bool) -> IndexMap<String, Spend> {
        let mut spent = self.spent.clone();
        for (agent, spend) in self.spending.values() {
            let unpriced = calls_have_ended && spend.known_usd.is_none() && spend.tokens > 0;
            spent.entry(agent.clone()).or_default().add(Spend { unpriced, ..*spend });
        }
        spent
    }

    fn charge(&mut self, view: &View, key: &str, usage: &Usage) {
        self.spending.remove(key);
        if let Some(agent) = view.steps.get(key).and_then(|step| step.agent.clone()) {
            self.spent.entry(agent).or_default().add(Spend::of(usage));
        }
    }

    fn learn_of(&mut self, task: &Task, at: Timestamp) {
        let logs =
            |state| task.gates.iter().filter(move |gate| gate.state == state).map(|gate| gate.log.clone());
        let report = task.proof.as_ref().and_then(|proof| proof.report.clone());
        let remarks = task.verdict.iter().flat_map(|verdict| &verdict.findings);
        let remarks: Vec<String> =
            remarks.take(MOST_FINDINGS).map(|finding| one_line(finding, 400)).collect();
        match task.state {
            TaskState::Landed => {
                if task.verdict.is_some() && task.commit.is_some() {
                    self.unreviewed
                        .insert(task.key.clone(), format!("{}/attempt-{}/report.md", task.key, task.attempt));
                }
                let (passed, warned) = (logs(GateState::Passed).count(), logs(GateState::Warned).count());
                let findings = task.findings().map(|check| format!("although {}", check.detail));
                let proof = [
                    task.commit.as_ref().map(|commit| format!("commit {commit:.10}")),
                    task.branch
                        .as_ref()
                        .filter(|branch| branch.starts_with(&format!("{OWN_BRANCHES}/")))
                        .map(|branch| format!("on {branch}")),
                    task.grade().map(word),
                    Some(if task.gates.is_empty() {
                        "no gates".to_owned()
                    } else {
                        format!("{} passed", counted(passed, "gate"))
                    }),
                    (warned > 0).then(|| format!("{warned} failed without blocking")),
                    task.verdict.as_ref().map(|verdict| format!("validator's score {}", verdict.score)),
                    match self.handed_back.remove(&task.key) {
                        true => Some("after you took it over".to_owned()),
                        false => (task.attempt > 1).then(|| format!("on attempt {}", task.attempt)),
                    },
                ];
                let entry = Entry::new(&task.title)
                    .because(&proof.into_iter().flatten().chain(findings).collect::<Vec<_>>().join(", "))
                    .see(task.diff.clone().into_iter().chain(report).chain(logs(GateState::Warned)));
                self.landed.push(
                    &task.key,
                    at,
                    Entry { commit: task.commit.clone(), proof: task.grade(), findings: remarks, ..entry },
                );
                self.failed.mend(&task.key);
            }
            TaskState::Done => {
                let entry = Entry::new(&task.title)
                    .because("no commit: the gates and the validator agree that it was done already");
                if task.attempt > 0 {
                    self.landed.push(
                        &task.key,
                        at,
                        entry.see([format!("{}/attempt-{}/report.md", task.key, task.attempt)]),
                    );
                }
                self.failed.mend(&task.key);
            }
            TaskState::Failed | TaskState::Skipped => {
                let what = match task.state {
                    TaskState::Failed => format!("{}, attempt {}", task.title, task.attempt),
                    _ => format!("{}, skipped", task.title),
                };
                let evidence = task
                    .failure_report
                    .iter()
                    .cloned()
                    .chain(logs(GateState::Failed))
                    .chain(task.findings().filter_map(|check| check.log.clone()))
                    .chain(task.diff.clone());
                let findings =
                    task.findings().map(|check| one_line(&check.detail, 400)).chain(remarks).collect();
                let subject = (task.attempt > 0).then(|| format!("{}/attempt-{}", task.key, task.attempt));
                let entry = Entry::new(&what).because(&task.detail).see(evidence);
                self.failed.push(&task.key, at, Entry { findings, subject, ..entry });
            }
            _ => {}
        }
    }
}

fn agent_of(view: &View, key: &str) -> String {
    view.steps.get(key).and_then(|step| step.agent.clone()).unwrap_or_default()
}
