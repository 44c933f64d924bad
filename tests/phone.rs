//! Questions on a phone, against a stand-in for ntfy.

use std::fs;

use serde_json::Value;

use crate::common::ntfy::Ntfy;
use crate::common::repository::PASSES;
use crate::common::{Bench, wait_until};

const TOPIC: &str = "night-7f3a9c2e51d84b60";
const LOGIN: &str = "tk_0123456789abcdefghijklmnopqrs";
const RUN: &[&str] = &["run", "w.yaml", "--prompt", "The release"];

fn with_phone(mut bench: Bench, more: &str) -> (Bench, Ntfy) {
    let ntfy = Ntfy::start();
    let phone = format!("phone: {{ ntfy: \"{}/{TOPIC}\", token_env: PHONE_LOGIN{more} }}\n", ntfy.server);
    bench.write("../home/.config/watchdeck/config.yaml", phone);
    bench.variables.push(("PHONE_LOGIN", LOGIN.into()));
    (bench, ntfy)
}

/// A step, whose result is then to be approved.
fn asking() -> (Bench, Ntfy) {
    let bench = Bench::with_agent("env > $HOME/variables; echo Draft");
    bench.write(
        "w.yaml",
        "workflow: w\nagents: [{ prompt: Write., output: draft.md, approve: true }, { prompt: Go on. }]\n",
    );
    with_phone(bench, "")
}

fn labels(message: &Value) -> Vec<&str> {
    message["actions"].as_array().unwrap().iter().map(|button| button["label"].as_str().unwrap()).collect()
}

fn token(message: &Value, index: usize) -> &str {
    message["actions"][index]["body"].as_str().unwrap()
}

/// The first message of the question `id`.
fn question(ntfy: &Ntfy, id: &str) -> Value {
    let is_it = |message: &&Value| {
        message["sequence_id"].as_str().is_some_and(|own| own.ends_with(&format!("-{id}-0")))
    };
    wait_until("the question is published", || ntfy.state().messages.iter().any(|message| is_it(&message)));
    ntfy.state().messages.iter().find(is_it).unwrap().clone()
}

fn answers(bench: &Bench) -> Vec<String> {
    let answered = bench.events().into_iter().filter(|event| event["event"] == "answered");
    answered
        .map(|event| format!("{} {} {}", event["question"], event["choice"], event["via"]).replace('"', ""))
        .collect()
}

#[test]
fn a_button_answers_once_and_nothing_else_does() {
    let (bench, ntfy) = asking();
    bench.run(&[RUN, &["--detach"]].concat()).exits(0);
    let message = question(&ntfy, "q1");
    assert_eq!(message["actions"][0]["url"], format!("{}/{TOPIC}-reply", ntfy.server));
    let kept = fs::read_to_string(bench.run_dir().join(".run/phone.json")).unwrap();
    let hash = kept.split('"').find(|word| word.len() == 64).unwrap();
    for reply in [
        "stop",
        "q1 stop",
        hash,
        &"0".repeat(32),
        &"x".repeat(900_000),
        token(&message, 0),
        token(&message, 1),
    ] {
        ntfy.reply(reply);
    }
    bench.wait_for_state("done");
    assert_eq!(answers(&bench), ["q1 approve phone"]);
    assert!(ntfy.message("The run is done")["message"].as_str().unwrap().contains("w · done"));
    wait_until("it is withdrawn", || ntfy.state().deleted == [message["sequence_id"].as_str().unwrap()]);

    assert!(ntfy.state().heads.iter().all(|head| head.contains(&format!("Bearer {LOGIN}"))));
    let files = walkdir::WalkDir::new(bench.run_dir()).into_iter().flatten().map(|entry| entry.into_path());
    for text in files.chain([bench.home.join("variables")]).flat_map(fs::read_to_string) {
        assert!([TOPIC, LOGIN, token(&message, 0)].iter().all(|secret| !text.contains(secret)), "{text}");
    }
}

#[test]
fn a_button_for_evidence_that_has_changed_counts_for_nothing() {
    let (bench, ntfy) = asking();
    bench.run(&[RUN, &["--detach"]].concat()).exits(0);
    let stale = question(&ntfy, "q1");
    fs::write(bench.run_dir().join("draft.md"), "Something else").unwrap();
    ntfy.reply(token(&stale, 0));
    question(&ntfy, "q2");
    assert_eq!((answers(&bench), bench.calls().len()), (Vec::new(), 1));
}

#[test]
fn an_answer_given_with_no_runner_counts_at_the_next_resume() {
    let (bench, ntfy) = asking();
    bench.run(RUN).exits(3);
    ntfy.reply(token(&question(&ntfy, "q1"), 0));
    bench.run(&["resume"]).exits(0);
    assert_eq!(answers(&bench), ["q1 approve phone"]);
    assert_eq!(ntfy.state().messages.iter().filter(|message| !labels(message).is_empty()).count(), 1);
}

