//! What the runner sends with a job, and what it does with what comes back.

use std::path::{Component, Path};

use tokio::sync::mpsc::UnboundedSender;

use super::executor::RemoteExecutor;
use super::payload::{Assignment, Blob, Envelope, Files, Finished, PROTOCOL, REFS};
use crate::agents::{Job, Outcome, Report, Secrets, Work};
use crate::formats::Access;
use crate::problem::{Problem, Result, refuse};
use crate::settings::Sandbox;
use crate::store::artifacts::replace_file;
use crate::text::one_line;
use crate::workspace::{Purpose, Repository, Worktree};

impl RemoteExecutor {
    pub fn sendable(&self, work: &Work) -> Work {
        let (mut work, secrets) = (work.clone(), Secrets::known());
        match &mut work {
            Work::Agent(call) => {
                call.agent.base_url =
                    self.settings.agents.get(&call.agent.name).and_then(|agent| agent.base_url.clone());
                call.agent.env.clear();
                call.prompt = secrets.hide(&call.prompt).into();
            }
            Work::Script(script) => script.stdin = secrets.hide(&script.stdin),
            Work::Command(_) => {}
        }
        work
    }

    pub async fn send_files(
        &self,
        job: &Job,
        place: &str,
        repository: Option<&Repository>,
        worktree: Option<&Worktree>,
    ) -> Result<Envelope> {
        let mut files = None;
        if let Some(repository) = repository.filter(|_| worktree.is_some() || job.access != Access::None) {
            let (base, commit) = match worktree.zip(job.worktree.as_ref()) {
                Some((worktree, workdir)) => {
                    (workdir.commit.clone(), worktree.files_as_commit(&workdir.commit).await?)
                }
                None => repository.checkout_commit().await.map(|commit| (commit.clone(), commit))?,
            };
            let setup = worktree.map(|_| self.settings.worktree.clone());
            if setup.iter().flat_map(|setup| &setup.setup).any(|command| Secrets::known().are_in(command)) {
                return refuse(
                    "`worktree.setup` holds a secret, which cannot be sent to a worker",
                    "have it read the secret from a variable",
                );
            }
            repository.push_refs(&self.remote.git, &[format!("{commit}:{REFS}/{place}/in")]).await?;
            let reports = job.worktree.as_ref().and_then(|workdir| {
                if let Purpose::Gate(junit) = &workdir.purpose { junit.clone() } else { None }
            });
            files = Some(Files {
                remote: self.remote.git.clone(),
                commit,
                base,
                prefix: repository.prefix.clone(),
                setup,
                reports,
            });
        }
        let assignment = Assignment {
            run: self.run.id(),
            place: place.to_owned(),
            key: job.key.clone(),
            role: job.role.clone(),
            attempt: job.attempt,
            work: self.sendable(&job.work),
            access: job.access,
            timeout: job.timeout,
            // The prompt and the brief say that there is one.
            sandbox: if job.is_sandboxed { Sandbox::Required } else { self.settings.sandbox },
            files,
        };
        let assignment =
            self.store.pack(&format!("{place}/job"), serde_json::json!(assignment).to_string()).await?;
        Ok(Envelope { protocol: PROTOCOL, store: self.remote.store.clone(), assignment })
    }

    /// Puts all that the job left where a local one would have left it. Also gives its host.
    pub async fn collect(
        &self,
        job: &Job,
        result: Blob,
        place: Option<(&Repository, &Worktree)>,
        tell: &UnboundedSender<Report>,
    ) -> Result<(String, Outcome)> {
        let unreadable = |error| {
            Problem::new(
                format!("a worker's result cannot be read: {error}"),
                "install this version on every worker",
            )
        };
        let Finished { host, was_denied, mut outcome, outputs, reports, change, .. } =
            serde_json::from_str(&self.store.unpack(result).await?).map_err(unreadable)?;
        let write = |folder: &Path, (name, text): (String, String)| {
            if !Path::new(&name)
                .components()
                .all(|part| matches!(part, Component::Normal(name) if name != ".git"))
            {
                return refuse(
                    format!("a worker sent the file `{}`", one_line(&name, 100)),
                    "check who can poll the queue",
                );
            }
            replace_file(&folder.join(name), Secrets::known().hide(&text).as_bytes())
        };
        outputs.into_iter().try_for_each(|file| write(&job.call_dir, file))?;
        if let Some((repository, worktree)) = place {
            if let Some(change) = change {
                repository.fetch(&self.remote.git, &[change.reference]).await?;
                worktree.take_files(&change.from, &change.to).await?;
            }
            reports.into_iter().try_for_each(|file| write(&worktree.project(), file))?;
        }
        outcome.reply = outcome.reply.map(|name| job.call_dir.join(name.file_name().unwrap_or_default()));
        if was_denied {
            let text = format!(
                "Step {} asked for more than its access, and was denied: nobody can be asked on a worker. To be asked, leave its role out of `remote.roles`.",
                job.key
            );
            let _ = tell.send(Report::Notice(text));
        }
        Ok((host, outcome))
    }
}
