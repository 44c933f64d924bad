//! A reply in JSON, put as Markdown: fields become headings and arrays lists. It may break off anywhere.

/// Anything deeper is no reply that a person would read.
const DEEPEST: usize = 16;

enum Node {
    Text(String),
    List(Vec<Node>),
    Fields(Vec<(String, Node)>),
}

/// Whether the text opens with an object, bare or in a fence.
pub fn is_json(text: &str) -> bool {
    object_at(without_fence(text.trim_start()))
}

/// Words around the objects are kept.
pub fn as_markdown(mut text: &str) -> String {
    let mut markdown = String::new();
    while let Some(start) = text.match_indices('{').map(|(at, _)| at).find(|at| object_at(&text[*at..])) {
        markdown += text[..start].trim_end().trim_end_matches("```json").trim_end_matches("```");
        text = &text[start..];
        markdown += &block(&parse(&mut text, 0), 2);
        text = without_fence(text.trim_start());
    }
    markdown + text
}

fn without_fence(text: &str) -> &str {
    text.trim_start_matches("```json").trim_start_matches('`').trim_start()
}

fn object_at(text: &str) -> bool {
    text.strip_prefix('{').is_some_and(|rest| rest.trim_start().chars().next().is_none_or(|next| next == '"'))
}

fn parse(rest: &mut &str, depth: usize) -> Node {
    *rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ':');
    if rest.starts_with('"') {
        return Node::Text(string(rest));
    }
    let Some(inside) = rest.strip_prefix(['{', '[']).filter(|_| depth < DEEPEST) else {
        let (word, after) = rest.split_at(rest.find([',', '}', ']']).unwrap_or(rest.len()));
        *rest = after;
        let word = match word.trim() {
            "true" => "yes",
            "false" => "no",
            "null" => "",
            other => other,
        };
        return Node::Text(word.to_owned());
    };
    let is_object = std::mem::replace(rest, inside).starts_with('{');
    let mut members = Vec::new();
    loop {
        *rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        if let Some(after) = rest.strip_prefix(['}', ']']).or(rest.is_empty().then_some("")) {
            *rest = after;
            break;
        }
        let name = if is_object && rest.starts_with('"') { string(rest) } else { String::new() };
        members.push((name, parse(rest, depth + 1)));
    }
    if is_object {
        Node::Fields(members)
    } else {
        Node::List(members.into_iter().map(|(_, node)| node).collect())
    }
}

/// `rest` starts at the opening quote.
fn string(rest: &mut &str) -> String {
    let (body, mut escaped) = (&rest[1..], false);
    let end = body.find(|c| {
        !std::mem::replace(&mut escaped, false) && {
            escaped = c == '\\';
            c == '"'
        }
    });
    let (body, after) = end.map_or((body, ""), |end| (&body[..end], &body[end + 1..]));
    *rest = after;
    // A stream can break off within an escape, of which a surrogate pair is the longest.
    let decoded =
        |cut| serde_json::from_str(&format!("\"{}\"", body.get(..body.len().checked_sub(cut)?)?)).ok();
    (0..if end.is_some() { 1 } else { 12 }).find_map(decoded).unwrap_or_else(|| body.to_owned())
}

fn block(node: &Node, level: usize) -> String {
    match node {
        Node::Text(text) => format!("{text}\n\n"),
        Node::List(items) if items.is_empty() => "*none*\n\n".to_owned(),
        Node::List(items) => {
            items.iter().map(|item| format!("- {}\n", item_text(item))).collect::<String>() + "\n"
        }
        Node::Fields(fields) => fields
            .iter()
            .map(|(name, node)| match node {
                Node::Text(text) if text.is_empty() => String::new(),
                Node::Text(word) if !word.contains(char::is_whitespace) => {
                    format!("\n\n{} {}: {word}\n", "#".repeat(level), label(name))
                }
                _ => format!("\n\n{} {}\n{}", "#".repeat(level), label(name), block(node, 3)),
            })
            .collect(),
    }
}

/// Its lines stay apart, since they may be code.
fn item_text(item: &Node) -> String {
    inline(item).lines().map(str::trim_end).collect::<Vec<_>>().join("  \n  ")
}

fn inline(node: &Node) -> String {
    match node {
        Node::Text(text) => text.clone(),
        Node::List(items) => items.iter().map(inline).collect::<Vec<_>>().join("; "),
        Node::Fields(fields) => {
            let field = |(name, node): &(String, Node)| {
                Some(inline(node))
                    .filter(|text| !text.is_empty())
                    .map(|text| format!("**{}:** {text}", label(name)))
            };
            fields.iter().filter_map(field).collect::<Vec<_>>().join("  \n")
        }
    }
}

/// `next_probe` is `Next probe`.
fn label(name: &str) -> String {
    let mut letters = name.chars().map(|letter| if letter == '_' { ' ' } else { letter });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = r#"{"next_probe": "Why \"so\" \ud83e\udd80?", "ok": false, "output": null, "items": [{"n": 1, "deps": []}, "é"]}"#;

    #[test]
    fn fields_keep_their_order_and_words_around_them_are_kept() {
        let markdown = as_markdown(&format!("Here:\n```json\n{REPLY}\n```\nDone."));
        let lines: Vec<&str> = markdown.lines().filter(|line| !line.is_empty()).collect();
        let expected = [
            "Here:",
            "## Next probe",
            "Why \"so\" 🦀?",
            "## Ok: no",
            "## Items",
            "- **N:** 1",
            "- é",
            "Done.",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn no_prefix_of_a_stream_shows_its_syntax() {
        for (end, _) in REPLY.char_indices().skip(1) {
            assert!(is_json(&REPLY[..end]));
            assert!(!as_markdown(&REPLY[..end]).contains(['{', '[', '\\']), "{}", &REPLY[..end]);
        }
        assert!(!is_json("{braces} in prose") && !is_json("```sh\nls"));
        assert!(as_markdown(&r#"{"a":["#.repeat(50_000)).contains("## A"));
    }
}
