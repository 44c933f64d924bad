//! Asking the operator. Only a recorded answer settles a question.

use super::context::RunContext;
use super::interrupt::Interrupt;
use super::scope::Scope;
use crate::store::event::{Answer, Event, FileHash, Question, QuestionKind, STOP};
use crate::store::view::is_under;

#[derive(Clone, Debug, Default)]
pub struct Ask<'a> {
    pub key: String,
    pub kind: QuestionKind,
    pub reason: String,
    /// Markdown. The first line is the headline.
    pub text: String,
    pub choices: &'a [&'a str],
    /// What a `select` chooses among.
    pub options: Vec<String>,
    /// The artifacts that the operator decides on.
    pub evidence: Vec<String>,
}

/// For a workflow that does not simply wait for its answer.
pub struct Questions<'a>(&'a Scope);

impl Scope {
    /// Waits for the answer, while work that does not depend on it goes on. `stop` ends the run.
    pub async fn ask(&self, ask: Ask<'_>) -> Result<Answer, Interrupt> {
        let key = self.pose(ask).await?;
        self.run.until_answer(&key).await
    }

    pub fn questions(&self) -> Questions<'_> {
        Questions(self)
    }

    /// Puts the question, unless it stands already, and gives its full key.
    async fn pose(&self, ask: Ask<'_>) -> Result<String, Interrupt> {
        let key = self.full_name(&ask.key);
        if self.run.view().question_for(&key).is_none() {
            let mut evidence = Vec::new();
            for name in &ask.evidence {
                evidence.push(self.edits().intact(name).await?);
            }
            self.run.pose(Ask { key: key.clone(), ..ask }, evidence)?;
        }
        Ok(key)
    }
}

impl Questions<'_> {
    /// Asks, but does not wait: gives the answer only if it is there. That depends on timing, so a workflow that
    /// does anything but wait on `None` must record so.
    pub async fn peek(&self, ask: Ask<'_>) -> Result<Option<Answer>, Interrupt> {
        self.0.run.answer(&self.0.pose(ask).await?).transpose()
    }

    /// Whether the question no longer waits for the operator. An instruction to its part overtakes it.
    pub fn is_answered(&self, key: &str) -> bool {
        let (view, key) = (self.0.run.view(), self.0.full_name(key));
        view.question_for(&key).is_none_or(|asked| !asked.is_open())
            || view.instructions.keys().any(|to| is_under(&key, to))
    }

    /// Waits until one of the questions `keys` is answered.
    pub async fn until_answered(&self, keys: &[impl AsRef<str>]) {
        self.0
            .run
            .until_commanded(|| keys.iter().any(|key| self.is_answered(key.as_ref())).then_some(()))
            .await;
    }

    /// Like `ask`, but gives `None`, and withdraws the question, if it `is_moot` before it is answered.
    pub async fn ask_unless(
        &self,
        ask: Ask<'_>,
        is_moot: impl Fn() -> bool,
    ) -> Result<Option<Answer>, Interrupt> {
        let (run, key, moot_key) = (&self.0.run, ask.key.clone(), format!("{}/moot", ask.key));
        let full_key = self.0.full_name(&key);
        let decided = || run.answer(&full_key).map(Some).or_else(|| is_moot().then_some(None));
        if !self.0.recorded().has_effect(&moot_key) {
            if decided().is_none() {
                self.0.pose(ask).await?;
            }
            if let Some(answer) = run.until_commanded(decided).await {
                return answer.map(Some);
            }
        }
        self.withdraw(&key)?;
        self.0.effect(&moot_key, async || Ok(())).await.map(|()| None)
    }

    pub fn withdraw(&self, key: &str) -> Result<(), Interrupt> {
        self.0.run.withdraw(&self.0.full_name(key))
    }

    /// Withdraws all that are open in this scope.
    pub fn withdraw_all(&self) -> Result<(), Interrupt> {
        self.0.run.withdraw_all(&self.0.prefix)
    }
}

impl RunContext {
    fn withdraw(&self, key: &str) -> Result<(), Interrupt> {
        let standing = self.view().question_for(key).map(|asked| asked.question.id.clone());
        standing.map_or(Ok(()), |question| self.record(Event::Withdrawn { question }))
    }

    /// Withdraws the open questions whose keys start with `prefix`.
    pub(super) fn withdraw_all(&self, prefix: &str) -> Result<(), Interrupt> {
        self.open_keys(prefix).iter().try_for_each(|key| self.withdraw(key))
    }

    pub(super) fn open_keys(&self, prefix: &str) -> Vec<String> {
        let view = self.view();
        let keys = view.open_questions().map(|asked| &asked.question.key);
        keys.filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    /// For the engine's own questions.
    pub(super) async fn ask(&self, ask: Ask<'_>, evidence: Vec<FileHash>) -> Result<Answer, Interrupt> {
        let key = ask.key.clone();
        self.pose(ask, evidence)?;
        self.until_answer(&key).await
    }

    fn pose(&self, ask: Ask<'_>, evidence: Vec<FileHash>) -> Result<(), Interrupt> {
        let Ask { key, kind, reason, text, choices, options, .. } = ask;
        if self.view().question_for(&key).is_some() {
            return Ok(());
        }
        let id = format!("q{}", self.view().questions_asked + 1);
        let choices = choices.iter().map(|&choice| choice.to_owned()).collect();
        self.record(Event::Asked(Question { id, key, kind, reason, text, choices, options, evidence }))
    }

    async fn until_answer(&self, key: &str) -> Result<Answer, Interrupt> {
        self.until_commanded(|| self.answer(key)).await
    }

    fn answer(&self, key: &str) -> Option<Result<Answer, Interrupt>> {
        let answer = self.view().question_for(key)?.answer.clone()?;
        Some(if answer.choice == STOP { Err(Interrupt::by_operator()) } else { Ok(answer) })
    }

    /// Records an answer from a command file, if its question is open and the evidence still stands.
    pub(super) async fn take_answer(&self, answer: Answer) -> Result<(), Interrupt> {
        let asked = self.view().questions.get(&answer.question).filter(|asked| asked.is_open()).cloned();
        let Some(question) = asked.map(|asked| asked.question).filter(|q| q.choices.contains(&answer.choice))
        else {
            return Ok(());
        };
        match self.changed_among(question.evidence).await.first() {
            None => self.record(Event::Answered(answer)),
            Some((changed, _)) => {
                self.edited.set(true);
                self.notice(format!(
                    "The answer to {} was refused: {} has changed since.",
                    question.id, changed.name
                ))
            }
        }
    }
}
