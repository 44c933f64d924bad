//! Which file of the selected step is on view, and scrolling it.

use super::cycle;
use crate::console::actions::Action;
use crate::console::jobs::Job;
use crate::console::layout::{Areas, inside, preview_parts};
use crate::console::reader::pager::{Format, stamp};
use crate::console::state::preview::{Inspection, Tab};
use crate::console::state::{Console, Pane};
use crate::console::view::{banner, checks, provenance};
use crate::store::artifacts::Condition;
use crate::store::event::{FileHash, StepKind};
use crate::store::folder::{ACTIVITY, OUTPUT, PROMPT, RunFolder};
use crate::store::prompt;
use crate::store::view::{Step, StepState};

impl Console {
    pub(super) fn prepare_preview(&mut self) {
        if !self.tabs().iter().any(|(tab, _)| *tab == self.preview.tab) {
            self.preview.tab = Tab::Artifact;
            self.areas = Areas::of(self, self.areas.header.union(self.areas.footer));
        }
        let (tab, area) = (self.preview.tab, self.areas.preview);
        let folder = self.runs.current().map(|run| run.folder.clone()).filter(|_| !area.is_empty());
        let call = self
            .step()
            .filter(|step| step.state != StepState::Pending && tab != Tab::Record)
            .and_then(Step::call);
        self.write_out_prompt(folder.as_ref().zip(call.as_deref()));
        let placed =
            |(name, format): (String, Format)| Some((folder.as_ref().and(self.file_of_run(&name))?, format));
        let source = self.previewed_file(call.as_deref()).and_then(placed);
        let activity = call.as_ref().filter(|_| tab == Tab::Output).map(|call| format!("{call}/{ACTIVITY}"));
        let activity = activity.and_then(|name| placed((name, Format::Plain)));

        // A hidden preview keeps its place, for when it is shown again.
        if let Some(folder) = &folder {
            let checks = self.checks_file().filter(|_| tab == Tab::Checks).map(|(name, _)| name);
            let subject = Some((
                folder.clone(),
                checks.or(self.document().map(str::to_owned)).or(call),
                self.shown_tab(),
            ));
            let streaming = self.is_streaming();
            if subject == self.preview.subject {
                self.preview.pager.replace(source);
            } else {
                self.preview.pager.show(source, streaming);
            }
            self.preview.subject = subject;
        } else if self.runs.current().is_none() {
            self.preview.pager.show(None, false);
        }
        let has_activity =
            activity.as_ref().and_then(|(path, _)| stamp(path)).is_some_and(|(bytes, _)| bytes > 0);
        self.preview.activity.show(activity, true);
        self.inspect_artifact();

        let width = usize::from(inside(area).width);
        self.preview.banner = match tab {
            Tab::Checks => checks::rows(self, width),
            Tab::Ticks | Tab::Provenance => Vec::new(),
            _ => banner::rows(self, width),
        };
        let [_, text, mut activity] = preview_parts(area, self.preview.banner.len(), has_activity);
        activity.height = activity.height.saturating_sub(1);
        let rows = match tab {
            Tab::Provenance => Some(provenance::rows(self, width)),
            Tab::Checks => {
                self.task().and_then(|task| checks::rejection(self, task.failure_report.as_ref()?, width))
            }
            _ => None,
        };
        match rows {
            Some(rows) => self.preview.pager.fit_rows_to(rows, text.as_size()),
            None => self.preview.pager.fit_to(text.as_size(), &self.theme),
        }
        self.preview.activity.fit_to(activity.as_size(), &self.theme);
    }

    fn write_out_prompt(&mut self, shown: Option<(&RunFolder, &str)>) {
        let shown = shown
            .filter(|_| self.shown_tab() == Tab::Prompt)
            .map(|(run, call)| (run.clone(), run.join(call)));
        let missing = shown.filter(|(_, call_dir)| prompt::is_in_parts(call_dir));
        let asked = std::mem::replace(
            &mut self.preview.written_out,
            missing.as_ref().map(|(_, call_dir)| call_dir.clone()),
        );
        self.jobs.extend(
            missing
                .filter(|_| asked != self.preview.written_out)
                .map(|(run, call_dir)| Job::WritePrompt { run, call_dir }),
        );
    }

