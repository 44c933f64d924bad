//! Reading the user's repository and adding objects and branches to it. Nothing here touches a checkout.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::git::{Git, items};
use crate::problem::{IoContext, Problem, Result, refuse};
use crate::text::decode;

/// Work that has not landed is on branches below this name.
pub(super) const OWN_BRANCHES: &str = "watchdeck";

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the checkout that holds the project.
    pub top: PathBuf,
    /// The project's place in it: empty, or ending in a slash.
    pub prefix: String,
    pub(super) git_dir: PathBuf,
    pub(super) objects: PathBuf,
    tether: Option<Arc<File>>,
    /// Whether git knows who the user is.
    has_identity: Arc<OnceCell<bool>>,
    pub(super) known_trailers: super::trailers::Known,
}

/// One file of a change. A rename is a deletion and an addition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// From the top of the repository.
    pub path: String,
    pub existed: bool,
    pub remains: bool,
}

impl Repository {
    pub async fn open(project: &Path) -> Result<Self> {
        let places = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-dir",
            "--git-path",
            "objects",
            "--show-prefix",
        ];
        let said = Git::at(project).args(places).said().await?;
        let text = decode(&said.stdout);
        let (0, [top, git_dir, objects, prefix]) = (said.code, &text.lines().collect::<Vec<_>>()[..]) else {
            if !said.stderr.contains("not a git repository") {
                return Err(said.failure());
            }
            let next = "run `git init`, add your files and commit them";
            return Err(Problem::new("this is not a git repository", next).in_file(project).into());
        };
        let repository = Self {
            top: top.into(),
            prefix: (*prefix).to_owned(),
            git_dir: git_dir.into(),
            objects: objects.into(),
            tether: None,
            has_identity: Arc::default(),
            known_trailers: Default::default(),
        };
        match repository.resolve("HEAD").await? {
            Some(_) => Ok(repository),
            None => refuse(
                "this git repository has no commit yet",
                "run `git add .` and `git commit`, then start again",
            ),
        }
    }

    /// Has the git commands from now on share a lock on the file `path`. False while earlier ones hold it.
    ///
    /// A command outlives a runner that is killed. Ending it could leave the user's checkout half updated,
    /// so the next runner waits for it instead.
    pub fn tether(&mut self, path: &Path) -> Result<bool> {
        let file = File::options().read(true).append(true).create(true).open(path).doing("write", path)?;
        match file.try_lock() {
            Ok(()) => self.tether = Some(Arc::new(file)),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => return Err(error).doing("lock", path),
        }
        Ok(self.tether.is_some())
    }

    pub(super) fn project(&self) -> PathBuf {
        self.top.join(&self.prefix)
    }

    pub(super) fn git(&self) -> Git {
        self.git_at(&self.top)
    }

    pub(super) fn git_at(&self, folder: &Path) -> Git {
        Git::at(folder).tied(&self.git_dir, self.tether.clone())
    }

    /// The branch that work lands on: `named`, which need not exist yet, or else the one checked out.
    pub async fn target_branch(&self, named: Option<&str>) -> Result<String> {
        let head = self.git().args(["symbolic-ref", "--quiet", "HEAD"]).answer().await?;
        let Some(name) = named.or(head.as_deref().and_then(|head| head.strip_prefix("refs/heads/"))) else {
            return refuse("no branch is checked out", "check one out, or name one with --branch");
        };
        let is_valid = self.git().args(["check-ref-format", &full(name)]).answer().await?.is_some();
        if !is_valid || name.starts_with('-') || name == "HEAD" {
            return refuse(format!("`{name}` cannot be a branch's name"), "choose another for --branch");
        }
        // Git cannot have both `a` and `a/b`.
        let branches =
            self.git().args(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"]).text().await?;
        let is_below =
            |one: &str, other: &str| one.strip_prefix(other).is_some_and(|rest| rest.starts_with('/'));
        match branches
            .lines()
            .chain([name])
            .find(|other| *other == OWN_BRANCHES || is_below(name, other) || is_below(other, name))
        {
            Some(OWN_BRANCHES) => refuse(
                format!("a branch `{OWN_BRANCHES}` leaves no room for watchdeck's own, `{OWN_BRANCHES}/…`"),
                "give it another name",
            ),
            Some(other) => refuse(
                format!("there can be no branch `{name}` beside `{other}`"),
                "choose another for --branch",
            ),
            None => Ok(name.to_owned()),
        }
    }

    /// Makes the branch at HEAD, unless it exists.
    pub async fn start_branch(&self, branch: &str) -> Result<()> {
        let said = self.git().args(["update-ref", &full(branch), "HEAD", ""]).said().await?;
        if said.code == 0 || self.resolve(&full(branch)).await?.is_some() {
            Ok(())
        } else {
            Err(said.failure())
        }
    }

    pub async fn tip(&self, branch: &str) -> Result<String> {
        match self.resolve(&full(branch)).await? {
            Some(tip) => Ok(tip),
            None => refuse(format!("the branch `{branch}` is gone"), "bring it back, then resume the run"),
        }
    }

    pub async fn resolve(&self, name: &str) -> Result<Option<String>> {
        self.git().args(["rev-parse", "--quiet", "--verify", "--end-of-options", name]).answer().await
    }

    pub(super) async fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        Ok(self.git().args(["merge-base", "--is-ancestor", commit, of]).answer().await?.is_some())
    }

    pub async fn tree_of(&self, commit: &str) -> Result<String> {
        self.git().args(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).text().await
    }

    /// A commit that no branch holds yet. It is the user's if git knows who they are, and never signed:
    /// signing may ask for a passphrase.
    pub async fn commit(&self, tree: &str, parent: &str, message: &str) -> Result<String> {
        let mut git = self.git();
        let ask =
            async || self.git().args(["var", "GIT_COMMITTER_IDENT"]).answer().await.map(|who| who.is_some());
        if !*self.has_identity.get_or_try_init(ask).await? {
            git = git.setting("user.name=watchdeck").setting("user.email=watchdeck@localhost");
        }
        git.args(["commit-tree", "--no-gpg-sign", tree, "-p", parent]).input(message).text().await
    }

    /// The tree of `onto` with the change that `commit` makes to its parent, or the files that conflict.
    pub async fn transplant(&self, commit: &str, onto: &str) -> Result<Result<String, Vec<String>>> {
        // Standing on the same parent makes that the merge base, also if the branch was rewritten meanwhile.
        let stand_in = self.commit(&format!("{onto}^{{tree}}"), &format!("{commit}^"), "stand-in").await?;
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &stand_in, commit];
        let said = self.git().args(merge).said().await?;
        let mut names = items(&said.stdout).map(decode);
        match (said.code, names.next()) {
            (0, Some(tree)) => Ok(Ok(tree)),
            (1, Some(_)) => Ok(Err(names.collect())),
            _ => Err(said.failure()),
        }
    }

    /// Keeps `commit` on a branch of watchdeck's own, whose reflog keeps the earlier ones.
    pub async fn keep(&self, branch: &str, commit: &str) -> Result<()> {
        self.git()
            .args(["update-ref", "--create-reflog", "-m", "watchdeck", &full(branch), commit])
            .run()
            .await
    }

    pub async fn forget(&self, branch: &str) -> Result<()> {
        self.git().args(["update-ref", "-d", &full(branch)]).run().await
    }

    /// What `commit` changes, as a patch. No attribute that the commit itself sets can hide a file in it:
    /// git reads those from the checkout that it runs in.
    pub async fn patch(&self, commit: &str) -> Result<String> {
        let patch = [
            "diff-tree",
            "--patch",
            "--no-commit-id",
            "--full-index",
            "--find-renames",
            "--no-ext-diff",
            "--no-textconv",
            commit,
        ];
        self.git().args(patch).bytes().await.map(|bytes| decode(&bytes))
    }

    pub async fn changes(&self, commit: &str) -> Result<Vec<Change>> {
        let list = self
            .git()
            .args(["diff-tree", "-r", "-z", "--no-commit-id", "--no-renames", "--name-status", commit])
            .bytes()
            .await?;
        let fields: Vec<&[u8]> = items(&list).collect();
        let change = |[status, path]: &[&[u8]; 2]| Change {
            path: decode(path),
            existed: *status != b"A",
            remains: *status != b"D",
        };
        Ok(fields.as_chunks().0.iter().map(change).collect())
    }

    /// The file's text in `commit`, if it is there.
    pub async fn file(&self, commit: &str, path: &str) -> Result<Option<String>> {
        self.git().args(["cat-file", "blob", &format!("{commit}:{path}")]).answer().await
    }
}

pub(super) fn full(branch: &str) -> String {
    format!("refs/heads/{branch}")
}
