//! Opening a file in the operator's editor.

use std::path::Path;
use std::process::Command;

use super::state::Toast;
use super::terminal::Screen;
use crate::problem::{Problem, Result};

/// Where none is set.
const USUAL: [&str; 3] = ["editor", "nano", "vi"];
/// These take `+LINE` before the file.
const GOING_TO_LINES: [&str; 9] = ["editor", "nano", "vi", "vim", "nvim", "emacs", "micro", "kak", "hx"];
/// What a shell exits with when it cannot run a command, and when it cannot find it.
const NOT_RUN: [i32; 2] = [126, 127];

/// Returns when the editor has ended, with what there is to tell the operator.
pub fn open(file: &Path, line: Option<usize>, screen: &mut Screen) -> Result<Option<Toast>> {
    let trouble = |cause: String, next: String| Some(Toast::Trouble(Problem::new(cause, next).to_string()));
    let named =
        |variable| Some((variable, std::env::var(variable).ok().filter(|name| !name.trim().is_empty())?));
    let usual = || Some(("EDITOR", USUAL.into_iter().find(|name| which::which(name).is_ok())?.to_owned()));
    let Some((variable, editor)) = ["VISUAL", "EDITOR"].into_iter().find_map(named).or_else(usual) else {
        let next = format!("set EDITOR, as in `export EDITOR=nano`, or open it yourself: {}", file.display());
        return Ok(trouble("no editor is set".to_owned(), next));
    };
    // The setting may have arguments, so a shell reads it. The path is not part of what it reads.
    let mut command = Command::new("/bin/sh");
    let line = line.filter(|_| GOING_TO_LINES.contains(&editor.rsplit('/').next().unwrap_or_default()));
    command.arg("-c").arg(format!("{editor} \"$@\"")).arg("sh");
    command.args(line.map(|line| format!("+{line}"))).arg(file);
    let cause = match screen.lend(|| command.status())? {
        Ok(status) if status.success() => return Ok(None),
        Ok(status) if status.code().is_some_and(|code| NOT_RUN.contains(&code)) => {
            format!("cannot find or run the editor `{editor}`")
        }
        Ok(status) => return Ok(Some(Toast::News(format!("`{editor}` ended with {status}")))),
        Err(error) => format!("cannot start the editor `{editor}`: {error}"),
    };
    Ok(trouble(cause, format!("install it, or set {variable} to another")))
}
