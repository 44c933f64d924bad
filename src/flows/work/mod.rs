//! `work`: one task, or a plan of many, through the transaction. `context` drafts the files that it reads.

mod drafting;
mod machine;
mod plan;
mod planner;
mod schedule;
mod unwrap;

use std::path::Path;

use serde::{Deserialize, Serialize};

use self::machine::{Loaded, Route};
use self::plan::{PlanFile, Planned};
use super::task::{Choices, Task, Terms};
use crate::engine::{Context, Definition, Flow, Frozen, Halt, Launch, Need};
use crate::formats::plan::{Document, Status};
use crate::formats::progress::{self, Progress};
use crate::formats::source::{PROMPT, Source};
use crate::formats::task_table::{self, Row, Tasks};
use crate::formats::workflow::INPUT;
use crate::problem::{IoContext, Problem, Result};
use crate::store::claims::Claims;
use crate::store::event::Kind;
use crate::store::runs::Runs;
use crate::text::one_line;

const DEFINITION: &str = "work.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Context,
    Direct(Terms, Direct),
    Planned(Terms, Planned),
}

/// Path A: the text is the one task.
#[derive(Serialize, Deserialize)]
pub struct Direct {
    title: String,
    text: String,
}

impl Route for Direct {
    const LETTER: &str = "A";
    const KNOWN_TASKS: usize = 1;

    async fn jobs(&self, _: &Loaded<'_>) -> Flow<Vec<schedule::Job>> {
        Ok(vec![schedule::Job {
            row: Row { id: "1".to_owned(), ..Row::default() },
            task: self.task(),
            earlier_stamp: None,
        }])
    }

    async fn mark(&self, _: &Context, _: &Row, _: [&str; 2]) -> Flow {
        Ok(())
    }
}

impl Direct {
    fn task(&self) -> Task {
        Task {
            key: Task::key_for("1"),
            title: self.title.clone(),
            brief: self.text.clone(),
            gates: Vec::new(),
            plan: None,
            changes_tests: Vec::new(),
        }
    }
}

impl Work {
    pub fn context() -> Result<Launch> {
        Self::Context.launch(Launch {
            stages: drafting::stages(),
            ..Launch::new(Kind::Work, "Draft the context files", "context")
        })
    }

    pub fn direct(text: String, terms: Terms) -> Result<Launch> {
        let launch = Launch::new(Kind::Work, &text, "work");
        let direct = Direct { title: launch.title.clone(), text: text.clone() };
        let stages = vec![direct.task().stage(Vec::new())];
        Self::Direct(terms, direct).launch(Launch {
            stages,
            inputs: vec![(INPUT.to_owned(), text)],
            ..launch
        })
    }

    pub fn planned(text: String, auto_approve: bool, terms: Terms) -> Result<Launch> {
        let launch = Launch { stages: vec![planner::stage(1)], ..Launch::new(Kind::Work, &text, "work") };
        let planned = Planned { file: None, has_table: false, auto_approve };
        Self::Planned(terms, planned).launch(Launch { inputs: vec![(INPUT.to_owned(), text)], ..launch })
    }

    /// `terms` is given what the file itself decides.
    pub fn of_file(
        path: &Path,
        auto_approve: bool,
        project: &Path,
        runs: &Runs,
        terms: impl FnOnce(Choices) -> Result<Terms>,
    ) -> Result<Launch> {
        let source = Source::read(path, PROMPT)?;
        if source.text.trim().is_empty() {
            return Err(Problem::new("the plan is empty", "write down what is to be done")
                .in_file(path)
                .into());
        }
        refuse_closed(&source)?;
        let Tasks { rows, notices } = task_table::parse(&source)?;
        let file = PlanFile::new(&path.canonicalize().doing("read", path)?, project);
        if let Some(id) = Claims::before_launch(runs.dir()).rival(&file.name) {
            let next = format!("go on with `watchdeck resume {id}`, or end it with `watchdeck stop {id}`");
            return Err(Problem::new(format!("the run {id} is working on this plan"), next)
                .in_file(&file.name)
                .into());
        }
        let terms = terms(Choices {
            plans: vec![format!("./{}", globset::escape(&file.name))],
            changes_tests: Document::of(&source).changes_tests()?,
            ..Choices::default()
        })?;
        let stages = match rows.is_empty() {
            true => vec![planner::stage(1)],
            false => schedule::stages(&plan::jobs(&file.name, rows.clone(), ""), None),
        };
        let verify = |row: &Row| Some(format!("`{}` passes for task {}", row.command()?, row.id));
        let criteria = rows.iter().filter(|row| row.is_to_run()).filter_map(verify).collect();
        let heading = source.text.lines().find(|line| line.starts_with("# ")).unwrap_or(&file.name);
        let launch = Launch { stages, criteria, notices, ..Launch::new(Kind::Work, heading, "work") };
        let planned = Planned { file: Some(file), has_table: !rows.is_empty(), auto_approve };
        Self::Planned(terms, planned)
            .launch(Launch { inputs: vec![(INPUT.to_owned(), source.text)], ..launch })
    }

    fn launch(self, launch: Launch) -> Result<Launch> {
        let (notices, criteria) = match &self {
            Self::Context => Default::default(),
            Self::Direct(terms, _) | Self::Planned(terms, _) => (terms.notices(), terms.criteria()),
        };
        Ok(Launch {
            definition: vec![Frozen::json(DEFINITION, &self)?],
            needs: self.needs(),
            notices: [launch.notices, notices].concat(),
            criteria: [launch.criteria, criteria].concat(),
            ..launch
        })
    }

    pub fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    pub fn needs(&self) -> Vec<Need> {
        match self {
            Self::Context => vec![Need::role(drafting::ROLE)],
            Self::Planned(terms, planned) if !planned.has_table => {
                [Need::role(planner::ROLE)].into_iter().chain(terms.needs()).collect()
            }
            Self::Direct(terms, _) | Self::Planned(terms, _) => terms.needs(),
        }
    }

    pub async fn run(&self, ctx: &Context) -> Flow {
        match self {
            Self::Context => drafting::run(ctx).await,
            Self::Direct(terms, direct) => machine::run(ctx, terms, direct).await,
            Self::Planned(terms, planned) => {
                if let Some(file) = &planned.file {
                    claim(ctx, file).await?;
                }
                machine::run(ctx, terms, planned).await
            }
        }
    }
}

/// A plan's own status outranks its rows, which are often left as they were.
fn refuse_closed(source: &Source) -> Result<()> {
    let (head, _) = Document::of(source).read(|_| false);
    let is_closed =
        |status: &Status| matches!(progress::of(&status.word), Progress::Finished | Progress::Withdrawn);
    let Some(Status { key, word, line }) = head.status.filter(is_closed) else { return Ok(()) };
    let cause = format!("its `{key}` is `{}`, so it is not to be run", one_line(&word, 60));
    Err(Problem::new(cause, "set it to `ready` to run it").in_file(&source.path).at_line(line).into())
}

/// Once another run has taken the plan, what this one knows of its rows is out of date, and it would do them again.
async fn claim(ctx: &Context, file: &PlanFile) -> Flow {
    let claims = Claims::of(&ctx.folder);
    // By run, so that a fork makes its own claim.
    ctx.action(&format!("claim/{}", ctx.folder.id()), async || Ok(claims.take(&file.name)?)).await?;
    let Some(other) = claims.other_taker(&file.name) else { return Ok(()) };
    let problem = Problem::new(
        format!("the run {other} has taken this plan over"),
        "start a new run: it leaves out what has landed",
    );
    Err(Halt::failed("plan_taken", problem.in_file(&file.name)))
}
