//! What a workflow is to the engine, and how one calls another.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;

use super::agent_pool::RoleRequirement;
use super::definition::{Definition, DefinitionFile};
use super::interrupt::Interrupt;
use super::scope::Scope;
use crate::formats::library::Library;
use crate::problem::{Result, refuse};
use crate::settings::Settings;
use crate::store::event::{Event, Limits, Stage};
use crate::store::fact::Fact;
use crate::store::runs::Runs;
use crate::store::status::Status;
use crate::store::view::View;
use crate::text::title_of;

/// A value of it is what was fixed at launch. It runs in any scope.
pub trait Workflow: Sized + 'static {
    /// The `kind` of its runs.
    const KIND: &str;
    /// It goes on for as long as there is work, with checkpoints, and so cannot be another's child.
    const IS_ENDLESS: bool = false;
    const HAS_AGENTS: bool = true;

    type Input;
    /// The `result` of its status object, unless it is null. Its files are named from the workflow's scope.
    type Output: Serialize;

    /// Checks the input, and reads all that it names.
    async fn launch(input: Self::Input, environment: &Environment) -> Result<Launch>;

    /// From the files that `launch` froze.
    fn load(definition: Definition) -> Result<Self>;

    fn roles(&self) -> Vec<RoleRequirement>;

    async fn run(&self, scope: &Scope) -> Result<Self::Output, Interrupt>;

    /// Its part of the brief.
    fn digest(_: &View) -> Digest {
        Digest::default()
    }

    /// One of its own facts as a line of progress: a mark, a space and the words.
    fn narrate(_: &Fact, _at: Timestamp, _: &View) -> Option<String> {
        None
    }

    /// What a headless run prints of its result as it ends.
    fn closing_lines(_: &Status) -> Vec<String> {
        Vec::new()
    }
}

/// The project that a workflow is launched in.
pub struct Environment<'a> {
    pub library: &'a Library,
    pub settings: &'a Settings,
    pub runs: &'a Runs,
}

/// Each pair is a line and its detail.
#[derive(Default)]
pub struct Digest {
    /// Where it has got to.
    pub progress: Option<(String, String)>,
    /// The artifact that answers the run's question, once it is done.
    pub answer: Option<String>,
    pub confidence: Option<f64>,
    /// What its judges still hold against that answer.
    pub reservations: Vec<String>,
    /// For the summary line: how often its loop has run.
    pub count: Option<String>,
    /// Things outside the run that it keeps an eye on.
    pub watched: Vec<(String, String)>,
}

/// All that a workflow needs in a new run's folder.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub kind: &'static str,
    pub title: String,
    /// The words for its folder's name, in place of the title's first.
    pub name: Option<String>,
    pub workflow: String,
    /// It can start with no text from the operator.
    pub is_input_optional: bool,
    /// What a step does beyond following its role's skill, in words, by its key. A called file's steps follow their caller.
    pub step_notes: IndexMap<String, String>,
    pub description: Option<String>,
    /// What is known of the run's steps before it starts.
    pub stages: Vec<Stage>,
    /// Those that are known before it starts, each after those that it waits for.
    pub tasks: Vec<OpenTask>,
    /// What must hold for it to be done, in words.
    pub criteria: Vec<String>,
    pub definition: Vec<DefinitionFile>,
    /// Artifacts that the run starts with, each as its name and text.
    pub inputs: Vec<(String, String)>,
    pub roles: Vec<RoleRequirement>,
    pub limits: Limits,
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct OpenTask {
    pub id: String,
    pub title: String,
    /// The ids of the open tasks that it waits for.
    pub deps: Vec<String>,
}

impl Launch {
    /// `request` may be long: its first line of words becomes the title.
    pub fn new(kind: &'static str, request: &str, workflow: &str) -> Self {
        Self { kind, title: title_of(request), workflow: workflow.to_owned(), ..Self::default() }
    }
}

impl Scope {
    /// Runs another workflow in the child scope `name`. Its input is read and frozen the first time only.
    pub async fn call<W: Workflow>(&self, name: &str, input: W::Input) -> Result<W::Output, Interrupt> {
        let (run, mut child) = (&self.run, self.child(name));
        if W::IS_ENDLESS {
            refuse::<()>(
                format!("`{}` has no end, so no workflow can call it", W::KIND),
                "start it as a run of its own",
            )?;
        }
        let launch = async || {
            let library = Library::for_project(run.project.clone());
            let runs = Runs::at(run.folder.path().parent().unwrap_or(&run.project).to_owned());
            let launch =
                W::launch(input, &Environment { library: &library, settings: &run.settings, runs: &runs })
                    .await?;
            let rename = |file: DefinitionFile| DefinitionFile { name: child.full_name(&file.name), ..file };
            let files = DefinitionFile::add(
                &launch.definition.into_iter().map(rename).collect::<Vec<_>>(),
                &run.folder,
            )?;
            run.record(Event::Defined { files })?;
            for (name, text) in &launch.inputs {
                child.write(&format!("launch/{name}"), name, text).await?;
            }
            launch.notices.into_iter().try_for_each(|text| child.show().notice(text))?;
            child.show().stages(launch.stages).map(|()| launch.limits)
        };
        child.limits = Some(child.effect("launch", launch).await?);
        let workflow = W::load(Definition {
            folder: &run.folder,
            files: &run.view().definition,
            prefix: &child.prefix,
        })?;
        Box::pin(workflow.run(&child)).await
    }
}
