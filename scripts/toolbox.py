"""What the scripts share: the cache folder, the binary, and isolation from the user's keys and the network."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Literal, NoReturn

SCRIPTS = Path(__file__).resolve().parent
ROOT = SCRIPTS.parent
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("WATCHDECK_TOOLS") or USER_CACHE / "watchdeck-tools").resolve()
# `ip` is in a folder that only root's PATH may have.
SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def watchdeck(profile: Literal["debug", "release"] = "debug", *features: str) -> Path:
    """The binary that WATCHDECK_BIN names, or else a fresh build."""
    if given := os.environ.get("WATCHDECK_BIN"):
        return Path(given).resolve()
    flags = [f"--features={feature}" for feature in features] + (["--release"] if profile == "release" else [])
    subprocess.run(["cargo", "build", "--quiet", "--locked", *flags], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / profile / "watchdeck"


def bare_environment(home: Path) -> dict[str, str]:
    """No key, login or setting of the user's can be found from it."""
    home.mkdir(parents=True, exist_ok=True)
    terminal = {name: os.environ[name] for name in ("TERM", "COLORTERM", "NO_COLOR") if name in os.environ}
    return {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", **terminal}


def require(*tools: str) -> None:
    if missing := [tool for tool in tools if not shutil.which(tool, path=SEARCH_PATH)]:
        sys.exit(f"Install these first: {', '.join(missing)}")


def from_conda(folder: str, *packages: str) -> Path:
    """The folder with these packages' programs, which are installed from conda-forge the first time."""
    prefix = CACHE / folder
    if not (prefix / "bin").exists():
        require("micromamba")
        subprocess.run(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages], check=True)
    return prefix / "bin"


def from_npm(name: str, package: str, version: str) -> Path:
    """The node_modules that holds the package, which is downloaded the first time. No install script runs."""
    prefix = CACHE / f"{name}-{version}"
    if not prefix.exists():
        # The folder gets its name last, so an interrupted download is never taken for a whole one.
        partial = CACHE / f"{prefix.name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", str(partial)]
        subprocess.run(["npm", "install", *options, f"{package}@{version}"], check=True)
        partial.rename(prefix)
    return prefix / "node_modules"


def enter_namespaces(*more_arguments: str) -> NoReturn:
    """Starts this script again with only loopback, and with a process table that shows and ends all that it starts."""
    require("unshare", "ip")
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    os.execvp("unshare", [*unshare, *as_root, sys.executable, "-u", *sys.argv, *more_arguments])


def settle_in_namespaces() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"] or os.getpid() != 1:
        sys.exit("This is not in namespaces of its own, so nothing was run.")
    # The first process of a namespace ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    subprocess.run(["ip", "link", "set", "lo", "up"], env={"PATH": SEARCH_PATH}, check=True)
