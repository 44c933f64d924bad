//! Taking the text on view elsewhere: to the clipboard, or into the operator's editor.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::console::jobs::Job;
use crate::console::state::{Console, Dialog, Pane, Toast};
use crate::problem::{IoContext, Result};
use crate::settings::PROJECT_FILE;
use crate::store::event::Command;
use crate::text::{counted, decode, inert};

/// Terminals drop a sequence past about 100 kB, and this one grows by a third when it is encoded.
const MOST_COPIED: usize = 64 * 1024;

impl Console {
    pub(super) fn copy(&mut self) {
        let copied = match (&self.runs.selected, self.pager().path()) {
            (Some(run), _) if self.focus == Pane::Runs => {
                Ok((inert(&run.id()), format!("the run's id, {}", run.id())))
            }
            (_, Some(path)) => excerpt(path),
            _ => return,
        };
        self.toast = Some(match copied {
            Ok((text, what)) => {
                self.copying = Some(text);
                Toast::News(format!("Copied {what}"))
            }
            Err(problems) => Toast::Trouble(problems.to_string()),
        });
    }

    pub(super) fn edit(&mut self) {
        match self.dialog {
            Some(Dialog::Citations) => {
                self.editing = self.cited_file().map(|(file, line)| (file, Some(line)))
            }
            Some(_) => self.edit_settings(),
            None => self.editing = self.file_on_view().map(|file| (file, None)),
        }
        self.inbox.disarm();
    }

    pub(super) fn edit_settings(&mut self) {
        self.editing = Some((self.library.project.join(PROJECT_FILE), None));
    }

    pub fn edited(&mut self, toast: Option<Toast>) {
        self.toast = toast;
        self.runs.changed(&[]);
        // Else the runner would learn of the edit only by refusing the answer.
        if let Some((run, _)) = self.question().filter(|_| self.focus == Pane::Inbox) {
            self.jobs.push(Job::Send(run.clone(), Command::Recheck));
        }
        if self.dialog == Some(Dialog::Launcher) {
            self.preview_launch_afresh();
        }
    }
}

/// As much of the file as a terminal takes, and what to call that.
fn excerpt(path: &Path) -> Result<(String, String)> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_COPIED as u64 + 1).read_to_end(&mut bytes))
        .context("copy", path)?;
    let (mut text, name) = (inert(&decode(&bytes)), path.file_name().unwrap_or_default().to_string_lossy());
    let is_cut = bytes.len().max(text.len()) > MOST_COPIED;
    text.truncate(text.floor_char_boundary(MOST_COPIED));
    let what = match is_cut {
        true => format!("only the first {} KiB of {name}", MOST_COPIED / 1024),
        false => format!("{name}, {}", counted(text.lines().count(), "line")),
    };
    Ok((text, what))
}
