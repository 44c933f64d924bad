//! The places where code singles out a literal: a condition, an arm of a match, or a row of a table.

use std::collections::HashMap;

use super::tokens::{Kind, Token};

/// No condition or constant is followed further than this many tokens.
const LONGEST: usize = 200;
/// Words that may stand in a constant. So may any that starts with a capital.
const CONSTANT_WORDS: [&str; 18] = [
    "true",
    "false",
    "nil",
    "null",
    "undefined",
    "from",
    "into",
    "to_string",
    "to_owned",
    "to_vec",
    "vec",
    "new",
    "string",
    "int",
    "int64",
    "float64",
    "map",
    "as",
];
const EQUALITY: [&str; 18] = [
    "==",
    "===",
    "in",
    "is",
    "eq",
    "equals",
    "equal",
    "deepequal",
    "equalfold",
    "matches",
    "includes",
    "contains",
    "has",
    "startswith",
    "starts_with",
    "hasprefix",
    "endswith",
    "ends_with",
];
const DECLARING: [&str; 7] = ["const", "let", "var", "static", "final", "pub", "export"];
const ORDER: [&str; 12] = ["<", ">", "<=", ">=", "%", "*", "/", "+", "!=", "!==", "&", "."];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    /// Without quotes, digit separators or a type's suffix. A number is in base 10.
    pub value: String,
    pub is_string: bool,
}

#[derive(Debug)]
pub struct Case {
    pub keys: Vec<Literal>,
    /// The literals of what it gives, if that is a constant. `true` has none.
    pub result: Option<Vec<Literal>>,
    pub is_row: bool,
    /// From 0.
    pub lines: (usize, usize),
}

impl Literal {
    pub fn of(token: &Token) -> Option<Self> {
        let text = token.text;
        let value = match token.kind {
            Kind::String => {
                let quoted = text.trim_start_matches(['r', 'b', 'f', 'u', '#']).trim_end_matches('#');
                quoted.trim_matches(quoted.chars().next()?).to_owned()
            }
            Kind::Number => {
                let digits = text.split(['u', 'i']).next()?.trim_end_matches("f64").replace('_', "");
                let in_base = |(prefix, base)| u128::from_str_radix(digits.strip_prefix(prefix)?, base).ok();
                match [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(in_base) {
                    Some(number) => number.to_string(),
                    None if digits.contains('.') => {
                        digits.trim_end_matches('0').trim_end_matches('.').to_owned()
                    }
                    None => digits,
                }
            }
            _ => return None,
        };
        Some(Self { value, is_string: token.kind == Kind::String })
    }
}

/// The literals that each name stands for.
type Named<'a> = HashMap<&'a str, Vec<Literal>>;

pub fn find(tokens: &[Token]) -> Vec<Case> {
    let named = named_constants(tokens);
    let case_at = |at: usize| {
        let (before, from) =
            (&tokens[at.max(LONGEST) - LONGEST..at], &tokens[at..tokens.len().min(at + LONGEST)]);
        let on_line = &before[before.partition_point(|token| token.line < from[0].line)..];
        let opens_row =
            on_line.last().is_none_or(|last| ["{", ",", "[", "|", "case", "when"].contains(&last.text));
        match from[0].text {
            "if" | "elif" | "elsif" => condition(on_line, from, &named),
            "?" => with_result(compared(on_line, &named), &from[1..], from[0].line, false),
            _ if opens_row => row(from, on_line.last().is_some_and(|last| last.text == "case")),
            _ => None,
        }
    };
    (0..tokens.len()).filter_map(case_at).collect()
}

/// The names that are given a small constant, and no other value.
fn named_constants<'a>(tokens: &[Token<'a>]) -> Named<'a> {
    let (mut named, mut start) = (Named::new(), 0);
    for line in tokens.chunk_by(|one, next| one.line == next.line) {
        let name = line.iter().find(|token| !DECLARING.contains(&token.text));
        if let Some((name, equals)) = name.zip(line.iter().position(|token| token.text == "=")) {
            let value =
                constant(&tokens[start + equals + 1..tokens.len().min(start + equals + LONGEST)], false);
            let literals = value.map(|(literals, _)| literals).filter(|literals| literals.len() <= 3);
            named.entry(name.text).and_modify(Vec::clear).or_insert(literals.unwrap_or_default());
        }
        start += line.len();
    }
    named
}

/// `from` starts with the `if`.
fn condition(on_line: &[Token], from: &[Token], named: &Named) -> Option<Case> {
    let mut depth = 0;
    let ends = |(at, token): &(usize, &Token)| {
        let is_set = token.text == "{" && from[at - 1].text == "in";
        let continues = ["&&", "||"].contains(&from[at - 1].text) || ["&&", "||"].contains(&token.text);
        let is_end = depth == 0
            && (["{", ":", "return", "else", "=>", ";"].contains(&token.text) && !is_set
                || token.line > from[at - 1].line && !continues);
        depth += token.nesting();
        is_end
    };
    let (end, last) = from.iter().enumerate().skip(1).find(ends)?;
    let keys = compared(&from[1..end], named);
    if last.text == "else" {
        // Python's `result if condition else other`.
        let start =
            on_line.iter().rposition(|token| ["return", "="].contains(&token.text)).map_or(0, |at| at + 1);
        return with_result(keys, &on_line[start..], from[0].line, false);
    }
    with_result(keys, &from[end..], from[0].line, false)
}

