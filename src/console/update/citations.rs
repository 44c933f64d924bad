//! Going through citations, each with its file.

use std::path::PathBuf;

use indexmap::IndexSet;

use super::moved;
use crate::console::actions::Action;
use crate::console::state::citations::Citations;
use crate::console::state::{Console, Dialog};
use crate::formats::source::PROMPT;
use crate::text::{decode, inert};

impl Console {
    pub(super) fn open_citations(&mut self) {
        let all = || self.citing_steps().filter_map(|step| step.citations());
        let mut files: Vec<_> =
            all().flat_map(|cited| cited.files.clone()).collect::<IndexSet<_>>().into_iter().collect();
        files.sort_by_key(|citation| citation.fault.is_none());
        let links =
            all().flat_map(|cited| cited.links.clone()).collect::<IndexSet<_>>().into_iter().collect();
        self.citations = Citations { files, links, ..Citations::default() };
        self.read_cited();
        self.open_dialog(Dialog::Citations);
    }

    pub(super) fn act_in_citations(&mut self, action: Action) {
        let (citations, page) = (&mut self.citations, self.areas.body.height as isize / 2);
        match action {
            Action::Back => self.dialog = None,
            Action::PageUp => citations.scroll -= page,
            Action::PageDown => citations.scroll += page,
            _ => {
                citations.selected =
                    moved(citations.selected, citations.files.len() + citations.links.len(), action);
                self.read_cited();
            }
        }
        let Citations { files, selected, lines, scroll, .. } = &mut self.citations;
        if let Some((citation, Ok(lines))) = files.get(*selected).zip(lines.as_ref()) {
            let first = citation.lines.0.min(lines.len()) as isize;
            *scroll = (*scroll).clamp(-first, lines.len() as isize - first);
        }
    }

    /// With its first cited line. An agent names it, so it must lie in the project or be an artifact.
    pub fn cited_file(&self) -> Option<(PathBuf, usize)> {
        let (citation, run) = (self.citations.files.get(self.citations.selected)?, self.runs.current()?);
        let project = self.library.project.canonicalize().ok()?;
        let own = project
            .join(&citation.path)
            .canonicalize()
            .ok()
            .filter(|path| path.starts_with(&project) && path.is_file());
        let artifact =
            || run.view.artifacts.contains_key(&citation.path).then(|| run.folder.join(&citation.path));
        Some((own.or_else(artifact)?, citation.lines.0))
    }

    fn read_cited(&mut self) {
        let read = |(path, _): (PathBuf, usize)| {
            let text = inert(&decode(&PROMPT.read(&path).map_err(|why| why.0[0].headline())?));
            Ok(text.lines().map(|line| line.replace('\t', "    ")).collect())
        };
        (self.citations.lines, self.citations.scroll) = (self.cited_file().map(read), 0);
    }
}
