//! One call in progress: what every back end is given, and what it fills in as it goes.

use std::fs::File;
use std::io::{Seek, Write};
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::cutoff::Cutoff;
use super::job::{Link, Order, Outcome, Report};
use super::request::Request;
use super::secrets::Secrets;
use super::transcript::Transcript;
use crate::problem::Problem;
use crate::store::event::{Failure, FailureKind, Usage};
use crate::store::folder::OUTPUT;
use crate::text;

pub const BYTES_PER_TOKEN: u64 = 4;
const CAUSE_WIDTH: usize = 600;

pub const SEE_ACTIVITY: &str = "read the step's activity, then resume the run";

pub struct Call {
    pub request: Request,
    pub cutoff: Cutoff,
    pub reports: UnboundedSender<Report>,
    pub orders: UnboundedReceiver<Order>,
    pub transcript: Transcript,
    /// Whether a model may have been given the prompt, and so has cost something.
    pub prompted: bool,
    pub model: Option<String>,
    /// As the agent reported it.
    pub usage: Option<Usage>,
    /// The reply, where the agent states it apart from what it streamed.
    pub final_text: Option<String>,
    pub retry_after: Option<Duration>,
    pub exit: Option<i32>,
}

impl Call {
    pub fn new(request: Request, Link { cancel, reports, orders }: Link) -> Self {
        Self {
            reports,
            orders,
            cutoff: Cutoff::new(cancel, request.timeout),
            transcript: Transcript::new(&request.call_dir, Secrets::of(&request.agent)),
            request,
            prompted: false,
            model: None,
            usage: None,
            final_text: None,
            retry_after: None,
            exit: None,
        }
    }

    /// A nameless file that holds `text`, for a program's stdin.
    pub fn input_file(&self, text: &str) -> Result<File, Failure> {
        let folder = &self.request.call_dir;
        let write = || {
            let mut file = tempfile::tempfile_in(folder)?;
            file.write_all(text.as_bytes()).and_then(|()| file.rewind()).map(|()| file)
        };
        write().map_err(|error| failure_from(FailureKind::Transient, Problem::io("write in", folder, &error)))
    }

    pub fn into_outcome(mut self, ended: Result<(), Failure>) -> Outcome {
        let flushed = self.transcript.flush();
        let usage = self.priced_usage();
        let reply = ended.and(flushed).and_then(|()| match self.request.is_script {
            true => Ok(self.request.call_dir.join(OUTPUT)),
            false => self.transcript.reply(self.final_text.as_deref()),
        });
        let reply = reply.map_err(|failure| self.explained(failure));
        let model = self.model.map(|model| self.transcript.excerpt(&model, 100));
        Outcome { model, usage, reply, retry_after: self.retry_after, exit: self.exit }
    }

    /// Tells the engine what has been used so far, when the agent is about to go on.
    pub fn report_usage(&self) {
        // An engine that has left needs no report.
        let _ = self.reports.send(Report::Spent(self.priced_usage()));
    }

    fn priced_usage(&self) -> Usage {
        let mut usage = self.usage.unwrap_or_else(|| self.estimate());
        if let Some(price) = self.request.agent.price {
            let [cache_read, cache_write] =
                [price.cache_read, price.cache_write].map(|rate| rate.unwrap_or(price.input));
            let rates = [
                (usage.input, price.input),
                (usage.cache_read, cache_read),
                (usage.cache_write, cache_write),
                (usage.output, price.output),
            ];
            usage.cost_usd =
                Some(rates.into_iter().map(|(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6);
        }
        usage
    }

    pub fn estimated_output(&self) -> u64 {
        self.transcript.generated().div_ceil(BYTES_PER_TOKEN)
    }

    fn estimate(&self) -> Usage {
        if !self.prompted {
            return Usage::default();
        }
        let prompt = self.request.prompt.len() as u64;
        Usage {
            input: prompt.div_ceil(BYTES_PER_TOKEN),
            output: self.estimated_output(),
            estimated: true,
            ..Usage::default()
        }
    }

    /// The failure fit for the log and the screen, with the agent's last words.
    fn explained(&self, failure: Failure) -> Failure {
        let mut cause = self.transcript.excerpt(&failure.cause, CAUSE_WIDTH);
        let last = self.transcript.last_stderr_lines();
        if failure.kind != FailureKind::Cancelled && !last.is_empty() {
            let last: Vec<String> = last.iter().map(|line| text::one_line(line, 200)).collect();
            cause = format!("{cause}; stderr: {}", last.join(" | "));
        }
        Failure { cause, ..failure }
    }
}

pub fn failure(kind: FailureKind, cause: impl Into<String>, next: impl Into<String>) -> Failure {
    Failure { kind, cause: cause.into(), next: next.into() }
}

pub fn cut_off(kind: FailureKind) -> Failure {
    failure(
        kind,
        "the reply was cut off at the model's token limit",
        "ask for a shorter reply, or raise the limit",
    )
}

pub fn refused() -> Failure {
    failure(FailureKind::Request, "the model refused to answer", "reword the input, or use another agent")
}

pub fn failure_from(kind: FailureKind, problem: Problem) -> Failure {
    failure(kind, problem.headline(), problem.next)
}
