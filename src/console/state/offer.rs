//! Which keys work at this moment. The keyboard, the footer and the palette all ask here.

use super::Console;
use crate::console::actions::{Action, Binding, bindings};

impl Console {
    /// In the order in which they get a key that they share: a search has the first call.
    fn on_offer(&self) -> Vec<&'static Binding> {
        let mut offered: Vec<_> =
            bindings(self.scope()).filter(|binding| self.offers(binding.action)).collect();
        offered.sort_by_key(|binding| !binding.action.needs_search());
        offered
    }

    pub fn action_for(&self, key: &str) -> Option<Action> {
        self.on_offer().into_iter().find(|binding| binding.keys.contains(&key)).map(|binding| binding.action)
    }

    /// What is on offer, each with the first of its keys that no other action has just now.
    pub fn keyed_offers(&self) -> Vec<(Option<&'static str>, &'static Binding)> {
        let offered = self.on_offer();
        let key = |index: usize| {
            let is_free = |key: &&str| !offered[..index].iter().any(|earlier| earlier.keys.contains(key));
            offered[index].keys.iter().copied().find(is_free)
        };
        offered.iter().enumerate().map(|(index, binding)| (key(index), *binding)).collect()
    }
}
