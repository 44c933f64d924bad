//! The course of a goal run, from the pre-reads to each round's report.

use serde_json::{Value, json};

use super::replies::{Epics, Items, MAX_ITEMS, Settled};
use super::stages::{self, Round};
use super::transcript::{self, Transcript, bullets};
use super::{Goal, PreReads, pre_read};
use crate::engine::{Context, Flow, Step};
use crate::formats::Access;
use crate::formats::workflow::INPUT;
use crate::store::event::PlannedStep;
use crate::store::fact::{Direction, Fact, WorkItem};
use crate::text::one_line;

const DIRECTION: &str = "direction.md";
const REPORT: &str = "report.md";

pub struct Meeting<'a> {
    pub(super) ctx: &'a Context,
    pub(super) goal: &'a Goal,
    pub(super) transcript: Transcript<'a>,
    /// The artifacts that every prompt holds: the goal, the pre-reads and, once settled, the direction.
    briefing: Vec<String>,
    /// The transcript as the writers read it, an artifact for each exchange, less the reports that were superseded.
    record: Vec<String>,
    /// What the work items so far have found, condensed whenever it grows too long.
    results: Vec<String>,
}

impl<'a> Meeting<'a> {
    pub fn new(ctx: &'a Context, goal: &'a Goal) -> Self {
        let (transcript, briefing) = (Transcript(ctx), vec![INPUT.to_owned()]);
        Self { ctx, goal, transcript, briefing, record: Vec::new(), results: Vec::new() }
    }

    pub async fn run(mut self) -> Flow {
        self.ctx.report("opened", json!({ "report": null, "transcript": transcript::NAME, "rounds": 0 }))?;
        self.pre_read().await?;
        self.direction().await?;
        let mut round = Round(1);
        loop {
            self.transcript.note(&round.name("opening"), &format!("# Round {}", round.0)).await?;
            let items = self.breakdown(round).await?;
            self.execute(round, &items).await?;
            self.report(round).await?;
            if self.review(round).await? {
                return Ok(());
            }
            self.record.push(round.name("feedback.md"));
            round = Round(round.0 + 1);
        }
    }

    async fn pre_read(&mut self) -> Flow {
        let has_any = match &self.goal.pre_reads {
            PreReads::None => false,
            PreReads::Given => true,
            PreReads::Offered(names) => pre_read::choose(self.ctx, names).await?,
        };
        if has_any {
            self.briefing.push(pre_read::NAME.to_owned());
            self.transcript.note("pre-read", &self.ctx.read(pre_read::NAME).await?).await?;
        }
        Ok(())
    }

    async fn direction(&mut self) -> Flow {
        let opening = format!("# Goal\n\n{}\n\n# Direction", self.ctx.read(INPUT).await?.trim());
        self.transcript.note("direction/opening", &opening).await?;
        let view = async |chief: &PlannedStep| {
            self.write(Step { access: Access::Read, ..self.step(chief, "goal-view", &[], json!({})) }).await
        };
        self.record = self.transcript.side_by_side(&stages::views(&self.goal.company), "view", view).await?;

        let ceo = stages::settle();
        let step = self.step(&ceo, "goal-direction", &self.record, json!({}));
        let Settled { refined_goal, objectives, metrics } = self.ctx.verdict(step, Settled::check).await?;
        let text = format!(
            "**Refined goal:** {}\n\n**Objectives**\n\n{}\n**Success metrics**\n\n{}",
            refined_goal.trim(),
            bullets(&objectives),
            bullets(&metrics)
        );
        self.ctx.write("direction/text", DIRECTION, &text).await?;
        self.briefing.push(DIRECTION.to_owned());
        self.ctx.tell("direction", Fact::Direction(Direction { refined_goal, objectives, metrics }))?;
        self.transcript.exchange(&ceo, "direction", &text).await
    }

