//! One job on a worker: its files from the git remote, the job as a runner would run it, and what it left.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::payload::{Assignment, Change, Files, Finished, REFS};
use super::progress::Progress;
use super::worker::{HEARTBEAT, Worker, persistently};
use crate::agents::{Executor, Job, Link, Order, Outcome, Report, Secrets, Withheld, Work, sandbox};
use crate::formats::Access;
use crate::problem::{IoContext, Result, refuse};
use crate::process;
use crate::settings::{Agent, WorktreeSetup};
use crate::stall::CpuMeter;
use crate::store::artifacts::{open_regular, sha256};
use crate::store::event::Isolation;
use crate::store::folder::{ACTIVITY, OUTPUT, REPLY};
use crate::text::decode;
use crate::workspace::copy::expand;
use crate::workspace::{Repository, Worktree, Worktrees};

/// Between two looks at a job's processes.
const CPU_INTERVAL: Duration = Duration::from_secs(2);
/// In place of a run's id, so that one run's spare worktrees serve the next.
const WORKTREES: &str = "jobs";

impl Worker {
    /// `name` is this attempt's own.
    pub async fn run_job(
        &self,
        name: &str,
        assignment: Assignment,
        progress: &watch::Sender<Progress>,
        cancel: &CancellationToken,
    ) -> Result<Finished> {
        let Assignment { run, place, key, role, attempt, mut work, access, timeout, sandbox, files } =
            assignment;
        if let Work::Agent(call) = &mut work {
            call.agent = self.own_version_of(&call.agent);
        }
        let run_dir = self.home.join("runs").join(run.replace('/', "-"));
        let (call_dir, project) = (run_dir.join(name), self.home.join("empty"));
        [&call_dir, &project]
            .into_iter()
            .try_for_each(|folder| fs::create_dir_all(folder).context("create", folder))?;
        let variables = self
            .setup
            .settings
            .token_variables()
            .into_iter()
            .chain(self.setup.temporal.api_key_env.clone())
            .collect();
        let job = Job {
            key,
            role,
            attempt,
            last_ended: 0,
            work,
            access,
            worktree: None,
            timeout,
            is_sandboxed: sandbox::isolation(sandbox)? == Isolation::Sandbox,
            hidden: None,
            withheld: Withheld { variables, ..Withheld::default() },
            project,
            run_dir,
            call_dir: call_dir.clone(),
        };
        let is_command = matches!(job.work, Work::Command(_));
        let finished = match files {
            None => {
                self.execute(job, progress, cancel).await.map(|outcome| self.finished(outcome, &call_dir))
            }
            Some(files) => self.in_worktree(job, (name, &place), &files, progress, cancel).await,
        };
        let _ = fs::remove_dir_all(&call_dir);
        finished.map(|finished| Finished { is_command, was_denied: progress.borrow().was_denied, ..finished })
    }

    /// With this machine's program, variables and address, if its settings have an agent of that name and type.
    fn own_version_of(&self, sent: &Agent) -> Agent {
        let own = self.setup.settings.agents.get(&sent.name).filter(|own| own.backend == sent.backend);
        let mut agent = Agent { model: sent.model.clone(), price: sent.price, ..own.unwrap_or(sent).clone() };
        if let Some(program) = agent.command.first_mut().filter(|program| program.contains('/')) {
            *program = self.setup.folder.join(&program).to_string_lossy().into_owned();
        }
        agent
    }

    async fn in_worktree(
        &self,
        job: Job,
        (name, place): (&str, &str),
        files: &Files,
        progress: &watch::Sender<Progress>,
        cancel: &CancellationToken,
    ) -> Result<Finished> {
        let WorktreeSetup { setup, copy } = files.setup.clone().unwrap_or_default();
        let turn = self.clones.lock().await;
        let clone = self.home.join("clones").join(&sha256(files.remote.as_bytes())[..16]);
        let repository =
            Repository::mirror(&clone, &files.prefix, &files.remote, &format!("{REFS}/{place}/in")).await?;
        let worktree = Worktrees::of(&repository)?.get(WORKTREES, name);
        let _slot = worktree.take_slot()?;
        repository.take_copies(&self.setup.folder, &copy).await?;
        let copied = Box::pin(worktree.create(&files.base, &copy)).await?;
        drop(turn);
        Secrets::learn(&self.setup.folder, &self.setup.settings, &expand(&self.setup.folder, &copy));

        let (call_dir, project) =
            (job.call_dir.clone(), repository.top.join(&repository.prefix).components().collect());
        let job = Job { worktree: Some(worktree.workdir(&files.base)), project, ..job };
        let run = async {
            let failed_setup = self.set_up(&job, &worktree, setup.as_deref(), progress, cancel).await?;
            worktree.finish(&files.base, copied, setup.is_some()).await?;
            // An agent goes on, since a set-up that its own work has broken is for it to mend.
            if let Some(failed) = failed_setup.filter(|_| !matches!(job.work, Work::Agent(_))) {
                return Ok(self.finished(failed, &call_dir));
            }
            if files.commit != files.base {
                worktree.take_files(&files.base, &files.commit).await?;
            }
            let may_write = job.access == Access::Write;
            let mut finished = self.finished(self.execute(job.clone(), progress, cancel).await?, &call_dir);
            let project = worktree.project();
            let reports = expand(&project, files.reports.as_slice());
            finished.reports = texts(&project, reports.iter().filter_map(|name| name.to_str()));
            let push = async {
                let (from, to) = (files.commit.clone(), worktree.files_as_commit(&files.base).await?);
                if repository.tree_of(&from).await? == repository.tree_of(&to).await? {
                    return Ok(None);
                }
                let reference = format!("{REFS}/{place}/out-{}", progress.borrow().attempt);
                let refspec = [format!("{to}:{reference}")];
                persistently(|| repository.push_refs(&files.remote, &refspec))
                    .await
                    .map(|()| Some(Change { reference, from, to }))
            };
            if may_write {
                match push.await {
                    Ok(change) => finished.change = change,
                    Err(problems) => finished.fail(&problems.0[0]),
                }
            }
            Ok(finished)
        };
        let finished = Box::pin(run).await;
        let _turn = self.clones.lock().await;
        // What cannot be removed now only takes room.
        let _ = worktree.release().await;
        finished
    }

