//! What closes a task whose own box is open: its words, or a heading above it.

use super::outline::Heading;
use super::{Kind, State};
use crate::formats::progress::{self, Progress};
use crate::formats::task_table::cells::Caption;
use crate::formats::task_table::rows::{is_closed, is_struck};
use crate::text::one_line;

/// These say how to undo the work.
const ROLLBACKS: [&str; 4] = ["rollback plan", "rollback steps", "rollback procedure", "rollback strategy"];

/// `state` is that of the task's box, `line` is its title as written, and `above` are its headings.
pub fn in_context<'a>(
    state: State,
    [title, line]: [&str; 2],
    mut above: impl Iterator<Item = &'a Heading<'a>>,
    kind: &Kind,
) -> State {
    if !state.is_to_run() {
        state
    } else if is_struck(title) || is_struck(line) {
        State::LeftOut("it is struck through".to_owned())
    } else if title.starts_with('✅') || title.ends_with('✅') {
        State::Unclear("its box is empty, but its text has a `✅`".to_owned())
    } else if let Some(remark) = closing_remark(title) {
        State::Unclear(format!(
            "its box is empty, but its text ends in `({remark})`, which must go for it to run"
        ))
    } else if let Some(heading) = above.find(|heading| closes(heading, kind)) {
        State::LeftOut(format!("it stands under `{}`", one_line(&heading.text, 60)))
    } else {
        state
    }
}

/// A last word in brackets that can only be about the task itself.
fn closing_remark(title: &str) -> Option<&str> {
    let (_, remark) = title.strip_suffix(')')?.rsplit_once(" (")?;
    ["done", "wontfix", "won't fix", "won't do"].contains(&&*remark.to_lowercase()).then_some(remark)
}

fn closes(heading: &Heading<'_>, kind: &Kind) -> bool {
    if let Some(own) = &heading.checkbox {
        return !own.state(*kind == Kind::Kiro).is_to_run();
    }
    let text = heading.text.replace(['✅', '✓', '✔', '\u{fe0f}'], "").to_lowercase();
    let says_so = || match kind {
        Kind::Checklist => {
            is_closed(&Caption { level: heading.level, text: text.as_str().into(), is_status: false })
        }
        // A tool's headings name features, such as `User Story 2 - Complete Tasks`, so only the plainest words count.
        _ => {
            let mut parts =
                text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.').split([':', '(', ')']);
            says_only(&text, Progress::Finished) || parts.any(|part| says_only(part, Progress::Withdrawn))
        }
    };
    heading.level > 1 && (ROLLBACKS.contains(&text.trim()) || says_so())
}

/// `Cancelled`, but not `Cancelled orders`.
fn says_only(text: &str, status: Progress) -> bool {
    let shorter = text.trim().rsplit_once(' ').map_or("", |(shorter, _)| shorter);
    progress::of(text.trim()) == status && progress::of(shorter) != status
}
