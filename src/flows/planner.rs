//! The planner's table, revised until the operator approves it.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::agents::Secrets;
use crate::engine::{Ask, Interrupt, Scope, Step};
use crate::flows::approval::{Decision, decide, until_approved};
use crate::flows::background::project_context::{ProjectContext, excerpt};
use crate::formats::task_table::{self, Row};
use crate::formats::workflow::INPUT;
use crate::store::event::{PlannedStep, QuestionKind, Stage};
use crate::text::{counted, one_line};

pub const ROLE: &str = "planner";
/// Of the caveats in the question itself. Its evidence has them all.
const MOST_ASKED: usize = 4_000;

#[derive(Deserialize, JsonSchema)]
struct Verdict {
    // The schema asks for both, but replies of version 0.1.0 have neither.
    #[serde(default)]
    assumptions: Vec<String>,
    #[serde(default)]
    open_questions: Vec<String>,
    tasks: Vec<Proposed>,
}

#[derive(Deserialize, JsonSchema)]
struct Proposed {
    id: String,
    task: String,
    verify: String,
    deps: Vec<String>,
}

impl Verdict {
    fn rows(&self) -> Vec<Row> {
        let row = |Proposed { id, task, verify, deps }: &Proposed| Row {
            id: id.clone(),
            task: task.trim().to_owned(),
            verify: verify.clone(),
            deps: deps.clone(),
            ..Row::default()
        };
        self.tasks.iter().map(row).collect()
    }

    /// What the operator should know before the table, as Markdown. Empty if there is nothing.
    fn caveats(&self) -> String {
        let section = |(heading, items): (&str, &Vec<String>)| {
            // With its pipes escaped, no item can be read as a table.
            let items = items.iter().map(|item| one_line(item, 1000).replace('|', "\\|"));
            let list: String =
                items.filter(|item| !item.is_empty()).map(|item| format!("- {item}\n")).collect();
            if list.is_empty() { list } else { format!("## {heading}\n\n{list}\n") }
        };
        [("Assumptions", &self.assumptions), ("Open questions", &self.open_questions)].map(section).concat()
    }

    fn check(&self) -> Result<(), String> {
        let mut faults: Vec<String> =
            task_table::check(&self.rows()).into_iter().map(|problem| problem.cause).collect();
        faults.extend(self.tasks.is_empty().then(|| "`tasks` is empty".to_owned()));
        let is_word = |id: &str| {
            id.split(['-', '_', '.']).all(|part| !part.is_empty() && part.chars().all(char::is_alphanumeric))
        };
        let odd = self.tasks.iter().filter(|task| !is_word(&task.id));
        faults.extend(odd.map(|task| format!("the id `{}` is not a number or one word", task.id)));
        let masked = self.tasks.iter().filter(|task| task.verify.contains(Secrets::MASK));
        faults.extend(masked.map(|task| {
            format!(
                "`verify` of task `{}` holds a secret, which was redacted: check without its value",
                task.id
            )
        }));
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }
}

fn key(round: u32) -> String {
    if round == 1 { ROLE.to_owned() } else { format!("{ROLE}-{round}") }
}

fn draft(round: u32) -> String {
    format!("plan-{round}.md")
}

pub fn stage(round: u32) -> Stage {
    Stage {
        id: key(round),
        label: if round == 1 { "Plan".to_owned() } else { format!("Plan, draft {round}") },
        section: None,
        after: (round > 1).then(|| key(round - 1)).into_iter().collect(),
        lanes: vec![vec![PlannedStep {
            key: key(round),
            role: ROLE.to_owned(),
            output: Some(draft(round)),
            label: None,
        }]],
    }
}

pub fn last_stage(scope: &Scope) -> Option<String> {
    (1..).map(key).take_while(|key| scope.recorded().has_finished(key)).last()
}

/// The artifact that holds the approved table.
pub async fn approved_table(
    scope: &Scope,
    gates: &[&str],
    project_context: &ProjectContext,
    auto_approve: bool,
) -> Result<String, Interrupt> {
    let propose = async |round: u32, notes: &[String]| {
        scope.show().stages([stage(round)])?;
        let step = Step {
            key: key(round),
            role: ROLE.to_owned(),
            template: "work-planner",
            values: json!({ "background": project_context.markdown(), "gates": gates, "notes": notes, "revising": round > 1 }),
            inputs: [INPUT.to_owned()].into_iter().chain((round > 1).then(|| draft(round - 1))).collect(),
            ..Step::default()
        };
        let verdict = scope.verdict(step, Verdict::check).await?;
        let (rows, caveats) = (verdict.rows(), verdict.caveats());
        // Without caveats the text is as version 0.1.0 wrote it, or a resume would do again all that rests on it.
        let above = if caveats.is_empty() { String::new() } else { format!("{caveats}## Tasks\n\n") };
        let text = format!("# Plan\n\n{above}{}", task_table::render(&rows));
        scope.write(&format!("{}/table", key(round)), &draft(round), &text).await?;
        if scope.run.redact(&text).contains(Secrets::MASK) {
            scope.show().notice(format!(
                "{} holds `{}` in place of what looks like a secret.",
                draft(round),
                Secrets::MASK
            ))?;
        }
        if auto_approve {
            if !verdict.open_questions.is_empty() {
                let open = counted(verdict.open_questions.len(), "open question");
                scope.show().notice(format!("The plan runs with {open}; see {}.", draft(round)))?;
            }
            return Ok(Decision { is_approved: true, note: None });
        }
        let ask = Ask {
            key: format!("{}/approval", key(round)),
            kind: QuestionKind::Approval,
            reason: "plan".to_owned(),
            text: format!(
                "Approve the plan of {}?\n\nA command under Verify will be run as a gate. **revise** sends your note to the planner.\n\n{}",
                counted(rows.len(), "task"),
                excerpt(&caveats, MOST_ASKED)
            ).trim_end().to_owned(),
            evidence: vec![draft(round)],
            ..Ask::default()
        };
        decide(scope, ask).await
    };
    until_approved(propose).await.map(draft)
}
