//! The integration tests, in one binary so that they are linked once.

mod commands;
mod common;
mod console;
mod graphs;
mod questions;
mod recovery;
