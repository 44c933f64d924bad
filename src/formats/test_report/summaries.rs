//! The lines by which each test runner reports, and what each adds to the count.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::TestReport;
use Runner::{Cargo, Go, Jest, Mocha, Nextest, Node, Pytest, Tape, Unittest, Vitest};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Runner {
    Pytest,
    Unittest,
    Cargo,
    Nextest,
    Go,
    Jest,
    Vitest,
    Node,
    Tape,
    Mocha,
}

/// Is given the pattern's groups, with "" for those that did not match.
type Action = fn(&mut Scanner, Runner, [&str; 3]);

/// The first rule that matches a line applies. A pattern matches the whole line, and `\d` is ASCII.
#[rustfmt::skip]
const RULES: &[(Runner, &str, Action)] = &[
    (Pytest, r"=+ test session starts =+", Scanner::pytest_start),
    (Pytest, r"=+ (FAILURES|ERRORS|PASSES) =+", Scanner::pytest_section),
    (Pytest, r"(?:FAILED|ERROR) ([^ ]+\.py(?:::.+?)?)(?: - .*)?", Scanner::pytest_name),
    (Pytest, r"SUBFAILED[(\[ ].*? ([^ ]+\.py::.+?)(?: - .*)?|_+ ERROR at teardown of .*", Scanner::pytest_extra),
    (Pytest, concat!(
        r"(=+ )?((?:no tests (?:ran|collected)|[\d/]+ tests? collected",
        r"|\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?))",
        r"(?:, \d+ [a-z ]+| \(\d+ deselected\))*) in \d+\.\d\ds(?: \([^)]+\))?(?: =+)?",
    ), Scanner::pytest_summary),

    (Unittest, r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): [^ ]+ \(([^ )]+)\).*", Scanner::name),
    (Unittest, r"Ran (\d+) tests? in \d+\.\d+s", Scanner::announce),
    (Unittest, r"(?:OK|FAILED|NO TESTS RAN)(?: \((.+=\d+)\))?", Scanner::unittest_summary),

    (Cargo, r"running (\d+) tests?", Scanner::announce),
    (Cargo, r"test (.+) \.\.\. FAILED", Scanner::cargo_name),
    (Cargo, r"(.+) --- FAILED", Scanner::cargo_name),
    (Cargo, r"---- .+ stdout ----", Scanner::enter),
    (Cargo, r"test result: (?:ok|FAILED)\. (\d+ passed; \d+ failed; .*)", Scanner::cargo_summary),

    (Nextest, r" +Starting \d+ tests? across \d+ binar.*|── std(?:out|err) ──", Scanner::enter),
    (Nextest, r"error: test run failed| +Doc-tests [^ ]+", |scanner, _, _| scanner.inside = None),
    (Nextest, r" +Summary \[ *[\d.]+s\] (\d+)(?:/\d+)? tests? run: (.*)", Scanner::nextest_summary),
    (Nextest, r" *(?:TRY \d+ )?(?:FAIL|TIMEOUT|ABORT|SIG[A-Z]+) \[ *[\d.]+s\] (?:\([^)]*\) )?(.+)", Scanner::nextest_name),

    (Go, r"=== RUN   .+", |scanner, _, _| scanner.go_verbose = true),
    (Go, r" *--- (PASS|FAIL|SKIP): ([^ ]+) \([\d.]+s\)", Scanner::go_test),
    (Go, r"(ok  |FAIL|\?   )\t([^ \t]+)[ \t]((?:[\d.]+s|\(cached\)|\[[a-z ]+\]).*)", Scanner::go_package),
    (Go, r#"\{(?:"Time":"[^"]*",)?"Action":"(pass|fail|skip)","Package":"([^"]*)"(?:,"Test":"((?:[^"\\]|\\.)*)")?.*"#, Scanner::go_event),

    (Jest, r"No tests found(?:, exiting with code \d| related to files changed .*)", Scanner::ran_nothing),
    (Jest, r"Summary of all failing tests", |scanner, _, _| scanner.jest_recap = true),
    (Jest, r"  ● Test suite failed to run", Scanner::jest_unloaded),
    (Jest, r"  ● Console", |_, _, _| ()),
    (Jest, r"  ● ([^ ].*)", Scanner::name),
    (Jest, r"Tests: +((?:\d+ [a-z]+, )*\d+ total)", Scanner::jest_summary),

    (Vitest, r"No test files found, exiting with code \d", Scanner::ran_nothing),
    (Vitest, r"⎯+ Failed Suites (\d+) ⎯+", |scanner, _, [n, ..]| scanner.unloaded = number(n)),
    (Vitest, r" FAIL  (.+?)(?: \[ .+ \])?", Scanner::name),
    (Vitest, r" +Tests  (?:no tests|(\d+ .+) \(\d+\))", Scanner::vitest_summary),

    (Node, r" *not ok \d+ .* # (?:TODO|SKIP).*", |scanner, _, _| scanner.node_failure.clear()),
    (Node, r" *not ok \d+ - (.+)", |scanner, _, [name, ..]| scanner.node_failure = name.to_owned()),
    (Node, r" +failureType: '(.+)'", Scanner::node_tap_name),
    (Node, r"✖ (.+) \([\d.]+ms\)", Scanner::node_spec_name),
    (Node, r"[#ℹ] (tests|pass|fail|cancelled|skipped|todo|duration_ms) (\d+)(?:\.\d+)?", Scanner::node_total),

    (Tape, r"not ok \d+ (.+)", Scanner::name),
    (Tape, r"# (pass|fail|skip|todo)  (\d+)", Scanner::tape_total),

    (Mocha, r"    +\d+\) (.+)", Scanner::name),
    (Mocha, r"  (\d+) (passing \(\d+(?:ms|s|m|h)\)|pending|failing)", Scanner::mocha_total),
];

