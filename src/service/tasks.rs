//! Acting on one task of a run, while the others go on.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command as Program;

use super::control::{Receipt, until_taken};
use super::{Project, Resume, Resumed, RunOptions, block_on, follow};
use crate::agents::{self, Secrets};
use crate::flows::task::{self, HAND_BACK, Instruction, TAKEN};
use crate::formats::source::PROMPT;
use crate::problem::{IoContext, ProblemKind, Result, sentence, suggest};
use crate::store::commands;
use crate::store::event::{Command, Question, State};
use crate::store::fact::{Task, TaskState};
use crate::store::folder::{CONVERSATION, RunFolder};
use crate::store::run::Run;
use crate::store::view::{View, is_under, word};
use crate::text::{decode, inert, one_line};
use crate::workspace::{Repository, Worktree, Worktrees};

/// A task's worktree, for the operator to work in.
pub struct TaskFolder {
    pub title: String,
    pub folder: PathBuf,
    /// The worker's own program, on its conversation.
    pub conversation: Option<Program>,
}

impl TaskFolder {
    /// Runs the conversation, or else the operator's shell, until they leave it. It needs the terminal.
    pub fn enter(self) -> Result<()> {
        let title = one_line(&self.title, 200);
        let greeting = format!(
            "{title}\nThis is the task's own copy of the repository: {}\n\
             `git log --stat` and `git status` show its change so far. Leave to return to watchdeck, where you hand back \
             a task that you have taken over.\n",
            self.folder.display()
        );
        let _ = writeln!(std::io::stdout(), "{}", inert(&greeting));
        let shell = std::env::var_os("SHELL").filter(|shell| !shell.is_empty()).unwrap_or("/bin/sh".into());
        let mut program = self.conversation.unwrap_or_else(|| Program::new(shell));
        let ran = program.current_dir(&self.folder).env("PWD", &self.folder).status();
        ran.map(drop).context("run", Path::new(program.get_program()))
    }
}

/// The task that `id` means: its whole id, the id without `task-`, or a start that no other shares.
pub fn find<'a>(view: &'a View, id: &str) -> Result<&'a Task> {
    let long = format!("task-{id}");
    let mut starting =
        view.tasks.values().filter(|task| task.key.starts_with(id) || task.key.starts_with(&long));
    let only = starting.next().filter(|_| starting.next().is_none() && !id.is_empty());
    match view.tasks.get(id).or(view.tasks.get(&long)).or(only) {
        Some(task) => Ok(task),
        None if view.tasks.is_empty() => {
            ProblemKind::NotFound.refuse("this run has no tasks", "see `watchdeck list`")
        }
        None => ProblemKind::NotFound.refuse(
            format!("no single task has the id `{}`", one_line(id, 80)),
            format!(
                "{} `watchdeck status` has their titles; a plan that has not started has no task yet",
                sentence(suggest(id, view.tasks.keys()))
            ),
        ),
    }
}

/// Like `find`, for a task that has yet to land.
pub fn find_open<'a>(view: &'a View, id: &str) -> Result<&'a Task> {
    let task = find(view, id)?;
    match task.state {
        TaskState::Landed => ProblemKind::Conflict.refuse(
            format!("{} has landed", task.key),
            "revert it, redo it or follow it up with `watchdeck review`",
        ),
        TaskState::Done | TaskState::Skipped => ProblemKind::Conflict
            .refuse(format!("{} has ended: it is {}", task.key, word(task.state)), "start a new run for it"),
        _ => Ok(task),
    }
}

/// For a front end that sees for itself when the runner has obeyed.
pub fn send_instruction(run: &Run, id: &str, instruction: Instruction) -> Result<()> {
    let task = find_open(&run.view, id)?;
    if task.state == TaskState::Pending && instruction != Instruction::Skip {
        return ProblemKind::Conflict
            .refuse(format!("{} has not started", task.key), "wait for its turn, or skip it");
    }
    commands::send(&run.folder, &Command::Instruct { to: task.key.clone(), action: word(instruction) })
}

/// The question that holds the task for the operator.
pub fn takeover_question<'a>(run: &'a Run, task: &str) -> Option<&'a Question> {
    let mut questions = run.open_questions().map(|asked| &asked.question);
    questions.find(|question| question.reason == TAKEN && is_under(&question.key, task))
}

