//! The engine's own measure of how much a text has changed. No agent is asked.

use similar::{Algorithm, DiffOp, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use crate::engine::{Interrupt, Scope};

/// The change between two artifacts, recorded under their hashes so that an edit by hand is measured afresh.
pub async fn between(scope: &Scope, earlier: &str, later: &str) -> Result<f64, Interrupt> {
    let key = format!(
        "change/{}/{}",
        scope.edits().intact(earlier).await?.sha256,
        scope.edits().intact(later).await?.sha256
    );
    let (earlier, later) = (scope.read(earlier).await?, scope.read(later).await?);
    scope.effect(&key, async || Ok(share_changed(&earlier, &later))).await
}

/// The share of the two texts' words that are not common to both, in order: 0 for the same words, 1 for none.
fn share_changed(earlier: &str, later: &str) -> f64 {
    let [earlier, later] = [earlier, later].map(words);
    // This Myers bounds its search by the texts' size, not by the clock, so it is both quick and repeatable.
    let edits = capture_diff_slices(Algorithm::Myers, &earlier, &later);
    let changed = edits.iter().filter(|edit| !matches!(edit, DiffOp::Equal { .. }));
    let changed: usize = changed.map(|edit| edit.old_range().len() + edit.new_range().len()).sum();
    let share = changed as f64 / (earlier.len() + later.len()).max(1) as f64;
    // Few digits, so that the log gives back exactly this number.
    (share * 1e6).round() / 1e6
}

/// Split at white space and, since some scripts have none, at Unicode's word boundaries too.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for run in text.split_whitespace() {
        if run.is_ascii() { words.push(run) } else { words.extend(run.split_word_bounds()) }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_count_and_spacing_does_not() {
        assert_eq!(share_changed("a b\n\nc", " a  b c\r\n"), 0.0);
        assert_eq!(share_changed("a b c d e f g h i j", "a b c d X f g h i j"), 0.1);
        assert_eq!(share_changed("a b c", "a b c d e"), 0.25);
        assert_eq!(share_changed("a b", "b a"), 0.5);
        assert_eq!([share_changed("a b", "c"), share_changed("", "")], [1.0, 0.0]);
    }

    #[test]
    fn text_without_spaces_is_measured_by_its_characters() {
        assert_eq!(share_changed("我们应该选择这个方案", "我们应该选择那个方案"), 0.1);
    }

    #[test]
    fn long_texts_are_measured_too() {
        let text = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            (0..30_000).map(|_| format!("w{} ", random.u32(..500))).collect::<String>()
        };
        assert!(share_changed(&text(1), &text(2)) > 0.8);
        assert!((0.001..0.01).contains(&share_changed(&text(1), &text(1).replace("w7 ", "other "))));
    }
}
