//! The set-up and gate of a Python project. Each worktree gets its own environment, since the checkout's would
//! import the checkout's code.

use serde_json::Value;
use walkdir::WalkDir;

use super::files::{Files, is_plain};
use super::toolchains::Toolchain;
use crate::problem::Result;

const PYPROJECT: &str = "pyproject.toml";
const REQUIREMENTS: [&str; 10] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "requirements-test.txt",
    "requirements_test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "requirements/dev.txt",
    "requirements/test.txt",
    "tests/requirements.txt",
];
const OTHER_SETTINGS: [&str; 4] = [PYPROJECT, "setup.py", "setup.cfg", "tox.ini"];
/// Of extras and dependency groups, the likeliest first.
const TEST_SETS: [&str; 4] = ["test", "tests", "testing", "dev"];
const VENV: &str = "python3 -m venv .venv";
const PIP: &str = ".venv/bin/pip install -q";
const PYTHON: &str = ".venv/bin/python";
const PYTEST: &str = "-m pytest";

pub fn find(files: &Files) -> Result<Option<Toolchain>> {
    let pyproject = files.toml(PYPROJECT)?.unwrap_or_default();
    let (project, tool) = (&pyproject["project"], &pyproject["tool"]);
    let requirements: Vec<&str> = REQUIREMENTS.into_iter().filter(|name| files.has(name)).collect();
    let is_package = files.has("setup.py") || !project.is_null() || !pyproject["build-system"].is_null();
    let is_uv = files.has("uv.lock") || !tool["uv"].is_null() && !files.has("poetry.lock");
    let is_poetry = files.has("poetry.lock") || !tool["poetry"].is_null();
    let has_manifest = is_package || is_uv || is_poetry || !requirements.is_empty();
    let arguments = test_arguments(files, &requirements, has_manifest);
    if !has_manifest && arguments.is_none() {
        return Ok(None);
    }

    let needs_pytest = arguments.as_deref() == Some(PYTEST);
    let extra = test_set(&project["optional-dependencies"]).or(test_set(&tool["poetry"]["extras"]));
    let group = test_set(&pyproject["dependency-groups"]);
    let installed = |sets: &Value, name: Option<&str>| name.is_some_and(|name| names_pytest(&sets[name]));
    let in_extra = installed(&project["optional-dependencies"], extra);
    let in_group = installed(&pyproject["dependency-groups"], group);
    let has_pytest = names_pytest(&project["dependencies"]) || in_extra || in_group;
    // Beside a group that has pytest, a `dev` extra is for something else.
    let extra = extra.filter(|extra| in_extra || !in_group || *extra != "dev");
    let flag =
        |flag: &str, name: Option<&str>| name.map(|name| format!(" {flag} {name}")).unwrap_or_default();

    let (name, program, setup, python) = if is_uv {
        let sets = flag("--extra", extra) + &flag("--group", group.filter(|group| *group != "dev"));
        let lacks_pytest = needs_pytest && !has_pytest && !names_pytest(&tool["uv"]["dev-dependencies"]);
        let with = flag("--with", lacks_pytest.then_some("pytest"));
        ("uv", "uv", format!("uv sync{sets}"), format!("uv run{sets}{with} python"))
    } else if is_poetry {
        let (poetry, groups) = (&tool["poetry"], &tool["poetry"]["group"]);
        let optional = test_set(groups).filter(|group| groups[group]["optional"] == true);
        let sets = flag("--extras", extra) + &flag("--with", optional);
        let is_declared = has_pytest || names_pytest(poetry);
        let pytest = if needs_pytest && !is_declared { format!(" && {PIP} pytest") } else { String::new() };
        // Poetry installs into whichever environment is active, which may be the user's own.
        let setup = format!("{VENV} && . .venv/bin/activate && poetry install{sets}{pytest}");
        ("Poetry", "poetry", setup, PYTHON.to_owned())
    } else {
        let extra = extra.or_else(|| setuptools_extra(files));
        let mut wanted: String = requirements.iter().map(|file| format!(" -r {file}")).collect();
        if is_package {
            wanted += &extra.map_or(" -e .".to_owned(), |extra| format!(" -e '.[{extra}]'"));
        }
        wanted += &flag("--group", group);
        wanted += if needs_pytest && !has_pytest { " pytest" } else { "" };
        // `--group` came with pip 25.1.
        let upgrade = group.map(|_| format!("{PIP} --upgrade pip"));
        let install = (!wanted.is_empty()).then(|| format!("{PIP}{wanted}"));
        let steps: Vec<String> = [Some(VENV.to_owned()), upgrade, install].into_iter().flatten().collect();
        ("pip", "python3", steps.join(" && "), PYTHON.to_owned())
    };
    let file = [PYPROJECT, "setup.py"].into_iter().chain(requirements).find(|name| files.has(name));
    let gates = arguments.map(|arguments| ("tests", format!("{python} {arguments}"))).into_iter().collect();
    Ok(Some(Toolchain { name, program, file: file.unwrap_or(PYPROJECT), setup: Some(setup), gates }))
}

