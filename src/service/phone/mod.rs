//! Questions on a phone. A thread beside the runner keeps the topic in step with the open questions, and gives the
//! answers as any front end does. The runner waits for it only for a moment as it leaves.

mod buttons;
mod ntfy;
mod question;
mod session;

use std::thread::{self, JoinHandle};

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use self::buttons::random_token;
use self::ntfy::{Message, Ntfy};
use self::session::{BRIEF_WAIT, News, Session};
use super::{Project, block_on};
use crate::problem::{Problem, Problems, Result, refuse};
use crate::settings::{self, PROJECT_FILE};
use crate::store::alert::{Alert, AlertKind};
use crate::store::event::{Event, Question, Record};
use crate::store::folder::RunFolder;
use crate::store::view::View;
use crate::text::one_line;

pub struct Phone {
    news: UnboundedSender<News>,
    thread: JoinHandle<()>,
}

impl Phone {
    /// A runner that `leaves` when only questions remain first takes the answers that were given while none lived.
    pub fn start(
        project: &Project,
        settings: &settings::Phone,
        run: &RunFolder,
        view: &View,
        leaves: bool,
    ) -> Result<Self> {
        let name = project.root().file_name().unwrap_or_default().display();
        let session = Session::new(settings, run, one_line(&format!("{name}: {}", view.title), 80), view)?;
        if leaves && session.has_buttons_out() {
            let _ =
                block_on(async { timeout(BRIEF_WAIT, session.take_replies(false)).await.unwrap_or(Ok(())) });
        }
        let (news, heard) = unbounded_channel();
        Ok(Self { news, thread: thread::spawn(move || drop(block_on(session.serve(heard)))) })
    }

    /// For the runner to call with each new record.
    pub fn observer(&self) -> impl Fn(&Record, &View) + use<> {
        let news = self.news.clone();
        move |record, view| {
            let alert = Alert::of(record, view).filter(|alert| alert.event != AlertKind::Question);
            let concerns_questions = matches!(
                record.event,
                Event::Asked(_)
                    | Event::Answered(_)
                    | Event::Withdrawn { .. }
                    | Event::Invalidated { .. }
                    | Event::Opened { .. }
                    | Event::Closed { .. }
            );
            let questions = concerns_questions.then(|| News::Questions(open_questions(view)));
            questions.into_iter().chain(alert.map(News::Alert)).for_each(|item| drop(news.send(item)));
        }
    }

    pub fn finish(self) {
        let _ = self.news.send(News::RunnerLeaves);
        let _ = self.thread.join();
    }
}

fn open_questions(view: &View) -> Vec<Question> {
    view.open_questions().filter(|_| !view.was_stopped()).map(|asked| asked.question.clone()).collect()
}

impl Project {
    /// If the topic is written where agents can read it.
    pub fn phone_warning(&self) -> Option<String> {
        let file = self.loaded.file_of("phone").filter(|_| self.loaded.settings.phone.is_some())?;
        (file == self.root().join(PROJECT_FILE)).then(|| {
            format!("Agents can read the phone's topic in {PROJECT_FILE}, and so answer in your place. Move `phone` to your own config.yaml.")
        })
    }

    /// Sends a message, then does what a button does and sees that a runner would hear of it.
    pub fn test_phone(&self) -> Result<()> {
        self.operator_only("write to the phone")?;
        let Some(settings) = &self.loaded.settings.phone else {
            if let Some(file) = self.loaded.file_of("phone") {
                return Err(Problem::new("the phone is turned off", "take `phone: off` out")
                    .in_file(file)
                    .into());
            }
            return refuse(
                "no phone is set up",
                "put `phone: { ntfy: https://ntfy.sh/TOPIC }` in your config.yaml",
            );
        };
        let (ntfy, token) = (Ntfy::new(settings)?, random_token()?);
        let text = "This is a test. Questions, failures and the end of each run arrive here.".to_owned();
        block_on(async {
            ntfy.publish(&Message { title: "watchdeck".to_owned(), text, ..Message::default() }).await?;
            let mut replies = ntfy.replies(true).await?;
            ntfy.press(&token).await?;
            let heard = async {
                while let Some(reply) = replies.next().await? {
                    if reply == token {
                        return Ok(true);
                    }
                }
                Ok::<_, Problems>(false)
            };
            match timeout(BRIEF_WAIT * 3, heard).await.unwrap_or(Ok(false))? {
                true => Ok(()),
                false => Err(ntfy.problem("took a reply, but did not pass it on").into()),
            }
        })
    }
}