    /// Gives the outcome of a set-up that failed.
    async fn set_up(
        &self,
        job: &Job,
        worktree: &Worktree,
        setup: Option<&str>,
        progress: &watch::Sender<Progress>,
        cancel: &CancellationToken,
    ) -> Result<Option<Outcome>> {
        let Some(command) = setup else { return Ok(None) };
        let setup_job = Job {
            work: Work::Command(command.to_owned()),
            access: Access::Write,
            call_dir: job.call_dir.join("setup"),
            ..job.clone()
        };
        fs::create_dir_all(&setup_job.call_dir).context("create", &setup_job.call_dir)?;
        worktree.restore_dependencies(setup).await?;
        let mut outcome = self.execute(setup_job.clone(), progress, cancel).await?;
        let Err(failure) = &mut outcome.reply else {
            worktree.save_node_modules(setup).await;
            return Ok(None);
        };
        failure.cause = format!("could not run, since `worktree.setup` {} on {}", failure.cause, self.host);
        let _ = fs::rename(setup_job.call_dir.join(OUTPUT), job.call_dir.join(OUTPUT));
        Ok(Some(outcome))
    }

    async fn execute(
        &self,
        job: Job,
        progress: &watch::Sender<Progress>,
        cancel: &CancellationToken,
    ) -> Result<Outcome> {
        let ((reporter, mut reports), (orders, ordered)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (run_dir, call_dir, is_setup) =
            (job.run_dir.clone(), job.call_dir.clone(), job.call_dir.ends_with("setup"));
        progress.send_modify(|progress| progress.has_started = true);
        let hear = async {
            while let Some(report) = reports.recv().await {
                match report {
                    Report::Spent(usage) => progress.send_modify(|progress| progress.spent = Some(usage)),
                    // Nothing can be sent to a running activity, so nobody can be asked.
                    Report::Permission { id, .. } => {
                        progress.send_modify(|progress| progress.was_denied = true);
                        let _ = orders.send(Order::Permit { id, allowed: false });
                    }
                    Report::Host(_) | Report::Notice(_) => {}
                }
            }
            std::future::pending().await
        };
        let watch = async {
            let (began, mut cpu, mut measured_at) = (Instant::now(), CpuMeter::default(), Instant::now());
            loop {
                tokio::time::sleep(HEARTBEAT / 2).await;
                let mut is_busy = is_setup;
                if measured_at.elapsed() > CPU_INTERVAL {
                    measured_at = Instant::now();
                    is_busy |=
                        cpu.worked_at(process::cpu_of_call(&run_dir, &call_dir), began.elapsed()).is_some();
                }
                progress.send_modify(|progress| {
                    progress.busy += u64::from(is_busy);
                    if !is_setup {
                        progress.read_streams(&call_dir);
                    }
                });
            }
        };
        let outcome = tokio::select! {
            outcome = self.local.execute(job, Link { cancel: cancel.clone(), reports: reporter, orders: ordered }) => outcome?,
            never = hear => never,
            never = watch => never,
        };
        if cancel.is_cancelled() {
            progress.send_modify(|progress| progress.spent = Some(outcome.usage));
            refuse("the job was ended before it was done", "start the worker again")
        } else {
            Ok(outcome)
        }
    }

    fn finished(&self, mut outcome: Outcome, call_dir: &Path) -> Finished {
        outcome.reply = outcome.reply.map(|path| path.file_name().unwrap_or_default().into());
        let outputs = texts(call_dir, [OUTPUT, ACTIVITY, REPLY].into_iter());
        Finished {
            host: self.host.clone(),
            is_command: false,
            was_denied: false,
            outcome,
            outputs,
            reports: Vec::new(),
            change: None,
        }
    }
}

/// Those of the files that exist, with their secrets masked.
fn texts<'a>(folder: &Path, names: impl Iterator<Item = &'a str>) -> Vec<(String, String)> {
    let read = |name: &str| {
        let mut bytes = Vec::new();
        std::io::copy(&mut open_regular(&folder.join(name)).ok()?, &mut bytes).ok()?;
        Some((name.to_owned(), Secrets::known().hide(&decode(&bytes))))
    };
    names.filter_map(read).collect()
}
