use super::*;

fn work(front: &str, body: &str) -> Work {
    let document = Document::new("a.md".as_ref(), format!("---\n{front}\n---\n{body}").as_bytes());
    document.unwrap().read(|head| head.status.is_some()).1.unwrap().unwrap()
}

fn hold(fields: &str, body: &str) -> Option<String> {
    work(&format!("status: active\n{fields}"), body).hold.map(|problem| problem.to_string())
}

#[test]
fn the_spelling_of_a_key_loses_nothing() {
    let front = "Status: ready\ndependsOn: a\ndepends_on: b\nBlocked-By: [c]\nPRIORITY: High\n\
                 fitnessFunctions: make\nfitness_function: { cmd: lint }";
    let work = work(front, "#\u{a0}Title");
    assert_eq!((&*work.dependencies.join(" "), work.priority, work.gates.len()), ("a b c", 1, 2));
    assert_eq!((&*work.title, work.hold), ("Title", None));
}

#[test]
fn a_list_of_one_may_stand_in_a_list() {
    assert!(work("lifecycleState: ready\nsteps: [a, [b]]", "").brief.ends_with("- a\n  - b"));
}

#[test]
fn the_agents_get_every_field_that_does_not_steer() {
    let front = "status: ready\nid: 7\nfiles: [a.rs]\ntitle: Paint\nsteps: Sand\ndescription: In red.\ntags: []\nowner: Ada";
    let expected = "# Paint\n\nIn red.\n\nTwice.\n\n## Steps\n\nSand\n\n## Other fields of the plan\n\n- files:\n  - a.rs\n- owner: Ada";
    assert_eq!(work(front, "Twice.\n").brief, expected);
    assert_eq!(work("status: ready\ntitle: Paint", "# Paint\nIt.").brief, "# Paint\nIt.");
}

#[test]
fn a_plan_needs_a_task_somewhere() {
    for (fields, body) in [
        ("", ""),
        ("owner: Ada\nsteps: 4\ndescription: ''", "<!-- Say\nwhat -->\n---\n"),
        ("title: Try it", "## Description\n\n<!-- BEGIN -->\n## Acceptance criteria\n- [ ]\n"),
    ] {
        assert!(hold(fields, body).is_some_and(|why| why.contains("it has no task")), "{fields}");
    }
    for (fields, body) in [
        ("title: Fix the typo", ""),
        ("", "# Fix it"),
        ("", "# Fix\n## Add login\n## Remove logout"),
        ("", "## Notes\n<task>Paint</task>"),
        ("description: Paint", "## Notes"),
        ("what: Paint the shed", ""),
    ] {
        assert_eq!(hold(fields, body), None, "{fields}");
    }
}

#[test]
fn a_slip_in_a_key_or_a_second_status_holds_the_plan() {
    for (fields, part) in [
        ("depend_on: a", "did you mean `depends_on`?"),
        ("dependancies: [a]", "did you mean `dependencies`?"),
        ("fitness_checks: make", "did you mean `fitness_functions`?"),
        ("priorty: 1", "did you mean `priority`?"),
        ("lifecycle_state: archived", "`status: active` and `lifecycle_state: archived` disagree"),
        ("lifecycleState: On hold", "`lifecycleState: On hold`"),
        ("completed: 2026-01-31", "`completed: 2026-01-31`"),
        ("draft: true", "`draft: true`"),
        ("state: done", "`state: done`"),
        ("completed_at: 2026-01-01", "`completed_at: 2026-01-01`"),
        ("superseded_by: x", "`superseded_by: x`"),
        ("blocked: waiting for legal", "`blocked: waiting for legal`"),
        ("fitness: make test", "did you mean `fitness_functions`?"),
        ("fitness_function: All tests pass and it is fast", "move it to `acceptance_criteria`"),
    ] {
        assert!(hold(fields, "Paint").is_some_and(|why| why.contains(part)), "{fields}");
    }
    let harmless =
        "lifecycle_state: ready\ncompleted: null\ndraft: false\ndependents: [a]\nblocks: b\nstats: 1";
    assert_eq!(hold(harmless, "Paint"), None);
}

#[test]
fn a_setting_can_make_a_rarer_word_for_finished_ready() {
    assert_eq!(standing("Verified", &[]), Standing::Finished);
    assert_eq!(standing("Verified", &["verified".to_owned()]), Standing::Ready);
}

#[test]
fn everyday_words_as_keys_neither_hold_a_plan_nor_make_a_gate() {
    let front = "status: ready\ndeps: [serde, tokio]\nblockers: None known at this time\nfitness_criteria: fast\n\
                 fitness: high\nblocked: no\nstate: TX";
    let work = work(front, "Paint");
    assert_eq!((work.hold, work.dependencies.len(), work.gates.len()), (None, 0, 0));
    assert_eq!(work.prerequisites.len(), 3);
    assert_eq!(standing("implemented in part", &[]), Standing::Other);
}
