//! The parts of a leg, and the two cords.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::facts::{Cords, Leg};
use super::journal::{JournalFile, NAME as JOURNAL};
use super::replies::{Judged, Output, OutputKind, ProbeKind, Probed, Steered};
use super::{DEFAULT_MAX_LEGS, MAX_LEGS, evidence};
use crate::engine::{Ask, Interrupt, Scope, Step};
use crate::flows::task::{Choices, TaskConfig, TaskRunner};
use crate::formats::journal::Journal;
use crate::formats::workflow::INPUT;
use crate::formats::{Access, journal};
use crate::store::event::{PlannedStep, STOP, Stage};
use crate::store::view::word;
use crate::text::{counted, one_line};
use crate::workspace::checkout_top;

const MAX_EMPTY_LEGS: u32 = 2;
/// What `continue` grants at the cap.
const MORE_LEGS: u32 = 5;
const WRITER: &str = "writer";

pub struct Legs<'a> {
    scope: &'a Scope,
    journal_file: JournalFile<'a>,
    /// With `--spike` from the start, else from the first spike that the steer asks for.
    spike_runner: Option<TaskRunner<'a>>,
    /// Every probe gets a worktree.
    always_spikes: bool,
    /// The last leg, also one from before this run. Its number is 0 if there is none.
    leg: Leg,
    /// The stage that the next one follows.
    stage: Option<String>,
    empty_legs: u32,
    /// The cap that `continue` has granted.
    granted: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Cord {
    #[serde(rename = "cord:leg-cap")]
    LegCap,
    #[serde(rename = "cord:diminishing")]
    Diminishing,
}

pub enum Decision {
    /// With the operator's own next probe, if they gave one.
    Continue(Option<String>),
    Accept,
}

impl<'a> Legs<'a> {
    pub async fn open(
        scope: &'a Scope,
        outside: Option<PathBuf>,
        spike_runner: Option<TaskRunner<'a>>,
    ) -> Result<Self, Interrupt> {
        let journal_file = JournalFile::new(scope, outside);
        let mut river = Self {
            scope,
            journal_file,
            always_spikes: spike_runner.is_some(),
            spike_runner,
            leg: Leg::default(),
            stage: None,
            empty_legs: 0,
            granted: 0,
        };
        scope.edits().keep_finished_steps().await?;
        river.catch_up().await?;
        river.report("opened", json!({ "outcome": null })).map(|()| river)
    }

    /// Takes in the legs that the journal had before this run.
    async fn catch_up(&mut self) -> Result<(), Interrupt> {
        let read = async || {
            let told = |journal::Leg { number, summary, probe, findings, sufficient, steer }| Leg {
                number,
                summary,
                probe,
                findings,
                sufficient,
                steer,
                reason: None,
            };
            Ok(Journal::parse(&self.journal_file.current("earlier").await?)?
                .legs
                .into_iter()
                .map(told)
                .collect())
        };
        let earlier: Vec<Leg> = self.scope.effect("earlier", read).await?;
        for (index, leg) in earlier.into_iter().enumerate() {
            self.scope.show().fact(&format!("earlier/{index}"), leg.clone())?;
            self.leg = Leg { number: leg.number.max(self.leg.number), ..leg };
        }
        Ok(())
    }

    pub async fn probe(&mut self, probe: String) -> Result<Probed, Interrupt> {
        // Someone may have added legs to the journal while this run waited.
        let key = self.key("next");
        let next = async || {
            Ok(self.journal_file.index(&key).await?.last_number().max(self.leg.number).saturating_add(1))
        };
        let number = self.scope.effect(&key, next).await?;
        self.leg = Leg { number, probe, ..Leg::default() };
        self.plan(&["probe", "judge"])?;
        self.tell("started")?;

        let kind = ProbeKind::of(&self.leg.probe);
        if kind == ProbeKind::Spike && self.spike_runner.is_none() {
            self.prepare_spikes().await?;
        }
        let runner = self.spike_runner.as_ref().filter(|_| self.always_spikes || kind == ProbeKind::Spike);
        let values = json!({ "probe": self.leg.probe, "kind": kind, "spike": runner.is_some() });
        let access = if self.scope.run.is_sandboxed() { Access::Run } else { Access::Read };
        let step = Step { access, ..self.step("probe", "river-probe", values).await? };
        let probe = async |step| self.scope.verdict(step, |_: &Probed| Ok(())).await;
        match runner {
            Some(runner) => {
                let in_worktree =
                    async |worktree| probe(Step { access: Access::Write, worktree, ..step }).await;
                runner.in_scratch_worktree(&self.key("probe"), in_worktree).await
            }
            None => probe(step).await,
        }
    }

