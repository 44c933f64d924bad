//! `autodev status`: the queue as scripts read it.

use serde_json::json;

use crate::common::Bench;

#[test]
fn the_queue_is_shown_in_running_order_with_true_reasons_and_nothing_starts() {
    let bench = Bench::new();
    for (name, front) in [
        ("b", "status: To-Do"),
        ("a", "lifecycle_state: ready\npriority: low"),
        ("c", "status: ready\npriority: 0"),
        ("draft", "status: draft"),
        ("held", "status: ready\ndepends_on: [draft]"),
        ("broken", "status: [ready"),
    ] {
        bench.write(&format!(".lev/pm/plans/{name}.md"), format!("---\n{front}\n---\n# {name}\n"));
    }
    bench.write(".lev/config.yaml", "theirs: 1\nautodev:\n  heartbeat: { interval: 10m, max_workers: 2 }\n");
    bench.write(".lev/validation-gates.yaml", "checks:\n  lint: { status: declared, command: touch ran }\n");

    let shown = bench.run(&["autodev", "status", "--json", "--max-workers", "4"]).exits(0).json();
    let column = |list: &str, field: &str| {
        json!(shown[list].as_array().unwrap().iter().map(|row| &row[field]).collect::<Vec<_>>())
    };
    assert_eq!(
        column("queue", "file"),
        json!(["c", "b", "a"].map(|name| format!(".lev/pm/plans/{name}.md")))
    );
    assert_eq!(column("queue", "priority"), json!(["P0", "P2", "P3"]));
    assert_eq!(
        column("skipped", "file"),
        json!(["broken", "draft", "held"].map(|name| format!(".lev/pm/plans/{name}.md")))
    );
    assert!(shown["skipped"][2]["reason"].as_str().unwrap().contains("draft"));
    assert_eq!((column("gates", "id"), column("gates", "status")), (json!(["lint"]), json!(["declared"])));
    assert_eq!(
        (&shown["settings"]["interval"], &shown["settings"]["max_workers"]),
        (&json!("10m"), &json!(4))
    );
    assert_eq!(bench.run(&["autodev", "--dry-run", "--json"]).exits(0).json()["queue"], shown["queue"]);
    assert!(!bench.project.join("runs").exists() && !bench.project.join("ran").exists());

    bench.write(".lev/config.yaml", "autodev:\n  heartbeat: { interval: soon }\n");
    bench.run(&["autodev", "status"]).exits(2).says(&["config.yaml:2"]);
    bench.run(&["list"]).exits(0);
}
