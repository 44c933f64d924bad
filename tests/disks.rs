//! A disk that fills up, and one that cannot be written. Each test runs in a namespace of its own, where it has the
//! same rights whether root or another user started it.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::common::replay::attend;
use crate::common::repository::PASSES;
use crate::common::scenario::{ALL, GRAPH, Scenario, Upshot, WORK, finished, operator};
use crate::common::terminal::Terminal;
use crate::common::{Bench, Ran};

/// Names a folder that is not on the small disk.
const OUTSIDE: &str = "WATCHDECK_TEST_OUTSIDE";
const PAGE: u64 = 4096;
/// In each workflow. `WATCHDECK_ALL_CRASHES=1` fills the disk at every page instead.
const POINTS: u64 = 5;

/// Whether this is the run of `test` that has temporary files on a small disk, may mount, and is bound by
/// permissions. If not, that has been started and has passed.
fn is_in_namespace(test: &str) -> bool {
    if env::var_os(OUTSIDE).is_some() {
        return true;
    }
    let [disk, outside] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let inside = |program: &Path| {
        let mut unshare = Command::new("unshare");
        let mount =
            r#"mount -t tmpfs -o size=8m tmpfs "$TMPDIR" && exec setpriv --bounding-set -dac_override "$@""#;
        unshare.args(["--map-root-user", "--mount", "sh", "-c", mount, "sh"]).arg(program);
        unshare.env("TMPDIR", disk.path()).env(OUTSIDE, outside.path());
        unshare
    };
    let mut again = inside(&env::current_exe().unwrap());
    let ran = Ran::of(again.args(["--exact", &format!("disks::{test}"), "--nocapture"]).output().unwrap());
    print!("{}", ran.exits(0).says(&["1 passed"]).stdout);
    false
}

fn free_pages() -> u64 {
    let disk = rustix::fs::statvfs(env::temp_dir()).unwrap();
    disk.f_bavail * disk.f_frsize / PAGE
}

/// Runs the scenario with `pages` left on the disk. Says whether they ran out, and were then freed.
fn runs_out(scenario: &Scenario, pages: u64, undisturbed: &Upshot) -> bool {
    let (bench, outside) = (scenario.bench(), tempfile::tempdir_in(env::var_os(OUTSIDE).unwrap()).unwrap());
    // The agent's own notes are evidence.
    fs::remove_dir(bench.home.join("prompts")).unwrap();
    symlink(outside.path(), bench.home.join("prompts")).unwrap();
    let calls = tempfile::NamedTempFile::new_in(env::var_os(OUTSIDE).unwrap()).unwrap();
    symlink(calls.path(), bench.home.join("calls")).unwrap();
    let mut ballast = tempfile::tempfile().unwrap();
    ballast.write_all(&vec![0; (free_pages().saturating_sub(pages) * PAGE) as usize]).unwrap();

    let mut ran = bench.run(&[scenario.start, &["--json"]].concat());
    while ran.code == 3 {
        let status = ran.json();
        let (run, question) = (status["run"].as_str().unwrap(), &status["questions"][0]);
        let (choice, note) = operator(question);
        ran = bench.run(&["answer", run, question["id"].as_str().unwrap(), choice, "--note", note]);
        if ran.code == 0 {
            ran = bench.run(&["resume", "--json"]);
        }
    }
    let ran_out = ran.code != 0;
    if ran_out {
        println!("{} with {pages} pages", scenario.name);
        assert!(matches!(ran.code, 1 | 2), "{ran:?}");
        ran.says(&["No space left on device", "free some disk space"]);
        let (events, earlier) = (bench.events(), bench.calls().len());
        if !events.is_empty() {
            assert_ne!(bench.status()["state"], "done");
        }
        drop(ballast);
        attend(&bench, if events.is_empty() { scenario.start } else { &["resume"] }, operator);
        assert!(bench.calls()[earlier..].iter().all(|key| !finished(&events).contains(&key.as_str())));
        assert!(bench.events().starts_with(&events));
    }
    Upshot::of(&bench).assert_is(undisturbed);
    bench.run(&["verify", bench.run_dir().to_str().unwrap()]).exits(0);
    ran_out
}

/// How an undisturbed run ends, and the pages that it takes.
fn undisturbed(scenario: &Scenario) -> (Upshot, u64) {
    let (bench, before) = (scenario.bench(), free_pages());
    attend(&bench, scenario.start, operator);
    (Upshot::of(&bench), before - free_pages())
}

#[test]
#[cfg_attr(not(has_namespaces), ignore = "needs user namespaces")]
fn wherever_the_disk_fills_the_run_says_so_and_resumes_to_the_same_end() {
    if !is_in_namespace("wherever_the_disk_fills_the_run_says_so_and_resumes_to_the_same_end") {
        return;
    }
    let mut random = fastrand::Rng::with_seed(5);
    for scenario in &ALL {
        let (upshot, pages) = undisturbed(scenario);
        let stride = if env::var_os("WATCHDECK_ALL_CRASHES").is_some() { 1 } else { pages / POINTS };
        let points = (0..).map(|part| part * stride + random.u64(..stride));
        let filled = points.take_while(|&pages| runs_out(scenario, pages, &upshot)).count();
        println!("{}: the disk filled at {filled} points", scenario.name);
        assert!(filled as u64 >= POINTS - 1);
    }
}

