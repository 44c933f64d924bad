//! `plan`: a planner turns an idea into autodev's plan files, which are written once the operator approves.

use std::path::Path;

use globset::GlobBuilder;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::background::project_context::{ProjectContext, excerpt};
use super::planner;
use super::task::TaskConfig;
use crate::engine::{
    Definition, DefinitionFile, Environment, Interrupt, Launch, RoleRequirement, Scope, Workflow,
};
use crate::formats::gates::Gate;
use crate::formats::source::Source;
use crate::formats::task_table::{self, Row};
use crate::formats::workflow::INPUT;
use crate::problem::{Problem, Result, refuse};
use crate::settings::Surface;
use crate::store::artifacts::replace_file;
use crate::store::status::Status;
use crate::text::counted;

const DEFINITION: &str = "plan.json";
const REPORT: &str = "plans.md";
/// Of the idea, in each plan.
const MOST_QUOTED: usize = 8_000;

pub struct Input {
    pub text: String,
    pub auto_approve: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    auto_approve: bool,
    /// The first surface's, from the project.
    folder: String,
    /// The commands that every task must pass.
    gates: Vec<String>,
}

#[derive(Serialize)]
pub struct Output {
    /// From the project.
    plans: Vec<String>,
    report: &'static str,
}

impl Workflow for Plan {
    const KIND: &str = "plan";
    type Input = Input;
    type Output = Output;

    async fn launch(Input { text, auto_approve }: Input, environment: &Environment<'_>) -> Result<Launch> {
        let (project, settings) = (&environment.library.project, environment.settings);
        settings.autodev.check()?;
        let Some(surface) = settings.autodev.surfaces.first().filter(|surface| takes_plans(project, surface))
        else {
            return refuse(
                "the first of `autodev.surfaces` would not read a new plan file",
                "put a folder with the pattern `*.md` first",
            );
        };
        let gates = TaskConfig::gates(project, settings)?
            .iter()
            .filter_map(Gate::to_run)
            .map(str::to_owned)
            .collect();
        let plan = Self { auto_approve, folder: surface.input.clone(), gates };
        Ok(Launch {
            definition: vec![DefinitionFile::json(DEFINITION, &plan)?],
            roles: plan.roles(),
            stages: vec![planner::stage(1)],
            inputs: vec![(INPUT.to_owned(), text.clone())],
            ..Launch::new(Self::KIND, &text, "plan")
        })
    }

    fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    fn roles(&self) -> Vec<RoleRequirement> {
        vec![RoleRequirement::role(planner::ROLE)]
    }

    async fn run(&self, scope: &Scope) -> Result<Output, Interrupt> {
        let project_context = ProjectContext::load(scope, "context").await?;
        let gates: Vec<&str> = self.gates.iter().map(String::as_str).collect();
        let table = planner::approved_table(scope, &gates, &project_context, self.auto_approve).await?;
        // The names are recorded first, so that a crash leaves no second copy.
        let files: Vec<(String, String)> =
            scope.effect("files", async || self.files(scope, &table).await).await?;
        for (name, text) in &files {
            let path = scope.run.project.join(name);
            // After a crash it may be there already, and have been edited or run.
            let write =
                async || if path.exists() { Ok(()) } else { Ok(replace_file(&path, text.as_bytes())?) };
            scope.effect(&format!("written/{name}"), write).await?;
        }
        let plans: Vec<String> = files.into_iter().map(|(name, _)| name).collect();
        let list: String = plans.iter().map(|name| format!("- `{name}`\n")).collect();
        let next = "Start autodev to run them: `watchdeck autodev`, or the kind `autodev` in the console's launcher.";
        let report = format!("# Wrote {}\n\n{next}\n\n{list}", counted(plans.len(), "plan"));
        scope.write("report", REPORT, &report).await?;
        Ok(Output { plans, report: REPORT })
    }

    fn closing_lines(status: &Status) -> Vec<String> {
        let plans = status.result["plans"].as_array().into_iter().flatten().filter_map(|name| name.as_str());
        let written: Vec<String> = plans.map(|name| format!("wrote {name}")).collect();
        let next = (!written.is_empty()).then(|| "Run them with: watchdeck autodev --continuous".to_owned());
        written.into_iter().chain(next).collect()
    }
}

impl Plan {
    /// Each plan's name and text. The table is read back, so the operator's own edits count.
    async fn files(&self, scope: &Scope, table: &str) -> Result<Vec<(String, String)>, Interrupt> {
        let source =
            Source { path: scope.run.folder.join(scope.full_name(table)), text: scope.read(table).await? };
        let rows: Vec<Row> = task_table::parse(&source)?.rows.into_iter().filter(Row::is_to_run).collect();
        if rows.is_empty() {
            return Err(Problem::new("it has no open task", "put the table back, then resume")
                .in_file(source.path)
                .into());
        }
        let idea = excerpt(&scope.read(INPUT).await?, MOST_QUOTED);
        let place = |name: &String| Path::new(&self.folder).join(name);
        let (slug, mut copy, mut names) = (scope.run.folder.slug(), 0, Vec::new());
        while names.is_empty() || names.iter().any(|name| scope.run.project.join(place(name)).exists()) {
            copy += 1;
            let stem = if copy == 1 { slug.clone() } else { format!("{slug}-{copy}") };
            names = (1..=rows.len()).map(|number| format!("{stem}-{number:02}.md")).collect();
        }
        let file = |(row, name): (&Row, &String)| {
            let needed = rows.iter().zip(&names).filter(|(other, _)| row.deps.contains(&other.id));
            let needed: Vec<&String> = needed.map(|(_, name)| name).collect();
            (place(name).display().to_string(), plan_file(row, &needed, &idea))
        };
        Ok(rows.iter().zip(&names).map(file).collect())
    }
}

fn takes_plans(project: &Path, surface: &Surface) -> bool {
    let matches = |pattern: &String| {
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match("any-name-01.md"))
    };
    !project.join(&surface.input).is_file() && surface.patterns.iter().any(matches)
}

/// Values are written as JSON, which is YAML that needs no thought about quotes.
fn plan_file(row: &Row, dependencies: &[&String], idea: &str) -> String {
    let fields = [
        (!dependencies.is_empty()).then(|| format!("depends_on: {}\n", json!(dependencies))),
        match row.command() {
            Some(command) => Some(format!("fitness_functions: {}\n", json!([command]))),
            None => row
                .verify
                .contains(char::is_alphanumeric)
                .then(|| format!("acceptance_criteria: {}\n", json!([row.verify]))),
        },
    ];
    let task = format!("{}{}", row.task, row.details);
    let rest = task.trim().split_once('\n').map_or("", |(_, rest)| rest.trim());
    let quoted: String = idea.lines().map(|line| format!("> {line}\n")).collect();
    format!(
        "---\nstatus: ready\n{}---\n# {}\n\n{}\n\nThis is one part of the following. The other parts have plans of their own.\n\n{quoted}",
        fields.into_iter().flatten().collect::<String>(),
        row.title(),
        if task.trim().lines().next() == Some(&row.title()) { rest } else { task.trim() },
    )
}
