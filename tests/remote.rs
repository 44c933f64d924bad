//! The `remote` setting. `scripts/check_workers.py` runs the workers, with the real server.

use crate::common::Bench;

const REMOTE: &str = "remote:
  temporal: { address: \"127.0.0.1:1\", namespace: team, queue: night, tls: false, api_key_env: TEMPORAL_KEY }
  git: \"git@build.internal:shop.git\"
  store: \"s3://bucket/watchdeck\"
  roles: [worker, gates]
";

#[test]
fn a_bad_setting_is_refused_with_its_line() {
    let bench = Bench::with_agent("echo fine");
    for (good, bad, line, cause) in [
        ("127.0.0.1:1", "https://temporal.internal", 4, "HOST:PORT"),
        ("git@build.internal:shop.git", "https://ann:hunter2@build.internal/shop.git", 5, "holds a login"),
        ("git@build.internal:shop.git", "origin", 5, "an address that all machines reach"),
        ("gates]", "gate]", 7, "did you mean `gates`"),
        ("s3://bucket/watchdeck", "/shared", 6, "file:///FOLDER"),
    ] {
        bench.settings(&REMOTE.replace(good, bad));
        let refused = bench
            .run(&["run", "quick", "--prompt", "x"])
            .exits(2)
            .says(&[&format!("watchdeck.yaml:{line}"), cause]);
        assert!(!refused.stderr.contains("hunter2"));
    }
    bench.settings(REMOTE);
    bench.run(&["validate", "watchdeck.yaml"]).exits(0);
}

#[cfg(not(feature = "temporal"))]
#[test]
fn a_build_without_the_feature_says_how_to_get_it_and_starts_nothing() {
    let bench = Bench::with_agent("echo fine");
    bench.settings(REMOTE);
    bench.run(&["run", "quick", "--prompt", "x"]).exits(2).says(&["--features temporal"]);
    bench.run(&["worker", "--temporal", "127.0.0.1:1"]).exits(2).says(&["--features temporal"]);
    assert_eq!(bench.run(&["doctor", "--json"]).exits(0).json()["ok"], false);
    assert!(!bench.project.join("runs").exists());
}
