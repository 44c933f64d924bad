use super::*;
use crate::formats::fixtures::{assert_problems, library, source};
use crate::formats::library::Shelf;

/// `body` starts on line 2.
fn graph(body: &str) -> Result<Workflow> {
    let (_root, library) =
        library(&[("project/skills/a.md", "Do a."), ("project/skills/team/b.md", "Do b.")]);
    load(&source(&format!("workflow: test\n{body}")), &library)
}

fn wires(workflow: &Workflow) -> Vec<String> {
    workflow.steps().map(|step| format!("{}: {} > {}", step.id, step.inputs.join(" "), step.output)).collect()
}

#[test]
fn defaults_follow_the_turns() {
    let workflow = graph("turns:\n- a\n- {turn: debate, parallel: true, skills: [a, team/b]}\n- {turn: 7, agents: [{skill: a}]}").unwrap();
    let expected = [
        "01: 00-input.md > 01-a.md",
        "02a: 01-a.md > 02a-a.md",
        "02b: 01-a.md > 02b-b.md",
        "03: 02a-a.md 02b-b.md > 03-a.md",
    ];
    assert_eq!(wires(&workflow), expected);
    let turns: Vec<_> =
        workflow.phases[0].turns.iter().map(|turn| (turn.label.as_str(), turn.parallel)).collect();
    assert_eq!(turns, [("turn 1", false), ("debate", true), ("turn 7", false)]);
}

#[test]
fn a_step_keeps_what_it_was_given() {
    let body = "agents:\n- {step: 007, skill: a, output: ./x//y.md, agent: local, access: none, web: true, approve: true,\n   sub_turns: [05a-devils-advocate.md]}";
    let expected = Step {
        id: "007".into(),
        role: "a".into(),
        inputs: vec![INPUT.into()],
        output: "x/y.md".into(),
        sub_turns: vec![SubTurn {
            output: "05a-devils-advocate.md".into(),
            name: Some("devils advocate".into()),
        }],
        agent: Some(("local".into(), 3)),
        access: Access::None,
        web: true,
        approve: true,
        line: 3,
        ..Step::default()
    };
    assert_eq!(graph(body).unwrap().phases[0].turns[0].steps, [expected]);
}

#[test]
fn only_a_turn_in_order_lets_a_step_read_its_sibling() {
    let turn = |parallel, input| {
        graph(&format!(
            "turns:\n- parallel: {parallel}\n  agents:\n  - {{skill: a, sub_turns: 1}}\n  - {{skill: a, input: {input}}}"
        ))
    };
    let inputs = |parallel, input| turn(parallel, input).unwrap().phases[0].turns[0].steps[1].inputs.clone();
    assert_eq!(inputs(false, "all"), [INPUT, "01a-pass-1.md", "01a-a.md"]);
    assert_eq!(inputs(false, "[./01a-a.md, 01a-a.md]"), ["01a-a.md"]);
    assert_eq!(inputs(true, "all"), [INPUT]);
    assert_problems(turn(true, "01a-a.md"), &[(6, "same parallel turn")]);
}

#[test]
fn every_fault_is_reported_once() {
    let body = "agents:
- {skill: argue-fro, output: one.md}
- {skill: a, input: onee.md}
- {skill: a, input: later.md, output: sooner.md}
- {skill: a, input: sooner.md, output: later.md}
- {skill: a, input: own.md, output: own.md}
- {skill: a, output: ONE.md}
- {skill: a, access: write}
- {skill: a, step: 01}
- {skill: a, step: ../x}
- {skill: a, ouptut: x.md}
- {input: one.md}
- {skill: ../a}
- {skill: a, sub_turns: [.run/x]}
- {skill: a, sub_turns: -1}";
    let expected = [
        (3, "did you mean `argue-for`?"),
        (4, "did you mean `one.md`?"),
        (5, "on line 6 writes only later"),
        (7, "a cycle"),
        (8, "collides with the output on line 3"),
        (9, "lands no code"),
        (10, "the id `01` is used twice"),
        (11, "cannot be a folder's name"),
        (12, "did you mean `output`?"),
        (13, "`skill` is missing"),
        (14, "not a skill's name"),
        (15, "reserved"),
        (16, "not a whole number"),
    ];
    assert_problems(graph(body), &expected);
}

#[test]
fn a_workflow_needs_steps_in_one_shape() {
    for (body, line, part) in [
        ("", 1, "has no steps"),
        ("turns: 7", 2, "steps of each turn are missing"),
        ("turns: []", 2, "`turns` is empty"),
        ("agents:", 2, "`skill` is missing"),
        ("turns: [{turn: 1}]", 2, "`turn 1` has no steps"),
        ("turns: [{agents: []}]", 2, "`agents` is empty"),
        ("turns: [{agents: [a], skills: [a]}]", 2, "not both"),
        ("agents: [a]\nturns: [a]", 3, "not both"),
    ] {
        assert_problems(graph(body), &[(line, part)]);
    }
}

