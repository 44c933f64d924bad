//! Getting a nudge into a pane. A program that reads Enter along with a paste takes it for part of the paste, and a busy
//! one may drop it. So Enter follows once the text was read, and again until the screen shows that it was taken.

use std::fs::File;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, tcgetattr};

use super::lines::gist;
use super::tmux::Tmux;
use crate::problem::Result;

/// From the text's showing to Enter.
const AFTER_ECHO: Duration = Duration::from_millis(300);
/// How long the screen has to show the text, or that Enter was taken.
const TIME_TO_SHOW: Duration = Duration::from_secs(2);
const MOST_ENTERS: u32 = 5;

/// A nudge that is typed into a pane, and not yet known to be sent.
pub struct Typed {
    pane: String,
    terminal: Option<File>,
    /// Before the text, and then before the last Enter.
    screen: Vec<String>,
    /// The last time that it had input still to read, or was given some.
    since: Duration,
    has_echoed: bool,
    enters: u32,
}

pub enum Delivery {
    Sent,
    Typed(Typed),
    Failed,
}

pub async fn type_line(tmux: &Tmux, pane: &str, line: &str, screen: &str, now: Duration) -> Result<Delivery> {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let terminal =
        tmux.terminal(pane).await?.and_then(|path| rustix::fs::open(path, flags, Mode::empty()).ok());
    // The kernel then edits the line, and Enter always ends it.
    let modes = terminal.as_ref().and_then(|terminal| tcgetattr(terminal).ok());
    if modes.is_some_and(|modes| modes.local_modes.contains(LocalModes::ICANON)) {
        return Ok(if tmux.paste(pane, &format!("{line}\r")).await? {
            Delivery::Sent
        } else {
            Delivery::Failed
        });
    }
    if !tmux.paste(pane, line).await? {
        return Ok(Delivery::Failed);
    }
    let (pane, terminal, screen) = (pane.to_owned(), terminal.map(File::from), words_of(screen));
    Ok(Delivery::Typed(Typed { pane, terminal, screen, since: now, has_echoed: false, enters: 0 }))
}

impl Typed {
    /// Goes on from a new sample. Unless it `may_enter`, it only looks: Enter must never answer a question.
    pub async fn advance(
        mut self,
        tmux: &Tmux,
        screen: &str,
        may_enter: bool,
        now: Duration,
    ) -> Result<Delivery> {
        let screen = words_of(screen);
        let is_changed = screen != self.screen;
        if self.enters > 0 && is_changed {
            return Ok(Delivery::Sent);
        }
        let unread = self.terminal.as_ref().and_then(|terminal| rustix::io::ioctl_fionread(terminal).ok());
        if unread.is_some_and(|bytes| bytes > 0)
            || is_changed && !std::mem::replace(&mut self.has_echoed, true)
        {
            self.since = now;
        }
        let pause = if is_changed { AFTER_ECHO } else { TIME_TO_SHOW };
        if !may_enter || now < self.since + pause {
            return Ok(Delivery::Typed(self));
        }
        if self.enters == MOST_ENTERS || !tmux.paste(&self.pane, "\r").await? {
            return Ok(Delivery::Failed);
        }
        Ok(Delivery::Typed(Self { screen, since: now, enters: self.enters + 1, ..self }))
    }
}

/// Without spinners and timers, and without the blank line that an Enter taken for text would add.
fn words_of(screen: &str) -> Vec<String> {
    let says = |line: &str| {
        Some(gist(&line.to_lowercase())).filter(|gist| !gist.is_empty() || line.contains(['>', '❯', '›']))
    };
    screen.lines().filter_map(says).collect()
}
