#!/usr/bin/env python3
"""Checks watchdeck, in its sandbox, against real agent programs and the mock model server.

Installs pinned versions from npm into WATCHDECK_TOOLS (default: ~/.cache/watchdeck-tools). The checks run with dummy
keys and an empty home, in a network namespace that has only loopback. Needs Linux, npm, git, bwrap, unshare and ip.
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from agent_bench import Failed, new_bench
from agent_checks import Check, checks_for
from agent_programs import PROGRAMS, Program
from toolbox import watchdeck

# `ip` is in a folder that only root's PATH may have.
SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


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


def check_in_namespaces(checks: list[tuple[Check, Program]], binary: Path) -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"] or os.getpid() != 1:
        sys.exit("The checks are not in namespaces of their own, so none was run.")
    # The first process of a namespace ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    subprocess.run(["ip", "link", "set", "lo", "up"], env={"PATH": SEARCH_PATH}, check=True)
    results = [passes(check, program, binary) for check, program in checks]
    print(f"{sum(results)} of {len(results)} checks passed")
    sys.exit(0 if all(results) else 1)


def enter_namespaces(programs: list[Program]) -> None:
    tools = ("npm", "git", "bwrap", "unshare", "ip")
    if missing := [tool for tool in tools if not shutil.which(tool, path=SEARCH_PATH)]:
        sys.exit(f"Install these first: {', '.join(missing)}")
    for program in programs:
        program.install()
    # A process namespace shows exactly what a check left behind, and ends it with this script.
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    again = [sys.executable, "-u", __file__, *sys.argv[1:], "--isolated", str(watchdeck())]
    os.execvp("unshare", [*unshare, *as_root, *again])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=f"any of {', '.join(PROGRAMS)}; default: all")
    parser.add_argument("--only", default="", metavar="WORD", help="run the checks with this in their name")
    parser.add_argument("--isolated", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.programs if name not in PROGRAMS]:
        parser.error(f"no program is called {unknown[0]}; choose from {', '.join(PROGRAMS)}")
    programs = [PROGRAMS[name] for name in arguments.programs or PROGRAMS]
    checks = [
        (check, program)
        for program in programs
        for check in checks_for(program, programs)
        if arguments.only in check.__name__
    ]
    if not checks:
        parser.error(f"no check has {arguments.only} in its name")
    if arguments.isolated:
        check_in_namespaces(checks, arguments.isolated)
    else:
        enter_namespaces(programs)


if __name__ == "__main__":
    main()
