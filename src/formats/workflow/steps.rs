//! Reads steps, gives them their default names, and sees that no two share an id or a file.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::actions::refuse_templates;
use super::expression::Uses;
use super::shapes::{Order, Outline};
use super::{Action, BUILT_IN, Callees, FindCallee, ITERATION, Options, Repeat, Step, SubTurn};
use crate::formats::Access;
use crate::formats::artifact_name::{self, Claims};
use crate::formats::skill::{self, SkillSource, Skills};
use crate::formats::yaml::Node;

/// Each sub-turn counts as a step, and so does each step of every iteration that a loop may run.
pub const MAX_STEPS: usize = 10_000;
const MAX_ID_BYTES: usize = 64;

/// A step whose `inputs` are still to be worked out from `input`. One with a fault is drafted all the
/// same, so that the steps that read it are not blamed as well.
pub struct Draft<'a> {
    pub step: Step,
    pub node: Node<'a>,
    pub input: Option<Node<'a>>,
    /// As expressions call it.
    pub name: String,
    /// Before it runs, and in its `repeat`.
    pub uses: [Uses<'a>; 2],
}

pub struct Drafts<'a> {
    pub label: String,
    pub order: Order,
    pub steps: Vec<Draft<'a>>,
    pub repeat: Option<Repeat>,
    /// In `repeat`.
    pub uses: Uses<'a>,
}

/// Where the steps that are being read belong.
#[derive(Default)]
pub struct Scope {
    /// Of their ids and files: `research/turn-2/`.
    pub prefix: String,
    /// A file that the workflow names itself gets no prefix.
    pub keeps_names: bool,
}

/// A step's keys. A step that is a bare name has only a skill.
#[derive(Clone, Default)]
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
    action: Action,
    options: Options,
    uses: [Uses<'a>; 2],
}

impl<'a> Written<'a> {
    fn at(node: Node<'a>) -> Self {
        if node.as_text().is_some() {
            return Self { skill: Some(node), ..Self::default() };
        }
        let written = node.fields(|fields| {
            let [mut before, mut afterwards] = Default::default();
            Some(Self {
                action: Action::read(node, fields, &mut before).unwrap_or_default(),
                options: Options::read(fields, &mut before, &mut afterwards),
                uses: [before, afterwards],
                id: fields.get("step"),
                skill: node.get("skill"),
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
    skill_ref: Vec<PathBuf>,
    skill_names: OnceCell<BTreeSet<String>>,
    pub skills: Skills,
    find_callee: FindCallee<'s>,
    pub callees: Callees,
    /// The line of each id, by its lower case.
    ids: HashMap<String, usize>,
    /// The line of each output.
    files: Claims<usize>,
    pub counted: usize,
    pub scope: Scope,
}

impl<'s> StepReader<'s> {
    pub fn new(source: &'s dyn SkillSource, skill_ref: Vec<PathBuf>, find_callee: FindCallee<'s>) -> Self {
        Self {
            source,
            skill_ref,
            scope: Scope::default(),
            skill_names: OnceCell::new(),
            skills: Skills::default(),
            find_callee,
            callees: Callees::new(),
            ids: HashMap::new(),
            files: Claims::default(),
            counted: 0,
        }
    }

    pub fn turns<'a>(&mut self, outlines: &[Outline<'a>]) -> Option<Vec<Drafts<'a>>> {
        outlines.iter().zip(1..).map(|(outline, number)| self.turn(outline, number)).collect()
    }

    /// Gives up only past the limit on steps.
    pub fn turn<'a>(&mut self, outline: &Outline<'a>, number: usize) -> Option<Drafts<'a>> {
        let (mut cast, mut uses, before) = (Vec::new(), Uses::default(), self.counted);
        for &node in &outline.steps {
            let written = Written::at(node);
            for skill in written.skill.and_then(|node| self.skills_at(node)).unwrap_or(vec![String::new()]) {
                let size = 1 + self.callee_size(node, &written.action);
                self.count(
                    node,
                    size.saturating_mul(
                        written.options.repeat.as_ref().map_or(1, |repeat| repeat.max as usize),
                    ),
                )?;
                cast.push((node, written.clone(), skill));
            }
        }
        let is_alone = cast.len() == 1;
        let draft = |(index, (node, written, skill))| {
            let suffix = if is_alone { String::new() } else { letters(index) };
            self.step(node, written, skill, format!("{number:02}{suffix}"))
        };
        let steps = cast.into_iter().enumerate().map(draft).collect::<Option<_>>()?;
        let repeat = outline.repeat.and_then(|node| Repeat::read(node, &mut uses));
        if let Some((node, Repeat { max, .. })) = outline.repeat.zip(repeat.as_ref()) {
            self.count(node, (self.counted - before).saturating_mul(*max as usize - 1))?;
        }
        Some(Drafts { label: outline.label.clone(), order: outline.order, steps, repeat, uses })
    }

