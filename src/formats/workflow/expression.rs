//! A workflow's expressions and templates. Each is evaluated once, so a value never becomes template source.

use std::io::{self, Write};
use std::rc::Rc;
use std::sync::LazyLock;

pub use minijinja::Value;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior};

use super::mentions::{Callable, Literal, Path, Piece, calls, keeping_line_breaks, paths, pieces};
use super::shell;
use crate::formats::source::PROMPT;
use crate::formats::yaml::Node;
use crate::problem::{Problem, sentence, suggest};
use crate::text::one_line;

/// Instructions in one evaluation: ample for a loop over the longest list, and an end to one that never ends.
const FUEL: u64 = 2_000_000;
const VARIABLES: [&str; 5] = ["input", "item", "round", "skills", "steps"];
const FIELDS: [&str; 7] = ["text", "json", "lines", "exit", "choice", "skipped", "each"];

static FOR_TEXT: LazyLock<Environment> = LazyLock::new(|| environment(|text| text));
static FOR_SHELL: LazyLock<Environment> = LazyLock::new(|| environment(|text| shell::marked(&text)));

#[derive(Clone, Debug, PartialEq)]
pub struct Expression(Rc<str>);

#[derive(Clone, Debug, PartialEq)]
pub struct Template(Rc<str>);

/// What a step's expressions and templates use.
#[derive(Clone, Default)]
pub struct Uses<'a> {
    pub steps: Vec<Mention<'a>>,
    pub input: bool,
}

/// `steps.ID`, with what follows it.
#[derive(Clone)]
pub struct Mention<'a> {
    pub node: Node<'a>,
    pub step: String,
    /// `json`, then `risky`.
    pub path: Vec<String>,
    pub compared_with: Option<Literal>,
}

impl Expression {
    /// `has_item` where it is evaluated for each item.
    pub fn read<'a>(node: Node<'a>, has_item: bool, uses: &mut Uses<'a>) -> Option<Self> {
        let written = node.text()?.trim();
        // Other tools want braces around a condition, and people bring the habit.
        let inner = written.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        let code = inner.filter(|inner| !inner.contains("}}")).unwrap_or(written);
        let next = "correct it as MiniJinja, which has `and`, `or` and `not`, and no `$`";
        let compiled = FOR_TEXT.compile_expression(code).map_err(|error| report(node, &error, next)).ok()?;
        uses.note(node, &[code], compiled.undeclared_variables(false), has_item);
        Some(Self(code.into()))
    }

    /// JSON is an expression too.
    pub fn of_value(value: &serde_json::Value) -> Self {
        Self(value.to_string().into())
    }

    pub fn uses_item(&self) -> bool {
        FOR_TEXT
            .compile_expression(&self.0)
            .is_ok_and(|code| code.undeclared_variables(false).contains("item"))
    }

    /// `key` is the one that it stands under.
    pub fn evaluate(&self, key: &str, variables: &Value) -> Result<Value, Problem> {
        let value = FOR_TEXT.compile_expression(&self.0).and_then(|code| code.eval(variables.clone()));
        value.map_err(|error| problem(&format!("{key}: {self}"), &error))
    }

    pub fn list(&self, key: &str, variables: &Value, most: usize) -> Result<Vec<Value>, Problem> {
        let value = self.evaluate(key, variables)?;
        let found = match value.kind() {
            ValueKind::Seq | ValueKind::Iterable => {
                let items = value.try_iter().map_err(|error| problem(key, &error))?;
                let items: Vec<Value> = items.take(most + 1).collect();
                if items.len() <= most {
                    return Ok(items);
                }
                let cause = format!("`{key}` is past the limit of {most} steps");
                return Err(Problem::new(cause, "shorten the list by editing its artifact, and resume"));
            }
            ValueKind::Undefined | ValueKind::None => {
                let next =
                    format!("if it reads a step that was skipped, give this one a `when` too; else {NEXT}");
                return Err(Problem::new(format!("`{key}: {self}` gives nothing, not a list"), next));
            }
            kind => format!("the {kind} `{}`", one_line(&value.to_string(), 80)),
        };
        Err(Problem::new(format!("`{key}: {self}` gives {found}, not a list"), NEXT))
    }
}

