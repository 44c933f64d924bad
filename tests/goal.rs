//! Goal runs, through the binary.

use std::fs;

use serde_json::{Value, json};

use crate::common::replay::{assert_resumes_from_prefixes, attend};
use crate::common::{Bench, Ran, wait_until};

const CHIEFS: [&str; 4] =
    ["ChiefExecutiveOfficer", "ChiefOperatingOfficer", "ChiefTechnologyOfficer", "ChiefFinancialOfficer"];
const AUTO: &[&str] = &["goal", "Open a shop?", "--auto-approve", "--json"];
const OBJECT: &str = r#"echo '{"approved": false, "feedback": ["Where is the payback?"]}'"#;

/// A team that does as it should, but for the shell `cases`, which match a step's key.
fn script(cases: &str) -> String {
    format!(
        r#"case "$WATCHDECK_STEP" in
{cases}
direction/settle) echo '{{"refined_goal": "Pick a site", "objectives": ["Rank sites"], "metrics": ["Pays in a year"]}}';;
*/epics) echo '{{"epics": ["Study rents"]}}';;
*/items) echo '{{"items": [{{"description": "Find rents", "agent": "Researcher"}},
  {{"description": "Compare them", "agent": "junior analyst"}}]}}';;
*/review/*) echo "{{\"approved\": true, \"feedback\": [\"Fine by $WATCHDECK_ROLE\"]}}";;
*) echo "Thinking of $WATCHDECK_STEP" >&2; echo "Said in $WATCHDECK_STEP.";;
esac"#
    )
}

fn team(cases: &str) -> Bench {
    Bench::with_agent(&script(cases))
}

fn answer(bench: &Bench, choice: &str, note: &str) -> Ran {
    let status = bench.status();
    let newest = status["questions"].as_array().unwrap().last().unwrap();
    let (run, id) = (status["run"].as_str().unwrap(), newest["id"].as_str().unwrap());
    bench.run(&["answer", run, id, choice, "--note", note]).exits(0);
    bench.run(&["resume", "--json"])
}

fn question(ran: Ran) -> Value {
    ran.exits(3).json()["questions"][0].clone()
}

fn evidence(question: &Value) -> Vec<&str> {
    question["evidence"].as_array().unwrap().iter().map(|file| file["name"].as_str().unwrap()).collect()
}

fn role(status: &Value, key: &str) -> Value {
    status["steps"].as_array().unwrap().iter().find(|step| step["key"] == key).unwrap()["role"].clone()
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| match rest.split_once(part) {
        Some((_, after)) => after,
        None => panic!("`{part}` is missing or out of order in:\n{text}"),
    });
}

/// A one-page PDF that draws `content`.
fn pdf(content: &str, trailer: &str) -> String {
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        &format!("<< /Filter /Standard /V 1 /R 2 /P -4 /O <{0}> /U <{0}> >>", "ab".repeat(32)),
    ];
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "xref\n0 7\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size 7 /Root 1 0 R {trailer} >>\nstartxref\n{}\n%%EOF\n", file.len())
}

#[test]
fn a_report_is_sent_back_with_a_note_and_then_approved() {
    let bench = team(&format!("round-1/review/ChiefF*) {OBJECT};;"));
    let first = question(bench.run(&["goal", "Open a shop?", "--json"]));
    assert_eq!(
        (&first["kind"], &first["choices"]),
        (&json!("review"), &json!(["approve", "revise", "stop"]))
    );
    assert_eq!(evidence(&first), ["round-1/report.md", "round-1/verdicts.md"]);
    assert_in_order(first["text"].as_str().unwrap(), &["3 of 4", "Where is the payback?"]);
    assert_in_order(&bench.artifact("round-1/verdicts.md"), &CHIEFS);
    let (status, dir) = (bench.status(), bench.run_dir());
    let result =
        json!({ "report": dir.join("report.md"), "transcript": dir.join("transcript.md"), "rounds": 1 });
    assert_eq!(status["result"], result);
    assert_eq!(role(&status, "round-1/item-01"), "SeniorResearcher");
    assert_eq!(role(&status, "round-1/item-02"), "JuniorAnalyst");
    assert_in_order(
        &bench.prompt("round-1/item-02"),
        &["Rank sites", "Said in round-1/item-01", "Compare them"],
    );
    assert_in_order(&bench.prompt("round-1/report"), &["Said in round-1/item-02", "Said in round-1/draft"]);

    let second = question(answer(&bench, "revise", "Add Leeds."));
    assert_eq!(evidence(&second), ["round-2/report.md", "round-2/verdicts.md", "round-2/changes.diff"]);
    assert_in_order(&bench.prompt("round-2/epics"), &["Add Leeds.", "Where is the payback?"]);
    assert_in_order(
        &bench.artifact("round-2/changes.diff"),
        &["@@", "-Said in round-1/", "+Said in round-2/"],
    );

    assert_eq!(answer(&bench, "approve", "").exits(0).json()["result"]["rounds"], 2);
    assert_eq!(bench.calls().iter().filter(|key| key.starts_with("direction/")).count(), 5);
    assert_eq!(bench.artifact("report.md").trim(), "Said in round-2/report.");
    assert_eq!(bench.artifact("round-1/report.md").trim(), "Said in round-1/report.");
    let course = [
        "Open a shop?",
        "Pick a site",
        "Study rents",
        "> Thinking of round-1/item-01",
        "payback",
        "Add Leeds.",
    ];
    assert_in_order(&bench.artifact("transcript.md"), &course);
}

#[test]
fn chiefs_speak_alone_and_enter_the_transcript_live_in_a_fixed_order() {
    let bench = team("direction/ChiefO*) await go; echo 'Said late.';;");
    bench.run(&["goal", "Open a shop?", "--detach"]).exits(0);
    wait_until("only the second chief is still speaking", || {
        let done =
            bench.status()["steps"].as_array().unwrap().iter().filter(|s| s["state"] == "done").count();
        done == 3 && bench.artifact("transcript.md").contains("Said in direction/ChiefE")
    });
    bench.release("go");
    bench.wait_for_state("waiting");
    assert_in_order(&bench.artifact("transcript.md"), &[CHIEFS, CHIEFS].concat());
    assert_in_order(&bench.prompt("direction/settle"), &["Said in direction/ChiefE", "Said late."]);
    for chief in CHIEFS {
        assert!(!bench.prompt(&format!("direction/{chief}")).contains("Said "));
        assert!(!bench.prompt(&format!("round-1/review/{chief}")).contains("Fine by"));
    }
}

#[test]
fn agreement_on_the_last_allowed_round_is_done() {
    let bench = team(&format!("round-[12]/review/ChiefT*) {OBJECT};;"));
    let status = bench.run(AUTO).exits(0).json();
    assert_eq!((&status["state"], &status["result"]["rounds"]), (&json!("done"), &json!(3)));
    assert!(bench.prompt("round-2/review/ChiefTechnologyOfficer").contains("payback?"));
    assert!(!bench.prompt("round-2/review/ChiefExecutiveOfficer").contains("payback?"));
}

#[test]
fn past_the_cap_every_round_needs_the_operator() {
    let bench = team(&format!("*/review/ChiefT*) {OBJECT};;"));
    let capped = question(bench.run(&[AUTO, &["--max-rounds", "2"]].concat()));
    assert_eq!((&capped["reason"], evidence(&capped)[0]), (&json!("review:round-cap"), "round-2/report.md"));
    assert_eq!(evidence(&question(answer(&bench, "revise", "")))[0], "round-3/report.md");
    assert_eq!(answer(&bench, "stop", "").exits(4).json()["result"]["rounds"], 3);
}

