//! Splits raw output into plain lines, in bounded memory, and sorts them by the package that wrote them.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::sync::LazyLock;

use regex::Regex;

use super::TestReport;
use super::summaries::Scanner;

/// No summary is this long. The rest of a longer line is dropped.
const MAX_LINE_BYTES: u64 = 4096;
const MAX_PACKAGES: usize = 1000;

static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]").expect("a valid pattern"));
/// `pnpm -r` starts lines with "DIR SCRIPT: " and turbo with "PACKAGE:SCRIPT: ". Both interleave packages.
static PREFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[[:word:]@./-]+[ :]test[[:word:]:-]*:(?: |$)").expect("a valid pattern"));

pub fn read(mut output: impl BufRead) -> Option<TestReport> {
    let mut unprefixed = Scanner::default();
    let mut packages = BTreeMap::<String, Scanner>::new();
    let mut bytes = Vec::new();
    while output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).is_ok_and(|read| read > 0) {
        if !bytes.ends_with(b"\n") && output.skip_until(b'\n').is_err() {
            break;
        }
        let text = String::from_utf8_lossy(&bytes);
        let plain = COLOUR.replace_all(&text, "");
        // A progress line is overwritten by what follows its carriage return.
        let line = plain.trim_end().rsplit('\r').next().unwrap_or_default();
        match PREFIX.find(line).filter(|_| !unprefixed.is_inside_a_run()) {
            Some(prefix) => {
                let package = prefix.as_str().trim_end();
                if packages.len() < MAX_PACKAGES || packages.contains_key(package) {
                    packages.entry(package.to_owned()).or_default().read(&line[prefix.end()..]);
                }
            }
            None => unprefixed.read(line),
        }
        bytes.clear();
    }
    [unprefixed].into_iter().chain(packages.into_values()).filter_map(Scanner::finish).reduce(
        |mut sum, next| {
            sum.add(next);
            sum
        },
    )
}
