//! YAML text as a tree that knows its lines.
//!
//! It is built from the parser's events, because serde turns `01` and `4.10` into numbers before their
//! spelling can be seen, and stops at the first repeated key.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, StrInput};

use crate::formats::source::DOCUMENT;
use crate::problem::Problem;

const MAX_DEPTH: usize = 64;
const MAX_ALIASED_VALUES: usize = 250_000;
/// A long text counts as several values, so that repeating one is no way round the limit.
const BYTES_PER_VALUE: usize = 32;

const FALSE_SPACE: (&str, &str) =
    ("this line has a no-break space where YAML needs a plain one", "type the space again");

#[derive(Clone, Debug)]
pub struct Tree {
    /// For a value in a mapping, the line of its key.
    pub line: usize,
    pub value: Value,
    /// A text in quotes or in a block, which is never a number or a truth value.
    pub is_quoted: bool,
    /// How many values it holds, with aliases expanded.
    size: usize,
    depth: usize,
}

#[derive(Clone, Debug)]
pub enum Value {
    Empty,
    Text(Rc<str>),
    List(Rc<[Tree]>),
    Mapping(Rc<IndexMap<Rc<str>, Tree>>),
}

impl Tree {
    fn new(line: usize, value: Value) -> Self {
        let around =
            |(size, depth): (usize, usize), inner: &Self| (size + inner.size, depth.max(inner.depth + 1));
        let (size, depth) = match &value {
            Value::Empty => (1, 0),
            Value::Text(text) => (1 + text.len() / BYTES_PER_VALUE, 0),
            Value::List(items) => items.iter().fold((1, 1), around),
            Value::Mapping(entries) => {
                let keys: usize = entries.keys().map(|key| key.len() / BYTES_PER_VALUE).sum();
                entries.values().fold((1 + keys, 1), around)
            }
        };
        Self { line, value, is_quoted: false, size, depth }
    }
}

/// Faults that leave the rest readable go to `problems`; one that does not is returned.
pub fn parse(text: &str, problems: &mut Vec<Problem>) -> Result<Tree, Problem> {
    if text.len() as u64 > DOCUMENT.bytes() {
        return Err(DOCUMENT.exceeded());
    }
    let mut builder =
        Builder { text, events: Parser::new_from_str(text), anchors: HashMap::new(), aliased: 0, problems };
    let root = builder.next(0)?.unwrap_or_else(|| Tree::new(1, Value::Empty));
    while let Some(more) = builder.next(0)? {
        if !matches!(more.value, Value::Empty) {
            let next = "keep one document in a file: remove the `---` above this line";
            return Err(Problem::new("a second YAML document starts here", next).at_line(more.line));
        }
    }
    Ok(root)
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Tree>,
    aliased: usize,
    problems: &'a mut Vec<Problem>,
}

