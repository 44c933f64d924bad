//! The brief as `BRIEF.md`, in which users' and agents' text stays text.

use std::fs;

use super::{Brief, Entry};

const FILE: &str = "BRIEF.md";

impl Brief {
    /// Not synced, and a failure is no harm: the log can always give it again.
    pub fn write(&self) {
        let draft = self.dir.join(".run").join(FILE);
        let _ = fs::write(&draft, self.markdown()).and_then(|()| fs::rename(draft, self.dir.join(FILE)));
    }

    fn markdown(&self) -> String {
        let mut page = format!("# {}\n\n{}\n", literal(&self.title), literal(&self.summary));
        for section in &self.sections {
            page += &format!("\n## {}\n\n", section.heading());
            page.extend(section.entries.iter().map(item));
        }
        page
    }
}

fn item(entry: &Entry) -> String {
    let links: Vec<String> = entry.evidence.iter().map(|name| link(name)).collect();
    let lines = [
        literal(&entry.headline()),
        literal(&entry.detail),
        entry
            .findings
            .iter()
            .map(|finding| format!("• {}", literal(finding)))
            .collect::<Vec<_>>()
            .join("  \n  "),
        links.join(", "),
        entry.command.as_ref().map_or(String::new(), |command| format!("`{command}`")),
    ];
    format!("- {}\n", lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("  \n  "))
}

fn link(name: &str) -> String {
    let encoded = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    format!("[{}]({})", literal(name), name.bytes().map(encoded).collect::<String>())
}

fn literal(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (index, c) in text.char_indices() {
        let opens_block = index == 0 && "#>+-=".contains(c);
        if opens_block || "\\`*_[]<&~".contains(c) && !text[index..].starts_with("& ") {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_names_cannot_become_markup() {
        assert_eq!(literal("# ![x](u) <img> *a* & b"), r"\# !\[x\](u) \<img> \*a\* & b");
        assert_eq!(link("a b)/c#.md"), "[a b)/c#.md](a%20b%29/c%23.md)");
    }
}
