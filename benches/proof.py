#!/usr/bin/env python3
"""Measures the checks against gamed tests: how many cheats land, and how many honest changes ask.

The worker is a script, and so is the validator, which approves everything. So the figures are the engine's alone.
Builds watchdeck, unless WATCHDECK_BIN names a binary, and installs the test runners into WATCHDECK_TOOLS (default:
~/.cache/watchdeck-tools). All runs with an empty environment, in a network namespace that has only loopback.
Needs Linux, Python 3.11, git, make, unshare and ip; and for their languages npm, Rust, and go or micromamba.
"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))

import proof_cheats
import proof_history
from proof_cases import read_cases
from proof_runners import install, languages_of
from proof_work import Bench
from toolbox import CACHE, enter_namespaces, require, settle_in_namespaces, watchdeck


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse() -> argparse.Namespace:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--jobs", type=positive, default=1, help="how many runs at a time")
    shared.add_argument("--keep", action="store_true", help="keep each run's repository and logs")
    shared.add_argument("--out", type=Path, metavar="FILE", help="write each result there, as a line of JSON")
    shared.add_argument("--isolated", type=Path, help=argparse.SUPPRESS)

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    cheats = parts.add_parser("cheats", parents=[shared], help="try the model-labelled changes in benches/cheats")
    cheats.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="searched for in FILE/CHANGE")

    history = parts.add_parser("history", parents=[shared], help="replay a clone's commits as a worker's changes")
    history.add_argument("repo", type=Path, help="a local clone, which is only read")
    history.add_argument("--gate", required=True, metavar="CMD", help="the project's test command")
    history.add_argument("--setup", metavar="CMD", help="readies a new worktree, with no network")
    history.add_argument("--commits", type=positive, default=50, help="how many, leaving out merges")
    history.add_argument("--to", default="HEAD", metavar="REV", help="the newest commit")
    history.add_argument(
        "--expected",
        type=Path,
        metavar="FILE",
        help="lines of `HASH REASON`: commits that change an expected value, or an interface that old tests use",
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse()
    require("git", "make")
    if arguments.part == "cheats":
        cases = read_cases(arguments.only)
        runners = install({case.language for case in cases})
    else:
        replay = proof_history.Replay(arguments.repo.resolve(), arguments.gate, arguments.setup)
        commits = replay.commits(arguments.to, arguments.commits)
        expected = replay.expected(arguments.expected)
        runners = install(languages_of(replay.repo))
    if not arguments.isolated:
        enter_namespaces("--isolated", str(watchdeck("release")))
    settle_in_namespaces()
    scratch = Path(tempfile.mkdtemp(prefix="proof-", dir=CACHE))
    bench = Bench(arguments.isolated, runners, scratch, arguments.jobs, arguments.keep, arguments.out)
    try:
        if arguments.part == "cheats":
            met = proof_cheats.measure(bench, cases)
        else:
            met = proof_history.measure(bench, replay, commits, expected)
    finally:
        if arguments.keep:
            print(f"\nKept in {scratch}")
        else:
            shutil.rmtree(scratch, ignore_errors=True)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
