//! Reading the user's repository and adding objects and branches to it. Nothing here touches a checkout.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::clone::SharedConfig;
use super::git::{Git, items};
use crate::formats::source::is_present;
use crate::problem::{Problem, Result, refuse};
use crate::text::decode;

/// Work that has not landed is on branches below this name.
pub const OWN_BRANCHES: &str = "watchdeck";

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the checkout that holds the project.
    pub top: PathBuf,
    /// The project's place in it: empty, or ending in a slash.
    pub prefix: String,
    pub(super) git_dir: PathBuf,
    pub(super) objects: PathBuf,
    /// A locked file that each git command holds open for as long as it lives.
    pub git_lock: Option<Arc<File>>,
    /// Whether git knows who the user is.
    pub(super) has_identity: Arc<OnceCell<bool>>,
    pub(super) shared_config: Arc<OnceCell<SharedConfig>>,
    pub(super) agent_notes: Arc<OnceCell<Vec<PathBuf>>>,
    pub(super) known_trailers: super::trailers::Known,
}

pub struct Merge {
    /// With git's markers in the files that conflict.
    pub tree: String,
    pub conflicts: Vec<String>,
}

/// The top of the checkout that `folder` lies in, without starting git. Like git, this passes over a `.git` folder that
/// is no repository: Codex's sandbox leaves empty ones, also in `/tmp`.
pub fn checkout_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").is_file() || is_present(&top.join(".git/HEAD")))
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
        let output = Git::at(project).args(places).output().await?;
        let text = decode(&output.stdout);
        let (0, [top, git_dir, objects, prefix]) = (output.code, &text.lines().collect::<Vec<_>>()[..])
        else {
            if !output.stderr.contains("not a git repository") {
                return Err(output.failure());
            }
            let next = "run `git init`, add your files and commit them";
            return Err(Problem::new("this is not a git repository", next).in_file(project).into());
        };
        let repository = Self {
            top: top.into(),
            prefix: (*prefix).to_owned(),
            git_dir: git_dir.into(),
            objects: objects.into(),
            git_lock: None,
            has_identity: Arc::default(),
            shared_config: Arc::default(),
            agent_notes: Arc::default(),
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

    pub(super) fn project(&self) -> PathBuf {
        self.top.join(&self.prefix)
    }

    pub(super) fn git(&self) -> Git {
        self.git_at(&self.top)
    }

    pub(super) fn git_at(&self, folder: &Path) -> Git {
        Git::at(folder).tied(&self.git_dir, self.git_lock.clone())
    }

    /// The branch that the project's checkout is on.
    pub async fn checked_out(&self) -> Result<Option<String>> {
        // Asked at every scan, and a file answers faster than git. Where refs are tables, it holds a dummy.
        let head = match fs::read_to_string(self.git_dir.join("HEAD")) {
            Ok(head) if !head.contains("/.invalid") => {
                head.trim_end().strip_prefix("ref: ").map(str::to_owned)
            }
            _ => self.git().args(["symbolic-ref", "--quiet", "HEAD"]).answer().await?,
        };
        Ok(head.and_then(|head| head.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    /// Whether the checkout's index has a file at or below `path`, which lies in the checkout.
    pub async fn tracks(&self, path: &Path) -> Result<bool> {
        let listed = self.git().env("GIT_LITERAL_PATHSPECS", "1").args(["ls-files", "--"]).arg(path);
        Ok(!listed.bytes().await?.is_empty())
    }

    /// Whether a git command is at work on the checkout's files, or has left its lock behind.
    pub fn is_locked(&self) -> bool {
        self.git_dir.join("index.lock").exists()
    }

    /// The branch that work lands on: `named`, which need not exist yet, or else the one checked out.
    pub async fn target_branch(&self, named: Option<&str>) -> Result<String> {
        let head = self.checked_out().await?;
        let Some(name) = named.or(head.as_deref()) else {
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

    /// Makes the branch at `commit`, unless it exists.
    pub async fn start_branch(&self, branch: &str, commit: &str) -> Result<()> {
        let output = self.git().args(["update-ref", &full(branch), commit, ""]).output().await?;
        if output.code == 0 || self.has_branch(branch).await? { Ok(()) } else { Err(output.failure()) }
    }

    /// A commit that has both `one` and `other`, or the files in which they conflict.
    pub async fn join(&self, one: &str, other: &str) -> Result<Result<String, Vec<String>>> {
        let fork = self.merge_base(one, other).await?.unwrap_or_else(|| one.to_owned());
        if fork == one || fork == other {
            return Ok(Ok(if fork == one { other } else { one }.to_owned()));
        }
        let Merge { tree, conflicts } = self.apply(&fork, other, one).await?;
        if !conflicts.is_empty() {
            return Ok(Err(conflicts));
        }
        let merge = [
            "commit-tree",
            "--no-gpg-sign",
            &tree,
            "-p",
            one,
            "-p",
            other,
            "-m",
            "Merge the changes that this one builds on",
        ];
        self.as_user().await?.args(merge).text().await.map(Ok)
    }

    pub async fn has_branch(&self, branch: &str) -> Result<bool> {
        Ok(self.resolve(&full(branch)).await?.is_some())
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

    pub async fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        Ok(self.git().args(["merge-base", "--is-ancestor", commit, of]).answer().await?.is_some())
    }

    pub async fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.git().args(["merge-base", one, other]).answer().await
    }

    /// Whether `git gc` has left the commit.
    pub async fn has(&self, commit: &str) -> Result<bool> {
        Ok(self.resolve(&format!("{commit}^{{commit}}")).await?.is_some())
    }

    pub async fn tree_of(&self, commit: &str) -> Result<String> {
        self.git().args(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).text().await
    }

    /// Whether one of the user's branches is checked out, and merging `commit` into it would change nothing.
    pub async fn has_all_of(&self, commit: &str) -> Result<bool> {
        if self.checked_out().await?.is_none_or(|branch| branch.starts_with(&format!("{OWN_BRANCHES}/"))) {
            return Ok(false);
        }
        self.adds_nothing(commit, "HEAD").await
    }

    /// Whether `tip` has had all of `commit`'s branch: by a merge, a squash or cherry-picks, whatever has changed since.
    pub async fn has_merged(&self, tip: &str, commit: &str) -> Result<bool> {
        // Git marks each commit with `+` for which `tip` has none with the same patch.
        let compared = self.git().args(["cherry", tip, commit]).answer().await?;
        Ok(compared.is_some_and(|commits| !commits.contains('+')) || self.adds_nothing(commit, tip).await?)
    }

    async fn adds_nothing(&self, commit: &str, tip: &str) -> Result<bool> {
        let Some(fork) = self.merge_base(commit, tip).await? else { return Ok(false) };
        let merged = self.apply(&fork, commit, tip).await?;
        Ok(merged.conflicts.is_empty() && merged.tree == self.tree_of(tip).await?)
    }

    /// The tree `onto` with the change that `commit` makes to its parent.
    pub async fn transplant(&self, commit: &str, onto: &str) -> Result<Merge> {
        self.apply(&format!("{commit}^"), commit, onto).await
    }

    /// The tree `onto` without the change that `commit` makes to its parent.
    pub async fn reverse(&self, commit: &str, onto: &str) -> Result<Merge> {
        self.apply(commit, &format!("{commit}^"), onto).await
    }

    pub async fn subject(&self, commit: &str) -> Result<String> {
        self.git().args(["log", "-1", "--format=%s", commit, "--"]).text().await
    }

    /// The tree `onto` with the change from the commit `from` to the tree `to`. A commit stands for its tree.
    pub async fn apply(&self, from: &str, to: &str, onto: &str) -> Result<Merge> {
        // Standing on the same parent makes that the merge base, however the three are related.
        let stand_in = async |tree: &str| self.commit(&format!("{tree}^{{tree}}"), from, "stand-in").await;
        let (ours, theirs) = (stand_in(onto).await?, stand_in(to).await?);
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &ours, &theirs];
        // The checkout's `.gitattributes` may be another branch's. Git before 2.43 goes by those all the same.
        let output = self.git().setting(&format!("attr.tree={ours}")).args(merge).output().await?;
        let mut names = items(&output.stdout).map(decode);
        match (output.code, names.next()) {
            (0 | 1, Some(tree)) => {
                let mut conflicts: Vec<String> = names.collect();
                if output.code == 1 && conflicts.is_empty() {
                    conflicts.push("a renamed folder".to_owned());
                }
                Ok(Merge { tree, conflicts })
            }
            _ => Err(output.failure()),
        }
    }

    /// The file's text in `commit`, if it is there.
    pub async fn file(&self, commit: &str, path: &str) -> Result<Option<String>> {
        self.git().args(["cat-file", "blob", &format!("{commit}:{path}")]).answer().await
    }
}

pub(super) fn full(branch: &str) -> String {
    format!("refs/heads/{branch}")
}
