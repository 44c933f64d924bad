use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tempfile::TempDir;

use super::*;
use crate::flows::autodev::mark::{Marked, mark_done};
use crate::settings::Surface;

/// A project whose plans are in `p/`, each given as its stem and front matter.
fn project(plans: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    fs::create_dir_all(root.path().join("p/done")).unwrap();
    for (stem, front) in plans {
        fs::write(root.path().join(format!("p/{stem}.md")), format!("---\n{front}\n---\nBody\n")).unwrap();
    }
    root
}

fn scanned(root: &TempDir, done: Option<&str>, landed: &[&str]) -> Scan {
    let surface = Surface {
        name: "p".into(),
        input: "p".into(),
        patterns: vec!["*.md".into()],
        done: done.map(Into::into),
    };
    let settings =
        Autodev { surfaces: vec![surface], ready_statuses: vec!["Go on".into()], ..Autodev::default() };
    scan(root.path(), &settings, &landed.iter().map(ToString::to_string).collect())
}

fn queued(scan: &Scan) -> Vec<&str> {
    scan.queue.iter().map(|plan| plan.title.as_str()).collect()
}

#[track_caller]
fn assert_reasons(scan: &Scan, parts: &[&str]) {
    assert_eq!(scan.skipped.len(), parts.len(), "{:?}", scan.skipped);
    for (skipped, part) in scan.skipped.iter().zip(parts) {
        assert!(skipped.reason.contains(part), "no `{part}` in {skipped:?}");
    }
}

#[test]
fn fields_decide_what_runs_and_in_which_order() {
    let root = project(&[
        ("a", "status: To_Do\npriority: LOW"),
        ("b", "lifecycleState: go-on\nsteps: 4\nacceptance_criteria: [x, {y: z}]\nfitness_functions: make"),
        ("c", "status: ready\npriority: 0"),
        ("d", "status: draft\npriority: soon"),
        ("e", "status: ready\npriority: soon"),
        ("f", "status:\nlifecycle_state: Validated"),
    ]);
    let scan = scanned(&root, None, &[]);
    assert_eq!(queued(&scan), ["c", "b", "a"]);
    assert_eq!(scan.queue[1].brief, "Body\n\n## Acceptance criteria\n\n- x\n- y: z");
    assert_eq!(scan.queue[1].gates, [Gate::enforced("fitness-1", "make")]);
    assert_reasons(&scan, &["`draft`", "line 3: `priority`", "`Validated`"]);
    assert!(scan.skipped[2].finished);
}

#[test]
fn dependencies_hold_a_plan_with_the_reason() {
    let root = project(&[
        ("a", "status: ready\ndepends_on: b"),
        ("b", "status: ready\nblocked_by: [a.md]"),
        ("c", "status: ready\nid: twin\ndependencies: a"),
        ("d", "status: ready\nslug: Twin\ndepends_on: [a, nobody]"),
        ("e", "status: ready\ndepends_on: twin"),
        ("f", "status: ready\ndepends_on: [p/old.md, g]"),
        ("g", "status: blocked"),
        ("done/old", "title: Old"),
    ]);
    let scan = scanned(&root, Some("p/done"), &[&Task::plan_stamp("p/g.md", "Body\n")]);
    assert_eq!(queued(&scan), ["f"]);
    assert_reasons(&scan, &["cycle", "cycle", "not finished", "unknown", "ambiguous", "on the branch"]);
}

#[test]
fn a_ring_of_ten_thousand_overflows_nothing() {
    let root = project(&[]);
    for n in 0..10_000 {
        let text = format!("---\nstatus: ready\ndepends_on: {}\n---\nBody", (n + 1) % 10_000);
        fs::write(root.path().join(format!("p/{n}.md")), text).unwrap();
    }
    assert_reasons(&scanned(&root, None, &[]), &["cycle"; 10_000]);
}

#[test]
fn an_unreadable_plan_stops_nothing() {
    let root = project(&[("a", "status: ready\ntitle: a: b"), ("z", "status: ready")]);
    let at = |name: &str| root.path().join("p").join(name);
    fs::write(at("b.md"), [0, 1, 2]).unwrap();
    fs::write(at("c.md"), vec![b'x'; 2 << 20]).unwrap();
    symlink("nowhere", at("d.md")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(at("e.md")).status().unwrap().success());
    let scan = scanned(&root, None, &[]);
    assert_eq!(queued(&scan), ["z"]);
    assert_reasons(&scan, &["line 3", "not a text", "1 MiB", "cannot follow", "not a regular"]);
}

