//! Trying the set-up and the gates as a run would, before there is one.

use std::cell::RefCell;
use std::fs;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Project, block_on};
use crate::agents::Local;
use crate::engine::{self, AgentPool, Launch, LockedRun, Runner, WhenIdle};
use crate::flows::task::{Choices, TaskConfig, TaskRunner, Trial, TrialStep};
use crate::problem::{ProblemKind, Result};
use crate::settings::Settings;
use crate::store::event::{Isolation, State};
use crate::store::fact::GateState;
use crate::store::lock::has_runner;
use crate::store::run::Run;
use crate::store::runs::Runs;
use crate::text::{clock, counted, one_line};
use crate::workspace::Repository;

/// In the runs folder. Gates need a run to belong to, and no list shows one in a hidden folder.
pub(super) const FOLDER: &str = ".doctor";
const LAST_LINES: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GateCheck {
    pub ok: bool,
    /// `running`, `done`, `failed` or `interrupted`.
    pub state: State,
    #[serde(flatten)]
    pub trial: Trial,
    pub isolation: Isolation,
    /// What ended it before all had run, other than a failed set-up.
    pub problem: Option<String>,
    pub notices: Vec<String>,
}

impl Project {
    /// Calls `progress` whenever a step starts or ends. Only the latest check's logs are kept.
    pub fn check_gates(&self, branch: Option<String>, progress: impl Fn(&GateCheck)) -> Result<GateCheck> {
        self.operator_only("try the gates")?;
        self.learn_secrets();
        let settings = Settings { notify: Vec::new(), ..self.loaded.settings.clone() };
        let config = block_on(async {
            let config =
                TaskConfig::load(self.root(), &settings, Choices { branch, ..Choices::default() }).await?;
            // A run would make it, and a check leaves nothing behind.
            match Repository::open(self.root()).await?.has_branch(&config.branch).await? {
                true => Ok(config),
                false => ProblemKind::NotFound
                    .refuse(format!("there is no branch `{}`", config.branch), "name one that exists"),
            }
        })?;

        let runs = Runs::at(self.runs.dir().join(FOLDER));
        for earlier in runs.list().iter().filter(|earlier| !has_runner(earlier)) {
            let _ = fs::remove_dir_all(earlier.path());
        }
        let agent_pool = AgentPool { settings: settings.clone(), notices: Vec::new() };
        let launch = Launch::new("doctor", "doctor gates", "doctor");
        let locked_run = LockedRun::create(&runs, &self.library, launch, agent_pool, None, false)?;
        let folder = locked_run.folder.clone();
        let check = RefCell::new(GateCheck {
            ok: false,
            state: State::Running,
            trial: Trial::default(),
            isolation: locked_run.view().isolation,
            problem: None,
            notices: config.notices(),
        });
        let runner = Runner {
            project: self.root().to_owned(),
            settings,
            executor: Arc::new(Local::default()),
            when_idle: WhenIdle::Leave,
            observer: Box::new(|_, _| {}),
        };
        block_on(engine::run(locked_run, runner, async |scope| {
            let report = |trial: &Trial| {
                check.borrow_mut().trial = trial.clone();
                progress(&check.borrow());
            };
            TaskRunner::open(scope, &config).await?.trial(report).await.map(|()| Value::Null)
        }))?;

        let (mut check, view) = (check.into_inner(), Run::open(folder)?.view);
        let has_failed = check.trial.steps().any(|step| step.state == GateState::Failed);
        check.state = if has_failed && view.state == State::Done { State::Failed } else { view.state };
        check.ok = check.state == State::Done;
        check.problem = view.message.filter(|_| view.state == State::Failed);
        for step in [&mut check.trial.setup].into_iter().chain(&mut check.trial.gates) {
            if step.state == GateState::Running {
                step.state = GateState::Pending;
            }
        }
        Ok(check)
    }
}

impl GateCheck {
    /// What is tried, and where.
    pub fn heading(&self) -> String {
        let Trial { branch, commit, .. } = &self.trial;
        let sandbox = if self.isolation == Isolation::Sandbox { "in the sandbox" } else { "with no sandbox" };
        format!("A fresh worktree of {} at {commit:.7}, {sandbox}", one_line(branch, 80))
    }

    /// All has run, and the worktree is being removed. With a large environment in it, that takes a while.
    pub fn is_tidying(&self) -> bool {
        self.state == State::Running && self.trial.steps().all(|step| step.state != GateState::Running)
    }

    /// How it ended, in a sentence.
    pub fn verdict(&self) -> String {
        let Trial { setup, gates, .. } = &self.trial;
        let in_state = |state| gates.iter().filter(|gate| gate.state == state).count();
        let (passed, failed) = (in_state(GateState::Passed), in_state(GateState::Failed));
        let took = seconds(self.trial.steps().filter_map(|step| step.seconds).sum());
        match self.state {
            State::Running if self.is_tidying() => "Removing the worktree…".to_owned(),
            State::Running => "Running…".to_owned(),
            State::Done if gates.is_empty() => "There is no gate to run.".to_owned(),
            State::Done if passed == gates.len() => format!("{} passed in {took}.", counted(passed, "gate")),
            State::Done => {
                format!("{passed} of {} passed in {took}; none blocks.", counted(gates.len(), "gate"))
            }
            State::Failed if setup.state == GateState::Failed => {
                "The set-up failed, so no gate ran.".to_owned()
            }
            State::Failed if failed > 0 => format!("{failed} of {} failed.", counted(gates.len(), "gate")),
            State::Failed => "The gates could not be run.".to_owned(),
            _ => "Stopped before the end.".to_owned(),
        }
    }
}

impl TrialStep {
    pub fn time(&self) -> String {
        self.seconds.map(seconds).unwrap_or_default()
    }

    /// Of a failed step's output. Its log has the rest.
    pub fn last_lines(&self) -> impl Iterator<Item = &str> {
        let output = self.output.as_deref().unwrap_or_default();
        output.lines().skip(output.lines().count().saturating_sub(LAST_LINES))
    }

    /// What it runs.
    pub fn what(&self) -> &str {
        self.command.as_deref().unwrap_or("only the checkout: there is no `worktree.setup`")
    }

    /// Why it failed, how many tests ran, and what it rewrote. Empty if there is none of these.
    pub fn remarks(&self) -> String {
        let warns = if self.state == GateState::Warned { ", but does not block" } else { "" };
        let failure = self.failure.as_ref().map(|failure| format!("{failure}{warns}"));
        let tests = self.tests.as_ref().map(|tests| {
            let ran = counted(tests.ran as usize, if tests.counts_packages { "package" } else { "test" });
            if tests.failed > 0 { format!("{} of {ran} failed", tests.failed) } else { ran }
        });
        let rewrote = (!self.rewrote.is_empty())
            .then(|| format!("rewrote {}", one_line(&self.rewrote.join(", "), 200)));
        [failure, tests, rewrote].into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

fn seconds(seconds: f64) -> String {
    match std::time::Duration::try_from_secs_f64(seconds) {
        Ok(span) if seconds >= 60.0 => clock(span),
        _ => format!("{seconds:.1}s"),
    }
}
