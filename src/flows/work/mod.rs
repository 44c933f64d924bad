//! `work`: one task, through the transaction.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;

use super::task::{Task, Terms, Workshop};
use crate::engine::{Context, Definition, Flow, Frozen, Launch, Need};
use crate::formats::workflow::INPUT;
use crate::problem::Result;
use crate::store::event::Kind;

const DEFINITION: &str = "work.json";

#[derive(Serialize, Deserialize)]
pub struct Work {
    terms: Terms,
    task: Task,
}

impl Work {
    pub fn launch(text: String, terms: Terms) -> Result<Launch> {
        let launch = Launch::new(Kind::Work, &text, "work");
        let task = Task {
            key: Task::key_for("1"),
            title: launch.title.clone(),
            brief: text.clone(),
            gates: Vec::new(),
            plan: None,
        };
        let work = Self { terms, task };
        Ok(Launch {
            stages: vec![work.task.stage(Vec::new())],
            definition: vec![Frozen::json(DEFINITION, &work)?],
            inputs: vec![(INPUT.to_owned(), text)],
            needs: work.needs(),
            notices: work.terms.notices(),
            ..launch
        })
    }

    pub fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    pub fn needs(&self) -> Vec<Need> {
        self.terms.needs()
    }

    pub async fn run(&self, ctx: &Context) -> Flow {
        ctx.report("result/start", json!({ "path": "A", "tasks": 1, "passed": 0 }))?;
        let shop = Workshop::open(ctx, &self.terms).await?;
        shop.check_base().await?;
        let landed = shop.settle(&self.task, &Semaphore::new(1)).await?;
        ctx.report("result/end", json!({ "path": "A", "tasks": 1, "passed": u8::from(landed.is_some()) }))
    }
}
