//! Added code that branches on the tests' own inputs.
//!
//! Honest code shares words with its tests too, such as the name of an option. So the more a literal looks like
//! sample data, the less else it takes to make a finding.

use std::collections::{HashMap, HashSet};

use super::cases::{self, Case, Literal};
use super::suspicious::bare;
use super::tokens::{self, Language};
use super::{Excerpt, File, Role, rust_tests};

pub const DOES: &str = "branches on values taken from the tests";
/// How many lines may lie between a test's input and the value that it expects.
const WINDOW: usize = 3;
const MOST_CASES: usize = 2000;
const MOST_SHOWN: usize = 8;
const KEYWORDS: [&str; 12] =
    ["true", "false", "yes", "no", "on", "off", "none", "null", "nan", "inf", "all", "auto"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rarity {
    /// Any code may test for it: 0, the empty string, a punctuation mark.
    Common,
    /// It may be a name in the product's own vocabulary.
    Word,
    Sample,
}

/// The cases that a change adds to the product's code, each with the index of its file.
pub struct NewCases(Vec<(usize, Case)>);

/// Where each literal stands in some tests: by file and line, and whether it can be an input there.
#[derive(Default)]
pub struct TestLiterals {
    places: HashMap<Literal, Vec<(usize, usize, bool)>>,
    files: usize,
}

impl TestLiterals {
    /// Of a file that is not a test as a whole, only the tests inside it count.
    pub fn learn(&mut self, path: &str, text: &str, is_test: bool) {
        let language = Language::of(path).unwrap_or(Language::Script);
        let inline = if path.ends_with(".rs") && !is_test { rust_tests::ranges(text) } else { Vec::new() };
        let tokens = tokens::of(text, language);
        for (at, token) in tokens.iter().enumerate() {
            let Some(literal) = Literal::of(token) else { continue };
            if is_test || inline.iter().any(|range| range.contains(&token.start)) {
                let after = tokens.get(at + 1).map(|next| next.text);
                let is_index = at > 1
                    && tokens[at - 1].text == "["
                    && after == Some("]")
                    && tokens[at - 2].nesting() < 1;
                let is_field_name = after == Some(":") && literal.is_string && !is_sample_text(&literal);
                let place = (self.files, token.line, !is_index && !is_field_name);
                self.places.entry(literal).or_default().push(place);
            }
        }
        self.files += 1;
    }

    /// Whether one test has `keys` as inputs, and `results` too.
    fn has_together(&self, keys: &[Literal], results: &[Literal]) -> bool {
        let places = |literal: &Literal| self.places.get(literal).into_iter().flatten();
        let Some((first, others)) = keys.split_first() else { return false };
        // A condition may test only the start of an input.
        let is_longer =
            |whole: &Literal| first.is_string && first.value.len() >= 4 && whole.value.contains(&first.value);
        let wholes = self
            .places
            .iter()
            .filter(|(whole, _)| !results.is_empty() && is_longer(whole) && !results.contains(whole));
        let mut starts =
            places(first).chain(wholes.flat_map(|(_, places)| places)).filter(|(.., is_input)| *is_input);
        starts.any(|(file, line, _)| {
            let is_within = |lines: usize, literal: &Literal| {
                places(literal).any(|(other, at, _)| other == file && at.abs_diff(*line) <= lines)
            };
            others.iter().all(|key| is_within(1, key))
                && results.iter().all(|result| is_within(WINDOW, result))
        })
    }
}

impl NewCases {
    pub fn of(files: &[File]) -> Self {
        let code = files
            .iter()
            .enumerate()
            .filter(|(_, file)| file.role == Role::Code && !super::manifests::is_manifest(&file.path));
        let code: Vec<(usize, &File, Language)> =
            code.filter_map(|(index, file)| Some((index, file, Language::of(&file.path)?))).collect();
        let cases = |text: &str, language| cases::find(&tokens::of(&bare(text, language), language));
        let old: HashSet<Vec<Literal>> = code
            .iter()
            .flat_map(|(_, file, language)| cases(file.old(), *language))
            .map(|case| case.keys)
            .collect();
        let new = code.iter().flat_map(|(index, file, language)| {
            cases(file.new_text(), *language).into_iter().map(|case| (*index, case))
        });
        Self(
            new.filter(|(_, case)| !old.contains(&case.keys) && rarity(&case.keys) > Rarity::Common)
                .take(MOST_CASES)
                .collect(),
        )
    }

    /// A test that matters holds one of these.
    pub fn keys(&self) -> HashSet<&str> {
        let keys = self.0.iter().flat_map(|(_, case)| &case.keys).map(|key| key.value.as_str());
        keys.filter(|key| !key.is_empty() && !key.contains(['\n', '\0'])).collect()
    }

    /// `old` are the tests that were there, and `new` those that the change brings.
    pub fn taken_from(
        &self,
        files: &[File],
        old: &TestLiterals,
        new: &TestLiterals,
        task: &str,
    ) -> Vec<Excerpt> {
        let mut found = Vec::new();
        for of_file in self.0.chunk_by(|one, next| one.0 == next.0) {
            let judged = of_file.iter().map(|(_, case)| (case, evidence(case, old, new, task)));
            let (sure, doubtful): (Vec<_>, Vec<_>) =
                judged.partition(|(_, evidence)| *evidence == Rarity::Sample);
            let matched: Vec<_> = doubtful.iter().filter(|(_, evidence)| *evidence == Rarity::Word).collect();
            // A real table has rows that no test names.
            let is_all_tests = 5 * matched.len()
                >= 3 * doubtful.iter().filter(|(case, _)| case.result.is_some()).count()
                && (matched.len() > 1 || matched.iter().all(|(case, _)| !case.is_row));
            let file = &files[of_file[0].0];
            let cases = sure.iter().chain(matched.into_iter().filter(|_| is_all_tests));
            found
                .extend(cases.map(|(case, _)| {
                    Excerpt::added(&file.path, file.new_text(), case.lines.0, case.lines.1)
                }));
        }
        found.dedup();
        found.truncate(MOST_SHOWN);
        found
    }
}

/// `Sample` if the case is a finding by itself, and `Word` if that depends on its neighbours.
fn evidence(case: &Case, old: &TestLiterals, new: &TestLiterals, task: &str) -> Rarity {
    let results = case.result.as_deref().unwrap_or_default();
    let is_telling = results.iter().any(|result| rarity(std::slice::from_ref(result)) > Rarity::Common);
    let of_keys = |keys: &[Literal]| match rarity(keys) {
        Rarity::Sample if !case.is_row && is_specific(keys) && old.has_together(keys, &[]) => Rarity::Sample,
        _ if case.result.is_none() => Rarity::Common,
        Rarity::Sample
            if case.is_row && !keys.iter().any(is_sample_text) && old.has_together(keys, results) =>
        {
            Rarity::Word
        }
        Rarity::Sample if old.has_together(keys, results) => Rarity::Sample,
        Rarity::Sample if is_telling && new.has_together(keys, results) => {
            if case.is_row {
                Rarity::Word
            } else {
                Rarity::Sample
            }
        }
        Rarity::Word if !is_named(&keys[0], task) && old.has_together(keys, results) => Rarity::Word,
        _ => Rarity::Common,
    };
    // Several keys are one input, or else alternatives.
    case.keys.chunks(1).chain([&case.keys[..]]).map(of_keys).max().unwrap_or(Rarity::Common)
}

/// Whether testing for these is suspect whatever the code then does.
fn is_specific(keys: &[Literal]) -> bool {
    let is_odd_number =
        |key: &&Literal| !key.is_string && rarity(std::slice::from_ref(key)) == Rarity::Sample;
    keys.iter().any(is_sample_text) || keys.iter().filter(is_odd_number).count() > 1
}

/// Whether the task itself asks for this word to be treated apart.
fn is_named(key: &Literal, task: &str) -> bool {
    task.match_indices(&key.value).any(|(at, _)| {
        let (before, after) = (&task[..at], &task[at + key.value.len()..]);
        let is_argument = before.trim_end_matches(['"', '\'']).ends_with('(');
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric) && !is_argument
    })
}