static PATTERNS: LazyLock<(RegexSet, Vec<Regex>)> = LazyLock::new(|| {
    let patterns = RULES.iter().map(|(_, pattern, _)| format!("^(?:{})$", pattern.replace(r"\d", "[0-9]")));
    let each = patterns.clone().map(|pattern| Regex::new(&pattern).expect("a valid pattern")).collect();
    (RegexSet::new(patterns).expect("valid patterns"), each)
});

const MAX_FAILING_PACKAGES: usize = 1000;

/// Reads the lines of one stream of output.
#[derive(Default)]
pub struct Scanner {
    /// The runners that have printed a summary.
    totals: BTreeMap<Runner, TestReport>,
    /// Lines that look like failures. They are believed once their runner's summary has a failure.
    names: BTreeMap<Runner, TestReport>,
    /// The runner that may be showing its tests' output, in which other runners' summaries do not count.
    inside: Option<Runner>,
    /// The last line that was not blank.
    previous: String,
    /// How many tests a runner said that its next summary covers.
    announced: Option<(Runner, u64)>,
    /// Files that could not be loaded, which jest and vitest leave out of their count of tests.
    unloaded: u64,
    /// How many runs of pytest have started within the outer one and not ended.
    pytest_depth: u64,
    pytest_banner: bool,
    pytest_failing: bool,
    /// Failed subtests and teardowns, which pytest counts on top of their tests.
    pytest_extras: u64,
    go_verbose: bool,
    /// The tests of the package that `go test` has yet to name.
    go_tests: TestReport,
    /// Unfinished packages with a failed test. `-json` interleaves packages.
    go_failing: BTreeSet<String>,
    jest_recap: bool,
    node_failure: String,
    node_totals: Option<TestReport>,
}

