//! The real runner is killed at seeded random moments of all five workflows, and resumed until it is done.
//! `WATCHDECK_KILLS=1000` sets the number of kills, and `WATCHDECK_SEED` picks other moments.

mod evidence;
mod moments;
mod trial;

use std::os::unix::fs::symlink;
use std::{env, thread};

use self::evidence::Undisturbed;
use self::moments::Course;
use self::trial::{Kill, Trial};
use crate::common::scenario::{ALL, Scenario};

const KILLS: u64 = 50;
const MOST_IN_A_RUN: usize = 8;

#[test]
fn a_runner_killed_at_random_moments_loses_nothing_and_repeats_nothing() {
    let number = |name, default| env::var(name).map_or(default, |value| value.parse().expect(name));
    let (each, seed) = (number("WATCHDECK_KILLS", KILLS).div_ceil(5), number("WATCHDECK_SEED", 1));
    let mut seeds = fastrand::Rng::with_seed(seed);
    let rows = thread::scope(|scope| {
        let campaigns = ALL.each_ref().map(|scenario| {
            let (named, random) = (thread::Builder::new().name(scenario.name.to_owned()), seeds.fork());
            named.spawn_scoped(scope, move || campaign(scenario, each as usize, random)).unwrap()
        });
        campaigns.map(|campaign| campaign.join())
    });
    println!(
        "seed {seed}\nworkflow  runs  kills  launching  resuming  in a call  in git  question open  by fifth of the run"
    );
    rows.into_iter().for_each(|row| println!("{}", row.expect("a workflow did not survive")));
}

/// Disturbs one run after another until `wanted` kills have hit a living runner, and says where they fell.
fn campaign(scenario: &Scenario, wanted: usize, mut seeds: fastrand::Rng) -> String {
    let new_trial = |is_sandboxed: bool| {
        let trial = Trial::new(scenario);
        if let (true, Ok(bwrap)) = (is_sandboxed, which::which("bwrap")) {
            symlink(bwrap, trial.bench.bin.join("bwrap")).unwrap();
        }
        trial
    };
    // An agent in the sandbox may do more, and its prompt says so.
    let calm = [false, true].map(|is_sandboxed| {
        let mut calm = new_trial(is_sandboxed);
        assert!(calm.live(None).is_none());
        (Course::of(&calm), Undisturbed::of(&calm))
    });

    let (mut runs, mut kills, mut fifths) = (0, Vec::<Kill>::new(), [0; 5]);
    while kills.len() < wanted {
        let mut random = seeds.fork();
        // Mostly without the sandbox, which takes the agents down with their runner.
        let is_sandboxed = random.u8(..4) == 0;
        let (mut trial, (course, undisturbed)) = (new_trial(is_sandboxed), &calm[usize::from(is_sandboxed)]);
        let count = random.usize(1..=MOST_IN_A_RUN).min(wanted - kills.len());
        let moments = course.draw(count, &mut random).into_iter().map(Some).chain([None]);
        let hits: Vec<Kill> = moments.map_while(|moment| trial.live(moment)).collect();
        undisturbed.judge(&trial, &hits);

        let length = trial.bench.events().len() + 1;
        hits.iter().for_each(|kill| fifths[kill.events.len() * 5 / length] += 1);
        kills.extend(hits);
        runs += 1;
    }
    let those = |holds: fn(&Kill) -> bool| kills.iter().filter(|kill| holds(kill)).count();
    format!(
        "{:8}{runs:6}{:7}{:11}{:10}{:11}{:8}{:15}  {fifths:?}",
        scenario.name,
        kills.len(),
        those(|kill| kill.events.is_empty()),
        those(|kill| kill.was_resuming),
        those(Kill::was_in_a_call),
        those(|kill| kill.was_in_git),
        those(Kill::was_asking),
    )
}
