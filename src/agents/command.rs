//! Any program as an agent: the prompt on stdin, the reply on stdout.

use super::call::Call;
use super::program::{self, Listener, Progress};
use super::transcript::Channel;
use crate::store::event::Failure;

pub async fn run(call: &mut Call) -> Result<(), Failure> {
    let mut command = program::agent_command(&call.request)?;
    command.stdin(call.input_file(&call.request.prompt)?);
    if let Some(schema) = &call.request.schema {
        command.env(program::SCHEMA, schema.to_string());
    }
    command.envs(call.request.effort.iter().map(|effort| (program::EFFORT, effort)));
    program::supervise(command, call, &mut PlainText).await
}

struct PlainText;

impl Listener for PlainText {
    fn hear(&mut self, stdout: &[u8], call: &mut Call) -> Result<Progress, Failure> {
        call.transcript.write(Channel::Text, stdout).map(|()| Progress::Working)
    }
}