impl Scanner {
    pub fn read(&mut self, line: &str) {
        if line.is_empty() {
            return;
        }
        let (set, patterns) = &*PATTERNS;
        let applies = |&index: &usize| self.inside.is_none_or(|runner| runner == RULES[index].0);
        if set.is_match(line)
            && let Some(index) = set.matches(line).into_iter().find(applies)
            && let Some(groups) = patterns[index].captures(line)
        {
            let (runner, _, action) = RULES[index];
            action(self, runner, [1, 2, 3].map(|n| groups.get(n).map_or("", |group| group.as_str())));
        }
        line.clone_into(&mut self.previous);
    }

    pub fn is_inside_a_run(&self) -> bool {
        self.inside.is_some()
    }

    pub fn finish(mut self) -> Option<TestReport> {
        let mut sum = None::<TestReport>;
        for (runner, mut total) in self.totals {
            if total.failed > 0 {
                total.add(self.names.remove(&runner).unwrap_or_default());
            }
            sum.get_or_insert_default().add(total);
        }
        sum
    }

    fn count(&mut self, runner: Runner, report: TestReport) {
        self.totals.entry(runner).or_default().add(report);
    }

    fn name_failure(&mut self, runner: Runner, name: &str) {
        self.names.entry(runner).or_default().name_failure(name);
    }

    fn name(&mut self, runner: Runner, [name, ..]: [&str; 3]) {
        self.name_failure(runner, name);
    }

    fn enter(&mut self, runner: Runner, _: [&str; 3]) {
        self.inside = Some(runner);
    }

    fn announce(&mut self, runner: Runner, [tests, ..]: [&str; 3]) {
        if self.inside.is_none() {
            self.announced = Some((runner, number(tests)));
        }
    }

    fn ran_nothing(&mut self, runner: Runner, _: [&str; 3]) {
        self.count(runner, TestReport::default());
    }

    fn pytest_start(&mut self, runner: Runner, _: [&str; 3]) {
        self.pytest_banner |= self.inside.is_none();
        self.pytest_depth += u64::from(self.inside.replace(runner).is_some());
    }

    /// With `-q` there is no header, and this is the first sign of a run.
    fn pytest_section(&mut self, runner: Runner, [section, ..]: [&str; 3]) {
        self.inside = Some(runner);
        self.pytest_failing |= self.pytest_depth == 0 && section != "PASSES";
    }

    fn pytest_name(&mut self, runner: Runner, [name, ..]: [&str; 3]) {
        if self.pytest_depth == 0 {
            self.name_failure(runner, name);
        }
    }

    fn pytest_extra(&mut self, runner: Runner, groups: [&str; 3]) {
        self.pytest_extras += u64::from(self.pytest_depth == 0);
        self.pytest_name(runner, groups);
    }

    fn pytest_summary(&mut self, runner: Runner, [banner, list, _]: [&str; 3]) {
        // A run that began with a banner ends with one.
        if self.pytest_banner && banner.is_empty() {
            return;
        }
        if self.pytest_depth > 0 {
            self.pytest_depth -= 1;
            return;
        }
        let failed = sum(list, &["failed", "error", "errors"]);
        // A run that has shown failures does not end without any: this is a quiet inner run.
        if self.pytest_failing && failed == 0 {
            return;
        }
        (self.inside, self.pytest_banner, self.pytest_failing) = (None, false, false);
        // Otherwise fixing a subtest would look like losing a test.
        let extras = take(&mut self.pytest_extras).min(failed);
        let ran = sum(list, &["passed"]).saturating_add(failed - extras);
        let failed = (failed - extras).max(failed.min(1));
        let skipped = sum(list, &["skipped", "xfailed", "xpassed"]);
        self.count(runner, TestReport::of(ran.saturating_sub(failed), failed, skipped));
    }

