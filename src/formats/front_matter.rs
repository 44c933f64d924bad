//! The YAML between two `---` lines at the top of a Markdown file.

use super::source::Source;

/// The front matter, if there is any, and the body after it.
///
/// The front matter keeps its opening line, which is valid YAML, so that its line numbers are the file's.
pub fn split(source: &Source) -> (Option<Source>, &str) {
    let text = source.text.as_str();
    let mut offset = 0;
    let mut lines = text
        .split_inclusive('\n')
        .map(|line| {
            offset += line.len();
            (line.trim_end(), offset - line.len()..offset)
        })
        .filter(|(line, _)| !line.is_empty());
    let opened = lines.next().is_some_and(|(line, _)| line == "---");
    match opened.then(|| lines.find(|(line, _)| matches!(*line, "---" | "..."))).flatten() {
        Some((_, closing)) => {
            let front = Source { path: source.path.clone(), text: text[..closing.start].to_owned() };
            (Some(front), &text[closing.end..])
        }
        None => (None, text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::fixtures::source;
    use crate::formats::yaml;

    #[test]
    fn lines_are_those_of_the_file() {
        let file = source("\r\n--- \r\nnote: |\r\n  ---\r\nstatus: ready\r\n---\r\nBody\r\n---\r\n");
        let (front, body) = split(&file);
        assert_eq!(yaml::read(&front.unwrap(), |root| Some(root.get("status")?.line())), Ok(5));
        assert_eq!(body, "Body\r\n---\r\n");
    }

    #[test]
    fn a_rule_is_no_front_matter() {
        for text in ["", "---\nnever closed\n", "Title\n---\na: b\n---\n"] {
            assert_eq!(split(&source(text)), (None, text));
        }
    }
}
