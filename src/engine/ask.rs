//! Asking the operator. Only a recorded answer settles a question.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use super::context::Context;
use super::halt::{Flow, Halt};
use crate::store::event::{Answer, Event, FileHash, Question, QuestionKind, STOP};

#[derive(Clone, Debug, Default)]
pub struct Ask {
    pub key: String,
    pub kind: QuestionKind,
    pub reason: String,
    /// Markdown. The first line is the headline.
    pub text: String,
    pub choices: &'static [&'static str],
    /// What a `select` chooses among.
    pub options: Vec<String>,
    /// The artifacts that the operator decides on.
    pub evidence: Vec<String>,
}

impl Context {
    /// Waits for the answer, while work that does not depend on it goes on. `stop` ends the run.
    pub async fn ask(&self, ask: Ask) -> Flow<Answer> {
        let mut evidence = Vec::new();
        if self.view().question_for(&ask.key).is_none() {
            for name in &ask.evidence {
                evidence.push(self.intact(name).await?);
            }
        }
        self.ask_about(ask, evidence).await
    }

    /// Asks, but does not wait: gives the answer only if it is there. That depends on timing, so a flow that
    /// does anything but wait on `None` must record so.
    pub async fn peek(&self, ask: Ask) -> Flow<Option<Answer>> {
        let key = ask.key.clone();
        let is_asked = || self.view().question_for(&key).is_some();
        let mut asking = pin!(self.ask(ask));
        // Until the question stands, an edit of its evidence may have to be settled.
        poll_fn(|waker| match asking.as_mut().poll(waker) {
            Poll::Pending if is_asked() => Poll::Ready(Ok(None)),
            asked => asked.map_ok(Some),
        })
        .await
    }

    /// Whether the question no longer waits for the operator.
    pub fn is_answered(&self, key: &str) -> bool {
        self.view().question_for(key).is_none_or(|asked| !asked.is_open())
    }

    /// Waits until one of the questions `keys` is answered.
    pub async fn until_answered(&self, keys: &[impl AsRef<str>]) {
        self.until_commanded(|| keys.iter().any(|key| self.is_answered(key.as_ref())).then_some(())).await;
    }

    /// Like `ask`, but gives `None`, and withdraws the question, if it `is_moot` before it is answered.
    pub async fn ask_unless(&self, ask: Ask, is_moot: impl Fn() -> bool) -> Flow<Option<Answer>> {
        let (key, moot_key) = (ask.key.clone(), format!("{}/moot", ask.key));
        let is_answered = || self.view().question_for(&key).is_some_and(|asked| asked.answer.is_some());
        if !self.view().actions.contains_key(&moot_key) {
            tokio::select! {
                biased;
                () = self.until_commanded(|| (!is_answered() && is_moot()).then_some(())) => {}
                answer = self.ask(ask) => return answer.map(Some),
            }
        }
        self.withdraw(&key)?;
        self.action(&moot_key, async || Ok(())).await.map(|()| None)
    }

    pub fn withdraw(&self, key: &str) -> Flow {
        let standing = self.view().question_for(key).map(|asked| asked.question.id.clone());
        standing.map_or(Ok(()), |question| self.record(Event::Withdrawn { question }))
    }

    /// Withdraws the open questions whose keys start with `prefix`.
    pub fn withdraw_all(&self, prefix: &str) -> Flow {
        self.open_keys(prefix).iter().try_for_each(|key| self.withdraw(key))
    }

    pub(super) fn open_keys(&self, prefix: &str) -> Vec<String> {
        let view = self.view();
        let keys = view.open_questions().map(|asked| &asked.question.key);
        keys.filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    pub(super) async fn ask_about(&self, ask: Ask, evidence: Vec<FileHash>) -> Flow<Answer> {
        let Ask { key, kind, reason, text, choices, options, .. } = ask;
        if self.view().question_for(&key).is_none() {
            let id = format!("q{}", self.view().questions_asked + 1);
            let choices = choices.iter().map(|&choice| choice.to_owned()).collect();
            self.record(Event::Asked(Question {
                id,
                key: key.clone(),
                kind,
                reason,
                text,
                choices,
                options,
                evidence,
            }))?;
        }
        let answer = self.until_commanded(|| self.view().question_for(&key)?.answer.clone()).await;
        if answer.choice == STOP { Err(Halt::by_operator()) } else { Ok(answer) }
    }

    /// Records an answer from a command file, if its question is open and the evidence still stands.
    pub(super) async fn take_answer(&self, answer: Answer) -> Flow {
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
