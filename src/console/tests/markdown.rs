//! Any Markdown at any width.

use crate::console::reader::markdown::render;
use crate::console::theme::Theme;
use crate::fuzz;

const SAMPLE: &str = "# 选择 *Rust*\n\n> 1. a **b** [c](d)\n>    - [x] `e`\n\n| f | g |\n|:-|-:|\n| 🦀 h | ~~i~~ |\n\n\
                      ```rust\nlet j = \"k\"; // l\n```\n\n```diff\n+m\n```\n\n---\n<b>n</b>";

#[test]
fn rows_are_inert_and_fit_and_what_follows_is_still_shown() {
    fuzz::texts(&[SAMPLE], |text, rng| {
        let width = rng.usize(..100);
        let rows = render(&format!("{text}\n\nΩ"), &Theme::colourless(), width);
        for row in &rows {
            assert!(!row.to_string().contains(char::is_control), "{row:?}");
            assert!(width < 12 || row.width() <= width, "{row:?} in {width}");
        }
        assert!(rows.iter().any(|row| row.to_string().contains('Ω')), "in {width}");
    });
}

#[test]
fn deep_and_long_runs_of_one_mark_are_laid_out() {
    for piece in [">", "- ", "[", "*a ", "a`", "<", "|a", "![a](", "1. "] {
        let rows = render(&format!("{}Ω", piece.repeat(20_000)), &Theme::colourless(), 80);
        assert!(rows.iter().all(|row| row.width() <= 80) && !rows.is_empty(), "{piece}");
    }
}
