//! Users' own workflows: commands, questions, tasks and calls, with conditions, lists and rounds.

use std::fs;

use serde_json::{Value, json};

use crate::common::Bench;
use crate::common::replay::{assert_resumes_from_every_prefix, attend};
use crate::common::repository::PASSES;

const SIGNS: &str = r#"echo "reply of $WATCHDECK_STEP""#;
const RUN: &[&str] = &["run", "w.yaml"];

fn with_workflow(agent: &str, body: &str) -> Bench {
    let bench = Bench::with_agent(agent);
    bench.write("w.yaml", format!("workflow: w\n{body}"));
    bench
}

fn states(status: &Value) -> Vec<String> {
    let steps = status["steps"].as_array().unwrap().iter();
    steps
        .map(|step| format!("{} {}", step["key"].as_str().unwrap(), step["state"].as_str().unwrap()))
        .collect()
}

/// The manual's example, but that `sed` stands in for `jq`.
fn audit(risky: &str) -> Bench {
    let agent = format!(
        r#"case $WATCHDECK_STEP in
        sum) echo '{{"risky": {risky}}}'; exit ;;
        */worker) echo "-- safe" >> b.sql ;;
        esac"#
    );
    let mut bench = Bench::with_repository(&agent, PASSES, "");
    bench
        .variables
        .extend(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-02T03:04:05Z".into())));
    bench.write("a.sql", "select 1;\n");
    bench.write("b.sql", "alter table orders add note text;\n");
    bench.write(
        "w.yaml",
        r#"workflow: audit
agents:
  - { step: list, shell: "git ls-files '*.sql' | sed 's/.*/\"&\"/' | tr '\\n' , | sed 's/.*/[&]/; s/,]/]/'" }
  - step: check
    for_each: steps.list.json
    prompt: "Can {{ item }} lock a large table?"
  - step: sum
    prompt: Which of these must change?
    schema: { type: object, required: [risky], properties: { risky: { type: array, items: { type: string } } } }
  - { step: fix, when: steps.sum.json.risky, task: "Make these migrations safe: {{ steps.sum.json.risky }}" }
"#,
    );
    bench.commit_all();
    bench
}

