//! Watching a running call for a stall, and climbing the ladder: nudge, checkpoint, escalate, exit.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::mpsc::UnboundedSender;

use super::ask::Ask;
use super::context::RunContext;
use super::files::{end_of, on_thread};
use super::interrupt::Interrupt;
use super::job::LIVE;
use crate::agents::{Job, Order, Work};
use crate::formats::Access;
use crate::problem::Result;
use crate::process::{self, awake::Stopwatch};
use crate::stall::{Classifier, CpuMeter, Finding, Sample, last_change};
use crate::store::event::{Event, Failure, FailureKind, Rung, STOP, Stall};

use crate::store::folder::{ACTIVITY, BUSY, OUTPUT};
use crate::text::{clock, decode, one_line};
use crate::workspace::{Repository, Worktrees};

const SAMPLES_UNTIL_STALE: u32 = 12;
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// Any longer, and a burst of keywords could not be told from a trickle.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const TAIL_BYTES: u64 = 16 * 1024;

struct Watch<'a> {
    run: &'a RunContext,
    job: &'a Job,
    orders: &'a UnboundedSender<Order>,
    nudge: String,
    stopwatch: Stopwatch,
    began_at: Timestamp,
    classifier: Classifier,
    cpu: CpuMeter,
    files_changed_at: Option<Timestamp>,
    busy_at: Option<SystemTime>,
    question: Option<Ask<'static>>,
}

impl RunContext {
    /// Returns once the call should be ended, with the failure that it then has.
    pub(super) async fn until_stalled(
        &self,
        job: &Job,
        orders: &UnboundedSender<Order>,
    ) -> Result<Failure, Interrupt> {
        let is_shell = !matches!(job.work, Work::Agent(_));
        let Some(stale_after) = self.settings.stale_minutes.span().filter(|_| !is_shell) else {
            return std::future::pending().await;
        };
        if job.attempt > 1 {
            // A runner that was killed may have left one.
            self.withdraw_all(&question_prefix(job))?;
        }
        let pause = (stale_after / SAMPLES_UNTIL_STALE).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let (stopwatch, began_at) = (Stopwatch::start(pause), Timestamp::now());
        tokio::time::sleep(pause).await;

        let nudge = self.nudge_text("nudge")?;
        let mut classifier = Classifier::new(Some(stale_after), self.settings.stall_keywords(), &nudge);
        classifier.observe(Sample::default(), Duration::ZERO);
        let (cpu, files_changed_at, busy_at, question) = Default::default();
        let mut watch = Watch {
            run: self,
            job,
            orders,
            nudge,
            stopwatch,
            began_at,
            classifier,
            cpu,
            files_changed_at,
            busy_at,
            question,
        };
        loop {
            if let Some(failure) = watch.look().await? {
                return Ok(failure);
            }
            if let Some(failure) = watch.handle_answer(pause).await? {
                return Ok(failure);
            }
        }
    }

    /// The template's text as one line, since a line feed would send half of it.
    pub fn nudge_text(&self, template: &str) -> Result<String, Interrupt> {
        Ok(one_line(&self.prompts.render(template, &json!({}))?, 2000))
    }
}

