//! Making commits in the user's name, and finding the hooks that their own commits go through.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::git::Git;
use super::repository::Repository;
use crate::problem::{Problem, Result};
use crate::text::one_line;

pub const PRE_COMMIT: &str = "pre-commit";
pub const COMMIT_MSG: &str = "commit-msg";
/// Through these a signing program would ask for a passphrase.
const PROMPTS: [&str; 5] = ["GPG_TTY", "DISPLAY", "WAYLAND_DISPLAY", "SSH_ASKPASS", "TERM"];

impl Repository {
    /// A commit that no branch holds yet. It is not signed.
    pub async fn commit(&self, tree: &str, parent: &str, message: &str) -> Result<String> {
        self.as_user()
            .await?
            .args(["commit-tree", "--no-gpg-sign", tree, "-p", parent])
            .input(message)
            .text()
            .await
    }

    /// Like `commit`. It fails where signing would have to ask for a passphrase.
    pub async fn signed_commit(&self, tree: &str, parent: &str, message: &str) -> Result<String> {
        let git = PROMPTS.iter().fold(self.as_user().await?, |git, name| git.env(name, ""));
        let git = git.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        let output =
            git.args(["commit-tree", "--gpg-sign", tree, "-p", parent]).input(message).output().await?;
        if output.code == 0 {
            return Ok(crate::text::decode(&output.stdout).trim().to_owned());
        }
        let cause = format!("`commit.sign` is set, but git cannot sign: {}", one_line(&output.stderr, 300));
        Err(Problem::new(cause, "set `user.signingkey`, and unlock the key in gpg-agent or ssh-agent").into())
    }

    /// `Name <address>`.
    pub async fn committer(&self) -> Result<String> {
        let identity = self.as_user().await?.args(["var", "GIT_COMMITTER_IDENT"]).text().await?;
        Ok(identity.split_inclusive('>').next().unwrap_or_default().to_owned())
    }

    /// The folder of the checkout's hooks, and those of [`PRE_COMMIT`] and [`COMMIT_MSG`] that git would run.
    pub async fn commit_hooks(&self) -> Result<(PathBuf, Vec<&'static str>)> {
        let query = ["config", "--show-scope", "--type=path", "--get-all", "core.hooksPath"];
        let values = self.git().args(query).answer().await?.unwrap_or_default();
        // The last is watchdeck's own, from the command line.
        let mut values =
            values.lines().filter_map(|line| line.split_once('\t')).filter(|(scope, _)| *scope != "command");
        let folder = values
            .next_back()
            .map_or_else(|| self.objects.with_file_name("hooks"), |(_, path)| self.top.join(path));
        let runs = |name: &&str| {
            folder
                .join(name)
                .metadata()
                .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
        };
        let hooks = [PRE_COMMIT, COMMIT_MSG].into_iter().filter(runs).collect();
        Ok((folder, hooks))
    }

    /// In watchdeck's name if git does not know who the user is.
    pub(super) async fn as_user(&self) -> Result<Git> {
        let ask =
            async || self.git().args(["var", "GIT_COMMITTER_IDENT"]).answer().await.map(|who| who.is_some());
        Ok(match self.has_identity.get_or_try_init(ask).await? {
            true => self.git(),
            false => self.git().setting("user.name=watchdeck").setting("user.email=watchdeck@localhost"),
        })
    }
}
