//! Watching panes of a real tmux server, which has its own socket in the bench.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::common::{Bench, Ran, wait_until};
use crate::stalls::{answer, events, wait_for_question};

struct Server {
    bench: Bench,
}

impl Server {
    fn new(stale_minutes: &str) -> Self {
        let bench = Bench::new();
        bench
            .write("watchdeck.yaml", format!("panes: {{ stale_minutes: {stale_minutes}, interval: 100ms }}"));
        Self { bench }
    }

    fn run(&self, mut command: Command) -> Ran {
        Ran::of(command.env("TMUX_TMPDIR", self.bench.home.join("tmp")).output().unwrap())
    }

    fn tmux(&self, arguments: &[&str]) -> Ran {
        let mut tmux = Command::new(self.bench.bin.join("tmux"));
        tmux.args(["-f", "/dev/null"]).args(arguments).env_clear().envs(self.bench.environment());
        self.run(tmux)
    }

    fn watchdeck(&self, arguments: &[&str]) -> Ran {
        self.run(self.bench.command(arguments))
    }

    /// A session whose program prints `text`, and keeps what it is told in `~/NAME`.
    fn session(&self, name: &str, text: &str) {
        let script = r#"echo "$1"; while read -r line; do echo "$line" >> "$HOME/$0"; done"#;
        self.tmux(&["new-session", "-d", "-s", name, "sh", "-c", script, name, text]).exits(0);
        wait_until("it has printed", || !self.screen(name).trim().is_empty());
    }

    fn screen(&self, name: &str) -> String {
        self.tmux(&["capture-pane", "-p", "-t", &format!("{name}:")]).stdout
    }

    fn heard(&self, name: &str) -> String {
        fs::read_to_string(self.bench.home.join(name)).unwrap_or_default()
    }

    fn pane(&self, name: &str) -> Value {
        let mut facts = events(&self.bench, "told").into_iter().map(|event| event["fact"].clone());
        facts.rfind(|pane| pane["name"] == format!("{name}:0.0")).unwrap_or_default()
    }