impl Watch<'_> {
    async fn look(&mut self) -> Result<Option<Failure>, Interrupt> {
        let (run, key, now) = (self.run, &self.job.key, self.stopwatch.elapsed());
        if !run.open_keys(&format!("{key}/{LIVE}/permission")).is_empty() {
            self.classifier.restart(now);
            return self.step_down().map(|()| None);
        }
        let (run_dir, call_dir) = (self.job.run_dir.clone(), self.job.call_dir.clone());
        let used = on_thread(move || process::cpu_of_call(&run_dir, &call_dir)).await;
        let sign = self.job.call_dir.join(BUSY).metadata().and_then(|file| file.modified()).ok();
        let is_busy_elsewhere = std::mem::replace(&mut self.busy_at, sign) != sign;
        let worked_at = self
            .cpu
            .worked_at(used, now)
            .max(self.file_change(now).await)
            .max(is_busy_elsewhere.then_some(now));
        let sample = Sample { text: &self.last_words(), worked_at, ..Sample::default() };
        let finding = self.classifier.observe(sample, now);
        if let Some(words) = finding.burst.clone() {
            run.record(Event::Burst { key: key.clone(), words })?;
        }
        if finding.progressed {
            self.step_down()?;
        }
        match finding.climbed {
            Some(rung) => self.climb(rung, &finding).await,
            None => Ok(None),
        }
    }

    /// Waits until the next sample is due, or the question is answered.
    async fn handle_answer(&mut self, pause: Duration) -> Result<Option<Failure>, Interrupt> {
        let answer = async {
            match self.question.clone() {
                Some(ask) => {
                    // The job goes on while the operator is asked.
                    let _asking = self.run.activity.branch();
                    self.run.ask(ask, Vec::new()).await
                }
                None => std::future::pending().await,
            }
        };
        let Ok(answer) = tokio::time::timeout(pause, answer).await else { return Ok(None) };
        if answer?.choice == "retry" {
            return Ok(Some(Failure {
                kind: FailureKind::Dismissed,
                ..stalled("the agent stalled, and you ended its attempt".to_owned())
            }));
        }
        self.classifier.restart(self.stopwatch.elapsed());
        self.step_down().map(|()| None)
    }

    async fn climb(&mut self, rung: Rung, finding: &Finding) -> Result<Option<Failure>, Interrupt> {
        let seen = format!("{}, no progress for {}", finding.reading.describe(), clock(finding.idle));
        let deed = match rung {
            Rung::Nudge if finding.may_nudge => {
                // An agent that has left needs no nudge.
                let _ = self.orders.send(Order::Nudge(self.nudge.clone()));
                "nudged, if its back end can be".to_owned()
            }
            Rung::Nudge => "not nudged".to_owned(),
            Rung::Checkpoint => self.checkpoint().await,
            Rung::Escalate => {
                self.question = Some(self.escalation(&seen));
                "asking you".to_owned()
            }
            Rung::Exit => "ending the attempt".to_owned(),
        };
        let since = Timestamp::now().checked_sub(finding.idle).unwrap_or_default();
        let stall = Some(Stall { rung, since, detail: format!("{seen}; {deed}") });
        self.run.record(Event::Stalled { key: self.job.key.clone(), stall })?;
        Ok((rung == Rung::Exit).then(|| stalled(format!("the agent stalled: it {seen}"))))
    }

    fn step_down(&mut self) -> Result<(), Interrupt> {
        let key = self.job.key.clone();
        self.question = None;
        self.run.withdraw_all(&question_prefix(self.job))?;
        let is_on_ladder = self.run.view().steps.get(&key).is_some_and(|step| step.stall.is_some());
        if is_on_ladder { self.run.record(Event::Stalled { key, stall: None }) } else { Ok(()) }
    }

    fn escalation(&self, seen: &str) -> Ask<'static> {
        let (key, view) = (&self.job.key, self.run.view());
        Ask {
            key: format!("{}{}", question_prefix(self.job), view.seq),
            reason: format!("stalled:{key}"),
            text: format!(
                "Step {key} has stalled\n\nIt {seen}.\n\n**wait** starts the clock again. **retry** ends this \
                 attempt and starts another. **stop** stops the run. With no answer the attempt soon fails."
            ),
            choices: &["wait", "retry", STOP],
            ..Ask::default()
        }
    }

    /// Says what was saved. Failing to save is no reason to end the run.
    async fn checkpoint(&self) -> String {
        let files = [OUTPUT, ACTIVITY].map(|name| File::open(self.job.call_dir.join(name)));
        let output = match on_thread(move || files.iter().flatten().try_for_each(File::sync_all)).await {
            Ok(()) => "output saved".to_owned(),
            Err(error) => format!("output not saved: {error}"),
        };
        match self.commit_worktree().await {
            Ok(None) => output,
            Ok(Some(branch)) => format!("{output}, worktree committed to {branch}"),
            Err(problems) => {
                format!("{output}, worktree not committed: {}", one_line(&problems.to_string(), 200))
            }
        }
    }

    async fn commit_worktree(&self) -> Result<Option<String>> {
        let Job { project, worktree: Some(workdir), key, access: Access::Write, .. } = self.job else {
            return Ok(None);
        };
        let repository = Repository::open(project).await?;
        let Some(worktree) = Worktrees::of(&repository)?.holding(&workdir.folder) else {
            return Ok(None);
        };
        worktree.checkpoint(&format!("Checkpoint of the stalled step {key}")).await
    }

    /// When the worktree last changed, if that is news. It may be large, so it is walked only when that decides.
    async fn file_change(&mut self, now: Duration) -> Option<Duration> {
        let top = self.job.worktree.as_ref().filter(|_| self.classifier.is_stale(now))?.folder.clone();
        let changed_at = on_thread(move || last_change(&top)).await?;
        let is_news = self.files_changed_at.replace(changed_at) != Some(changed_at);
        // Counted from the start, since time asleep after the change must not make it older.
        let after_start = Duration::try_from(changed_at.duration_since(self.began_at)).ok();
        after_start.filter(|_| is_news).map(|at| at.min(now))
    }

    /// The ends of the output and of the activity, the one that was written last at the end.
    fn last_words(&self) -> String {
        let mut files = [ACTIVITY, OUTPUT].map(|name| self.job.call_dir.join(name));
        files.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
        files.map(|path| last_lines(&path).unwrap_or_default()).join("\n")
    }
}

/// A line that the limit cuts is left out, since half an old line would look like a new one.
fn last_lines(path: &Path) -> std::io::Result<String> {
    let (bytes, is_cut) = end_of(path, TAIL_BYTES)?;
    let cut = memchr::memchr2(b'\n', b'\r', bytes.trim_ascii_end()).filter(|_| is_cut);
    Ok(decode(&bytes[cut.unwrap_or(0)..]))
}

fn question_prefix(job: &Job) -> String {
    format!("{}/{LIVE}/stall-", job.key)
}

fn stalled(cause: String) -> Failure {
    let next = "read the step's activity and resume; if it was only slow, raise `stale_minutes`";
    Failure { kind: FailureKind::Timeout, cause, next: next.to_owned() }
}
