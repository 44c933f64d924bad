//! The server-sent events of a model server's reply, in bounded memory.

use std::error::Error;
use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, iter};

use futures_util::stream::{BoxStream, Stream, StreamExt, TryStreamExt};
use serde_json::Value;
use sse_stream::SseByteStream;

use super::call::failure;
use super::json_lines::{LONGEST_MIB, too_long};
use super::refusal;
use super::transcript::{LIMIT_MIB, too_much};
use crate::store::event::{Failure, FailureKind};

pub const CHECK_SERVER: &str = "check that the server is running, and the agent's `base_url`";

/// The data of each event that has any.
pub type Events = BoxStream<'static, Result<String, Failure>>;

/// Carries a failure through the parser of events.
#[derive(Debug)]
struct Broken(Failure);

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause)
    }
}

impl Error for Broken {}

/// An error among the `chunks` is why the stream was cut.
pub fn events<B: AsRef<[u8]> + Send + 'static>(
    chunks: impl Stream<Item = Result<B, String>> + Send + 'static,
) -> Events {
    let since_event = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&since_event);
    let mut received = 0;
    let bytes = chunks.map(move |chunk| {
        let chunk = chunk.map_err(|why| Broken(cut_stream(&why)))?;
        let length = chunk.as_ref().len();
        if counter.fetch_add(length, Ordering::Relaxed) > LONGEST_MIB << 20 {
            return Err(Broken(too_long("event")));
        }
        received += length as u64;
        if received > LIMIT_MIB << 20 { Err(Broken(too_much())) } else { Ok(Cursor::new(chunk)) }
    });
    let events = SseByteStream::new(bytes).try_filter_map(move |event| {
        since_event.store(0, Ordering::Relaxed);
        std::future::ready(Ok(event.data.filter(|data| !data.trim().is_empty())))
    });
    let failed = |error: sse_stream::Error| match error.source().and_then(|source| source.downcast_ref()) {
        Some(Broken(failure)) => failure.clone(),
        None => cut_stream(&root_cause(&error)),
    };
    events.map_err(failed).boxed()
}

/// An event's data as JSON. One that holds an error is the failure that it reports.
pub fn event(data: &str) -> Result<Value, Failure> {
    let event: Value =
        serde_json::from_str(data).map_err(|error| cut_stream(&format!("an event is not JSON ({error})")))?;
    if event["error"].is_null() && event["type"] != "error" {
        return Ok(event);
    }
    let error = event["error"].to_string();
    let cause = format!("the server reported an error: {}", error_message(&event).as_ref().unwrap_or(&error));
    let status = event["error"]["code"].as_u64().and_then(|code| code.try_into().ok());
    Err(refusal::classify(status, &error, cause, "check the agent's key"))
}

pub fn cut_stream(why: &str) -> Failure {
    failure(
        FailureKind::Transient,
        format!("the stream ended before the reply was finished: {why}"),
        CHECK_SERVER,
    )
}

/// Servers put their message in one of a few places.
pub fn error_message(body: &Value) -> Option<String> {
    ["/error/message", "/error", "/message"]
        .iter()
        .find_map(|at| body.pointer(at)?.as_str())
        .map(str::to_owned)
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
