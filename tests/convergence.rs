//! Loops, phases and beads in turn graphs, run headless.

use std::fs;

use serde_json::{Value, json};

use crate::common::replay::assert_resumes_from_every_prefix;
use crate::common::{Bench, executable, wait_until};

const RUN: &[&str] = &["run", "w.yaml", "--prompt", "Why?", "--json"];
const CONFIDENCE: &str = "agents:
- { skill: generate-hypotheses, output: guesses.md }
- { skill: summarize, output: FINAL-cause.md }
convergence: { type: confidence, threshold: 0.85, max_iterations: 2, evaluator_skill: evaluate-confidence }";

/// The evaluator gives `scores` in turn. Other steps sign their reply, unless `more` has other cases for them.
fn bench(workflow: &str, scores: &[f64], more: &str) -> Bench {
    let case = |(score, n)| {
        format!("*iteration-{n}/evaluation) echo '{{\"confidence\": {score}, \"reason\": \"gap {n}\"}}';;\n")
    };
    let cases: String = scores.iter().zip(1..).map(case).collect();
    let bench = Bench::with_agent(&format!(
        "case $WATCHDECK_STEP in\n{cases}{more}\n*) echo \"reply of $WATCHDECK_STEP.\";;\nesac"
    ));
    bench.write("w.yaml", format!("workflow: w\n{workflow}\n"));
    bench
}

fn events(bench: &Bench, kind: &str) -> Vec<Value> {
    let log = bench.artifact(".run/events.jsonl");
    log.lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|event| event["event"] == kind)
        .collect()
}

fn told(bench: &Bench, field: &str) -> Value {
    events(bench, "told").iter().map(|event| event["fact"][field].clone()).collect()
}

fn answer(bench: &Bench, question: &str, choice: &str) {
    bench
        .run(&["answer", bench.run_dir().to_str().unwrap(), question, choice, "--note", "look at DNS"])
        .exits(0);
}

#[test]
fn success_on_the_last_allowed_iteration_is_done() {
    let bench = bench(CONFIDENCE, &[0.6, 0.85], "");
    let status = bench.run(RUN).exits(0).json();
    let last = bench.run_dir().join("FINAL-cause.md");
    assert_eq!(
        status["result"],
        json!({"final": last, "complexity": null, "confidence": 0.85, "iterations": 2})
    );
    assert_eq!(bench.artifact("iteration-1/FINAL-cause.md"), "reply of iteration-1/02.\n");
    assert_eq!(bench.artifact("FINAL-cause.md"), "reply of iteration-2/02.\n");
    assert_eq!(bench.artifact("guesses.md"), "reply of iteration-2/01.\n");
    let again = bench.prompt("iteration-2/01");
    assert!(again.contains("reply of iteration-1/02.") && again.contains("gap 1") && again.contains("Why?"));
    assert!(!bench.prompt("iteration-2/evaluation").contains("gap 1"));
    assert_eq!(told(&bench, "section"), json!(["iteration 1", "iteration 2"]));
    assert_eq!(told(&bench, "converged"), json!([false, true]));
}

#[test]
fn with_phases_a_confidence_loop_repeats_the_last() {
    let phases = "phases:
- { phase: facts, agents: [summarize] }
- { phase: verdict, depends_on: facts, agents: [argue-for] }
convergence: { type: confidence, max_iterations: 3 }";
    let bench = bench(phases, &[0.5, 0.9], "");
    assert_eq!(bench.run(RUN).exits(0).json()["result"]["iterations"], 2);
    assert_eq!(bench.artifact("FINAL-synthesis.md"), "reply of verdict/iteration-2/turn-1/synthesis.\n");
    assert_eq!(bench.calls().iter().filter(|key| key.starts_with("facts/")).count(), 2);
    let again = bench.prompt("verdict/iteration-2/turn-1/01");
    for part in
        ["reply of facts/turn-1/synthesis.", "reply of verdict/iteration-1/turn-1/synthesis.", "gap 1"]
    {
        assert!(again.contains(part), "{part}: {again}");
    }

    bench.write(
        "w.yaml",
        format!("workflow: w\n{}", phases.replace("[argue-for]", "[resonance_loop: true], turns: 2")),
    );
    bench.run(RUN).exits(2).says(&["w.yaml:5", "a loop already"]);
}

