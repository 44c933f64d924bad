//! What a run's tasks are held to. It is frozen at launch, so no worker can loosen it: only the operator
//! can have it read again.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{PASS_MARK, Task};
use crate::agents::sandbox;
use crate::engine::{RoleConstraint, RoleRequirement};
use crate::formats::gates::{self, Gate, Status};
use crate::formats::library::Library;
use crate::problem::{Problem, Result};
use crate::settings::{self, Land, Settings, WorktreeSetup};
use crate::store::event::Isolation;
use crate::text::one_line;
use crate::workspace::copy::expand;
use crate::workspace::protected::Protection;
use crate::workspace::{CheckoutReads, Github, Repository, check_version};

/// What the command line and the workflow say.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choices {
    pub branch: Option<String>,
    pub allow_same_model: bool,
    /// Globs, from the project's folder, of the files that hold plans.
    pub plans: Vec<String>,
    /// Globs of the tests that every task may change.
    pub changes_tests: Vec<String>,
    /// A command beside the gates by which the run is judged.
    pub until_cmd: Option<String>,
    /// Agents, in place of the roles' own.
    pub worker: Option<String>,
    pub validator: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskConfig {
    pub branch: String,
    /// Not recorded by 0.1.0.
    #[serde(default)]
    started_on: Option<String>,
    pub gates: Vec<Gate>,
    pub(super) allow_same_model: bool,
    pub(super) worktree: WorktreeSetup,
    pub(super) worker: Option<String>,
    pub(super) validator: Option<String>,
    plans: Vec<String>,
    protected: Vec<String>,
    until_cmd: Option<String>,
    #[serde(default)]
    pub(super) proof: settings::Proof,
    #[serde(default)]
    pub(super) changes_tests: Vec<String>,
    #[serde(default)]
    pub(super) commit: settings::Commit,
    #[serde(default)]
    pub land: Land,
    #[serde(default)]
    pub github: settings::Github,
    /// Those of the repository that are not run.
    #[serde(skip)]
    idle_hooks: Vec<&'static str>,
    /// There are held-out checks, and no sandbox to hide them.
    #[serde(skip)]
    shows_held_out: bool,
    /// Pull requests are for the branch, which has commits that the server is not known to have.
    #[serde(skip)]
    is_unpushed: bool,
}

impl TaskConfig {
    /// Refuses a project that is no git repository with a commit, or whose gates cannot be read or trusted.
    pub async fn load(project: &Path, settings: &Settings, choices: Choices) -> Result<Self> {
        let Choices { branch, allow_same_model, plans, changes_tests, until_cmd, worker, validator } =
            choices;
        let gates = Self::gates(project, settings)?;
        check_version(project).await?;
        let repository = Repository::open(project).await?;
        let reads = CheckoutReads::new(&repository, project).await?;
        let is_sandboxed = || !matches!(sandbox::isolation(settings.sandbox), Ok(Isolation::Prompt));
        for gate in gates.iter().filter(|gate| gate.blocks()) {
            reads.refuse(&gate.id, gate.to_run().unwrap_or_default(), is_sandboxed).await?;
        }
        let mut config = Self {
            gates,
            is_unpushed: false,
            branch: repository.target_branch(branch.as_deref()).await?,
            started_on: Some(repository.checked_out().await?.unwrap_or_default()),
            allow_same_model,
            worktree: settings.worktree.clone(),
            worker,
            validator,
            plans,
            until_cmd,
            protected: settings.protected.clone(),
            proof: settings.proof.clone(),
            changes_tests,
            commit: settings.commit.clone(),
            land: settings.land,
            github: settings.github.clone(),
            idle_hooks: if settings.commit.hooks { Vec::new() } else { repository.commit_hooks().await?.1 },
            shows_held_out: settings.proof.held_out.is_some() && !is_sandboxed(),
        };
        config.refuse_exposed_held_out(project, &repository).await?;
        if config.land == Land::PullRequest {
            Github::of(&repository, &config.github).await?;
            let pushed = format!("refs/remotes/{}/{}", config.github.remote, config.branch);
            config.is_unpushed =
                !repository.is_ancestor(&format!("refs/heads/{}", config.branch), &pushed).await?;
        }
        if config.commit.sign {
            // Better now than when the first task is about to land.
            repository.signed_commit("HEAD^{tree}", "HEAD", "Can git sign?").await?;
        }
        Ok(config)
    }

    pub(super) fn choices(&self) -> Choices {
        let Self { branch, allow_same_model, plans, changes_tests, until_cmd, worker, validator, .. } =
            self.clone();
        Choices { branch: Some(branch), allow_same_model, plans, changes_tests, until_cmd, worker, validator }
    }

    /// The folder of the held-out checks, if one is set. It must still be there.
    pub(super) fn held_out(&self, project: &Path) -> Result<Option<PathBuf>> {
        let Some(folder) = self.proof.held_out.as_ref().map(|folder| project.join(folder)) else {
            return Ok(None);
        };
        let missing = || {
            Problem::new(
                "`proof.held_out` names no folder",
                "put the held-out checks there, or correct the setting",
            )
            .in_file(&folder)
        };
        Ok(Some(folder.canonicalize().ok().filter(|folder| folder.is_dir()).ok_or_else(missing)?))
    }

