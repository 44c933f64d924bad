//! A validator is another model than the worker, and only its answer counts.

use crate::common::Bench;
use crate::common::repository::PASSES;

const WORK: &[&str] = &["work", "Greet"];
const GREETS: &str = "echo hello > greeting.txt";

#[test]
fn one_model_under_two_names_is_refused_before_any_call() {
    for (worker, validator) in
        [("gpt-4o", "gpt-4o-2024-08-06"), ("sonnet", "us.anthropic.claude-sonnet-4-5-20250929-v1:0")]
    {
        let bench = Bench::with_repository(GREETS, PASSES, "");
        let settings = bench.read("watchdeck.yaml").replace("model-w", worker).replace("model-v", validator);
        bench.write("watchdeck.yaml", settings);
        bench.run(WORK).exits(2).says(&["same model"]);
        assert!(bench.calls().is_empty());
    }
}

#[test]
fn a_draft_in_the_validators_reasoning_is_not_its_verdict() {
    let rejects = r#"echo '{"pass": false, "score": 2, "findings": ["It is rude"]}'"#;
    for (draft, answer, lands) in
        [(PASSES, rejects, false), (PASSES, "echo 'I reject it.'", false), (rejects, PASSES, true)]
    {
        let validator = format!("echo '<think>'; {draft}; echo '</think>'; {answer}");
        let bench = Bench::with_repository(GREETS, &validator, "");
        let ran = bench.run(WORK);
        assert_eq!(bench.landed().len(), usize::from(lands), "{ran:?}");
        assert!(!bench.artifact(".run/events.jsonl").contains("more than one verdict"));
    }
}
