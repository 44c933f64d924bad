//! watchdeck: a terminal console and engine for AI agents that work while you are away.

mod agents;
mod console;
mod formats;
mod problem;
mod settings;
mod store;
mod text;

fn main() {}
