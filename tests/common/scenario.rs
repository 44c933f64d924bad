//! A small run of each workflow that takes its harder turns, and what it comes to, for tests that disturb it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Bench;
use super::replay::{files, timeless};

/// What the scripted agent reports of a whole call, and of one that is still under way.
pub const CALL_TOKENS: u64 = 100;
pub const EARLY_TOKENS: u64 = 10;

pub struct Scenario {
    pub name: &'static str,
    pub start: &'static [&'static str],
    /// The most steps that run at once.
    pub width: usize,
    files: &'static [(&'static str, &'static str)],
    /// A shell pattern for the step's key, what the agent does, and its reply.
    script: &'static [(&'static str, &'static str, &'static str)],
    lands: bool,
}

const PASSES: (&str, &str, &str) = ("*/validator", ":", r#"{"pass": true, "score": 9, "findings": []}"#);

pub const GRAPH: Scenario = Scenario {
    name: "graph",
    start: &["run", "w.yaml", "--prompt", "Rust or Go?"],
    width: 3,
    files: &[(
        "w.yaml",
        "workflow: w\nturns:\n- { parallel: true, skills: [argue-for, argue-against, summarize] }\n\
         - { agents: [{ skill: synthesize, approve: true }] }\n- summarize\n",
    )],
    script: &[],
    lands: false,
};

pub const RIVER: Scenario = Scenario {
    name: "river",
    start: &["river", "Why do merges stall?", "--journal", "notes.md", "--max-legs", "2"],
    width: 1,
    files: &[],
    script: &[
        ("leg-3/probe", ":", r#"{"summary": "the cron table", "findings": ["A backup runs"]}"#),
        ("*/probe", ":", r#"{"summary": "the queue", "findings": ["It stalls at four"]}"#),
        ("*/steer", ":", r#"{"next_probe": "What runs at four?"}"#),
        (
            "leg-3/judge",
            ":",
            r#"{"sufficient": true, "reason": "clear", "output": {"kind": "answer", "content": "The backup"}}"#,
        ),
        ("*/judge", ":", r#"{"sufficient": false, "reason": "a gap", "output": null}"#),
    ],
    lands: false,
};

pub const GOAL: Scenario = Scenario {
    name: "goal",
    start: &["goal", "Open a shop?"],
    width: 4,
    files: &[],
    script: &[
        ("*/settle", ":", r#"{"refined_goal": "Pick a site", "objectives": ["Rank"], "metrics": ["Pays"]}"#),
        ("*/epics", ":", r#"{"epics": ["Study rents"]}"#),
        ("*/items", ":", r#"{"items": [{"description": "Find rents", "agent": "Researcher"}]}"#),
        ("round-1/review/ChiefF*", ":", r#"{"approved": false, "feedback": ["Where is the payback?"]}"#),
        ("*/review/*", ":", r#"{"approved": true, "feedback": []}"#),
    ],
    lands: false,
};

/// Two tasks side by side, so that one lands on a branch that has moved, and a third that needs approval.
pub const WORK: Scenario = Scenario {
    name: "work",
    start: &["work", "--plan-file", "plan.md"],
    width: 2,
    files: &[
        ("old.txt", "as it was\n"),
        (
            "plan.md",
            "| # | Dep | Task | Done | Valid |\n|-|-|-|-|-|\n| 1 | | One | | |\n| 2 | | Two | | |\n| 3 | 1, 2 | Three | | |\n",
        ),
    ],
    script: &[
        ("task-1/*/worker", "echo one > one.txt && echo renewed > old.txt", "Made one."),
        ("task-2/*/worker", "echo two > two.txt", "Made two."),
        ("task-3/*/worker", "cat one.txt two.txt > deps.lock", "Locked both."),
        PASSES,
    ],
    lands: true,
};

/// One plan needs approval, one fails its gate at first, and one waits for that.
pub const AUTODEV: Scenario = Scenario {
    name: "autodev",
    start: &["autodev", "0", "--max-workers", "2"],
    width: 2,
    files: &[
        ("docs/specs/flaky.md", "---\nstatus: ready\n---\n# Flaky\n"),
        ("docs/specs/held.md", "---\nstatus: ready\n---\n# Held\n"),
        ("docs/specs/then.md", "---\nstatus: ready\ndepends_on: flaky\n---\n# Then\n"),
    ],
    script: &[
        ("task-flaky*/attempt-1/worker", "echo oops > broken", "Tried."),
        ("task-flaky*/worker", "rm -f broken && echo mended > flaky.txt", "Mended."),
        ("task-held*/worker", "echo locked > deps.lock", "Locked."),
        ("task-then*/worker", "cat flaky.txt > then.txt", "Built on it."),
        PASSES,
    ],
    lands: true,
};

pub const ALL: [Scenario; 5] = [GRAPH, RIVER, GOAL, WORK, AUTODEV];

const SETTINGS: &str = r#"agents:
  w: { type: claude, command: [./scripted.sh], model: scripted-w }
  v: { type: claude, command: [./scripted.sh], model: scripted-v }
roles: { default: w, validator: v }
retries: 0
gates: { whole: '. "$HOME/hook"; test ! -e broken' }
protected: [deps.lock]
"#;

impl Scenario {
    /// A project whose scripted agent speaks as Claude Code does. It and the gate first run `~/hook`.
    pub fn bench(&self) -> Bench {
        let bench = Bench::new();
        bench.hook("");
        let early = json!({ "type": "stream_event", "event": { "type": "message_delta",
            "delta": { "stop_reason": "tool_use" }, "usage": { "output_tokens": EARLY_TOKENS } } });
        let mut script = format!("echo '{early}'\n. \"$HOME/hook\"\ncase $WATCHDECK_STEP in\n");
        for (pattern, deed, reply) in self.script.iter().chain([&("*", ":", "Said in '$WATCHDECK_STEP'.")]) {
            let result = json!({ "type": "result", "is_error": false, "result": reply, "usage": { "output_tokens": CALL_TOKENS } });
            let said =
                json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": reply }] } });
            script += &format!("  {pattern}) {deed} && echo '{said}' && echo '{result}' ;;\n");
        }
        bench.agent("scripted.sh", &(script + "esac"));
        bench.write("watchdeck.yaml", SETTINGS);
        self.files.iter().for_each(|(name, text)| drop(bench.write(name, text)));
        if self.lands {
            bench.init_repository();
            bench.write("notes.txt", "The user's own, not committed.\n");
        }
        bench
    }
}

/// Sends the first draft or round back, and lets the rest go on. Each note must reach an agent's prompt.
pub fn operator(question: &Value) -> (&'static str, &'static str) {
    match question["key"].as_str().unwrap() {
        "02/approval-1" => ("revise", "Shorter."),
        "round-1/decision" => ("revise", "Add Leeds."),
        "leg-2/cord" => ("continue", "Read the cron table."),
        _ => ("approve", ""),
    }
}

/// All that a run leaves for its user and gave to its agents, by name, without what differs from run to run.
pub struct Upshot(BTreeMap<String, String>);

impl Upshot {
    pub fn of(bench: &Bench) -> Self {
        let status = bench.status();
        let (run, dir) = (status["run"].as_str().unwrap(), Path::new(status["dir"].as_str().unwrap()));
        let mut all = BTreeMap::new();
        let places = [
            ("project", bench.project.clone()),
            ("run", dir.to_owned()),
            ("prompt", bench.home.join("prompts")),
            ("worktree", bench.home.join(".local/state/watchdeck/worktrees")),
        ];
        for (place, folder) in places {
            let unsteady = [".git", "runs", ".run", "BRIEF.md"];
            for (name, content) in files(&folder, &unsteady) {
                // A report's folders are its day.
                let name: PathBuf =
                    name.iter().filter(|part| part.to_string_lossy().parse::<u16>().is_err()).collect();
                all.insert(format!("{place} {}", name.display()), timeless(&content));
            }
        }
        let mut result = status["result"].clone();
        // How many it takes depends on when an answer comes.
        result["ticks"].take();
        all.insert("result".to_owned(), format!("{} {result}", status["state"]));
        let events = bench.events();
        let of_kind = |kind: &'static str| events.iter().filter(move |event| event["event"] == kind);
        let asked = of_kind("asked").map(|event| format!("{} {}\n", event["id"], event["key"]));
        let answered =
            of_kind("answered").map(|e| format!("{} {} {}\n", e["question"], e["choice"], e["note"]));
        all.insert("questions".to_owned(), asked.chain(answered).collect());
        if bench.project.join(".git").exists() {
            let mut landed = bench.landed();
            landed.sort();
            all.insert("commits".to_owned(), landed.join("\n"));
            all.insert("tree".to_owned(), bench.git(&["ls-tree", "-r", "main"]));
            all.insert("branches".to_owned(), bench.git(&["branch"]));
            all.insert("changes".to_owned(), bench.git(&["status", "--short", "--untracked-files=no"]));
        }
        let steady = |text: &str| {
            let text = text.replace(run, "RUN").replace(bench.project.to_str().unwrap(), "PROJECT");
            let mut parts = text.split("landed as ");
            parts.next().into_iter().chain(parts.map(|part| &part[12..])).collect::<String>()
        };
        Self(all.iter().map(|(name, text)| (steady(name), steady(text))).collect())
    }

    #[track_caller]
    pub fn assert_is(&self, undisturbed: &Self) {
        for name in self.0.keys().chain(undisturbed.0.keys()) {
            assert_eq!(self.0.get(name), undisturbed.0.get(name), "{name} is not as in an undisturbed run");
        }
    }
}

impl Bench {
    pub fn hook(&self, script: &str) {
        fs::write(self.home.join("hook"), script).unwrap();
    }

    /// The log of the project's one run, found without the program's help.
    pub fn log(&self) -> Option<PathBuf> {
        let mut runs = fs::read_dir(self.project.join("runs")).ok()?.flatten();
        let run = runs.find(|run| !run.file_name().as_encoded_bytes().starts_with(b"."))?;
        Some(run.path().join(".run/events.jsonl"))
    }

    /// Its whole lines.
    pub fn events(&self) -> Vec<Value> {
        let log = self.log().map(|log| fs::read(log).unwrap()).unwrap_or_default();
        let lines = log.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        lines.map(|line| serde_json::from_slice(line).unwrap()).collect()
    }
}

/// The keys of the steps that have a result in `events`.
pub fn finished(events: &[Value]) -> Vec<&str> {
    let finished = events.iter().filter(|event| event["event"] == "finished");
    finished.map(|event| event["key"].as_str().unwrap()).collect()
}
