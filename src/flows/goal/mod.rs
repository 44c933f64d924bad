//! Goal runs: the chiefs set a direction, then rounds of breakdown, execution, report and review follow.

mod condense;
mod meeting;
mod pre_read;
mod replies;
mod review;
mod stages;
mod transcript;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::meeting::Meeting;
use crate::engine::{Context, Definition, Flow, Frozen, Launch, Need};
use crate::formats::library::{Library, Shelf};
use crate::formats::persona::Company;
use crate::formats::pre_read::{FOLDER, compile, list};
use crate::formats::source::{PROMPT, Source};
use crate::formats::workflow::INPUT;
use crate::problem::{Problem, Result, refuse, suggest};
use crate::store::event::Kind;

/// What marks a lone argument as a goal.
pub const TRIGGER: &str = "GOAL:";

const DEFINITION: &str = "goal.json";
const DEFAULT_MAX_ROUNDS: u32 = 3;
const DEFAULT_OUTLINE: &str = "standard";

/// What the operator chose at launch.
pub struct Options<'a> {
    /// `None` leaves the choice to a question.
    pub pre_reads: Option<&'a [PathBuf]>,
    pub auto_approve: bool,
    pub max_rounds: Option<u32>,
    pub outline: Option<&'a str>,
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

impl Goal {
    pub fn launch(text: String, options: &Options, library: &Library) -> Result<Launch> {
        let (company, mut notices) = Company::load(library)?;
        if options.max_rounds.is_some() && !options.auto_approve {
            notices.push(
                "--max-rounds caps the rounds of --auto-approve. Without that, every round asks you.".into(),
            );
        }
        let mut inputs = vec![(INPUT.to_owned(), text.clone()), (transcript::NAME.to_owned(), String::new())];
        let pre_reads = match options.pre_reads {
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
            outline: outline(options.outline.unwrap_or(DEFAULT_OUTLINE), library)?,
            pre_reads,
            auto_approve: options.auto_approve,
            max_rounds: options.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS),
        };
        let description = "Direction, then rounds of breakdown, execution, report and the chiefs' review.";
        Ok(Launch {
            description: Some(description.to_owned()),
            stages: stages::opening(&goal.company),
            definition: vec![Frozen::json(DEFINITION, &goal)?],
            needs: goal.needs(),
            inputs,
            notices,
            ..Launch::new(Kind::Goal, &text, "goal")
        })
    }

    pub fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    pub fn needs(&self) -> Vec<Need> {
        self.company.0.iter().map(|persona| Need::role(&persona.name)).collect()
    }

    pub async fn run(&self, ctx: &Context) -> Flow {
        Meeting::new(ctx, self).run().await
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
