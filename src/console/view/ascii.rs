//! ASCII mode, for fonts that lack the symbols. Letters of other scripts are left as they are.

use ratatui::buffer::Buffer;

const STAND_INS: [(&str, char); 20] = [
    ("\u{a0}", ' '),
    ("✓", 'v'),
    ("✗", 'x'),
    ("●•", '*'),
    ("○", 'o'),
    ("◆", '?'),
    ("‖━▅▆", '='),
    ("↻◌…", '~'),
    ("■▇█┃", '#'),
    ("▶▸↳→»▌", '>'),
    ("◂◀←«", '<'),
    ("▴▲↑", '^'),
    ("▾▼↓", 'v'),
    ("·╌", '.'),
    ("▁▂", '_'),
    ("─–—▃▄", '-'),
    ("│▎", '|'),
    ("“”", '"'),
    ("‘’", '\''),
    ("≥", '>'),
];

pub fn apply(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        let symbol = cell.symbol();
        let listed =
            STAND_INS.iter().find(|(symbols, _)| symbols.contains(symbol)).map(|(_, stand_in)| *stand_in);
        // Corners, junctions and whatever other shape is drawn.
        let is_drawn = symbol.starts_with(|c| ('\u{2500}'..='\u{25ff}').contains(&c));
        if let Some(stand_in) = listed.or(is_drawn.then_some('+')) {
            cell.set_char(stand_in);
        }
    }
}
