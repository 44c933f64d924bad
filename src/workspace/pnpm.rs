//! pnpm keeps its store where it can hard-link from. In the sandbox a worktree is a mount of its own, so pnpm
//! would start a new store in each. Told where the usual one is, it copies from that.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

const MARKS: [&str; 2] = ["pnpm-lock.yaml", "pnpm-workspace.yaml"];
/// Up to pnpm 10, and from 11.
const VARIABLES: [&str; 2] = ["npm_config_store_dir", "pnpm_config_store_dir"];

/// The variables for a step in `workdir`, below the worktree's `top`. None unless the project or one of
/// `commands` uses pnpm and the user has left its store alone.
pub fn variables(top: &Path, workdir: &Path, commands: &str) -> Vec<(String, String)> {
    let folder = |name| env::var_os(name).map(PathBuf::from);
    let Some(home) = env::home_dir() else { return Vec::new() };
    let folders = || workdir.ancestors().take_while(|folder| folder.starts_with(top));
    if !commands.contains("pnpm")
        && !folders().any(|folder| MARKS.iter().any(|mark| folder.join(mark).exists()))
    {
        return Vec::new();
    }
    let config = folder("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("pnpm");
    let own = folders().flat_map(|folder| [".npmrc", "pnpm-workspace.yaml"].map(|name| folder.join(name)));
    let settings = own.chain([home.join(".npmrc"), config.join("rc"), config.join("config.yaml")]);
    let is_chosen = settings
        .flat_map(fs::read_to_string)
        .any(|text| text.contains("store-dir") || text.contains("storeDir"))
        || VARIABLES.iter().any(|name| env::var_os(name).or(env::var_os(name.to_uppercase())).is_some());
    if is_chosen {
        return Vec::new();
    }
    let data = folder("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share"));
    let store = folder("PNPM_HOME").unwrap_or_else(|| data.join("pnpm")).join("store");
    VARIABLES.map(|name| (name.to_owned(), store.display().to_string())).into()
}
