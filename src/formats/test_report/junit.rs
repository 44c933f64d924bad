//! JUnit XML. The cases are counted, since writers disagree on what a suite's totals include.

use roxmltree::{Document, Error, Node};

use super::TestReport;

pub fn read(xml: &str) -> Result<TestReport, String> {
    let document = Document::parse(xml).map_err(|error| describe(xml, &error))?;
    let root = document.root_element();
    let tag = root.tag_name().name();
    if !matches!(tag, "testsuites" | "testsuite") {
        let line = line_of(xml, &format!("<{tag}"));
        return Err(format!("line {line}: expected <testsuites> or <testsuite>, found <{tag}>"));
    }
    let mut report = TestReport::default();
    for case in root.descendants().filter(|node| node.has_tag_name("testcase")) {
        let has = |tag| case.children().any(|child| child.has_tag_name(tag));
        // Node marks a failing to-do as both skipped and failed.
        if has("skipped") {
            report.skipped += 1;
            continue;
        }
        report.ran += 1;
        if has("failure") || has("error") {
            report.failed += 1;
            report.name_failure(&name(case));
        }
    }
    Ok(report)
}

fn name(case: Node) -> String {
    let name = case.attribute("name").unwrap_or_default();
    match case.attribute("classname") {
        // Node gives every case the class "test".
        Some(class) if !matches!(class, "" | "test") && !name.starts_with(class) => {
            format!("{class}::{name}")
        }
        _ => name.to_owned(),
    }
}

fn describe(xml: &str, error: &Error) -> String {
    let line = match error {
        // These carry no position.
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => xml.lines().count().max(1),
        Error::DtdDetected => line_of(xml, "<!DOCTYPE"),
        _ => error.pos().row as usize,
    };
    format!("line {line}: {error}")
}

fn line_of(xml: &str, text: &str) -> usize {
    xml.lines().position(|line| line.contains(text)).unwrap_or(0) + 1
}
