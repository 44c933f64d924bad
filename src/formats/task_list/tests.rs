use std::path::Path;

use super::*;
use crate::formats::fixtures::{assert_problems, library};
use crate::fuzz;

const TODO: &str = "# Todo\n\n## Cart\n- [x] Totals\n  - [ ] In cents\n- [] Coupons that\n   wrap\n\t- [ ] Percent\n\t- [x] Fixed\n\
    - [~] Gifts\n- [P] is a note\n- [x](https://example.com)\n\n```\n- [ ] Quoted\n```\n<!--\n- [ ] Hidden\n-->\n\
    ## Deferred\n- [ ] Refunds\n\n## Docs\n* [ ] ~~Wiki~~\n* [ ] Manual";
const SPEC_KIT: &str = "# Tasks\n\n## Phase 1\n\n- [x] T001 Start\n- [ ] T002 [P] [US1] Model in src/a.rs\n\
    - [ ] T003 [P] View in src/b.rs\n- [ ] **T003b** [P] More in `src/a.rs`.\n\n## Phase 2\n\n**Independent Test**: Buy one\n\n\
    - [ ] T004 [P] Docs\n- [ ] T005 Ship\n\n## Validation Checklist\n\n- [ ] All have tests\n";
const KIRO: &str = "# Plan\n\n- [ ] 1. Store\n  - Keep it small\n\n\n  - [x] 1.1 Model\n  - [-] 1.2 Save\n    - _Requirements: 2.1_\n\
    \x20 - [ ]* 1.3 Fuzz\n- [ ] 2. Show\n- [ ] 2.1 List\n- [ ] 2.2 Sort\n- [ ] 2. Again\n";
const RALPHEX: &str = "# Plan\n\n## Overview\n\nBe quick.\n\n## Validation Commands\n\n- `make test`\n- Lint: `make lint`\n- see `README`\n\n\
    ### Task 1: Old\n- [x] a\n\n### Task 2a: Flags\n**Files:** `main.go`\n- [x] b\n- [ ] c\n#### Tests\n- [ ] d\n\n\
    ### Task 3: Verify acceptance criteria\n- [ ] e\n\n## Afterwards\n- [ ] Announce\n";
const TASKMASTER: &str = r#"{"master": {"tasks": [
  {"id": 1, "title": "Base", "status": "completed"},
  {"id": "2", "title": "Käse \"status\": \"pending\"", "status" : "in-progress", "dependencies": [1], "testStrategy": "Taste it",
   "subtasks": [{"id": 1, "title": "a", "status": "done"}, {"id": 2.10, "title": "b", "status": "pending"},
                {"id": 3, "title": "c", "status": "cancelled"}]},
  {"id": 3, "title": "Top", "priority": "high", "dependencies": ["2.10"]},
  {"id": 4, "title": "Later", "status": "deferred"},
  {"id": 5, "title": "After later", "status": "pending", "dependencies": [4]}
]}, "other": {"tasks": [{"id": 1, "title": "Elsewhere", "status": "pending"}]}}"#;
const RALPH: &str = r#"{"project": "shop", "userStories": [
  {"id": "US-1", "title": "Last", "priority": 10, "passes": false},
  {"id": "US-2", "title": "First", "acceptanceCriteria": ["It adds up"], "priority": 2, "passes":false, "notes": ""},
  {"id": "US-3", "title": "Done", "priority": 1, "passes": true}
]}"#;
const BEADS: &str = r#"{"id":"b-1","title":"Epic","status":"open","issue_type":"epic","dependencies":[{"depends_on_id":"b-3","type":"blocks"},{"depends_on_id":"b-2","type":"blocks"}]}
{"id":"b-2","title":"Part","status":"open","dependencies":[{"depends_on_id":"b-1","type":"parent-child"},{"depends_on_id":"b-4","type":"related"}]}
{"id":"b-3","title":"First","status":"open","dependencies":[{"depends_on_id":"b-5","type":"blocks"}]}
{"id":"b-4","title":"Feature","status":"in_progress","issue_type":"feature"}
{"id":"b-5","title":"Gone","status":"tombstone"}

{"id":"b-6","title":"Half","status":"open","dependencies":[{"depends_on_id":"b-4","type":"parent-child"}]}
{"id":"b-7","title":"Far","status":"open","dependencies":[{"depends_on_id":"external:x","type":"blocks"}]}
"#;
const ALL: [(&str, &str); 7] = [
    ("TODO.md", TODO),
    ("tasks.md", SPEC_KIT),
    ("tasks.md", KIRO),
    ("plan.md", RALPHEX),
    ("tasks.json", TASKMASTER),
    ("prd.json", RALPH),
    ("issues.jsonl", BEADS),
];

