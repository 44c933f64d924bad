//! Artifacts that were edited by hand. Nothing builds on one until the operator has said `keep` or `restore`.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::PathBuf;

use super::ask::Ask;
use super::context::RunContext;
use super::interrupt::Interrupt;
use super::scope::Scope;
use crate::problem::{IoContext, Problem};
use crate::store::artifacts::{Condition, condition, hash_stream, replace_file};
use crate::store::event::{Event, FileHash, Question, QuestionKind};
use crate::store::folder::RunFolder;
use crate::store::versions;
use crate::store::view::View;

/// The key of the effect that says that no finished step of its scope is ever run again.
const KEEP_FINISHED: &str = "edit/steps-stand";

struct Edit {
    logged: FileHash,
    found: FileHash,
}

impl Edit {
    fn key(&self) -> String {
        format!("edit/{}/{}", self.found.name, self.found.sha256)
    }
}

/// For a workflow that has a say in what follows from an edit.
pub struct Edits<'a>(&'a Scope);

impl Scope {
    pub fn edits(&self) -> Edits<'_> {
        Edits(self)
    }
}

impl Edits<'_> {
    /// The artifact as the log has it, once the file is seen to match.
    pub async fn intact(&self, name: &str) -> Result<FileHash, Interrupt> {
        let (run, file) = (&self.0.run, self.0.run.logged(&self.0.full_name(name))?);
        let logged = file.clone();
        match run.file_work(run.size_of(&file.name), move |folder| condition(folder, &logged)).await {
            Condition::Intact => Ok(file),
            _ => run.await_replay().await,
        }
    }

    /// Whether the artifact of a step is now the operator's text.
    pub fn was_kept(&self, name: &str) -> bool {
        self.0
            .run
            .view()
            .artifacts
            .get(&self.0.full_name(name))
            .is_some_and(|artifact| artifact.author.is_none())
    }

    /// For a workflow whose results go into a record that only grows: an edit that is kept then counts from the
    /// next step on.
    pub async fn keep_finished_steps(&self) -> Result<(), Interrupt> {
        self.0.effect(KEEP_FINISHED, async || Ok(())).await
    }

    /// The steps `keys` take their task from the verdict of `source`. Those that ran before it was last given
    /// run again, and so does what was built on them.
    pub fn follow_verdict<'a>(
        &self,
        source: &str,
        keys: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Interrupt> {
        let (scope, view) = (self.0, self.0.run.view());
        let given_in = view.steps.get(&scope.full_name(source)).map_or(0, |step| step.finished_in);
        let is_older = |key: &String| {
            view.steps.get(key).is_some_and(|step| step.finish.is_some() && step.finished_in < given_in)
        };
        let older: Vec<String> = keys.into_iter().map(|key| scope.full_name(key)).filter(is_older).collect();
        drop(view);
        if older.is_empty() { Ok(()) } else { scope.run.invalidate(&[], &older) }
    }
}

impl RunContext {
    /// Has the steps `redone` run again, with all that rests on them or on the `changed` artifacts.
    pub(super) fn invalidate(&self, changed: &[&FileHash], redone: &[String]) -> Result<(), Interrupt> {
        let keys = dependants(&self.view(), changed, redone);
        if keys.is_empty() { Ok(()) } else { self.record(Event::Invalidated { keys }) }
    }

    pub(super) fn logged(&self, name: &str) -> Result<FileHash, Interrupt> {
        let file = self.view().artifacts.get(name).map(|artifact| artifact.file.clone());
        file.ok_or_else(|| Problem::new(format!("nothing has written {name}"), "start a new run").into())
    }

    /// Never returns: the runner settles the edits and calls the workflow afresh.
    pub(super) async fn await_replay<T>(&self) -> T {
        self.edited.set(true);
        let _waiting = self.activity.wait();
        std::future::pending().await
    }

    pub(super) async fn has_edits(&self) -> bool {
        !self.changed_artifacts().await.is_empty() || !self.stale_questions().await.is_empty()
    }

