//! The buttons that are out, kept in the run's folder so that they outlive a runner.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::problem::{Problem, Result};
use crate::settings::Phone;
use crate::store::artifacts::{replace_file, sha256};
use crate::store::folder::RunFolder;

pub struct Buttons {
    file: PathBuf,
    /// The hash of its address.
    topic: String,
    /// By the question's id.
    pub questions: BTreeMap<String, Published>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Published {
    #[serde(default)]
    topic: String,
    /// The choices by the hash of their token, so that reading the file gives nobody a token.
    choices: BTreeMap<String, String>,
    /// The ids of its messages.
    pub messages: Vec<String>,
    /// The server has taken them all.
    pub is_sent: bool,
}

impl Buttons {
    /// Those on another topic count no longer, since that may have been given up for having leaked.
    pub fn of(run: &RunFolder, Phone { server, topic, .. }: &Phone) -> Self {
        let (file, topic) =
            (run.internal().join("phone.json"), sha256(format!("{server}/{topic}").as_bytes()));
        let mut questions: BTreeMap<String, Published> =
            fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        questions.retain(|_, published| published.topic == topic);
        Self { file, topic, questions }
    }

    pub fn entry(&mut self, question: &str) -> &mut Published {
        let new = || Published { topic: self.topic.clone(), ..Published::default() };
        self.questions.entry(question.to_owned()).or_insert_with(new)
    }

    /// Gives the token of a new button, which counts once this is saved.
    pub fn add(&mut self, question: &str, choice: &str) -> Result<String> {
        let token = random_token()?;
        self.entry(question).choices.insert(sha256(token.as_bytes()), choice.to_owned());
        Ok(token)
    }

    /// The question and the choice that `token` stands for.
    pub fn find(&self, token: &str) -> Option<(String, String)> {
        let hash = sha256(token.as_bytes());
        self.questions
            .iter()
            .find_map(|(id, published)| Some((id.clone(), published.choices.get(&hash)?.clone())))
    }

    pub fn void(&mut self, question: &str) -> Result<()> {
        self.questions.get_mut(question).into_iter().for_each(|published| published.choices.clear());
        self.save()
    }

    pub fn are_out(&self) -> bool {
        self.questions.values().any(|published| !published.choices.is_empty())
    }

    pub fn save(&self) -> Result<()> {
        replace_file(&self.file, serde_json::json!(self.questions).to_string().as_bytes())
    }
}

pub fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Problem::new(format!("there is no randomness: {error}"), "check /dev/urandom"))?;
    Ok(hex::encode(bytes))
}