impl std::fmt::Display for Expression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&one_line(&self.0, 200))
    }
}

impl std::fmt::Display for Template {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&one_line(&self.0.replace("+%}", "%}"), 60))
    }
}

impl Template {
    pub fn read<'a>(node: Node<'a>, has_item: bool, uses: &mut Uses<'a>) -> Option<Self> {
        let source = node.text()?;
        let next =
            "correct it as MiniJinja. Braces that are only text go between `{% raw %}` and `{% endraw %}`";
        let compiled = FOR_TEXT.template_from_str(source).map_err(|error| report(node, &error, next)).ok()?;
        let code: Vec<&str> = pieces(source).filter_map(Piece::code).collect();
        uses.note(node, &code, compiled.undeclared_variables(false), has_item);
        Some(Self(keeping_line_breaks(source).into()))
    }

    pub fn read_script<'a>(node: Node<'a>, has_item: bool, uses: &mut Uses<'a>) -> Option<Self> {
        let template = Self::read(node, has_item, uses)?;
        // A number is the one value that is safe in arithmetic, so only the run can tell about that.
        let sketch = pieces(&template.0).map(|piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Printed(_) => shell::marked("0"),
            Piece::Tag(_) => String::new(),
        });
        node.accept(shell::with_variables(&sketch.collect::<String>()).map_err(Into::into)).map(|_| template)
    }

    pub fn uses_item(&self) -> bool {
        FOR_TEXT
            .template_from_str(&self.0)
            .is_ok_and(|code| code.undeclared_variables(false).contains("item"))
    }

    pub fn render(&self, key: &str, variables: &Value) -> Result<String, Problem> {
        self.render_in(&FOR_TEXT, key, variables)
    }

    /// A script in which each value is a variable, and those variables.
    pub fn script(&self, variables: &Value) -> Result<(String, Vec<(String, String)>), Problem> {
        shell::with_variables(&self.render_in(&FOR_SHELL, "shell", variables)?)
    }

    fn render_in(&self, environment: &Environment, key: &str, variables: &Value) -> Result<String, Problem> {
        let mut text = Bounded::default();
        let template = environment.template_from_str(&self.0);
        match template
            .and_then(|template| template.render_captured_to(variables.clone(), &mut text).map(drop))
        {
            Ok(()) => Ok(text.into_text()),
            Err(error) => {
                let line = error.line().and_then(|number| self.0.lines().nth(number.saturating_sub(1)));
                Err(problem(
                    &line.map_or(key.to_owned(), |line| format!("{key}: {}", one_line(line, 120))),
                    &error,
                ))
            }
        }
    }
}

impl<'a> Uses<'a> {
    fn note(
        &mut self,
        node: Node<'a>,
        code: &[&str],
        variables: impl IntoIterator<Item = String>,
        has_item: bool,
    ) {
        code.iter().flat_map(|code| calls(code)).for_each(|(kind, name)| check_call(node, kind, name));
        let mut is_misspelt = false;
        for Path { step, is_dotted, path, compared_with } in code.iter().flat_map(|code| paths(code)) {
            if step.is_empty() {
                node.report("`steps` stands alone", "name a step, as in `steps.list.text`");
            } else if is_dotted && (step.contains('-') || step.starts_with(|c: char| c.is_ascii_digit())) {
                is_misspelt = true;
                node.report(
                    format!("`steps.{step}` would be read as arithmetic"),
                    format!("write `steps['{step}']`"),
                );
            } else if let Some(field) = path.first().filter(|field| !FIELDS.contains(&field.as_str())) {
                node.report(format!("a step has no `{field}`"), node.suggest(field, FIELDS));
            } else {
                self.steps.push(Mention { node, step, path, compared_with });
            }
        }
        let is_known = |name: &String| {
            FOR_TEXT.globals().any(|(global, _)| global == name) || VARIABLES.contains(&&**name)
        };
        for name in variables.into_iter().filter(|_| !is_misspelt) {
            self.input |= name == "input";
            if name == "item" && !has_item {
                node.report(
                    format!("there is no `item` in this `{}`", node.key()),
                    "use it in a step that has `for_each`",
                );
            } else if !is_known(&name) {
                let next = format!(
                    "{} Braces that are only text go between `{{% raw %}}` and `{{% endraw %}}`",
                    sentence(suggest(&name, VARIABLES))
                );
                node.report(format!("unknown variable `{name}`"), next);
            }
        }
    }
}

