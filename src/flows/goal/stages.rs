//! Who speaks when, under which key and into which file.

use super::Goal;
use crate::formats::persona::{CEO, Company, Persona};
use crate::store::event::{PlannedStep, Stage};

pub const JUNIOR_WRITER: &str = "JuniorReportWriter";

/// A step that replies with JSON, and so has no file of its own.
fn structured(key: String, role: &str) -> PlannedStep {
    PlannedStep { key, role: role.to_owned(), output: None, label: None }
}

pub fn written(key: String, role: &str) -> PlannedStep {
    PlannedStep { output: Some(format!("{key}.md")), ..structured(key, role) }
}

pub fn views(company: &Company) -> Vec<PlannedStep> {
    company.chiefs().iter().map(|chief| written(format!("direction/{}", chief.name), &chief.name)).collect()
}

/// Each chief's answer to the others.
pub fn replies(goal: &Goal) -> Vec<PlannedStep> {
    let chiefs = goal.company.chiefs();
    let reply = |chief: &&Persona| written(format!("discussion/{}", chief.name), &chief.name);
    chiefs.iter().filter(|_| goal.deliberates && chiefs.len() > 1).map(reply).collect()
}

/// The CEO's, if the board has one.
pub fn direction_step(company: &Company) -> PlannedStep {
    structured("direction/settle".to_owned(), company.chiefs().first().map_or(CEO, |chief| &chief.name))
}

/// All that is known before any agent has spoken.
pub fn opening(goal: &Goal) -> Vec<Stage> {
    let parts = [
        ("views", side_by_side(views(&goal.company))),
        ("discussion", side_by_side(replies(goal))),
        ("direction", vec![vec![direction_step(&goal.company)]]),
    ];
    let mut after = Vec::new();
    let stage = |(id, lanes): (&str, _)| {
        let after = std::mem::replace(&mut after, vec![id.to_owned()]);
        Stage { id: id.into(), label: "direction".into(), section: None, after, lanes }
    };
    parts
        .into_iter()
        .filter(|(_, lanes)| !lanes.is_empty())
        .map(stage)
        .chain([Round(1).breakdown()])
        .collect()
}

#[derive(Clone, Copy)]
pub struct Round(pub u32);

impl Round {
    /// A key or a file name within the round.
    pub fn name(self, part: &str) -> String {
        format!("round-{}/{part}", self.0)
    }

    pub fn before(self) -> Option<Self> {
        (self.0 > 1).then(|| Self(self.0 - 1))
    }

    pub fn epics(self) -> PlannedStep {
        structured(self.name("epics"), "SeniorProjectManager")
    }

    pub fn items(self) -> PlannedStep {
        structured(self.name("items"), "JuniorProjectManager")
    }

    pub fn draft(self) -> PlannedStep {
        written(self.name("draft"), JUNIOR_WRITER)
    }

    pub fn report(self) -> PlannedStep {
        written(self.name("report"), "SeniorReportWriter")
    }

    pub fn reviews(self, company: &Company) -> Vec<PlannedStep> {
        let review = |name: &String| structured(self.name(&format!("review/{name}")), name);
        company.chiefs().iter().map(|chief| review(&chief.name)).collect()
    }

    pub fn breakdown(self) -> Stage {
        let after = self.before().map_or("direction".to_owned(), |before| before.name("review"));
        self.stage("breakdown", after, vec![vec![self.epics(), self.items()]])
    }

    /// The stages that follow once the work items are known.
    pub fn rest(self, work: Vec<PlannedStep>, company: &Company) -> [Stage; 3] {
        [
            self.stage("execution", self.name("breakdown"), vec![work]),
            self.stage("report", self.name("execution"), vec![vec![self.draft(), self.report()]]),
            self.stage("review", self.name("report"), side_by_side(self.reviews(company))),
        ]
    }

    fn stage(self, label: &str, after: String, lanes: Vec<Vec<PlannedStep>>) -> Stage {
        let section = Some(format!("round {}", self.0));
        Stage { id: self.name(label), label: label.to_owned(), section, after: vec![after], lanes }
    }
}

fn side_by_side(steps: Vec<PlannedStep>) -> Vec<Vec<PlannedStep>> {
    steps.into_iter().map(|step| vec![step]).collect()
}