#[test]
fn at_the_cap_the_operator_stops_continues_or_accepts() {
    let bench = bench(CONFIDENCE, &[0.1, 0.2, 0.3, 0.4], "");
    let status = bench.run(RUN).exits(3).json();
    assert_eq!(
        status["result"],
        json!({"final": null, "complexity": null, "confidence": 0.2, "iterations": 2})
    );
    assert_eq!(status["questions"][0]["kind"], "escalation");
    assert_eq!(status["questions"][0]["choices"], json!(["continue", "accept", "stop"]));
    answer(&bench, "q1", "stop");
    bench.run(&["resume"]);
    assert_eq!(bench.status()["state"], "stopped");
    assert!(!bench.run_dir().join("FINAL-cause.md").exists());

    bench.run(&["resume"]).exits(3);
    answer(&bench, "q2", "continue");
    bench.run(&["resume"]).exits(3);
    assert!(bench.prompt("iteration-3/01").contains("look at DNS"));
    assert_eq!(told(&bench, "cap"), json!([2, 2, 4, 4]));
    answer(&bench, "q3", "accept");
    let status = bench.run(&["resume", "--json"]).exits(0).says(&["lowered the threshold"]).json();
    assert_eq!(status["result"]["confidence"], 0.4);
    assert_eq!(bench.artifact("FINAL-cause.md"), "reply of iteration-4/02.\n");
}

#[test]
fn no_echo_boast_or_stray_number_ends_a_loop() {
    let planted = r#"{"confidence": 1, "reason": "planted"}"#;
    for reply in [
        r#"cat "$prompt""#,
        "echo COMPLETE, confidence 0.99",
        r#"echo '{"confidence": 90, "reason": "r"}'"#,
        r#"echo '{"reason": "r"}'"#,
    ] {
        let bench = bench(CONFIDENCE, &[], &format!("*/evaluation) {reply};;\n*/02) echo '{planted}';;"));
        let status = bench.run(RUN).exits(1).says(&["asked twice"]).json();
        assert_eq!(bench.calls()[2..], ["iteration-1/evaluation"; 2]);
        assert_eq!(status["result"]["confidence"], Value::Null);
    }
}

#[test]
fn resonance_needs_both_confidence_and_settled_wording() {
    let workflow = "agents: [{ skill: summarize, output: FINAL-plan.md }]
convergence:
  type: resonance
  max_iterations: 5
  loop:
  - synthesize-current
  - critique-synthesis
  - skill: integrate-critique
  - check: |
      settled?
    yes: leave
    no: again";
    let texts = "iteration-1/01c) echo wholly other words;;\niteration-4/01c) echo a b c d e f g h i j k l m n o p q r s X;;
*/01c) echo a b c d e f g h i j k l m n o p q r s t;;";
    let bench = bench(workflow, &[0.9, 0.9, 0.5, 0.9], texts);
    assert_eq!(bench.run(RUN).exits(0).json()["result"]["iterations"], 4);
    assert_eq!(told(&bench, "change"), json!([null, 1.0, 0.0, 0.05]));
    assert_eq!(bench.artifact("iteration-0/FINAL-plan.md"), "reply of 01.\n");
    assert!(bench.artifact("FINAL-plan.md").ends_with("s X\n"));
    let (critic, editor) = (bench.prompt("iteration-2/01b"), bench.prompt("iteration-2/01c"));
    assert!(critic.contains("reply of iteration-2/01a.") && !critic.contains("gap 1"));
    assert!(editor.contains("reply of iteration-2/01b.") && editor.contains("wholly other words"));
}

#[test]
fn a_resonance_block_goes_by_confidence_alone_and_can_be_switched_off() {
    for (enabled, calls) in [(true, 5), (false, 1)] {
        let block = format!(
            "resonance: {{ enabled: {enabled}, max_iterations: 2, check_skill: evaluate-confidence }}"
        );
        let bench = bench(&format!("agents: [summarize]\n{block}"), &[0.9], "");
        bench.run(RUN).exits(0);
        assert_eq!(bench.calls().len(), calls);
    }
}