    async fn changed_artifacts(&self) -> Vec<(FileHash, Condition)> {
        let files = self.view().artifacts.values().map(|artifact| artifact.file.clone()).collect();
        self.changed_among(files).await
    }

    pub(super) async fn changed_among(&self, files: Vec<FileHash>) -> Vec<(FileHash, Condition)> {
        let bytes = files.iter().map(|file| self.size_of(&file.name)).sum();
        let check = move |folder: &RunFolder| {
            let found = files.into_iter().map(|file| (condition(folder, &file), file));
            found
                .filter(|(found, _)| *found != Condition::Intact)
                .map(|(found, file)| (file, found))
                .collect()
        };
        self.file_work(bytes, check).await
    }

    /// Asks about each edit, and keeps or undoes it.
    pub(super) async fn resolve_edits(&self, root: &Scope) -> Result<(), Interrupt> {
        let edits = self.find_edits().await?;
        self.stale_questions()
            .await
            .into_iter()
            .try_for_each(|question| self.record(Event::Withdrawn { question }))?;
        let keeps = root.join(edits.iter().map(|edit| self.wants_to_keep(edit))).await?;
        let (kept, undone): (Vec<_>, Vec<_>) = edits.iter().zip(keeps).partition(|(_, keep)| *keep);

        let changed: Vec<&FileHash> = kept.iter().map(|(edit, _)| &edit.logged).collect();
        self.invalidate(&changed, &[])?;
        for (Edit { found, .. }, _) in &kept {
            let path = self.folder.join(&found.name);
            let read = move |_: &RunFolder| fs::read(&path).context("read", &path);
            let content = self.file_work(self.size_of(&found.name), read).await?;
            let (file, draft) = self.draft(&found.name, content, None).await?;
            draft.commit()?;
            self.record(Event::Wrote { key: None, file })?;
        }
        for (Edit { logged, found }, _) in &undone {
            let aside = format!(".run/edits/{}", found.sha256);
            self.copy(self.folder.join(&found.name), &aside).await?;
            self.restore(logged).await?;
            self.notice(format!("{} was restored. The edited text is in {aside}.", found.name))?;
        }
        // The same edit, made again, is a new question.
        if edits.is_empty() {
            Ok(())
        } else {
            self.record(Event::Invalidated { keys: edits.iter().map(Edit::key).collect() })
        }
    }

    /// Also puts back what needs no question, since nobody's work is in it.
    async fn find_edits(&self) -> Result<Vec<Edit>, Interrupt> {
        let mut edits = Vec::new();
        for (logged, found) in self.changed_artifacts().await {
            match found {
                Condition::Intact => {}
                Condition::Missing => {
                    self.restore(&logged).await?;
                    self.notice(format!("{} was missing and has been restored.", logged.name))?;
                }
                Condition::Edited { sha256 } if self.is_unrecorded_write(&logged.name, &sha256) => {
                    self.restore(&logged).await?
                }
                Condition::Edited { sha256 } => {
                    edits.push(Edit { found: FileHash { name: logged.name.clone(), sha256 }, logged });
                }
            }
        }
        Ok(edits)
    }

    /// The engine wrote this version, but died before it could record so.
    /// That another artifact has the same text proves nothing: a workflow may copy one to another.
    fn is_unrecorded_write(&self, name: &str, sha256: &str) -> bool {
        let view = self.view();
        let mut finishes = view.steps.values().filter_map(|step| step.finish.as_ref());
        let was_replied = finishes.any(|f| f.artifact.as_deref() == Some(name) && f.reply.sha256 == sha256);
        let mut evidence = view.questions.values().flat_map(|asked| &asked.question.evidence);
        let was_asked = evidence.any(|file| file.name == name && file.sha256 == sha256);
        versions::exists(&self.folder, sha256) && !was_asked && !was_replied
    }

