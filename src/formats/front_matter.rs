//! The YAML between two `---` lines at the top of a Markdown file.

use super::library::Source;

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
