//! The command palette: what was on offer when it opened, narrowed by what is typed.

use crate::console::actions::Binding;
use crate::console::glyphs::Mark;
use crate::store::folder::RunFolder;

pub struct Palette {
    pub query: String,
    /// Among the `matches`.
    pub cursor: usize,
    /// They stay put while the palette is open, so that nothing slips under the cursor.
    pub items: Vec<Item>,
}

pub struct Item {
    pub label: String,
    /// At the right: an action's key, or a run's state.
    pub note: String,
    pub target: Target,
}

#[derive(Clone)]
pub enum Target {
    Action(&'static Binding),
    Run(RunFolder, Mark),
}

impl Palette {
    /// Best first.
    pub fn matches(&self) -> Vec<&Item> {
        let query = self.query.to_lowercase();
        let ranked = self.items.iter().filter_map(|item| {
            let text = item.searchable();
            Some((query.split_whitespace().map(|word| distance(word, &text)).sum::<Option<usize>>()?, item))
        });
        let mut ranked: Vec<(usize, &Item)> = ranked.collect();
        ranked.sort_by_key(|(distance, _)| *distance);
        ranked.into_iter().map(|(_, item)| item).collect()
    }
}

impl Item {
    fn searchable(&self) -> String {
        match &self.target {
            Target::Action(binding) => format!("{} {}", self.label, binding.action.name()),
            Target::Run(..) => format!("{} {}", self.label, self.note),
        }
        .to_lowercase()
    }
}

/// How loosely `text` has `word`: at its start, at a word's, anywhere, or as letters with gaps between.
fn distance(word: &str, text: &str) -> Option<usize> {
    if text.starts_with(word) {
        return Some(0);
    }
    if text.contains(word) {
        return Some(if text.contains(&format!(" {word}")) { 1 } else { 2 });
    }
    let gaps = |(start, _): (usize, &str)| {
        let mut rest = text[start..].chars();
        word.chars().map(|wanted| rest.position(|letter| letter == wanted)).sum::<Option<usize>>()
    };
    let tightest = text.match_indices(word.chars().next()?).filter_map(gaps).min()?;
    // Any long text has a short word's letters somewhere.
    (tightest <= 3 * word.len()).then_some(3 + tightest)
}
