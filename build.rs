//! What Cargo cannot work out by itself: the embedded folders, a smaller way to link, and which tests can run.

use std::env;
use std::process::Command;

/// The first glibc that loads packed relocations.
const PACKED_SINCE: [u32; 2] = [2, 36];

/// Tests that need one of these show as ignored where its command fails.
const TEST_NEEDS: [(&str, &str); 3] = [
    ("has_sandbox", "bwrap --dev-bind / / --unshare-pid --proc /proc true"),
    ("has_namespaces", "unshare --map-root-user --mount true"),
    ("has_faketime", "faketime -f +0 true"),
];

fn main() {
    // Cargo cannot see the folders that `include_dir!` embeds.
    for folder in ["themes", "workflows", "assets/bundled"] {
        println!("cargo::rerun-if-changed={folder}");
    }
    for (name, probe) in TEST_NEEDS {
        println!("cargo::rustc-check-cfg=cfg({name})");
        // In CI a test that cannot run must fail.
        if env::var_os("CI").is_some()
            || env::var("PROFILE").is_ok_and(|profile| profile == "debug") && succeeds(probe)
        {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rerun-if-env-changed=CI");
    // Unpacked, they are over half a megabyte that each process reads as it starts.
    let target = env::var("TARGET").unwrap_or_default();
    let is_native = target.ends_with("-linux-gnu") && env::var("HOST").is_ok_and(|host| host == target);
    if is_native && glibc_version().is_some_and(|version| version[..] >= PACKED_SINCE[..]) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn succeeds(command: &str) -> bool {
    Command::new("sh").args(["-c", command]).output().is_ok_and(|output| output.status.success())
}

fn glibc_version() -> Option<Vec<u32>> {
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    String::from_utf8_lossy(&said)
        .trim()
        .strip_prefix("glibc ")?
        .split('.')
        .map(|part| part.parse().ok())
        .collect()
}
