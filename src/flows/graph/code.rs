//! The steps that need the repository: `task`, and those with `access: run`. All share one task runner, and so one
//! queue for landing.

use std::cell::RefCell;
use std::collections::HashSet;

use serde_json::json;
use tokio::sync::{Mutex, Semaphore};

use super::Run;
use super::actions::Context;
use super::results::Ended;
use crate::engine::{self, Interrupt, Scope};
use crate::flows::background::project_context::ProjectContext;
use crate::flows::background::reports;
use crate::flows::task::{Outcome, Task, TaskConfig, TaskRunner};
use crate::formats::Access;
use crate::formats::workflow::expression::printed;
use crate::formats::workflow::{Action, Step};
use crate::problem::Problem;
use crate::store::artifacts::sha256;
use crate::store::fact::Fact;
use crate::text::title_of;

pub struct Code<'a> {
    /// That of the outermost workflow.
    scope: &'a Scope,
    runner: TaskRunner<'a>,
    /// Once the gates have been tried on the untouched branch.
    background: Mutex<Option<String>>,
    /// The keys of the tasks that a step has taken in this replay.
    taken: RefCell<HashSet<String>>,
    workers: Semaphore,
    worktrees: Semaphore,
}

impl<'a> Code<'a> {
    pub async fn open(scope: &'a Scope, config: &TaskConfig) -> Result<Self, Interrupt> {
        let [workers, worktrees] =
            [(); 2].map(|()| Semaphore::new(scope.run.settings.max_parallel.min(Semaphore::MAX_PERMITS)));
        let mut runner = TaskRunner::open(scope, config).await?;
        runner.share_branch();
        Ok(Self {
            scope,
            runner,
            background: Mutex::new(None),
            taken: RefCell::default(),
            workers,
            worktrees,
        })
    }

    /// The key of a step of `scope`, as the runner's scope knows it.
    fn key(&self, scope: &Scope, key: &str) -> String {
        scope.full_name(key)[self.scope.full_name("").len()..].to_owned()
    }

    /// A task is known by its text. After an edit or in a fork, other work is then a new task, and the same work is
    /// not done again, wherever its item has moved in the list.
    async fn task_key(&self, step: &str, text: &str) -> Result<String, Interrupt> {
        let list: Vec<&str> = step.split('/').filter(|part| !part.starts_with("item-")).collect();
        let stem = format!("{}-{:.10}", Task::key_for(&list.join("/")), sha256(text.as_bytes()));
        let is_free = |key: &String| !self.taken.borrow().contains(key) && !self.runner.is_abandoned(key);
        // The record of the tasks that this step has had, the present one last.
        let record = |number: usize| format!("base/tasks/{step}/{number}");
        let had = (0..).take_while(|number| self.scope.recorded().has_effect(&record(*number))).count();
        let earlier: Option<String> = self.scope.recorded().effect(&record(had.saturating_sub(1)))?;
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let own = earlier.clone().filter(|key| key.starts_with(&stem));
        let key = own.into_iter().chain([stem.clone()]).chain(numbered).find(is_free).unwrap_or_default();
        self.taken.borrow_mut().insert(key.clone());
        if earlier.as_ref() != Some(&key) {
            if let Some(earlier) = earlier.filter(is_free) {
                self.runner.abandon(&earlier, "its step asks for other work now").await?;
            }
            self.scope.effect(&record(had), async || Ok(key.clone())).await?;
        }
        Ok(key)
    }

    /// Not before the first task, since a condition may skip them all.
    async fn background(&self) -> Result<String, Interrupt> {
        let mut known = self.scope.wait_for(self.background.lock()).await;
        if known.is_none() {
            self.runner.check_base().await?;
            *known = Some(ProjectContext::load(self.scope, "base/context").await?.markdown());
        }
        Ok(known.clone().unwrap_or_default())
    }
}

impl<'a> Run<'a> {
    fn code(&self) -> Result<&'a Code<'a>, Problem> {
        self.code.ok_or_else(|| Problem::new("this run was launched without a repository", "start a new run"))
    }

    /// Gives a step with `access: run` a worktree, which is thrown away afterwards.
    pub async fn in_place<T>(
        &self,
        step: engine::Step,
        act: impl AsyncFnOnce(engine::Step) -> Result<T, Interrupt>,
    ) -> Result<T, Interrupt> {
        if step.access != Access::Run {
            return act(step).await;
        }
        let (code, scope) = (self.code()?, self.scope);
        let (key, _room) = (code.key(scope, &step.key), scope.wait_for(code.worktrees.acquire()).await);
        Box::pin(
            code.runner
                .in_scratch_worktree(&key, async |worktree| act(engine::Step { worktree, ..step }).await),
        )
        .await
    }
}

impl Context<'_> {
    /// The `inputs` are the task's background.
    pub async fn task(&self, step: &Step, mut text: String, inputs: &[String]) -> Result<Ended, Interrupt> {
        let (scope, code) = (self.run.scope, self.run.code()?);
        if let (Some(item), Action::Task(template)) = (self.item, &step.action)
            && !template.uses_item()
        {
            text += &format!("\n\nDo this for: {}", printed(item));
        }
        scope.open(self.compound(step), &text).await?;
        let (key, mut brief) = (code.key(scope, &step.id), text.trim().to_owned() + "\n");
        brief.extend(self.round.notes.iter().map(|note| format!("\nThe operator adds: {note}\n")));
        for name in inputs {
            brief += &format!(
                "\n<background file=\"{name}\">\n{}\n</background>\n",
                scope.read(name).await?.trim_end()
            );
        }
        let effort = step.options.effort.map(str::to_owned).or(scope.effort().cloned());
        let mut task = Task {
            key: code.task_key(&key, &text).await?,
            title: title_of(&text),
            brief,
            effort,
            ..Task::default()
        };
        code.scope.show().parts(&key, task.title.clone(), task.stage(Vec::new()).lanes)?;
        code.scope.show().fact(&format!("{}/listed", task.key), Fact::Task(task.fact()))?;
        task.brief += &code.background().await?;

        let Outcome::Landed(landed) = code.runner.complete(&task, &code.workers, &async || Ok(None)).await?
        else {
            let value = json!({ "landed": false, "commit": null, "proof": null });
            return self
                .complete(
                    step,
                    &format!("# {}\n\nThe operator skipped this task.\n", task.title),
                    Some(value),
                )
                .await;
        };
        reports::write_landed(code.scope, &task, &landed, &task.title).await?;
        let report = code.scope.read(&landed.report).await?;
        let text = format!("# {}\n\nIt {}.\n\n{}\n", task.title, reports::landing(&landed), report.trim());
        self.complete(
            step,
            &text,
            Some(json!({ "landed": true, "commit": landed.commit, "proof": landed.grade })),
        )
        .await
    }
}
