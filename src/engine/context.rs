//! The state that all scopes of a run share, and how a run is paused, wound down or ended.

use std::cell::{Cell, Ref, RefCell};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Notify, OnceCell};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::activity::Activity;
use super::dispatcher::Dispatcher;
use super::instructions::UrgentNote;
use super::interrupt::Interrupt;
use super::prompts::Prompts;
use super::recorder::Recorder;
use crate::agents::{Executor, Withheld};
use crate::problem::Problem;
use crate::settings::Settings;
use crate::store::event::{Event, Failure, Isolation, State};
use crate::store::folder::RunFolder;
use crate::store::view::View;
use crate::workspace::{Github, try_lock};

/// Timers stand still while a laptop sleeps, so a wait for a time of day reads the clock again this often.
pub(super) const CLOCK_CHECK: Duration = Duration::from_secs(10);

pub struct RunContext {
    pub folder: RunFolder,
    pub project: PathBuf,
    pub settings: Settings,
    /// Every step with tools may use the web.
    pub(super) web: bool,
    pub(super) withheld: RefCell<Withheld>,
    /// For a part that works beside the workflow: fires when that has left it something to do.
    pub wake_background: Notify,
    pub(super) recorder: RefCell<Recorder>,
    pub(super) executor: Arc<dyn Executor>,
    pub(super) prompts: Prompts,
    pub(super) dispatcher: Dispatcher,
    /// Agents on which nothing more is started, each with the failure that showed why.
    pub(super) disabled: RefCell<HashMap<String, Failure>>,
    /// Fires when the operator has sent something.
    pub(super) commanded: Notify,
    /// The keys of the parts that an instruction can interrupt.
    pub(super) listening: RefCell<HashSet<String>>,
    pub(super) urgent_notes: RefCell<Vec<UrgentNote>>,
    pub(super) activity: Activity,
    /// How the run will end once no branch is active.
    pub(super) interrupt: RefCell<Option<Interrupt>>,
    /// Ends what is under way.
    pub(super) cancel: CancellationToken,
    /// Set if the first signal only asks the workflow to wind down.
    pub(super) wind_down_notice: Cell<Option<&'static str>>,
    pub(super) wind_down: CancellationToken,
    /// An artifact was edited: once no branch is active, the operator is asked and the workflow is replayed.
    pub(super) edited: Cell<bool>,
    pub(super) git_lock: OnceCell<Arc<File>>,
    /// Syncs that no step waits for, but the run's end does.
    pub(super) late_syncs: TaskTracker,
}

impl RunContext {
    /// Ends the run if its folder was deleted, moved or replaced, since nobody could then see or stop it.
    /// Each record checks this. Call it also just before a step that cannot be taken back, such as a landing.
    pub fn ensure_folder(&self) -> Result<(), Interrupt> {
        let in_place = self.recorder.borrow().ensure_folder();
        in_place.map_err(Interrupt::folder_gone).inspect_err(|interrupt| self.end_now(interrupt))
    }

    /// Has the first SIGINT or SIGTERM leave it to the workflow to end, with this notice. A second one still
    /// ends the run at once.
    pub fn wind_down_on_signal(&self, notice: &'static str) {
        self.wind_down_notice.set(Some(notice));
    }

    pub fn is_winding_down(&self) -> bool {
        self.wind_down.is_cancelled()
    }

    /// Returns once the workflow should start nothing new, with how the run then ends.
    pub async fn winding_down(&self) -> Interrupt {
        self.wind_down.cancelled().await;
        self.cancelled()
    }

    /// The id that this run shares with its forks and parents.
    pub fn origin(&self) -> String {
        self.view().origin(&self.folder)
    }

    /// The locked file for this runner's git commands to hold. A command outlives a runner that is killed, and
    /// ending it could leave the user's checkout half updated, so this waits for those of the last runner.
    pub async fn git_lock(&self) -> Result<Arc<File>, Interrupt> {
        let take = async || {
            let mut pause = Duration::from_millis(5);
            loop {
                match try_lock(&self.folder.internal().join("git.lock"))? {
                    Some(lock) => return Ok(Arc::new(lock)),
                    None if pause < Duration::from_secs(1) => pause *= 2,
                    None => {
                        self.notice("The run waited for a git command of its last runner to end.".to_owned())?
                    }
                }
                self.delay(pause).await?;
            }
        };
        self.git_lock.get_or_try_init(take).await.cloned()
    }

