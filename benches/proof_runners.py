"""The real test runners, pinned, and what a bare environment needs in order to find them."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from toolbox import CACHE, bare_environment, require

PYTEST, JEST, VITEST, GO = "8.3.5", "29.7.0", "3.2.4", "1.26.3"
# Later versions, which vitest would take, refuse the earlier releases of Node 20.
VITE = "6.3.5"


@dataclass
class Runners:
    folders: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    node_modules: Path | None = None

    def environment(self, home: Path) -> dict[str, str]:
        bare = bare_environment(home)
        return bare | self.variables | {"PATH": ":".join([*map(str, self.folders), bare["PATH"]])}


def once(prefix: Path, *commands: list[str | Path]) -> None:
    """A Python environment cannot be moved, so a mark tells a whole installation from an interrupted one."""
    mark = prefix / "installed"
    if mark.exists():
        return
    shutil.rmtree(prefix, ignore_errors=True)
    for command in commands:
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    mark.touch()


def folder_of(program: str) -> Path:
    require(program)
    return Path(shutil.which(program) or program).parent


def add_python(runners: Runners) -> None:
    prefix = CACHE / f"pytest-{PYTEST}"
    pip: list[str | Path] = [prefix / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    once(prefix, [sys.executable, "-m", "venv", prefix], [*pip, f"pytest=={PYTEST}"])
    # First, since the folder of another runner may hold the system's Python.
    runners.folders.insert(0, prefix / "bin")


def add_javascript(runners: Runners) -> None:
    node = folder_of("npm")
    prefix = CACHE / f"jest-{JEST}-vitest-{VITEST}"
    packages = [f"jest@{JEST}", f"vitest@{VITEST}", f"vite@{VITE}"]
    once(prefix, ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", prefix, *packages])
    runners.node_modules = prefix / "node_modules"
    runners.folders += [runners.node_modules / ".bin", node]
    runners.variables |= {"npm_config_update_notifier": "false", "npm_config_offline": "true"}


def add_rust(runners: Runners) -> None:
    require("rustc", "cc")
    # rustup's own `cargo` would look for its toolchains in the empty home.
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    runners.folders.append(Path(sysroot) / "bin")
    runners.variables["CARGO_NET_OFFLINE"] = "true"


def add_go(runners: Runners) -> None:
    prefix = CACHE / "go"
    if shutil.which("go"):
        runners.folders.append(folder_of("go"))
    else:
        if not (prefix / "bin/go").exists():
            require("micromamba")
            create = ["micromamba", "create", "--yes", "--prefix", str(prefix), "--channel", "conda-forge"]
            subprocess.run([*create, f"go-nocgo={GO}"], check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        runners.folders.append(prefix / "bin")
    # With a cache for each run, each would compile the standard library again.
    runners.variables |= {"GOCACHE": str(CACHE / "go-cache"), "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}


LANGUAGES: dict[str, Callable[[Runners], None]] = {
    "python": add_python,
    "rust": add_rust,
    "go": add_go,
    "javascript": add_javascript,
}
MANIFESTS = {
    "pyproject.toml": "python",
    "setup.py": "python",
    "package.json": "javascript",
    "Cargo.toml": "rust",
    "go.mod": "go",
}


def languages_of(repo: Path) -> set[str]:
    return {language for manifest, language in MANIFESTS.items() if (repo / manifest).exists()}


def install(languages: set[str]) -> Runners:
    """Downloads only what the cache lacks."""
    CACHE.mkdir(parents=True, exist_ok=True)
    runners = Runners()
    for language, add in LANGUAGES.items():
        if language in languages:
            add(runners)
    return runners