fn check_call(node: Node<'_>, kind: Callable, name: &str) {
    let mut state = FOR_TEXT.empty_state();
    let is_unknown =
        |error: minijinja::Error| matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest);
    let see = "see those that MiniJinja has built in";
    match kind {
        Callable::Filter if state.apply_filter(name, &[]).is_err_and(is_unknown) => {
            node.report(format!("there is no filter `{name}`"), see)
        }
        Callable::Test if state.perform_test(name, &[]).is_err_and(is_unknown) => {
            node.report(format!("there is no test `{name}`"), see)
        }
        Callable::Method => {
            node.report(format!("a value has no method `{name}`"), "use a filter, as in `input | trim`")
        }
        Callable::Filter | Callable::Test => {}
    }
}

pub fn looks_like_template(text: &str) -> bool {
    let names_a_variable = |code: &str| {
        code.trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .is_some_and(|name| VARIABLES.contains(&name))
    };
    // `${{ … }}` is meant for GitHub Actions.
    text.replace("${{", "").split("{{").skip(1).any(names_a_variable)
}

/// A text as it is, and any other value as JSON.
pub fn printed(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => serde_json::to_string(value).unwrap_or_else(|_| value.to_string()),
    }
}

/// Stands for a value that cannot be had, and fails only an expression that needs it.
pub fn unavailable(cause: String) -> Value {
    minijinja::Error::new(ErrorKind::InvalidOperation, cause).into()
}

fn environment(wrap: fn(String) -> String) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    environment.add_global("null", ());
    environment.add_filter("flatten", |lists: Vec<Vec<Value>>| lists.concat());
    let mut syntax = SyntaxConfig::builder();
    // No file holds a NUL, so there are no comments: `{#` would swallow the shell's `${#name}` and all up to a `#}`.
    syntax.comment_delimiters("\0#", "#\0").trim_blocks(true).lstrip_blocks(true);
    environment.set_syntax(syntax.build().unwrap_or_default());
    environment.set_formatter(move |output, _, value| {
        let text = if value.is_undefined() { String::new() } else { printed(value) };
        Ok(output.write_str(&wrap(text))?)
    });
    environment
}

const NEXT: &str = "edit the artifact that it reads and resume, or correct the workflow and start again";

fn describe(error: &minijinja::Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::WriteFailure, _) => format!("it is past the limit of {} MiB", PROMPT.mebibytes),
        (ErrorKind::OutOfFuel, _) => "it takes too long".to_owned(),
        (ErrorKind::UndefinedError, _) => "it names a field or an index that the value lacks".to_owned(),
        (ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

fn report(node: Node<'_>, error: &minijinja::Error, next: &str) {
    node.report(format!("`{}` cannot be read: {}", node.key(), describe(error)), next);
}

fn problem(key: &str, error: &minijinja::Error) -> Problem {
    Problem::new(format!("`{key}` cannot be evaluated: {}", one_line(&describe(error), 400)), NEXT)
}

/// Stops a template that writes without end. A text that is only too long is left to its step to refuse by name.
#[derive(Default)]
pub struct Bounded(Vec<u8>);

impl Bounded {
    pub fn into_text(self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

impl Write for Bounded {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let room = 2 * PROMPT.bytes() as usize - self.0.len();
        self.0.write(&text[..text.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
