#!/usr/bin/env python3
"""Runs a night of `autodev` on real projects, with real Claude Code as worker and real Codex as validator.

Each night has a good change, one that breaks a test, a long command, a login refresh, a usage limit, a `kill -9`, and
an operator who switches branch and commits meanwhile. Installs pinned versions of the programs and the projects into
WATCHDECK_TOOLS (default: ~/.cache/watchdeck-tools). The nights run in the sandbox against the mock model server, with
dummy keys and an empty home, in a network namespace that has only loopback. A night that fails keeps its folder.
Needs Linux, pip, npm, cargo, git, bwrap, unshare and ip.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from agent_bench import Failed
from agent_programs import CLAUDE, CODEX
from night_bench import new_night_bench
from night_checks import CHECKS
from night_projects import PROJECTS, Project
from night_run import Night
from toolbox import enter_namespaces, require, settle_in_namespaces, watchdeck


def night_passes(project: Project, binary: Path) -> bool:
    started = time.monotonic()

    def say(what: str, outcome: str = "ok") -> None:
        print(f"{outcome:7}{project.name:7}{time.monotonic() - started:4.0f} s  {what}")

    def holds(check: Callable[[Night], None], night: Night) -> bool:
        try:
            check(night)
        except (Failed, subprocess.TimeoutExpired) as fault:
            say(f"{check.__doc__}\n{textwrap.indent(str(fault), '    ')}", "FAILED")
            return False
        say(str(check.__doc__))
        return True

    scratch = Path(tempfile.mkdtemp(prefix=f"watchdeck-night-{project.name}-"))
    with new_night_bench(scratch, binary, project) as bench:
        night = Night(bench, say)
        results = [holds(Night.play, night)]
        # Also after a night that went wrong, since they show what came of it.
        if any(bench.project.glob("runs/*/.run")):
            results += [holds(check, night) for check in CHECKS]
    if all(results):
        shutil.rmtree(scratch)
    else:
        print(f"Kept {scratch}: see runner.log, model.log, and the run folder in project/runs")
    return all(results)


def check_in_namespaces(projects: list[Project], binary: Path) -> NoReturn:
    settle_in_namespaces()
    results = [night_passes(project, binary) for project in projects]
    print(f"{sum(results)} of {len(results)} nights passed")
    sys.exit(0 if all(results) else 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", nargs="*", metavar="PROJECT", help=f"any of {', '.join(PROJECTS)}; default: all")
    parser.add_argument("--isolated", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.projects if name not in PROJECTS]:
        parser.error(f"no project is called {unknown[0]}; choose from {', '.join(PROJECTS)}")
    projects = [PROJECTS[name] for name in arguments.projects or PROJECTS]
    if arguments.isolated:
        check_in_namespaces(projects, arguments.isolated)
    require("npm", "git", "bwrap", *(tool for project in projects for tool in project.needs))
    for program in (CLAUDE, CODEX):
        program.install()
    for project in projects:
        project.download()
    enter_namespaces("--isolated", str(watchdeck()))


if __name__ == "__main__":
    main()
