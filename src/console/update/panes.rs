//! Jumping to a watched pane.

use crate::console::jobs::Job;
use crate::console::state::{Console, Toast};

impl Console {
    pub(super) fn jump(&mut self) {
        let Some((run, pane)) = self.runs.current().zip(self.watched_pane()) else { return };
        // From anywhere else, tmux would move some other terminal.
        if std::env::var("TMUX").is_ok_and(|server| server.starts_with(&format!("{},", pane.socket))) {
            let job =
                Job::Jump { folder: run.folder.clone(), socket: pane.socket.clone(), pane: pane.id.clone() };
            return self.jobs.push(job);
        }
        let (socket, pane) = (shlex::try_quote(&pane.socket).unwrap_or_default(), &pane.id);
        let way =
            format!("This console is not in that tmux.\nGo there with: tmux -S {socket} attach -t {pane}");
        self.toast = Some(Toast::Trouble(way));
    }
}