#[test]
fn a_list_fans_out_into_a_verdict_and_a_landed_change() {
    let bench = audit(r#"["b.sql"]"#);
    let status = bench.run(&[RUN, &["--json"]].concat()).exits(0).json();

    assert_eq!(bench.artifact("list.txt"), r#"["a.sql","b.sql"]"#);
    let second = bench.prompt("check/item-2");
    assert!(
        second.contains("Can b.sql lock") && !second.contains("a.sql") && !second.contains("<input"),
        "{second}"
    );
    let sum = bench.prompt("sum");
    assert!(
        ["## a.sql", "of check/item-1", "## b.sql", "of check/item-2"].iter().all(|part| sum.contains(part))
    );
    assert_eq!(bench.landed(), [r#"Make these migrations safe: ["b.sql"]"#]);
    assert!(
        bench
            .prompt(&format!("{}/attempt-1/worker", bench.status()["tasks"][0]["id"].as_str().unwrap()))
            .contains(r#"<background file="sum.md">"#)
    );
    assert_eq!(status["result"]["final"], json!(bench.run_dir().join("fix.md")));
    assert!(bench.artifact("fix.md").contains("It landed as "));
    assert_eq!((&status["title"], &status["tasks"][0]["state"]), (&json!("audit"), &json!("landed")));
    bench.run(&["review"]).exits(0).says(&["Make these migrations safe"]);
}

/// A task for each word of `list.txt`, then a question.
fn mending(worker: &str) -> Bench {
    let bench = Bench::with_repository(worker, PASSES, "");
    let steps =
        "- {step: list, shell: echo one}\n- {step: fix, for_each: steps.list.lines, task: 'Mend {{ item }}'}";
    bench.write("w.yaml", format!("workflow: w\nagents:\n{steps}\n- {{step: end, ask: Fine?}}"));
    bench.commit_all();
    bench
}

const MENDS: &str =
    r#"word=$(sed -n 's/^Mend //p' $prompt | head -1); [ $word = $(cat $HOME/fails) ] || echo x > $word"#;

fn keeps(question: &Value) -> (&'static str, &'static str) {
    (if question["choices"][0] == "keep" { "keep" } else { "continue" }, "")
}

#[test]
fn a_task_whose_text_has_changed_does_not_take_the_earlier_ones_commit() {
    let bench = mending(MENDS);
    bench.write("../home/fails", "none");
    bench.run(RUN).exits(3);
    fs::write(bench.run_dir().join("list.txt"), "two\n").unwrap();
    let run = attend(&bench, &["resume"], keeps)["run"].as_str().unwrap().to_owned();
    assert_eq!(bench.git(&["log", "--format=%s", "-2"]), "Mend two\nMend one");

    bench.write("../other.txt", "three\n");
    attend(&bench, &["fork", &run, "--at", "fix", "--edit", "list.txt=../other.txt"], keeps);
    attend(&bench, &["fork", &run, "--at", "fix"], keeps);
    assert_eq!(bench.git(&["log", "--format=%s", "-3"]), "Mend three\nMend two\nMend one");

    let calls = bench.calls().len();
    bench.write("../other.txt", "four\none\ntwo\n");
    attend(&bench, &["fork", &run, "--at", "fix", "--edit", "list.txt=../other.txt"], keeps);
    assert_eq!((bench.calls().len(), bench.landed().len()), (calls + 2, 4));
}

#[test]
fn a_task_that_its_step_no_longer_asks_for_is_ended_with_its_question() {
    let bench = mending(MENDS);
    bench.write("../home/fails", "one");
    bench.run(RUN).exits(3).says(&["3 failed attempts"]);
    fs::write(bench.run_dir().join("list.txt"), "two\n").unwrap();
    bench.run(&["resume"]).exits(3);
    let edited = bench.status()["questions"].as_array().unwrap().last().unwrap().clone();
    bench
        .run(&["answer", bench.status()["run"].as_str().unwrap(), edited["id"].as_str().unwrap(), "keep"])
        .exits(0);
    let status = bench.run(&["resume", "--json"]).exits(3).json();
    let tasks: Vec<&Value> = status["tasks"].as_array().unwrap().iter().map(|task| &task["state"]).collect();
    assert_eq!(
        (tasks, status["questions"].as_array().unwrap().len()),
        (vec![&json!("skipped"), &json!("landed")], 1)
    );
}

#[test]
fn a_text_that_is_edited_back_leaves_no_task_open() {
    let bench = mending("[ ! -e $HOME/works ] || echo x > mended");
    bench.run(RUN).exits(3);
    let run = bench.status()["run"].as_str().unwrap().to_owned();
    for word in ["two", "one"] {
        fs::write(bench.run_dir().join("list.txt"), format!("{word}\n")).unwrap();
        bench.run(&["resume"]).exits(3);
        let edited = bench.status()["questions"].as_array().unwrap().last().unwrap().clone();
        bench.run(&["answer", &run, edited["id"].as_str().unwrap(), "keep"]).exits(0);
        if word == "one" {
            bench.release("works");
        }
        bench.run(&["resume"]).exits(3);
    }
    let status = bench.status();
    let states: Vec<&Value> = status["tasks"].as_array().unwrap().iter().map(|task| &task["state"]).collect();
    assert_eq!(states, ["skipped", "skipped", "landed"]);
}

#[test]
fn a_launch_says_when_steps_will_not_see_what_lands() {
    let bench = mending(MENDS);
    let notices = |flags: &[&str]| {
        bench.run(&[RUN, &["--dry-run", "--json"], flags].concat()).json()["notices"].to_string()
    };
    assert!(notices(&["--branch", "side"]).contains("Only steps with `access: run` see"));
    assert!(!notices(&[]).contains("access: run"));
}

#[test]
fn the_parts_of_a_step_are_drawn_before_the_next_step_of_its_turn() {
    let bench = with_workflow(
        SIGNS,
        "turns: [{agents: [{step: a, for_each: [x, y], prompt: A}, {step: b, prompt: B}]}]",
    );
    bench.run(RUN).exits(0);
    let events = bench.events();
    let planned = events.iter().flat_map(|event| event["stages"].as_array()).flatten();
    let after = |id: &str| planned.clone().rfind(|stage| stage["id"] == id).unwrap()["after"].clone();
    assert_eq!([after("a/parts"), after("turn-1")], [json!(["turn-1/piece-1"]), json!(["a/parts"])]);
}

#[test]
fn a_failed_item_is_named_with_the_end_of_its_output() {
    let body = "agents: [{step: a, for_each: [x.py, y.py], shell: 'echo checked {{ item }}; test {{ item }} = x.py'}]";
    with_workflow(SIGNS, body)
        .run(RUN)
        .exits(1)
        .says(&["step a/item-2 (y.py) failed", "stdout ends: checked y.py"]);
}

#[test]
fn the_joined_output_of_a_second_list_does_not_repeat_the_first() {
    let body = "agents:\n- {step: a, for_each: [x], prompt: A}\n- {step: b, for_each: steps.a.each, prompt: '{{ item.text }}'}";
    let bench = with_workflow(SIGNS, body);
    bench.run(RUN).exits(0);
    assert_eq!(bench.artifact("b.md").trim_end(), "## x\n\nreply of b/item-1");
}

#[test]
fn a_skipped_step_runs_nothing_and_passes_on_what_it_would_have_read() {
    let bench = audit("[]");
    let status = bench.run(&[RUN, &["--json"]].concat()).exits(0).json();
    assert!(states(&status).contains(&"fix skipped".to_owned()) && bench.landed().is_empty());
    assert_eq!(status["result"]["final"], json!(bench.run_dir().join("sum.md")));
}

#[test]
fn the_example_resumes_from_every_prefix() {
    assert_resumes_from_every_prefix(&audit(r#"["b.sql"]"#), RUN, |_| ("", ""), 1);
}

#[test]
fn a_value_is_neither_shell_syntax_nor_a_template() {
    let hostile = "'; touch a; \"$(touch b)\" `touch c` {{ 7 * 7 }} {% raw %}";
    let body = r#"agents:
  - { step: echo, shell: "printf '%s\\n' {{ input }} \"{{ input }}\" '{{ input }}'" }
  - { step: again, for_each: "steps.echo.lines[:1]", shell: "echo {{ item }}; cat", input: echo.txt }
  - { step: tell, prompt: "Say {{ steps.again.each[0].lines[0] }}", access: none }"#;
    let bench = with_workflow(SIGNS, body);
    bench.settings("retries: 0\nsandbox: off\n");
    bench.run(&[RUN, &["--prompt", hostile]].concat()).exits(0);
    assert_eq!(bench.artifact("echo.txt"), format!("{hostile}\n").repeat(3));
    assert_eq!(bench.artifact("again/item-1.txt"), format!("{hostile}\n").repeat(4));
    assert!(bench.prompt("tell").contains(&format!("Say {hostile}\n")));
    assert!(["a", "b", "c"].iter().all(|name| !bench.project.join(name).exists()));
}

#[test]
fn a_command_and_its_list_mean_what_was_written() {
    let body = r#"agents:
  - step: versions
    for_each: [3.9, "3.10"]
    shell: |
      x={{ item }}; echo ${#x}
      echo {{ item }}{% if item == '3.10' %} new{% endif %}
      echo {% raw %}{{${#}{% endraw %}
      echo \
      {% for word in ['a', 'b'] %}
        {{ word }} \
      {% endfor %}
        c
  - { step: none, for_each: [], shell: "false" }
  - { step: all, shell: "echo {{ steps.versions.lines }} {{ steps.none.lines }} {{ steps.none.exit }}" }
  - { step: go, ask: Deploy?, choices: [Ship it, Stop] }
  - { step: deploy, shell: echo deployed }"#;
    let bench = with_workflow(SIGNS, body);
    bench.run(RUN).exits(3).says(&["q1 'Ship it'|stop"]);
    let lines = json!(["3", "3.9", "{{0", "a b c", "4", "3.10 new", "{{0", "a b c"]);
    assert_eq!(bench.artifact("all.txt"), format!("{lines} [] 0\n"));
    bench.run(&["answer", bench.run_dir().to_str().unwrap(), "q1", "Stop"]).exits(0);
    bench.run(&["resume"]).exits(4);
}

#[test]
fn a_failing_command_fails_the_run_unless_that_is_allowed() {
    let body = r#"agents:
  - { step: may, shell: "echo partial; echo noise >&2; exit 3", allow_failure: true }
  - { step: must, when: steps.may.exit == 3, shell: 'test -e "$HOME/ready" || { echo not ready >&2; exit 1; }' }"#;
    let bench = with_workflow(SIGNS, body);
    bench.run(RUN).exits(1).says(&["exit status 3", "step must failed", "not ready"]);
    assert_eq!(bench.artifact("may.txt"), "partial\n");
    bench.release("ready");
    let status = bench.run(&["resume", "--json"]).exits(0).json();
    assert_eq!(
        status["steps"].as_array().unwrap().iter().map(|step| &step["attempts"]).collect::<Vec<_>>(),
        [1, 2]
    );
}

#[test]
fn a_bad_list_fails_its_step_with_the_cause_and_an_edit_mends_it() {
    for (printed, cause) in [
        ("echo 7", "gives the number `7`, not a list"),
        ("echo a.sql", "the output of `list` is not JSON"),
        ("printf '['; yes 0, | head -n 10000; echo '0]'", "past the limit of 10000 steps"),
    ] {
        let body = format!(
            "agents:\n- step: list\n  shell: {}\n- {{step: each, for_each: steps.list.json, prompt: Look}}",
            json!(printed)
        );
        let bench = with_workflow(SIGNS, &body);
        let status = bench.run(&[RUN, &["--json"]].concat()).exits(1).says(&[cause]).json();
        assert_eq!(states(&status), ["list done", "each failed"]);

        fs::write(bench.run_dir().join("list.txt"), "[\"only\"]").unwrap();
        attend(&bench, &["resume"], |_| ("keep", ""));
        assert_eq!(bench.calls(), ["each/item-1"]);
        assert!(bench.prompt("each/item-1").contains("<item>\nonly\n</item>"));
    }
}

#[test]
fn a_condition_on_the_item_filters_the_list() {
    let bench = with_workflow(
        SIGNS,
        "agents: [{step: odd, for_each: [1, 2, 3], when: item is odd, prompt: 'Is {{ item }}?', effort: low}]",
    );
    bench.agent("agent.sh", "echo $WATCHDECK_EFFORT");
    bench.run(RUN).exits(0);
    assert_eq!(bench.artifact("odd.md"), "## 1\n\nlow\n\n## 3\n\nlow\n\n");
}

#[test]
fn a_reply_that_does_not_fit_its_schema_is_asked_for_again() {
    let agent = r#"if grep -q "does not fit" "$prompt"; then echo '[1, 2]'; else echo '["one"]'; fi"#;
    let body = "agents:\n- {step: n, prompt: Count, schema: {type: array, items: {type: integer}}}\n- {shell: 'echo {{ steps.n.json | sum }}'}";
    let bench = with_workflow(agent, body);
    bench.run(RUN).exits(0);
    assert_eq!((bench.calls().len(), bench.artifact("02.txt")), (2, "3\n".to_owned()));

    fs::write(bench.run_dir().join("n.md"), "[40, 2]").unwrap();
    let run = bench.run_dir();
    bench
        .run(&[
            "fork",
            run.to_str().unwrap(),
            "--at",
            "02",
            "--edit",
            &format!("n.md={}", run.join("n.md").display()),
        ])
        .exits(0);
    assert_eq!(bench.artifact("02.txt"), "42\n");
}

const ROUNDS: &str = r#"turns:
  - turn: polish
    repeat: { until: steps.check.exit == 0, max: 2 }
    agents:
      - { step: write, prompt: "Write it. Last time: {{ steps.check.text }}" }
      - { step: check, shell: "echo too short in {{ round }}; test {{ round }} = 3", allow_failure: true }
  - agents:
      - { step: ship, ask: "Ship it?\n\n{{ steps.write.text }}", choices: [ship, hold] }
  - parallel: true
    agents:
      - { step: sent, when: steps.ship.choice == 'ship', call: notes/child.yaml, with: "Announce {{ steps.ship.json.note }}" }
      - { step: held, when: steps.ship.choice == 'hold', prompt: Say why not }
      - { step: twice, prompt: Again, repeat: { until: "'repeat-2' in steps.twice.text", max: 5 } }
"#;

fn rounds() -> Bench {
    let bench = with_workflow(SIGNS, ROUNDS);
    bench.write("notes/child.yaml", "workflow: child\nagents: [summarize, {call: quick}]");
    bench
}

fn operator(question: &Value) -> (&'static str, &'static str) {
    if question["reason"] == "max_iterations" {
        ("continue", "Add an example.")
    } else {
        ("ship", "on Monday")
    }
}

#[test]
fn a_turn_repeats_up_to_its_cap_and_an_answer_chooses_the_branch() {
    let bench = rounds();
    let status = bench.run(&[RUN, &["--json"]].concat()).exits(3).json();
    assert!(
        status["questions"][0]["text"].as_str().unwrap().contains("`steps.check.exit == 0` does not hold")
    );
    bench.decide("max_iterations", "continue", "Add an example.");
    let question = &bench.run(&["resume", "--json"]).exits(3).json()["questions"][0];
    assert_eq!(question["text"], "Ship it?\n\nreply of write/round-3");
    assert_eq!(
        (&question["choices"], &question["evidence"][1]["name"]),
        (&json!(["ship", "hold"]), &json!("write.md"))
    );
    // What the run calls was fixed at its launch.
    fs::remove_file(bench.project.join("notes/child.yaml")).unwrap();
    let status = attend(&bench, &["resume"], operator);

    let third = bench.prompt("write/round-3");
    assert!(
        ["Last time: too short in 2", "reply of write/round-2", "Add an example."]
            .iter()
            .all(|part| third.contains(part))
    );
    assert!(bench.prompt("write").contains("Last time:") && !bench.prompt("write").contains("too short"));
    assert_eq!(bench.artifact("write/round-1.md"), "reply of write\n");
    assert_eq!(bench.artifact("write.md"), "reply of write/round-3\n");
    assert!(bench.prompt("sent/01").contains("Announce on Monday"));
    assert_eq!(bench.artifact("sent.md"), "reply of sent/02/01\n");
    assert_eq!(bench.artifact("twice.md"), "reply of twice/repeat-2\n");
    assert!(states(&status).contains(&"held skipped".to_owned()));
}

#[test]
fn rounds_questions_and_calls_resume_from_every_prefix() {
    assert_resumes_from_every_prefix(&rounds(), RUN, operator, 2);
}

#[test]
fn each_kind_forks_and_steps() {
    let bench = rounds();
    let parent = attend(&bench, RUN, operator)["run"].as_str().unwrap().to_owned();
    for (at, called_again) in [("sent", &["sent/01", "sent/02/01"][..]), ("sent/02", &["sent/02/01"])] {
        fs::remove_file(bench.home.join("calls")).unwrap();
        attend(&bench, &["fork", &parent, "--at", at, "--note", "Be brief."], operator);
        assert_eq!(
            bench.calls().into_iter().filter(|key| !key.starts_with("twice")).collect::<Vec<_>>(),
            called_again
        );
        assert!(bench.prompt("sent/02/01").contains("Be brief."));
    }
    attend(&bench, &["fork", &parent, "--at", "ship"], |_| ("hold", ""));
    assert!(
        bench.artifact("held.md").contains("reply of held")
            && states(&bench.status()).contains(&"sent skipped".to_owned())
    );

    let held = bench.run(&["fork", &parent, "--at", "check", "--step", "--json"]).exits(3).json();
    assert!(states(&held).contains(&"check held".to_owned()));
    let next = bench.run(&["resume", "--step", "--json"]).exits(3).json();
    assert!(
        states(&next).contains(&"check done".to_owned())
            && states(&next).contains(&"write/round-2 held".to_owned())
    );
}

#[test]
fn calls_are_checked_before_anything_runs() {
    let bench = with_workflow(
        SIGNS,
        "agents:\n- {call: b.yaml}\n- {call: bsae}\n- {call: gone.yaml}\n- {prompt: '{{ steps.x.text }}'}",
    );
    bench.write("b.yaml", "workflow: b\nagents: [{call: w.yaml}]");
    let faults = [
        "b.yaml:2: workflows call each other in a cycle: w → b → w",
        "w.yaml:4: there is no workflow `bsae`",
        "w.yaml:5: there is no file `gone.yaml`",
        "w.yaml:6: there is no step `x`",
    ];
    bench.run(&["validate", "w.yaml"]).exits(2).says(&faults);
    bench.run(&[RUN, &["--prompt", "x"]].concat()).exits(2).says(&faults);
    assert!(!bench.project.join("runs").exists());
}

#[test]
fn validate_notes_an_agent_that_the_settings_lack() {
    let bench = with_workflow(SIGNS, "agents:\n- {prompt: Think, agent: nobody}");
    bench.run(&["validate", "w.yaml"]).exits(0).says(&["Line 3: the settings have no agent `nobody`"]);
    bench.run(&[RUN, &["--prompt", "x"]].concat()).exits(2).says(&["w.yaml:3: there is no agent `nobody`"]);
}

#[test]
fn a_dry_run_says_what_each_step_does() {
    let parts = [
        "shell `echo too short in {{ round }}; test {{ round }} = 3`, may fail",
        "the turn repeats until steps.check.exit == 0",
        "ask ship|hold",
        "call notes/child.yaml; when ",
        "skill summarize",
        "call quick",
    ];
    rounds().run(&[RUN, &["--dry-run"]].concat()).exits(0).says(&parts);
    audit("[]").run(&[RUN, &["--dry-run"]].concat()).exits(0).says(&[
        "for each of steps.list.json",
        "to a schema",
        "landed on `main`",
    ]);
}

#[test]
fn a_river_and_work_can_be_called() {
    let agent = r#"case $WATCHDECK_ROLE in
        probe) echo '{"summary": "s", "findings": ["It lacks a greeting"]}'; exit ;;
        judge) echo '{"sufficient": true, "reason": "clear", "kind": "plan"}'; exit ;;
        writer) echo "Add a greeting"; exit ;;
        worker) echo hello > greeting.txt ;;
        esac"#;
    let bench = Bench::with_repository(agent, PASSES, "");
    bench.write("w.yaml", "workflow: w\nagents:\n- {step: why, call: river}\n- {step: mend, call: work, with: '{{ steps.why.lines[-1] }}'}");
    bench.run(&[RUN, &["--prompt", "Why so cold?", "--branch", "warm"]].concat()).exits(0);
    assert!(bench.prompt("why/leg-1/probe").contains("Why so cold?"));
    assert_eq!(bench.git(&["log", "-1", "--format=%s", "warm"]), "Add a greeting");
    assert!(bench.landed().is_empty());
}

#[test]
fn steps_that_may_run_commands_get_worktrees_that_are_thrown_away() {
    let bench = Bench::with_repository(
        r#"echo changed > notes.txt; pwd; touch "$HOME/$(echo $WATCHDECK_STEP | tr -d /)"; await tryitem-1; await tryitem-2"#,
        PASSES,
        "",
    );
    bench.write("w.yaml", "workflow: w\nagents:\n- {step: try, for_each: [a, b], prompt: Try, access: run}\n- {shell: cat notes.txt && rm notes.txt, access: run}");
    bench.run(RUN).exits(0);
    let places = ["try/item-1.md", "try/item-2.md"]
        .map(|name| bench.artifact(name).lines().next().unwrap().to_owned());
    assert!(places[0] != places[1] && places.iter().all(|place| !fs::exists(place).unwrap()));
    assert_eq!([bench.artifact("02.txt"), bench.read("notes.txt")], ["one\ntwo\nthree\n"; 2]);
    assert!(bench.prompt("try/item-1").contains("throw-away copy"));
}
