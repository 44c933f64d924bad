//! The last resort of SIGINT and SIGTERM, for a runner whose thread is stuck, such as on a dead network disk.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::runtime::Handle;

use super::block_on;
use crate::process;
use crate::store::folder::RunFolder;

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// If the current runtime does not respond after a signal, ends the run's processes and exits, as after a crash.
pub fn start(folder: RunFolder) {
    let (runtime, Ok(mut signals)) = (Handle::current(), Signals::new([SIGINT, SIGTERM])) else { return };
    thread::spawn(move || {
        for _ in signals.forever() {
            let (respond, response) = mpsc::channel();
            let sender = respond.clone();
            runtime.spawn(async move { sender.send(()) });
            if response.recv_timeout(TIME_LIMIT).is_err() {
                let _ = block_on(async {
                    process::end_leftovers(folder.path()).await;
                    Ok(())
                });
                signal_hook::low_level::exit(128 + SIGINT);
            }
        }
    });
}
