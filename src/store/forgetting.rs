//! What a checkpoint lets a view forget, so that an endless run takes no more memory than a short one.

use indexmap::IndexMap;

use super::view::{View, is_under, owner};

/// How many tasks, stages, steps and facts from before a checkpoint stay on view. Older ones are still in the log.
const HISTORY: usize = 500;

impl View {
    /// A view that keeps every task, step and artifact, however long the run.
    pub fn unabridged() -> Self {
        Self { is_unabridged: true, ..Self::default() }
    }

    pub(super) fn forget_all_but(&mut self, keep: &[String]) {
        let is_kept = |key: &str| keep.iter().any(|parent| is_under(key, parent));
        self.effects.retain(|key, _| is_kept(key));
        self.questions.retain(|_, asked| asked.is_open() || is_kept(&asked.question.key));
        forget_oldest(&mut self.facts, is_kept);
        forget_oldest(&mut self.stages, is_kept);
        if self.is_unabridged {
            return;
        }
        forget_oldest(&mut self.steps, is_kept);
        for task in forget_oldest(&mut self.tasks, is_kept) {
            self.steps.retain(|key, _| owner(key) != task);
            self.artifacts.retain(|name, _| owner(name) != task);
        }
    }
}

/// Gives the keys that it has removed.
fn forget_oldest<T>(map: &mut IndexMap<String, T>, is_kept: impl Fn(&str) -> bool) -> Vec<String> {
    let surplus = map.len().saturating_sub(HISTORY);
    map.extract_if(.., |key, _| !is_kept(key)).take(surplus).map(|(key, _)| key).collect()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::store::event::{Event, FileHash, Record};
    use crate::store::fact::{Fact, Task};

    fn after_a_long_night(mut view: View) -> View {
        for key in (0..HISTORY + 100).map(|number| format!("task-{number}")) {
            let file = FileHash { name: format!("{key}/change.diff"), sha256: String::new() };
            for event in [
                Event::Told {
                    key: key.clone(),
                    fact: Fact::Task(Task { key: key.clone(), ..Task::default() }),
                },
                Event::Stalled { key: format!("{key}/worker"), stall: None },
                Event::Wrote { key: None, file },
                Event::Checkpoint { state: ().into(), keep: vec!["task-1".to_owned()] },
            ] {
                view.apply(&Record { seq: 0, at: Timestamp::UNIX_EPOCH, prev: String::new(), event });
            }
        }
        view
    }

    #[test]
    fn a_view_keeps_the_latest_tasks_and_those_still_open_each_with_its_files() {
        let view = after_a_long_night(View::default());
        let sizes = [view.tasks.len(), view.steps.len(), view.artifacts.len(), view.facts.len()];
        assert_eq!(sizes, [HISTORY; 4]);
        assert_eq!(view.tasks.keys().take(2).collect::<Vec<_>>(), ["task-1", "task-101"]);
        assert!(view.artifacts.keys().map(|name| owner(name)).eq(view.tasks.keys().map(String::as_str)));
    }

    #[test]
    fn an_unabridged_view_keeps_them_all() {
        let view = after_a_long_night(View::unabridged());
        assert_eq!([view.tasks.len(), view.steps.len(), view.artifacts.len()], [HISTORY + 100; 3]);
    }
}
