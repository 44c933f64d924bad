//! One watched pane: reading it, acting on that, and recording what has changed.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::facts::{Pane, PaneState};
use super::redact::redact;
use crate::engine::{Ask, Interrupt, Scope};
use crate::stall::nudge::{Delivery, Typed, type_line};
use crate::stall::tmux::{Listed, Tmux};
use crate::stall::{Classifier, CpuMeter, Cue, Finding, Occupant, Reading, Sample};
use crate::store::artifacts::replace_file;
use crate::store::event::{Rung, Stall};
use crate::text::clip;

const PREVIEW_LINES: usize = 8;
const PREVIEW_WIDTH: usize = 160;
const PREVIEW_AGE: Duration = Duration::from_secs(60);
const SAVED_HISTORY: u32 = 2000;

/// The program that was seen at work in a pane, and what had started it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    agent: (i32, u64),
    parent: i32,
}

pub struct Watch<'a> {
    scope: &'a Scope,
    tmux: &'a Tmux,
    launched: &'a Listed,
    /// None without `--nudge`.
    nudge: Option<&'a str>,
    classifier: Classifier,
    cpu: CpuMeter,
    lineage: Option<Lineage>,
    /// At the sample before. None before the first.
    last_seen: Option<Option<Lineage>>,
    reading: Reading,
    /// Since the last progress.
    was_nudged: bool,
    typed: Option<Typed>,
    /// About this reading.
    was_asked: bool,
    question: Option<Ask<'static>>,
    pane: Pane,
    told_at: Duration,
}

impl<'a> Watch<'a> {
    pub fn new(
        scope: &'a Scope,
        tmux: &'a Tmux,
        launched: &'a Listed,
        nudge: &'a str,
        nudges: bool,
        stale_after: Option<Duration>,
        agents: &BTreeMap<String, Lineage>,
    ) -> Self {
        let (Listed { id, socket, name, .. }, settings) = (launched.clone(), &scope.run.settings.panes);
        let known =
            scope.recorded().fact(&fact_key(&id)).map(|pane| Pane { stall: None, question: None, ..pane });
        Self {
            scope,
            tmux,
            launched,
            nudge: nudges.then_some(nudge),
            classifier: Classifier::new(stale_after, &settings.keywords, nudge),
            cpu: CpuMeter::default(),
            lineage: agents.get(&id).copied(),
            last_seen: None,
            reading: Reading::Active,
            was_nudged: false,
            typed: None,
            was_asked: false,
            question: None,
            pane: known.unwrap_or(Pane { id, socket, name, since: Timestamp::now(), ..Pane::default() }),
            told_at: Duration::ZERO,
        }
    }

    pub fn is_open(&self) -> bool {
        self.pane.state != PaneState::Closed
    }

    pub fn lineage(&self) -> Option<(String, Lineage)> {
        Some((self.pane.id.clone(), self.lineage?))
    }

    pub fn question(&self) -> Option<String> {
        self.question.as_ref().map(|ask| ask.key.clone())
    }

    pub async fn look(&mut self, listed: &[Listed], now: Duration) -> Result<(), Interrupt> {
        let Listed { id, server, .. } = self.launched;
        let Some(listed) = listed.iter().find(|pane| pane.id == *id && pane.server == *server) else {
            return self.close("has gone", now);
        };
        // If it closed this instant, the next listing says so.
        let Some(screen) = self.tmux.capture(id, 0).await? else { return Ok(()) };
        let occupant = if listed.dead { Occupant::default() } else { Occupant::of(listed.pid, &screen) };
        let sample = Sample {
            text: &screen,
            worked_at: self.cpu.worked_at(occupant.cpu, now),
            at_shell: occupant.at_shell,
            is_orphaned: self.has_lost_agent(&occupant) || listed.dead,
        };
        let mut finding = self.classifier.observe(sample, now);
        finding.may_nudge &= !occupant.is_gateway && !self.scope.run.is_paused();
        (self.pane.name, self.pane.command) = (listed.name.clone(), listed.command.clone());
        self.take_in(&finding, &screen)?;
        // Once it asks or waits for something else, the line is no longer watchdeck's to send.
        if let Some(typed) = self.typed.take().filter(|_| finding.may_nudge || self.scope.run.is_paused()) {
            self.follow_nudge(typed.advance(self.tmux, &screen, finding.may_nudge, now).await?)?;
        }
        self.act(&finding, &screen, now).await?;
        self.handle_answer(now).await?;
        self.tell(now)
    }

