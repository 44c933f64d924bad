//! One runner's dealings with the server: publishing and withdrawing, listening for buttons, and trying again.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;
use tokio::time::sleep;

use super::buttons::Buttons;
use super::ntfy::{Message, Ntfy};
use super::{open_questions, question};
use crate::agents::Secrets;
use crate::problem::{ProblemKind, Problems, Result};
use crate::service::brief::{BriefReader, Topic};
use crate::settings;
use crate::store::alert::{Alert, AlertKind};
use crate::store::artifacts::sha256;
use crate::store::commands;
use crate::store::event::{Command, Question};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::view::View;
use crate::text::one_line;

const MOST_BUTTONS: usize = 3;
/// Through an outage, only so many of the latest failures wait.
const MOST_ALERTS: usize = 10;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// For the last messages as a runner leaves, and for the answers that one looks for before it would leave again.
pub const BRIEF_WAIT: Duration = Duration::from_secs(3);
const TROUBLE: &str = "The phone may be out of date";

pub enum News {
    Questions(Vec<Question>),
    Alert(Alert),
    RunnerLeaves,
}

pub struct Session {
    ntfy: Ntfy,
    run: RunFolder,
    /// Of every message.
    title: String,
    open: RefCell<Vec<Question>>,
    alerts: RefCell<VecDeque<Alert>>,
    buttons: RefCell<Buttons>,
    /// The messages of each question that are still to be sent, so that a retry makes no new tokens.
    unsent: RefCell<HashMap<String, VecDeque<Message>>>,
    /// Fires when one of the above has changed.
    changed: watch::Sender<()>,
    has_complained: Cell<bool>,
}

impl Session {
    pub fn new(settings: &settings::Phone, run: &RunFolder, title: String, view: &View) -> Result<Self> {
        Ok(Self {
            ntfy: Ntfy::new(settings)?,
            run: run.clone(),
            title,
            open: open_questions(view).into(),
            alerts: Default::default(),
            buttons: Buttons::of(run, settings).into(),
            unsent: Default::default(),
            changed: watch::Sender::new(()),
            has_complained: view.notices.iter().any(|notice| notice.starts_with(TROUBLE)).into(),
        })
    }

    pub fn has_buttons_out(&self) -> bool {
        self.buttons.borrow().are_out()
    }

    pub async fn serve(&self, mut heard: UnboundedReceiver<News>) -> Result<()> {
        let (leaves, has_left) = watch::channel(false);
        let hear = async {
            while let Some(news) = heard.recv().await {
                match news {
                    News::Questions(open) => *self.open.borrow_mut() = open,
                    News::Alert(alert) => {
                        let mut alerts = self.alerts.borrow_mut();
                        alerts.truncate(MOST_ALERTS - 1);
                        alerts.push_front(alert);
                    }
                    News::RunnerLeaves => break,
                }
                self.changed.send_replace(());
            }
            leaves.send_replace(true);
            sleep(BRIEF_WAIT).await;
            self.complain(&self.ntfy.problem("does not answer").into());
        };
        tokio::select! {
            () = hear => {}
            () = self.keep_publishing(has_left) => {}
            () = self.keep_listening() => {}
        }
        Ok(())
    }

    async fn keep_publishing(&self, mut has_left: watch::Receiver<bool>) {
        let (mut changed, mut pause) = (self.changed.subscribe(), FIRST_PAUSE);
        loop {
            let is_last = *has_left.borrow_and_update();
            let published = self.publish().await;
            if is_last {
                return published.unwrap_or_else(|problems| self.complain(&problems));
            }
            let next_try = async {
                let Err(problems) = published else {
                    pause = FIRST_PAUSE;
                    return drop(changed.changed().await);
                };
                self.complain(&problems);
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            };
            tokio::select! {
                () = next_try => {}
                _ = has_left.changed() => {}
            }
        }
    }

    /// Withdrawals come last, since a server before ntfy 2.16 refuses them.
    async fn publish(&self) -> Result<()> {
        let open = self.open.borrow().clone();
        for question in &open {
            self.publish_question(question).await?;
        }
        let oldest = || self.alerts.borrow_mut().pop_back();
        while let Some(alert) = oldest() {
            let sent = self.ntfy.publish(&self.message_for(&alert)).await;
            sent.inspect_err(|_| self.alerts.borrow_mut().push_back(alert))?;
        }
        let known: Vec<String> = self.buttons.borrow().questions.keys().cloned().collect();
        let closed: Vec<String> =
            known.into_iter().filter(|id| open.iter().all(|question| question.id != *id)).collect();
        for id in &closed {
            self.buttons.borrow_mut().void(id)?;
            self.unsent.borrow_mut().remove(id);
        }
        for id in &closed {
            let messages = self.buttons.borrow().questions[id].messages.clone();
            for message in messages {
                self.ntfy.delete(&message).await?;
            }
            self.buttons.borrow_mut().questions.remove(id);
            self.buttons.borrow().save()?;
        }
        Ok(())
    }