    /// Unless the operator has asked for spikes, they need the sandbox.
    async fn prepare_spikes(&mut self) -> Result<(), Interrupt> {
        let (scope, run) = (self.scope, &self.scope.run);
        let load = async || match run.is_sandboxed() {
            true => Ok(TaskConfig::load(&run.project, &run.settings, Choices::default())
                .await
                .map_err(|why| why.0[0].headline())),
            false => Ok(Err("there is no sandbox, and the river was started without --spike".to_owned())),
        };
        match scope.effect(&self.key("spike"), load).await? {
            Ok(config) => self.spike_runner = Some(TaskRunner::open(scope, &config).await?),
            Err(cause) => scope.show().notice(format!("A spike gets no worktree, since {cause}."))?,
        }
        Ok(())
    }

    /// Appends those of the findings that are new.
    pub async fn add_to_journal(&mut self, probed: Probed) -> Result<(), Interrupt> {
        let key = self.key("findings");
        let sift = async || {
            let time = Timestamp::now().strftime("%Y-%m-%dT%H:%MZ").to_string();
            Ok((self.journal_file.index(&key).await?.new_among(&probed.findings), time))
        };
        let (findings, time): (Vec<String>, String) = self.scope.effect(&key, sift).await?;
        let entry = journal::findings(self.leg.number, &probed.summary, &time, &self.leg.probe, &findings);
        self.journal_file.append(&self.key("journal-findings"), &entry).await?;

        self.empty_legs = if findings.is_empty() { self.empty_legs + 1 } else { 0 };
        (self.leg.summary, self.leg.findings) = (one_line(&probed.summary, 200), findings);
        self.tell("probed")
    }

    /// The verdict, if the findings are sufficient.
    pub async fn judge(&mut self) -> Result<Option<Judged>, Interrupt> {
        let step = self.step("judge", "river-judge", json!({ "accepted": false })).await?;
        let judged: Judged = self.scope.verdict(step, |_| Ok(())).await?;
        let (sufficient, reason) = (judged.sufficient, judged.reason.clone());
        self.journal_file.append(&self.key("journal-sufficiency"), &journal::sufficiency(sufficient)).await?;
        (self.leg.sufficient, self.leg.reason) = (Some(sufficient), Some(reason));
        self.tell("judged")?;
        Ok(sufficient.then_some(judged))
    }

    /// The next probe: the operator's, else the journal's last steer, else a new one. The first is the goal.
    pub async fn steer(&mut self, note: Option<String>) -> Result<String, Interrupt> {
        if self.leg.number == 0 {
            return self.scope.effect("goal", async || self.scope.read(INPUT).await).await;
        }
        let probe = match (note, self.leg.steer.clone()) {
            (Some(note), _) => note,
            (None, Some(written)) => return Ok(written),
            (None, None) => {
                self.plan(&["steer"])?;
                let run = &self.scope.run;
                let may_spike =
                    self.always_spikes || run.is_sandboxed() && checkout_top(&run.project).is_some();
                let kinds = [ProbeKind::Research, ProbeKind::Design]
                    .into_iter()
                    .chain(may_spike.then_some(ProbeKind::Spike));
                let values = json!({ "reason": self.leg.reason, "may_spike": may_spike, "runs_commands": run.is_sandboxed() });
                let offered = Some(("/properties/kind", kinds.map(word).collect()));
                let step = Step { offered, ..self.step("steer", "river-steer", values).await? };
                self.scope.verdict(step, Steered::check).await?.labelled()
            }
        };
        self.journal_file.append(&self.key("journal-steer"), &journal::steer(&probe)).await?;
        self.leg.steer = Some(probe.clone());
        self.tell("steered").map(|()| probe)
    }

    /// Asks the operator if a cord has fired.
    pub async fn check_cords(&mut self) -> Result<Decision, Interrupt> {
        let legs = self.leg.number;
        let max_legs: u32 = self.scope.effect(&self.key("cap"), async || Ok(self.max_legs())).await?;
        let cords = Cords { legs, max_legs, empty_legs: self.empty_legs, max_empty_legs: MAX_EMPTY_LEGS };
        self.scope.show().fact(&self.key("cords"), cords)?;
        let (cord, headline, more) = match () {
            () if legs >= max_legs => (
                Cord::LegCap,
                format!("{} used, and no answer yet", counted(legs as usize, "leg")),
                " for five more legs",
            ),
            () if self.empty_legs >= MAX_EMPTY_LEGS => {
                (Cord::Diminishing, "2 legs with nothing new".to_owned(), "")
            }
            () => return Ok(Decision::Continue(None)),
        };

        self.report("escalated", json!({ "outcome": "escalated", "reason": cord }))?;
        let reason = self
            .leg
            .reason
            .as_ref()
            .map_or(String::new(), |reason| format!("The judge: {}\n\n", one_line(reason, 600)));
        let ask = Ask {
            key: self.key("cord"),
            reason: word(cord),
            text: format!(
                "{headline}\n\n{reason}**continue**{more}, with your note as the next probe, or **accept** the best answer so far."
            ),
            choices: &["continue", "accept", STOP],
            evidence: vec![JOURNAL.to_owned()],
            ..Ask::default()
        };
        let answer =
            self.scope.questions().ask_unless(ask, || cord == Cord::LegCap && self.max_legs() > legs).await?;
        self.report("going-on", json!({ "outcome": null }))?;
        if answer.as_ref().is_some_and(|answer| answer.choice == "accept") {
            return Ok(Decision::Accept);
        }
        if answer.is_some() && cord == Cord::LegCap {
            self.granted = legs.saturating_add(MORE_LEGS);
        }
        self.empty_legs = 0;
        let max_legs = self.scope.effect(&self.key("new-cap"), async || Ok(self.max_legs())).await?;
        self.scope.show().fact(&self.key("cords-reset"), Cords { max_legs, empty_legs: 0, ..cords })?;
        Ok(Decision::Continue(answer.and_then(|answer| answer.note)))
    }

