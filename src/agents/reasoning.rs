//! Takes out the reasoning that a model wrote into its reply, where its server did not send the two apart.

/// What opens reasoning, and what closes it.
const TAGS: &[(&str, &str)] = &[
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
];
const LONGEST_TAG: usize = 32;

/// Tells whether a stream has any tag, so that no other reply need be held whole.
#[derive(Default)]
pub struct TagFinder {
    tail: Vec<u8>,
    pub found: bool,
}

impl TagFinder {
    pub fn feed(&mut self, chunk: &[u8]) {
        self.tail.extend_from_slice(chunk);
        self.found = self.found || tags(&self.tail).next().is_some();
        self.tail.drain(..self.tail.len().saturating_sub(LONGEST_TAG));
    }
}

struct Tag {
    start: usize,
    end: usize,
    pair: usize,
    opens: bool,
}

fn tags(text: &[u8]) -> impl Iterator<Item = Tag> {
    memchr::memchr2_iter(b'<', b'[', text).filter_map(move |start| {
        let mut all = TAGS
            .iter()
            .enumerate()
            .flat_map(|(pair, &(open, close))| [(pair, true, open), (pair, false, close)]);
        let is_here = |tag: &str| {
            text[start..].get(..tag.len()).is_some_and(|here| here.eq_ignore_ascii_case(tag.as_bytes()))
        };
        all.find(|(.., tag)| is_here(tag)).map(|(pair, opens, tag)| Tag {
            start,
            end: start + tag.len(),
            pair,
            opens,
        })
    })
}

/// The reply without its reasoning, if it has any. A tag in code, in quotes or amid a sentence is only spoken of.
pub fn strip(reply: &str) -> Option<String> {
    let (mut answer, mut kept_from, mut stripped) = (String::new(), 0, false);
    let (mut open, mut quoting) = (None::<Tag>, Quoting::default());
    // An opening tag amid a line starts nothing, so its closing tag ends nothing.
    let mut is_inline = false;
    for tag in tags(reply.as_bytes()) {
        let (before, after) = (&reply[kept_from..tag.start], &reply[tag.end..]);
        quoting.read(reply, tag.start);
        let ends_line = after.is_empty() || after.starts_with(['\r', '\n']);
        let is_spoken_of = !ends_line
            && (quoting.is_inline() || before.ends_with(' ') && after.starts_with([' ', ',', '.']));
        match &open {
            Some(opening) if !tag.opens && tag.pair == opening.pair && !is_spoken_of => open = None,
            Some(_) => continue,
            None if quoting.fenced || is_spoken_of => continue,
            None if tag.opens => {
                is_inline = !before.ends_with('\n') && !before.trim_start().is_empty();
                if !is_inline {
                    answer.push_str(before);
                    open = Some(tag);
                }
                continue;
            }
            None if std::mem::take(&mut is_inline) || stripped => continue,
            // The server's template had opened it.
            None => {}
        }
        (kept_from, stripped) = (reply.len() - after.trim_start().len(), true);
        quoting = Quoting { read_to: kept_from, ..Quoting::default() };
    }
    match open {
        None => answer.push_str(&reply[kept_from..]),
        Some(opening) => {
            let rest = &reply[opening.end..];
            // A stray quote may have hidden the closing tag. With none, the model never came to an answer.
            answer
                .push_str(rest.rsplit_once(TAGS[opening.pair].1).map_or("", |(_, after)| after.trim_start()));
            stripped = true;
        }
    }
    stripped.then(|| answer.trim_start().to_owned())
}

/// Whether the place that has been read to is in code or in quotes.
#[derive(Default)]
struct Quoting {
    read_to: usize,
    fenced: bool,
    in_code: bool,
    in_string: bool,
}

impl Quoting {
    fn read(&mut self, text: &str, to: usize) {
        let mut at = self.read_to;
        while at < to {
            let rest = &text.as_bytes()[at..];
            let is_fence = || {
                (rest.starts_with(b"```") || rest.starts_with(b"~~~")) && {
                    let before = text[..at].trim_end_matches(' ');
                    before.is_empty() || before.ends_with(['\n', '>'])
                }
            };
            match rest[0] {
                b'\n' => (self.in_code, self.in_string) = (false, false),
                b'`' | b'~' if is_fence() => self.fenced = !self.fenced,
                b'`' => self.in_code = !self.in_code,
                b'"' => self.in_string = !self.in_string,
                b'\\' if rest.get(1) != Some(&b'\n') => at += 1,
                _ => {}
            }
            at += 1;
        }
        self.read_to = at;
    }

    fn is_inline(&self) -> bool {
        self.in_code || self.in_string
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_taken_out_however_it_is_marked() {
        for (reply, answer) in [
            ("<think>\n{\"pass\": true}\n</think>\n\n{\"pass\": false}", "{\"pass\": false}"),
            (" \n<THINK>Hm.</THINK>No.", "No."),
            ("<think> Hm. </think> No.", "No."),
            ("<think>a</think>\n<thinking>b</thinking>\nNo.", "No."),
            ("Let me see.\n<think>Hm.</think>\nNo.", "Let me see.\nNo."),
            ("No.\n<think>Or {\"pass\": true}", "No.\n"),
            ("A 5\" disk: {\"pass\": true}\n</think>\nNo.", "No."),
            ("{\"pass\": true}</think>{\"pass\": false}", "{\"pass\": false}"),
            ("<think>A 5\" disk.</think>No.", "No."),
            ("<think>It prints `</think>` here.\n```\n</think>\nUse `</think>`.", "Use `</think>`."),
            ("<think>Hm.</think>No.\n</think>\nMore.", "No.\n</think>\nMore."),
            ("[THINK]Hm.[/THINK]No.", "No."),
            (
                "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>No.",
                "No.",
            ),
            ("<think>{\"pass\": true}", ""),
            ("<think>{\"pass\": true}</think>", ""),
        ] {
            assert_eq!(strip(reply).as_deref(), Some(answer), "{reply}");
        }
    }

    #[test]
    fn a_reply_that_only_speaks_of_tags_is_left_alone() {
        for reply in [
            "Strip `<think>` and `</think>`.",
            "It ends with </think> and a blank line.",
            "It looks like <think>this</think>",
            "For example:\n```\n<think>\nHm.\n</think>\n```\nMore.",
            "{\"pass\": false, \"why\": \"a \\\" and </think>{} are kept\"}",
        ] {
            assert_eq!(strip(reply), None, "{reply}");
        }
    }

    #[test]
    fn a_tag_is_found_across_chunks_and_no_text_grows() {
        let sample = "语 <|channel|>final<|message|>\n<think>`a` \"\\语\"\n```\n</think> b";
        let mut finder = TagFinder::default();
        sample.as_bytes()[..31].chunks(1).for_each(|chunk| finder.feed(chunk));
        assert!(finder.found);
        crate::fuzz::texts(&[sample], |reply, _| {
            assert!(strip(reply).is_none_or(|answer| answer.len() < reply.len()))
        });
    }
}
