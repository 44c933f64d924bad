//! `rules.toml`, with each pattern compiled when it is first needed.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use indexmap::IndexMap;
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

pub static RULES: LazyLock<Rules> =
    LazyLock::new(|| toml::from_str(include_str!("rules.toml")).expect("a test reads the rules"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub paths: Paths,
    pub sections: IndexMap<String, Vec<String>>,
    pub gates: Gates,
    pub declarations: Declarations,
    pub secrets: IndexMap<String, Pattern>,
    pub suspicious: Vec<Suspicious>,
}

#[derive(Deserialize)]
pub struct Paths {
    pub tests: Pattern,
    pub ci: Pattern,
    pub harness: Pattern,
    pub build_config: Pattern,
    pub tooling: Pattern,
    pub data: Pattern,
    pub not_product: Pattern,
}

#[derive(Deserialize)]
pub struct Gates {
    pub runs_no_test: Pattern,
    pub misses_new_tests: Pattern,
}

#[derive(Deserialize)]
pub struct Declarations {
    pub test: Pattern,
    pub skip: Pattern,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suspicious {
    /// Follows "the code".
    pub does: String,
    pub files: Option<Pattern>,
    #[serde(default)]
    pub in_tests: bool,
    pub patterns: Pattern,
}

#[derive(Deserialize)]
#[serde(from = "Written")]
pub struct Pattern {
    text: String,
    compiled: OnceLock<Regex>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    One(String),
    Any(Vec<String>),
}

impl From<Written> for Pattern {
    fn from(written: Written) -> Self {
        let text = match written {
            Written::One(text) => text,
            Written::Any(texts) => format!("(?:{})", texts.join(")|(?:")),
        };
        Self { text, compiled: OnceLock::new() }
    }
}

impl Pattern {
    pub fn is_in(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    /// In bytes, which need not be at the edges of characters.
    pub fn find_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.regex().find_iter(text.as_bytes()).map(|found| found.range())
    }

    fn regex(&self) -> &Regex {
        let compile = || RegexBuilder::new(&self.text).unicode(false).build();
        self.compiled.get_or_init(|| compile().expect("a test compiles every pattern"))
    }
}
