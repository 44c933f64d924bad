//! Following the stream of the agent beside the selected one.

use crate::console::layout::inside;
use crate::console::reader::pager::Format;
use crate::console::state::Console;
use crate::store::folder::OUTPUT;

impl Console {
    pub(super) fn prepare_sibling(&mut self) {
        let area = self.areas.sibling;
        let call = self.sibling().filter(|_| !area.is_empty()).and_then(|step| step.call());
        let stream = self.runs.current().zip(call).map(|(run, call)| run.folder.join(call).join(OUTPUT));
        self.sibling_stream.show(stream.map(|path| (path, Format::Stream)), true);
        self.sibling_stream.fit_to(inside(area).as_size(), &self.theme);
    }
}
