//! What editors and shells need: JSON Schemas and completions.

use clap::builder::PossibleValue;
use clap::{Command, CommandFactory};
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
    // The generators would offer the hidden commands too.
    let all = Arguments::command();
    let shown: Vec<&Command> = all.get_subcommands().filter(|command| !command.is_hide_set()).collect();
    let mut command = Command::new("watchdeck")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(shown.iter().copied());
    // Through a buffer, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "watchdeck", &mut script);
    say(decode(&script).trim_end());
    if shell == Shell::Fish {
        shown.into_iter().filter_map(fish_values).for_each(say);
    }
    Exit::Done
}

/// Its generator leaves out the values of a positional argument.
fn fish_values(command: &Command) -> Option<String> {
    let values = command.get_positionals().next()?.get_possible_values();
    let names: Vec<&str> = values.iter().map(PossibleValue::get_name).collect();
    let when = format!("__fish_seen_subcommand_from {}", command.get_name());
    (!names.is_empty()).then(|| format!("complete -c watchdeck -n '{when}' -f -a '{}'", names.join(" ")))
}

pub fn pdf_text() -> Exit {
    crate::formats::pdf::serve();
    Exit::Done
}
