//! On a wide screen, an agent that works at the same time as the selected one streams beside it.

use super::Console;
use super::preview::Tab;
use crate::store::view::{Step, StepState};

impl Console {
    pub fn sibling(&self) -> Option<&Step> {
        let run = self.runs.current().filter(|_| self.is_streaming() && self.preview.tab == Tab::Artifact)?;
        run.view
            .steps
            .values()
            .find(|step| step.state == StepState::Running && step.key != self.graph.selected)
    }
}