#[test]
fn a_server_that_hangs_holds_up_nothing_and_one_that_talks_nonsense_is_told_of_once() {
    let (bench, ntfy) = asking();
    ntfy.state().fault = Some("");
    bench.run(&["run", "quick", "--prompt", "x"]).exits(0);

    ntfy.state().fault = Some("<html>Log in to the hotel's network</html>\n");
    let asked = ntfy.state().heads.len();
    bench.run(&[RUN, &["--detach"]].concat()).exits(0);
    wait_until("it has tried again, and told", || {
        ntfy.state().heads.len() > asked + 2 && bench.status()["notices"][0].is_string()
    });
    ntfy.state().fault = None;
    ntfy.reply(token(&question(&ntfy, "q1"), 0));
    bench.wait_for_state("done");
    let notices = bench.status()["notices"].clone();
    assert!(
        notices[0].as_str().unwrap().contains("does not answer as ntfy does") && notices[1].is_null(),
        "{notices}"
    );
}

#[test]
fn a_protected_change_is_approved_only_from_a_message_that_shows_it() {
    for (more, lines, is_shown) in
        [("", 1, false), (", evidence: true", 1, true), (", evidence: true", 2000, false)]
    {
        let worker = format!("seq {lines} | sed 's/^/secret_formula /' > notes.txt");
        let (bench, ntfy) =
            with_phone(Bench::with_repository(&worker, PASSES, "protected: [notes.txt]\n"), more);
        bench.run(&["work", "Change the notes"]).exits(3);
        let message = question(&ntfy, "q1");
        let text = message["message"].as_str().unwrap();
        assert_eq!(labels(&message), ["approve", "reject", "skip"][usize::from(!is_shown)..], "{text}");
        assert_eq!((text.contains("secret_formula"), text.len() < 4096), (!more.is_empty(), true), "{text}");
    }
}

#[test]
fn doctor_tries_the_way_there_and_back_and_shows_no_topic() {
    let (bench, ntfy) = asking();
    bench.run(&["doctor", "--phone"]).exits(0).says(&["on its way"]);
    ntfy.message("This is a test");
    assert!(!bench.run(&["doctor"]).exits(0).stdout.contains(TOPIC));
    ntfy.state().fault = Some("no");
    bench.run(&["doctor", "--phone"]).exits(1).says(&["does not answer as ntfy does"]);

    bench.settings(&format!("phone: {{ ntfy: \"{}/{TOPIC}\" }}\n", ntfy.server));
    bench.run(&[RUN, &["--dry-run"]].concat()).exits(0).says(&["Agents can read the phone's topic"]);
    bench.settings("phone: { ntfy: \"https://ann:hunter2@ntfy.sh/t\", token_env: tk_secret }\n");
    let refused = bench.run(&["doctor"]).exits(2).says(&[
        "watchdeck.yaml:3",
        "not the address of a topic",
        "not a variable's name",
    ]);
    assert!(!refused.stderr.contains("hunter2") && !refused.stderr.contains("tk_secret"));
    bench.settings("phone: off\n");
    bench.run(&["doctor", "--phone"]).exits(2).says(&["the phone is turned off"]);
}

#[test]
fn a_plan_with_its_commands_is_not_approved_unseen() {
    let planner = r#"echo '{"tasks": [{"id": "1", "task": "Do it", "verify": "`true`", "deps": []}], "assumptions": [], "questions": []}'; exit"#;
    let (bench, ntfy) = with_phone(Bench::with_repository(planner, PASSES, ""), "");
    bench.run(&["work", "--plan", "An idea"]).exits(3);
    assert_eq!(labels(&question(&ntfy, "q1"))[0], "revise");
}

#[test]
fn a_diff_is_not_sent_and_a_question_with_nothing_else_has_no_buttons() {
    for (text, sent, has_buttons) in [
        (r"Apply?\ndiff --git a/x b/x\n+private", "Apply?", true),
        (r"> private\nApply?", "A question waits. Read it in the console.", false),
    ] {
        let (bench, ntfy) = with_phone(Bench::with_agent(""), "");
        bench.write("w.yaml", format!("workflow: w\nagents: [{{ ask: \"{text}\" }}]\n"));
        bench.run(&["run", "w.yaml"]).exits(3);
        let message = question(&ntfy, "q1");
        assert_eq!(
            (message["message"].as_str(), !message["actions"][0].is_null()),
            (Some(sent), has_buttons)
        );
    }
}

#[test]
fn a_run_that_ends_before_the_server_answers_still_says_so() {
    let (bench, ntfy) = asking();
    ntfy.state().fault = Some("");
    bench.run(&["run", "quick", "--prompt", "x"]).exits(0).says(&["does not answer"]);
    assert_eq!(bench.status()["state"], "done");
    bench.run(&["verify", bench.status()["run"].as_str().unwrap()]).exits(0);
}

#[test]
fn after_a_change_of_topic_the_question_is_sent_again_and_the_old_buttons_are_void() {
    let (bench, old) = asking();
    bench.run(RUN).exits(3);
    let void = question(&old, "q1");
    let (bench, ntfy) = with_phone(bench, "");
    ntfy.reply(token(&void, 0));
    bench.run(&["resume"]).exits(3);
    ntfy.reply(token(&question(&ntfy, "q1"), 0));
    bench.run(&["resume"]).exits(0);
}