    async fn publish_question(&self, question: &Question) -> Result<()> {
        let id = &question.id;
        if self.buttons.borrow().questions.get(id).is_some_and(|published| published.is_sent) {
            return Ok(());
        }
        let prepared = self.unsent.borrow_mut().remove(id);
        let mut messages = prepared.map_or_else(|| self.messages_for(question), Ok)?;
        while let Some(message) = messages.front() {
            if let Err(problems) = self.ntfy.publish(message).await {
                self.unsent.borrow_mut().insert(id.clone(), messages);
                return Err(problems);
            }
            messages.pop_front();
        }
        self.buttons.borrow_mut().entry(id).is_sent = true;
        self.buttons.borrow().save()
    }

    /// Their buttons are saved first, so that one which arrives before a crash still works.
    fn messages_for(&self, question: &Question) -> Result<VecDeque<Message>> {
        let shown = question::show(&self.run, question, self.ntfy.settings.evidence);
        let (mut buttons, mut messages) = (self.buttons.borrow_mut(), VecDeque::new());
        let run = sha256(self.run.path().as_os_str().as_encoded_bytes());
        for (index, choices) in
            shown.choices.chunks(MOST_BUTTONS).chain(shown.choices.is_empty().then_some(&[][..])).enumerate()
        {
            let button = |choice: &String| Ok((choice.clone(), buttons.add(&question.id, choice)?));
            // The phone shows the newest on top, so the first goes last.
            messages.push_front(Message {
                title: self.title.clone(),
                text: if index == 0 {
                    shown.text.clone()
                } else {
                    format!("More choices for: {}", one_line(&shown.text, 80))
                },
                id: Some(format!("{run:.16}-{}-{index}", question.id)),
                is_urgent: index == 0,
                buttons: choices.iter().map(button).collect::<Result<_>>()?,
            });
        }
        buttons.entry(&question.id).messages =
            messages.iter().flat_map(|message| message.id.clone()).collect();
        buttons.save()?;
        self.changed.send_replace(());
        Ok(messages)
    }

    fn message_for(&self, alert: &Alert) -> Message {
        let headline = if self.ntfy.settings.evidence { &alert.text } else { &alert.headline };
        let mut lines = vec![if alert.event == AlertKind::Failure {
            format!("A failure: {headline}")
        } else {
            headline.to_owned()
        }];
        if let Some(Ok(brief)) =
            (alert.event == AlertKind::End).then(|| BriefReader::of(self.run.clone()).read())
        {
            let counted = brief
                .sections
                .iter()
                .filter(|section| matches!(section.topic, Topic::Landed | Topic::Failed));
            lines.extend([brief.summary.clone()].into_iter().chain(counted.map(|section| section.heading())));
        }
        Message {
            title: self.title.clone(),
            text: Secrets::known().hide(&lines.join("\n")),
            ..Message::default()
        }
    }

    /// Holds a connection only while a button is out.
    async fn keep_listening(&self) {
        let (mut changed, mut pause) = (self.changed.subscribe(), FIRST_PAUSE);
        loop {
            let _ = changed.wait_for(|()| self.has_buttons_out()).await;
            let began = tokio::time::Instant::now();
            let ended = tokio::select! {
                ended = self.take_replies(true) => ended,
                _ = changed.wait_for(|()| !self.has_buttons_out()) => continue,
            };
            // A connection that breaks after a while is usual, and the next one replays what was missed.
            if began.elapsed() > LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            } else if let Err(problems) = ended {
                self.complain(&problems);
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    pub async fn take_replies(&self, stays: bool) -> Result<()> {
        let mut replies = self.ntfy.replies(stays).await?;
        while let Some(text) = replies.next().await? {
            let Some((id, choice)) = self.buttons.borrow().find(text.trim()) else { continue };
            let answered = commands::answer_via(
                &mut Run::unread(self.run.clone()),
                &id,
                &choice,
                None,
                Some("phone".to_owned()),
            );
            // One that came too late, or after its evidence had changed, counts for nothing.
            let is_late = |problems: &Problems| {
                matches!(problems.0[0].kind, ProblemKind::Conflict | ProblemKind::NotFound)
            };
            answered.or_else(|problems| if is_late(&problems) { Ok(()) } else { Err(problems) })?;
            self.buttons.borrow_mut().void(&id)?;
            self.changed.send_replace(());
        }
        Ok(())
    }

    fn complain(&self, problems: &Problems) {
        if !self.has_complained.replace(true) {
            let (cause, next) = (problems.0[0].headline(), &problems.0[0].next);
            let _ = commands::send(
                &self.run,
                &Command::Notice {
                    text: format!("{TROUBLE}: {cause}. A runner keeps trying while it lives; {next}."),
                },
            );
        }
    }
}
