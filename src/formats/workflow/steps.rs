//! Reads steps, gives them their default names, and sees that no two share an id or a file.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::shapes::Outline;
use super::{Step, SubTurn};
use crate::formats::Access;
use crate::formats::artifact_name::{self, Claims};
use crate::formats::skill::{SkillSource, Skills};
use crate::formats::yaml::Node;

/// Each sub-turn counts as a step.
const MAX_STEPS: usize = 10_000;
const MAX_ID_BYTES: usize = 64;

/// A step whose `inputs` are still to be worked out from `input`. One with a fault is drafted all the
/// same, so that the steps that read it are not blamed as well.
pub struct Draft<'a> {
    pub step: Step,
    pub node: Node<'a>,
    pub input: Option<Node<'a>>,
}

/// A step's keys. A step that is a bare name has only a skill.
#[derive(Default)]
struct Written<'a> {
    id: Option<Node<'a>>,
    skill: Option<Node<'a>>,
    input: Option<Node<'a>>,
    output: Option<Node<'a>>,
    sub_turns: Option<Node<'a>>,
    agent: Option<Node<'a>>,
    access: Option<Node<'a>>,
    web: Option<Node<'a>>,
    approve: Option<Node<'a>>,
}

impl<'a> Written<'a> {
    fn at(node: Node<'a>) -> Self {
        if node.as_text().is_some() {
            return Self { skill: Some(node), ..Self::default() };
        }
        let written = node.fields(|fields| {
            Some(Self {
                id: fields.get("step"),
                skill: fields.require("skill"),
                input: fields.get("input"),
                output: fields.get("output"),
                sub_turns: fields.get("sub_turns"),
                agent: fields.get("agent"),
                access: fields.get("access"),
                web: fields.get("web"),
                approve: fields.get("approve"),
            })
        });
        written.unwrap_or_default()
    }
}

pub struct StepReader<'s> {
    source: &'s dyn SkillSource,
    skill_names: OnceCell<BTreeSet<String>>,
    skills: Skills,
    /// The line of each id, by its lower case.
    ids: HashMap<String, usize>,
    /// The line of each output.
    files: Claims<usize>,
    counted: usize,
}

impl<'s> StepReader<'s> {
    pub fn new(source: &'s dyn SkillSource) -> Self {
        Self {
            source,
            skill_names: OnceCell::new(),
            skills: Skills::default(),
            ids: HashMap::new(),
            files: Claims::default(),
            counted: 0,
        }
    }

    pub fn into_skills(self) -> Skills {
        self.skills
    }