/// What follows `python` to run the tests, if there are any.
fn test_arguments(files: &Files, requirements: &[&str], has_manifest: bool) -> Option<String> {
    let tests = test_files(files, has_manifest);
    let mut settings = OTHER_SETTINGS.iter().chain(requirements);
    let uses_pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|name| files.has(name))
        || settings.any(|name| files.text(name).contains("pytest"));
    if files.has("manage.py") && !uses_pytest && has_manifest {
        return Some("manage.py test".to_owned());
    }
    let folder = |name: &str| name.rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned();
    let Some(first) = tests.first().map(|name| folder(name)) else {
        return (uses_pytest && has_manifest).then(|| PYTEST.to_owned());
    };
    // pytest runs these too, but would have to be fetched.
    let suits_unittest = |name: &String| {
        folder(name) == first && !name.ends_with("_test.py") && {
            let text = files.text(name);
            text.contains("unittest")
                && text.contains("TestCase")
                && !text.contains("pytest")
                && !text.contains("\ndef test")
        }
    };
    if uses_pytest || !(first == "." || is_plain(&first)) || !tests.iter().all(suits_unittest) {
        return Some(PYTEST.to_owned());
    }
    let is_found_from_top = first == "." || files.has(&format!("{first}/__init__.py"));
    Some(if is_found_from_top {
        "-m unittest".to_owned()
    } else {
        format!("-m unittest discover -s {first}")
    })
}

/// With no manifest, only those in the usual places: others are some script's, in a project of another language.
fn test_files(files: &Files, has_manifest: bool) -> Vec<String> {
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        match entry.file_type().is_dir() {
            true if has_manifest => {
                !name.starts_with('.')
                    && !["node_modules", "target", "build", "runs"].contains(&&*name)
                    && !entry.path().join("pyvenv.cfg").exists()
            }
            true => entry.depth() == 1 && ["tests", "test"].contains(&&*name),
            false => name.starts_with("test_") && name.ends_with(".py") || name.ends_with("_test.py"),
        }
    };
    let walk = WalkDir::new(files.folder).min_depth(1).max_depth(4).into_iter().filter_entry(is_searched);
    let tests = walk.flatten().filter(|entry| !entry.file_type().is_dir());
    tests
        .filter_map(|entry| Some(entry.path().strip_prefix(files.folder).ok()?.to_str()?.to_owned()))
        .collect()
}

/// Of extras or groups, the one for the tests.
fn test_set(sets: &Value) -> Option<&str> {
    let names = || sets.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let usual = || TEST_SETS.into_iter().filter(|name| !sets[name].is_null());
    let mut likely = usual().chain(names().filter(|name| is_plain(name)));
    likely.find(|name| names_pytest(&sets[name])).or_else(|| usual().next())
}

fn names_pytest(dependencies: &Value) -> bool {
    dependencies.to_string().contains("\"pytest")
}

/// `setup.py` cannot be read without running it, and pip only warns of an extra that does not exist.
fn setuptools_extra(files: &Files) -> Option<&'static str> {
    let text = files.text("setup.py") + &files.text("setup.cfg");
    let (_, extras) = text.split_once("extras_require")?;
    let is_named = |name: &&str| {
        [format!("'{name}':"), format!("\"{name}\":"), format!("\n{name} =")]
            .iter()
            .any(|key| extras.contains(key))
    };
    TEST_SETS.into_iter().find(is_named)
}
