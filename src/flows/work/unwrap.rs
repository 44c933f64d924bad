//! The document in a reply, without the chatter and the fence that models put around it. In doubt, all is kept.

/// How a model opens when it speaks to the user, in lower case.
const OPENINGS: [&str; 14] = [
    "here is",
    "here's",
    "here’s",
    "below is",
    "sure",
    "certainly",
    "okay",
    "ok,",
    "i ",
    "i'",
    "i’",
    "now i",
    "let me",
    "based on",
];
const MOST_CHATTER_LINES: usize = 6;

pub fn unwrapped(reply: &str) -> &str {
    let reply = reply.trim();
    let Some((start, line)) = lines(reply).find(|(_, line)| is_heading(line) || fence(line).is_some()) else {
        return reply;
    };
    let (before, rest) = reply.split_at(start);
    let is_addressed = OPENINGS.iter().any(|opening| before.to_lowercase().starts_with(opening));
    if !is_chatter(before) {
        return reply;
    }
    let Some((mark, language)) = fence(line) else { return if is_addressed { rest } else { reply } };
    let rest = &rest[line.len()..];
    let closes =
        |line: &str| fence(line).is_some_and(|(own, language)| own.starts_with(mark) && language.is_empty());
    // The last, since the document's own code blocks often have fences of the same length.
    let Some((end, line)) = lines(rest).filter(|(_, line)| closes(line)).last() else { return reply };
    let (inside, after) = (rest[..end].trim(), &rest[end + line.len()..]);
    let is_document = match &*language.to_lowercase() {
        "markdown" | "md" => true,
        "" => {
            is_addressed && is_heading(inside)
                || before.is_empty() && (after.is_empty() || is_heading(inside))
        }
        _ => false,
    };
    // Otherwise the last fence closes one of the document's own blocks.
    let is_paired = lines(inside).filter(|(_, line)| line.trim_start().starts_with(mark)).count() % 2 == 0;
    if is_document && is_paired && is_chatter(after) && !inside.is_empty() { inside } else { reply }
}

/// Each with where it starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line)))
}

/// Its marks, and the language that it names.
fn fence(line: &str) -> Option<(&str, &str)> {
    let language = line.trim_start_matches(['`', '~']);
    let mark = &line[..line.len() - language.len()];
    (mark.len() >= 3).then(|| (mark, language.trim()))
}

fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
}

fn is_chatter(text: &str) -> bool {
    text.lines().filter(|line| !line.trim().is_empty()).count() <= MOST_CHATTER_LINES
        && !text.lines().any(is_heading)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCUMENT: &str = "# Dev\n\n```sh\n# all of them\ncargo test\n```\n\nNever edit `gen/`.";

    #[test]
    fn an_outer_fence_and_chatter_go() {
        for (before, after) in [
            ("```markdown\n", "\n```"),
            ("The file:\r\n\r\n````md\r\n", "\r\n````\r\n\r\nLet me know!"),
            ("Here is `dev.md`:\n```\n", "\n```\nAnything else?"),
            ("~~~\n", "\n~~~\n"),
            ("I have read the project.\n\n---\n\n", ""),
        ] {
            assert_eq!(unwrapped(&format!("{before}{DOCUMENT}{after}")), DOCUMENT, "{before}");
        }
    }

    #[test]
    fn a_documents_own_text_and_fences_stay() {
        for reply in [
            DOCUMENT,
            "A shop, in Rust.\n\n# Parts",
            "Test with:\n```\n# all\ncargo test\n```\nNever push.",
            "```sh\ncargo test\n```",
            "# Dev\n```markdown\n# A plan\n```",
            "```markdown\n# Dev\n```sh\ncargo test\n```\nNever push.",
            "```markdown\n```",
        ] {
            assert_eq!(unwrapped(reply), reply);
        }
    }

    #[test]
    fn any_reply_keeps_some_text() {
        crate::fuzz::texts(&["Here is é:\n```md\n# A\n```\nBye"], |reply, _| {
            assert_eq!(unwrapped(reply).is_empty(), reply.trim().is_empty());
        });
    }
}
