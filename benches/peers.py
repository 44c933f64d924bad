"""The peers that watchdeck is measured beside, each installed once from its package registry."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from contenders import Contender, LangGraph, Make, RalphOrchestrator, RalphTui


def installed(prefix: Path, *commands: list[str | Path]) -> Path:
    """The mark is made last, so an interrupted install is never taken for a whole one."""
    if not (prefix / "installed").exists():
        for command in commands:
            subprocess.run(command, check=True, stdout=sys.stderr)
        (prefix / "installed").touch()
    return prefix


def ralph_orchestrator(cache: Path) -> Contender:
    prefix = cache / "ralph-orchestrator-2.10.1"
    installed(prefix, ["cargo", "install", "ralph-cli@2.10.1", "--locked", "--root", prefix])
    return RalphOrchestrator([prefix / "bin/ralph"])


def ralph_tui(cache: Path) -> Contender:
    prefix = cache / "ralph-tui-0.11.0"
    options = ["--ignore-scripts", "--no-audit", "--no-fund"]
    installed(prefix, ["npm", "install", *options, "--prefix", prefix, "ralph-tui@0.11.0", "bun@1.5.0"])
    # No install script runs, so bun is taken from its platform's package.
    bun = min(prefix.glob("node_modules/@oven/*/bin/bun"))
    return RalphTui([bun, prefix / "node_modules/ralph-tui/dist/cli.js"])


def langgraph(cache: Path) -> Contender:
    prefix = cache / "langgraph-1.3.6"
    packages = ["langgraph==1.3.6", "langgraph-checkpoint-sqlite"]
    installed(prefix, [sys.executable, "-m", "venv", prefix], [prefix / "bin/pip", "install", "--quiet", *packages])
    return LangGraph([prefix / "bin/python", Path(__file__).resolve().with_name("langgraph_chain.py")])


def make(_: Path) -> Contender:
    return Make([Path(shutil.which("make") or sys.exit("Install make, or leave it out of --peers."))])


PEERS: dict[str, Callable[[Path], Contender]] = {
    "ralph-tui": ralph_tui,
    "ralph-orchestrator": ralph_orchestrator,
    "langgraph": langgraph,
    "make": make,
}
