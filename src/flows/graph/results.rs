//! What the steps of a workflow have come to: the files that later steps read, and the values of their expressions.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use indexmap::IndexSet;
use minijinja::value::Serde;

use super::Run;
use crate::engine::{Interrupt, Scope};
use crate::formats::json_schema::whole_value;
use crate::formats::workflow::expression::{Value, unavailable};
use crate::formats::workflow::{INPUT, Reference, Step};

/// By the name that the workflow gives each file. One that simply is that file has no entry.
#[derive(Default)]
pub struct Results(RefCell<HashMap<String, Rc<Ended>>>);

#[derive(Clone, Default)]
pub struct Ended {
    /// None if the step was skipped.
    pub file: Option<String>,
    /// In place of the file's text read as JSON.
    pub value: Option<serde_json::Value>,
    pub exit: Option<i32>,
    /// Of a `for_each`.
    pub items: Option<Vec<(Value, Ended)>>,
    /// What a skipped step would have read. Its dependants read that instead.
    pub passed_on: Reading,
}

/// Artifacts that a step rests on.
#[derive(Clone, Default)]
pub struct Reading {
    pub inputs: Vec<String>,
    /// Those that only expressions have read.
    pub sources: Vec<String>,
}

/// All but `item`.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<&'static str, Value>);

impl Ended {
    pub fn with(file: &str) -> Self {
        Self { file: Some(file.to_owned()), ..Self::default() }
    }

    async fn fields(&self, scope: &Scope, name: &str) -> Result<BTreeMap<&'static str, Value>, Interrupt> {
        let text = match &self.file {
            Some(file) => scope.read(file).await?,
            None => String::new(),
        };
        let mut each = Vec::new();
        for (item, ended) in self.items.iter().flatten() {
            each.push(Box::pin(ended.fields(scope, name)).await?);
            each.last_mut().map(|fields| fields.insert("item", item.clone()));
        }
        let json = match &self.value {
            _ if self.items.is_some() => each.iter().map(|fields| fields["json"].clone()).collect(),
            Some(value) => Serde(value).into(),
            None if self.file.is_none() => ().into(),
            None => whole_value(&text).map_or_else(
                |error| {
                    let hint =
                        if self.exit.is_none() { " (a `schema` makes an agent reply with JSON)" } else { "" };
                    unavailable(format!("the output of `{name}` is not JSON: {error}{hint}"))
                },
                |value| Serde(value).into(),
            ),
        };
        let lines = match self.items {
            Some(_) => each.iter().flat_map(|fields| fields["lines"].try_iter()).flatten().collect(),
            None => text.lines().filter(|line| !line.trim().is_empty()).map(Value::from).collect(),
        };
        let choice = self.value.as_ref().and_then(|value| value["choice"].as_str());
        Ok(BTreeMap::from([
            ("text", text.trim_end_matches('\n').into()),
            ("lines", lines),
            ("json", json),
            ("exit", self.exit.into()),
            ("choice", choice.into()),
            ("skipped", self.file.is_none().into()),
            ("each", each.into_iter().map(Value::from).collect()),
        ]))
    }
}

impl Results {
    /// `ran` is `step`, or a part that stands for it.
    pub fn record(&self, step: &Step, ran: &Step, ended: Ended) {
        if step.is_plain() && step.output == ran.output {
            return;
        }
        let has_sub_turns = ended.file.is_some() && ended.items.is_none();
        for (named, written) in step.sub_turns.iter().zip(&ran.sub_turns) {
            self.set(
                &named.output,
                if has_sub_turns { Ended::with(&written.output) } else { Ended::default() },
            );
        }
        self.set(&step.output, ended);
    }

    pub fn set(&self, name: &str, ended: Ended) {
        self.0.borrow_mut().insert(name.to_owned(), Rc::new(ended));
    }

    pub fn get(&self, name: &str) -> Rc<Ended> {
        self.0.borrow().get(name).cloned().unwrap_or_else(|| Rc::new(Ended::with(name)))
    }

    /// The artifacts that stand for `names`.
    pub fn reading<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Reading {
        let (mut inputs, mut sources) = (IndexSet::new(), Vec::new());
        for ended in names.into_iter().map(|name| self.get(name)) {
            inputs.extend(ended.file.iter().chain(&ended.passed_on.inputs).cloned());
            sources.extend_from_slice(&ended.passed_on.sources);
        }
        Reading { inputs: inputs.into_iter().collect(), sources }
    }

    /// The one artifact that stands for `name`: of a skipped step, the last that it would have read.
    pub fn file(&self, name: &String) -> String {
        self.reading([name]).inputs.pop().unwrap_or(INPUT.to_owned())
    }
}

impl Variables {
    /// Also gives the artifacts that they were read from.
    pub async fn of(
        run: Run<'_>,
        references: &[Reference],
        round: u32,
    ) -> Result<(Self, Vec<String>), Interrupt> {
        let (mut steps, mut sources) = (BTreeMap::new(), vec![INPUT.to_owned()]);
        for Reference { name, output, looks_back } in references {
            let is_known = !looks_back || run.results.0.borrow().contains_key(output);
            let ended = if is_known { run.results.get(output) } else { Rc::default() };
            sources.extend(ended.file.iter().chain(&ended.passed_on.sources).cloned());
            steps.insert(name.clone(), Value::from(ended.fields(run.scope, name).await?));
        }
        let skills: BTreeMap<String, Value> = run
            .workflow
            .skills
            .iter()
            .map(|skill| (skill.name.clone(), skill.text.as_str().into()))
            .collect();
        let input = run.scope.read(INPUT).await?.trim_end_matches('\n').into();
        let all =
            [("steps", steps.into()), ("input", input), ("round", round.into()), ("skills", skills.into())];
        Ok((Self(all.into()), sources))
    }

    pub fn with(&self, item: Option<&Value>) -> Value {
        let mut all = self.0.clone();
        all.extend(item.map(|item| ("item", item.clone())));
        all.into()
    }
}
