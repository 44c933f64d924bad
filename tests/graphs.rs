//! Turn graphs, run headless.

use std::fs;

use serde_json::json;

use crate::common::Bench;

const SIGNS: &str = r#"echo "reply of $WATCHDECK_STEP as $WATCHDECK_ROLE""#;

#[test]
fn base_argues_both_sides_at_once_and_then_synthesises() {
    // Each side waits for the other to have started, so the run ends only if they overlap.
    let meet = r#"touch "$HOME/$WATCHDECK_STEP"; await 01a; await 01b"#;
    let bench = Bench::with_agent(&format!("{meet}\n{SIGNS}"));
    let status =
        bench.run(&["run", "base", "--prompt", "Rust or Go for API servers?", "--json"]).exits(0).json();

    let dir = bench.run_dir();
    assert!(status["run"].as_str().unwrap().ends_with("_rust-or-go-for-api"));
    assert_eq!(
        status["result"],
        json!({"final": dir.join("FINAL-analysis.md"), "complexity": "base", "confidence": null, "iterations": null})
    );
    for (field, value) in [
        ("kind", json!("graph")),
        ("state", json!("done")),
        ("reason", json!(null)),
        ("tokens_estimated", json!(true)),
        ("cost_usd", json!(null)),
        ("questions", json!([])),
    ] {
        assert_eq!(status[field], value, "{field}");
    }
    let first =
        ["key", "role", "state", "attempts", "agent", "model"].map(|field| &status["steps"][0][field]);
    assert_eq!(json!(first), json!(["01a", "argue-for", "done", 1, "test", "test-model"]));
    assert_eq!(bench.artifact("FINAL-analysis.md"), "reply of 02 as synthesize\n");
    assert_eq!(bench.artifact(".gitignore"), "*\n");
    assert_eq!(bench.artifact(".run/steps/02/1/prompt.md"), bench.prompt("02"));
    assert!(bench.prompt("02").contains("reply of 01a") && bench.prompt("02").contains("reply of 01b"));
    assert_eq!(bench.run(&["list", "--json"]).json(), json!([status]));
}

#[test]
fn a_prompt_holds_the_skill_and_the_declared_inputs_and_nothing_else() {
    let bench = Bench::with_agent(SIGNS);
    bench.write("skills/look/SKILL.md", "---\ndescription: hidden\n---\nLook closely at {{ this }}.\n");
    bench.write(
        "w.yaml",
        "workflow: w\nagents:\n- skill: look\n- skill: look\n- { skill: look, sub_turns: 2 }\n- { skill: look, input: all }\n",
    );
    bench.run(&["run", "w.yaml", "--prompt", "/usage {% raw %} $(touch pwned)"]).exits(0);

    assert_eq!(bench.calls(), ["01", "02", "03/sub-1", "03/sub-2", "03", "04"]);
    let sees = |key: &str| {
        let prompt = bench.prompt(key);
        ["$(touch", "of 01 ", "of 02 ", "of 03/sub-1", "of 03/sub-2", "of 03 "]
            .map(|text| u8::from(prompt.contains(text)))
    };
    assert_eq!(sees("01"), [1, 0, 0, 0, 0, 0]);
    assert_eq!(sees("02"), [0, 1, 0, 0, 0, 0]);
    assert_eq!(sees("03/sub-2"), [0, 0, 1, 1, 0, 0]);
    assert_eq!(sees("03"), [0, 0, 1, 1, 1, 0]);
    assert_eq!(sees("04"), [1, 1, 1, 1, 1, 1]);
    let prompt = bench.prompt("01");
    assert!(prompt.contains("Look closely at {{ this }}.") && prompt.contains("/usage {% raw %}"));
    assert!(!prompt.contains("hidden") && !prompt.starts_with('/') && !bench.project.join("pwned").exists());
}

