//! The samples are real runs on toy projects, trimmed. Some of their tests print other runners' summaries.

use std::io::{BufReader, Read, repeat};

use super::TestReport;

/// A file's name and text, what ran, failed and was skipped, and the names of the failures.
type Sample = (&'static str, &'static str, [u64; 3], &'static [&'static str]);

macro_rules! samples {
    ($($file:literal $counts:tt $names:tt)*) => {
        &[$(($file, include_str!(concat!("samples/", $file)), $counts, &$names)),*]
    };
}

const OUTPUTS: &[Sample] = samples! {
    "pytest.txt" [4, 2, 3] ["test_toy.py::test_breaks[a b]", "test_toy.py::test_errs"]
    "pytest-q.txt" [3, 2, 3] ["test_toy.py::test_breaks[a b]", "test_toy.py::test_errs"]
    "pytest-v.txt" [4, 2, 3] ["test_toy.py::test_breaks[a b]", "test_toy.py::test_errs"]
    "pytest-sub.txt" [3, 1, 0] ["sub.py::test_sub", "sub.py::T::test_u"]
    "pytest-inner.txt" [3, 1, 0] ["outer.py::test_teardown", "outer.py::test_breaks"]
    "pytest-collect.txt" [1, 1, 0] ["bad/test_bad.py"]
    "pytest-co.txt" [0, 0, 0] []
    "pytest-none.txt" [0, 0, 0] []
    "unittest.txt" [4, 3, 2] ["test_toy.T.test_errs", "test_toy.T.test_breaks", "test_toy.T.test_xpass"]
    "unittest-sub.txt" [1, 1, 0] ["sub.T.test_sub"]
    "unittest-no-tests.txt" [0, 0, 0] []
    "cargo.txt" [4, 1, 1] ["breaks"]
    "cargo-q.txt" [4, 1, 1] ["breaks"]
    "nextest-nocapture.txt" [3, 1, 1] ["toy::more breaks"]
    "nextest-noindent.txt" [3, 1, 1] ["toy::more breaks"]
    "nextest-retry.txt" [2, 1, 1] ["toy::more breaks"]
    "nextest-none.txt" [0, 0, 4] []
    "go.txt" [3, 2, 0] ["TestTable", "TestTable/breaks", "example.com/toy/d"]
    "go-cover.txt" [1, 0, 0] []
    "go-v.txt" [5, 3, 1] ["TestTable", "TestTable/breaks", "example.com/toy/d"]
    "go-json.txt" [5, 3, 1] ["example.com/toy/d", "TestTable/breaks", "TestTable"]
    "jest.txt" [5, 2, 2] ["sum › breaks", "j/b.test.js"]
    "jest-recap.txt" [22, 1, 0] ["many/b.test.js"]
    "jest-none.txt" [0, 0, 0] []
    "vitest.txt" [3, 2, 3] ["b.test.mjs", "a.test.mjs > sum > breaks"]
    "vitest-load.txt" [1, 1, 0] ["b.test.mjs"]
    "vitest-none.txt" [0, 0, 0] []
    "node-tap.txt" [3, 2, 2] ["breaks", "hangs"]
    "node-spec.txt" [3, 2, 2] ["breaks", "hangs"]
    "node-none.txt" [0, 0, 0] []
    "pnpm.txt" [2, 0, 0] []
    "mocha.txt" [2, 1, 1] ["breaks"]
    "tape.txt" [2, 1, 2] ["breaks"]
};

const JUNIT_FILES: &[Sample] = samples! {
    "pytest.xml" [5, 2, 2] ["test_toy::test_breaks[a b]", "test_toy::test_errs"]
    "nextest.xml" [3, 1, 0] ["toy::more::breaks"]
    "vitest.xml" [4, 2, 2] ["a.test.mjs::sum > breaks", "b.test.mjs"]
    "node.xml" [3, 2, 2] ["breaks", "hangs"]
};

const TWO_PASSED: &str = "2 passed in 0.01s\n";

fn expected(&(file, _, [ran, failed, skipped], names): &Sample) -> TestReport {
    let failures = names.iter().map(|&name| name.to_owned()).collect();
    TestReport { ran, failed, skipped, failures, counts_packages: matches!(file, "go.txt" | "go-cover.txt") }
}

fn read(text: &str) -> Option<TestReport> {
    TestReport::from_output(text.as_bytes())
}

