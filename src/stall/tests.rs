use std::time::Duration;

use super::*;
use crate::settings::Keywords;
use crate::store::event::Rung;

const NUDGE: &str = "Please carry on with your task. If something is in your way, say what it is.";

fn classifier() -> Classifier {
    Classifier::new(Some(Duration::from_secs(30)), &Keywords::default(), NUDGE)
}

fn show(classifier: &mut Classifier, text: &str, second: u64) -> Finding {
    classifier.observe(Sample { text, ..Sample::default() }, Duration::from_secs(second))
}

/// The seconds at which rungs are reached in the first 70, with a sample each second.
fn rungs(screen: impl Fn(u64) -> String) -> Vec<(u64, Rung)> {
    let mut classifier = classifier();
    (0..70)
        .filter_map(|second| Some((second, show(&mut classifier, &screen(second), second).climbed?)))
        .collect()
}

#[test]
fn the_ladder_climbs_by_thirds_through_spinners_timers_repeats_and_echoes() {
    let spinner = |second: u64| ["⠋", "⠙", "|", "/", "✻"][second as usize % 5];
    let screens: [&dyn Fn(u64) -> String; 6] = [
        &|_| String::new(),
        &|s| format!("{} Thinking… ({}m {s}s · esc to interrupt)", spinner(s), s / 60),
        &|s| format!("[12:00:{s:02}] waited {s} seconds{}", ".".repeat(s as usize % 4)),
        &|s| (0..=s).map(|s| format!("\r{} busy {s}.5s", spinner(s))).collect(),
        &|s| "no luck\n".repeat(s as usize + 1),
        &|s| format!("ready\n> {}", if s > 30 { NUDGE } else { "" }),
    ];
    for screen in screens {
        let ladder = [(30, Rung::Nudge), (40, Rung::Checkpoint), (50, Rung::Escalate), (60, Rung::Exit)];
        assert_eq!(rungs(screen), ladder, "{}", screen(2));
    }
}

#[test]
fn progress_resets_the_ladder() {
    assert_eq!(rungs(|second| format!("test {second} of 99")), []);
    assert_eq!(rungs(|second| ".".repeat(second as usize)), []);
    assert_eq!(
        rungs(|second| format!("part {}", u8::from(second >= 35))),
        [(30, Rung::Nudge), (65, Rung::Nudge)]
    );
}

#[test]
fn silent_work_is_quiet_and_a_rate_limit_is_waited_out() {
    let (mut classifier, now) = (classifier(), Duration::from_secs(99));
    let finding = classifier.observe(Sample { worked_at: Some(now), ..Sample::default() }, now);
    assert_eq!((finding.reading, finding.climbed), (Reading::Quiet, None));
    assert_eq!(rungs(|_| "429: rate limit reached".to_owned()), []);
}

#[test]
fn only_an_offer_to_carry_on_may_be_nudged() {
    for (text, cue) in [
        ("Step one is in.\nShall I continue?\n│ > │\n? for shortcuts", Cue::Offer),
        ("Would you like me to proceed with the next step?", Cue::Offer),
        ("Should I continue or start again?", Cue::Question),
        ("Should I proceed with the migration?", Cue::Question),
        ("This drops the table.\nShall I proceed?", Cue::Question),
        ("Which database do you use? Shall I go on?", Cue::Question),
        ("Shall I continue? [y/N]", Cue::Permission),
        ("Run it?\n❯ 1. Yes\n2. Yes, always\n3. No\nEsc to cancel", Cue::Permission),
        ("You've hit your usage limit.", Cue::RateLimit),
        ("Error: prompt is too long", Cue::FullContext),
    ] {
        let mut classifier = classifier();
        show(&mut classifier, text, 0);
        let finding = show(&mut classifier, text, 1);
        assert_eq!(
            (finding.reading, finding.may_nudge),
            (Reading::Waiting(cue), cue == Cue::Offer),
            "{text}"
        );
    }
    assert!(!show(&mut classifier(), "Which one?\nsome\nunknown\nstatus\nbar", 0).may_nudge);
}

#[test]
fn a_burst_of_keywords_in_new_lines_is_one_event() {
    let mut classifier = classifier();
    let mut burst = |text, second| show(&mut classifier, text, second).burst;
    assert_eq!(burst("error a\nerror b\nerror c", 0), None);
    assert_eq!(burst("error a\nerror d\nterrors", 1), None);
    assert_eq!(burst("ERROR: e\nerror f", 40), None);
    assert_eq!(burst("I am stuck", 50).as_deref(), Some("2 × error, 1 × stuck"));
    assert_eq!(burst("error g\nerror h\nerror i", 60), None);
}

#[test]
fn whatever_stands_still_climbs_the_ladder_in_order_unless_it_is_waiting() {
    let screen = "⠋ Thinking… (1m 3s · esc to interrupt)\n[12:00:01] error: 4.5 s\nShall I continue?\n❯ 1. Yes\nrate limit";
    crate::fuzz::texts(&[screen, "built 3 of 9....\r\x1b[1mdone\x1b[0m"], |text, _| {
        let mut classifier = classifier();
        let findings = [0, 1, 30, 40, 50, 60].map(|second| show(&mut classifier, text, second));
        let climbed: Vec<Rung> = findings.iter().filter_map(|finding| finding.climbed).collect();
        match findings[1].reading {
            Reading::Waiting(Cue::RateLimit) => assert_eq!(climbed, []),
            _ => assert_eq!(climbed, [Rung::Nudge, Rung::Checkpoint, Rung::Escalate, Rung::Exit]),
        }
        let asks = matches!(findings[2].reading, Reading::Waiting(Cue::Question | Cue::Permission));
        assert!(!(asks && findings[2].may_nudge));
        assert!(findings.iter().all(|finding| finding.burst.is_none()));
    });
}

#[test]
fn a_usage_limit_is_waited_out_whatever_lies_below_it() {
    let below = "\n/login to switch to another account.\n✻ Baked for 2m 4s\n───\n❯\n───\nshop git:main\nOpus | 12% used";
    for limit in [
        "You've hit your session limit · resets 5:40pm (Europe/Berlin)",
        "You’ve hit your weekly limit · resets Jul 18 at 4am",
        "5-hour limit reached ∙ resets 3pm",
        "Weekly limit reached · resets Mon 9am",
        "You're out of extra usage · resets 4pm",
        "■ You've hit your usage limit. Try again in 4 days 2 hours.",
    ] {
        for screen in [format!("Shall I continue?\n{limit}"), format!("{limit}{below}")] {
            assert_eq!(rungs(|_| screen.clone()), [], "{screen}");
            assert!(!show(&mut classifier(), &screen, 0).may_nudge, "{screen}");
        }
    }
    for other in
        ["Approaching usage limit", "You've used 91% of your weekly limit", "recursion limit reached"]
    {
        assert_eq!(rungs(|_| other.to_owned()).len(), 4, "{other}");
    }
}

#[test]
fn an_offer_that_was_nudged_and_taken_up_is_no_offer_any_more() {
    for (below, reading) in [("Thinking", Reading::Active), ("Shall I go on?", Reading::Waiting(Cue::Offer))]
    {
        let (mut classifier, screen) = (classifier(), format!("Shall I continue?\n> {NUDGE}\n{below}"));
        show(&mut classifier, &screen, 0);
        assert_eq!(show(&mut classifier, &screen, 1).reading, reading);
    }
}