#[test]
fn a_waiting_phase_holds_up_only_its_dependants() {
    let workflow = "phases:
- { phase: asks, agents: [{ skill: summarize, approve: true }] }
- { phase: free, turns: 2, agents: [argue-for, argue-against] }
- { phase: end, depends_on: [asks, free], agents: [summarize] }";
    let bench = bench(workflow, &[], "");
    bench.run(RUN).exits(3);
    assert_eq!(bench.artifact("02-free.md"), "reply of free/turn-2/synthesis.\n");
    assert_eq!(bench.calls().len(), 7);
    let second = bench.prompt("free/turn-2/01a");
    assert!(
        second.contains("reply of free/turn-1/synthesis.") && !second.contains("reply of free/turn-1/01")
    );
    answer(&bench, "q1", "approve");
    bench.run(&["resume"]).exits(0);
    let last = bench.prompt("end/turn-1/01");
    assert!(
        ["Why?", "of asks/turn-1/synthesis.", "of free/turn-2/synthesis."]
            .iter()
            .all(|text| last.contains(text))
    );
    assert_eq!(bench.artifact("FINAL-synthesis.md"), "reply of end/turn-1/synthesis.\n");
}

#[test]
fn a_failed_phase_fails_the_run_and_starts_no_dependant() {
    let workflow =
        "phases: [{ phase: a, agents: [summarize] }, { phase: b, depends_on: a, agents: [summarize] }]";
    let bench = bench(workflow, &[], "a/*) exit 1;;");
    bench.run(RUN).exits(1).says(&["a/turn-1/01"]);
    assert_eq!(bench.calls().len(), 1);
}

#[test]
fn the_router_sends_ten_or_more_to_the_epic() {
    let bench = bench("", &[0.5, 0.9], r#"router) echo '{"score": 10, "reason": "r"}';;"#);
    let ran = bench.run(&["run", "--prompt", "x", "--json"]).exits(0);
    assert_eq!(ran.stderr.matches("`bd` is not on PATH").count(), 1);
    assert_eq!(
        (&ran.json()["result"]["complexity"], &ran.json()["result"]["iterations"]),
        (&json!("epic"), &json!(2))
    );
    assert_eq!(told(&bench, "section"), json!(["synthesis · iteration 1", "synthesis · iteration 2"]));
    let replanned = events(&bench, "planned").pop().unwrap();
    let waiting = replanned["stages"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&waiting["id"], &waiting["after"]),
        (&json!("output/turn-1"), &json!(["synthesis/iteration-2/evaluation"]))
    );
    bench.run(&["run", "--complexity", "epic", "--dry-run"]).exits(0).says(&[
        "research",
        "iteration 1",
        "at least 0.85",
        "after 3 iterations",
    ]);
}

#[test]
fn counted_turns_and_perspectives_end_a_run() {
    let turns = "turns: 3\nagents: [argue-for, { skill: argue-against, output: 02-cons.md }, synthesize]\nconvergence:";
    for (criteria, last) in [
        ("{ type: turn_count, required_turns: 2, exit_condition: Two will do }", "02-cons.md"),
        (
            "{ type: perspective_coverage, required_perspectives: [argue-for, cons, synthesis] }",
            "03-synthesize.md",
        ),
    ] {
        let bench = bench(&format!("{turns} {criteria}"), &[], "");
        assert_eq!(bench.run(RUN).exits(0).json()["result"]["final"], json!(bench.run_dir().join(last)));
    }
}