    pub async fn accept(&mut self) -> Result<super::Output, Interrupt> {
        self.plan(&["accept"])?;
        let step = self.step("accept", "river-judge", json!({ "accepted": true })).await?;
        let judged = self.scope.verdict(step, |_: &Judged| Ok(())).await?;
        self.conclude(judged, true).await
    }

    async fn write(&mut self, judged: &Judged, accepted: bool) -> Result<Output, Interrupt> {
        self.plan(&[WRITER])?;
        let (roles, draft) = (&self.scope.run.settings.roles, self.key("output.md"));
        let values = json!({ "kind": judged.kind, "reason": judged.reason, "accepted": accepted });
        let step = Step {
            agent: roles.get(WRITER).or(roles.get("judge")).cloned(),
            output: Some(draft.clone()),
            ..self.step(WRITER, "river-write", values).await?
        };
        self.scope.agent(step).await?;
        Ok(Output { kind: judged.kind, content: self.scope.read(&draft).await?.trim().to_owned() })
    }

    pub async fn conclude(&mut self, mut judged: Judged, accepted: bool) -> Result<super::Output, Interrupt> {
        let output = match judged.output.take().filter(|output| !output.content.trim().is_empty()) {
            Some(output) => output,
            None => self.write(&judged, accepted).await?,
        };
        let content = output.content.trim();
        let (file, text) = match output.kind {
            OutputKind::Answer => ("answer.md", format!("{content}\n")),
            OutputKind::Plan => ("plan.md", format!("---\nstatus: draft\n---\n\n{content}\n")),
        };
        self.scope.write("output", file, &text).await?;
        let (journal, legs) = (self.journal_file.path(), self.leg.number);
        Ok(super::Output { outcome: "sufficient", output, accepted, file, journal, legs })
    }

    fn max_legs(&self) -> u32 {
        self.scope.recorded().limit(MAX_LEGS).unwrap_or(DEFAULT_MAX_LEGS).max(self.granted)
    }

    fn key(&self, part: &str) -> String {
        self.leg.key(part)
    }

    async fn step(&self, part: &str, template: &'static str, mut values: Value) -> Result<Step, Interrupt> {
        values["leg"] = self.leg.number.into();
        let (key, role) = (self.key(part), role_of(part));
        let inputs = vec![INPUT.to_owned(), evidence::for_step(self.scope, &key).await?.to_owned()];
        Ok(Step {
            key,
            role,
            template,
            values,
            history: inputs.clone(),
            inputs,
            access: Access::None,
            cites: true,
            ..Step::default()
        })
    }

    /// Adds steps to this leg's stage.
    fn plan(&mut self, parts: &[&str]) -> Result<(), Interrupt> {
        let id = format!("leg-{}", self.leg.number);
        let steps: Vec<PlannedStep> = parts
            .iter()
            .map(|part| PlannedStep { key: self.key(part), role: role_of(part), output: None, label: None })
            .collect();
        if self.stage.as_ref() == Some(&id) {
            return steps.into_iter().try_for_each(|step| self.scope.show().step(&self.key("probe"), step));
        }
        let after = self.stage.replace(id.clone()).into_iter().collect();
        self.scope.show().stages([Stage {
            id,
            label: format!("leg {}", self.leg.number),
            section: None,
            after,
            lanes: vec![steps],
        }])
    }

    fn tell(&self, moment: &str) -> Result<(), Interrupt> {
        self.scope.show().fact(&self.key(moment), self.leg.clone())
    }

    fn report(&self, moment: &str, mut result: Value) -> Result<(), Interrupt> {
        result["journalPath"] = self.journal_file.path().into();
        result["legs"] = self.leg.number.into();
        self.scope.show().result(&self.key(moment), result)
    }
}

fn role_of(part: &str) -> String {
    if part == "accept" { "judge" } else { part }.to_owned()
}
