//! The repository's `pre-commit` and `commit-msg` hooks. They run on the worker's files before those are committed,
//! so that what they change is gated with the rest.

use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, NotLanded, failed};
use crate::engine::{CommandResult, Interrupt};
use crate::formats::source::PROMPT;
use crate::store::artifacts::replace_file;
use crate::text::decode;
use crate::workspace::Purpose;
use crate::workspace::commits::{COMMIT_MSG, PRE_COMMIT};

#[derive(Default, Serialize, Deserialize)]
pub struct Hooked {
    /// As `commit-msg` left it.
    message: Option<String>,
    /// The hook that refused the commit.
    refusal: Option<(String, CommandResult)>,
}

impl Attempt<'_> {
    pub async fn run_hooks(&self, round: &str, base: &str) -> Result<Hooked, Interrupt> {
        let key = self.key(&format!("hooks{round}"));
        if !self.runner.config().commit.hooks {
            return Ok(Hooked::default());
        }
        self.runner.scope.effect(&key, async || self.each_hook(&key, base).await).await
    }

    /// For after the commit, so that the next attempt has the work that a hook refused.
    pub fn obey_hooks(&mut self, Hooked { message, refusal }: Hooked) -> Result<(), NotLanded> {
        self.fixed_message = message;
        refusal.map_or(Ok(()), |(hook, ran)| {
            let output: String = ran.tail.lines().map(|line| format!("    {line}\n")).collect();
            failed(format!("the {hook} hook refused the commit"), output, false)
        })
    }

    async fn each_hook(&self, key: &str, base: &str) -> Result<Hooked, Interrupt> {
        let (folder, hooks) = self.runner.repository.commit_hooks().await?;
        if hooks.is_empty() || !self.worktree.is_ready() {
            return Ok(Hooked::default());
        }
        // A link could lead out of the worktree, also to a file that the sandbox hides.
        let git_folder = self.worktree.top().join(".git");
        let (file, is_own) =
            (git_folder.join("COMMIT_EDITMSG"), || git_folder.is_dir() && !git_folder.is_symlink());
        if !is_own() {
            self.worktree.add_clone(base).await?;
        }
        replace_file(&file, self.proposed_message().await?.as_bytes())?;
        let setting = format!("core.hooksPath={}", folder.display());
        let run = format!("git -c {} hook run", shlex::try_quote(&setting).unwrap_or_default());
        for &hook in &hooks {
            let command = match hook {
                // Many mend the files and then fail, to be run again.
                PRE_COMMIT => {
                    format!("git add --all && {run} {hook} || {{ git add --all && {run} {hook}; }}")
                }
                _ => format!("{run} {hook} -- .git/COMMIT_EDITMSG"),
            };
            // A hook sees the whole change as staged, with whatever the worker has staged itself.
            let command = format!("git reset --quiet --soft {base} || exit; {command}");
            let workdir = Some(self.worktree.workdir_for(Purpose::ThisMachine, base));
            let ran = self.runner.scope.command(&format!("{key}/{hook}"), &command, workdir).await?;
            if ran.failure.is_some() {
                return Ok(Hooked { message: None, refusal: Some((hook.to_owned(), ran)) });
            }
        }
        if !hooks.contains(&COMMIT_MSG) || !is_own() || file.is_symlink() {
            return Ok(Hooked::default());
        }
        let message = decode(&PROMPT.read(&file)?);
        Ok(Hooked {
            message: Some(self.runner.scope.run.redact(message.trim())).filter(|text| !text.is_empty()),
            refusal: None,
        })
    }
}
