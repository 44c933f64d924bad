//! Talking to a tmux server. Text only ever travels as one argument or in a paste buffer, never as keys or a format.

use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::problem::{Problem, Result, refuse};
use crate::process::{awake, start_apart};
use crate::text::{decode, one_line};

const PATIENCE: Duration = Duration::from_secs(20);
const FIELDS: &str = "#{pane_id}\t#{pane_pid}\t#{pane_dead}\t#{pid}-#{start_time}\t#{socket_path}\t\
                      #{session_name}:#{window_index}.#{pane_index}\t#{pane_current_command}";

/// With no socket, the server that `tmux` itself would choose.
#[derive(Clone, Debug, Default)]
pub struct Tmux {
    pub socket: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    pub id: String,
    pub name: String,
    pub command: String,
    /// Of its first process.
    pub pid: i32,
    /// Its program has exited, and tmux keeps it on show.
    pub dead: bool,
    pub socket: String,
    /// Tells the server from a later one on the same socket, whose panes have the same ids.
    pub server: String,
}

impl Tmux {
    /// None if no server runs.
    pub async fn panes(&self) -> Result<Vec<Listed>> {
        let is_gone = |said: &str| {
            ["no server", "No such file", "server exited", "lost server", "no current target"]
                .iter()
                .any(|sign| said.contains(sign))
        };
        match self.run(&["list-panes", "-a", "-F", FIELDS]).await? {
            Ok(listing) => Ok(parse(&listing)),
            Err(said) if is_gone(&said) => Ok(Vec::new()),
            Err(said) => refuse(format!("tmux cannot list its panes: {said}"), "check that `tmux ls` works"),
        }
    }

    /// The panes of a session (`work`) or a window (`work:1`), or one pane (`work:1.0`, `%3`).
    pub async fn find(&self, target: &str) -> Result<Vec<Listed>> {
        let is_session = !target.contains([':', '.']) && !target.starts_with(['%', '@']);
        let session = format!("{}{target}:", if target.starts_with(['$', '=']) { "" } else { "=" });
        let scope: &[&str] = if is_session { &["-s", "-t", &session] } else { &["-t", target] };
        let mut found = self.run(&[&["list-panes", "-F", FIELDS], scope].concat()).await?;
        if found.is_ok() && (target.starts_with('%') || target.contains('.')) {
            found = self.run(&["display-message", "-p", "-t", target, FIELDS]).await?;
        }
        found.map(|listing| parse(&listing)).or_else(|said| {
            refuse(
                format!("cannot watch `{}`: {said}", one_line(target, 80)),
                "`watchdeck panes` lists the panes",
            )
        })
    }

    /// The screen with `history` lines before it. `None` if the pane has gone.
    pub async fn capture(&self, pane: &str, history: u32) -> Result<Option<String>> {
        let start = (-i64::from(history)).to_string();
        Ok(self.run(&["capture-pane", "-p", "-J", "-S", &start, "-t", pane]).await?.ok())
    }

    /// Says whether the pane was there for it. Unlike keys, a paste reaches no synchronised neighbour, and is not
    /// read as commands by copy mode.
    pub async fn paste(&self, pane: &str, text: &str) -> Result<bool> {
        let buffer = format!("watchdeck-{}", std::process::id());
        Ok(self.run(&["set-buffer", "-b", &buffer, "--", text]).await?.is_ok()
            && self.run(&["paste-buffer", "-d", "-b", &buffer, "-t", pane]).await?.is_ok())
    }

    /// The path of the pane's terminal device.
    pub async fn terminal(&self, pane: &str) -> Result<Option<String>> {
        let path = self.run(&["display-message", "-p", "-t", pane, "#{pane_tty}"]).await?;
        Ok(path.ok().map(|path| path.trim_end().to_owned()))
    }

    /// A pane that has gone already is no error.
    pub async fn end(&self, pane: &str) -> Result<()> {
        self.run(&["kill-pane", "-t", pane]).await.map(drop)
    }

    /// What tmux printed, or else its complaint.
    async fn run(&self, arguments: &[&str]) -> Result<Result<String, String>> {
        let mut tmux = Command::new("tmux");
        // Without -u, tmux replaces tabs and all that is not ASCII when the locale is not UTF-8.
        tmux.arg("-u").args(self.socket.iter().flat_map(|socket| ["-S", socket]));
        // A semicolon at the end of an argument would start another command.
        let literal =
            |word: &&str| word.strip_suffix(';').map_or((*word).to_owned(), |rest| format!("{rest}\\;"));
        tmux.args(arguments.iter().map(literal));
        tmux.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let cannot =
            |error| Problem::new(format!("cannot run tmux: {error}"), "install tmux, and put it on PATH");
        let (child, _leader) = start_apart(&mut tmux).map_err(cannot)?;
        let Some(output) = awake::timeout(PATIENCE, child.wait_with_output()).await else {
            return refuse("the tmux server does not answer", "check that `tmux ls` works");
        };
        let output = output.map_err(cannot)?;
        Ok(match output.status.success() {
            true => Ok(decode(&output.stdout)),
            false => Err(one_line(&decode(&output.stderr), 300)),
        })
    }
}

fn parse(listing: &str) -> Vec<Listed> {
    let pane = |line: &str| {
        let fields: Vec<&str> = line.splitn(7, '\t').collect();
        let [id, pid, dead, server, socket, name, command] = fields[..] else { return None };
        Some(Listed {
            id: id.to_owned(),
            name: one_line(name, 80),
            command: one_line(command, 80),
            pid: pid.parse().ok()?,
            dead: dead == "1",
            socket: socket.to_owned(),
            server: server.to_owned(),
        })
    };
    listing.lines().filter_map(pane).collect()
}
