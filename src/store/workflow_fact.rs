//! Facts whose types belong to one workflow. The store keeps them as JSON, and decodes each at most once.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fact::Fact;
use super::view::View;

/// A stored type: add defaulted fields, and never rename or remove one.
pub trait WorkflowFact: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Its `kind` in the log.
    const KIND: &str;
}

#[derive(Clone, Debug)]
pub struct Encoded {
    kind: Box<str>,
    json: Arc<str>,
    decoded: OnceLock<Option<Arc<dyn Any + Send + Sync>>>,
}

impl Encoded {
    pub(super) fn new(kind: &str, json: &Value) -> Self {
        Self { kind: kind.into(), json: json.to_string().into(), decoded: OnceLock::new() }
    }

    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

impl PartialEq for Encoded {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl<T: WorkflowFact> From<T> for Fact {
    fn from(fields: T) -> Self {
        #[derive(Serialize)]
        struct Tagged<T> {
            kind: &'static str,
            #[serde(flatten)]
            fields: T,
        }
        Self::Workflow(Encoded::new(T::KIND, &json!(Tagged { kind: T::KIND, fields })))
    }
}

impl Fact {
    pub fn get<T: WorkflowFact>(&self) -> Option<&T> {
        match self {
            Self::Workflow(Encoded { kind, json, decoded }) if **kind == *T::KIND => {
                let decode = || Some(Arc::new(serde_json::from_str::<T>(json).ok()?) as _);
                decoded.get_or_init(decode).as_ref()?.downcast_ref()
            }
            _ => None,
        }
    }
}

impl View {
    /// In the order in which their keys were first told.
    pub fn facts_of<T: WorkflowFact>(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.facts.values().filter_map(Fact::get)
    }
}
