//! The loop itself, with its two cords.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::DEFAULT_MAX_LEGS;
use super::journal::{Logbook, NAME as JOURNAL};
use super::replies::{Judged, Output, OutputKind, Probed, Steered};
use crate::engine::{Ask, Context, Flow, Step};
use crate::flows::task::Workshop;
use crate::formats::workflow::INPUT;
use crate::formats::{Access, journal};
use crate::store::event::{PlannedStep, STOP, Stage};
use crate::store::fact::{Cords, Fact, Leg};
use crate::store::view::word;
use crate::text::{counted, one_line};

const MAX_EMPTY_LEGS: u32 = 2;
/// What `continue` grants at the cap.
const MORE_LEGS: u32 = 5;

pub struct Course<'a> {
    ctx: &'a Context,
    logbook: Logbook<'a>,
    spikes: Option<Workshop<'a>>,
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

enum Onward {
    /// With the operator's own next probe, if they gave one.
    Continue(Option<String>),
    Accept,
}

impl<'a> Course<'a> {
    pub fn new(ctx: &'a Context, outside: Option<&'a Path>, spikes: Option<Workshop<'a>>) -> Self {
        Self {
            ctx,
            logbook: Logbook { ctx, outside },
            spikes,
            leg: Leg::default(),
            stage: None,
            empty_legs: 0,
            granted: 0,
        }
    }

    pub async fn run(mut self) -> Flow {
        self.ctx.let_finished_steps_stand().await?;
        self.catch_up().await?;
        self.report("opened", json!({ "outcome": null }))?;
        loop {
            let probe = match self.cords().await? {
                Onward::Accept => return self.accept().await,
                Onward::Continue(note) => self.steer(note).await?,
            };
            self.probe(probe).await?;
            if let Some(output) = self.judge().await? {
                return self.conclude(&output, false).await;
            }
        }
    }

