//! What wakes a runner: a command, or the removal of its folder from where it was.
//!
//! It asks inotify directly, since `notify` cannot watch a folder's own move without all that happens in it, and a
//! runner that waits must not be woken by files in the project or in the home folder.

use super::folder::RunFolder;
use super::watch::POLL_INTERVAL;

/// Without inotify, or with none of its watches left, it polls.
pub struct RunWatch(Option<system::Events>);

impl RunWatch {
    pub fn of(folder: &RunFolder) -> Self {
        Self(system::Events::of(folder).ok())
    }

    /// Returns once something may have changed. Safe to cancel.
    pub async fn changed(&mut self) {
        match &self.0 {
            Some(events) if events.next().await.is_ok() => {}
            Some(_) => self.0 = None,
            None => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::io;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    use rustix::io::Errno;
    use tokio::net::unix::pipe::Receiver;

    use super::RunFolder;

    const LEAVES: WatchFlags = WatchFlags::MOVE_SELF.union(WatchFlags::DELETE_SELF);
    const ARRIVES: WatchFlags = WatchFlags::CREATE.union(WatchFlags::MOVED_TO);

    pub struct Events {
        inotify: Receiver,
        folder: RunFolder,
    }

    impl Events {
        pub fn of(folder: &RunFolder) -> io::Result<Self> {
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            let events =
                Self { inotify: Receiver::from_owned_fd_unchecked(inotify)?, folder: folder.clone() };
            folder.path().ancestors().try_for_each(|above| events.watch(above, LEAVES))?;
            events
                .watch(&folder.internal(), LEAVES | ARRIVES | WatchFlags::DELETE | WatchFlags::MOVED_FROM)?;
            events.watch(&folder.commands(), ARRIVES).map(|()| events)
        }

        pub async fn next(&self) -> io::Result<()> {
            self.inotify.readable().await?;
            while self.inotify.try_read(&mut [0; 4096]).is_ok() {}
            // It may have been deleted, and made again by a sender.
            self.watch(&self.folder.commands(), ARRIVES)
        }

        fn watch(&self, folder: &Path, flags: WatchFlags) -> io::Result<()> {
            match inotify::add_watch(&self.inotify, folder, flags) {
                Ok(_) | Err(Errno::ACCESS | Errno::NOENT) => Ok(()),
                Err(error) => Err(error.into()),
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub enum Events {}

    impl Events {
        pub fn of(_: &super::RunFolder) -> std::io::Result<Self> {
            Err(std::io::ErrorKind::Unsupported.into())
        }

        pub async fn next(&self) -> std::io::Result<()> {
            match *self {}
        }
    }
}
