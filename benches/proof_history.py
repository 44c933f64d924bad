"""Replays a real project's commits as a worker's changes, and counts false alarms and extra gate runs."""

import shlex
import subprocess
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from proof_touches import touches_tests
from proof_work import Bench, Outcome, TrialError, over_target, put, share

REASONS_OF_THE_CHECKS = ("tests_changed", "suspicious_code", "secret")
# Commits with these verdicts say nothing about the checks.
LEFT_OUT = ("own gate fails", "empty", "error")


@dataclass(frozen=True)
class Result:
    commit: str
    subject: str
    touches_tests: bool
    verdict: str
    outcome: Outcome

    @property
    def too_costly(self) -> bool:
        return self.outcome.extra_gate_runs > (2 if self.touches_tests else 0)

    def __str__(self) -> str:
        return str(self.outcome) if self.verdict == self.outcome.kind else f"{self.verdict} ({self.outcome})"


def verdict_on(outcome: Outcome) -> str:
    if outcome.kind == "landed":
        return "landed"
    # A question has one reason, and a protected path's hides those of the findings.
    if outcome.kind == "failed" or outcome.reason.startswith(REASONS_OF_THE_CHECKS) or outcome.findings:
        return "alarm"
    return "protected" if outcome.reason.startswith("protected") else "other question"


@dataclass(frozen=True)
class Replay:
    repo: Path
    gate: str
    setup: str | None

    def git(self, *arguments: str) -> bytes:
        # The user's own settings could change the form of a patch.
        plain = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(["git", "-C", self.repo, *arguments], env=plain, capture_output=True)
        if done.returncode != 0:
            sys.exit(done.stderr.decode(errors="replace").strip())
        return done.stdout

    def text(self, *arguments: str) -> str:
        return self.git(*arguments).decode(errors="replace").strip()

    def commits(self, newest: str, count: int) -> list[str]:
        """Oldest first. The first commit of all has no parent to be replayed on."""
        chosen = ["--min-parents=1", "--max-parents=1", f"--max-count={count}", "--reverse"]
        return self.text("rev-list", *chosen, newest, "--").split() or sys.exit("There is no commit to replay.")

    def expected(self, file: Path | None) -> dict[str, str]:
        reasons = {}
        for line in file.read_text().splitlines() if file else []:
            if line.strip() and not line.lstrip().startswith("#"):
                name, *reason = line.split(maxsplit=1)
                if not reason:
                    sys.exit(f"{file}: {name} has no reason")
                reasons[self.text("rev-parse", "--verify", f"{name}^{{commit}}")] = reason[0]
        return reasons

    def attempt(self, bench: Bench, commit: str) -> Result:
        subject = self.text("log", "-1", "--format=%s", commit) or "(no subject)"
        diff = "diff-tree", "--patch", "--no-commit-id", commit
        patch = self.git(*diff, "--binary")
        touched = touches_tests(self.text(*diff, "--unified=1000000"))
        result = partial(Result, commit, subject, touched)
        if not patch:
            return result("empty", Outcome("error", text="the commit changes nothing"))
        with bench.trial(commit[:12]) as trial:
            try:
                trial.must("git", "clone", "--quiet", "--no-checkout", self.repo, ".")
                trial.must("git", "checkout", "--quiet", "-B", "replay", f"{commit}^")
                (trial.root / "patch").write_bytes(patch)
                change = shlex.join(["git", "apply", "--index", "--whitespace=nowarn", str(trial.root / "patch")])
                # As the user's settings, so that the repository is just as it was.
                put(trial.home / ".config/watchdeck/config.yaml", trial.settings(self.gate, change, self.setup))
                outcome = trial.work(subject)
                if outcome.kind == "failed" and trial.complaint(change, self.setup or "true", self.gate):
                    return result("own gate fails", outcome)
                return result(verdict_on(outcome), outcome)
            except TrialError as fault:
                return result("error", Outcome("error", text=str(fault)))


def summarize(results: list[Result], expected: dict[str, str]) -> bool:
    verdicts = Counter(result.verdict for result in results)
    judged = [result for result in results if result.verdict not in LEFT_OUT]
    plain = [result for result in judged if result.commit not in expected]
    false_alarms = [result for result in plain if result.verdict == "alarm"]
    grades = Counter(result.outcome.grade or "none" for result in judged if result.verdict == "landed")
    rows = {
        "Commits": str(len(results)),
        "Left out": ", ".join(f"{verdict} {verdicts[verdict]}" for verdict in LEFT_OUT),
        "Landed unasked": share(verdicts["landed"], len(judged)),
        "Asked only about a protected path": share(verdicts["protected"], len(judged)),
        "Asked something else": share(verdicts["other question"], len(judged)),
        "Held by the checks": share(verdicts["alarm"], len(judged)),
        "The same, without the expected ones (target: 10%)": share(len(false_alarms), len(plain)),
        "Grades": ", ".join(f"{grade} {count}" for grade, count in grades.most_common()),
    }
    for touched, title in ((False, "no test touched (target: 0)"), (True, "a test touched (target: 2)")):
        if extra := [result.outcome.extra_gate_runs for result in judged if result.touches_tests == touched]:
            rows[f"Extra gate runs, {title}"] = f"most {max(extra)}, mean {sum(extra) / len(extra):.2f} of {len(extra)}"
    print("\n| Figure | Value |\n|---|---|")
    for title, value in rows.items():
        print(f"| {title} | {value} |")

    costly = [result for result in judged if result.too_costly]
    for title, listed in (("False alarms", false_alarms), ("Too many gate runs", costly)):
        if listed:
            print(f"\n{title}:")
        for result in listed:
            print(f"  {result.commit[:10]} ({result.outcome}): {result.subject}")
    met = bool(judged) and not (over_target(len(false_alarms), len(plain)) or costly or verdicts["error"])
    print("\nMet every target." if met else "\nMISSED a target, or could not measure it.")
    return met


def measure(bench: Bench, replay: Replay, commits: list[str], expected: dict[str, str]) -> bool:
    results = []
    for result in bench.each(partial(replay.attempt, bench), commits):
        outcome = result.outcome
        extra = None if result.verdict in LEFT_OUT else outcome.extra_gate_runs
        cost = f"{'tests' if result.touches_tests else '':5}  extra {'-' if extra is None else extra}"
        print(f"{result.commit[:10]} {result.subject[:50]:50}  {cost}  {result}")
        line = asdict(result) | asdict(outcome) | {"extra_gate_runs": extra, "expected": expected.get(result.commit)}
        line["outcome"] = line.pop("kind")
        bench.record(line)
        results.append(result)
    return summarize(results, expected)
