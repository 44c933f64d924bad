//! Finding out that a gate would read the files of a checkout that no sandbox hides,
//! in place of the worktree's.
//! It looks where that usually comes from: absolute paths, search paths, editable installs and linked packages.

use std::env;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::checkouts::checkouts;
use super::copy::expand;
use super::git::Git;
use super::invoked::Invoked;
use super::repository::Repository;
use crate::problem::{Problem, Result};
use crate::text::one_line;

const SEARCH_PATHS: [&str; 4] = ["PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB"];
const INSTALL_RECORDS: [&str; 3] = ["*.pth", "__editable__*.py", "*.egg-link"];
/// After one of these, a program is not taken from the runner's PATH.
const OWN_ENVIRONMENT: [&str; 8] =
    ["uv run", "poetry run", "pdm run", "pipenv run", "hatch ", "tox", "/activate", " PATH="];
/// Where pytest is told to look in the project before anywhere else.
const PYTEST_SETTINGS: [&str; 4] = ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"];

pub struct CheckoutReads<'a> {
    repository: &'a Repository,
    /// Where the gate runs. Before there is a worktree, the project stands in for it.
    workdir: &'a Path,
    /// The tops of all the repository's checkouts.
    checkouts: Vec<PathBuf>,
}

impl<'a> CheckoutReads<'a> {
    pub async fn new(repository: &'a Repository, workdir: &'a Path) -> Result<Self> {
        let mut tops = vec![repository.top.clone()];
        if repository.objects.with_file_name("worktrees").exists() {
            tops.extend(checkouts(repository).await?.into_iter().map(|(top, _)| top));
        }
        Ok(Self { repository, workdir, checkouts: tops })
    }

    /// Refuses the gate `id` if its `command` would read a tracked file of a checkout. The sandbox hides only
    /// the project's own.
    pub async fn refuse(&self, id: &str, command: &str, is_sandboxed: impl Fn() -> bool) -> Result<()> {
        if self.checkouts.len() == 1 && !self.is_before_launch() && is_sandboxed() {
            return Ok(());
        }
        for (path, way) in self.leads(command) {
            let tops = self.checkouts.iter().filter(|top| path.starts_with(top));
            let top = tops.max_by_key(|top| top.as_os_str().len()).unwrap_or(&self.repository.top);
            let is_own = *top == self.repository.top;
            let tracked =
                Git::at(top).args(["ls-files", "-z", "--"]).arg(format!(":(literal){}", path.display()));
            if tracked.answer().await?.is_none_or(|files| files.is_empty()) || is_own && is_sandboxed() {
                continue;
            }
            let (without, sandbox) = match is_own {
                true => ("with no sandbox, ", "use the sandbox (`watchdeck doctor` says how), or "),
                false => ("", ""),
            };
            let cause = format!(
                "{without}the gate `{}` would test your checkout and not the change: it reads {} {way}",
                one_line(id, 80),
                path.display()
            );
            let next = format!(
                "{sandbox}give the worktree its own environment, with `worktree.copy: [.venv]` or `worktree.setup`, \
                 and the gate only relative paths, as in `.venv/bin/pytest`"
            );
            return Err(Problem::new(cause, next).into());
        }
        Ok(())
    }

    fn is_before_launch(&self) -> bool {
        self.workdir.starts_with(&self.repository.top)
    }

    /// Paths in the checkout that the command leads to, each with how.
    fn leads(&self, command: &str) -> Vec<(PathBuf, String)> {
        let text = format!(" {command}\n{}", self.scripts(command));
        let mut leads: Vec<(PathBuf, String)> =
            self.checkout_paths(&text).map(|path| (path, "by its absolute path".to_owned())).collect();
        for name in SEARCH_PATHS.iter().filter(|name| !text.contains(&format!("{name}="))) {
            let value = env::var(name).unwrap_or_default();
            leads.extend(self.checkout_paths(&value).map(|path| (path, format!("through ${name}"))));
        }
        for record in self
            .site_packages(&text)
            .iter()
            .flat_map(|site| expand(site, &INSTALL_RECORDS).into_iter().map(move |name| site.join(name)))
        {
            let way = format!("through the editable install {}", record.display());
            let installed = fs::read_to_string(&record).unwrap_or_default();
            let unshadowed = self.checkout_paths(&installed).filter(|path| !self.is_shadowed(path, &text));
            leads.extend(unshadowed.map(|path| (path, way.clone())));
        }
        let modules = self.workdir.join("node_modules");
        if !self.is_before_launch() {
            for name in [expand(&modules, &["*"]), expand(&modules, &["@*/*"])].concat() {
                let target =
                    self.in_checkout(&modules.join(&name)).filter(|_| modules.join(&name).is_symlink());
                let target = target.filter(|path| !path.iter().any(|part| part == "node_modules"));
                leads.extend(target.map(|path| (path, format!("through node_modules/{}", name.display()))));
            }
        }
        leads
    }

