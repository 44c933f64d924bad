//! Picking a level for an input that came without a workflow.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::{Interrupt, Scope, Step};
use crate::formats::Access;
use crate::formats::workflow::INPUT;
use crate::store::event::{PlannedStep, Stage};
use crate::store::view::word;
use crate::text::one_line;

pub const ROLE: &str = "router";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Quick,
    Base,
    Deep,
    Epic,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Quick, Self::Base, Self::Deep, Self::Epic];

    fn of(score: f64) -> Self {
        match score {
            ..3.0 => Self::Quick,
            ..6.0 => Self::Base,
            ..10.0 => Self::Deep,
            _ => Self::Epic,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Routing {
    #[schemars(range(min = 0))]
    score: f64,
    reason: String,
}

pub fn stage() -> Stage {
    let step = PlannedStep { key: ROLE.to_owned(), role: ROLE.to_owned(), output: None, label: None };
    Stage { id: ROLE.to_owned(), label: "routing".to_owned(), lanes: vec![vec![step]], ..Stage::default() }
}

pub async fn route(scope: &Scope) -> Result<Level, Interrupt> {
    scope.show().stages([stage()])?;
    let step = Step {
        key: ROLE.to_owned(),
        role: ROLE.to_owned(),
        template: "router",
        inputs: vec![INPUT.to_owned()],
        access: Access::None,
        ..Step::default()
    };
    let check =
        |routing: &Routing| if routing.score < 0.0 { Err("the score is below 0".to_owned()) } else { Ok(()) };
    let Routing { score, reason } = scope.verdict(step, check).await?;
    let level = Level::of(score);
    scope.show().notice(format!(
        "The router scored {score} and chose {}: {}",
        word(level),
        one_line(&reason, 400)
    ))?;
    Ok(level)
}
