//! Prompt templates. Users' and agents' text only ever fills them: it is never read as a template.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior};
use serde_json::Value;

use super::definition::{Definition, DefinitionFile};
use crate::agents::Secrets;
use crate::formats::library::{Library, Shelf};
use crate::formats::source::PROMPT;
use crate::formats::workflow::expression::Bounded;
use crate::problem::{Problem, Result, refuse};

pub struct Prompts(Environment<'static>);

/// The project's and the user's versions of bundled templates, checked and ready to freeze.
pub fn overrides(library: &Library) -> Result<Vec<DefinitionFile>> {
    let mut frozen = Vec::new();
    for (name, _) in Shelf::Prompts.bundled() {
        if let Some(source) = library.own(Shelf::Prompts, name)? {
            let checked = Environment::new().template_from_str(&source.text).map(drop);
            checked.map_err(|error| problem(&error).in_file(&source.path))?;
            frozen.push(DefinitionFile { name: frozen_name(name), text: source.text });
        }
    }
    Ok(frozen)
}

impl Prompts {
    pub fn load(definition: Definition) -> Result<Self> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        let syntax =
            SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
        templates.set_syntax(syntax.map_err(|error| problem(&error))?);
        for (name, bundled) in Shelf::Prompts.bundled() {
            let own = frozen_name(name);
            let text = if definition.has(&own) { definition.source(&own)?.text } else { bundled.to_owned() };
            templates.add_template_owned(name, text).map_err(|error| problem(&error))?;
        }
        Ok(Self(templates))
    }

    pub fn render(&self, name: &str, values: &Value) -> Result<String> {
        let (template, mut prompt) =
            (self.0.get_template(name).map_err(|error| problem(&error))?, Bounded::default());
        match template.render_captured_to(Serde(values), &mut prompt) {
            Ok(_) => Ok(Secrets::known().hide(prompt.into_text().trim()) + "\n"),
            Err(error) if error.kind() == ErrorKind::WriteFailure => refuse(
                format!(
                    "the prompt from the template `{name}` is past the limit of {} MiB",
                    PROMPT.mebibytes
                ),
                "give the step fewer or shorter inputs",
            ),
            Err(error) => Err(problem(&error).into()),
        }
    }
}

fn frozen_name(name: &str) -> String {
    format!("prompts/{name}.md.j2")
}

fn problem(error: &minijinja::Error) -> Problem {
    let cause = error
        .detail()
        .map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()));
    let next = "correct the template, or remove it to use the bundled one";
    Problem {
        file: error.name().map(|name| frozen_name(name).into()),
        line: error.line(),
        ..Problem::new(cause, next)
    }
}
