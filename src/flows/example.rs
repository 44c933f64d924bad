//! A whole new workflow in one file: it asks two rivers at once, and gives both answers.

use std::fs;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::river::{self, River};
use crate::agents::{Job, Work};
use crate::engine::testing::TestRun;
use crate::engine::{
    Definition, DefinitionFile, Environment, Interrupt, Launch, RoleRequirement, Scope, Workflow,
};
use crate::formats::library::Library;
use crate::problem::Result;
use crate::store::commands;
use crate::store::event::State;
use crate::store::runs::Runs;

#[derive(Serialize, Deserialize)]
struct Debate {
    claim: String,
}

#[derive(Serialize)]
struct Answers {
    pro: String,
    con: String,
    legs: u32,
}

impl Workflow for Debate {
    const KIND: &str = "debate";
    type Input = String;
    type Output = Answers;

    async fn launch(claim: String, _: &Environment<'_>) -> Result<Launch> {
        let launch = Launch::new(Self::KIND, &claim, "debate");
        Ok(Launch { definition: vec![DefinitionFile::json("debate.json", &Self { claim })?], ..launch })
    }

    fn load(definition: Definition) -> Result<Self> {
        definition.json("debate.json")
    }

    fn roles(&self) -> Vec<RoleRequirement> {
        ["probe", "judge", "steer"].map(RoleRequirement::role).into()
    }

    async fn run(&self, scope: &Scope) -> Result<Answers, Interrupt> {
        let inquire = async |side: &str| {
            let goal = format!("What speaks {side} this? {}", self.claim);
            let found = scope
                .call::<River>(side, river::Input { goal, max_legs: Some(1), ..Default::default() })
                .await?;
            Ok((scope.child(side).read(found.file).await?, found.legs))
        };
        let [(pro, pro_legs), (con, con_legs)] =
            scope.join(["for", "against"].map(&inquire)).await?.try_into().unwrap();
        Ok(Answers { pro, con, legs: pro_legs + con_legs })
    }
}

/// The river `for` is done after one leg. The other needs a second, which is past its cap.
async fn scripted(job: Job) -> String {
    let reply = match job.key.split_once('/').unwrap() {
        (side, leg @ ("leg-1/probe" | "leg-2/probe")) => {
            json!({ "summary": "s", "findings": [format!("{side} in {leg}")] })
        }
        ("against", "leg-1/judge") => json!({ "reason": "a gap", "sufficient": false, "output": null }),
        (_, "leg-1/steer") => json!({ "next_probe": "Look again" }),
        (side, _) => {
            json!({ "reason": "clear", "sufficient": true, "output": { "kind": "answer", "content": side } })
        }
    };
    reply.to_string()
}

#[tokio::test]
async fn a_new_workflow_calls_the_river_twice_and_resumes_with_no_step_repeated() {
    let library = Library { project: "/nowhere".into(), home: None, user: None };
    let environment =
        Environment { library: &library, settings: &Default::default(), runs: &Runs::at("/nowhere".into()) };
    let run =
        TestRun::new(Debate::launch("Tabs are better.".to_owned(), &environment).await.unwrap(), scripted);
    let debate = run.load::<Debate>();

    let view = run.resume(async |scope| debate.run(scope).await).await;
    let question = &view.open_questions().next().unwrap().question;
    assert_eq!(
        (view.state, &*question.key, &*question.evidence[0].name),
        (State::Waiting, "against/leg-1/cord", "against/journal.md")
    );
    let jobs = run.take_jobs();
    assert_eq!(jobs.len(), 4);
    let Work::Agent(judge) = &jobs.iter().find(|job| job.key == "for/leg-1/judge").unwrap().work else {
        panic!()
    };
    assert!(
        judge.prompt.contains("name=\"journal.md\"")
            && judge.prompt.contains("for in leg-1")
            && !judge.prompt.contains("against in")
    );

    commands::answer(&mut run.open(), &question.id, "continue", None).unwrap();
    let view = run.resume(async |scope| debate.run(scope).await).await;
    let keys: Vec<String> = run.take_jobs().into_iter().map(|job| job.key).collect();
    assert_eq!(keys, ["against/leg-1/steer", "against/leg-2/probe", "against/leg-2/judge"]);
    assert_eq!(
        (view.state, view.result),
        (State::Done, json!({ "pro": "for\n", "con": "against\n", "legs": 3 }))
    );
    assert!(fs::read_to_string(run.folder.join("against/journal.md")).unwrap().contains("## Leg 2"));
}
