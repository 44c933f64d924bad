//! The console without a terminal: runs written into a temporary folder, and a fixed clock.

mod answering;
mod flows;
mod history;
mod input;
mod markdown;
mod overnight;
mod random;
mod screens;
mod setup;
mod tasks;

use std::fs;
use std::io::Write;
use std::time::{Duration, Instant};

use crossterm::event::{Event as Input, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::jobs::{Job, Outcome};
use super::state::Console;
use super::update::Message;
use super::{Options, view};
use crate::formats::artifact_name::INPUT;
use crate::formats::library::Library;
use crate::store::artifacts::{publish_unsynced, sha256};
use crate::store::event::*;
use crate::store::folder::{OUTPUT, RunFolder, call_name};
use crate::store::lock::RunLock;
use crate::store::runs::Runs;

fn time(seconds: u64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(1_800_000_000 + seconds)
}

struct Desk {
    _root: tempfile::TempDir,
    console: Console,
}

/// A run whose log the test writes, an event every three seconds. Its runner lives as long as this does.
struct Scripted {
    folder: RunFolder,
    seq: u64,
    prev: String,
    lock: Option<RunLock>,
}

fn console_of(library: Library) -> Console {
    let runs = Runs::at(library.project.join("runs"));
    Console::new(Options {
        library,
        settings: Default::default(),
        runs,
        focus: None,
        demo: false,
        all: false,
    })
}

impl Desk {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let project = root.path().join("shop");
        Self { console: console_of(Library { project, home: None, user: None }), _root: root }
    }

    fn run(&self, slug: &str, title: &str, stages: Vec<Stage>) -> Scripted {
        self.run_of("graph", slug, title, stages)
    }

    fn run_of(&self, kind: &str, slug: &str, title: &str, stages: Vec<Stage>) -> Scripted {
        let folder = RunFolder::at(self.console.runs.dir.dir().join(format!("20270115_080000_{slug}")));
        fs::create_dir_all(folder.commands()).unwrap();
        let lock = RunLock::take(&folder).unwrap();
        let mut run = Scripted { folder, seq: 0, prev: String::new(), lock };
        run.log(Event::Created {
            format: FORMAT,
            kind: kind.into(),
            title: title.into(),
            workflow: if kind == "graph" { "base".into() } else { slug.into() },
        });
        run.log(Event::Wrote {
            key: None,
            file: publish_unsynced(&run.folder, INPUT, title.as_bytes()).unwrap(),
        });
        run.log(Event::Planned { stages });
        run
    }

    fn draw(&mut self, width: u16, height: u16) -> Buffer {
        let area = Rect::new(0, 0, width, height);
        let mut buffer = Buffer::empty(area);
        self.console.prepare_frame(area, time(60));
        view::draw(&self.console, area, &mut buffer);
        self.console.drawn(Instant::now());
        buffer
    }

    /// After reading the disk again, and doing the jobs that the screen needs.
    fn screen(&mut self, width: u16, height: u16) -> String {
        self.console.update(Message::Changed(Vec::new()));
        loop {
            let screen = rows(&self.draw(width, height)).join("\n");
            use Job::{Brief, Compare, PreviewFork, Read, Seek, Steer};
            let is_needed = |job: &Job| {
                matches!(
                    job,
                    Read { .. } | Brief(_) | Seek(_) | Compare(_) | PreviewFork { .. } | Steer { .. }
                )
            };
            if !self.finish_jobs(is_needed) {
                return screen;
            }
        }
    }

    /// Runs the chosen jobs as the loop would. False if there were none.
    fn finish_jobs(&mut self, is_chosen: impl Fn(&Job) -> bool) -> bool {
        let mut outcomes: Vec<Outcome> = Vec::new();
        for job in self.console.jobs.extract_if(.., |job| is_chosen(job)) {
            job.run(&self.console.library.project, |outcome| outcomes.push(outcome));
        }
        outcomes.into_iter().map(|outcome| self.console.update(Message::Done(outcome))).count() > 0
    }

    fn press_at(&mut self, key: char, at: Instant) {
        let code = match key {
            '\n' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            key => KeyCode::Char(key),
        };
        self.console.update(Message::Input(Input::Key(code.into()), at));
    }

    fn press(&mut self, keys: &str) {
        keys.chars().for_each(|key| self.press_at(key, Instant::now()));
    }
}

/// As a terminal shows them: a wide character covers the cell after it.
fn rows(buffer: &Buffer) -> Vec<String> {
    let row = |y| {
        let mut row = String::new();
        let mut x = 0;
        while x < buffer.area.width {
            row += buffer[(x, y)].symbol();
            x += buffer[(x, y)].symbol().width().max(1) as u16;
        }
        row
    };
    (0..buffer.area.height).map(row).collect()
}

impl Scripted {
    fn log(&mut self, event: Event) {
        self.seq += 1;
        let record = Record { seq: self.seq, at: time(3 * self.seq), prev: self.prev.clone(), event };
        let line = serde_json::to_string(&record).unwrap();
        let mut log = fs::OpenOptions::new().create(true).append(true).open(self.folder.log()).unwrap();
        writeln!(log, "{line}").unwrap();
        self.prev = sha256(line.as_bytes());
    }

    fn start(&mut self, key: &str, output: &str) {
        let call = self.folder.join(call_name(key, 1, false));
        fs::create_dir_all(&call).unwrap();
        let mut stream = fs::File::create(call.join(OUTPUT)).unwrap();
        stream
            .write_all(output.as_bytes())
            .and_then(|()| {
                stream.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(time(60).as_second() as u64))
            })
            .unwrap();
        let (agent, model) = ("claude".into(), Some("sonnet".into()));
        self.log(Event::Started(Dispatch {
            key: key.into(),
            role: key.into(),
            attempt: 1,
            agent,
            model,
            inputs: vec![],
            ..Dispatch::default()
        }));
    }

    fn finish(&mut self, key: &str, output: &str) -> FileHash {
        self.start(key, output);
        let reply = publish_unsynced(&self.folder, &format!("{key}.md"), output.as_bytes()).unwrap();
        let usage = Usage { input: 900, output: 340, cost_usd: Some(0.21), ..Usage::default() };
        let artifact = Some(reply.name.clone());
        self.log(Event::Finished(Finish {
            key: key.into(),
            model: None,
            usage,
            reply: reply.clone(),
            artifact,
            value: None,
            ..Finish::default()
        }));
        reply
    }

    fn ask(&mut self, id: &str, evidence: FileHash) {
        self.log(Event::Asked(Question {
            id: id.into(),
            key: format!("{}/{id}", evidence.name.trim_end_matches(".md")),
            kind: QuestionKind::Approval,
            reason: "approve".into(),
            text: format!("Approve {}?\n\nNothing builds on it until you do.", evidence.name),
            options: Vec::new(),
            choices: ["approve", "revise", STOP].map(String::from).into(),
            evidence: vec![evidence],
        }));
        self.log(Event::Idle { state: State::Waiting });
    }
}

/// Each lane is the keys of its steps, with spaces between.
fn stage(id: &str, after: &[&str], lanes: &[&str]) -> Stage {
    let step = |key: &str| PlannedStep { key: key.into(), role: key.into(), output: None, label: None };
    Stage {
        id: id.into(),
        label: id.into(),
        section: None,
        after: after.iter().map(|id| id.to_string()).collect(),
        lanes: lanes.iter().map(|lane| lane.split(' ').map(step).collect()).collect(),
    }
}

fn debate() -> Vec<Stage> {
    vec![stage("turn 1", &[], &["argue-for", "argue-against"]), stage("turn 2", &["turn 1"], &["synthesize"])]
}
