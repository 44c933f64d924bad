//! A JSON Schema of the user's, which a step's reply must fit.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use serde_json::Value;

use super::yaml::Node;
use crate::text::one_line;

const NAME: &str = "urn:schema";
/// The keywords that hold a schema or a list of them, those that hold them by name, and all others.
const NESTING: &str = "items prefixItems additionalItems unevaluatedItems contains additionalProperties \
    unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema";
const NAMING: &str = "properties patternProperties dependentSchemas $defs definitions";
const PLAIN: &str = "type enum const required format pattern minimum maximum exclusiveMinimum exclusiveMaximum \
    multipleOf minLength maxLength minItems maxItems uniqueItems minContains maxContains minProperties maxProperties \
    dependentRequired dependencies title description default examples deprecated readOnly writeOnly contentEncoding \
    contentMediaType id discriminator example";

pub struct JsonSchema {
    pub written: Value,
    compiled: Schemas,
    root: SchemaIndex,
}

impl JsonSchema {
    pub fn read(node: Node<'_>) -> Option<Self> {
        node.entries()?;
        refuse_unknown_keywords(node);
        Self::new(node.json())
            .map_err(|cause| node.report(format!("`schema` is no JSON Schema: {cause}"), "correct it"))
            .ok()
    }

    pub fn new(written: Value) -> Result<Self, String> {
        let (mut compiler, mut compiled) = (Compiler::new(), Schemas::new());
        // With no scheme to load from, a `$ref` reaches neither a file nor a server.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let cause = |error| without_heading(&format!("{error:#}"));
        compiler.add_resource(NAME, written.clone()).map_err(cause)?;
        let root = compiler.compile(NAME, &mut compiled).map_err(cause)?;
        Ok(Self { written, compiled, root })
    }

    /// Those of an object, unless it may have any.
    pub fn fields(&self) -> Option<Vec<&String>> {
        let is_open = ["patternProperties", "allOf", "anyOf", "oneOf", "$ref"]
            .iter()
            .any(|key| self.written.get(key).is_some())
            || self.written.get("additionalProperties").is_some_and(|more| *more != false);
        Some(self.written["properties"].as_object().filter(|_| !is_open)?.keys().collect())
    }

    pub fn check(&self, value: &Value) -> Result<(), String> {
        self.compiled.validate(value, self.root).map_err(|error| without_heading(&error.to_string()))
    }
}

/// JSON Schema ignores them, so a misspelt one would check nothing.
fn refuse_unknown_keywords(schema: Node<'_>) {
    for entry in schema.list().flat_map(Node::inner) {
        let (key, known) =
            (entry.key(), || [PLAIN, NAMING, NESTING].into_iter().flat_map(str::split_whitespace));
        if NESTING.split_whitespace().any(|word| word == key) {
            refuse_unknown_keywords(entry);
        } else if NAMING.split_whitespace().any(|word| word == key) {
            entry.inner().into_iter().for_each(refuse_unknown_keywords);
        } else if !known().any(|word| word == key) && !key.starts_with('$') && !key.starts_with("x-") {
            let next = format!("a field goes under `properties`; or {}", entry.suggest(key, known()));
            entry.report(format!("JSON Schema has no keyword `{key}`"), next);
        }
    }
}

/// The library's first line only names the schema, where others follow.
fn without_heading(message: &str) -> String {
    one_line(message.split_once('\n').map_or(message, |(_, rest)| rest).trim_start_matches(['-', ' ']), 400)
}

impl std::fmt::Debug for JsonSchema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.written.fmt(f)
    }
}

impl PartialEq for JsonSchema {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

/// The value that is the whole of `text`, bare or in a code fence.
pub fn whole_value(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text.trim().trim_matches('`').trim_start_matches("json"))
}