    /// Gives up only past the limit on steps.
    pub fn turn<'a>(&mut self, outline: &Outline<'a>, number: usize) -> Option<Vec<Draft<'a>>> {
        let draft = |(index, node): (usize, &Node<'a>)| {
            let suffix = if outline.steps.len() == 1 { String::new() } else { letters(index) };
            self.step(*node, format!("{number:02}{suffix}"))
        };
        outline.steps.iter().enumerate().map(draft).collect()
    }

    fn step<'a>(&mut self, node: Node<'a>, default_id: String) -> Option<Draft<'a>> {
        self.count(node, 1)?;
        let written = Written::at(node);
        let id = written.id.and_then(step_id).unwrap_or(default_id);
        self.claim_id(written.id.unwrap_or(node), &id);
        let skill = written.skill.and_then(|node| self.skill(node)).unwrap_or_default();
        let sub_turns = written.sub_turns.map_or(Some(Vec::new()), |node| self.sub_turns(node, &id))?;
        let output = match written.output.and_then(|node| Some((node, node.text()?))) {
            Some((node, name)) => self.claim_file(node, name),
            None => {
                self.claim_file(node, &format!("{id}-{}.md", skill.rsplit('/').next().unwrap_or_default()))
            }
        };
        let step = Step {
            id,
            skill: skill.to_owned(),
            inputs: Vec::new(),
            output,
            sub_turns,
            agent: written.agent.and_then(Node::text).map(str::to_owned),
            access: written.access.and_then(access).unwrap_or_default(),
            web: written.web.and_then(Node::flag).unwrap_or(false),
            approve: written.approve.and_then(Node::flag).unwrap_or(false),
            line: node.line(),
        };
        Some(Draft { step, node, input: written.input })
    }

    fn count(&mut self, node: Node<'_>, more: usize) -> Option<()> {
        self.counted = self.counted.saturating_add(more);
        if self.counted > MAX_STEPS {
            let cause = "the workflow is past the limit of 10,000 steps, sub-turns included";
            return node.refuse(cause, "split it into smaller workflows");
        }
        Some(())
    }

    /// The name, also of a skill that is not found.
    fn skill<'a>(&mut self, node: Node<'a>) -> Option<&'a str> {
        let name = node.text()?;
        if self.skills.get(name).is_none() {
            match node.accept(self.source.skill(name))? {
                Some(skill) => self.skills.insert(skill),
                None => {
                    let known = self.skill_names.get_or_init(|| self.source.skill_names());
                    node.report(format!("unknown skill `{name}`"), node.suggest(name, known));
                }
            }
        }
        Some(name)
    }

    fn sub_turns(&mut self, node: Node<'_>, id: &str) -> Option<Vec<SubTurn>> {
        // As a float, so that a count too big for an integer still meets the limit.
        if let Some(count) = node.as_text().and_then(|text| text.parse::<f64>().ok()) {
            if count < 0.0 || count.fract() != 0.0 {
                node.report("`sub_turns` is not a whole number", "give a count, or a list of file names");
                return Some(Vec::new());
            }
            self.count(node, count as usize)?;
            let numbered =
                |n| SubTurn { output: self.claim_file(node, &format!("{id}-pass-{n}.md")), name: None };
            return Some((1..=count as usize).map(numbered).collect());
        }
        self.count(node, node.list().len())?;
        let named = |item: Node<'_>| {
            let output = self.claim_file(item, item.text()?);
            Some(SubTurn { name: label(&output), output })
        };
        Some(node.list().filter_map(named).collect())
    }

    fn claim_id(&mut self, node: Node<'_>, id: &str) {
        if let Some(line) = self.ids.insert(id.to_lowercase(), node.line()) {
            let cause = format!("two steps have the id `{id}`; the other is on line {line}");
            node.report(cause, "give each its own `step`");
        }
    }

    fn claim_file(&mut self, node: Node<'_>, name: &str) -> String {
        let Some(name) = node.accept(artifact_name::check(name)) else { return artifact_name::tidy(name) };
        if let Err(line) = self.files.claim(&name, node.line()) {
            node.report(
                format!("the output `{name}` collides with the output on line {line}"),
                "give each a name of its own that differs in more than letter case and is no folder of the other",
            );
        }
        name
    }
}

fn step_id(node: Node<'_>) -> Option<String> {
    let id = node.text()?;
    let unfit = |c: char| c.is_control() || matches!(c, '/' | '\\');
    if id.len() > MAX_ID_BYTES || id.contains(unfit) || matches!(id, "." | "..") {
        let next = format!("use a short name such as `01a`: at most {MAX_ID_BYTES} bytes, with no slash");
        return node.refuse(format!("the step id `{id}` cannot be a folder's name"), next);
    }
    Some(id.to_owned())
}

fn access(node: Node<'_>) -> Option<Access> {
    if node.as_text() == Some("write") {
        return node.refuse("`access: write` is refused: a turn graph lands no code", "use `read` or `none`");
    }
    node.choice(&[("none", Access::None), ("read", Access::Read)])
}

/// `a` to `z`, then `aa`.
fn letters(index: usize) -> String {
    let before = if index < 26 { String::new() } else { letters(index / 26 - 1) };
    format!("{before}{}", char::from(b'a' + (index % 26) as u8))
}

/// The words of a file's name, without the number that sorts it.
fn label(file: &str) -> Option<String> {
    let stem = Path::new(file).file_stem()?.to_str()?;
    let numbered = stem.split_once(['-', '_']).filter(|_| stem.starts_with(|c: char| c.is_ascii_digit()));
    let words = numbered.map_or(stem, |(_, words)| words).replace(['-', '_'], " ");
    Some(words.trim().to_owned()).filter(|words| !words.is_empty())
}