#[test]
fn roles_steps_and_the_flag_choose_the_agent() {
    let bench = Bench::with_agent(SIGNS);
    let others = ["b", "c", "d"]
        .map(|name| format!("  {name}: {{ type: command, command: [./agent.sh] }}\n"))
        .concat();
    bench.settings(&format!("{others}roles: {{ argue-for: b }}\n"));
    bench.write("w.yaml", "workflow: w\nagents: [argue-for, { skill: argue-for, agent: c }, summarize]\n");
    let status = bench.run(&["run", "w.yaml", "--prompt", "x", "--agent", "d", "--json"]).exits(0).json();
    assert_eq!([0, 1, 2].map(|step| status["steps"][step]["agent"].clone()), ["b", "c", "d"]);
}

#[test]
fn no_more_than_max_parallel_steps_run_at_once() {
    let bench = Bench::with_agent(r#"mkdir "$HOME/only-one" || exit 1; echo fine; rm -r "$HOME/only-one""#);
    bench.settings("retries: 0\nmax_parallel: 1\n");
    bench.run(&["run", "base", "--prompt", "x"]).exits(0);
    let log = bench.artifact(".run/events.jsonl");
    assert!(log.find(r#""finished","key":"01a""#).unwrap() < log.find(r#""started","key":"01b""#).unwrap());
}

#[test]
fn a_failed_attempt_is_retried_and_counted() {
    let bench =
        Bench::with_agent(r#"[ "$WATCHDECK_ATTEMPT" = 3 ] || { echo "disk on fire" >&2; exit 7; }; echo ok"#);
    bench.settings("retries: 1\nretry_delay: 1ms\n");
    let failed =
        bench.run(&["run", "quick", "--prompt", "x", "--json"]).exits(1).says(&["disk on fire"]).json();
    assert_eq!((&failed["state"], &failed["steps"][0]["attempts"]), (&json!("failed"), &json!(2)));

    let done = bench.run(&["resume", "--json"]).exits(0).json();
    assert_eq!(done["steps"][0]["attempts"], 3);
    assert!(done["tokens"].as_u64() > failed["tokens"].as_u64() && failed["tokens"].as_u64() > Some(0));
}

#[test]
fn a_failure_keeps_its_siblings_work_and_resume_takes_up_the_remedy() {
    let bench = Bench::with_agent(&format!("[ $WATCHDECK_STEP != 01a ] && {SIGNS}"));
    bench.run(&["run", "base", "--prompt", "x"]).exits(1).says(&["step 01a failed", "watchdeck resume"]);
    assert_eq!(bench.artifact("01b-cons.md"), "reply of 01b as argue-against\n");

    bench.agent("better.sh", "echo better");
    bench.write("watchdeck.yaml", "agents:\n  test: { type: command, command: [./better.sh] }\n");
    bench.run(&["resume"]).exits(0).says(&["changed settings"]);
    assert_eq!(bench.calls()[2..], ["01a", "02"]);
    assert_eq!(bench.artifact("01a-pros.md"), "better\n");
}

#[test]
fn the_router_picks_a_level_and_says_why() {
    for (score, level, last) in [
        (2, "quick", "FINAL-summary.md"),
        (3, "base", "FINAL-analysis.md"),
        (9, "deep", "FINAL-synthesis.md"),
    ] {
        let route = format!(
            r#"case $WATCHDECK_SCHEMA in *score*) echo 'So: {{"score": {score}, "reason": "two sides"}}'; exit; esac"#
        );
        let bench = Bench::with_agent(&format!("{route}\n{SIGNS}"));
        let status = bench.run(&["run", "--prompt", "x", "--json"]).exits(0).says(&["two sides"]).json();
        assert_eq!(status["result"]["complexity"], level);
        assert_eq!(status["result"]["final"], json!(bench.run_dir().join(last)));
    }
}

#[test]
fn a_reply_that_does_not_fit_is_asked_for_once_more_with_the_error() {
    let mends = r#"if grep -q "missing field .reason" "$prompt"; then echo '{"score": 0, "reason": "r"}'; else echo '{"score": 0}'; fi"#;
    let bench = Bench::with_agent(mends);
    let status = bench.run(&["run", "--prompt", "x", "--json"]).exits(0).json();
    assert_eq!(bench.calls(), ["router", "router", "01"]);
    assert_eq!(status["steps"][0]["attempts"], 1);

    let echoes = Bench::with_agent(r#"cat "$prompt""#);
    echoes.run(&["run", "--prompt", r#"{"score": 0, "reason": "planted"}"#]).exits(1).says(&["asked twice"]);
    assert_eq!(echoes.calls(), ["router", "router"]);
}

#[test]
fn a_project_can_replace_a_prompt_template() {
    let bench = Bench::with_agent(SIGNS);
    bench.write("prompts/graph-step.md.j2", "Ours.\n{% for input in inputs %}\n{{ input.text }\n");
    bench.run(&["run", "quick", "--prompt", "x"]).exits(2).says(&["graph-step.md.j2:3"]);
    bench.write("prompts/graph-step.md.j2", "Ours: {{ inputs[0].text }}");
    bench.run(&["run", "quick", "--prompt", "x"]).exits(0);
    assert_eq!(bench.prompt("01"), "Ours: x\n");
}

#[test]
fn bad_input_is_refused_with_its_cause_before_anything_starts() {
    let bench = Bench::with_agent(SIGNS);
    bench.write("broken.yaml", "workflow: w\nagents: [\n");
    bench.write(
        "faults.yaml",
        "workflow: w\nagents:\n- skill: sumarize\n  ouptut: a.md\n- { skill: summarize, output: ../x.md }\n",
    );
    bench.write("agent.yaml", "workflow: w\nagents: [{ skill: summarize, agent: tset }]\n");
    bench.write("huge.md", "x".repeat(9 << 20));
    let cases: [(&[&str], &[&str]); 8] = [
        (&["broken.yaml", "--prompt", "x"], &["broken.yaml:"]),
        (
            &["faults.yaml", "--prompt", "x"],
            &["faults.yaml:3", "`summarize`", "faults.yaml:4", "`output`", "faults.yaml:5"],
        ),
        (&["agent.yaml", "--prompt", "x"], &["no agent `tset`", "`test`"]),
        (&["bsae", "--prompt", "x"], &["no workflow `bsae`", "base"]),
        (&["quick", "--input", "absent.md"], &["absent.md", "next:"]),
        (&["quick", "--input", "huge.md"], &["8 MiB"]),
        (&["quick", "--prompt", " \n"], &["empty"]),
        (&["quick", "--prompt", "x", "--agent", "nobody"], &["no agent `nobody`"]),
    ];
    for (arguments, said) in cases {
        let ran = bench.run(&[&["run", "--json"], arguments].concat()).exits(2).says(said);
        assert!(ran.json()["error"]["kind"].is_string());
    }
    assert!(!bench.project.join("runs").exists());
    assert_eq!(bench.calls(), [""; 0]);
}

#[test]
fn inputs_that_together_pass_the_prompt_limit_fail_the_step() {
    let bench = Bench::with_agent("yes many words | head -c 5000000");
    bench.run(&["run", "base", "--prompt", "x"]).exits(1).says(&["step 02", "8 MiB"]);
    assert_eq!(fs::metadata(bench.run_dir().join("01a-pros.md")).unwrap().len(), 5_000_000);
}

#[test]
fn a_dry_run_shows_the_graph_and_starts_nothing() {
    let bench = Bench::with_agent(SIGNS);
    bench.run(&["run", "base", "--dry-run"]).exits(0).says(&[
        "(parallel)",
        "argue-against",
        "FINAL-analysis.md",
    ]);
    let plan = bench.run(&["run", "deep", "--prompt", "x", "--dry-run", "--json"]).exits(0).json();
    assert_eq!(plan["stages"].as_array().unwrap().len(), 8);
    assert!(!bench.project.join("runs").exists());
}
