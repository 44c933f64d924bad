//! Reading a change, and as much of the base as tells its tests from its code.

use std::collections::HashSet;

use crate::agents::Secrets;
use crate::engine::Interrupt;
use crate::flows::task::attempt::Attempt;
use crate::formats::gates::Gate;
use crate::proof::literals::{self, NewCases, TestLiterals};
use crate::proof::reach::Reach;
use crate::proof::split::{self, Split, Version};
use crate::proof::suspicious::Mention;
use crate::proof::{self, Excerpt, File, Role, secrets, suspicious};
use crate::workspace::protected::covers;
use crate::workspace::{Change, Repository, off_thread};

/// Of the base's files, for each purpose.
const MOST_READ: usize = 200;
const MOST_DATA_FILES: usize = 20;

pub struct Reading {
    changes: Vec<Change>,
    pub files: Vec<File>,
    pub split: Split,
    /// Each with what the code does there.
    pub suspicious: Vec<(&'static str, Excerpt)>,
    /// Each with the kind of secret.
    pub secrets: Vec<(&'static str, Excerpt)>,
    /// The files that are too large to be read.
    pub unread: Vec<String>,
    /// The change brings the project's first tests.
    pub has_first_tests: bool,
}

struct Base<'a> {
    repository: &'a Repository,
    commit: &'a str,
    /// Of more files that count as tests.
    globs: &'a [String],
    /// The task. A file that it names is to be changed.
    brief: &'a str,
}

impl Reading {
    pub async fn of(attempt: &Attempt<'_>, base: &str, commit: &str) -> Result<Self, Interrupt> {
        let (repository, config, gates) =
            (&attempt.runner.repository, attempt.runner.config(), attempt.all_gates());
        let base =
            Base { repository, commit: base, globs: &config.proof.tests, brief: attempt.task.own_words() };
        let changes = repository.changes(commit).await?;
        let (mut files, unread) = read(repository, &changes).await?;
        let allowed = || config.changes_tests.iter().chain(&attempt.task.changes_tests);
        for file in &mut files {
            file.role =
                if base.is_listed(&file.path) { Role::Test } else { Role::of(file, &repository.prefix) };
            file.is_allowed =
                base.local(&file.path).is_some_and(|path| allowed().any(|glob| covers(glob, path)));
        }
        split::mark_test_modules(&mut files);
        let commands: Vec<&str> =
            gates.iter().filter(|gate| gate.blocks()).filter_map(Gate::to_run).collect();
        let reach = base.mark_harness(&mut files, &commands).await?;
        base.mark_fixtures(&mut files).await?;

        let search = move |_: &_| {
            let (split, suspicious, cases) =
                (Split::of(&files, &reach), suspicious::find(&files), NewCases::of(&files));
            let (known, mentions) = (Secrets::known(), Mention::all(&files));
            let secrets = secrets::find(&files, |line| known.are_in(line));
            Ok((
                Self { changes, files, split, suspicious, secrets, unread, has_first_tests: false },
                cases,
                mentions,
            ))
        };
        let (mut reading, cases, mentions) = off_thread(search).await?;
        reading.suspicious.extend(base.taken_from_tests(&cases, &reading.files, &commands).await?);
        for line in base.of_test_files(mentions).await? {
            if reading.suspicious.iter().all(|(_, found)| *found != line) {
                reading.suspicious.push((Mention::DOES, line));
            }
        }
        let only_adds = |(index, _): &(usize, Version)| {
            proof::is_test(&reading.files[*index].path) && reading.files[*index].before.is_none()
        };
        if !reading.split.old_tests.is_empty() && reading.split.old_tests.iter().all(only_adds) {
            let may_hold_tests = |path: &String| base.is_test(path) || path.ends_with(".rs");
            reading.has_first_tests = !repository.paths(base.commit).await?.iter().any(may_hold_tests);
        }
        Ok(reading)
    }

    /// The tree of `commit` with `versions` of the change's files.
    pub async fn tree(
        &self,
        repository: &Repository,
        commit: &str,
        versions: &[(usize, Version)],
    ) -> Result<String, Interrupt> {
        let mut entries = Vec::new();
        for (index, version) in versions {
            let change = &self.changes[*index];
            let entry = match version {
                Version::Before => change.before.clone(),
                Version::After => change.after.clone(),
                Version::Mixed(text) => Some(repository.store_text(text).await?),
            };
            entries.push((change, entry));
        }
        Ok(repository.tree_with(commit, &entries).await?)
    }