    /// Takes in the legs that the journal had before this run.
    async fn catch_up(&mut self) -> Flow {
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
            Ok(self.logbook.current("earlier").await?.legs.into_iter().map(told).collect())
        };
        let earlier: Vec<Leg> = self.ctx.action("earlier", read).await?;
        for (index, leg) in earlier.into_iter().enumerate() {
            self.ctx.tell(&format!("earlier/{index}"), Fact::Leg(leg.clone()))?;
            self.leg = Leg { number: leg.number.max(self.leg.number), ..leg };
        }
        Ok(())
    }

    async fn probe(&mut self, probe: String) -> Flow {
        // Someone may have added legs to the journal while this run waited.
        let key = self.key("next");
        let next = async || {
            Ok(self.logbook.current(&key).await?.last_number().max(self.leg.number).saturating_add(1))
        };
        let number = self.ctx.action(&key, next).await?;
        self.leg = Leg { number, probe, ..Leg::default() };
        self.plan(&["probe", "judge"])?;
        self.tell("started")?;

        let step = Step {
            access: Access::Read,
            ..self.step(
                "probe",
                "river-probe",
                json!({ "probe": self.leg.probe, "spike": self.spikes.is_some() }),
            )
        };
        let probe = async |step| self.ctx.verdict(step, |_: &Probed| Ok(())).await;
        let probed = match &self.spikes {
            Some(shop) => {
                shop.spike(&self.key("probe"), async |folder| {
                    probe(Step { access: Access::Write, workdir: Some(folder), ..step }).await
                })
                .await?
            }
            None => probe(step).await?,
        };
        let key = self.key("findings");
        let sift = async || {
            let time = Timestamp::now().strftime("%Y-%m-%dT%H:%MZ").to_string();
            Ok((self.logbook.current(&key).await?.new_among(&probed.findings), time))
        };
        let (findings, time): (Vec<String>, String) = self.ctx.action(&key, sift).await?;
        let entry = journal::findings(number, &probed.summary, &time, &self.leg.probe, &findings);
        self.logbook.append(&self.key("journal-findings"), &entry).await?;

        self.empty_legs = if findings.is_empty() { self.empty_legs + 1 } else { 0 };
        (self.leg.summary, self.leg.findings) = (one_line(&probed.summary, 200), findings);
        self.tell("probed")
    }

    /// The output, if the findings are sufficient.
    async fn judge(&mut self) -> Flow<Option<Output>> {
        let step = self.step("judge", "river-judge", json!({ "accepted": false }));
        let Judged { sufficient, reason, output } =
            self.ctx.verdict(step, |judged: &Judged| judged.check(false)).await?;
        self.logbook.append(&self.key("journal-sufficiency"), &journal::sufficiency(sufficient)).await?;
        (self.leg.sufficient, self.leg.reason) = (Some(sufficient), Some(reason));
        self.tell("judged")?;
        Ok(output.filter(|_| sufficient))
    }

    /// The next probe: the operator's, else the journal's last steer, else a new one. The first is the goal.
    async fn steer(&mut self, note: Option<String>) -> Flow<String> {
        if self.leg.number == 0 {
            return self.ctx.action("goal", async || self.ctx.read(INPUT).await).await;
        }
        let probe = match (note, self.leg.steer.clone()) {
            (Some(note), _) => note,
            (None, Some(written)) => return Ok(written),
            (None, None) => {
                self.plan(&["steer"])?;
                let step = self.step("steer", "river-steer", json!({ "reason": self.leg.reason }));
                self.ctx.verdict(step, Steered::check).await?.next_probe
            }
        };
        self.logbook.append(&self.key("journal-steer"), &journal::steer(&probe)).await?;
        self.leg.steer = Some(probe.clone());
        self.tell("steered").map(|()| probe)
    }

    /// Asks the operator if a cord has fired.
    async fn cords(&mut self) -> Flow<Onward> {
        let legs = self.leg.number;
        let max_legs: u32 = self.ctx.action(&self.key("cap"), async || Ok(self.max_legs())).await?;
        let cords = Cords { legs, max_legs, empty_legs: self.empty_legs, max_empty_legs: MAX_EMPTY_LEGS };
        self.ctx.tell(&self.key("cords"), Fact::Cords(cords))?;
        let (cord, headline, more) = match () {
            () if legs >= max_legs => (
                Cord::LegCap,
                format!("{} used, and no answer yet", counted(legs as usize, "leg")),
                " for five more legs",
            ),
            () if self.empty_legs >= MAX_EMPTY_LEGS => {
                (Cord::Diminishing, "2 legs with nothing new".to_owned(), "")
            }
            () => return Ok(Onward::Continue(None)),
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
        let answer = self.ctx.ask_unless(ask, || cord == Cord::LegCap && self.max_legs() > legs).await?;
        self.report("going-on", json!({ "outcome": null }))?;
        if answer.as_ref().is_some_and(|answer| answer.choice == "accept") {
            return Ok(Onward::Accept);
        }
        if answer.is_some() && cord == Cord::LegCap {
            self.granted = legs.saturating_add(MORE_LEGS);
        }
        self.empty_legs = 0;
        let max_legs = self.ctx.action(&self.key("new-cap"), async || Ok(self.max_legs())).await?;
        self.ctx.tell(&self.key("cords-reset"), Fact::Cords(Cords { max_legs, empty_legs: 0, ..cords }))?;
        Ok(Onward::Continue(answer.and_then(|answer| answer.note)))
    }

    async fn accept(&mut self) -> Flow {
        self.plan(&["accept"])?;
        let step = self.step("accept", "river-judge", json!({ "accepted": true }));
        let judged: Judged = self.ctx.verdict(step, |judged: &Judged| judged.check(true)).await?;
        self.conclude(&judged.output.expect("the check demands an output"), true).await
    }

    async fn conclude(&self, output: &Output, accepted: bool) -> Flow {
        let content = output.content.trim();
        let (name, text) = match output.kind {
            OutputKind::Answer => ("answer.md", format!("{content}\n")),
            OutputKind::Plan => ("plan.md", format!("---\nstatus: draft\n---\n\n{content}\n")),
        };
        self.ctx.write("output", name, &text).await?;
        self.report(
            "sufficient",
            json!({ "outcome": "sufficient", "output": output, "accepted": accepted, "final": name }),
        )
    }

    fn max_legs(&self) -> u32 {
        self.ctx.limits().max_legs.unwrap_or(DEFAULT_MAX_LEGS).max(self.granted)
    }

    fn key(&self, part: &str) -> String {
        format!("leg-{}/{part}", self.leg.number)
    }

    fn step(&self, part: &str, template: &'static str, mut values: Value) -> Step {
        values["leg"] = self.leg.number.into();
        let (key, role, inputs) = (self.key(part), role_of(part), vec![INPUT.to_owned(), JOURNAL.to_owned()]);
        Step { key, role, template, values, inputs, access: Access::None, ..Step::default() }
    }

    /// Adds steps to this leg's stage.
    fn plan(&mut self, parts: &[&str]) -> Flow {
        let id = format!("leg-{}", self.leg.number);
        let steps: Vec<PlannedStep> = parts
            .iter()
            .map(|part| PlannedStep { key: self.key(part), role: role_of(part), output: None })
            .collect();
        if self.stage.as_ref() == Some(&id) {
            return steps.into_iter().try_for_each(|step| self.ctx.plan_more(&self.key("probe"), step));
        }
        let after = self.stage.replace(id.clone()).into_iter().collect();
        self.ctx.plan([Stage {
            id,
            label: format!("leg {}", self.leg.number),
            section: None,
            after,
            lanes: vec![steps],
        }])
    }

    fn tell(&self, moment: &str) -> Flow {
        self.ctx.tell(&self.key(moment), Fact::Leg(self.leg.clone()))
    }

    fn report(&self, moment: &str, mut result: Value) -> Flow {
        result["journalPath"] = self.logbook.outside.map_or(JOURNAL.into(), Path::to_string_lossy).into();
        result["legs"] = self.leg.number.into();
        self.ctx.report(&self.key(moment), result)
    }
}

fn role_of(part: &str) -> String {
    if part == "accept" { "judge" } else { part }.to_owned()
}