impl Builder<'_> {
    /// The next value inside `depth` lists and mappings, or nothing at the end of the innermost.
    fn next(&mut self, depth: usize) -> Result<Option<Tree>, Problem> {
        while let Some(parsed) = self.events.next() {
            let (event, span) = parsed.map_err(|error| malformed(&error, self.text))?;
            let line = span.start.line();
            if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
                let cause = format!("the tag `{}` has no meaning here", tag.original());
                self.note(line, cause, "put a text that starts with `!` in quotes");
            }
            if let Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } = &event
                && has_false_space(value)
            {
                self.note(line, FALSE_SPACE.0, FALSE_SPACE.1);
            }
            let value = match &event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                Event::Alias { anchor_id, .. } => return self.alias(*anchor_id, line, depth).map(Some),
                Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, .. }
                    if matches!(&**value, "" | "~" | "null" | "Null" | "NULL") =>
                {
                    Value::Empty
                }
                Event::Scalar { value, .. } => Value::Text(Rc::from(&**value)),
                Event::SequenceStart { .. } | Event::MappingStart { .. } if depth == MAX_DEPTH => {
                    return Err(too_deep(line));
                }
                Event::SequenceStart { .. } => {
                    let items = std::iter::from_fn(|| self.next(depth + 1).transpose());
                    Value::List(items.collect::<Result<_, _>>()?)
                }
                Event::MappingStart { .. } => self.mapping(depth + 1)?,
                _ => continue,
            };
            let is_quoted = !matches!(event, Event::Scalar { style: ScalarStyle::Plain { .. }, .. });
            let tree = Tree { is_quoted, ..Tree::new(line, value) };
            self.anchors.extend(event.anchor_id().map(|id| (id, tree.clone())));
            return Ok(Some(tree));
        }
        Ok(None)
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut entries = IndexMap::<Rc<str>, Tree>::new();
        while let Some(Tree { line, value: key, .. }) = self.next(depth)? {
            let Some(value) = self.next(depth)? else { break };
            let Value::Text(key) = key else {
                self.note(
                    line,
                    "a key must be text",
                    "put the key, or a text that starts with `{`, in quotes",
                );
                continue;
            };
            if let Some(first) = entries.get(&key) {
                let cause = format!("`{key}` is given twice, first on line {}", first.line);
                self.note(line, cause, "keep one of them");
            } else {
                entries.insert(key, Tree { line, ..value });
            }
        }
        if let Some(merged) = entries.shift_remove("<<") {
            self.merge(&merged, &mut entries);
        }
        Ok(Value::Mapping(Rc::new(entries)))
    }

    fn merge(&mut self, merged: &Tree, into: &mut IndexMap<Rc<str>, Tree>) {
        match &merged.value {
            Value::List(each) => each.iter().for_each(|merged| self.merge(merged, into)),
            Value::Mapping(entries) => {
                for (key, value) in entries.iter() {
                    into.entry(Rc::clone(key)).or_insert_with(|| value.clone());
                }
            }
            _ => self.note(merged.line, "`<<` merges only mappings", "give it an alias, as in `<<: *common`"),
        }
    }

    fn alias(&mut self, id: usize, line: usize, depth: usize) -> Result<Tree, Problem> {
        let refusal = |cause: String| Problem::new(cause, "write the value out instead").at_line(line);
        let tree =
            self.anchors.get(&id).ok_or_else(|| refusal("an alias is inside its own anchor".into()))?;
        self.aliased += tree.size;
        if self.aliased > MAX_ALIASED_VALUES {
            return Err(refusal(format!("its aliases expand past the limit of {MAX_ALIASED_VALUES} values")));
        }
        if depth + tree.depth > MAX_DEPTH {
            return Err(too_deep(line));
        }
        Ok(Tree { line, ..tree.clone() })
    }

    fn note(&mut self, line: usize, cause: impl Into<String>, next: &str) {
        self.problems.push(Problem::new(cause, next).at_line(line));
    }
}

fn too_deep(line: usize) -> Problem {
    let cause = format!("it is nested past the limit of depth {MAX_DEPTH} for a YAML document");
    Problem::new(cause, "make it flatter").at_line(line)
}

/// Text that was pasted from a web page looks right, and means something else.
fn has_false_space(text: &str) -> bool {
    text.trim_start_matches([' ', '-']).starts_with('\u{a0}') || text.contains(":\u{a0}")
}

fn malformed(error: &ScanError, text: &str) -> Problem {
    const NEARBY: usize = 2;
    let line = error.marker().line();
    // The scanner reads ahead through brackets, so it can meet its own, higher limit before ours.
    if matches!(error.kind(), serde_saphyr::granit_parser::ErrorKind::RecursionLimitExceeded) {
        return too_deep(line);
    }
    // What cannot be seen, or is not thought of as YAML, trips the parser on its line or a little later.
    let suspects = [
        (
            (|line| line.starts_with("```")) as fn(&str) -> bool,
            ("this is a Markdown code fence, not YAML", "remove it"),
        ),
        (has_false_space, FALSE_SPACE),
        (
            |line| line.trim_start_matches(' ').starts_with('\t'),
            ("this line is indented with a tab", "indent with spaces"),
        ),
    ];
    for (written, number) in text.lines().zip(1..=line) {
        if let Some((_, (cause, next))) =
            suspects.iter().find(|(is_it, _)| number + NEARBY >= line && is_it(written))
        {
            return Problem::new(*cause, *next).at_line(number);
        }
    }
    let next = "check the indentation, brackets and quotes here; put a text that holds `: ` in quotes";
    Problem::new(format!("this is not valid YAML: {}", error.info()), next).at_line(line)
}
