//! The buttons that are out, kept in the run's folder so that they outlive a runner.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::problem::{Problem, Result};
use crate::store::artifacts::{replace_file, sha256};
use crate::store::folder::RunFolder;

pub struct Buttons {
    file: PathBuf,
    /// By the question's id.
    pub questions: BTreeMap<String, Published>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Published {
    /// The choices by the hash of their token, so that reading the file gives nobody a token.
    choices: BTreeMap<String, String>,
    /// The ids of its messages.
    pub messages: Vec<String>,
    /// The server has taken them all.
    pub is_sent: bool,
}

impl Buttons {
    pub fn of(run: &RunFolder) -> Self {
        let file = run.internal().join("phone.json");
        let questions = fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self { file, questions: questions.unwrap_or_default() }
    }

    /// Gives the token of a new button, which counts once this is saved.
    pub fn add(&mut self, question: &str, choice: &str) -> Result<String> {
        let token = random_token()?;
        self.questions
            .entry(question.to_owned())
            .or_default()
            .choices
            .insert(sha256(token.as_bytes()), choice.to_owned());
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
