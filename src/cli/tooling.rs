//! What editors and shells need: JSON Schemas and completions.

use clap::CommandFactory;
use clap_complete::Shell;

use super::Exit;
use super::args::{Arguments, Schema};
use super::output::say;
use crate::text::decode;

pub fn schema(schema: Schema) -> Exit {
    let text = match schema {
        Schema::Settings => include_str!("../../assets/bundled/schemas/settings.json"),
        Schema::Workflow => include_str!("../../assets/bundled/schemas/workflow.json"),
    };
    say(text.trim_end());
    Exit::Done
}

pub fn completions(shell: Shell) -> Exit {
    // Through a buffer, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "watchdeck", &mut script);
    say(decode(&script).trim_end());
    Exit::Done
}