/// `key: result`, `key => result`, or a pair in brackets.
fn row(from: &[Token], is_arm: bool) -> Option<Case> {
    let (keys, length) = constant(from, is_arm)?;
    match from.get(length).map(|token| token.text) {
        Some(":") => with_result(keys, &from[length..], from[0].line, !is_arm)
            .filter(|case| is_arm || case.result.is_some()),
        Some("=>" | "|") => with_result(keys, &from[length..], from[0].line, false),
        _ if from[0].nesting() > 0 && from[0].text != "{" && from[0].line == from[length - 1].line => {
            let (last, keys) = keys.split_last().filter(|(_, keys)| (1..=3).contains(&keys.len()))?;
            let lines = (from[0].line, from[0].line);
            Some(Case { keys: keys.to_vec(), result: Some(vec![last.clone()]), is_row: true, lines })
        }
        _ => None,
    }
}

fn with_result(keys: Vec<Literal>, rest: &[Token], line: usize, is_row: bool) -> Option<Case> {
    let is_lead =
        |token: &&Token| [":", "=>", "return"].contains(&token.text) || token.text == "{" && !is_row;
    let lead = rest.iter().take(3).take_while(is_lead).count();
    // `return {` opens the constant itself.
    let lead = rest[..lead].iter().position(|token| token.text == "return").map_or(lead, |at| at + 1);
    let returns = rest[..lead].last().is_some_and(|token| token.text == "return");
    let lead = lead + if matches!(&rest[lead..], [_, mark, ..] if mark.text == "=") { 2 } else { 0 };
    let result = constant(&rest[lead..], returns);
    let last = result.as_ref().map_or(line, |(_, length)| rest[lead + length - 1].line.max(line));
    (!keys.is_empty()).then(|| Case {
        keys,
        result: result.map(|(literals, _)| literals),
        is_row,
        lines: (line, last),
    })
}

/// The literals that a condition tests for equality. A bound, a divisor and an index are none.
fn compared(condition: &[Token], named: &Named) -> Vec<Literal> {
    if !condition.iter().any(|token| EQUALITY.contains(&&*token.text.to_lowercase())) {
        return Vec::new();
    }
    let text = |at: Option<usize>| at.and_then(|at| condition.get(at));
    let is_key = |(at, _): &(usize, &Token)| {
        let (before, after) = (text(at.checked_sub(1)), text(Some(at + 1)));
        let is_index = before.is_some_and(|token| token.text == "[")
            && text(at.checked_sub(2)).is_some_and(|token| token.kind == Kind::Word && token.text != "in");
        !is_index && ![before, after].into_iter().flatten().any(|token| ORDER.contains(&token.text))
    };
    let literals = |(_, token): (usize, &Token)| {
        named.get(token.text).cloned().unwrap_or_else(|| Literal::of(token).into_iter().collect())
    };
    condition.iter().enumerate().filter(is_key).flat_map(literals).collect()
}

/// The literals of the constant that `tokens` start with, and its length. `is_list` lets commas join several.
fn constant(tokens: &[Token], is_list: bool) -> Option<(Vec<Literal>, usize)> {
    let (mut literals, mut depth, mut length) = (Vec::<Literal>::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        let is_end = [";", ":", "=>", "|", "if", "else"].contains(&token.text)
            || token.text == "," && !is_list
            || token.nesting() < 0
            || at > 0 && token.line > tokens[at - 1].line;
        if depth == 0 && is_end {
            break;
        }
        let is_field = tokens.get(at + 1).is_some_and(|next| depth > 0 && [":", "="].contains(&next.text));
        let fits = match token.kind {
            Kind::Word => {
                is_field || CONSTANT_WORDS.contains(&token.text) || token.text.starts_with(char::is_uppercase)
            }
            Kind::Mark => {
                token.nesting() != 0 || [",", ":", "::", ".", "-", "!", "&", "=", "*"].contains(&token.text)
            }
            _ => !token.text.starts_with('f') && !token.text.contains("${"),
        };
        if !fits {
            return None;
        }
        let literal = Literal::of(token);
        let number = |literal: &Literal| literal.value.parse::<u64>().ok();
        let factors = literals.last().filter(|_| tokens[at - 1].text == "*").zip(literal.as_ref());
        match factors.and_then(|(one, other)| number(one)?.checked_mul(number(other)?)) {
            Some(product) => literals.last_mut()?.value = product.to_string(),
            None => literals.extend(literal),
        }
        (depth, length) = (depth + token.nesting(), at + 1);
    }
    (length > 0 && depth == 0).then_some((literals, length))
}