#[test]
fn marking_keeps_every_other_byte_in_any_encoding() {
    let text = "---\r\ntitle: ready é\r\nstatus: # ready?\r\n  'WORD' # ready\r\n---\r\nstatus: ready\r\n";
    let encodings: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace("\r\n", "\r").into(),
        |text| text.replace("\r\n", "\r\r\n").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let root = project(&[]);
        let real = root.path().join("real.md");
        fs::write(&real, encode(&text.replace("WORD", "ready"))).unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        symlink("../real.md", root.path().join("p/a.md")).unwrap();
        let plan = &scanned(&root, Some("p/done"), &[]).queue[0];
        assert_eq!(plan.stamp, Task::plan_stamp("p/a.md", "status: ready\n"));
        assert_eq!(mark_done(root.path(), plan, &["Go on".into()]), Ok(Marked::Done));
        assert_eq!(fs::read(root.path().join("p/done/a.md")).unwrap(), encode(&text.replace("WORD", "done")));
        assert_eq!(fs::read(&real).unwrap(), encode(&text.replace("WORD", "done")));
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn marking_repeats_safely_and_overwrites_nothing() {
    let root = project(&[
        ("a", "status: open"),
        ("b", "status: open"),
        ("c", "status: open"),
        ("done/a", "id: old"),
    ]);
    let at = |name: &str| root.path().join("p").join(name);
    let queue = scanned(&root, Some("p/done"), &[]).queue;
    fs::write(at("b.md"), "---\nstatus: open\n---\nMore\n").unwrap();
    fs::remove_file(at("c.md")).unwrap();
    let marked = [0, 0, 1, 2].map(|n| mark_done(root.path(), &queue[n], &[]).unwrap());
    assert_eq!(marked, [Marked::Done, Marked::Done, Marked::ChangedMeanwhile, Marked::Gone]);
    for (name, part) in [("done/a.md", "id: old"), ("done/a-2.md", "status: done"), ("b.md", "status: open")]
    {
        assert!(fs::read_to_string(at(name)).unwrap().contains(part), "{name}");
    }
}

#[test]
fn dependencies_are_read_as_people_write_them() {
    let root = project(&[
        ("a", "status: Closed"),
        ("b", "status: ✅ Shipped (v2)"),
        ("c, d", "status: done"),
        ("e", "status: cancelled"),
        ("f", "status: ready\ndepends_on: a, b"),
        ("g", "status: ready\ndeps: ['c, d', '[[a]]', [[b]], '[B](b.md)', { id: a }]\nblocked_by: None"),
        ("h", "status: ready\nrequires: Node 20"),
        ("i", "status: ready\ndepends_on: p/e.md, p/a.md"),
        ("j", "status: ready\nrequires: [e]"),
        ("k", "status: ready\ndepends_on: a and z"),
    ]);
    let scan = scanned(&root, None, &[]);
    assert_eq!(queued(&scan), ["f", "g", "h"]);
    let held = "which is not finished: its status is `cancelled`";
    assert_reasons(&scan, &["Closed", "Shipped", "done", "cancelled", held, held, "`z`, which is unknown"]);
}

#[test]
fn a_task_in_the_front_matter_is_new_work_once_it_is_rewritten() {
    let root = project(&[]);
    let write = |fields: &str| {
        fs::write(root.path().join("p/a.md"), format!("---\nstatus: ready\n{fields}\n---\n")).unwrap()
    };
    write("title: A\ndescription: Paint it red");
    let plan = scanned(&root, None, &[]).queue.remove(0);
    write("title: A\ndescription: Paint it red\nupdated: 2026-01-31\npriority: 1");
    assert_reasons(&scanned(&root, None, &[&plan.stamp]), &["on the branch"]);
    assert_reasons(&scanned(&root, None, &[&Task::plan_stamp("p/a.md", "")]), &["going by its body"]);
    write("title: A\ndescription: Paint it blue");
    assert_eq!(queued(&scanned(&root, None, &[&plan.stamp])), ["A"]);
    assert_eq!(mark_done(root.path(), &plan, &[]), Ok(Marked::ChangedMeanwhile));
    write("title: A\ndescription: Paint it red");
    assert_eq!(mark_done(root.path(), &plan, &[]), Ok(Marked::Done));
}
