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
use crate::text::title_of;

/// What marks a lone argument as a goal.
pub const TRIGGER: &str = "GOAL:";

const DEFINITION: &str = "goal.json";
const DEFAULT_MAX_ROUNDS: u32 = 3;
const DEFAULT_OUTLINE: &str = "standard";

#[derive(Default)]
pub struct Input {
    pub goal: String,
    /// `None` leaves the choice to a question.
    pub pre_reads: Option<Vec<PathBuf>>,
    pub auto_approve: bool,
    pub max_rounds: Option<u32>,
    pub outline: Option<String>,
    /// The chiefs who take part. Empty is all.
    pub board: Vec<String>,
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
    /// The chiefs answer each other, and review with the research. Not in a run of 0.1.0.
    #[serde(default)]
    deliberates: bool,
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
        let (mut company, mut notices) = Company::load(library)?;
        company.limit_board(&input.board)?;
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
            deliberates: true,
        };
        let description = "Direction, then rounds of breakdown, execution, report and the chiefs' review.";
        Ok(Launch {
            description: Some(description.to_owned()),
            stages: stages::opening(&goal),
            name: Some(key_words(&title_of(&text))),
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
        let round = async |number, notes: &[String]| {
            let round = Round(number);
            let items = goal_run.breakdown(round).await?;
            goal_run.execute(round, &items).await?;
            goal_run.report(round).await?;
            goal_run.review(round, notes).await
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
        let last: Option<&Vote> = view.facts_of().next_back();
        let votes = view.facts_of::<Vote>().filter(|vote| Some(vote.round) == last.map(|last| last.round));
        Digest {
            progress: last.map(line),
            answer: view.result["report"].as_str().map(str::to_owned),
            reservations: votes
                .flat_map(|vote| vote.feedback.iter().map(|point| format!("{}: {point}", vote.chief)))
                .collect(),
            ..Digest::default()
        }
    }
}

impl Output {
    fn after(rounds: u32) -> Self {
        Self { report: (rounds > 0).then_some(goal_run::REPORT), transcript: TRANSCRIPT, rounds }
    }
}

/// The title without the words that any question has, unless that leaves nothing.
fn key_words(title: &str) -> String {
    const COMMON: &str = "a an and any are as at be best by can could determine do does evaluate find for from goal how i \
        identify if in into is it its me my of on or our out should that the their there this to us want we what when \
        where whether which who why will with would you your";
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<&str> =
        words.filter(|word| !COMMON.split(' ').any(|common| common.eq_ignore_ascii_case(word))).collect();
    if words.is_empty() { title.to_owned() } else { words.join(" ") }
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
