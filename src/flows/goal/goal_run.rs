//! The stages of a goal run, from the pre-reads to each round's report.

use serde_json::{Value, json};

use super::facts::{Direction, WorkItem, WorkItems};
use super::replies::{DirectionReply, Epics, Items, MAX_ITEMS};
use super::stages::{self, Round};
use super::transcript::{Transcript, bullets};
use super::{Goal, Output, PreReads, pre_read};
use crate::engine::{Interrupt, Scope, Step};
use crate::formats::Access;
use crate::formats::workflow::INPUT;
use crate::store::event::PlannedStep;
use crate::text::one_line;

const DIRECTION: &str = "direction.md";
pub const REPORT: &str = "report.md";

pub struct GoalRun<'a> {
    pub(super) scope: &'a Scope,
    pub(super) goal: &'a Goal,
    pub(super) transcript: Transcript<'a>,
    /// The artifacts that every prompt holds: the goal, the pre-reads and, once settled, the direction.
    common_inputs: Vec<String>,
    /// The transcript as the writers read it, an artifact for each exchange, less the reports that were superseded.
    record: Vec<String>,
    /// What the work items so far have found, condensed whenever it grows too long.
    pub(super) results: Vec<String>,
}

impl<'a> GoalRun<'a> {
    pub fn new(scope: &'a Scope, goal: &'a Goal) -> Self {
        let (transcript, common_inputs) = (Transcript(scope), vec![INPUT.to_owned()]);
        Self { scope, goal, transcript, common_inputs, record: Vec::new(), results: Vec::new() }
    }

    pub async fn pre_read(&mut self) -> Result<(), Interrupt> {
        let has_any = match &self.goal.pre_reads {
            PreReads::None => false,
            PreReads::Given => true,
            PreReads::Offered(names) => pre_read::choose(self.scope, names).await?,
        };
        if has_any {
            self.common_inputs.push(pre_read::NAME.to_owned());
            self.transcript.note("pre-read", &self.scope.read(pre_read::NAME).await?).await?;
        }
        Ok(())
    }

    pub async fn direction(&mut self) -> Result<(), Interrupt> {
        let opening = format!("# Goal\n\n{}\n\n# Direction", self.scope.read(INPUT).await?.trim());
        self.transcript.note("direction/opening", &opening).await?;
        let view = async |chief: &PlannedStep| {
            self.write(Step { access: Access::Read, ..self.step(chief, "goal-view", &[], json!({})) }).await
        };
        self.record = self.transcript.side_by_side(&stages::views(&self.goal.company), "view", view).await?;

        let reply = async |chief: &PlannedStep| {
            self.write(self.step(chief, "goal-discuss", &self.record, json!({}))).await
        };
        let replies = self.transcript.side_by_side(&stages::replies(self.goal), "reply", reply).await?;
        self.record.extend(replies);

        let ceo = stages::direction_step(&self.goal.company);
        let step = self.step(&ceo, "goal-direction", &self.record, json!({}));
        let DirectionReply { refined_goal, objectives, metrics } =
            self.scope.verdict(step, DirectionReply::check).await?;
        let text = format!(
            "**Refined goal:** {}\n\n**Objectives**\n\n{}\n**Success metrics**\n\n{}",
            refined_goal.trim(),
            bullets(&objectives),
            bullets(&metrics)
        );
        self.scope.write("direction/text", DIRECTION, &text).await?;
        self.common_inputs.push(DIRECTION.to_owned());
        self.scope.show().fact("direction", Direction { refined_goal, objectives, metrics })?;
        self.transcript.exchange(&ceo, "direction", &text).await
    }

    pub async fn breakdown(&mut self, round: Round) -> Result<Vec<(PlannedStep, String)>, Interrupt> {
        self.record.extend(round.before().map(|before| before.name("feedback.md")));
        self.transcript.note(&round.name("opening"), &format!("# Round {}", round.0)).await?;
        let company = &self.goal.company;
        self.scope.show().stages([round.breakdown()])?;
        let step = self.step(&round.epics(), "goal-epics", &last_review(round), json!({ "round": round.0 }));
        let Epics { epics } = self.scope.verdict(step, Epics::check).await?;
        self.transcript.exchange(&round.epics(), "epics", &bullets(&epics)).await?;

        let team = company.0.iter().filter(|persona| !persona.is_chief());
        let names = team.clone().map(|one| one.name.clone()).collect();
        let team: Vec<Value> =
            team.map(|one| json!({ "name": one.name, "about": one_line(&one.text, 220) })).collect();
        let values = json!({ "round": round.0, "epics": epics, "team": team, "most": MAX_ITEMS });
        let step = self.step(&round.items(), "goal-items", &last_review(round), values);
        let step = Step { offered: Some(("/properties/items/items/properties/agent", names)), ..step };
        let Items { items } = self.scope.verdict(step, |items: &Items| items.check(company)).await?;
        let (mut work, mut told, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        for (number, item) in (1..).zip(items) {
            let persona = company.find(&item.agent).map_or(item.agent, |persona| persona.name.clone());
            let key = round.name(&format!("item-{number:02}"));
            lines.push(format!("`{key}`, **{persona}**: {}", item.description));
            work.push((stages::written(key.clone(), &persona), item.description.clone()));
            told.push(WorkItem { key, description: item.description, persona });
        }
        self.scope
            .edits()
            .follow_verdict(&round.items().key, work.iter().map(|(step, _)| step.key.as_str()))?;
        self.scope.show().stages(round.rest(work.iter().map(|(step, _)| step.clone()).collect(), company))?;
        self.scope.show().fact(&round.name("items"), WorkItems { round: round.0, items: told })?;
        let plan = format!("**Epics**\n\n{}\n**Work items**\n\n{}", bullets(&epics), bullets(&lines));
        self.scope.write(&round.name("plan"), &round.name("plan.md"), &plan).await?;
        self.record.push(round.name("plan.md"));
        self.transcript.exchange(&round.items(), "work items", &bullets(&lines)).await?;
        Ok(work)
    }

    pub async fn execute(&mut self, round: Round, items: &[(PlannedStep, String)]) -> Result<(), Interrupt> {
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

    pub async fn report(&self, round: Round) -> Result<(), Interrupt> {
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
        self.scope.write(&round.name("latest"), REPORT, &report).await?;
        self.scope.show().result(&round.name("result"), Output::after(round.0))
    }

    /// A step in its persona's voice, which reads the project context and then `more`.
    pub(super) fn step(
        &self,
        planned: &PlannedStep,
        template: &'static str,
        more: &[String],
        mut values: Value,
    ) -> Step {
        let PlannedStep { key, role, output, .. } = planned.clone();
        values["persona"] = json!(self.goal.company.find(&role));
        values["has_pre_reads"] = self.common_inputs.iter().any(|name| name == pre_read::NAME).into();
        let inputs = [&self.common_inputs, more].concat();
        Step {
            key,
            role,
            template,
            values,
            history: inputs.clone(),
            inputs,
            output,
            access: Access::None,
            cites: true,
            ..Step::default()
        }
    }

    /// Runs a free-text step. Gives its artifact's name and text, with any edit that the operator has kept.
    pub(super) async fn write(&self, step: Step) -> Result<(String, String), Interrupt> {
        let name = step.output.clone().unwrap_or_default();
        self.scope.agent(step).await?;
        let text = self.scope.read(&name).await?;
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
