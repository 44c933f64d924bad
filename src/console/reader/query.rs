//! Finding typed text in rows as they are shown, also where it wraps from one row to the next.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::wrap::Row;
use crate::text::inert;

/// Ends a full row, which may have been broken at a space or in the middle of a word.
const WRAP: char = '\n';

/// Case counts only if it has capitals. A space stands for any gap.
#[derive(Debug)]
pub struct Query {
    text: String,
    is_exact: bool,
}

/// A character, and the cells that show it.
#[derive(Clone)]
pub struct Letter {
    character: char,
    pub row: usize,
    pub columns: Range<usize>,
}

impl Query {
    /// None if it is blank.
    pub fn new(typed: &str) -> Option<Self> {
        let text = typed.split_whitespace().collect::<Vec<_>>().join(" ");
        (!text.is_empty()).then(|| Self { is_exact: text.chars().any(char::is_uppercase), text })
    }

    /// Whether a text is worth laying out. Markup may stand between the words, and colours within them.
    pub fn may_be_in(&self, raw: &str) -> bool {
        let plain = if raw.contains('\x1b') { &inert(raw) } else { raw };
        let folded = if self.is_exact { plain } else { &plain.to_lowercase() };
        self.text.split(|c: char| !c.is_alphanumeric()).all(|word| folded.contains(word))
            && (self.text.contains(char::is_alphanumeric) || folded.contains(&self.text))
    }

    /// The letters of each match in `rows`, which were laid out `width` wide.
    pub fn matches(&self, rows: &[Row], width: usize) -> Vec<Vec<Letter>> {
        let (letters, mut found, mut start) = (self.letters(rows, width), Vec::new(), 0);
        while start < letters.len() {
            let length = self.length_at(&letters[start..]);
            found.extend(length.map(|length| letters[start..start + length].to_vec()));
            start += length.unwrap_or(1);
        }
        found
    }

    fn length_at(&self, letters: &[Letter]) -> Option<usize> {
        let mut length = 0;
        for wanted in self.text.chars() {
            let next = |at: usize| letters.get(at).map(|letter| letter.character);
            if wanted == ' ' {
                let gap =
                    letters[length..].iter().take_while(|letter| letter.character.is_whitespace()).count();
                length += Some(gap).filter(|gap| *gap > 0)?;
            } else {
                length += usize::from(length > 0 && next(length) == Some(WRAP));
                length += (next(length)? == wanted).then_some(1)?;
            }
        }
        Some(length)
    }

    fn letters(&self, rows: &[Row], width: usize) -> Vec<Letter> {
        let mut letters = Vec::new();
        for (row, line) in rows.iter().enumerate() {
            let mut column = 0;
            for grapheme in line.spans.iter().flat_map(|span| span.content.graphemes(true)) {
                let columns = column..column + grapheme.width();
                column = columns.end;
                let folded = if self.is_exact { grapheme } else { &grapheme.to_lowercase() };
                letters.extend(folded.chars().map(|character| Letter {
                    character,
                    row,
                    columns: columns.clone(),
                }));
            }
            let character = if column + 1 >= width { WRAP } else { ' ' };
            letters.push(Letter { character, row, columns: column..column });
        }
        letters
    }
}

#[cfg(test)]
mod tests {
    use ratatui::style::Style;

    use super::*;
    use crate::console::reader::wrap::plain;

    fn starts(query: &str, text: &str) -> Vec<(usize, usize)> {
        let found = Query::new(query).unwrap().matches(&plain(text, Style::new(), 10), 10);
        found.iter().map(|letters| (letters[0].row, letters[0].columns.start)).collect()
    }

    #[test]
    fn case_counts_only_with_capitals_and_a_match_may_wrap() {
        assert_eq!(starts("été", "选 ÉTÉ été"), [(0, 3), (0, 7)]);
        assert_eq!(starts("ÉTÉ", "选 ÉTÉ été"), [(0, 3)]);
        assert_eq!(starts("brown fox", "the brown fox"), [(0, 4)]);
        assert_eq!(starts("ijkl", "abcdefghijklm"), [(0, 8)]);
        assert_eq!(starts("the", "at\nher"), []);
    }
}