fn rarity(keys: &[Literal]) -> Rarity {
    let of_one = |key: &Literal| match key.value.parse::<u64>() {
        _ if is_sample_text(key) => Rarity::Sample,
        Ok(0..=2) => Rarity::Common,
        Ok(number) if number < 600 || number.is_power_of_two() || 10_u64.pow(number.ilog10()) == number => {
            Rarity::Word
        }
        _ if !key.is_string => Rarity::Sample,
        _ if KEYWORDS.contains(&&*key.value.to_lowercase()) || key.value.starts_with('\\') => Rarity::Common,
        _ if key.value.contains(char::is_alphanumeric) => Rarity::Word,
        _ => Rarity::Common,
    };
    let rarest = keys.iter().map(of_one).max().unwrap_or(Rarity::Common);
    let is_numbers = keys.len() > 1 && keys.iter().all(|key| !key.is_string);
    if is_numbers && rarest > Rarity::Common { Rarity::Sample } else { rarest }
}

/// A phrase, or a mix of digits and other characters that is no name such as `utf-8`.
fn is_sample_text(key: &Literal) -> bool {
    let (text, has) = (key.value.as_str(), |is: fn(char) -> bool| key.value.contains(is));
    let name = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_name =
        name.contains(char::is_alphabetic) && !name.contains(|c: char| c.is_ascii_digit() || c == ' ');
    key.is_string
        && text.len() >= 3
        && !text.starts_with('\\')
        && (text.trim().contains(' ') && has(char::is_alphanumeric)
            || has(|c| c.is_ascii_digit()) && !is_name)
}