    fn unittest_summary(&mut self, runner: Runner, [list, ..]: [&str; 3]) {
        let Some((Unittest, tests)) = self.announced.filter(|_| self.previous.starts_with("Ran ")) else {
            return;
        };
        let skipped = sum(list, &["skipped", "expected failures"]);
        let failed = sum(list, &["failures", "errors", "unexpected successes"]);
        // Each subtest can fail, and so can the set-up of a class none of whose tests then run.
        let ran = tests.saturating_sub(skipped).max(failed.min(1));
        self.count(runner, TestReport::of(ran.saturating_sub(failed), failed.min(ran), skipped));
    }

    fn cargo_name(&mut self, runner: Runner, [name, ..]: [&str; 3]) {
        if self.inside.is_none() {
            self.name_failure(runner, name);
        }
    }

    fn cargo_summary(&mut self, runner: Runner, [list, ..]: [&str; 3]) {
        let tests = sum(list, &["passed", "failed", "ignored", "measured"]);
        // Among captured output, the real summary is the one that adds up to "running N tests".
        if self.inside.is_none() || self.announced.is_none_or(|announced| announced == (runner, tests)) {
            (self.inside, self.announced) = (None, None);
            let [passed, failed, ignored] = ["passed", "failed", "ignored"].map(|word| sum(list, &[word]));
            self.count(runner, TestReport::of(passed, failed, ignored));
        }
    }

    fn nextest_summary(&mut self, runner: Runner, [ran, list, _]: [&str; 3]) {
        self.inside = None;
        let passed = sum(list, &["passed"]);
        self.count(
            runner,
            TestReport::of(passed, number(ran).saturating_sub(passed), sum(list, &["skipped"])),
        );
    }

    /// Only from the recap after the summary, since a test that fails earlier may pass on a retry.
    fn nextest_name(&mut self, runner: Runner, [name, ..]: [&str; 3]) {
        if self.totals.get(&runner).is_some_and(|total| total.failed > 0) {
            self.name_failure(runner, name);
        }
    }

    fn go_test(&mut self, _: Runner, [outcome, name, _]: [&str; 3]) {
        self.go_tests.add(go_outcome(outcome, name));
    }

    fn go_package(&mut self, runner: Runner, [outcome, package, detail]: [&str; 3]) {
        let (tests, verbose) = (take(&mut self.go_tests), take(&mut self.go_verbose));
        let failed = outcome == "FAIL";
        let mut report = match (verbose, failed) {
            (true, _) => tests,
            _ if detail.contains("[no test") => TestReport::default(),
            // A package that fails before its first test looks the same with and without `-v`.
            (false, true) if tests.failed == 0 => TestReport::default(),
            (false, true) => TestReport { ran: 1, failed: 1, skipped: 0, counts_packages: true, ..tests },
            (false, false) => TestReport { ran: 1, counts_packages: true, ..TestReport::default() },
        };
        if failed && report.failed == 0 {
            report.add(go_outcome(outcome, package));
        }
        self.count(runner, report);
    }

    fn go_event(&mut self, runner: Runner, [outcome, package, test]: [&str; 3]) {
        let failed = outcome == "fail";
        let report = if !test.is_empty() {
            if failed && self.go_failing.len() < MAX_FAILING_PACKAGES {
                self.go_failing.insert(package.to_owned());
            }
            go_outcome(outcome, test)
        } else if !self.go_failing.remove(package) && failed {
            go_outcome(outcome, package)
        } else {
            TestReport::default()
        };
        self.count(runner, report);
    }

    fn jest_unloaded(&mut self, runner: Runner, _: [&str; 3]) {
        if self.jest_recap {
            return;
        }
        self.unloaded = self.unloaded.saturating_add(1);
        if let Some(file) = self.previous.trim_start().strip_prefix("FAIL ").map(str::to_owned) {
            self.name_failure(runner, &file);
        }
    }

    fn jest_summary(&mut self, runner: Runner, [list, ..]: [&str; 3]) {
        if self.previous.starts_with("Test Suites: ") {
            self.jest_recap = false;
            self.count_with_unloaded(runner, list);
        }
    }