    async fn refuse_exposed_held_out(&self, project: &Path, repository: &Repository) -> Result<()> {
        let Some(folder) = self.held_out(project)? else { return Ok(()) };
        let overlaps = |name: PathBuf| {
            project
                .join(name)
                .canonicalize()
                .is_ok_and(|copied| copied.starts_with(&folder) || folder.starts_with(copied))
        };
        let cause = if project.starts_with(&folder) {
            "`proof.held_out` holds the project itself"
        } else if folder.starts_with(&repository.top) && repository.tracks(&folder).await? {
            "git holds the held-out checks, so agents can read them"
        } else if expand(project, &self.worktree.copy).into_iter().any(overlaps) {
            "`worktree.copy` would give agents the held-out checks"
        } else {
            return Ok(());
        };
        Err(Problem::new(cause, "keep them in a folder of their own, outside the repository")
            .in_file(folder)
            .into())
    }

    /// The branch that was checked out at launch, whose plans the run is for. Empty if there was none.
    pub fn started_on(&self) -> &str {
        self.started_on.as_ref().unwrap_or(&self.branch)
    }

    /// With `worktree` as the settings have it now.
    pub(super) fn with_current_setup(&self, project: &Path) -> Result<Self> {
        Ok(Self { worktree: current_settings(project)?.worktree, ..self.clone() })
    }

    /// With `worktree` and the gates as the settings have them now.
    pub(super) fn with_current_checks(&self, project: &Path) -> Result<Self> {
        let settings = current_settings(project)?;
        Ok(Self { gates: Self::gates(project, &settings)?, worktree: settings.worktree, ..self.clone() })
    }

    /// Those of the settings, then those of the gate file.
    pub fn gates(project: &Path, settings: &Settings) -> Result<Vec<Gate>> {
        let own = settings.gates.iter().map(|(id, setting)| setting.gate(id));
        Ok(own.chain(gates::load(project)?).collect())
    }

    pub fn roles(&self) -> Vec<RoleRequirement> {
        vec![
            RoleRequirement {
                agent: self.worker.clone(),
                constraint: RoleConstraint::Write,
                ..RoleRequirement::role("worker")
            },
            self.validator_role(),
        ]
    }

    pub(super) fn validator_role(&self) -> RoleRequirement {
        let constraint =
            if self.allow_same_model { RoleConstraint::Any } else { RoleConstraint::SecondOpinion };
        RoleRequirement { agent: self.validator.clone(), constraint, ..RoleRequirement::role("validator") }
    }

    /// What the operator should hear at launch.
    pub fn notices(&self) -> Vec<String> {
        let ungated = "The project has no gate that blocks, so only a task's own checks and the validator stand before a commit. \
                       Set `gates` in watchdeck.yaml.";
        let waived = "--allow-same-model: the validator may be the same model as the worker.";
        let exposed = "There is no sandbox, so an agent that looks for the held-out checks can read them.";
        let verb = if self.idle_hooks.len() == 1 { "hook is" } else { "hooks are" };
        let unhooked = format!(
            "The repository's {} {verb} not run on the tasks' commits. Set `commit: {{ hooks: true }}` to change that.",
            self.idle_hooks.join(" and ")
        );
        let unpushed = format!(
            "Push `{}` first: `{}` lacks some of its commits, which every pull request would otherwise publish.",
            self.branch, self.github.remote
        );
        let notices = [
            (self.is_unpushed, unpushed.as_str()),
            (!self.idle_hooks.is_empty(), unhooked.as_str()),
            (!self.gates.iter().any(Gate::blocks), ungated),
            (self.allow_same_model, waived),
            (self.shows_held_out, exposed),
        ];
        let idle = self.gates.iter().filter(|gate| gate.status == Status::Enforced && !gate.blocks());
        let idle = idle.map(|gate| {
            format!(
                "The enforced check `{}` has no `command` in {}, so it is not run.",
                one_line(&gate.id, 80),
                gates::FILE
            )
        });
        notices.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned()).chain(idle).collect()
    }

    /// What must hold for a task to be done, in words.
    pub fn criteria(&self) -> Vec<String> {
        let gates = self.gates.iter().filter(|gate| gate.blocks());
        let gates = gates.map(|gate| format!("the gate `{}` passes on each task's change", gate.id));
        let validator = format!("the validator passes each change with at least {PASS_MARK}/10");
        gates.chain([validator, format!("each task has landed on {}", self.destination())]).collect()
    }

    pub fn lands_in_checkout(&self) -> bool {
        self.land == Land::Merge && self.branch == self.started_on()
    }

    /// Completes "work lands on …".
    pub fn destination(&self) -> String {
        match self.land {
            Land::Merge => format!("`{}`", self.branch),
            Land::Branch => format!("a branch of its own, from `{}`", self.branch),
            Land::PullRequest => format!("a branch of its own, with a pull request for `{}`", self.branch),
        }
    }

    /// Those of the project's gates.
    pub fn commands(&self) -> Vec<&str> {
        self.gates.iter().filter_map(Gate::to_run).collect()
    }

    pub(super) fn protection<'a>(&'a self, task: &'a Task) -> Protection<'a> {
        let plans = self.plans.iter().map(|glob| (glob.as_str(), "a plan file"));
        let globs = plans
            .chain(self.protected.iter().map(|glob| (glob.as_str(), "listed under `protected`")))
            .collect();
        let commands = self.gates.iter().chain(&task.gates).filter_map(Gate::to_run);
        Protection {
            globs,
            commands: commands
                .chain(self.worktree.setup.as_deref())
                .chain(self.until_cmd.as_deref())
                .collect(),
        }
    }
}

fn current_settings(project: &Path) -> Result<Settings> {
    Ok(settings::load(&Library::for_project(project.to_owned()))?.settings)
}