    async fn breakdown(&mut self, round: Round) -> Flow<Vec<(PlannedStep, String)>> {
        let company = &self.goal.company;
        self.ctx.plan([round.breakdown()])?;
        let step = self.step(&round.epics(), "goal-epics", &last_review(round), json!({ "round": round.0 }));
        let Epics { epics } = self.ctx.verdict(step, Epics::check).await?;
        self.transcript.exchange(&round.epics(), "epics", &bullets(&epics)).await?;

        let team = company.0.iter().filter(|persona| !persona.is_chief());
        let names = team.clone().map(|one| one.name.clone()).collect();
        let team: Vec<Value> =
            team.map(|one| json!({ "name": one.name, "about": one_line(&one.text, 220) })).collect();
        let values = json!({ "round": round.0, "epics": epics, "team": team, "most": MAX_ITEMS });
        let step = self.step(&round.items(), "goal-items", &last_review(round), values);
        let step = Step { offered: Some(("/properties/items/items/properties/agent", names)), ..step };
        let Items { items } = self.ctx.verdict(step, |items: &Items| items.check(company)).await?;
        let (mut work, mut told, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        for (number, item) in (1..).zip(items) {
            let persona = company.find(&item.agent).map_or(item.agent, |persona| persona.name.clone());
            let key = round.name(&format!("item-{number:02}"));
            lines.push(format!("`{key}`, **{persona}**: {}", item.description));
            work.push((stages::written(key.clone(), &persona), item.description.clone()));
            told.push(WorkItem { key, description: item.description, persona });
        }
        self.ctx.follow_verdict(&round.items().key, work.iter().map(|(step, _)| step.key.as_str()))?;
        self.ctx.plan(round.rest(work.iter().map(|(step, _)| step.clone()).collect(), company))?;
        self.ctx.tell(&round.name("items"), Fact::WorkItems { round: round.0, items: told })?;
        let plan = format!("**Epics**\n\n{}\n**Work items**\n\n{}", bullets(&epics), bullets(&lines));
        self.ctx.write(&round.name("plan"), &round.name("plan.md"), &plan).await?;
        self.record.push(round.name("plan.md"));
        self.transcript.exchange(&round.items(), "work items", &bullets(&lines)).await?;
        Ok(work)
    }

    async fn execute(&mut self, round: Round, items: &[(PlannedStep, String)]) -> Flow {
        for (worker, task) in items {
            self.results = self.fit(worker, self.results.clone()).await?;
            let feedback = Vec::from_iter(round.before().map(|before| before.name("feedback.md")));
            let values =
                json!({ "task": task.trim(), "round": round.0, "has_results": !self.results.is_empty() });
            let step = self.step(worker, "goal-work", &[&self.results[..], &feedback].concat(), values);
            let (name, said) = self.write(Step { access: Access::Read, web: true, ..step }).await?;
            self.transcript.exchange(worker, &one_line(task, 160), &said).await?;
            self.results.push(name.clone());
            self.record.push(name);
        }
        Ok(())
    }

    async fn report(&self, round: Round) -> Flow {
        let record = self.fit(&round.draft(), self.record.clone()).await?;
        // Whole, even where the record holds them condensed.
        let last = last_review(round).into_iter().filter(|name| !record.contains(name));
        let mut inputs: Vec<String> = record.iter().cloned().chain(last).collect();
        let values =
            json!({ "round": round.0, "outline": self.goal.outline, "condensed": record != self.record });
        let (draft, said) =
            self.write(self.step(&round.draft(), "goal-draft", &inputs, values.clone())).await?;
        self.transcript.exchange(&round.draft(), "draft report", &said).await?;

        inputs.push(draft);
        let (_, report) = self.write(self.step(&round.report(), "goal-report", &inputs, values)).await?;
        self.transcript.exchange(&round.report(), "report", &report).await?;
        self.ctx.write(&round.name("latest"), REPORT, &report).await?;
        let result = json!({ "report": REPORT, "transcript": transcript::NAME, "rounds": round.0 });
        self.ctx.report(&round.name("result"), result)
    }

    /// A step in its persona's voice, which reads the briefing and then `more`.
    pub(super) fn step(
        &self,
        planned: &PlannedStep,
        template: &'static str,
        more: &[String],
        mut values: Value,
    ) -> Step {
        let PlannedStep { key, role, output } = planned.clone();
        values["persona"] = json!(self.goal.company.find(&role));
        values["has_pre_reads"] = self.briefing.iter().any(|name| name == pre_read::NAME).into();
        let inputs = [&self.briefing, more].concat();
        Step { key, role, template, values, inputs, output, access: Access::None, ..Step::default() }
    }

    /// Runs a free-text step. Gives its artifact's name and text, with any edit that the operator has kept.
    pub(super) async fn write(&self, step: Step) -> Flow<(String, String)> {
        let name = self.ctx.step(step).await?.artifact.unwrap_or_default();
        let text = self.ctx.read(&name).await?;
        Ok((name, text))
    }
}

/// The report that was sent back before `round`, and why.
fn last_review(round: Round) -> Vec<String> {
    round
        .before()
        .into_iter()
        .flat_map(|before| ["report.md", "feedback.md"].map(|file| before.name(file)))
        .collect()
}