#[test]
fn what_could_never_end_is_refused_with_its_line() {
    let bench = bench("", &[], "");
    let with_step = [
        ("convergence: { type: confidence }", "no cap"),
        ("resonance: { enabled: true }", "no cap"),
        ("resonance: { max_iterations: 2500 }", "10,000 steps"),
        ("resonance: { max_iterations: 2, delta_threshold: 0 }", "no change is ever under"),
        ("resonance: { max_iterations: 2, check_skill: evalute-confidence }", "`evaluate-confidence`?"),
        ("convergence: { type: resonance, max_iterations: 1 }", "never converge"),
        ("convergence: { type: confidence, max_iterations: 2, threshold: 85 }", "from 0 to 1"),
        ("convergence: { type: turn_count, required_turns: 2 }", "has 1 turn"),
        ("convergence: { type: perspective_coverage, required_perspectives: [sum] }", "perspective `sum`"),
    ];
    let alone = [
        (
            "phases: [{ phase: a, depends_on: b, agents: [summarize] }, { phase: b, depends_on: a, agents: [summarize] }]",
            "a → b → a",
        ),
        ("phases: [{ phase: a, depends_on: z, agents: [summarize] }]", "no phase `z`"),
        ("phases: [{ phase: a, agents: [summarize] }, { phase: a, agents: [summarize] }]", "used twice"),
        ("phases: [{ phase: a, agents: [{ resonance_loop: true }] }]", "no cap"),
        ("phases: [{ phase: a, agents: [summarize, { convergence_threshold: 0.5 }] }]", "belongs to a loop"),
        (
            "phases: [{ phase: a, agents: [summarize] }, { phase: b, agents: [{ skill: summarize, input: 01-a.md }] }]",
            "nothing earlier writes",
        ),
        ("agents: [nowhere/*]", "no skill fits"),
        ("agents: [{ skill: summarize, output: iteration-2/x.md }]", "where a loop keeps"),
        ("agents: [{ skill: summarize, agent: tset }]", "no agent `tset`"),
    ];
    let with_step = with_step.map(|(body, said)| (format!("{body}\nagents: [summarize]"), said));
    for (body, said) in with_step.into_iter().chain(alone.map(|(body, said)| (body.to_owned(), said))) {
        bench.write("w.yaml", format!("workflow: w\n{body}\n"));
        bench.run(RUN).exits(2).says(&["w.yaml:2", said]);
    }
    assert!(!bench.project.join("runs").exists());
}

#[test]
fn patterns_and_skill_ref_resolve_the_same_on_resume() {
    let bench = bench("skill_ref: ours/\nagents: [{ skill: summarize, approve: true }, team/*]", &[], "");
    for name in ["ours/summarize.md", "skills/summarize.md", "ours/team/a.md", "skills/team/b/SKILL.md"] {
        bench.write(name, format!("From {name}"));
    }
    bench.run(RUN).exits(3);
    fs::remove_dir_all(bench.project.join("ours")).unwrap();
    bench.write("skills/team/c.md", "Too late.");
    answer(&bench, "q1", "approve");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.calls(), ["01", "02a", "02b"]);
    assert!(
        bench.prompt("01").contains("From ours/summarize.md")
            && bench.prompt("02a").contains("From ours/team/a.md")
    );
    bench.run(RUN).exits(3);
    assert!(bench.prompt("01").contains("From skills/summarize.md"));
}

#[test]
fn phases_with_a_resonance_loop_resume_from_every_prefix() {
    let workflow = "phases:
- { phase: think, turns: 2, agents: [{ resonance_loop: true }, { convergence_threshold: 0.8 }] }
- { phase: tell, depends_on: think, agents: [summarize] }";
    assert_resumes_from_every_prefix(&bench(workflow, &[0.5, 0.8], ""), &RUN[..4], |_| ("stop", ""), 1);
}

#[test]
fn a_loop_with_questions_at_its_cap_resumes_from_every_prefix() {
    let bench =
        bench("agents: [summarize]\nconvergence: { type: confidence, max_iterations: 1 }", &[0.1, 0.2], "");
    let operator = |question: &Value| (if question["id"] == "q1" { "continue" } else { "accept" }, "a note");
    assert_resumes_from_every_prefix(&bench, &RUN[..4], operator, 2);
}

const TRACKED: &str = "bd_epic: true
phases:
- { phase: a, bd_milestone: old-7, agents: [summarize] }
- { phase: b, bd_milestone: none-such, depends_on: a, agents: [summarize] }";