#[test]
fn an_echo_a_boast_or_an_unusable_reply_is_asked_for_again_and_then_fails() {
    let say = |json: Value| format!("echo '{json}'");
    let item = |agent| json!({ "description": "Look", "agent": agent });
    let review = "round-1/review/ChiefFinancialOfficer";
    for (key, reply, cause) in [
        (review, r#"cat "$prompt""#.to_owned(), "repeats JSON from the prompt"),
        (review, "echo 'APPROVED. The task is COMPLETE.'".to_owned(), "no JSON object"),
        (review, say(json!({ "approved": false, "feedback": [] })), "`feedback` is empty"),
        (
            "direction/settle",
            say(json!({ "refined_goal": "x", "objectives": [], "metrics": ["y"] })),
            "`objectives`",
        ),
        ("round-1/epics", say(json!({ "epics": [] })), "`epics` is empty"),
        ("round-1/items", say(json!({ "items": [] })), "`items` is empty"),
        ("round-1/items", say(json!({ "items": [item("Astrologer")] })), "`Astrologer` fits nobody"),
        ("round-1/items", say(json!({ "items": vec![item("Analyst"); 25] })), "at most 24"),
    ] {
        let planted = say(json!({ "approved": true, "feedback": [] }));
        let bench = team(&format!("{key}) {reply};;\n*/report) {planted};;"));
        bench.run(AUTO).exits(1).says(&[key, cause]);
        assert_eq!(bench.calls().iter().filter(|call| *call == key).count(), 2, "{cause}");
    }
}

#[test]
fn the_operator_picks_the_pre_reads_and_every_agent_gets_them() {
    let bench = team("");
    let notes = bench.write("info/rents, 2025.txt", "Rents doubled.");
    bench.write("info/sites/leeds.pdf", pdf("BT /F1 12 Tf (Leeds is cheap.) Tj ET", ""));
    bench.write("info/logo.png", b"\x89PNG\0");
    bench.write("info/.hidden", "x");
    let asked = question(bench.run(&["goal", "Open a shop?", "--json"]));
    assert_eq!((&asked["kind"], &asked["choices"]), (&json!("selection"), &json!(["all", "none", "select"])));
    assert_eq!(asked["options"], json!(["logo.png", "rents, 2025.txt", "sites/leeds.pdf"]));
    for (choice, note, why) in [
        ("select", "logo.png, sites/leed.pdf", "did you mean `sites/leeds.pdf`"),
        ("select", "", "names no file"),
        ("all", "", "logo.png: it is not text"),
    ] {
        assert_in_order(question(answer(&bench, choice, note))["text"].as_str().unwrap(), &[why]);
    }
    assert!(bench.calls().is_empty());

    answer(&bench, "select", "rents, 2025.txt\ninfo/sites/leeds.pdf").exits(3);
    fs::write(notes, "Rents fell.").unwrap();
    answer(&bench, "revise", "").exits(3);
    assert!(bench.artifact("transcript.md").starts_with("# Pre-Read Materials\n"));
    for key in bench.calls() {
        assert_in_order(&bench.prompt(&key), &["Rents doubled.", "Leeds is cheap."]);
    }
}

#[test]
fn a_flag_or_none_leaves_the_other_files_unread() {
    let bench = team("");
    bench.write("info/a.md", "From info.");
    bench.write("b.md", "By flag.");
    for (flags, has_b) in [(&["--pre-read", "b.md"][..], true), (&["--no-pre-read"], false), (&[], false)] {
        let ran = bench.run(&[AUTO, flags].concat());
        if flags.is_empty() { answer(&bench, "none", "") } else { ran }.exits(0);
        let prompt = bench.prompt("round-1/item-01");
        assert_eq!((prompt.contains("From info."), prompt.contains("By flag.")), (false, has_b));
    }
}

#[test]
fn bad_input_is_refused_before_anything_starts() {
    let bench = team("");
    bench.write("torn.pdf", "%PDF-1.4\n1 0 obj <<");
    bench.write("scan.pdf", pdf("0 0 9 9 re f", ""));
    bench.write("locked.pdf", pdf("BT /F1 12 Tf (x) Tj ET", "/Encrypt 6 0 R /ID [<aa> <aa>]"));
    for (flag, value, cause) in [
        ("--pre-read", "gone.md", "gone.md: cannot read"),
        ("--pre-read", "torn.pdf", "torn.pdf: the PDF cannot be read"),
        ("--pre-read", "scan.pdf", "scan.pdf: the PDF has no text"),
        ("--pre-read", "locked.pdf", "locked.pdf: the PDF is encrypted"),
        ("--outline", "markt", "did you mean `market`"),
        ("--max-rounds", "0", "--max-rounds"),
    ] {
        bench.run(&["goal", "Open a shop?", flag, value]).exits(2).says(&[cause]);
    }
    bench.run(&["GOAL: "]).exits(2).says(&["empty"]);
    bench.write("agents.md", "## CEO\nBold.\n\n## Chief Executive Officer\nShy.\n\n## Analyst\n");
    for command in [AUTO, &["validate", "agents.md"]] {
        let causes = ["defined twice: first on line 1", "has no description"];
        bench.run(command).exits(2).says(&causes);
    }
    bench.run(&["goal", "x"]).says(&["agents.md:4:", "agents.md:7:"]);
    assert!(!bench.project.join("runs").exists());
}

#[test]
fn the_projects_personas_take_part_as_they_were_at_launch() {
    let bench = team(r#"*/items) echo '{"items": [{"description": "Check", "agent": "tax advisor"}]}';;"#);
    let personas = "# Team\n## CEO\nLoves boats.\n## Chief Marketing Officer\nLoves ads.\n## Tax Advisor\nLoves forms.\n\
        ## Conventions\nUse tabs.\n";
    bench.write("agents.md", personas);
    bench.write("personas/JuniorReportWriter.md", "Loves commas.");
    bench.run(&["validate", "agents.md"]).exits(0);
    bench.run(&["goal", "Open a shop?"]).exits(3).says(&["5 of 5"]);
    bench.write("agents.md", "## CEO\nLoves cars.\n");
    answer(&bench, "revise", "").exits(3);
    for (key, text) in [
        ("review/ChiefExecutiveOfficer", "Loves boats."),
        ("review/ChiefMarketingOfficer", "Loves ads."),
        ("review/ChiefFinancialOfficer", "You guard the cash."),
        ("item-01", "Loves forms."),
        ("draft", "Loves commas."),
    ] {
        let prompt = bench.prompt(&format!("round-2/{key}"));
        assert!(prompt.contains(text) && !prompt.contains("Use tabs."), "{prompt}");
    }
}

#[test]
fn coding_instructions_are_no_personas() {
    let bench = team("");
    bench.write("AGENTS.md", "## Reviewer\nUse tabs.\n## CEO\nUse tabs.\n");
    bench.run(AUTO).exits(0);
    assert!(bench.calls().iter().all(|key| !bench.prompt(key).contains("Use tabs.")));
}

#[test]
fn the_trigger_takes_the_same_flags_and_the_outline_reaches_the_writers() {
    let bench = team("");
    bench.write("mine.md", "1. A haiku");
    for (outline, section) in [("market", "Company profiles"), ("mine.md", "A haiku")] {
        bench.run(&["-C", ".", "--auto-approve", "GOAL: Open a shop?", "--outline", outline]).exits(0);
        assert_eq!(bench.artifact("00-input.md"), "Open a shop?");
        assert!(["round-1/draft", "round-1/report"].iter().all(|key| bench.prompt(key).contains(section)));
    }
    bench
        .run(&["GOAL: Open a shop?", "--dry-run"])
        .exits(0)
        .says(&["direction/settle", "Nothing was started"]);
    let graph = bench.run(&["run", "quick", "--prompt", "GOAL: not one", "--json"]);
    assert_eq!(graph.exits(0).json()["kind"], "graph");

    let stdin = fs::File::open(bench.write("goal.txt", "From stdin?")).unwrap();
    let piped = bench.command(&["goal", "-", "--auto-approve", "--json"]).stdin(stdin).output().unwrap();
    assert_eq!(Ran::of(piped).exits(0).json()["title"], "From stdin?");
}

#[test]
fn long_material_is_condensed_in_parts_and_none_is_dropped() {
    let bench = team(
        r#"*-notes/*) grep MARK "$prompt" | sed 's/^/kept /'; echo Notes.;;
*/item-01) for n in 1 2 3; do echo "MARK $n"; yes 'a line of filler words' | head -n 5000; done; echo MARK end;;"#,
    );
    bench.run(AUTO).exits(0).says(&["condensed in 3 parts"]);
    for key in ["round-1/item-02", "round-1/draft", "round-1/report"] {
        let prompt = bench.prompt(key);
        assert_in_order(&prompt, &["kept MARK 1", "kept MARK 2", "kept MARK 3", "kept MARK end"]);
        assert!(prompt.len() < 20_000);
    }
    assert_eq!(bench.artifact("transcript.md").matches("a line of filler words").count(), 15_000);
}

#[test]
fn a_report_edited_by_hand_is_judged_afresh() {
    let bench = team("");
    bench.run(&["goal", "Open a shop?"]).exits(3);
    fs::write(bench.run_dir().join("round-1/report.md"), "My own words.\n").unwrap();
    let keep = |asked: &Value| (if asked["kind"] == "review" { "approve" } else { "keep" }, "");
    attend(&bench, &["resume"], keep);
    assert!(bench.prompt("round-1/review/ChiefExecutiveOfficer").contains("My own words."));
    assert_eq!(bench.artifact("report.md"), "My own words.\n");
}

#[test]
fn a_goal_run_resumes_from_any_prefix_of_its_log() {
    let bench = team(&format!("round-1/review/ChiefF*) {OBJECT};;"));
    bench.write("info/a.md", "Rents doubled.");
    let operator = |asked: &Value| match asked["key"].as_str().unwrap() {
        "pre-read/1" => ("select", "b.md"),
        "pre-read/2" => ("all", ""),
        "round-1/decision" => ("revise", "Add Leeds."),
        _ => ("approve", ""),
    };
    assert_resumes_from_prefixes(&bench, &["goal", "Open a shop?"], operator, 7, 8);
}

#[test]
fn an_edited_view_that_changes_the_direction_has_the_work_done_again() {
    let bench = team(
        r#"direction/settle) echo "{\"refined_goal\": \"Aim $WATCHDECK_ATTEMPT\", \"objectives\": [\"a\"], \"metrics\": [\"b\"]}";;"#,
    );
    bench.run(&["goal", "Open a shop?"]).exits(3);
    fs::write(bench.run_dir().join("direction/ChiefFinancialOfficer.md"), "Too dear.").unwrap();
    bench.run(&["resume"]).exits(3);
    assert_eq!(question(answer(&bench, "keep", ""))["kind"], "review");
    for key in ["round-1/epics", "round-1/item-02", "round-1/report"] {
        assert!(bench.prompt(key).contains("Aim 2"), "{key}");
    }
}

#[test]
fn work_items_that_are_planned_anew_are_not_given_the_old_results() {
    let bench = team(
        r#"round-2/items) echo "{\"items\": [{\"description\": \"Task $WATCHDECK_ATTEMPT\", \"agent\": \"Analyst\"}]}";;"#,
    );
    bench.run(&["goal", "Open a shop?"]).exits(3);
    answer(&bench, "revise", "More.").exits(3);
    fs::write(bench.run_dir().join("round-1/report.md"), "My report.").unwrap();
    bench.run(&["resume"]).exits(3);
    answer(&bench, "keep", "").exits(3);
    answer(&bench, "revise", "More.").exits(3);
    assert!(bench.prompt("round-2/item-01").contains("Task 2"));
}

#[test]
fn a_name_that_fits_nobody_is_answered_with_the_names_that_do() {
    let bench = team(r#"*/items) echo '{"items": [{"description": "Find rents", "agent": "Bob"}]}';;"#);
    bench.run(AUTO).exits(1);
    assert_in_order(&bench.prompt("round-1/items"), &["`Bob` fits nobody", "SeniorResearcher"]);
}

#[test]
fn a_chosen_board_discusses_and_reviews_with_the_research_and_the_operators_notes() {
    let bench = team("");
    let goal = "What is the best way for us to open a shop in Leeds?";
    bench.run(&["goal", goal, "--board", "CEO,Researcher"]).exits(2).says(&["no chief `Researcher`"]);
    bench.run(&["goal", goal, "--board", "cfo,CTO"]).exits(3);
    let status = answer(&bench, "revise", "Add the rates.").exits(3).json();

    assert!(status["run"].as_str().unwrap().ends_with("_way-open-shop-leeds"));
    assert!(!bench.calls().iter().any(|key| key.contains(CHIEFS[0]) || key.contains(CHIEFS[1])));
    assert_eq!(role(&status, "direction/settle"), CHIEFS[2]);
    let (view, reply) =
        (format!("Said in direction/{}", CHIEFS[2]), format!("Said in discussion/{}", CHIEFS[2]));
    let discussion = bench.prompt(&format!("discussion/{}", CHIEFS[3]));
    assert!(discussion.contains(&view) && !discussion.contains(&reply));
    assert!(!bench.prompt(&format!("direction/{}", CHIEFS[3])).contains(&view));
    assert_in_order(&bench.prompt("direction/settle"), &[&view, &reply]);
    let review = bench.prompt(&format!("round-2/review/{}", CHIEFS[3]));
    assert_in_order(
        &review,
        &["Said in round-1/item-01", "Said in round-2/item-02", "Said in round-2/report", "Add the rates."],
    );
}
