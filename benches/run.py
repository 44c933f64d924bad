#!/usr/bin/env python3
"""Measures watchdeck beside its peers, prints the tables of docs/performance.md, and fails if a target is missed.

Builds a release, unless WATCHDECK_BIN names a binary, and installs the peers into WATCHDECK_TOOLS (default:
~/.cache/watchdeck-tools). All run with an empty environment, in a network namespace that has only loopback.
Needs Linux, tmux, git, bwrap, unshare and ip; and for `repositories`, Rust and npm.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))

from contenders import Watchdeck
from peers import PEERS
from proof_runners import install
from report import Report
from toolbox import CACHE, enter_namespaces, require, settle_in_namespaces, watchdeck

COMPARED = {"frame": Report.frame, "idle": Report.idle, "steps": Report.steps, "flood": Report.flood}
ALONE = {
    "growth": Report.growth,
    "long": Report.long_runs,
    "graphs": Report.large_graphs,
    "repositories": Report.repositories,
}
PARTS = [*COMPARED, *ALONE, "soak", "landings"]


def measure(report: Report, parts: list[str], ticks: int) -> None:
    if compared := [part for name, part in COMPARED.items() if name in parts]:
        report.peers_heading()
        for part in compared:
            part(report)
    for name, part in ALONE.items():
        if name in parts:
            part(report)
    if "soak" in parts:
        report.soak(ticks, lands=False)
    if "landings" in parts:
        report.soak(ticks, lands=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to measure")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS), help="with no name: none")
    parser.add_argument("--ticks", type=int, default=10_000, help="the length of each soak")
    parser.add_argument("--isolated", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.ticks < 20:
        parser.error("a soak needs at least 20 ticks")
    require("tmux", "git", "bwrap")
    CACHE.mkdir(parents=True, exist_ok=True)
    peers = [PEERS[name](CACHE) for name in arguments.peers if COMPARED.keys() & arguments.only]
    if "repositories" in arguments.only:
        install({"rust", "javascript"})
    if not arguments.isolated:
        enter_namespaces("--isolated", str(watchdeck("release")))
    settle_in_namespaces()
    report = Report(Watchdeck([arguments.isolated]), peers)
    for contender in report.all:
        contender.leave_page_cache()
    with tempfile.TemporaryDirectory(prefix="bench-", dir=CACHE) as scratch:
        os.chdir(scratch)
        measure(report, arguments.only, arguments.ticks)
    sys.exit(1 if report.misses else 0)


if __name__ == "__main__":
    main()