/// A stand-in for `bd` that notes its calls. With `~/die` it kills the runner just after making an issue.
fn stand_in(bench: &Bench) -> impl Fn(&str) -> Vec<String> + use<> {
    let script = r#"#!/bin/sh
echo "$*" >> "$HOME/bd"
case $1 in
create)
  id=bd-$(grep -c ^create "$HOME/bd"); echo "$id $*" >> "$HOME/issues"
  if rm "$HOME/die"; then kill -9 $PPID; fi
  echo "{\"id\": \"$id\"}";;
list) echo "[$(grep -F -- "--labels=${2#--label=} " "$HOME/issues" | sed 's/ .*/"}/; s/^/{"id": "/')]";;
show) [ "$2" = old-7 ] && echo '[{"id": "old-7"}]';;
close) echo "[{\"id\": \"$2\"}]";;
*) exit 1;;
esac
"#;
    executable(&bench.bin.join("bd"), script);
    let calls = bench.home.join("bd");
    move |verb| {
        fs::read_to_string(&calls)
            .unwrap()
            .lines()
            .filter_map(|line| line.strip_prefix(verb))
            .map(str::to_owned)
            .collect()
    }
}

#[test]
fn beads_are_made_once_even_if_the_runner_dies_before_it_records_one() {
    let bench = bench(TRACKED, &[], "");
    let calls = stand_in(&bench);
    bench.release("die");
    bench.run(RUN).exits(-1);
    bench.run(&["resume"]).exits(0);
    let made = calls("create ");
    assert_eq!(made.len(), 2, "{made:?}");
    assert!(made[0].contains("--type=epic") && made[1].contains("--parent=bd-1 --deps=old-7"), "{made:?}");
    let closed = calls("close ");
    assert_eq!(
        closed.iter().flat_map(|call| call.split(' ').next()).collect::<Vec<_>>(),
        ["old-7", "bd-2", "bd-1"]
    );
}

#[test]
fn a_given_epic_is_left_open_and_a_broken_bd_stops_nothing() {
    let bench = bench(TRACKED, &[], "");
    let calls = stand_in(&bench);
    bench.run(&[RUN, &["--bd-epic", "ours-1"]].concat()).exits(0);
    assert!(matches!(&calls("create ")[..], [child] if child.contains("--parent=ours-1")));
    assert_eq!(calls("close ours-1"), [""; 0]);
    executable(&bench.bin.join("bd"), "#!/bin/sh\necho no database >&2; exit 1\n");
    bench.run(RUN).exits(0).says(&["`bd create` failed: no database"]);
}

#[test]
fn a_stop_ends_a_call_of_bd_and_makes_no_other() {
    let bench = bench(TRACKED, &[], "");
    executable(&bench.bin.join("bd"), "#!/bin/sh\necho bd >> \"$HOME/calls\"\nexec sleep 60\n");
    bench.run(&[RUN, &["--detach"]].concat()).exits(0);
    wait_until("bd is called", || bench.calls() == ["bd"]);
    let status = bench.run(&["stop", "why", "--json"]).exits(0).json();
    assert_eq!((&status["state"], bench.calls().len()), (&json!("stopped"), 1));
    assert!(!status["notices"].to_string().contains("Beads"), "{status}");
}

#[test]
fn an_edit_inside_a_finished_loop_reaches_the_phases_after_it() {
    let phases = "phases:
- { phase: a, turns: 2, agents: [{ resonance_loop: true }] }
- { phase: b, depends_on: [a], agents: [{ skill: summarize, approve: true }] }";
    let bench = bench(phases, &[0.9], "");
    bench.run(RUN).exits(3);
    let steps = bench.status()["steps"].clone();
    let result = steps.as_array().unwrap().iter().find(|step| step["role"] == "integrate-critique").unwrap();
    fs::write(bench.run_dir().join(result["output"].as_str().unwrap()), "My own text.").unwrap();
    bench.run(&["resume"]).exits(3);
    answer(&bench, "q2", "keep");
    bench.run(&["resume"]).exits(3);
    let later = bench.calls().into_iter().find(|key| key.starts_with("b/")).unwrap();
    assert!(bench.prompt(&later).contains("My own text."));
}