    fn callee_size(&mut self, step: Node<'_>, action: &Action) -> usize {
        let Action::Call { name, .. } = action else { return 0 };
        if !BUILT_IN.contains(&name.as_str()) && !self.callees.contains_key(name) {
            let found = step.get("call").unwrap_or(step).accept((self.find_callee)(name));
            self.callees.extend(found.map(|callee| (name.clone(), callee)));
        }
        self.callees.get(name).map_or(0, |callee| callee.workflow.size)
    }

    /// A step that `node` calls for without spelling it out. Its `output`, if given, is claimed already.
    pub fn implied<'a>(
        &mut self,
        node: Node<'a>,
        id: &str,
        skill: &str,
        output: Option<String>,
    ) -> Option<Draft<'a>> {
        self.count(node, 1)?;
        self.skill(node, skill);
        let mut draft = self.step(node, Written::default(), skill.to_owned(), id.to_owned())?;
        draft.step.output = output.unwrap_or(draft.step.output);
        Some(draft)
    }

    fn step<'a>(
        &mut self,
        node: Node<'a>,
        written: Written<'a>,
        skill: String,
        default_id: String,
    ) -> Option<Draft<'a>> {
        let id = written.id.and_then(folder_name).unwrap_or(default_id);
        let key = format!("{}{id}", self.scope.prefix);
        self.claim_id(written.id.unwrap_or(node), &key);
        let sub_turns = written.sub_turns.map_or(Some(Vec::new()), |node| self.sub_turns(node, &id))?;
        // 0.1.0 took any name for a skill's output.
        if let Some(node) =
            written.output.filter(|_| written.action != Action::Skill || written.options.for_each.is_some())
        {
            refuse_templates(node, "give it a plain name: the items of a `for_each` are written below that");
        }
        let output = match written.output.and_then(|node| Some((node, node.text()?))) {
            Some((node, name)) => self.claim_named(node, name),
            None => self.claim_numbered(
                node,
                &match written.action {
                    Action::Skill => format!("{id}-{}.md", skill.rsplit('/').next().unwrap_or_default()),
                    Action::Shell { .. } => format!("{id}.txt"),
                    _ => format!("{id}.md"),
                },
            ),
        };
        let role = match (&written.action, written.id) {
            (Action::Skill, _) => skill,
            (_, Some(_)) => id.clone(),
            (action, None) => action.kind().to_owned(),
        };
        let step = Step {
            id: key,
            role,
            action: written.action,
            options: written.options,
            references: Vec::new(),
            inputs: Vec::new(),
            names_inputs: written.input.is_some(),
            output,
            sub_turns,
            agent: written.agent.and_then(|node| Some((node.text()?.to_owned(), node.line()))),
            access: written.access.and_then(access).unwrap_or_default(),
            web: written.web.and_then(Node::flag).unwrap_or(false),
            approve: written.approve.and_then(Node::flag).unwrap_or(false),
            line: node.line(),
        };
        Some(Draft { step, node, input: written.input, name: id, uses: written.uses })
    }

    pub fn count(&mut self, node: Node<'_>, more: usize) -> Option<()> {
        self.counted = self.counted.saturating_add(more);
        if self.counted > MAX_STEPS {
            let cause = "the workflow is past the limit of 10,000 steps, sub-turns and iterations included";
            return node.refuse(cause, "split it into smaller workflows");
        }
        Some(())
    }

    /// The name, also of a skill that is not found, or all the names that fit a pattern.
    pub fn skills_at(&mut self, node: Node<'_>) -> Option<Vec<String>> {
        let given = node.text()?;
        let mut names = vec![given.to_owned()];
        if given.contains('*') {
            names = skill::fitting(given, self.known());
        }
        if names.is_empty() {
            return node.refuse(format!("no skill fits `{given}`"), node.suggest(given, self.known()));
        }
        names.iter().for_each(|name| self.skill(node, name));
        Some(names)
    }

    pub fn skill(&mut self, node: Node<'_>, name: &str) {
        if self.skills.get(name).is_none() {
            match node.accept(self.source.skill(name, &self.skill_ref)) {
                Some(Some(skill)) => self.skills.insert(skill),
                Some(None) => {
                    node.report(format!("unknown skill `{name}`"), node.suggest(name, self.known()))
                }
                None => {}
            }
        }
    }

    fn known(&self) -> &BTreeSet<String> {
        self.skill_names.get_or_init(|| self.source.skill_names(&self.skill_ref))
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
                |n| SubTurn { output: self.claim_numbered(node, &format!("{id}-pass-{n}.md")), name: None };
            return Some((1..=count as usize).map(numbered).collect());
        }
        self.count(node, node.list().len())?;
        let named = |item: Node<'_>| {
            let output = self.claim_named(item, item.text()?);
            Some(SubTurn { name: label(&output), output })
        };
        Some(node.list().filter_map(named).collect())
    }

    pub fn claim_id(&mut self, node: Node<'_>, id: &str) {
        if let Some(line) = self.ids.insert(id.to_lowercase(), node.line()) {
            let cause = format!("the id `{id}` is used twice; the other is on line {line}");
            node.report(cause, "give each step and each phase a name of its own");
        }
    }

    fn claim_numbered(&mut self, node: Node<'_>, name: &str) -> String {
        self.claim_file(node, &self.scope.prefix.clone(), name)
    }

    fn claim_named(&mut self, node: Node<'_>, name: &str) -> String {
        let is_iteration =
            |folder: &str| folder.strip_prefix(ITERATION).is_some_and(|n| n.parse::<u32>().is_ok());
        if name.to_lowercase().split('/').any(is_iteration) {
            node.report(format!("`{name}` is where a loop keeps an iteration's files"), "use another folder");
        }
        if self.scope.keeps_names { self.claim_file(node, "", name) } else { self.claim_numbered(node, name) }
    }

    pub fn claim_file(&mut self, node: Node<'_>, folder: &str, name: &str) -> String {
        let checked =
            artifact_name::check(name).and_then(|name| artifact_name::check(&format!("{folder}{name}")));
        let Some(name) = node.accept(checked) else {
            return format!("{folder}{}", artifact_name::tidy(name));
        };
        if let Err(line) = self.files.claim(&name, node.line()) {
            node.report(
                format!("the output `{name}` collides with the output on line {line}"),
                "give each a name of its own that differs in more than letter case and is no folder of the other",
            );
        }
        name
    }
}

pub fn folder_name(node: Node<'_>) -> Option<String> {
    let id = node.text()?;
    let unfit = |c: char| c.is_control() || matches!(c, '/' | '\\');
    if id.len() > MAX_ID_BYTES || id.contains(unfit) || matches!(id, "." | "..") {
        let next = format!("use a short name such as `01a`: at most {MAX_ID_BYTES} bytes, with no slash");
        return node.refuse(format!("`{id}` cannot be a folder's name"), next);
    }
    Some(id.to_owned())
}

fn access(node: Node<'_>) -> Option<Access> {
    if node.as_text() == Some("write") {
        return node.refuse(
            "`access: write` is refused: this step lands no code",
            "use a `task` step, or `run` to try things out",
        );
    }
    node.choice(&[("none", Access::None), ("read", Access::Read), ("run", Access::Run)])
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
