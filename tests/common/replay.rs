//! The property that makes a run crash-proof: it can be resumed from every prefix of its log.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Bench;

type Files = BTreeMap<PathBuf, Vec<u8>>;

/// From an open question to the choice and the note.
pub type Operator = fn(&Value) -> (&'static str, &'static str);

/// Runs `start` to its end. Then cuts the log after each event, as a crash would, and resumes:
/// the artifacts must come out the same, and no step that had finished may run again.
pub fn assert_resumes_from_every_prefix(bench: &Bench, start: &[&str], operator: Operator, seed: u64) {
    assert_resumes_from_prefixes(bench, start, operator, seed, 1);
}

/// The same for a long log: one cut, chosen by the seed, in every `stride` events.
pub fn assert_resumes_from_prefixes(
    bench: &Bench,
    start: &[&str],
    operator: Operator,
    seed: u64,
    stride: usize,
) {
    let mut random = fastrand::Rng::with_seed(seed);
    let result = attend(bench, start, operator)["result"].clone();
    let run = bench.run_dir();
    let finished = files(&run, &[]);
    let log = fs::read_to_string(run.join(".run/events.jsonl")).unwrap();
    let lines: Vec<&str> = log.split_inclusive('\n').collect();
    let events: Vec<Value> = lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    let launched = 1 + events.iter().position(|event| event["event"] == "opened").unwrap();

    let is_an_agents =
        |key: &Value| !events.iter().any(|event| event["key"] == *key && event["kind"].is_string());
    let landing = Landing::of(bench, &events);
    for first in (launched..lines.len()).step_by(stride) {
        let cut = random.usize(first..lines.len().min(first + stride));
        if !landing.as_ref().is_none_or(|landing| landing.rewind(bench, cut)) {
            continue;
        }
        fs::remove_dir_all(&run).unwrap();
        let earlier = &lines[..cut].concat();
        for (name, content) in &finished {
            // A file that the log does not know yet may or may not have been written before the crash.
            let is_known = name.starts_with(".run") || earlier.contains(&format!("\"{}\"", name.display()));
            if is_known || random.bool() {
                fs::create_dir_all(run.join(name).parent().unwrap()).unwrap();
                fs::write(run.join(name), content).unwrap();
            }
        }
        let torn = &lines[cut].as_bytes()[..random.usize(..lines[cut].len())];
        fs::write(run.join(".run/events.jsonl"), [earlier.as_bytes(), torn].concat()).unwrap();
        let _ = fs::remove_file(bench.home.join("calls"));

        let status = attend(bench, &["resume"], operator);
        assert_eq!(status["result"], result, "cut after event {cut}");
        assert_eq!(artifacts(&files(&run, &[])), artifacts(&finished), "cut after event {cut}");
        let keys = |events: &[Value]| {
            let finished =
                events.iter().filter(|event| event["event"] == "finished" && is_an_agents(&event["key"]));
            let mut keys: Vec<String> =
                finished.map(|event| event["key"].as_str().unwrap().to_owned()).collect();
            keys.sort();
            keys
        };
        let mut calls = bench.calls();
        calls.sort();
        assert_eq!(calls, keys(&events[cut..]), "cut after event {cut}");
        bench.run(&["verify", run.to_str().unwrap()]).exits(0);
    }
}

/// Where in the log a run's one task was under way. Its worktree is gone by now, so the log cannot be cut there:
/// `crashes.rs` kills a living run at each of those points.
struct Landing {
    events: std::ops::Range<usize>,
    commit: String,
}

impl Landing {
    fn of(bench: &Bench, events: &[Value]) -> Option<Self> {
        let is_within = |event: &Value| event["key"].as_str().is_some_and(|key| key.contains("/attempt-"));
        let events = events.iter().position(is_within)? + 1..events.iter().rposition(is_within)? + 1;
        Some(Self { events, commit: bench.git(&["rev-parse", "main"]) })
    }

    /// Puts the branch where it was at `cut`, if the log can be cut there.
    fn rewind(&self, bench: &Bench, cut: usize) -> bool {
        let parent = if cut < self.events.start { "^" } else { "" };
        bench.git(&["reset", "--hard", &format!("{}{parent}", self.commit)]);
        !self.events.contains(&cut)
    }
}

/// Runs headless, answering and resuming, until the run is done.
pub fn attend(bench: &Bench, start: &[&str], operator: Operator) -> Value {
    let mut ran = bench.run(&[start, &["--json"]].concat());
    while ran.code == 3 {
        let status = ran.json();
        let (run, question) = (status["run"].as_str().unwrap(), &status["questions"][0]);
        let (choice, note) = operator(question);
        bench.run(&["answer", run, question["id"].as_str().unwrap(), choice, "--note", note]).exits(0);
        ran = bench.run(&["resume", "--json"]);
    }
    ran.exits(0).json()
}

/// Without a journal's times of day.
pub fn timeless(content: &[u8]) -> String {
    let text = String::from_utf8_lossy(content);
    let lines = text.lines().map(|line| line.split_once("  (20").map_or(line, |(start, _)| start));
    lines.collect::<Vec<_>>().join("\n")
}

fn artifacts(files: &Files) -> BTreeMap<&PathBuf, String> {
    let public = files.iter().filter(|(name, _)| {
        !name.starts_with(".run") && !name.ends_with(".gitignore") && !name.ends_with("BRIEF.md")
    });
    public.map(|(name, content)| (name, timeless(content))).collect()
}

/// All below `root`, but for what has one of the names `left_out`.
pub fn files(root: &Path, left_out: &[&str]) -> Files {
    let (mut files, mut folders) = (Files::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| !left_out.iter().any(|name| path.ends_with(name))) {
            if path.is_dir() {
                folders.push(path);
            } else {
                files.insert(path.strip_prefix(root).unwrap().to_owned(), fs::read(&path).unwrap());
            }
        }
    }
    files
}