impl Project {
    pub fn instruct(&self, name: &str, id: &str, instruction: Instruction) -> Result<Receipt> {
        let run = Run::open(self.run_to_change(Some(name), "change a task")?)?;
        send_instruction(&run, id, instruction)?;
        until_taken(run)
    }

    /// The task's change so far, as a patch.
    pub fn task_diff(&self, run: &Run, id: &str) -> Result<String> {
        let task = find(&run.view, id)?;
        let live =
            task::live_base(&run.view, task).map(|base| self.patch_so_far(&run.folder, &task.key, base));
        match (live.transpose()?.flatten(), &task.diff) {
            (Some(patch), _) => Ok(patch),
            (None, Some(name)) => Ok(decode(&PROMPT.read(&run.folder.join(name))?)),
            (None, None) => Ok(String::new()),
        }
    }

    /// From `base` to the task's files. `None` if it has no worktree.
    pub fn patch_so_far(&self, run: &RunFolder, task: &str, base: &str) -> Result<Option<String>> {
        self.learn_secrets();
        let patch = block_on(async { self.worktree(run, task).await?.patch_so_far(base).await })?;
        Ok(patch.map(|patch| Secrets::known().hide(&patch)))
    }

    pub fn task_place(&self, run: &Run, id: &str) -> Result<TaskFolder> {
        let task = find(&run.view, id)?;
        let folder = block_on(self.worktree(&run.folder, &task.key))?.project();
        if !folder.is_dir() {
            let next = task
                .branch
                .as_ref()
                .map_or("wait for its turn".to_owned(), |branch| format!("its work is on `{branch}`"));
            return ProblemKind::NotFound.refuse(format!("{} has no worktree", task.key), next);
        }
        let is_worker = |key: &str| is_under(key, &task.key) && key.ends_with("/worker");
        let conversation =
            run.view.steps.values().rev().filter(|step| is_worker(&step.key)).find_map(|step| {
                let id = std::fs::read_to_string(run.folder.join(step.call()?).join(CONVERSATION)).ok()?;
                let agent = self.agent_pool(None).ok()?.settings.agents.get(step.agent.as_ref()?)?.clone();
                agents::reopen_conversation(&agent, self.root(), &id)
            });
        Ok(TaskFolder { title: task.title.clone(), folder, conversation })
    }

    /// Returns once the task's agent has ended and the task is held.
    pub fn take_task(self, name: &str, id: &str) -> Result<TaskFolder> {
        let mut run = Run::open(self.run_to_change(Some(name), "take a task over")?)?;
        let key = find_open(&run.view, id)?.key.clone();
        if takeover_question(&run, &key).is_some() {
            return self.task_place(&run, &key);
        }
        // Any other run would go on spending, which nobody has asked for.
        if !run.has_runner && run.view.state != State::Waiting {
            let next = format!("run `watchdeck resume {} --step` first", run.folder.id());
            return ProblemKind::Conflict.refuse("no runner lives to hold the task", next);
        }
        send_instruction(&run, &key, Instruction::Take)?;
        let resume = Resume { options: RunOptions::default(), one_step: false };
        let project = if run.has_runner {
            self
        } else {
            match self.resume(Some(name), resume)? {
                Resumed::Opened(opened) => opened.detach()?,
                Resumed::Running(project, _) => *project,
                Resumed::Done(_) => {
                    return ProblemKind::Conflict.refuse("the run is done", "see `watchdeck review`");
                }
            }
        };
        follow::events(
            &mut run,
            |_, _| {},
            |run| takeover_question(run, &key).is_some() || find_open(&run.view, &key).is_err(),
        )?;
        match takeover_question(&run, &find_open(&run.view, &key)?.key) {
            Some(_) => project.task_place(&run, &key),
            None => ProblemKind::Conflict
                .refuse("the run ended before the task was held", "see `watchdeck status`"),
        }
    }

    pub fn hand_back(&self, name: &str, id: &str, note: Option<String>) -> Result<Receipt> {
        let run = self.open_run(Some(name))?;
        let key = &find(&run.view, id)?.key;
        match takeover_question(&run, key) {
            Some(question) => self.answer(name, &question.id, HAND_BACK, note),
            None => ProblemKind::Conflict.refuse(format!("you have not taken {key} over"), "`take` it first"),
        }
    }

    async fn worktree(&self, run: &RunFolder, task: &str) -> Result<Worktree> {
        Ok(Worktrees::of(&Repository::open(self.root()).await?)?.get(&run.id(), task))
    }
}
