//! watchdeck: a terminal console and engine for AI agents that work while you are away.

mod agents;
mod bell;
mod cli;
mod console;
mod engine;
mod flows;
mod formats;
#[cfg(test)]
mod fuzz;
mod itself;
mod problem;
mod process;
mod proof;
mod remote;
mod service;
mod settings;
mod stall;
mod store;
mod text;
mod workspace;

fn main() -> color_eyre::Result<std::process::ExitCode> {
    color_eyre::install()?;
    Ok(cli::main())
}