    /// A program counts as the agent if it was there from the start or stays for two samples, unlike an `ls`.
    fn has_lost_agent(&mut self, occupant: &Occupant) -> bool {
        let seen = occupant.agent.map(|agent| Lineage { agent: agent.identity(), parent: agent.parent });
        let has_stayed = self.last_seen.replace(seen).is_none_or(|before| before == seen);
        match (self.lineage, seen) {
            (Some(known), Some(seen)) if known.agent == seen.agent => known.parent != seen.parent,
            (_, Some(seen)) if has_stayed => {
                self.lineage = Some(seen);
                false
            }
            (known, _) => known.is_some() && seen.is_none(),
        }
    }

    fn take_in(&mut self, finding: &Finding, screen: &str) -> Result<(), Interrupt> {
        let state = match finding.reading {
            Reading::Active | Reading::Quiet => PaneState::Active,
            Reading::Waiting(Cue::Offer) if self.was_nudged && self.pane.stall.is_some() => PaneState::Stale,
            Reading::Waiting(_) => PaneState::Waiting,
            Reading::Stale | Reading::Repeating => PaneState::Stale,
            Reading::Orphaned => PaneState::Orphaned,
        };
        let is_still_stale = state == PaneState::Stale && self.pane.state == state;
        if std::mem::replace(&mut self.reading, finding.reading) != finding.reading && !is_still_stale {
            self.drop_question()?;
            self.was_asked = false;
        }
        if finding.progressed {
            (self.pane.stall, self.was_nudged) = (None, false);
        }
        self.set_state(state, finding.reading.describe());
        if let Some(words) = &finding.burst {
            self.pane.burst = Some((Timestamp::now(), words.clone()));
        }
        let screen = redact(screen);
        let lines: Vec<&str> = screen.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(PREVIEW_LINES)..];
        self.pane.preview = last.iter().map(|line| clip(line, PREVIEW_WIDTH)).collect();
        Ok(())
    }

    async fn act(&mut self, finding: &Finding, screen: &str, now: Duration) -> Result<(), Interrupt> {
        match finding.reading {
            Reading::Waiting(Cue::Offer) if !self.was_nudged => {
                if self.nudge(finding, screen, now).await? {
                    self.drop_question()?;
                    self.set_rung(Rung::Nudge, finding, "nudged".to_owned());
                } else {
                    self.ask_once("offer", &["seen"]);
                }
            }
            Reading::Waiting(Cue::Question) => self.ask_once("question", &["seen"]),
            Reading::Waiting(Cue::Permission) => self.ask_once("permission", &["seen"]),
            Reading::Waiting(Cue::FullContext) => self.ask_once("context", &["seen"]),
            Reading::Orphaned => self.ask_once("orphaned", &["keep", "end"]),
            _ => self.climb(finding, screen, now).await?,
        }
        Ok(())
    }

    async fn climb(&mut self, finding: &Finding, screen: &str, now: Duration) -> Result<(), Interrupt> {
        // Only the operator ends a pane, so its ladder stops at the question.
        let Some(rung) = finding.climbed.filter(|rung| *rung != Rung::Exit) else { return Ok(()) };
        let deed = match rung {
            Rung::Nudge if self.was_nudged || self.nudge(finding, screen, now).await? => "nudged".to_owned(),
            Rung::Nudge => "not nudged".to_owned(),
            Rung::Checkpoint => {
                let name = format!("panes/{}.txt", self.number());
                let text = self.tmux.capture(&self.pane.id, SAVED_HISTORY).await?.unwrap_or_default();
                replace_file(&self.scope.run.folder.join(&name), redact(&text).as_bytes())?;
                format!("output saved in {name}")
            }
            Rung::Escalate | Rung::Exit => {
                self.was_asked = false;
                self.ask_once("stale", &["wait", "end"]);
                "asking you".to_owned()
            }
        };
        self.set_rung(rung, finding, deed);
        Ok(())
    }

    async fn nudge(&mut self, finding: &Finding, screen: &str, now: Duration) -> Result<bool, Interrupt> {
        let Some(text) = self.nudge.filter(|_| finding.may_nudge) else { return Ok(false) };
        self.was_nudged = self.typed.is_some()
            || self.follow_nudge(type_line(self.tmux, &self.pane.id, text, screen, now).await?)?;
        Ok(self.was_nudged)
    }

    /// Whether the nudge is sent, or may yet be.
    fn follow_nudge(&mut self, delivery: Delivery) -> Result<bool, Interrupt> {
        match delivery {
            Delivery::Sent => {}
            Delivery::Typed(typed) => self.typed = Some(typed),
            Delivery::Failed => {
                let name = &self.pane.name;
                self.scope
                    .show()
                    .notice(format!("Pane {name} did not take a nudge. Its text may sit there unsent."))?;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn ask_once(&mut self, reason: &str, choices: &'static [&'static str]) {
        if std::mem::replace(&mut self.was_asked, true) {
            return;
        }
        let Pane { id, name, detail, preview, .. } = &self.pane;
        let advice = match choices {
            [leave, end] => {
                format!("**{leave}** leaves it as it is. **{end}** closes the pane and what runs in it.")
            }
            _ => "Reply in the pane itself; this question then goes away. **seen** only dismisses it."
                .to_owned(),
        };
        self.question = Some(Ask {
            key: format!("pane-{}/{reason}-{}", self.number(), Timestamp::now().as_millisecond()),
            reason: format!("{reason}:{id}"),
            text: format!("Pane {name} {detail}\n\n    {}\n\n{advice}", preview.join("\n    ")),
            choices,
            ..Ask::default()
        });
    }

    /// After the sample, so that an answer about a pane that has moved on meanwhile is never acted on.
    async fn handle_answer(&mut self, now: Duration) -> Result<(), Interrupt> {
        let Some(ask) = self.question.clone() else { return Ok(()) };
        let Some(answer) = self.scope.questions().peek(ask).await? else { return Ok(()) };
        self.question = None;
        match answer.choice.as_str() {
            "end" => {
                self.tmux.end(&self.pane.id).await?;
                self.close("was ended by you", now)?;
            }
            "wait" => {
                self.classifier.restart(now);
                (self.pane.stall, self.was_nudged) = (None, false);
            }
            _ => {}
        }
        Ok(())
    }

    fn drop_question(&mut self) -> Result<(), Interrupt> {
        self.question.take().map_or(Ok(()), |ask| self.scope.questions().withdraw(&ask.key))
    }

    fn close(&mut self, detail: &str, now: Duration) -> Result<(), Interrupt> {
        self.drop_question()?;
        if self.is_open() {
            self.set_state(PaneState::Closed, detail);
        }
        self.pane.stall = None;
        self.tell(now)
    }

    fn set_state(&mut self, state: PaneState, detail: &str) {
        if self.pane.state != state {
            self.pane.since = Timestamp::now();
        }
        (self.pane.state, self.pane.detail) = (state, detail.to_owned());
    }

    fn set_rung(&mut self, rung: Rung, finding: &Finding, detail: String) {
        let since = Timestamp::now().checked_sub(finding.idle).unwrap_or_default();
        self.pane.stall = Some(Stall { rung, since, detail });
    }

    /// What changes all the time in a busy pane is worth a record only now and then, and in a still one never.
    fn tell(&mut self, now: Duration) -> Result<(), Interrupt> {
        self.pane.question = self.question();
        let is_due = self.pane.state == PaneState::Active && now >= self.told_at + PREVIEW_AGE;
        let is_told = self.scope.recorded().fact::<Pane>(&fact_key(&self.pane.id)).is_some_and(|told| {
            let Pane { preview, command, detail, .. } = self.pane.clone();
            let detail = if told.state == PaneState::Active { detail } else { told.detail.clone() };
            told == self.pane || !is_due && Pane { preview, command, detail, ..told } == self.pane
        });
        if is_told {
            return Ok(());
        }
        self.told_at = now;
        self.scope.show().fact(&fact_key(&self.pane.id), self.pane.clone())
    }

    fn number(&self) -> &str {
        self.pane.id.trim_start_matches('%')
    }
}

fn fact_key(id: &str) -> String {
    format!("pane-{}", id.trim_start_matches('%'))
}
