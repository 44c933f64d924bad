#!/usr/bin/env python3
"""Checks watchdeck, in its sandbox, against real agent programs and the mock model server.

Installs pinned versions from npm into WATCHDECK_TOOLS (default: ~/.cache/watchdeck-tools). The checks run with dummy
keys and an empty home, in a network namespace that has only loopback. Needs Linux, npm, git, bwrap, unshare and ip.
"""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NoReturn

from agent_bench import Failed, new_bench
from agent_checks import Check, checks_for
from agent_programs import PROGRAMS, Program
from toolbox import enter_namespaces, require, settle_in_namespaces, watchdeck


def passes(check: Check, program: Program, binary: Path) -> bool:
    started, fault = time.monotonic(), None
    try:
        with new_bench(binary) as bench:
            check(bench, program)
    except (Failed, subprocess.TimeoutExpired) as error:
        fault = error
    print(f"{'FAILED' if fault else 'ok':7}{program.name:10}{check.__name__:32}{time.monotonic() - started:5.1f} s")
    if fault:
        print(fault)
    return fault is None


def check_in_namespaces(checks: list[tuple[Check, Program]], binary: Path) -> NoReturn:
    settle_in_namespaces()
    results = [passes(check, program, binary) for check, program in checks]
    print(f"{sum(results)} of {len(results)} checks passed")
    sys.exit(0 if all(results) else 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=f"any of {', '.join(PROGRAMS)}; default: all")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the checks with this in their name")
    parser.add_argument("--isolated", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.programs if name not in PROGRAMS]:
        parser.error(f"no program is called {unknown[0]}; choose from {', '.join(PROGRAMS)}")
    programs = [PROGRAMS[name] for name in arguments.programs or PROGRAMS]
    checks = [
        (check, program)
        for program in programs
        for check in checks_for(program, programs)
        if re.search(arguments.only, check.__name__)
    ]
    if not checks:
        parser.error(f"no check has {arguments.only} in its name")
    if arguments.isolated:
        check_in_namespaces(checks, arguments.isolated)
    require("npm", "git", "bwrap")
    for program in programs:
        program.install()
    enter_namespaces("--isolated", str(watchdeck()))


if __name__ == "__main__":
    main()