    fn wait_for(&self, name: &str, state: &str) -> Value {
        wait_until(&format!("{name} is {state}"), || self.pane(name)["state"] == state);
        self.pane(name)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn panes_are_listed_and_an_unknown_target_starts_nothing() {
    let server = Server::new("30");
    assert_eq!(server.watchdeck(&["panes", "--json"]).exits(0).stdout, "[]\n");
    server.session("work", "hello");
    server.watchdeck(&["panes"]).exits(0).says(&["%0", "work:0.0"]);
    assert_eq!(server.watchdeck(&["panes", "--json"]).json()[0]["name"], "work:0.0");
    for target in ["wor", "%9", "work:0.7", "work;"] {
        server.watchdeck(&["panes", "--watch", target]).exits(2).says(&["cannot watch", "watchdeck panes"]);
    }
    assert!(!server.bench.project.join("runs").exists());
}

#[test]
fn only_offers_and_stale_panes_are_nudged() {
    let server = Server::new("0.02");
    let nudge = "Enter C-c #{pane_id} $(touch x);";
    server.bench.write("prompts/nudge-pane.md.j2", format!("{{% raw %}}{nudge}{{% endraw %}}"));
    let spared = [("asks", "Which database?"), ("permit", "Proceed? [y/n]"), ("limit", "Rate limit reached")];
    for (name, text) in [("offer", "Shall I continue?"), ("hung", "working")].into_iter().chain(spared) {
        server.session(name, text);
    }
    server.tmux(&["new-session", "-d", "-s", "shell", "env", "PS1=ready ", "sh", "-i"]).exits(0);
    wait_until("the shell is ready", || server.screen("shell").contains("ready"));
    let watch =
        ["panes", "--nudge", "--detach", "--watch", "offer", "%1", "asks:0", "permit:0.0", "limit", "shell"];
    server.watchdeck(&watch).exits(0);

    for name in ["offer", "hung"] {
        wait_until("the ladder is at its top", || server.pane(name)["stall"]["rung"] == "escalate");
        assert_eq!(
            (server.heard(name), &server.pane(name)["state"]),
            (format!("{nudge}\n"), &"stale".into())
        );
    }
    for name in ["asks", "permit", "limit", "shell"] {
        assert_eq!(
            (server.heard(name).as_str(), &server.pane(name)["state"]),
            ("", &"waiting".into()),
            "{name}"
        );
    }
    assert_eq!(server.screen("shell").trim(), "ready");
    assert_eq!(server.bench.status()["questions"].as_array().unwrap().len(), 4);
    server.tmux(&["kill-server"]);
    server.bench.wait_for_state("done");
}

#[test]
fn a_headless_run_samples_on_while_it_asks_and_ends_a_pane_only_when_told() {
    let server = Server::new("0.01");
    server.session("hung", "export MY_TOKEN=hunter2hunter2 sk-abcdefghijklmnopqrstu");
    std::thread::scope(|scope| {
        let runner = scope.spawn(|| server.watchdeck(&["panes", "--watch", "hung"]));
        wait_for_question(&server.bench, "stale:%0");
        assert_eq!(server.pane("hung")["preview"][0], "export MY_TOKEN=[redacted] [redacted]");
        assert_eq!(server.bench.artifact("panes/0.txt").trim(), "export MY_TOKEN=[redacted] [redacted]");
        assert_eq!(server.heard("hung"), "");

        server.tmux(&["send-keys", "-t", "hung:", "news", "Enter"]).exits(0);
        wait_until("the question is withdrawn", || !events(&server.bench, "withdrawn").is_empty());
        answer(&server.bench, "stale:%0", "end");
        runner.join().unwrap().exits(0).says(&["not nudged", "is closed: was ended by you"]);
    });
    server.tmux(&["has-session", "-t", "hung"]).exits(1);
}

#[test]
fn a_pane_whose_agent_left_while_the_runner_was_dead_is_orphaned() {
    let server = Server::new("0");
    server.tmux(&["new-session", "-d", "-s", "work", "sh", "-i"]).exits(0);
    server.tmux(&["send-keys", "-t", "work:", "cat", "Enter"]).exits(0);
    wait_until("the agent runs", || server.watchdeck(&["panes", "--json"]).json()[0]["command"] == "cat");
    server.watchdeck(&["panes", "--watch", "work", "--nudge", "--detach"]).exits(0);
    wait_until("the agent is on record", || !events(&server.bench, "checkpoint").is_empty());
    server.bench.signal_runner(Signal::KILL);
    server.bench.wait_for_state("interrupted");

    server.tmux(&["send-keys", "-t", "work:", "C-d"]).exits(0);
    server.bench.run(&["resume", server.bench.status()["run"].as_str().unwrap(), "--detach"]).exits(0);
    assert!(server.wait_for("work", "orphaned")["socket"].as_str().unwrap().ends_with("/default"));
    answer(&server.bench, "orphaned:%0", "keep");
    wait_until("the answer is taken", || server.pane("work")["question"].is_null());
    server.tmux(&["has-session", "-t", "work"]).exits(0);
}

#[test]
fn a_nudge_is_sent_once_to_a_pane_that_is_slow_to_read_and_drops_an_enter() {
    let server = Server::new("30");
    server.bench.write("prompts/nudge-pane.md.j2", "Go on.");
    for tool in ["stty", "dd"] {
        std::os::unix::fs::symlink(which::which(tool).unwrap(), server.bench.bin.join(tool)).unwrap();
    }
    // As in an agent's input box, an Enter that comes in one read with other text sends nothing.
    let script = r#"stty raw -echo; printf 'Shall I continue?\r\n> '; until [ -e "$HOME/wake" ]; do sleep 0.02; done
while read=$(dd bs=999 count=1 2> /dev/null | tr '\r' @); do
  case $read/$dropped in
    @/) dropped=yes ;;
    @/yes) echo "$line" >> "$HOME/slow"; line=; printf '\r\nThinking\r\n' ;;
    *) line=$line$read; printf %s "$read" ;;
  esac
done"#;
    server.tmux(&["new-session", "-d", "-s", "slow", "sh", "-c", script]).exits(0);
    wait_until("it offers", || server.screen("slow").contains('>'));
    server.watchdeck(&["panes", "--watch", "slow", "--nudge", "--detach"]).exits(0);
    wait_until("the nudge is typed", || server.pane("slow")["stall"]["rung"] == "nudge");
    server.bench.release("wake");
    wait_until("it goes on", || server.pane("slow")["state"] == "active" && !server.heard("slow").is_empty());
    assert_eq!(
        (server.heard("slow").as_str(), &server.bench.status()["notices"]),
        ("Go on.\n", &serde_json::json!([]))
    );
}

#[test]
fn a_pane_may_have_a_threshold_of_its_own() {
    let server = Server::new("30");
    ["quick", "slow", "other"].into_iter().for_each(|name| server.session(name, "working on it"));
    let watch = ["panes", "--detach", "--watch", "quick", "slow", "--stale"];
    server.watchdeck(&[&watch[..], &["other=1s"]].concat()).exits(2).says(&["`other`, which is not watched"]);
    server.watchdeck(&[&watch[..], &["slow=0", "--stale", "300ms"]].concat()).exits(0);
    server.wait_for("quick", "stale");
    assert_eq!(server.pane("slow")["state"], "active");
}
