//! The repository's dealings with others: its remote's address, pushing and fetching. Nothing here forces a branch.

use super::git::Git;
use super::repository::{Repository, full};
use crate::problem::{Problem, ProblemKind, Result, refuse};

impl Repository {
    /// As the user wrote it.
    pub async fn remote_address(&self, remote: &str) -> Result<String> {
        match self.git().args(["config", "--get", &format!("remote.{remote}.url")]).answer().await? {
            Some(address) => Ok(address),
            None => {
                refuse(format!("the repository has no remote `{remote}`"), "add it, or set `github.remote`")
            }
        }
    }

    /// Moves the remote's branch forward to `commit`, unless it has that already.
    pub async fn push_branch(&self, remote: &str, branch: &str, commit: &str) -> Result<()> {
        let output = self
            .git()
            .online()
            .args(["push", "--porcelain", "--", remote, &format!("{commit}:{}", full(branch))])
            .output()
            .await?;
        if !crate::text::decode(&output.stdout).contains("[rejected]") {
            return if output.code == 0 { Ok(()) } else { Err(output.failure()) };
        }
        let theirs = format!("refs/remotes/{remote}/{branch}");
        self.fetch(remote, &[format!("+{}:{theirs}", full(branch))]).await?;
        if self.is_ancestor(commit, &theirs).await? {
            return Ok(());
        }
        let next = format!(
            "merge `{remote}/{branch}` into `{branch}` and push that yourself; or delete it there, if it is a try that you have dropped"
        );
        Err(Problem::new(format!("someone else has pushed to `{branch}`"), next)
            .of_kind(ProblemKind::Conflict)
            .into())
    }

    /// Takes in what others have added to the remote's branch. Git refuses if the two have parted.
    pub async fn fast_forward(&self, remote: &str, branch: &str) -> Result<()> {
        self.fetch(remote, &[format!("{0}:{0}", full(branch))]).await
    }

    pub async fn fetch(&self, remote: &str, refspecs: &[String]) -> Result<()> {
        let fetch = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--",
            remote,
        ];
        self.git().online().args(fetch).each(refspecs).run().await
    }
}

impl Git {
    /// It gives up on a connection that has stalled, and pushes only what it is told to.
    pub(super) fn online(self) -> Self {
        let settings = [
            "http.lowSpeedLimit=1",
            "http.lowSpeedTime=60",
            "push.followTags=false",
            "push.recurseSubmodules=no",
            "push.gpgSign=false",
        ];
        settings.iter().fold(self, |git, setting| git.setting(setting))
    }
}