#[test]
#[cfg_attr(not(has_namespaces), ignore = "needs user namespaces")]
fn a_disk_that_fills_during_a_landing_leaves_no_half_written_file_in_the_checkout() {
    if !is_in_namespace("a_disk_that_fills_during_a_landing_leaves_no_half_written_file_in_the_checkout") {
        return;
    }
    let worker = "yes new | head -c 20000 > notes.txt; yes more | head -c 20000 > more.txt";
    // In git's first lock file, in each of the two files, and after them.
    for (call, pages) in [("read-tree -m", 0), ("read-tree -m", 3), ("read-tree -m", 8), (": land", 0)] {
        let bench = Bench::with_repository(worker, PASSES, "");
        let fill = format!(r#"yes > "$HOME/ballast"; truncate -s -{} "$HOME/ballast""#, pages * PAGE);
        symlink(which::which("truncate").unwrap(), bench.bin.join("truncate")).unwrap();
        bench.before_git(&format!("case $* in *'{call}'*) {fill}; esac 2> /dev/null"));
        bench.run(&["work", "Write more"]).exits(1).says(&["free some disk space"]);
        for name in ["notes.txt", "more.txt"] {
            let text = fs::read_to_string(bench.project.join(name)).ok();
            assert!(text.is_none_or(|text| text == "one\ntwo\nthree\n" || text.len() == 20000), "{pages}");
        }

        fs::remove_file(bench.home.join("ballast")).unwrap();
        bench.before_git("");
        bench.run(&["resume"]).exits(0);
        assert_eq!((bench.landed().len(), bench.calls().len()), (1, 2));
        assert_eq!(bench.git(&["status", "--short", "--", "*.txt"]), "");
    }
}

#[test]
#[cfg_attr(not(has_namespaces), ignore = "needs user namespaces")]
fn read_only_folders_in_a_worktree_stop_nothing() {
    if !is_in_namespace("read_only_folders_in_a_worktree_stop_nothing") {
        return;
    }
    let locks = |folder| format!("mkdir -p {folder}/mod; touch {folder}/mod/go.mod; chmod -R a-w {folder}");
    let gates =
        format!("gates: {{ g: '{}; {}; [ ! -e try-1 ] || [ -e try-2 ]' }}", locks("cache"), locks("litter"));
    let bench = Bench::with_repository(
        &format!("touch try-$try; pwd > ~/worktree; {}", locks("cache/own")),
        PASSES,
        &gates,
    );
    bench.write(".gitignore", "cache\n");
    bench.commit_all();
    bench.run(&["work", "Write more"]).exits(0);
    assert_eq!(bench.git(&["show", "--name-only", "--format="]), "try-1\ntry-2");
    assert!(!Path::new(fs::read_to_string(bench.home.join("worktree")).unwrap().trim()).exists());
}

#[test]
#[cfg_attr(not(has_namespaces), ignore = "needs user namespaces")]
fn a_read_only_run_can_be_read_and_says_why_it_cannot_go_on() {
    if !is_in_namespace("a_read_only_run_can_be_read_and_says_why_it_cannot_go_on") {
        return;
    }
    let mount = [r#"mount --bind -o ro "$0" "$0""#, r#"umount "$0""#, "Read-only file system"];
    let modes = [r#"chmod -R a-w "$0""#, r#"chmod -R u+w "$0""#, "Permission denied"];
    for (scenario, step, words, [lock, unlock, cause]) in
        [(&GRAPH, "02", "Said in 02.", mount), (&WORK, "task-1/attempt-1/worker", "Made one.", modes)]
    {
        let bench = scenario.bench();
        let waiting = bench.run(&[scenario.start, &["--json"]].concat()).exits(3).json();
        let (run, runs) = (waiting["run"].as_str().unwrap(), bench.project.join("runs"));
        // Reading must not depend on being able to write this cache.
        fs::remove_file(runs.join(run).join(".run/summary.json")).unwrap();
        let shell = |script| Ran::of(Command::new("sh").args(["-c", script]).arg(&runs).output().unwrap());
        shell(lock).exits(0);
        assert!(File::create(runs.join(run).join("probe")).is_err());

        assert_eq!(bench.status(), waiting);
        assert_eq!(bench.run(&["list", "--json"]).exits(0).json()[0], waiting);
        bench.run(&["logs", run]).exits(0).says(&[step]);
        bench.run(&["logs", run, step]).exits(0).says(&[words]);
        bench.run(&["brief"]).exits(0).says(&["q1"]);
        bench.run(&["inbox"]).exits(0).says(&["q1"]);
        bench.run(&["verify", run]).exits(0);
        for command in [&["resume"][..], &["answer", run, "q1", "approve"], &["pause", run], &["stop", run]] {
            bench.run(command).exits(2).says(&[run, cause, "next:"]);
        }
        let mut terminal = Terminal::open(&bench, &[]);
        terminal.wait_for("1 needs you");
        terminal.press("i");
        terminal.wait_for("press a key");
        terminal.press("a");
        terminal.wait_for("its permissions");
        drop(terminal);

        shell(unlock).exits(0);
        attend(&bench, &["resume"], operator);
        bench.run(&["verify", run]).exits(0);
    }
}
