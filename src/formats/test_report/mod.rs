//! How many tests a gate ran, read from its output or from a JUnit file.

mod junit;
mod lines;
mod summaries;
#[cfg(test)]
mod tests;

use std::io::BufRead;

use serde::{Deserialize, Serialize};

const MAX_NAMES: usize = 10;
const MAX_NAME_CHARS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestReport {
    /// Passed or failed. Not those that were skipped.
    pub ran: u64,
    /// Of `ran`; also errors, and files or packages that could not be loaded or built.
    pub failed: u64,
    /// Skipped, ignored, to-do, or expected to fail.
    pub skipped: u64,
    /// The names of the first 10 that failed, where the output gives them.
    pub failures: Vec<String>,
    /// `go test` without `-v` names only packages, so those are what was counted.
    pub counts_packages: bool,
}

impl TestReport {
    /// None if the output holds no summary of a known runner. A read error ends the output.
    pub fn from_output(output: impl BufRead) -> Option<Self> {
        lines::read(output)
    }

    /// The error names the line and the cause.
    pub fn from_junit(xml: &str) -> Result<Self, String> {
        junit::read(xml)
    }

    /// Sums the reports of several files or runners.
    pub fn add(&mut self, other: Self) {
        self.ran = self.ran.saturating_add(other.ran);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.counts_packages |= other.counts_packages;
        for name in &other.failures {
            self.name_failure(name);
        }
    }

    fn of(passed: u64, failed: u64, skipped: u64) -> Self {
        Self { ran: passed.saturating_add(failed), failed, skipped, ..Self::default() }
    }

    /// Runners repeat a name for each subtest, retry and recap, so it is kept once.
    fn name_failure(&mut self, name: &str) {
        if self.failures.len() < MAX_NAMES {
            let name: String = name.trim().chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS).collect();
            if !name.is_empty() && !self.failures.contains(&name) {
                self.failures.push(name);
            }
        }
    }
}