    /// The text of the shell scripts and the makefile that the command runs.
    fn scripts(&self, command: &str) -> String {
        let invoked = Invoked::by(&[command]);
        let names =
            invoked.scripts.iter().copied().chain(invoked.tools.contains(&"make").then_some("Makefile"));
        let read = |name: &str| {
            let text = fs::read_to_string(self.workdir.join(name)).ok()?;
            let is_shell =
                text.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains("sh"));
            let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            (is_shell || name.ends_with(".sh") || name == "Makefile")
                .then(|| code.map(|line| format!(" {line}\n")).collect::<String>())
        };
        names.filter_map(read).collect()
    }

    /// The `site-packages` of each Python environment that a word of `text` is, or is a program of.
    fn site_packages(&self, text: &str) -> Vec<PathBuf> {
        let uses_path = !OWN_ENVIRONMENT.iter().any(|sign| text.contains(sign));
        let program = |word: &str| match absolute(word) {
            Some(path) => Some(path),
            None if word.contains('/') => (!self.is_before_launch()).then(|| self.workdir.join(word)),
            None => which::which(word).ok().filter(|path| uses_path && is_python(path)),
        };
        let mut programs: Vec<&str> = words(text).collect();
        programs.sort_unstable();
        programs.dedup();
        let mut sites = Vec::new();
        for program in programs.into_iter().filter_map(program) {
            // A script of a copied environment still starts the interpreter of the original.
            for program in interpreter(&program).into_iter().chain([program]) {
                let Some(root) = program.parent().filter(|bin| bin.ends_with("bin")).and_then(Path::parent)
                else {
                    continue;
                };
                let user = env::home_dir().map(|home| home.join(".local"));
                let user = user.filter(|_| is_python(&program) && !root.join("pyvenv.cfg").exists());
                for root in user.into_iter().chain([root.to_owned()]) {
                    sites.extend(
                        expand(&root, &["lib/python*/site-packages"]).iter().map(|site| root.join(site)),
                    );
                }
            }
        }
        sites
    }

    /// Whether Python finds the worktree's copy of the installed `path` first.
    fn is_shadowed(&self, path: &Path, text: &str) -> bool {
        let project = self.repository.project();
        let is_package = path.join("__init__.py").exists() || path.is_file();
        let root = path.parent().filter(|_| is_package).unwrap_or(path);
        let Ok(root) = root.strip_prefix(&project) else { return false };
        let name = root.to_str().filter(|name| !name.is_empty()).unwrap_or(".");
        let sets = |text: &str, key: &str| {
            let value = |rest: &str| {
                rest.lines()
                    .take(3)
                    .any(|line| words(line).any(|word| word.trim_end_matches('/').ends_with(name)))
            };
            text.split(key).skip(1).any(value)
        };
        let settings = PYTEST_SETTINGS.iter().flat_map(|name| fs::read_to_string(self.workdir.join(name)));
        sets(text, "PYTHONPATH")
            || text.contains("pytest") && settings.into_iter().any(|settings| sets(&settings, "pythonpath"))
            || name == "." && starts_python_here(text)
    }

    fn checkout_paths(&self, text: &str) -> impl Iterator<Item = PathBuf> {
        words(text).filter_map(absolute).filter_map(|path| self.in_checkout(&path))
    }

    fn in_checkout(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok().filter(|path| self.checkouts.iter().any(|top| path.starts_with(top)))
    }
}

/// With whole lines and quoted texts, for a path that has a space in it.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let spaced =
        text.split(['\n', '\'', '"', ':']).filter(|part| part.contains(' ') && absolute(part).is_some());
    let words = text.split(|c: char| c.is_whitespace() || "\"'`;&|()[]<>=:,".contains(c));
    words.filter(|word| !word.is_empty()).chain(spaced)
}

/// `python -m` and `python -c` look in the current folder first. `pytest` by itself does not.
fn starts_python_here(text: &str) -> bool {
    let words: Vec<&str> = words(text).collect();
    let is_named =
        |word: &str, name: &str| word.rsplit('/').next().is_some_and(|word| word.starts_with(name));
    let pairs = || words.iter().zip(words.iter().skip(1));
    pairs().any(|(word, next)| is_named(word, "python") && matches!(*next, "-m" | "-c"))
        && !words.first().is_some_and(|word| is_named(word, "pytest"))
        && pairs().all(|(word, next)| *word == "-m" || !is_named(next, "pytest"))
}

fn absolute(word: &str) -> Option<PathBuf> {
    match ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home)) {
        Some(rest) => Some(env::home_dir()?.join(rest)),
        None => word.starts_with('/').then(|| word.into()),
    }
}

/// The Python that the script's first line names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    fs::File::open(Some(script).filter(|path| path.is_file())?)
        .ok()?
        .take(512)
        .read_to_end(&mut start)
        .ok()?;
    let start = String::from_utf8_lossy(&start);
    start
        .strip_prefix("#!")?
        .lines()
        .next()?
        .split_whitespace()
        .find(|word| word.contains("python"))
        .map(PathBuf::from)
}

fn is_python(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"))
        || interpreter(program).is_some()
        || program.ancestors().nth(2).is_some_and(|root| root.join("pyvenv.cfg").exists())
}
