//! Who has a pane's keyboard: an agent, or a shell that would run whatever is typed.

use std::time::Duration;

use crate::process::{self, Process};

const SHELLS: &[&str] = &["sh", "ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "nu", "tcsh", "zsh"];
/// Behind these there may be a shell that cannot be seen from here.
const GATEWAYS: &[&str] =
    &["ssh", "mosh-client", "docker", "podman", "kubectl", "su", "sudo", "tmux", "screen"];

#[derive(Clone, Copy, Debug, Default)]
pub struct Occupant {
    /// The program in the foreground, unless that is a bare shell.
    pub agent: Option<Process>,
    pub at_shell: bool,
    pub is_gateway: bool,
    /// The CPU time of all that the agent started.
    pub cpu: Duration,
}

impl Occupant {
    /// `first` is the id of the pane's first process.
    pub fn of(first: i32, screen: &str) -> Self {
        let Some(front) = process::foreground(first) else { return Self::default() };
        let arguments = process::arguments(front.id);
        let program = arguments.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let is_shell = SHELLS.contains(&program.trim_start_matches('-')) && !runs_script(&arguments[1..]);
        Self {
            agent: (!is_shell).then_some(front),
            at_shell: is_shell || ends_in_prompt(screen),
            is_gateway: GATEWAYS.contains(&program),
            cpu: process::cpu_below(front.id),
        }
    }
}

fn runs_script(arguments: &[String]) -> bool {
    let is_interactive = |flag: &String| ["-i", "--rcfile", "--init-file"].contains(&flag.as_str());
    !arguments.iter().any(is_interactive) && arguments.iter().any(|argument| !argument.starts_with('-'))
}

fn ends_in_prompt(screen: &str) -> bool {
    let screen = screen.trim_end();
    let is_percentage = |before: &str| before.ends_with(|c: char| c.is_ascii_digit());
    screen.ends_with('$')
        || screen.ends_with(">>>")
        || screen.strip_suffix('#').is_some_and(|before| !before.ends_with('#'))
        || screen.strip_suffix('%').is_some_and(|before| !is_percentage(before))
}