#[test]
fn reads_each_runner_with_any_line_ending_or_package_prefix() {
    for sample @ (file, text, ..) in OUTPUTS {
        assert_eq!(read(text), Some(expected(sample)), "{file}");
        assert_eq!(read(&text.replace('\n', "\r\n")), Some(expected(sample)), "{file} with CRLF");
        if *file != "pnpm.txt" {
            let prefixed: String = text.lines().map(|line| format!("@toy/a:test: {line}\n")).collect();
            assert_eq!(read(&prefixed), Some(expected(sample)), "{file} with a prefix");
        }
    }
}

#[test]
fn sums_any_two_runs() {
    let counts = |report: TestReport| (report.ran, report.failed, report.skipped, report.counts_packages);
    for first in OUTPUTS {
        for second in OUTPUTS {
            let mut sum = expected(first);
            sum.add(expected(second));
            let both = read(&[first.1, second.1].concat());
            assert_eq!(both.map(counts), Some(counts(sum)), "{} then {}", first.0, second.0);
        }
    }
}

#[test]
fn ordinary_output_is_no_summary() {
    for text in [
        "",
        include_str!("samples/pytest-qq.txt"),
        "3 files compiled in 0.52s\nFound 2 errors in 1.00s\n5 passed\n",
        "OK\nRan 3 tests in 0.1s\nsomething else\nOK\n",
        "ok\nok  then\nFAIL\n--- FAIL: TestX (0.00s)\nrunning 3 tests\n",
        "Tests:       5 passed, 5 total\n      Tests  5 passed (5)\n",
        "# tests 3\n# pass 3\n  2 pending\n  1 failing\n# fail  1\n",
    ] {
        assert_eq!(read(text), None, "{text}");
    }
}

#[test]
fn reads_past_a_huge_line_that_is_not_utf8() {
    let output = repeat(0xff).take(20_000_000).chain(&b"\n"[..]).chain(TWO_PASSED.trim_end().as_bytes());
    assert_eq!(TestReport::from_output(BufReader::new(output)), Some(TestReport::of(2, 0, 0)));
}

#[test]
fn counts_saturate_and_names_are_limited() {
    let mut text: String = (0..30).map(|n| format!("FAILED a.py::t{n}{}\n", "é".repeat(500))).collect();
    text += "99999999999999999999999 failed, 1 passed in 0.01s\n";
    let report = read(&(text + TWO_PASSED)).unwrap();
    assert_eq!((report.ran, report.failed, report.failures.len()), (u64::MAX, u64::MAX, 10));
    assert_eq!(report.failures[0].chars().count(), 200);
}

#[test]
fn reads_junit_files() {
    for sample @ (file, xml, ..) in JUNIT_FILES {
        assert_eq!(TestReport::from_junit(xml), Ok(expected(sample)), "{file}");
    }
    assert_eq!(TestReport::from_junit("<testsuite tests='9'/>"), Ok(TestReport::default()));
    let deep = format!("{}<testcase/>{}", "<testsuite>".repeat(50_000), "</testsuite>".repeat(50_000));
    assert_eq!(TestReport::from_junit(&deep), Ok(TestReport::of(1, 0, 0)));
}

#[test]
fn junit_errors_name_the_line_and_the_cause() {
    for (xml, start) in [
        ("", "line 1: the document does not have a root node"),
        ("\n<html/>", "line 2: expected <testsuites> or <testsuite>, found <html>"),
        ("<testsuite>\n<testcase>\n</testsuite>", "line 3: expected 'testcase' tag"),
        ("<testsuite>\n<testcase/>\n", "line 2: the root node was opened but never closed"),
    ] {
        let error = TestReport::from_junit(xml).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn damaged_input_never_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    let texts: Vec<&[u8]> = OUTPUTS.iter().chain(JUNIT_FILES).map(|sample| sample.1.as_bytes()).collect();
    for _ in 0..1000 {
        let mut bytes = random.choice(&texts).unwrap().to_vec();
        for _ in 0..random.usize(1..8) {
            let other = random.choice(&texts).unwrap();
            let at = random.usize(..=bytes.len());
            let (end, insert) = match random.u8(..4) {
                0 => (random.usize(at..=bytes.len()), Vec::new()),
                1 => (at, vec![random.u8(..)]),
                2 => (at, vec![b'9'; 25]),
                _ => (at, other[random.usize(..other.len())..].to_vec()),
            };
            bytes.splice(at..end, insert);
        }
        let junit = TestReport::from_junit(&String::from_utf8_lossy(&bytes)).ok();
        for report in TestReport::from_output(&bytes[..]).into_iter().chain(junit) {
            assert!(report.failed <= report.ran && report.failures.len() <= 10, "{report:?}");
        }
    }
}
