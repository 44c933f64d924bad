//! The operator's `notify` program, which runs beside the workflow and can neither hold it up nor fail it.

use std::process::Stdio;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use super::context::RunContext;
use crate::process::{self, awake};
use crate::store::alert::Alert;
use crate::store::event::{Event, Record};
use crate::store::folder::RunFolder;
use crate::store::view::View;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// How long a call waits for those before it, so that a quick program hears of events in their order.
const TURN: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 16;
const TROUBLE: &str = "The `notify` program";

/// What the program reads of `record`, if that is anything to be told of. Only new records come here,
/// so a resume repeats none.
pub(super) fn message(folder: &RunFolder, record: &Record, view: &View) -> Option<Value> {
    let Alert { event, text, .. } = Alert::of(record, view)?;
    let question = if let Event::Asked(question) = &record.event { Some(question) } else { None };
    Some(json!({
        "event": event,
        "text": text,
        "run": folder.id(),
        "dir": folder.path().to_string_lossy(),
        "seq": record.seq,
        "at": record.at,
        "kind": view.kind,
        "title": view.title,
        "state": view.state,
        "reason": view.reason,
        "tokens": view.spend.tokens,
        "cost_usd": view.spend.cost_usd(),
        "question": question,
    }))
}

impl RunContext {
    /// Returns once the run is closed and the last call has ended.
    pub(super) async fn notify(&self, mut messages: UnboundedReceiver<Value>) {
        let turn = &Mutex::new(());
        let call = |message| async move {
            let Some((program, arguments)) = self.settings.notify.split_first() else { return };
            let _turn = timeout(TURN, turn.lock()).await;
            if let Err(fault) = self.call_notify(program, arguments, &message).await
                && !self.view().notices.iter().any(|notice| notice.starts_with(TROUBLE))
            {
                let text =
                    format!("{TROUBLE} {program} {fault}, so you may not have been told of everything.");
                // A log that cannot be written is the workflow's to find.
                let _ = self.recorder.borrow_mut().notice_outside_workflow(text);
            }
        };
        stream::poll_fn(|waker| messages.poll_recv(waker)).for_each_concurrent(AT_ONCE, call).await;
    }

    async fn call_notify(&self, program: &str, arguments: &[String], message: &Value) -> Result<(), String> {
        // The runner's own folder follows a project that has moved.
        let project = std::env::current_dir().ok().filter(|_| !self.project.is_dir());
        let project = project.as_ref().unwrap_or(&self.project);
        let mut command =
            Command::new(if program.contains('/') { project.join(program) } else { program.into() });
        command.args(arguments).current_dir(project).env(process::NOTIFY, "1").kill_on_drop(true);
        // What it prints may hold its credentials.
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let (mut child, _leader) =
            process::start_apart(&mut command).map_err(|error| format!("could not be started ({error})"))?;
        let exit = async {
            if let Some(mut stdin) = child.stdin.take() {
                // It need not read.
                let _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
            }
            child.wait().await
        };
        match awake::timeout(TIME_LIMIT, exit).await {
            Some(Ok(status)) if status.success() => Ok(()),
            Some(Ok(status)) => Err(format!("failed ({status})")),
            Some(Err(error)) => Err(format!("failed ({error})")),
            None => {
                if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                    let _ = kill_process_group(group, Signal::KILL);
                }
                let _ = child.kill().await;
                Err(format!("was ended after {} seconds", TIME_LIMIT.as_secs()))
            }
        }
    }
}
