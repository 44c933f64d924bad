//! Connecting to Temporal, and asking which workers poll.

use std::error::Error;
use std::time::Duration;

use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest, Status};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, TlsOptions, Url};
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueType;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeTaskQueueRequest;

use super::payload::PROTOCOL;
use crate::agents::root_cause;
use crate::problem::{Problem, ProblemKind, Result};
use crate::settings::remote::Temporal;
use crate::text::one_line;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// How a runner is listed at the server.
pub const RUNNER: &str = "watchdeck runner";

/// How a worker is listed at the server.
pub fn identity(host: &str) -> String {
    format!("{host} (watchdeck {}, {})", env!("CARGO_PKG_VERSION"), protocol())
}

pub fn is_compatible(identity: &str) -> bool {
    identity.ends_with(&format!("{})", protocol()))
}

fn protocol() -> String {
    format!("protocol {PROTOCOL}")
}

pub async fn connect(settings: &Temporal, identity: String) -> Result<Client> {
    let url = Url::parse(&format!("{}://{}", if settings.tls { "https" } else { "http" }, settings.address));
    let read_key = |name: &String| {
        std::env::var(name)
            .map_err(|_| Problem::new(format!("{name} is not set"), "set it to the Temporal API key"))
    };
    let options = ConnectionOptions::new(url.map_err(|error| failed(settings, &error))?)
        .identity(identity)
        .maybe_tls_options(settings.tls.then(TlsOptions::default))
        .maybe_api_key(settings.api_key_env.as_ref().map(read_key).transpose()?)
        .connect_timeout(CONNECT_LIMIT)
        .build();
    let connection = Connection::connect(options).await.map_err(|error| failed(settings, &error))?;
    Ok(Client::new(connection, ClientOptions::new(&settings.namespace).build())
        .map_err(|error| failed(settings, &error))?)
}

/// The identities of those that have polled the queue in the last minutes.
pub async fn pollers(client: &Client, settings: &Temporal) -> Result<Vec<String>> {
    let request = DescribeTaskQueueRequest {
        namespace: settings.namespace.clone(),
        task_queue: Some(TaskQueue { name: settings.queue.clone(), ..TaskQueue::default() }),
        task_queue_type: TaskQueueType::Activity.into(),
        ..DescribeTaskQueueRequest::default()
    };
    let reply = client
        .clone()
        .describe_task_queue(request.into_request())
        .await
        .map_err(|status| failed(settings, &status))?;
    Ok(reply.into_inner().pollers.into_iter().map(|poller| poller.identity).collect())
}

pub fn failed(settings: &Temporal, error: &(dyn Error + 'static)) -> Problem {
    let cause = match error.downcast_ref::<Status>() {
        Some(status) => status.message().to_owned(),
        None => root_cause(error),
    };
    let next = "check that the server is up, and its address, namespace, TLS and key";
    Problem::new(format!("Temporal at {} cannot be used: {}", settings.address, one_line(&cause, 200)), next)
        .of_kind(ProblemKind::Unavailable)
}

/// The problem if it may pass, as when the server is down. A refusal, such as of the key, is an error.
pub fn passing(settings: &Temporal, error: &(dyn Error + 'static)) -> Result<Problem> {
    let lasting = [
        Code::NotFound,
        Code::InvalidArgument,
        Code::PermissionDenied,
        Code::Unauthenticated,
        Code::Unimplemented,
    ];
    match status_in(error) {
        Some(status) if lasting.contains(&status.code()) => Err(failed(settings, status).into()),
        _ => Ok(failed(settings, error)),
    }
}

/// Whether a request failed because its job has ended, or was never started.
pub fn is_over(error: &(dyn Error + 'static)) -> bool {
    status_in(error).is_some_and(|status| [Code::NotFound, Code::FailedPrecondition].contains(&status.code()))
}

fn status_in<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a Status> {
    std::iter::successors(Some(error), |&error| error.source()).find_map(|error| error.downcast_ref())
}