    /// Keeps these variables and files from every later job.
    pub(super) fn withhold(
        &self,
        variables: impl IntoIterator<Item = String>,
        files: impl IntoIterator<Item = PathBuf>,
    ) {
        let mut withheld = self.withheld.borrow_mut();
        withheld.variables.extend(variables);
        withheld.files.extend(files);
    }

    /// An agent with it could push, merge or label.
    pub fn withhold_github_login(&self) {
        let (variables, file) = Github::logins();
        self.withhold(variables, file);
    }

    pub fn is_sandboxed(&self) -> bool {
        self.view().isolation == Isolation::Sandbox
    }

    pub(super) fn view(&self) -> Ref<'_, View> {
        Ref::map(self.recorder.borrow(), Recorder::view)
    }

    pub(super) fn record(&self, event: Event) -> Result<(), Interrupt> {
        let recorded = self.recorder.borrow_mut().record(event);
        self.ensure_folder().and(recorded.map_err(Interrupt::from))
    }

    pub(super) fn notice(&self, text: String) -> Result<(), Interrupt> {
        Ok(self.recorder.borrow_mut().notice(text)?)
    }

    /// The first reason to end wins, but a stop or a signal overrules a failure that was waiting for its siblings.
    pub(super) fn note_interrupt(&self, interrupt: &Interrupt) {
        let mut pending = self.interrupt.borrow_mut();
        if pending
            .as_ref()
            .is_none_or(|first| first.state == State::Failed && interrupt.state != State::Failed)
        {
            *pending = Some(interrupt.clone());
        }
    }

    /// Why what was under way has been cancelled.
    pub(super) fn cancelled(&self) -> Interrupt {
        self.interrupt.borrow().clone().unwrap_or_else(Interrupt::interrupted)
    }

    /// A pause that is not recorded, for use inside an effect.
    pub async fn delay(&self, span: Duration) -> Result<(), Interrupt> {
        self.unless_cancelled(tokio::time::sleep(span)).await
    }

    /// Waits until the clock says `until`, or for as long as that was away if the clock is set back meanwhile.
    pub async fn wait_until(&self, until: Timestamp) -> Result<(), Interrupt> {
        let mut left = until.duration_since(self.view().updated_at).try_into().unwrap_or_default();
        loop {
            let pause = remaining(until).min(left).min(CLOCK_CHECK);
            if pause.is_zero() {
                return Ok(());
            }
            tokio::select! {
                waited = self.delay(pause) => waited?,
                interrupt = self.winding_down() => return Err(interrupt),
            }
            left -= pause;
        }
    }

    /// Waits for a command that makes `found` give something.
    pub(super) async fn until_commanded<T>(&self, mut found: impl FnMut() -> Option<T>) -> T {
        let _waiting = self.activity.wait();
        loop {
            match found() {
                Some(found) => return found,
                None => self.commanded.notified().await,
            }
        }
    }
}

pub(super) fn after(span: Duration) -> Timestamp {
    Timestamp::now().checked_add(span).unwrap_or(Timestamp::MAX)
}

pub(super) fn remaining(until: Timestamp) -> Duration {
    until.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}

pub(super) fn encode(key: &str, value: &impl Serialize) -> Result<Value, Interrupt> {
    serde_json::to_value(value)
        .map_err(|e| Problem::new(format!("cannot record {key}: {e}"), "use UTF-8 paths").into())
}

pub(super) fn decode<T: DeserializeOwned>(key: &str, value: &Value) -> Result<T, Interrupt> {
    T::deserialize(value).map_err(|error| {
        Problem::new(format!("the recorded result of {key} cannot be read: {error}"), "upgrade watchdeck")
            .into()
    })
}
