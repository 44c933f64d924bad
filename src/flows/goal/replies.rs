//! The four structured replies of a goal run.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::formats::persona::Company;
use crate::text::one_line;

/// In one round. Each item is an agent's call, so this bounds what a round can cost.
pub const MAX_ITEMS: usize = 24;

type GateResult = Result<(), String>;

#[derive(Deserialize, JsonSchema)]
pub struct DirectionReply {
    pub refined_goal: String,
    pub objectives: Vec<String>,
    pub metrics: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Epics {
    pub epics: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Items {
    pub items: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Item {
    pub description: String,
    pub agent: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Verdict {
    pub approved: bool,
    pub feedback: Vec<String>,
}

impl DirectionReply {
    pub fn check(&self) -> GateResult {
        filled("refined_goal", [&self.refined_goal])?;
        filled("objectives", &self.objectives)?;
        filled("metrics", &self.metrics)
    }
}

impl Epics {
    pub fn check(&self) -> GateResult {
        filled("epics", &self.epics)
    }
}

impl Items {
    pub fn check(&self, company: &Company) -> GateResult {
        filled("items", self.items.iter().map(|item| &item.description))?;
        if self.items.len() > MAX_ITEMS {
            return Err(format!("there are {} items, and at most {MAX_ITEMS} are allowed", self.items.len()));
        }
        match self.items.iter().find(|item| company.find(&item.agent).is_none()) {
            Some(item) => {
                let team: Vec<&str> =
                    company.0.iter().filter(|one| !one.is_chief()).map(|one| &*one.name).collect();
                Err(format!(
                    "`{}` fits nobody on the team; `agent` is one of {}",
                    one_line(&item.agent, 80),
                    team.join(", ")
                ))
            }
            None => Ok(()),
        }
    }
}

impl Verdict {
    pub fn check(&self) -> GateResult {
        if self.approved { Ok(()) } else { filled("feedback", &self.feedback) }
    }
}

fn filled<'a>(field: &str, texts: impl IntoIterator<Item = &'a String>) -> GateResult {
    let mut texts = texts.into_iter().peekable();
    if texts.peek().is_none() || texts.any(|text| text.trim().is_empty()) {
        return Err(format!("`{field}` is empty, or holds an empty text"));
    }
    Ok(())
}