#[test]
fn ten_thousand_steps_load_and_one_more_does_not() {
    let chain = |count| graph(&format!("agents:\n{}", "- skill: a\n".repeat(count)));
    assert_eq!(chain(10_000).unwrap().phases[0].turns.len(), 10_000);
    assert_problems(chain(10_001), &[(10_003, "10,000 steps")]);
    for count in ["10000", "99999999999999999999999999"] {
        assert_problems(
            graph(&format!("agents: [{{skill: a, sub_turns: {count}}}]")),
            &[(2, "10,000 steps")],
        );
    }
    let wide = graph(&format!("turns: [{{parallel: true, skills: [{}]}}]", "a,".repeat(703))).unwrap();
    assert_eq!(
        [25, 26, 702].map(|index| wide.phases[0].turns[0].steps[index].id.as_str()),
        ["01z", "01aa", "01aaa"]
    );
}

#[test]
fn an_id_may_have_64_bytes() {
    let with_id = |bytes| graph(&format!("agents: [{{skill: a, step: {}}}]", "x".repeat(bytes)));
    assert!(with_id(64).is_ok());
    assert_problems(with_id(65), &[(2, "at most 64 bytes")]);
}

#[test]
fn inputs_that_grow_with_the_square_meet_a_limit() {
    let body = format!("agents: [{}]", "{skill: a, input: all},".repeat(1_500));
    assert_problems(graph(&body), &[(2, "1,000,000 inputs")]);
}

#[test]
fn bundled_workflows_load_and_reload_from_their_frozen_skills() {
    let (_root, library) = library(&[]);
    let bundled = |name: &str| {
        let source = library.find(Shelf::Workflows, name).unwrap().unwrap();
        let workflow = load(&source, &library).unwrap();
        let frozen: Skills = serde_json::from_str(&serde_json::to_string(&workflow.skills).unwrap()).unwrap();
        assert_eq!(load_frozen(&source, &frozen, &FrozenCalls::of(&workflow)).unwrap(), workflow);
        assert!(
            workflow.steps().all(|step| step.action != Action::Skill || frozen.get(&step.role).is_some())
        );
        workflow
    };
    for name in library.names(Shelf::Workflows) {
        assert!(bundled(&name).description.is_some());
    }
    assert_eq!(wires(&bundled("quick")), ["01: 00-input.md > FINAL-summary.md"]);
    assert_eq!(wires(&bundled("base"))[2], "02: 00-input.md 01a-pros.md 01b-cons.md > FINAL-analysis.md");
    assert_eq!(bundled("deep").phases[0].turns[6].steps[0].inputs.len(), 13);
}

