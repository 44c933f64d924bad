//! Themes: files that give a style to each role, and may build on one another.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Index;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;

use crate::formats::library::{Library, Shelf};
use crate::formats::source::Source;
use crate::formats::yaml::{self, Node};
use crate::problem::{Problem, Problems, Result, refuse, suggest};

/// The bundled theme that gives every role a style.
const ROOT: &str = "auto";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Text,
    Muted,
    Border,
    Focus,
    Title,
    Accent,
    Brand,
    Selection,
    Running,
    Success,
    Attention,
    Failure,
    Heading,
    Code,
    Quote,
    Link,
}

const ROLES: [(&str, Role); 16] = [
    ("text", Role::Text),
    ("muted", Role::Muted),
    ("border", Role::Border),
    ("focus", Role::Focus),
    ("title", Role::Title),
    ("accent", Role::Accent),
    ("brand", Role::Brand),
    ("selection", Role::Selection),
    ("running", Role::Running),
    ("success", Role::Success),
    ("attention", Role::Attention),
    ("failure", Role::Failure),
    ("heading", Role::Heading),
    ("code", Role::Code),
    ("quote", Role::Quote),
    ("link", Role::Link),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Theme([Style; ROLES.len()]);

impl Index<Role> for Theme {
    type Output = Style;

    fn index(&self, role: Role) -> &Style {
        &self.0[role as usize]
    }
}

impl Theme {
    /// The theme to draw with, and what is wrong with the named one if it is not that.
    pub fn choose(library: &Library, name: &str) -> (Self, Option<Problems>) {
        let (theme, problems) = match Draft::read(library, name, &[]) {
            Ok(draft) => (draft.finish(), None),
            Err(problems) => (Draft::root().finish(), Some(problems)),
        };
        let no_color = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        (if no_color { Self::colourless() } else { theme }, problems)
    }

    pub fn colourless() -> Self {
        Self(Draft::root().finish().0.map(|style| Style { fg: None, bg: None, ..style }))
    }

    pub fn span<'a>(&self, role: Role, text: impl Into<Cow<'a, str>>) -> Span<'a> {
        Span::styled(text, self[role])
    }
}

pub fn check(source: &Source, library: &Library) -> Result<()> {
    Draft::parse(source, library, &[]).map(drop)
}

/// Styles stay words until the end, so that a theme recolours what it inherits by changing the palette.
#[derive(Default)]
struct Draft {
    palette: HashMap<String, Color>,
    styles: [String; ROLES.len()],
}

impl Draft {
    fn root() -> Self {
        let root = bundled(ROOT)
            .and_then(|source| yaml::read(&source, |node| Self::default().extend(node, |_| None)).ok());
        root.unwrap_or_default()
    }

    /// `heirs` are the themes on the way here. A file that inherits its own name gets the bundled one.
    fn read(library: &Library, name: &str, heirs: &[&str]) -> Result<Self> {
        let source = match heirs.iter().filter(|heir| **heir == name).count() {
            0 => library.find(Shelf::Themes, name)?,
            1 => bundled(name),
            _ => None,
        };
        let Some(source) = source else {
            if heirs.contains(&name) {
                return refuse(format!("the theme `{name}` inherits from itself"), "remove one `inherits`");
            }
            let next = suggest(name, library.names(Shelf::Themes));
            return Err(Problem::new(format!("there is no theme `{name}`"), next).into());
        };
        Self::parse(&source, library, &[heirs, &[name]].concat())
    }

    fn parse(source: &Source, library: &Library, heirs: &[&str]) -> Result<Self> {
        let parent = |node: Node| node.accept(Self::read(library, node.text()?, heirs));
        yaml::read(source, |node| Self::root().extend(node, parent))
    }

    fn extend(self, node: Node, parent: impl FnOnce(Node) -> Option<Self>) -> Option<Self> {
        node.fields(|fields| {
            let (inherits, palette, roles) =
                (fields.get("inherits"), fields.get("palette"), fields.get("roles"));
            let mut draft = inherits.map_or(Some(self), parent)?;
            for entry in palette.and_then(Node::entries).unwrap_or_default() {
                let colour =
                    entry.parsed("a colour such as \"#74aefa\", in quotes", |text| text.parse().ok());
                draft.palette.insert(entry.key().to_owned(), colour.unwrap_or_default());
            }
            for entry in roles.and_then(Node::entries).unwrap_or_default() {
                let Some((_, role)) = ROLES.iter().find(|(name, _)| *name == entry.key()) else {
                    let next = entry.suggest(entry.key(), ROLES.map(|(name, _)| name));
                    entry.report(format!("unknown role `{}`", entry.key()), next);
                    continue;
                };
                let wanted = "a style such as `bold red`, or \"#ffffff on #000000\" in quotes";
                let words = entry.parsed(wanted, |words| draft.style(words).map(|_| words));
                draft.styles[*role as usize] = words.unwrap_or_default().to_owned();
            }
            Some(draft)
        })
    }

    /// Any of `bold`, `dim` and the like, a colour, and `on` with a background.
    fn style(&self, words: &str) -> Option<Style> {
        let colour = |word: &str| match word {
            "default" => Some(Color::Reset),
            _ => self.palette.get(word).copied().or_else(|| word.parse().ok()),
        };
        let (mut words, mut style) = (words.split_whitespace(), Style::new());
        while let Some(word) = words.next() {
            style = match Modifier::from_name(&word.to_uppercase()) {
                Some(modifier) => style.add_modifier(modifier),
                None if word == "on" => style.bg(colour(words.next()?)?),
                None => style.fg(colour(word)?),
            };
        }
        Some(style)
    }

    fn finish(self) -> Theme {
        Theme(self.styles.each_ref().map(|words| self.style(words).unwrap_or_default()))
    }
}

fn bundled(name: &str) -> Option<Source> {
    let (_, text) = Shelf::Themes.bundled().find(|(bundled, _)| *bundled == name)?;
    Some(Source { path: format!("(bundled) themes/{name}.yaml").into(), text: text.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)], name: &str) -> Result<Theme> {
        let project = tempfile::tempdir().unwrap();
        std::fs::create_dir(project.path().join("themes")).unwrap();
        for (name, text) in files {
            std::fs::write(project.path().join(format!("themes/{name}.yaml")), text).unwrap();
        }
        let library = Library { project: project.path().to_owned(), home: None, user: None };
        Draft::read(&library, name, &[]).map(Draft::finish)
    }

    #[test]
    fn every_bundled_theme_styles_every_role() {
        for (name, _) in Shelf::Themes.bundled() {
            assert!(!read(&[], name).unwrap().0.contains(&Style::new()), "{name}");
        }
    }

    #[test]
    fn an_override_recolours_the_bundled_theme_of_its_name() {
        let theme = read(&[("dark", "inherits: dark\npalette: { blue: '#010203' }")], "dark").unwrap();
        assert_eq!(theme[Role::Link], Style::new().underlined().fg(Color::Rgb(1, 2, 3)));
    }

    #[test]
    fn mistakes_name_their_lines() {
        let problems = read(&[("mine", "roles:\n  heding: red\n  code: redd\n")], "mine").unwrap_err().0;
        assert_eq!((problems[0].line, problems[0].next.as_str()), (Some(2), "did you mean `heading`?"));
        assert_eq!(problems[1].line, Some(3));
        let cycle = read(&[("a", "inherits: b"), ("b", "inherits: a")], "a").unwrap_err();
        assert!(cycle.to_string().contains("inherits from itself"));
    }
}
