//! Each program's names for its tools, and which of them a step may use.

use crate::agents::request::Request;
use crate::formats::Access;

pub struct Tools {
    read: &'static [&'static str],
    run: &'static [&'static str],
    write: &'static [&'static str],
    web: &'static [&'static str],
}

pub const GEMINI: Tools = Tools {
    read: &["read_file", "list_directory", "glob", "grep_search"],
    run: &["run_shell_command"],
    write: &["write_file", "replace"],
    web: &["google_web_search", "web_fetch"],
};
pub const OPENCODE: Tools = Tools {
    read: &["read", "list", "glob", "grep"],
    run: &["bash"],
    write: &["edit"],
    web: &["websearch", "webfetch"],
};
pub const CLAUDE: Tools = Tools {
    read: &["Read", "Grep", "Glob"],
    run: &["Bash"],
    write: &["Edit", "Write", "NotebookEdit"],
    web: &["WebSearch", "WebFetch"],
};

impl Tools {
    /// Each tool, and whether the step may use it.
    fn judged(&self, request: &Request) -> impl Iterator<Item = (&'static str, bool)> {
        let groups = [
            (self.read, request.access != Access::None),
            (self.write, request.access == Access::Write),
            (self.run, request.access.runs_commands()),
            (self.web, request.web),
        ];
        groups.into_iter().flat_map(|(tools, allowed)| tools.iter().map(move |&tool| (tool, allowed)))
    }

    pub fn allowed(&self, request: &Request) -> Vec<&'static str> {
        self.judged(request).filter_map(|(tool, allowed)| allowed.then_some(tool)).collect()
    }

    pub fn forbidden(&self, request: &Request) -> Vec<&'static str> {
        self.judged(request).filter_map(|(tool, allowed)| (!allowed).then_some(tool)).collect()
    }
}