fn kind(name: &str, text: &str) -> Result<Option<Kind>> {
    kind_of(&Source::decode(name.as_ref(), text.as_bytes())?, Path::new(name))
}

fn read(name: &str, text: &str) -> Result<Vec<Row>> {
    let kind = kind(name, text)?.expect("it is a list");
    Ok(parse(&Source::decode(name.as_ref(), text.as_bytes())?, &kind)?.tasks.rows)
}

/// Each as `id title<deps`.
fn open(name: &str, text: &str) -> Vec<String> {
    let rows = read(name, text).unwrap().into_iter().filter(Row::is_to_run);
    rows.map(|row| format!("{} {}<{}", row.id, row.title(), row.deps.join(","))).collect()
}

fn row(name: &str, text: &str, id: &str) -> Row {
    read(name, text).unwrap().into_iter().find(|row| row.id == id).unwrap()
}

fn marked(name: &str, text: &str, id: &str) -> String {
    match mark(text.as_bytes(), &kind(name, text).unwrap().unwrap(), &row(name, text, id).identity()) {
        Ok(Mark::Edit(bytes)) => String::from_utf8(bytes).unwrap(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_checklist_has_a_task_for_each_outer_open_box() {
    assert_eq!(open("TODO.md", TODO), ["2 In cents<", "3 Coupons that wrap<", "9 Manual<"]);
    assert_eq!(marked("TODO.md", TODO, "3"), TODO.replace("[] C", "[x] C").replace("[ ] Per", "[x] Per"));
    assert!(row("TODO.md", TODO, "3").remarks.contains("ticked already:\n- Fixed"));
    assert_eq!(open("a.md", "1. [ ] One\n2. [x] Two\n3. [ ] Three\n"), ["1 One<", "3 Three<1"]);
    assert_eq!(open("a.md", "## 1. A\n- [ ] One\n## 2. B\n- [ ] Two\n"), ["1 One<", "2 Two<1"]);
    assert_eq!(marked("a.md", "- ✅ One\n- ⬜ Two\n", "2"), "- ✅ One\n- ✅ Two\n");
}

#[test]
fn spec_kit_tasks_overlap_only_as_their_marks_and_files_allow() {
    let expected = [
        "T002 Model in src/a.rs<T001",
        "T003 View in src/b.rs<T001",
        "T003b More in src/a.rs.<T001,T002",
        "T004 Docs<T002,T003,T003b",
        "T005 Ship<T004",
    ];
    assert_eq!(open("tasks.md", SPEC_KIT), expected);
    assert!(row("tasks.md", SPEC_KIT, "T004").remarks.contains("Buy one"));
    assert_eq!(marked("tasks.md", SPEC_KIT, "T003"), SPEC_KIT.replace("[ ] T003 ", "[X] T003 "));
    let summed_up = format!("{SPEC_KIT}\n| Task | Status |\n|---|---|\n| Set up | done |\n");
    assert_eq!(open("tasks.md", &summed_up), expected);
}

#[test]
fn a_stated_dependency_on_a_later_task_holds_where_the_order_allows() {
    let list = "# Tasks\n\n- [ ] T001 [P] View (depends on T002, T003)\n- [ ] T002 [P] Model (the view depends on this, as does T003)\n- [ ] T003 Ship\n";
    let deps: Vec<_> = read("tasks.md", list).unwrap().into_iter().map(|row| row.deps.join(",")).collect();
    assert_eq!(deps, ["T002", "", "T001,T002"]);
}

#[test]
fn what_its_own_words_close_is_not_run() {
    let list = "# Todo\n\n- [ ] Call after(done)\n- [ ] Ship (DONE)\n- [ ] Skins (wontfix)\n\n### Done ✓\n- [ ] Old\n\n## Someday / maybe\n- [ ] Far\n";
    assert_eq!(open("TODO.md", list), ["1 Call after(done)<"]);
    let stories = RALPH.replace(r#""notes": """#, r#""status": "cancelled""#);
    assert_eq!(open("prd.json", &stories), ["US-1 Last<US-3"]);
}

#[test]
fn a_numbered_group_is_ticked_with_its_last_sub_task() {
    assert_eq!(open("tasks.md", KIRO), ["1.2 Save<1.1", "2.1 List<1.2", "2.2 Sort<2.1", "2-2 Again<2.2"]);
    let save = row("tasks.md", KIRO, "1.2");
    assert!(save.is_begun && save.details.contains("2.1_") && save.remarks.contains("Keep it small"));
    assert_eq!(marked("tasks.md", KIRO, "1.2"), KIRO.replace("[-]", "[x]").replace("[ ] 1. ", "[x] 1. "));
    assert_eq!(marked("tasks.md", KIRO, "2.1"), KIRO.replace("[ ] 2.1", "[x] 2.1"));
    assert_eq!(open("tasks.md", "## 1. A\n- [-] 1.1 Odd\n- [ ] 1.2 Go\n"), ["1.2 Go<"]);
}

#[test]
fn a_ralphex_section_is_one_task_with_the_plans_commands() {
    assert_eq!(open("plan.md", RALPHEX), ["2a Flags<1", "3 Verify acceptance criteria<2a"]);
    assert_eq!(row("plan.md", RALPHEX, "3").commands, ["make test", "make lint"]);
    assert_eq!(marked("plan.md", RALPHEX, "2a"), RALPHEX.replace("[ ] c", "[x] c").replace("[ ] d", "[x] d"));
}

#[test]
fn taskmaster_tasks_are_set_to_done_with_their_open_sub_tasks() {
    assert_eq!(open("tasks.json", TASKMASTER), [r#"2 Käse "status": "pending"<1"#, "3 Top<2"]);
    assert!(row("tasks.json", TASKMASTER, "2").details.contains("Test strategy: Taste it"));
    let done = TASKMASTER
        .replace("in-progress", "done")
        .replace(r#""b", "status": "pending""#, r#""b", "status": "done""#);
    assert_eq!(marked("tasks.json", TASKMASTER, "2"), done);
    assert_eq!(
        marked("tasks.json", TASKMASTER, "3"),
        TASKMASTER.replace(r#"["2.10"]"#, r#"["2.10"], "status": "done""#)
    );

    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("state.json"), r#"{"currentTag": "other"}"#).unwrap();
    assert_eq!(open(root.path().join("tasks/tasks.json").to_str().unwrap(), TASKMASTER), ["1 Elsewhere<"]);
}

#[test]
fn ralph_stories_go_by_priority() {
    assert_eq!(open("prd.json", RALPH), ["US-2 First<US-3", "US-1 Last<US-2"]);
    assert_eq!(row("prd.json", RALPH, "US-2").details, "\n\nAcceptance criteria:\n- It adds up");
    assert_eq!(marked("prd.json", RALPH, "US-2"), RALPH.replace(":false", ":true"));
}

#[test]
fn beads_wait_for_blockers_and_parts_and_epics_are_not_run() {
    assert_eq!(
        open("issues.jsonl", BEADS),
        ["b-2 Part<b-3", "b-3 First<b-5", "b-4 Feature<b-6", "b-6 Half<"]
    );
    let identity = row("issues.jsonl", BEADS, "b-3").identity();
    assert_eq!(mark(BEADS.as_bytes(), &Kind::Beads, &identity), Ok(Mark::Close("b-3".to_owned())));
}

#[test]
fn a_lists_documents_are_its_own_and_not_other_plans() {
    let files = [
        "openspec/project.md",
        "openspec/changes/a/tasks.md",
        "openspec/changes/a/notes.md",
        "openspec/changes/a/specs/cart/spec.md",
        "plans/cart.md",
        "plans/cart-design.md",
        "plans/shop-design.md",
    ];
    let (root, _) = library(&files.map(|name| (name, "")));
    let of = |at: usize, kind| documents(root.path(), files[at].as_ref(), &kind);
    assert_eq!(of(1, Kind::OpenSpec), [files[2], "openspec/changes/a/specs/", files[3], files[0]]);
    assert_eq!(of(4, Kind::Ralphex), [files[5]]);
}

#[test]
fn prose_and_tables_with_boxes_are_no_lists() {
    for text in [
        "# Cart\n\n## Acceptance criteria\n- [ ] 1. It adds\n- [ ] 2. It rounds\n",
        "# Cart\n\n**Done when:**\n- [ ] It adds\n",
        "# Implementation plan\n\nAdd a cart.\n\n## Verification\n- [ ] a\n- [ ] b\n- [ ] c\n",
        "# Cart\n\nAdd a cart.\nMake it quick.\n\n- [ ] Ask Ada\n",
        "# Cart\n\n- ✅ Quick\n- ✅ Cheap\n",
        "| # | Task |\n|---|---|\n| 1 | Add |\n\n### Task 1: Add\n- [ ] a\n- [ ] b\n",
    ] {
        assert_eq!(kind("plan.md", text), Ok(None), "{text}");
    }
    assert_eq!(
        open(
            "plan.md",
            "Add a cart.\nMake it quick.\n## Tasks\n- [ ] Add\n## Success criteria\n- [ ] Quick\n"
        ),
        ["1 Add<"]
    );
}

#[test]
fn what_cannot_be_understood_is_refused_with_its_line() {
    let cycle = r#"{"id":1,"title":"a","dependencies":[2]},{"id":2,"title":"b","dependencies":[1]}"#;
    for (name, text, line, cause) in [
        ("tasks.json", "{\"tasks\": [\n{\"id\": 1,}\n]}", 2, "not valid JSON"),
        ("tasks.json", "{\"tasks\": [\n3]}", 2, "a task is not a JSON object"),
        ("tasks.json", "{\"tasks\": []}", 1, "no task"),
        (
            "tasks.json",
            "{\"tasks\": [\n{\"id\":1,\"title\":\"a\",\"dependencies\":[7]}]}",
            2,
            "`7`, which is no task",
        ),
        ("tasks.json", &format!("{{\"tasks\": [\n{cycle}]}}"), 2, "cycle"),
        ("package.json", "{\"name\": \"shop\"}", 1, "no task list"),
        (
            "prd.json",
            "{\"userStories\": [\n{\"id\":\"a\",\"title\":\"a\",\"passes\":\"no\"}]}",
            2,
            "not clear",
        ),
        ("issues.jsonl", "{\"id\":\"a\",\"title\":\"a\"}\n<<<<<<< HEAD\n", 2, "not valid JSON"),
        ("issues.jsonl", "{\"id\":\"--all\",\"title\":\"a\"}\n", 1, "no beads issue"),
        ("issues.jsonl", "{\"id\":\"a\",\"title\":\"a\",\"priority\":\"soon\"}", 1, "no priority"),
        ("TODO.md", "- [x] a\n- [?] b\n", 2, "`[?]`"),
        ("TODO.md", "- [ ] a\n```\n- [ ] b\n", 2, "never closed"),
        ("TODO.md", "- a\n- ✅ b\n", 2, "none has a box"),
        ("TODO.md", &"- [ ] a\n".repeat(1_001), 1_001, "more than 1000"),
    ] {
        assert_problems(read(name, text), &[(line, cause)]);
    }
}

#[test]
fn a_task_is_found_after_edits_around_it_and_not_after_edits_to_it() {
    let before = "## A\n- [ ] Test\n- [ ] Ship\n## B\n- [ ] Test\n";
    let after = |id: &str, text: &str| {
        mark(text.as_bytes(), &Kind::Checklist, &row("TODO.md", before, id).identity()).unwrap()
    };
    let longer = format!("- [ ] New\n{before}");
    assert_eq!(after("3", &longer), Mark::Edit(longer.replace("B\n- [ ]", "B\n- [x]").into()));
    assert_eq!(after("1", &before.replacen("- [ ] Test\n", "", 1)), Mark::Changed);
    assert_eq!(after("2", &before.replace("Ship", "Ship\n  - by sea")), Mark::Changed);
    assert_eq!(after("2", &before.replace("[ ] Ship", "[~] Ship")), Mark::Changed);
    let renumbered = "- [ ] T001 New\n- [ ] T002 Ship\n";
    let found =
        mark(renumbered.as_bytes(), &Kind::SpecKit, &row("tasks.md", "- [ ] T001 Ship\n", "T001").identity());
    assert_eq!(found, Ok(Mark::Edit(renumbered.replace("[ ] T002", "[X] T002").into())));
}

#[test]
fn however_it_was_saved_a_mark_changes_the_same_and_bears_repeating() {
    let savings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
    ];
    for (name, text) in &ALL[..6] {
        let kind = kind(name, text).unwrap().unwrap();
        for row in read(name, text).unwrap().iter().filter(|row| row.is_to_run()) {
            for save in savings {
                let expected = save(&marked(name, text, &row.id));
                assert_eq!(mark(&expected, &kind, &row.identity()), Ok(Mark::AlreadyMarked));
                assert_eq!(mark(&save(text), &kind, &row.identity()), Ok(Mark::Edit(expected)));
            }
        }
    }
}

#[test]
fn marking_a_task_of_any_mutant_finishes_it_and_keeps_the_other_open_tasks() {
    for (name, sample) in ALL {
        fuzz::texts(&[sample], |text, _| {
            let Ok(Some(kind)) = kind(name, text) else { return };
            let rows = |bytes: &[u8]| {
                parse(&Source::decode(name.as_ref(), bytes)?, &kind).map(|list| list.tasks.rows)
            };
            let before = rows(text.as_bytes()).unwrap_or_default();
            let mut open = before.iter().filter(|row| row.is_to_run()).map(Row::identity);
            let Some(first) = open.next().filter(|_| kind != Kind::Beads) else { return };
            let Ok(Mark::Edit(after)) = mark(text.as_bytes(), &kind, &first) else {
                panic!("{first:?} is not marked")
            };
            assert_eq!(mark(&after, &kind, &first), Ok(Mark::AlreadyMarked));
            open.for_each(|other| {
                assert!(matches!(mark(&after, &kind, &other), Ok(Mark::Edit(_))), "{other:?}")
            });
        });
    }
}

#[test]
fn a_box_in_a_heading_speaks_for_its_section() {
    let list = "# Tasks\n\n### [x] T001: Old\n- [ ] A criterion\n\n### [ ] T002: New\n- [ ] A step\n\n### [ ] T003: Bare\nProse.\n";
    assert_eq!(open("tasks.md", list), ["T002 New<T001", "T003 Bare<T002"]);
    let ticked = list.replace("[ ] T002", "[x] T002").replace("[ ] A step", "[x] A step");
    assert_eq!(marked("tasks.md", list, "T002"), ticked);
}

#[test]
fn what_stands_apart_from_numbered_tasks_is_not_run() {
    let list = "# Plan\n\n## Work\n- [ ] 1. Store\n- [ ] 2. Show\n- [ ] 2.1 List\n- [ ] 2.2* Fuzz\n\n## Rollback plan\n- [ ] Drop the table\n\n\
        ## Notes\n- [ ] Ask the team\n\n## 3. Deferred\n- [ ] 3.1 Sync\n";
    assert_eq!(open("tasks.md", list), ["1 Store<", "2.1 List<1"]);
}

#[test]
fn a_heading_that_names_a_feature_closes_nothing() {
    let list = "## Phase 4: User Story 2 - Complete Tasks (Priority: P2)\n- [ ] T001 Add\n## Phase 5: Cancelled orders\n- [ ] T002 Ship\n";
    assert_eq!(open("tasks.md", list), ["T001 Add<", "T002 Ship<T001"]);
    assert_eq!(open("TODO.md", "## Write the rollback plan\n- [ ] 5* rating\n"), ["1 5* rating<"]);
}

#[test]
fn what_closes_a_box_closes_a_section() {
    let list = "### Task 1: A\n- [ ] a\n### [ ] Task 2: ~~B~~\n## Deferred\n### Task 3: C\n- [ ] c\n## [~] Phase 2\n### [ ] Task 4: D\n";
    assert_eq!(open("plan.md", list), ["1 A<"]);
    assert_eq!(
        open("tasks.md", "- [ ] 1. A\n## Rollback steps\n- [ ] 1. Drop\n## [~] Sync\n- [ ] 2. Push\n"),
        ["1 A<"]
    );
}

#[test]
fn a_box_in_a_subheading_is_a_step() {
    let list = "## Task 1: A\n- [x] a\n### [ ] Tests\n## Task 2: B\n### [x] Part\n- [ ] A criterion\n## **[ ] Task 3: C**\n";
    assert_eq!(open("plan.md", list), ["1 A<", "3 C<1"]);
    assert_eq!(marked("plan.md", list, "1"), list.replace("[ ] Tests", "[x] Tests"));
}

#[test]
fn a_groups_step_that_is_ticked_with_its_last_part_is_asked_of_that() {
    let list = "- [ ] 1. Store\n  - [ ] 1.1 Schema\n  - [ ] Migrate\n- [ ] 2. Show\n";
    assert!(row("tasks.md", list, "1.1").remarks.contains("- Migrate"));
}

#[test]
fn one_item_does_not_decide_the_kind_and_neither_does_a_summary() {
    for list in
        ["## Next steps\n- [ ] T5 tokenizer\n- [ ] A\n- [ ] B\n", "- [ ] A\n- [ ] B\n## [x] Task 1: Old\n"]
    {
        assert_eq!(kind("TODO.md", list).unwrap(), Some(Kind::Checklist));
    }
    let list = "| ID | Task |\n|---|---|\n| T001 | A |\n| T002 | B |\n\n### [x] T001: A\n### [ ] T002: B\n";
    assert_eq!(open("tasks.md", list), ["T002 B<T001"]);
}