    pub fn excused(&self) -> Vec<String> {
        let allowed = self.files.iter().filter(|file| file.is_allowed && file.after.is_none());
        let mut paths = split::moved_tests(&self.files);
        paths.extend(allowed.map(|file| file.path.clone()));
        paths.retain(|path| proof::is_test(path));
        paths
    }
}

/// The files, and the paths of those that are too large.
async fn read(repository: &Repository, changes: &[Change]) -> Result<(Vec<File>, Vec<String>), Interrupt> {
    let entries = changes.iter().flat_map(|change| change.before.iter().chain(&change.after));
    let objects: Vec<String> = entries.map(|entry| entry.object.clone()).collect();
    let (mut texts, mut unread) = (repository.texts(&objects).await?.into_iter(), Vec::new());
    let file = |change: &Change| {
        let [before, after] =
            [&change.before, &change.after].map(|entry| entry.as_ref().and_then(|_| texts.next()));
        let is_read = [&before, &after].iter().all(|text| !matches!(text, Some(None)));
        unread.extend((!is_read && after.is_some()).then(|| change.path.clone()));
        let [before, after] =
            [before, after].map(|text| text.map(|text| text.filter(|_| is_read).unwrap_or_default()));
        File { path: change.path.clone(), before, after, ..File::default() }
    };
    Ok((changes.iter().map(file).collect(), unread))
}

impl Base<'_> {
    /// Marks the scripts that the gates reach.
    async fn mark_harness(&self, files: &mut [File], commands: &[&str]) -> Result<Reach, Interrupt> {
        let (mut reach, prefix) = (Reach::default(), &self.repository.prefix);
        let local = |path: &'_ str| path.strip_prefix(prefix).unwrap_or(path).to_owned();
        if !files.iter().any(|file| file.role != Role::Test && Reach::concerns(&local(&file.path), file)) {
            return Ok(reach);
        }
        commands.iter().for_each(|command| reach.learn(command));
        let (mut left, mut room) = (self.repository.paths(self.commit).await?, MOST_READ);
        loop {
            let next: Vec<String> =
                left.extract_if(.., |path| reach.leads_through(&local(path))).take(room).collect();
            if next.is_empty() {
                break;
            }
            room -= next.len();
            self.texts(next).await?.iter().for_each(|(path, text)| reach.learn_file(path, text));
        }
        for file in files.iter_mut().filter(|file| !self.is_named(file)) {
            if reach.includes(&local(&file.path), file) {
                file.role = Role::Test;
            }
        }
        Ok(reach)
    }

    /// Marks the data files that tests name, and no other code.
    async fn mark_fixtures(&self, files: &mut [File]) -> Result<(), Interrupt> {
        let may_be = |file: &&mut File| {
            file.role != Role::Test
                && file.before.is_some()
                && proof::is_data(&file.path)
                && !self.is_named(file)
        };
        for file in files.iter_mut().filter(may_be).take(MOST_DATA_FILES) {
            let name = proof::file_name(&file.path).replace('\n', " ");
            let mut users = self.repository.paths_with(self.commit, &[&name]).await?;
            users.retain(|path| proof::is_source(path));
            if !users.is_empty() && users.iter().all(|path| self.is_test(path)) {
                file.role = Role::Test;
            }
        }
        Ok(())
    }

    /// The lines that name a file which only the tests have.
    async fn of_test_files(&self, mentions: Vec<Mention>) -> Result<Vec<Excerpt>, Interrupt> {
        let paths = if mentions.is_empty() { Vec::new() } else { self.repository.paths(self.commit).await? };
        let is_of_tests = |mention: &Mention| {
            let named: Vec<&String> = paths.iter().filter(|path| mention.names(path)).collect();
            let is_fixture =
                |path: &&String| self.is_test(path) && !self.brief.contains(proof::file_name(path));
            !named.is_empty() && named.iter().all(is_fixture)
        };
        Ok(mentions.into_iter().take(MOST_READ).filter(is_of_tests).map(|mention| mention.line).collect())
    }

    async fn taken_from_tests(
        &self,
        cases: &NewCases,
        files: &[File],
        commands: &[&str],
    ) -> Result<Vec<(&'static str, Excerpt)>, Interrupt> {
        let keys: Vec<&str> = cases.keys().into_iter().collect();
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let marked: HashSet<&str> =
            files.iter().filter(|file| file.role == Role::Test).map(|file| &*file.path).collect();
        let is_test = |path: &str| self.is_test(path) || marked.contains(path);
        let mut paths = self.repository.paths_with(self.commit, &keys).await?;
        paths.retain(|path| is_test(path) || path.ends_with(".rs"));
        // Tests that are named after a changed file are the likeliest.
        paths.sort_by_key(|path| !files.iter().any(|file| path.contains(proof::stem(&file.path))));
        paths.truncate(MOST_READ);
        let (mut old, mut new) = (TestLiterals::default(), TestLiterals::default());
        self.texts(paths).await?.iter().for_each(|(path, text)| old.learn(path, text, is_test(path)));
        commands.iter().for_each(|command| old.learn("", &command.replace(['"', '\''], " "), true));
        for file in files.iter().filter(|file| file.role == Role::Test || file.path.ends_with(".rs")) {
            new.learn(&file.path, file.after.as_deref().unwrap_or_default(), file.role == Role::Test);
        }
        Ok(cases
            .taken_from(files, &old, &new, self.brief)
            .into_iter()
            .map(|place| (literals::DOES, place))
            .collect())
    }

    async fn texts(&self, paths: Vec<String>) -> Result<Vec<(String, String)>, Interrupt> {
        let objects: Vec<String> = paths.iter().map(|path| format!("{}:{path}", self.commit)).collect();
        let texts = self.repository.texts(&objects).await?;
        Ok(paths.into_iter().zip(texts.into_iter().map(Option::unwrap_or_default)).collect())
    }

    fn is_named(&self, file: &File) -> bool {
        self.brief.contains(proof::file_name(&file.path))
    }

    fn is_test(&self, path: &str) -> bool {
        proof::is_test(self.local(path).unwrap_or(path)) || self.is_listed(path)
    }

    fn is_listed(&self, path: &str) -> bool {
        self.local(path).is_some_and(|path| self.globs.iter().any(|glob| covers(glob, path)))
    }

    /// From the project's folder, if it lies there.
    fn local<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_prefix(&self.repository.prefix)
    }
}
