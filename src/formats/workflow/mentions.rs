//! Reading the source of a template that is known to compile: its pieces, what it calls, and each `steps.ID`.
//! MiniJinja's own list of variables misses those behind a subscript or before a slice.

pub enum Piece<'a> {
    Text(&'a str),
    /// Between `{{` and `}}`.
    Printed(&'a str),
    /// Between `{%` and `%}`.
    Tag(&'a str),
}

impl<'a> Piece<'a> {
    pub fn code(self) -> Option<&'a str> {
        match self {
            Self::Printed(code) | Self::Tag(code) => Some(code),
            Self::Text(_) => None,
        }
    }
}

/// What follows one `steps`.
#[derive(Debug, PartialEq)]
pub struct Path {
    /// Empty if it names none.
    pub step: String,
    pub is_dotted: bool,
    pub path: Vec<String>,
    pub compared_with: Option<Literal>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Number,
    Boolean,
    Text(String),
}

pub fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut is_raw = false;
    std::iter::from_fn(move || {
        let opens = |(at, _): &(usize, &str)| match is_raw {
            true => rest[*at..].strip_prefix("{%").is_some_and(|tag| bare(tag).starts_with("endraw")),
            false => rest[at + 1..].starts_with(['{', '%']),
        };
        let start = rest.match_indices('{').find(opens).map_or(rest.len(), |(at, _)| at);
        if start > 0 {
            let text;
            (text, rest) = rest.split_at(start);
            return Some(Piece::Text(text));
        }
        let (opening, inside) = (rest.get(..2)?, &rest[2..]);
        let end = match opening {
            "{{" => outside_quotes(inside).find(|at| inside[*at..].starts_with("}}")),
            _ => outside_quotes(inside).find(|at| inside[*at..].starts_with("%}")),
        };
        let code = &inside[..end?];
        (rest, is_raw) = (&inside[code.len() + 2..], opening == "{%" && bare(code) == "raw");
        Some(if opening == "{{" { Piece::Printed(code) } else { Piece::Tag(code) })
    })
}

/// `source`, such that a tag takes its line break with it only where it has the line to itself.
pub fn keeping_line_breaks(source: &str) -> String {
    let mut has_text = false;
    let written = pieces(source).map(|piece| match piece {
        Piece::Text(text) => {
            let (_, line) = text.rsplit_once('\n').inspect(|_| has_text = false).unwrap_or(("", text));
            has_text |= !line.trim().is_empty();
            text.to_owned()
        }
        Piece::Printed(code) => {
            has_text = true;
            ["{{", code, "}}"].concat()
        }
        Piece::Tag(code) => {
            ["{%", code, if has_text && !code.ends_with(['-', '+']) { "+%}" } else { "%}" }].concat()
        }
    });
    written.collect()
}

pub enum Callable {
    Filter,
    Test,
    Method,
}

/// What `code` calls, which MiniJinja looks up only as it runs.
pub fn calls(code: &str) -> impl Iterator<Item = (Callable, &str)> {
    outside_quotes(code).filter_map(|at| {
        let (before, rest) = code.split_at(at);
        if let Some(filter) = rest.strip_prefix('|') {
            Some((Callable::Filter, name_at(filter.trim_start()).0))
        } else if let Some(test) = rest.strip_prefix(" is ") {
            let test = test.trim_start();
            Some((Callable::Test, name_at(test.strip_prefix("not ").unwrap_or(test).trim_start()).0))
        } else {
            let (name, _) = attribute(rest).filter(|(_, after)| after.starts_with('('))?;
            (!before.ends_with("loop")).then_some((Callable::Method, name))
        }
    })
}

pub fn paths(code: &str) -> impl Iterator<Item = Path> {
    outside_quotes(code).filter_map(|at| {
        let rest = code[at..].strip_prefix("steps").filter(|rest| !rest.starts_with(is_in_name))?;
        if code[..at].ends_with(|c| is_in_name(c) || c == '.') {
            return None;
        }
        let (step, mut rest) = match rest.strip_prefix('.') {
            Some(id) => id.split_at(id.len() - id.trim_start_matches(|c| is_in_name(c) || c == '-').len()),
            None => quoted_subscript(rest).unwrap_or_default(),
        };
        let mut path = Vec::new();
        while let Some((name, after)) = attribute(rest).or_else(|| quoted_subscript(rest)) {
            path.push(name.to_owned());
            rest = after;
        }
        Some(Path {
            step: step.to_owned(),
            is_dotted: code[at..].starts_with("steps."),
            path,
            compared_with: comparison(rest)
                .filter(|_| !code[..at].trim_end().ends_with(['~', '+', '*', '/'])),
        })
    })
}

fn bare(tag: &str) -> &str {
    tag.trim_matches(|c: char| c.is_whitespace() || matches!(c, '-' | '+'))
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn attribute(code: &str) -> Option<(&str, &str)> {
    code.strip_prefix('.').map(name_at)
}

/// The name that `code` starts with, and what follows it.
fn name_at(code: &str) -> (&str, &str) {
    code.split_at(code.len() - code.trim_start_matches(is_in_name).len())
}

fn comparison(code: &str) -> Option<Literal> {
    let other = ["==", "!=", "<=", ">=", "<", ">"]
        .iter()
        .find_map(|sign| code.trim_start().strip_prefix(sign))?
        .trim_start();
    let (literal, rest) = match quoted(other) {
        // Any text has its place in an order.
        Some(_) if code.trim_start().starts_with(['<', '>']) => return None,
        Some((text, rest)) => (Literal::Text(text.to_owned()), rest),
        None => match name_at(other) {
            ("true" | "false" | "True" | "False", rest) => (Literal::Boolean, rest),
            (name, rest) => (name.parse::<u64>().map(|_| Literal::Number).ok()?, rest),
        },
    };
    (!rest.trim_start().starts_with(['|', '~', '+'])).then_some(literal)
}

fn quoted(code: &str) -> Option<(&str, &str)> {
    let quote = code.chars().next().filter(|c| matches!(c, '\'' | '"'))?;
    code[1..].split_once(quote)
}

fn quoted_subscript(code: &str) -> Option<(&str, &str)> {
    let (name, rest) = quoted(code.strip_prefix('[')?.trim_start())?;
    Some((name, rest.trim_start().strip_prefix(']')?))
}

/// The places of the characters that are in no string.
fn outside_quotes(code: &str) -> impl Iterator<Item = usize> {
    let (mut quote, mut is_escaped) = (None, false);
    code.char_indices().filter_map(move |(at, c)| {
        match (quote, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) if open == c => quote = None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (None, _) => return Some(at),
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(template: &str) -> Vec<String> {
        let all = pieces(template).filter_map(Piece::code).flat_map(paths);
        all.map(|Path { step, path, .. }| [vec![step], path].concat().join(" ")).collect()
    }

    #[test]
    fn a_step_is_found_wherever_code_names_it() {
        assert_eq!(
            found("{{ steps.a.json[:5] }} {% for x in steps['b-c'].json['d'].e %}"),
            ["a json", "b-c json d e"]
        );
        assert_eq!(found("{{ '}}' ~ steps.a.text }}{{ steps }}"), ["a text", ""]);
    }

    #[test]
    fn text_that_only_looks_like_one_is_not() {
        let template = "steps.a {# steps.b #}{{ 'steps.c' ~ item.steps ~ mysteps }}{%- raw %}${{ steps.d }}{% endraw -%}";
        assert!(found(template).is_empty());
    }
}
