//! Cargo cannot see the folders that `include_dir!` embeds, so it is told of them here.

fn main() {
    for folder in ["themes", "workflows", "assets/bundled"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
