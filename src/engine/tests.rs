//! The verbs that need no agent, driven by small flows and replayed.

use std::cell::Cell;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use super::halt::Halt;
use super::*;
use crate::agents::Local;
use crate::formats::library::Library;
use crate::settings::Settings;
use crate::store::event::{Event, Isolation, Kind, State};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::runs::Runs;
use crate::store::view::View;

fn new_run() -> (tempfile::TempDir, RunFolder) {
    let project = tempfile::tempdir().unwrap();
    let library = Library { project: project.path().to_owned(), home: None, user: None };
    let roster = Roster { settings: Settings::default(), notices: Vec::new() };
    let launch = Launch::new(Kind::Graph, "a test", "test");
    let seat = Seat::create(&Runs::at(project.path().join("runs")), &library, launch, roster, None).unwrap();
    (project, seat.folder)
}

async fn resume(folder: &RunFolder, flow: impl AsyncFn(&Context) -> Flow) -> View {
    // Another test's child may hold a copy of the lock between its fork and its exec.
    crate::store::lock::wait_for_runner(folder);
    let mut seat = Seat::take(folder).unwrap().unwrap();
    seat.ledger.record(Event::Opened { isolation: Isolation::Prompt }).unwrap();
    let runner = Runner {
        project: folder.path().to_owned(),
        settings: Settings::default(),
        executor: Arc::new(Local::new()),
        patience: Patience::Leave,
        observer: Box::new(|_, _| {}),
    };
    run(seat, runner, flow).await.unwrap();
    Run::open(folder.clone()).unwrap().view
}

#[tokio::test]
async fn an_action_runs_once_and_replays_its_value() {
    let ((_project, folder), runs) = (new_run(), Cell::new(0));
    let flow = async |ctx: &Context| {
        let value = ctx.action("count", async || Ok(runs.replace(runs.get() + 1))).await?;
        assert_eq!(value, 0);
        Err(Halt::interrupted())
    };
    resume(&folder, flow).await;
    resume(&folder, flow).await;
    assert_eq!(runs.get(), 1);
}

#[tokio::test]
async fn a_sleep_keeps_its_end_across_a_resume_and_is_not_slept_twice() {
    let (_project, folder) = new_run();
    let day = Duration::from_secs(86_400);
    let cut_short = async |ctx: &Context| {
        ctx.will_halt(&Halt::interrupted());
        ctx.cancel.cancel();
        ctx.sleep("night", day, pending()).await
    };
    let first = resume(&folder, cut_short).await;
    assert_eq!(first.state, State::Interrupted);
    assert_eq!(resume(&folder, cut_short).await.sleeps["night"], first.sleeps["night"]);

    resume(&folder, async |ctx| ctx.sleep("night", Duration::ZERO, pending()).await).await;
    let last = resume(&folder, async |ctx| ctx.sleep("night", day, pending()).await).await;
    assert_eq!((last.state, last.sleeps.len()), (State::Done, 0));
}

#[tokio::test]
async fn an_endless_flow_resumes_from_its_checkpoint_and_forgets_what_came_before() {
    let ((_project, folder), ticked) = (new_run(), Cell::new(0));
    let five_ticks = async |ctx: &Context| {
        let first = ctx.last_checkpoint::<u32>()?.unwrap_or(0);
        for tick in first..first + 5 {
            ctx.action(&format!("tick-{tick}/scan"), async || Ok(ticked.replace(tick))).await?;
            ctx.checkpoint(&(tick + 1), vec!["tick-0".to_owned()])?;
        }
        Err(Halt::interrupted())
    };
    resume(&folder, five_ticks).await;
    let view = resume(&folder, five_ticks).await;
    assert_eq!(ticked.get(), 9);
    assert_eq!(view.actions.keys().collect::<Vec<_>>(), ["tick-0/scan"]);
}
