//! Artifacts that were edited by hand. Nothing builds on one until the operator has said `keep` or `restore`.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::PathBuf;

use super::ask::Ask;
use super::context::Context;
use super::halt::Flow;
use crate::problem::{IoContext, Problem};
use crate::store::artifacts::{Condition, condition, hash_file, replace_file};
use crate::store::event::{Event, FileHash, Question, QuestionKind};
use crate::store::folder::RunFolder;
use crate::store::view::View;

/// The key of the action that says that no finished step of this run is ever run again.
const STEPS_STAND: &str = "edit/steps-stand";

struct Edit {
    logged: FileHash,
    found: FileHash,
}

impl Edit {
    fn key(&self) -> String {
        format!("edit/{}/{}", self.found.name, self.found.sha256)
    }
}

impl Context {
    /// The artifact as the log has it, once the file is seen to match.
    pub async fn intact(&self, name: &str) -> Flow<FileHash> {
        let file = self.logged(name)?;
        let logged = file.clone();
        match self.file_work(self.size_of(name), move |folder| condition(folder, &logged)).await {
            Condition::Intact => Ok(file),
            _ => self.await_replay().await,
        }
    }

    /// For a flow whose results go into a record that only grows: an edit that is kept then counts from the next step on.
    pub async fn let_finished_steps_stand(&self) -> Flow {
        self.action(STEPS_STAND, async || Ok(())).await
    }

    /// The steps `keys` take their task from the verdict of `source`. Those that ran before it was last given
    /// run again, and so does what was built on them.
    pub fn follow_verdict<'a>(&self, source: &str, keys: impl IntoIterator<Item = &'a str>) -> Flow {
        let view = self.view();
        let given_in = view.steps.get(source).map_or(0, |step| step.finished_in);
        let is_older = |key: &&str| {
            view.steps.get(*key).is_some_and(|step| step.finish.is_some() && step.finished_in < given_in)
        };
        let older: Vec<&str> = keys.into_iter().filter(is_older).collect();
        drop(view);
        if older.is_empty() { Ok(()) } else { self.invalidate(&[], &older) }
    }

    /// Has the steps `redone` run again, with all that rests on them or on the `changed` artifacts.
    pub(super) fn invalidate(&self, changed: &[&FileHash], redone: &[&str]) -> Flow {
        let keys = dependants(&self.view(), changed, redone);
        if keys.is_empty() { Ok(()) } else { self.record(Event::Invalidated { keys }) }
    }

    pub(super) fn logged(&self, name: &str) -> Flow<FileHash> {
        let file = self.view().artifacts.get(name).map(|artifact| artifact.file.clone());
        file.ok_or_else(|| Problem::new(format!("nothing has written {name}"), "start a new run").into())
    }

    /// Never returns: the runner settles the edits and calls the flow afresh.
    pub(super) async fn await_replay<T>(&self) -> T {
        self.edited.set(true);
        self.awaiting_replay.update(|parts| parts + 1);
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

    pub(super) async fn settle_edits(&self) -> Flow {
        let edits = self.find_edits().await?;
        self.stale_questions()
            .await
            .into_iter()
            .try_for_each(|question| self.record(Event::Withdrawn { question }))?;
        let keeps = self.all(edits.iter().map(|edit| self.wants_to_keep(edit))).await?;
        let (kept, undone): (Vec<_>, Vec<_>) = edits.iter().zip(keeps).partition(|(_, keep)| *keep);

        let changed: Vec<&FileHash> = kept.iter().map(|(edit, _)| &edit.logged).collect();
        self.invalidate(&changed, &[])?;
        for (Edit { found, .. }, _) in &kept {
            let path = self.folder.join(&found.name);
            let read = move |_: &RunFolder| fs::read(&path).doing("read", &path);
            let content = self.file_work(self.size_of(&found.name), read).await?;
            let (file, draft) = self.draft(&found.name, content).await?;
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
    async fn find_edits(&self) -> Flow<Vec<Edit>> {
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
    /// That another artifact has the same text proves nothing: a flow may copy one to another.
    fn is_unrecorded_write(&self, name: &str, sha256: &str) -> bool {
        let view = self.view();
        let mut finishes = view.steps.values().filter_map(|step| step.finish.as_ref());
        let was_replied = finishes.any(|f| f.artifact.as_deref() == Some(name) && f.reply.sha256 == sha256);
        let mut evidence = view.questions.values().flat_map(|asked| &asked.question.evidence);
        let was_asked = evidence.any(|file| file.name == name && file.sha256 == sha256);
        self.folder.version(sha256).exists() && !was_asked && !was_replied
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

    async fn wants_to_keep(&self, edit: &Edit) -> Flow<bool> {
        let name = &edit.found.name;
        let then = match self.view().actions.contains_key(STEPS_STAND) {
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
        Ok(self.ask_about(ask, vec![edit.found.clone()]).await?.choice == "keep")
    }

    async fn restore(&self, file: &FileHash) -> Flow {
        let version = self.folder.version(&file.sha256);
        let path = version.clone();
        let found = self.file_work(self.size_of(&version), move |_| hash_file(&path).ok()).await;
        if found.as_ref() != Some(&file.sha256) {
            let cause = format!("{} cannot be restored: the run's own copy is gone or damaged", file.name);
            let next = "put any text in that file, resume, and answer `keep`";
            return Err(Problem::new(cause, next).in_file(version).into());
        }
        self.copy(version, &file.name).await
    }

    async fn copy(&self, from: PathBuf, name: &str) -> Flow {
        let (bytes, to) = (self.size_of(&from), self.folder.join(name));
        Ok(self.file_work(bytes, move |_| replace_file(&to, File::open(&from).doing("read", &from)?)).await?)
    }
}

/// The keys of the steps `redone`, and of the steps and questions that rest on them or on the `changed` artifacts.
fn dependants(view: &View, changed: &[&FileHash], redone: &[&str]) -> Vec<String> {
    let mut outdated: HashSet<FileHash> = changed.iter().copied().cloned().collect();
    let mut finished: Vec<_> =
        view.steps.values().filter_map(|step| Some((step, step.finish.as_ref()?))).collect();
    finished.retain(|_| !view.actions.contains_key(STEPS_STAND));
    finished.sort_by_key(|(step, _)| step.finished_in);
    let mut keys = Vec::new();
    for (step, finish) in finished {
        // Running it again would overwrite an edit that is being kept.
        let is_kept = changed.iter().any(|file| finish.artifact.as_ref() == Some(&file.name));
        let is_outdated =
            redone.contains(&step.key.as_str()) || step.inputs.iter().any(|input| outdated.contains(input));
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