    /// The ids of the open questions whose evidence has changed.
    async fn stale_questions(&self) -> Vec<String> {
        let open: Vec<Question> = self.view().open_questions().map(|asked| asked.question.clone()).collect();
        let mut stale = Vec::new();
        for Question { id, evidence, .. } in open {
            stale.extend(self.changed_among(evidence).await.first().map(|_| id));
        }
        stale
    }

    async fn wants_to_keep(&self, edit: &Edit) -> Result<bool, Interrupt> {
        let name = &edit.found.name;
        let then = match keeps_finished_steps(&self.view(), name) {
            true => "for the steps to come",
            false => "and run again what was built on the earlier text",
        };
        let ask = Ask {
            key: edit.key(),
            kind: QuestionKind::Escalation,
            reason: format!("edited:{name}"),
            text: format!(
                "{name} was edited by hand\n\n**keep** the edit, {then}, \
                 or **restore** that text and set the edit aside."
            ),
            choices: &["keep", "restore"],
            ..Ask::default()
        };
        Ok(self.ask(ask, vec![edit.found.clone()]).await?.choice == "keep")
    }

    async fn restore(&self, file: &FileHash) -> Result<(), Interrupt> {
        let (FileHash { name, sha256 }, version) = (file.clone(), self.folder.version(&file.sha256));
        let restore = move |folder: &RunFolder| {
            let open = || versions::open(folder, &sha256);
            if !open().and_then(hash_stream).is_ok_and(|found| found == sha256) {
                let cause = format!("{name} cannot be restored: the run's own copy is gone or damaged");
                let next = "put any text in that file, resume, and answer `keep`";
                return Err(Problem::new(cause, next).in_file(version).into());
            }
            replace_file(&folder.join(name), open().context("read", &version)?)
        };
        Ok(self.file_work(self.size_of(self.folder.version(&file.sha256)), restore).await?)
    }

    async fn copy(&self, from: PathBuf, name: &str) -> Result<(), Interrupt> {
        let (bytes, to) = (self.size_of(&from), self.folder.join(name));
        Ok(self
            .file_work(bytes, move |_| replace_file(&to, File::open(&from).context("read", &from)?))
            .await?)
    }
}

/// Whether the step or artifact lies in a scope whose finished steps never run again.
fn keeps_finished_steps(view: &View, name: &str) -> bool {
    let mut prefixes = [0].into_iter().chain(name.match_indices('/').map(|(at, _)| at + 1));
    prefixes.any(|end| view.effects.contains_key(&format!("{}{KEEP_FINISHED}", &name[..end])))
}

/// The keys of the steps `redone`, and of the steps and questions that rest on them or on the `changed` artifacts.
fn dependants(view: &View, changed: &[&FileHash], redone: &[String]) -> Vec<String> {
    let mut outdated: HashSet<FileHash> = changed.iter().copied().cloned().collect();
    let mut finished: Vec<_> =
        view.steps.values().filter_map(|step| Some((step, step.finish.as_ref()?))).collect();
    finished.retain(|(step, _)| !keeps_finished_steps(view, &step.key));
    finished.sort_by_key(|(step, _)| step.finished_in);
    let mut keys = Vec::new();
    for (step, finish) in finished {
        // Running it again would overwrite an edit that is being kept.
        let is_kept = changed.iter().any(|file| finish.artifact.as_ref() == Some(&file.name));
        let is_outdated =
            redone.contains(&step.key) || step.inputs.iter().any(|input| outdated.contains(input));
        if is_outdated && !is_kept {
            keys.push(step.key.clone());
            if let Some(name) = &finish.artifact {
                outdated.insert(FileHash { name: name.clone(), sha256: finish.reply.sha256.clone() });
                // An edit that was kept earlier will be replaced too.
                outdated.extend(view.artifacts.get(name).map(|artifact| artifact.file.clone()));
            }
        }
    }
    let questions = view.questions.values().map(|asked| &asked.question);
    keys.extend(
        questions.filter(|q| q.evidence.iter().any(|file| outdated.contains(file))).map(|q| q.key.clone()),
    );
    keys
}
