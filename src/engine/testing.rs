//! Running a workflow in this process, on a scripted executor.

use std::fs;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::json;

use super::{AgentPool, Definition, Interrupt, Launch, LockedRun, Runner, Scope, WhenIdle, Workflow};
use crate::agents::{Executor, Job, Link, Outcome};
use crate::formats::library::Library;
use crate::problem::Result;
use crate::settings::{Agent, Backend, Sandbox, Settings};
use crate::store::event::{Event, Failure, FailureKind, Isolation};
use crate::store::folder::{OUTPUT, RunFolder};
use crate::store::lock::wait_for_runner;
use crate::store::run::Run;
use crate::store::runs::Runs;
use crate::store::view::View;

/// Gives a job's reply.
type Script = dyn Fn(Job) -> BoxFuture<'static, String> + Send + Sync;

pub struct Scripted {
    script: Box<Script>,
    jobs: Mutex<Vec<Job>>,
}

impl Executor for Scripted {
    fn execute(&self, job: Job, link: Link) -> BoxFuture<'_, Result<Outcome>> {
        self.jobs.lock().unwrap().push(job.clone());
        Box::pin(async move {
            let path = job.call_dir.join(OUTPUT);
            let cancelled =
                Failure { kind: FailureKind::Cancelled, cause: "ended".into(), next: String::new() };
            let reply = link.cancel.run_until_cancelled((self.script)(job)).await;
            let reply = reply.map(|text| fs::write(&path, text).map(|()| path).unwrap()).ok_or(cancelled);
            Ok(Outcome {
                model: Some("scripted".into()),
                usage: Default::default(),
                reply,
                retry_after: None,
                exit: None,
            })
        })
    }
}

pub struct TestRun {
    pub folder: RunFolder,
    pub settings: Settings,
    project: tempfile::TempDir,
    executor: Arc<Scripted>,
}

impl TestRun {
    pub fn new<F>(launch: Launch, script: impl Fn(Job) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = String> + Send + 'static,
    {
        let project = tempfile::tempdir().unwrap();
        let library = Library { project: project.path().to_owned(), home: None, user: None };
        let agents = [("scripted".to_owned(), Agent::new("scripted", Backend::Command))].into();
        let settings = Settings { agents, sandbox: Sandbox::Off, ..Settings::default() };
        let (runs, agent_pool) = (
            Runs::at(project.path().join("runs")),
            AgentPool { settings: settings.clone(), notices: Vec::new() },
        );
        let folder = LockedRun::create(&runs, &library, launch, agent_pool, None, false).unwrap().folder;
        let executor =
            Arc::new(Scripted { script: Box::new(move |job| Box::pin(script(job))), jobs: Mutex::default() });
        Self { folder, settings, project, executor }
    }

    /// Runs until the workflow ends or waits for the operator.
    pub async fn resume<T: serde::Serialize>(
        &self,
        workflow: impl AsyncFn(&Scope) -> Result<T, Interrupt>,
    ) -> View {
        // Another test's child may hold a copy of the lock between its fork and its exec.
        wait_for_runner(&self.folder);
        let mut locked_run = LockedRun::take(&self.folder).unwrap().unwrap();
        locked_run.recorder.record(Event::Opened { isolation: Isolation::Prompt }).unwrap();
        let runner = Runner {
            project: self.project.path().to_owned(),
            settings: self.settings.clone(),
            executor: self.executor.clone(),
            when_idle: WhenIdle::Leave,
            observer: Box::new(|_, _| {}),
        };
        super::run(locked_run, runner, async |scope| workflow(scope).await.map(|output| json!(output)))
            .await
            .unwrap();
        self.open().view
    }

    pub fn load<W: Workflow>(&self) -> W {
        W::load(Definition { folder: &self.folder, files: &self.open().view.definition, prefix: "" }).unwrap()
    }

    pub fn open(&self) -> Run {
        Run::open(self.folder.clone()).unwrap()
    }

    /// Those that were started since this was last asked.
    pub fn take_jobs(&self) -> Vec<Job> {
        std::mem::take(&mut self.executor.jobs.lock().unwrap())
    }
}