    /// A held step has only its prompt to show.
    fn shown_tab(&self) -> Tab {
        if self.preview.tab != Tab::Provenance
            && self.document().is_none()
            && self.step().is_some_and(|step| step.state == StepState::Held)
        {
            Tab::Prompt
        } else {
            self.preview.tab
        }
    }

    /// Named from the run folder.
    fn previewed_file(&self, call: Option<&str>) -> Option<(String, Format)> {
        let tab = self.shown_tab();
        match self.preview.tab {
            Tab::Checks => return self.checks_file(),
            Tab::Ticks | Tab::Provenance => return None,
            _ => {}
        }
        if let Some(name) = self.document() {
            let is_raw = matches!(tab, Tab::Output | Tab::Prompt);
            return Some((name.to_owned(), if is_raw { Format::Plain } else { Format::of(name) }));
        }
        match (tab, &self.step()?.finish) {
            (Tab::Artifact, Some(finish)) => {
                let name = self.artifact().unwrap_or(&finish.reply).name.clone();
                let format = match self.step()?.kind {
                    StepKind::Agent if finish.value.is_some() => Format::Structured,
                    StepKind::Shell if name.ends_with(".txt") => Format::Plain,
                    StepKind::Shell => Format::of(&name),
                    StepKind::Agent | StepKind::Compound => Format::Markdown,
                };
                Some((name, format))
            }
            (Tab::Artifact, None) if self.step()?.kind == StepKind::Compound => {
                Some((format!("{}/{PROMPT}", call?), Format::Markdown))
            }
            (Tab::Artifact, None) if self.step()?.kind == StepKind::Shell => {
                Some((format!("{}/{OUTPUT}", call?), Format::Plain))
            }
            (Tab::Artifact, None) => Some((format!("{}/{OUTPUT}", call?), Format::Stream)),
            (Tab::Prompt, _) => Some((format!("{}/{PROMPT}", call?), Format::Plain)),
            _ => Some((format!("{}/{OUTPUT}", call?), Format::Plain)),
        }
    }

    /// The selected file, or the selected step's artifact unless a later step has replaced it.
    pub fn artifact(&self) -> Option<&FileHash> {
        let (artifacts, selected) = (&self.runs.current()?.view.artifacts, &self.graph.selected);
        if let Some(diff) = self.task().and_then(|task| task.diff.as_ref()) {
            return Some(&artifacts.get(diff)?.file);
        }
        let Some(step) = self.step() else { return Some(&artifacts.get(selected)?.file) };
        let artifact = artifacts.get(step.finish.as_ref()?.artifact.as_ref()?)?;
        artifact.author.as_ref().is_none_or(|author| *author == step.key).then_some(&artifact.file)
    }

    fn inspect_artifact(&mut self) {
        let live = self.runs.current().filter(|_| self.runs.past.is_none());
        let wanted = live.zip(self.artifact()).map(|(run, file)| Inspection {
            run: run.folder.clone(),
            file: file.clone(),
            stamp: stamp(&run.folder.join(&file.name)),
        });
        if wanted.as_ref() != self.preview.inspection.as_ref().map(|(inspection, _)| inspection) {
            self.jobs.extend(wanted.clone().map(Job::Inspect));
            self.preview.inspection = wanted.map(|inspection| (inspection, None));
        }
    }

    pub(super) fn inspected(&mut self, inspection: Inspection, condition: Condition) {
        if let Some((_, known)) = self.preview.inspection.as_mut().filter(|(wanted, _)| *wanted == inspection)
        {
            *known = Some(condition);
        }
    }

    pub(super) fn act_in_preview(&mut self, action: Action) {
        let tabs: Vec<Tab> = self.tabs().into_iter().map(|(tab, _)| tab).collect();
        let preview = &mut self.preview;
        match action {
            Action::Up => preview.pager.scroll(-1),
            Action::Down => preview.pager.scroll(1),
            Action::First | Action::Last => preview.pager.jump(action == Action::Last),
            Action::Left => preview.tab = cycle(&tabs, &preview.tab, -1),
            Action::Right => preview.tab = cycle(&tabs, &preview.tab, 1),
            Action::Open => self.zoomed = !self.zoomed,
            Action::Back => self.focus = Pane::Graph,
            _ => {}
        }
    }
}
