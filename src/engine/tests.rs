//! The verbs and the stall ladder, driven by small workflows on a scripted executor and a paused clock.

use std::cell::Cell;
use std::fs;
use std::future::pending;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::sleep;

use super::testing::TestRun;
use super::*;
use crate::agents::Job;
use crate::store::commands;
use crate::store::event::{Event, Rung, State};
use crate::store::folder::ACTIVITY;
use crate::store::run::Run;

fn launch() -> Launch {
    Launch { inputs: vec![("00-input.md".into(), "Why?".into())], ..Launch::new("test", "a test", "test") }
}

fn new_run() -> TestRun {
    TestRun::new(launch(), async |_| "unused".to_owned())
}

#[tokio::test]
async fn an_effect_runs_once_and_replays_its_value() {
    let (run, runs) = (new_run(), Cell::new(0));
    let workflow = async |scope: &Scope| {
        let value = scope.effect("count", async || Ok(runs.replace(runs.get() + 1))).await?;
        assert_eq!(value, 0);
        Err::<(), _>(Interrupt::interrupted())
    };
    run.resume(workflow).await;
    run.resume(workflow).await;
    assert_eq!(runs.get(), 1);
}

#[tokio::test]
async fn a_sleep_keeps_its_end_across_a_resume_and_is_not_slept_twice() {
    let run = new_run();
    let day = Duration::from_secs(86_400);
    let cut_short = async |scope: &Scope| {
        scope.run.note_interrupt(&Interrupt::interrupted());
        scope.run.cancel.cancel();
        scope.sleep("night", day, pending()).await
    };
    let first = run.resume(cut_short).await;
    assert_eq!(first.state, State::Interrupted);
    assert_eq!(run.resume(cut_short).await.sleeps["night"], first.sleeps["night"]);

    run.resume(async |scope| scope.sleep("night", Duration::ZERO, pending()).await).await;
    let last = run.resume(async |scope| scope.sleep("night", day, pending()).await).await;
    assert_eq!((last.state, last.sleeps.len()), (State::Done, 0));
}

#[tokio::test]
async fn an_endless_flow_resumes_from_its_checkpoint_and_forgets_what_came_before() {
    let (run, last_lap) = (new_run(), Cell::new(0));
    let five_laps = async |scope: &Scope| {
        let first = scope.recorded().checkpoint::<u32>()?.unwrap_or(0);
        for lap in first..first + 5 {
            scope.effect(&format!("lap-{lap}/scan"), async || Ok(last_lap.replace(lap))).await?;
            scope.checkpoint(&(lap + 1), vec!["lap-0".to_owned()])?;
        }
        Err::<(), _>(Interrupt::interrupted())
    };
    run.resume(five_laps).await;
    let view = run.resume(five_laps).await;
    assert_eq!(last_lap.get(), 9);
    assert_eq!(view.effects.keys().collect::<Vec<_>>(), ["lap-0/scan"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_waits_only_once_every_branch_has_declared_a_wait() {
    let (run, lock, has_slept) = (new_run(), Mutex::new(()), Cell::new(false));
    let branch = async |scope: &Scope, number| match number {
        0 => {
            let _held = lock.lock().await;
            scope.ask(Ask { key: "go".into(), choices: &["yes"], ..Ask::default() }).await.map(drop)
        }
        1 => {
            drop(scope.wait_for(lock.lock()).await);
            Ok(())
        }
        _ => {
            sleep(Duration::from_secs(60)).await;
            has_slept.set(true);
            Ok(())
        }
    };
    let workflow =
        async |scope: &Scope| scope.join((0..40).map(|number| branch(scope, number))).await.map(drop);
    assert_eq!((run.resume(workflow).await.state, has_slept.get()), (State::Waiting, true));
    commands::answer(&mut run.open(), "q1", "yes", None).unwrap();
    assert_eq!(run.resume(workflow).await.state, State::Done);
}

async fn one_step(scope: &Scope) -> Result<(), Interrupt> {
    let step =
        Step { key: "01".into(), template: "router", inputs: vec!["00-input.md".into()], ..Step::default() };
    scope.agent(step).await
}

/// A run whose first attempt is silent until it is asked about, and then does `react`.
fn stalling(react: fn(&Job, &mut Run) -> Option<Duration>) -> TestRun {
    let mut run = TestRun::new(launch(), move |job: Job| async move {
        let mut run = Run::open(crate::store::folder::RunFolder::at(job.run_dir.clone())).unwrap();
        while job.attempt == 1 && run.open_questions().next().is_none() {
            sleep(Duration::from_secs(10)).await;
            run.refresh().unwrap();
        }
        if job.attempt == 1 {
            let rest = react(&job, &mut run);
            // The paused clock would run on before the file system has told the runner of the answer.
            while !commands::pending(&run.folder).is_empty() {
                tokio::task::yield_now().await;
            }
            match rest {
                Some(rest) => sleep(rest).await,
                None => pending().await,
            }
        }
        "answer".to_owned()
    });
    (run.settings.retries, run.settings.retry_delay) = (1, Duration::ZERO);
    run
}

fn rungs(run: &TestRun) -> Vec<Option<Rung>> {
    let mut rungs = Vec::new();
    let mut log = Run::unread(run.folder.clone());
    log.follow(|record, _| {
        if let Event::Stalled { stall, .. } = &record.event {
            rungs.push(stall.as_ref().map(|stall| stall.rung));
        }
    })
    .unwrap();
    rungs
}

fn answer(run: &mut Run, choice: &str) {
    commands::answer(run, "q1", choice, None).unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_hung_step_climbs_every_rung_and_is_tried_again() {
    let run = stalling(|_, _| None);
    let view = run.resume(one_step).await;
    assert_eq!(rungs(&run), [Rung::Nudge, Rung::Checkpoint, Rung::Escalate, Rung::Exit].map(Some));
    assert_eq!((view.state, run.take_jobs().len(), view.questions["q1"].withdrawn), (State::Done, 2, true));
}

#[tokio::test(start_paused = true)]
async fn the_operator_may_retry_or_stop_a_stalled_step() {
    let mut run = stalling(|_, run| (answer(run, "retry"), None).1);
    run.settings.retries = 0;
    assert_eq!((run.resume(one_step).await.state, run.take_jobs().len()), (State::Done, 2));
    let run = stalling(|_, run| (answer(run, "stop"), None).1);
    assert_eq!((run.resume(one_step).await.state, run.take_jobs().len()), (State::Stopped, 1));
}

#[tokio::test(start_paused = true)]
async fn progress_or_waiting_takes_a_step_off_the_ladder() {
    const REST: Option<Duration> = Some(Duration::from_secs(70));
    let progress =
        |job: &Job, _: &mut Run| (fs::write(job.call_dir.join(ACTIVITY), "Moving on\n").unwrap(), REST).1;
    for run in [stalling(progress), stalling(|_, run| (answer(run, "wait"), REST).1)] {
        let view = run.resume(one_step).await;
        assert_eq!(rungs(&run)[2..], [Some(Rung::Escalate), None]);
        assert_eq!((view.state, run.take_jobs().len(), view.open_questions().count()), (State::Done, 1, 0));
    }
}