#[test]
fn a_step_of_another_kind_reads_the_input_and_what_came_just_before() {
    let body = "turns:
- agents: [{step: list, shell: ls}]
- agents:
  - {step: check, for_each: steps.list.lines, prompt: 'Is {{ item }} safe?'}
  - {ask: Go on?}
- agents: [{step: fix, when: \"{{ steps['02b'].choice == 'continue' }}\", task: Mend it, input: check.md}]";
    let workflow = graph(body).unwrap();
    let expected = [
        "list: 00-input.md > list.txt",
        "check: 00-input.md > check.md",
        "02b: 00-input.md list.txt check.md > 02b.md",
        "fix: check.md > fix.md",
    ];
    assert_eq!(wires(&workflow), expected);
    assert_eq!(workflow.steps().map(|step| &*step.role).collect::<Vec<_>>(), ["list", "check", "ask", "fix"]);
    assert!(!workflow.needs_input);
    assert!(graph("agents: [{shell: 'grep {{ input }}'}]").unwrap().needs_input);
}

#[test]
fn every_fault_of_the_other_kinds_is_reported_with_its_line() {
    let faults = [
        ("{step: my-list, shell: ls, schema: {type: object, properties: {risky: {}}}}", ""),
        ("{prompt: a, shell: b}", "both `prompt` and `shell`"),
        ("{prompt: '{{ steps.nothing.text }}'}", "no step `nothing`"),
        ("{prompt: '{{ steps.last.text }}'}", "`last` has not ended"),
        ("{prompt: '{{ steps.my-list.text }}'}", "write `steps['my-list']`"),
        ("{prompt: a, when: \"steps['my-list'].jsno\"}", "did you mean `json`?"),
        ("{prompt: a, when: \"steps['my-list'].json.riksy\"}", "did you mean `risky`?"),
        ("{prompt: '{{ item }}'}", "no `item`"),
        ("{prompt: '{{ inptu }}'}", "did you mean `input`?"),
        ("{prompt: '{{ 1 +'}", "cannot be read"),
        ("{prompt: a, repeat: {until: 'true'}}", "has no cap"),
        ("{prompt: a, schema: {type: list}}", "no JSON Schema"),
        ("{prompt: a, schema: {$ref: 'file:///etc/passwd'}}", "no JSON Schema"),
        ("{prompt: a, effort: hgih}", "did you mean `high`?"),
        ("{prompt: a, choices: [x]}", "has no `choices`"),
        ("{task: a, approve: true}", "has no `approve`"),
        ("{ask: a, choices: [x, x]}", "given twice"),
        ("{shell: 'eval {{ input }}'}", "read as code"),
        ("{ask: a, choices: 'go, stop'}", "one text"),
        ("{prompt: '{{ input | trimm }}'}", "no filter `trimm`"),
        ("{prompt: '{{ input.strip() }}'}", "no method `strip`"),
        ("{prompt: a, when: input is not emtpy}", "no test `emtpy`"),
        ("{prompt: a, when: 'input && input'}", "`and`"),
        ("{prompt: a, for_each: [3.9, {python: 3.10}]}", "would be read as 3.1"),
        ("{prompt: a, repeat: 3}", "has no condition"),
        ("{prompt: a, schema: {properties: {a: {items: {requried: [b]}}}}}", "did you mean `required`?"),
        ("{prompt: a, when: \"steps['my-list'].text > 5\"}", "compared with a number"),
        ("{prompt: a, for_each: \"steps['my-list'].text\"}", "is no list"),
        ("{prompt: a, when: \"steps['my-list'].each\"}", "has no `each`"),
        ("{step: q, ask: a, choices: [yes, no], when: \"steps['my-list'].choice\"}", "has no `choice`"),
        ("{prompt: a, when: steps.q.choice == 'Yes'}", "`Yes` is no choice"),
        ("{step: t, task: a, for_each: [1], when: steps.q.exit}", "has no `exit`"),
        ("{prompt: a, when: steps.t.json.landed}", "is a list"),
        ("{step: last, shell: ls, when: steps.last.exit}", "`last` has not ended"),
    ];
    let body: String = faults.iter().map(|(step, _)| format!("- {step}\n")).collect();
    let expected: Vec<_> = (3..).zip(faults.map(|(_, part)| part)).skip(1).collect();
    assert_problems(graph(&format!("agents:\n{body}")), &expected);
}

#[test]
fn every_round_counts_towards_the_limit() {
    let repeated =
        |max| graph(&format!("turns: [{{skills: [a, a], repeat: {{until: 'true', max: {max}}}}}]"));
    assert_eq!(repeated(5_000).unwrap().size, 10_000);
    assert_problems(repeated(5_001), &[(2, "10,000 steps")]);
}

#[test]
fn a_comparison_that_cannot_hold_and_a_template_where_there_is_none_are_refused() {
    let first = "{step: a, prompt: a, schema: {properties: {kind: {enum: [bug]}, ok: {type: boolean}, n: {type: integer}}}}";
    let steps = [
        (
            "{step: q, ask: a, choices: [yes, no], when: steps.a.json.kind == 'bug' and steps.a.json.n > 2}",
            "",
        ),
        (
            "{prompt: a, for_each: ['{{ item_count }}', '${{ steps.x }}'], when: steps.a.json.kind > 'c' and 'x' ~ steps.a.json.n == 'x2' and steps.a.json.ok == true and steps.q.choice == 'yes'}",
            "",
        ),
        ("{prompt: a, when: steps.a.json.kind == 'bugs'}", "cannot have"),
        ("{prompt: a, when: steps.a.json.ok == 'true'}", "cannot have"),
        ("{prompt: a, when: steps.a.json.n == '2'}", "cannot have"),
        ("{prompt: a, when: steps.q.choice == true}", "is a text"),
        ("{prompt: a, for_each: [{name: '{{input}}'}]}", "would not be filled in"),
        ("{ask: a, choices: ['{{ steps.a.text }}', b]}", "would not be filled in"),
        ("{prompt: a, for_each: [1], output: '{{ item }}.md'}", "would not be filled in"),
    ];
    let body: String = steps.iter().map(|(step, _)| format!("- {step}\n")).collect();
    let expected: Vec<_> = (4..).zip(steps.map(|(_, part)| part)).skip(2).collect();
    assert_problems(graph(&format!("agents:\n- {first}\n{body}")), &expected);
}