    fn vitest_summary(&mut self, runner: Runner, [list, ..]: [&str; 3]) {
        if self.previous.starts_with(" Test Files  ") {
            self.count_with_unloaded(runner, list);
        }
    }

    fn count_with_unloaded(&mut self, runner: Runner, list: &str) {
        let failed = sum(list, &["failed"]).saturating_add(take(&mut self.unloaded));
        let skipped = sum(list, &["skipped", "todo", "expected fail"]);
        self.count(runner, TestReport::of(sum(list, &["passed"]), failed, skipped));
    }

    fn node_tap_name(&mut self, runner: Runner, [cause, ..]: [&str; 3]) {
        let name = take(&mut self.node_failure);
        if cause != "subtestsFailed" {
            self.name_failure(runner, &name);
        }
    }

    /// Only from the recap, which leaves out suites.
    fn node_spec_name(&mut self, runner: Runner, [name, ..]: [&str; 3]) {
        if self.previous.starts_with("test at ") {
            self.name_failure(runner, name);
        }
    }

    /// One figure a line, from "tests" to "duration_ms".
    fn node_total(&mut self, runner: Runner, [word, n, _]: [&str; 3]) {
        match (word, &mut self.node_totals) {
            ("tests", totals) => *totals = Some(TestReport::default()),
            ("duration_ms", totals) => {
                totals.take().into_iter().for_each(|totals| self.count(runner, totals))
            }
            ("pass", Some(totals)) => totals.add(TestReport::of(number(n), 0, 0)),
            ("fail" | "cancelled", Some(totals)) => totals.add(TestReport::of(0, number(n), 0)),
            (_, Some(totals)) => totals.add(TestReport::of(0, 0, number(n))),
            (_, None) => {}
        }
    }

    fn tape_total(&mut self, runner: Runner, [word, n, _]: [&str; 3]) {
        let n = number(n);
        match (word, self.totals.get_mut(&runner)) {
            ("pass", _) if self.previous.starts_with("# tests ") => {
                self.count(runner, TestReport::of(n, 0, 0))
            }
            ("fail", Some(total)) => total.add(TestReport::of(0, n, 0)),
            // Tape has counted these as passes too.
            ("skip" | "todo", Some(total)) => {
                total.ran = total.ran.saturating_sub(n).max(total.failed);
                total.add(TestReport::of(0, 0, n));
            }
            _ => {}
        }
    }

    fn mocha_total(&mut self, runner: Runner, [n, word, _]: [&str; 3]) {
        let follows = self.previous.contains(" passing (") || self.previous.ends_with(" pending");
        let report = match word {
            "pending" | "failing" if !follows || !self.totals.contains_key(&runner) => return,
            "pending" => TestReport::of(0, 0, number(n)),
            "failing" => TestReport::of(0, number(n), 0),
            _ => TestReport::of(number(n), 0, 0),
        };
        self.count(runner, report);
    }
}

fn go_outcome(outcome: &str, name: &str) -> TestReport {
    match outcome {
        "PASS" | "pass" => TestReport::of(1, 0, 0),
        "SKIP" | "skip" => TestReport::of(0, 0, 1),
        _ => TestReport { failures: vec![name.to_owned()], ..TestReport::of(0, 1, 0) },
    }
}

/// The digits have matched a pattern, so only overflow can fail.
fn number(digits: &str) -> u64 {
    digits.parse().unwrap_or(u64::MAX)
}

/// Adds up the named items of a list such as "2 passed (1 slow), 1 failed" or "failures=1, errors=2".
fn sum(list: &str, words: &[&str]) -> u64 {
    list.split([',', ';', '|', '('])
        .map(str::trim)
        .filter_map(|item| item.split_once('=').or_else(|| item.split_once(' ').map(|(n, word)| (word, n))))
        .filter(|(word, n)| words.contains(word) && n.bytes().all(|byte| byte.is_ascii_digit()))
        .fold(0, |sum, (_, n)| sum.saturating_add(number(n)))
}
