//! Choosing an action or a run by name. Answers are no actions, so the palette cannot give one.

use super::moved;
use crate::console::actions::Action;
use crate::console::glyphs;
use crate::console::state::palette::{Item, Palette, Target};
use crate::console::state::{Console, Toast};
use crate::store::view::word;
use crate::text::one_line;

impl Console {
    pub(super) fn open_palette(&mut self) {
        use Action::{Back, Down, Left, Open, PageDown, PageUp, Right, Up};
        let is_move = |action| matches!(action, Up | Down | Left | Right | PageUp | PageDown | Open | Back);
        let listed = self.keyed_offers().into_iter().filter(|(_, binding)| {
            !binding.help.is_empty() && !is_move(binding.action) && binding.action != Action::Palette
        });
        let actions = listed.map(|(key, binding)| Item {
            label: binding.help.to_owned(),
            note: key.unwrap_or_default().to_owned(),
            target: Target::Action(binding),
        });
        let runs = self.runs.entries.iter().filter_map(|entry| {
            let status = entry.status.as_ref().ok()?;
            Some(Item {
                label: one_line(&status.title, 200),
                note: if status.reminders().is_empty() { word(status.state) } else { "needs you".to_owned() },
                target: Target::Run(entry.folder.clone(), glyphs::of_run(status.state)),
            })
        });
        self.palette =
            Some(Palette { query: String::new(), cursor: 0, items: actions.chain(runs).collect() });
        self.inbox.disarm();
    }

    pub(super) fn edit_palette(&mut self, edit: impl FnOnce(&mut String)) {
        let Some(palette) = &mut self.palette else { return };
        edit(&mut palette.query);
        palette.cursor = 0;
    }

    pub(super) fn act_in_palette(&mut self, action: Action) {
        let Some(palette) = &mut self.palette else { return };
        match action {
            Action::Back => self.palette = None,
            Action::Accept => {
                let chosen = palette.matches().get(palette.cursor).map(|item| item.target.clone());
                let Some(target) = chosen else { return };
                self.palette = None;
                match target {
                    Target::Run(run, _) => self.show_run(run),
                    Target::Action(binding) if self.offers(binding.action) => self.act(binding.action),
                    Target::Action(_) => {
                        self.toast = Some(Toast::News("That is no longer possible".to_owned()))
                    }
                }
            }
            _ => palette.cursor = moved(palette.cursor, palette.matches().len(), action),
        }
    }
}
