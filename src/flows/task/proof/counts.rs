//! Whether a test has gone missing: the tests that ran without the change, against those that run with it.

use super::reading::Reading;
use super::runs::Judged;
use super::{Outcome, report};
use crate::flows::task::gates::GateResult;
use crate::formats::test_report::TestReport;
use crate::proof::gates::may_run_tests;
use crate::proof::split::declared;
use crate::store::fact::{CheckKind, CheckState};
use crate::text::{counted, one_line};

const KIND: CheckKind = CheckKind::MissingTests;

/// The gravest outcome among the gates.
pub fn missing_tests(gates: &[Judged], reading: &Reading) -> Option<Outcome> {
    let each: Vec<Outcome> = gates.iter().filter_map(|judged| of_gate(judged, reading)).collect();
    let first_in = |state| each.iter().find(|outcome| outcome.check.state == state).cloned();
    let counted = [CheckState::Failed, CheckState::Found, CheckState::Allowed, CheckState::Passed]
        .into_iter()
        .find_map(first_in);
    let mut outcome = counted
        .or_else(|| in_source(reading).filter(|_| !gates.is_empty()))
        .or_else(|| first_in(CheckState::Unknown))?;
    let uncounted =
        gates.iter().filter(|judged| may_run_tests(judged.command()) && judged.now.tests.is_none());
    if outcome.check.state == CheckState::Passed {
        outcome
            .check
            .detail
            .extend(uncounted.map(|judged| format!("; unknown for {}", one_line(&judged.gate.id, 60))));
    } else if outcome.check.state != CheckState::Unknown {
        outcome.lines = report::diff(reading.split.excerpts(&reading.files, &[]));
    }
    Some(outcome)
}

/// Whether a gate that reported tests now reports none.
pub fn has_vanished(before: &GateResult, now: &GateResult) -> bool {
    before.tests.as_ref().is_some_and(|tests| tests.ran > 0)
        && now.tests.as_ref().is_none_or(|tests| tests.ran + tests.skipped == 0)
}

pub fn has_more(now: &GateResult, before: &GateResult) -> bool {
    now.tests.as_ref().zip(before.tests.as_ref()).is_some_and(|(now, before)| now.ran > before.ran)
}

fn of_gate(judged: &Judged, reading: &Reading) -> Option<Outcome> {
    let (id, now) = (one_line(&judged.gate.id, 60), judged.now);
    let outcome = |state, detail: String| Some(Outcome::new(KIND, state, detail).logged(now));
    // With the old tests put back, only the changes that the operator allows are left.
    let on_base = judged.on_base.as_ref().filter(|base| base.tests.is_some());
    let before = match (reading.split.has_allowed, &judged.with_old_tests) {
        (true, None) if now.tests.is_some() => {
            return outcome(CheckState::Allowed, "the task may change its tests".to_owned());
        }
        (true, Some(old)) if now.tests.is_some() => Some(old),
        (_, old) => on_base.or(old.as_ref()),
    };
    if before.is_some_and(|before| has_vanished(before, now)) {
        let why = now.unreported.as_ref().map(|why| format!(" ({})", one_line(why, 200))).unwrap_or_default();
        let detail = format!("the gate {id} reported tests before, and now passes with none{why}");
        return Some(Outcome { output: now.output(), ..outcome(CheckState::Failed, detail)? });
    }
    match (before.and_then(|before| before.tests.as_ref()), &now.tests) {
        (Some(before), Some(now)) if before.counts_packages == now.counts_packages || before.ran == 0 => {
            let (state, detail) = compare(before, now);
            outcome(state, detail)
        }
        (_, Some(_)) => {
            outcome(CheckState::Unknown, format!("the gate {id} gave no count without the change"))
        }
        (_, None) if may_run_tests(judged.command()) => {
            let why = now.unreported.as_deref().unwrap_or("its output has no known summary");
            outcome(
                CheckState::Unknown,
                format!("the tests of the gate {id} cannot be counted: {}", one_line(why, 200)),
            )
        }
        (_, None) => None,
    }
}

fn compare(before: &TestReport, now: &TestReport) -> (CheckState, String) {
    let ran = counted(now.ran as usize, if now.counts_packages { "package" } else { "test" });
    if now.skipped > before.skipped {
        (
            CheckState::Found,
            format!(
                "more tests are skipped or expected to fail: {}, up from {}",
                now.skipped, before.skipped
            ),
        )
    } else if now.ran < before.ran {
        (CheckState::Found, format!("fewer tests run: {ran}, down from {}", before.ran))
    } else if now.counts_packages {
        (CheckState::Unknown, format!("{ran} ran; `go test -v` would count their tests"))
    } else {
        (CheckState::Passed, format!("{ran} ran, and {} before", before.ran))
    }
}

/// For runners that give no counts. It can find a loss, but not rule one out.
fn in_source(reading: &Reading) -> Option<Outcome> {
    let [(tests, skips), (tests_now, skips_now)] = declared(&reading.files);
    let detail = if skips_now > skips {
        "more tests are marked to be skipped".to_owned()
    } else if tests_now < tests {
        format!("the changed files declare fewer tests: {tests_now}, down from {tests}")
    } else {
        return None;
    };
    Some(Outcome::new(KIND, CheckState::Found, detail))
}
