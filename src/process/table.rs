//! The machine's processes: from `/proc` on Linux, from `ps` elsewhere.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

pub use self::system::{
    adopt_orphans, all, arguments, children, find, has_variable, is_any_in, is_killed, is_named, open_files,
    queued,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub id: i32,
    pub parent: i32,
    pub group: i32,
    /// With the id, this tells a process from a later one that reuses the id.
    pub started: u64,
    pub is_zombie: bool,
    /// By SIGSTOP or Ctrl-Z.
    pub is_stopped: bool,
    /// The group in the foreground of its terminal.
    pub foreground: i32,
    pub cpu: Duration,
    /// Of the children that it has waited for. Only Linux tells.
    pub reaped_cpu: Duration,
}

impl Process {
    pub fn identity(&self) -> (i32, u64) {
        (self.id, self.started)
    }

    /// False if the process is gone, or is not ours to signal.
    pub fn signal(&self, signal: Signal) -> bool {
        find(self.id).is_some_and(|now| now.started == self.started)
            && Pid::from_raw(self.id).is_some_and(|id| kill_process(id, signal).is_ok())
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::path::{Path, PathBuf};
    use std::time::Duration;

    use procfs::process::{FDTarget, Process as Entry, all_processes};
    use rustix::process::{Signal, getpid, set_child_subreaper};

    use super::Process;

    pub fn all() -> Vec<Process> {
        all_processes().into_iter().flatten().flatten().filter_map(describe).collect()
    }

    pub fn find(id: i32) -> Option<Process> {
        describe(Entry::new(id).ok()?)
    }

    fn describe(entry: Entry) -> Option<Process> {
        let stat = entry.stat().ok()?;
        let cpu = |ticks: u64| Duration::from_millis(1000 * ticks / procfs::ticks_per_second());
        Some(Process {
            id: stat.pid,
            parent: stat.ppid,
            group: stat.pgrp,
            started: stat.starttime,
            foreground: stat.tpgid,
            cpu: cpu(stat.utime + stat.stime),
            reaped_cpu: cpu((stat.cutime + stat.cstime).unsigned_abs()),
            // A process whose first thread has left shows as a zombie while the others run on.
            is_zombie: matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1,
            is_stopped: stat.state == 'T',
        })
    }

    pub fn is_named(id: i32, name: &str) -> bool {
        Entry::new(id).and_then(|entry| entry.stat()).is_ok_and(|stat| stat.comm == name)
    }

    /// Whether it has been sent SIGKILL, and only has to finish dying.
    pub fn is_killed(id: i32) -> bool {
        Entry::new(id)
            .and_then(|entry| entry.status())
            .is_ok_and(|status| status.shdpnd & 1 << (Signal::KILL.as_raw() - 1) != 0)
    }

    pub fn open_files(id: i32) -> impl Iterator<Item = PathBuf> {
        let descriptors = Entry::new(id).and_then(|entry| entry.fd()).into_iter().flatten().flatten();
        descriptors.filter_map(
            |descriptor| if let FDTarget::Path(path) = descriptor.target { Some(path) } else { None },
        )
    }

    /// Whether some process has its working directory in `folder`.
    pub fn is_any_in(folder: &Path) -> bool {
        let Ok(folder) = folder.canonicalize() else { return false };
        let mut entries = all_processes().into_iter().flatten().flatten();
        entries.any(|entry| entry.cwd().is_ok_and(|cwd| cwd.starts_with(&folder)))
    }

    /// How long it has been ready to run, but had to wait for a core.
    pub fn queued(id: i32) -> Duration {
        Duration::from_nanos(
            Entry::new(id).and_then(|entry| entry.schedstat()).map_or(0, |times| times.run_delay),
        )
    }

    /// The program and its arguments.
    pub fn arguments(id: i32) -> Vec<String> {
        Entry::new(id).and_then(|entry| entry.cmdline()).unwrap_or_default()
    }

    /// Whether an entry of the process's environment starts with `prefix`.
    pub fn has_variable(id: i32, prefix: &[u8]) -> bool {
        let environment = Entry::new(id).and_then(|entry| entry.environ()).unwrap_or_default();
        environment.iter().any(|(name, value)| {
            [name.as_encoded_bytes(), value.as_encoded_bytes()].join(&b'=').starts_with(prefix)
        })
    }

    /// Makes this process the parent of every descendant whose own parent exits.
    pub fn adopt_orphans() -> bool {
        set_child_subreaper(Some(getpid())).is_ok()
    }

    /// The ids of at least the adopted children, which the kernel gives to the first thread.
    pub fn children() -> Vec<i32> {
        let own = getpid().as_raw_pid();
        match Entry::new(own).and_then(|entry| entry.task_main_thread()?.children()) {
            Ok(ids) => ids.into_iter().map(u32::cast_signed).collect(),
            Err(_) => {
                all().iter().filter(|process| process.parent == own).map(|process| process.id).collect()
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {

    use std::process::Command;
    use std::sync::{Mutex, PoisonError};
    use std::time::Duration;

    use jiff::civil::DateTime;

    use super::Process;

    /// Each process's arguments and environment at the latest listing, so that one `ps` serves a whole search.
    static LISTED: Mutex<Vec<(i32, String)>> = Mutex::new(Vec::new());

    fn list(which: &[&str]) -> Vec<(Process, String)> {
        let mut ps = Command::new("/bin/ps");
        ps.args(["-Eww", "-o", "pid=,ppid=,pgid=,stat=,lstart=,tpgid=,time=,command="])
            .args(which)
            .envs([("LC_ALL", "C"), ("TZ", "UTC")]);
        let listing = ps.output().map(|output| output.stdout).unwrap_or_default();
        let parse = |line: &str| {
            let fields: Vec<&str> = line.split_whitespace().take(11).collect();
            let started = DateTime::strptime("%b %d %H:%M:%S %Y", fields.get(5..9)?.join(" ")).ok()?;
            let process = Process {
                id: fields[0].parse().ok()?,
                parent: fields[1].parse().ok()?,
                group: fields[2].parse().ok()?,
                started: started.duration_since(DateTime::default()).unsigned_abs().as_secs(),
                is_zombie: fields[3].starts_with('Z'),
                is_stopped: fields[3].starts_with('T'),
                foreground: fields.get(9)?.parse().ok()?,
                cpu: cpu_time(fields.get(10)?).unwrap_or_default(),
                reaped_cpu: Duration::ZERO,
            };
            Some((process, line.to_owned()))
        };
        String::from_utf8_lossy(&listing).lines().filter_map(parse).collect()
    }

    pub fn queued(_: i32) -> Duration {
        Duration::ZERO
    }

    /// From `1:02.50`.
    fn cpu_time(text: &str) -> Option<Duration> {
        let seconds =
            text.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
        Duration::try_from_secs_f64(seconds).ok()
    }

    /// The program and its arguments, split at every space.
    pub fn arguments(id: i32) -> Vec<String> {
        let listing = Command::new("/bin/ps").args(["-ww", "-o", "command=", "-p", &id.to_string()]).output();
        let line = listing.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&line).split_whitespace().map(str::to_owned).collect()
    }

    pub fn all() -> Vec<Process> {
        let (processes, lines): (Vec<Process>, Vec<String>) = list(&["-A"]).into_iter().unzip();
        *LISTED.lock().unwrap_or_else(PoisonError::into_inner) =
            processes.iter().map(|process| process.id).zip(lines).collect();
        processes
    }

    pub fn find(id: i32) -> Option<Process> {
        // The kernel has the id 0, and is its own parent.
        let (process, line) = (id > 0).then(|| list(&["-p", &id.to_string()]))?.pop()?;
        LISTED.lock().unwrap_or_else(PoisonError::into_inner).push((id, line));
        Some(process)
    }

    /// Whether an entry of the process's environment started with `prefix` when it was last listed.
    pub fn has_variable(id: i32, prefix: &[u8]) -> bool {
        let entry = format!(" {}", String::from_utf8_lossy(prefix));
        let listed = LISTED.lock().unwrap_or_else(PoisonError::into_inner);
        listed.iter().rfind(|(listed, _)| *listed == id).is_some_and(|(_, line)| line.contains(&entry))
    }

    pub fn adopt_orphans() -> bool {
        false
    }

    pub fn children() -> Vec<i32> {
        Vec::new()
    }

    pub fn is_named(_: i32, _: &str) -> bool {
        false
    }

    pub fn is_killed(_: i32) -> bool {
        false
    }

    /// Whether some process has its working directory in `folder`. True if that cannot be told.
    pub fn is_any_in(folder: &std::path::Path) -> bool {
        let listing = Command::new("/usr/sbin/lsof").args(["-d", "cwd", "-Fn"]).output();
        let (Ok(listing), Ok(folder)) = (listing, folder.canonicalize()) else { return true };
        String::from_utf8_lossy(&listing.stdout).contains(&format!("n{}", folder.display()))
    }

    pub fn open_files(_: i32) -> impl Iterator<Item = std::path::PathBuf> {
        std::iter::empty()
    }
}
