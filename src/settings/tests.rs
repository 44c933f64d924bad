use super::*;
use crate::formats::fixtures::{assert_problems, library, source};
use crate::formats::source::{DOCUMENT, Source};
use crate::problem::Result;

fn layered(user: &str, project: &str) -> Result<Loaded> {
    load(&library(&[("user/config.yaml", user), ("project/watchdeck.yaml", project)]).1)
}

#[test]
fn missing_and_empty_files_give_the_defaults() {
    assert_eq!(load(&library(&[]).1).unwrap().settings, Settings::default());
    assert_eq!(layered("", "# nothing yet\nagents:\n").unwrap().settings, Settings::default());
}

#[test]
fn the_project_wins_and_each_value_knows_its_origin() {
    let user = "retries: 5\ntheme: dark\nagents:\n  a: {type: claude, model: x}\n  b: {type: claude, model: 4.10}\nroles: {default: a, judge: a}";
    let project = "retries: 0\r\nsandbox: off\r\nagents: {a: {type: command, command: ./a.sh}}\r\nroles: {judge: b}\r\nruns_dir: out\r\nmax_parallel: 3\r\nretry_delay: 250ms";
    let shown = |row: &layers::InForce| {
        format!("{} = {} ({})", row.key, row.value, row.origin.rsplit('/').next().unwrap())
    };
    let expected = [
        "agents.a = type: command, command: [./a.sh] (watchdeck.yaml:3)",
        "agents.b = type: claude, model: 4.10 (config.yaml:5)",
        "roles.default = a (config.yaml:6)",
        "roles.judge = b (watchdeck.yaml:4)",
        "runs_dir = out (watchdeck.yaml:5)",
        "max_parallel = 3 (watchdeck.yaml:6)",
        "retries = 0 (watchdeck.yaml:1)",
        "retry_delay = 250ms (watchdeck.yaml:7)",
        "step_timeout = 2h (default)",
        "sandbox = off (watchdeck.yaml:2)",
        "theme = dark (config.yaml:2)",
    ];
    assert_eq!(
        layered(user, project)
            .unwrap()
            .in_force()
            .iter()
            .filter(|row| row.origin != "default" || row.key == "step_timeout")
            .map(shown)
            .collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn the_faults_of_both_files_come_at_once() {
    let project = "agents:
  a: {type: command}
  b: {type: openai, model: m, env: {A: b}}
  c: {type: cluade}
  d: {type: openai}
  e: {type: claude, price: {input: 1}}
  f: {type: command, command: []}
max_parallel: 0
step_timeout: 0
retry_delay: 5
sandbox: always
roles: {default: a, judge: nobody}";
    let expected = [
        (1, "did you mean `retries`?"),
        (2, "has no `command`"),
        (3, "no use for `env`"),
        (4, "did you mean `claude`?"),
        (5, "has no `model`"),
        (6, "`output` is missing"),
        (7, "empty list"),
        (8, "from 1 to"),
        (9, "leaves no time"),
        (10, "not a length of time"),
        (11, "auto, required, off"),
        (12, "`nobody`, which is not under `agents`"),
    ];
    assert_problems(layered("retrys: 1", project), &expected);
}

#[test]
fn a_checked_file_may_use_the_agents_of_the_other() {
    let (root, library) = library(&[
        ("user/config.yaml", "agents: {mine: {type: claude}}\nroles: {judge: ours}"),
        ("project/watchdeck.yaml", "agents: {ours: {type: claude}}\nbroken: 1"),
    ]);
    let user = Source::read(&root.path().join("user/config.yaml"), DOCUMENT).unwrap();
    assert_eq!(check(&user, &library), Ok(()));
    assert_eq!(check(&source("roles: {default: mine}"), &library), Ok(()));
    assert_problems(check(&source("roles: {default: mines}"), &library), &[(1, "did you mean `mine`?")]);
    assert!(layered("", "roles: {default: found-at-launch}").is_ok());
}

#[test]
fn secrets_are_neither_frozen_nor_shown_and_come_back_on_resume() {
    let file = "agents:\n  a: {type: claude, env: {KEY: hush}}\n  b: {type: openai, model: m, base_url: 'https://hush:hush@one.test/v1?key=hush'}";
    let loaded = layered("", file).unwrap();
    let frozen = serde_json::to_string(&loaded.settings.without_secrets()).unwrap();
    assert!(!format!("{frozen} {:?}", loaded.in_force()).contains("hush"));

    let resumed = |current: &Settings| {
        let mut settings: Settings = serde_json::from_str(&frozen).unwrap();
        settings.restore_secrets(current);
        settings
    };
    assert_eq!(resumed(&loaded.settings), loaded.settings);
    let moved = resumed(&layered("", &file.replace("one.test", "two.test")).unwrap().settings);
    assert_eq!(moved.agents["b"].base_url.as_deref(), Some("https://one.test/v1"));
    assert!(resumed(&Settings::default()).agents["a"].env.is_empty());
}

#[test]
fn a_misplaced_secret_is_not_repeated() {
    let file = "agents:\n  a: {type: claude, env: KEY=hush}\n  b: {type: openai, model: m, base_url: 'ftp://u:hush@x', api_key_env: sk-hush}";
    let problems = layered("", file).unwrap_err();
    assert_eq!(problems.0.len(), 3);
    assert!(!problems.to_string().contains("hush"), "{problems}");
}

#[test]
fn durations_are_read_or_refused() {
    let read =
        ["5s", "250ms", "1.5h", "1h 30m", "1d", "0"].map(|text| parse_duration(text).unwrap().as_millis());
    assert_eq!(read, [5_000, 250, 5_400_000, 5_400_000, 86_400_000, 0]);
    for text in ["", "5", "-1s", "soon", "366d", "99999999999999999999h", "18446744073709551615s 1000ms"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn shared_files_set_the_heartbeat_and_their_faults_stop_only_autodev() {
    let files = [
        ("user/config.yaml", "autodev: {heartbeat: {max_workers: 9, max_ticks: 9}}"),
        ("project/.lev/config.yaml", "x: 1\nautodev: {y: 1, heartbeat: {max_workers: 2, max_entities: 2}}"),
        ("project/plugins/core-sdlc/config.yaml", "autodev:\n  heartbeat: {interval: soon}"),
        ("project/watchdeck.yaml", "autodev: {heartbeat: {max_entities: 1}}"),
    ];
    let autodev = load(&library(&files).1).unwrap().settings.autodev;
    let super::autodev::Heartbeat { max_entities, max_workers, max_ticks, .. } = autodev.heartbeat;
    assert_eq!([max_entities, max_workers, max_ticks], [1, 2, 9]);
    assert_problems(autodev.check(), &[(2, "`soon`")]);
}

#[test]
fn autodev_refuses_strange_agents_and_folders() {
    let project =
        "agents: {a: {type: claude}}\nautodev:\n  surfaces: [{input: ../x}]\n  profiles: {p: {worker: b}}";
    assert_problems(layered("", project), &[(3, "inside the project"), (4, "not under `agents`")]);
}

#[test]
fn tokens_are_whole_numbers() {
    assert_eq!(["12000", "50k", "1.5M"].map(parse_tokens), [Ok(12_000), Ok(50_000), Ok(1_500_000)]);
    for text in ["", "k", "-1", "1.5", "0.0001k", "1e3", "99999999999999999999"] {
        assert!(parse_tokens(text).is_err(), "{text}");
    }
}

#[test]
fn settings_that_load_can_be_frozen_and_the_rest_name_a_line() {
    let (_root, library) = library(&[]);
    std::fs::create_dir(&library.project).unwrap();
    crate::fuzz::texts(&[include_str!("../../tests/samples/settings.yaml")], |text, _| {
        std::fs::write(library.project.join(PROJECT_FILE), text).unwrap();
        match load(&library) {
            Ok(Loaded { settings, .. }) => {
                assert_eq!(serde_json::from_value::<Settings>(serde_json::json!(settings)).unwrap(), settings)
            }
            Err(problems) => assert!(problems.0.iter().all(|problem| problem.line.is_some()), "{problems}"),
        }
    });
}

#[test]
fn each_range_has_both_of_its_ends() {
    for (key, fine, beyond) in [
        ("max_parallel: N", "1 10000", "0 10001"),
        ("retries: N", "0 1000", "-1 1001"),
        ("retry_delay: N", "0 365d", "-1s 366d"),
        ("step_timeout: N", "1ms 365d", "0 366d"),
        ("stale_minutes: N", "0 525600", "-0.1 525601"),
        ("panes: {interval: N}", "10ms 365d", "9ms 366d"),
        ("agents: {a: {type: claude, price: {input: N, output: 1}}}", "0 1000000", "-1 1000001"),
        ("autodev: {heartbeat: {max_workers: N}}", "1 10000", "0 10001"),
        ("autodev: {heartbeat: {max_entities: N}}", "1 10000", "0 10001"),
        ("autodev: {heartbeat: {circuit_breaker_threshold: N}}", "1 10000", "0 10001"),
    ] {
        let loads = |value| layered("", &key.replace('N', value)).is_ok();
        assert!(fine.split(' ').all(loads) && !beyond.split(' ').any(loads), "{key}");
    }
}
