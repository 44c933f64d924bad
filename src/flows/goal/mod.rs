//! Goal runs: the chiefs set a direction, then rounds of breakdown, execution, report and review follow.

mod condense;
pub mod facts;
mod goal_run;
mod pre_read;
mod replies;
mod review;
mod stages;
mod transcript;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::facts::Vote;
use self::goal_run::GoalRun;
use self::stages::Round;
pub use self::transcript::NAME as TRANSCRIPT;
use super::approval::until_approved;
use crate::engine::{
    Definition, DefinitionFile, Digest, Environment, Interrupt, Launch, RoleRequirement, Scope, Workflow,
};
use crate::formats::library::{Library, Shelf};
use crate::formats::persona::Company;
use crate::formats::pre_read::{FOLDER, compile, list};
use crate::formats::source::{PROMPT, Source};
use crate::formats::workflow::INPUT;
use crate::problem::{Problem, Result, refuse, suggest};
use crate::store::view::View;

/// What marks a lone argument as a goal.
pub const TRIGGER: &str = "GOAL:";

const DEFINITION: &str = "goal.json";
const DEFAULT_MAX_ROUNDS: u32 = 3;
const DEFAULT_OUTLINE: &str = "standard";

pub struct Input {
    pub goal: String,
    /// `None` leaves the choice to a question.
    pub pre_reads: Option<Vec<PathBuf>>,
    pub auto_approve: bool,
    pub max_rounds: Option<u32>,
    pub outline: Option<String>,
}

#[derive(Serialize)]
pub struct Output {
    /// The artifact, once the first round has written it.
    pub report: Option<&'static str>,
    pub transcript: &'static str,
    pub rounds: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Goal {
    company: Company,
    outline: String,
    pre_reads: PreReads,
    auto_approve: bool,
    max_rounds: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PreReads {
    None,
    /// Read at launch.
    Given,
    /// The files of `info/`, for the operator to choose among.
    Offered(Vec<String>),
}

impl Workflow for Goal {
    const KIND: &str = "goal";
    type Input = Input;
    type Output = Output;

    async fn launch(input: Input, environment: &Environment<'_>) -> Result<Launch> {
        let (text, library) = (input.goal, environment.library);
        let (company, mut notices) = Company::load(library)?;
        if input.max_rounds.is_some() && !input.auto_approve {
            notices.push(
                "--max-rounds caps the rounds of --auto-approve. Without that, every round asks you.".into(),
            );
        }
        let mut inputs = vec![(INPUT.to_owned(), text.clone()), (transcript::NAME.to_owned(), String::new())];
        let pre_reads = match input.pre_reads.as_deref() {
            Some([]) => PreReads::None,
            Some(paths) => {
                inputs.push((pre_read::NAME.to_owned(), compile(Path::new(""), paths)?));
                PreReads::Given
            }
            None => match list(&library.project.join(FOLDER))? {
                names if names.is_empty() => PreReads::None,
                names => PreReads::Offered(names),
            },
        };
        let goal = Self {
            company,
            outline: outline(input.outline.as_deref().unwrap_or(DEFAULT_OUTLINE), library)?,
            pre_reads,
            auto_approve: input.auto_approve,
            max_rounds: input.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS),
        };
        let description = "Direction, then rounds of breakdown, execution, report and the chiefs' review.";
        Ok(Launch {
            description: Some(description.to_owned()),
            stages: stages::opening(&goal.company),
            definition: vec![DefinitionFile::json(DEFINITION, &goal)?],
            roles: goal.roles(),
            inputs,
            notices,
            ..Launch::new(Self::KIND, &text, "goal")
        })
    }

    fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    fn roles(&self) -> Vec<RoleRequirement> {
        self.company.0.iter().map(|persona| RoleRequirement::role(&persona.name)).collect()
    }

    async fn run(&self, scope: &Scope) -> Result<Output, Interrupt> {
        let mut goal_run = GoalRun::new(scope, self);
        scope.show().result("opened", Output::after(0))?;
        goal_run.pre_read().await?;
        goal_run.direction().await?;
        let round = async |number, _: &[String]| {
            let round = Round(number);
            let items = goal_run.breakdown(round).await?;
            goal_run.execute(round, &items).await?;
            goal_run.report(round).await?;
            goal_run.review(round).await
        };
        until_approved(round).await.map(Output::after)
    }

    fn digest(view: &View) -> Digest {
        let line = |last: &Vote| {
            let votes = view.facts_of::<Vote>().filter(|vote| vote.round == last.round);
            let stance = |vote: &Vote| {
                format!("{} {}", vote.chief, if vote.approved { "approves" } else { "wants changes" })
            };
            (format!("Review round {}", last.round), votes.map(stance).collect::<Vec<_>>().join(", "))
        };
        Digest { progress: view.facts_of().next_back().map(line), ..Digest::default() }
    }
}

impl Output {
    fn after(rounds: u32) -> Self {
        Self { report: (rounds > 0).then_some(goal_run::REPORT), transcript: TRANSCRIPT, rounds }
    }
}

/// A file, or else the project's, the user's or the bundled outline of that name.
fn outline(name: &str, library: &Library) -> Result<String> {
    let is_path = Path::new(name).is_file() || name.contains(['/', '.']);
    let source = if is_path {
        Some(Source::read(Path::new(name), PROMPT)?)
    } else {
        library.find(Shelf::Outlines, name)?
    };
    match source {
        None => {
            refuse(format!("there is no outline `{name}`"), suggest(name, library.names(Shelf::Outlines)))
        }
        Some(Source { path, text }) if text.trim().is_empty() => {
            Err(Problem::new("the outline is empty", "list the report's sections in it").in_file(path).into())
        }
        Some(source) => Ok(source.text.trim().to_owned()),
    }
}
