//! What Cargo cannot work out by itself: the embedded folders, and a smaller way to link.

use std::env;
use std::process::Command;

/// The first glibc that loads packed relocations.
const PACKED_SINCE: [u32; 2] = [2, 36];

fn main() {
    // Cargo cannot see the folders that `include_dir!` embeds.
    for folder in ["themes", "workflows", "assets/bundled"] {
        println!("cargo::rerun-if-changed={folder}");
    }
    // Unpacked, they are over half a megabyte that each process reads as it starts.
    let target = env::var("TARGET").unwrap_or_default();
    let is_native = target.ends_with("-linux-gnu") && env::var("HOST").is_ok_and(|host| host == target);
    if is_native && glibc_version().is_some_and(|version| version[..] >= PACKED_SINCE[..]) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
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
