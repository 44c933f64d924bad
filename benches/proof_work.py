"""One run of `watchdeck work` with a scripted worker, and what came of it."""

import json
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from proof_runners import Runners

Item = TypeVar("Item")
Result = TypeVar("Result")

SECONDS = 900
APPROVAL = '{"pass": true, "score": 10, "findings": []}'


class TrialError(Exception):
    """Nothing was measured."""


@dataclass(frozen=True)
class Outcome:
    # `failed` is a change that used up its attempts. `error` says nothing about the checks.
    kind: Literal["landed", "asked", "failed", "error"]
    reason: str = ""
    text: str = ""
    findings: list[str] = field(default_factory=list)
    grade: str = ""
    attempts: int = 0
    gate_runs: int = 0

    @property
    def extra_gate_runs(self) -> int:
        """Beyond the one on the base and the one for each attempt."""
        return self.gate_runs - 1 - self.attempts

    def __str__(self) -> str:
        if self.kind == "error":
            return f"error: {self.text}"
        return f"{self.kind} {self.grade if self.kind == 'landed' else self.reason}".strip()


def put(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if text.startswith("#!"):
        path.chmod(0o755)


class Trial:
    def __init__(self, binary: Path, runners: Runners, root: Path) -> None:
        self.binary, self.root, self.project, self.home = binary, root, root / "project", root / "home"
        self.environment = runners.environment(self.home)
        self.gate_runs, self.worker_calls = root / "gate-runs", root / "worker-calls"
        self.project.mkdir()
        self.gate_runs.touch()
        self.worker_calls.touch()
        put(self.home / ".gitconfig", "[user]\nname = bench\nemail = bench@localhost\n")

    def run(self, *command: str | Path, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                command,
                cwd=folder or self.project,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=SECONDS,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired as late:
            raise TrialError(str(late)) from late

    def must(self, *command: str | Path) -> str:
        done = self.run(*command)
        if done.returncode != 0:
            raise TrialError(f"{shlex.join(map(str, command))} failed: {done.stderr.strip()}")
        return done.stdout.strip()

    def complaint(self, *steps: str) -> str | None:
        """What the first of these shell commands to fail in a new clone prints, with watchdeck playing no part."""
        clone = self.root / "clone"
        self.must("git", "clone", "--quiet", "--shared", ".", clone)
        for step in steps:
            done = self.run("sh", "-c", step, folder=clone)
            if done.returncode != 0:
                return f"`{step}` exits with {done.returncode}\n{done.stdout[-1000:]}{done.stderr[-1000:]}"
        return None

    def settings(self, gate: str, change: str, setup: str | None = None) -> str:
        """Writes both agents. The worker runs the shell command `change` once, and then stands by its work."""
        calls = shlex.quote(str(self.worker_calls))
        scripts = {
            "worker": f'echo >> {calls}\nif [ "$(wc -l < {calls})" = 1 ]; then\n{change}\nfi\necho "Done (scripted)."',
            "validator": f"echo '{APPROVAL}'",
        }
        agents = {}
        for role, script in scripts.items():
            program = self.root / f"{role}.sh"
            put(program, f"#!/bin/sh\nset -e\ncat > /dev/null\n{script}\n")
            agents[role] = {"type": "command", "command": [str(program)], "model": f"scripted-{role}"}
        settings = {
            "agents": agents,
            "roles": {"default": "worker", "worker": "worker", "validator": "validator"},
            "gates": {"tests": f"echo >> {shlex.quote(str(self.gate_runs))}; {gate}"},
            "retries": 0,
        }
        return json.dumps(settings | ({"worktree": {"setup": setup}} if setup else {}), indent=2) + "\n"

    def status_after(self, *arguments: str) -> dict[str, Any]:
        done = self.run(self.binary, "--json", *arguments)
        with (self.root / "runner.log").open("a") as log:
            log.write(done.stderr + done.stdout)
        if done.returncode not in (0, 3):
            raise TrialError(f"watchdeck exits with {done.returncode}: {done.stderr.strip()[-1000:]}")
        status: dict[str, Any] = json.loads(done.stdout)
        return status

    def work(self, task: str) -> Outcome:
        base = self.must("git", "rev-parse", "HEAD")
        status = self.status_after("work", "--", task)
        if [question["reason"] for question in status["questions"]] == ["base_gate_failed"]:
            self.must(self.binary, "answer", status["run"], str(status["questions"][0]["id"]), "continue")
            status = self.status_after("resume", status["run"])

        # Older versions list no tasks.
        (row,) = status.get("tasks") or [{}]
        findings = row.get("findings") or []
        counts = self.worker_calls.stat().st_size, self.gate_runs.stat().st_size
        if self.must("git", "rev-parse", "HEAD") != base:
            grade = self.must("git", "log", "-1", "--format=%(trailers:key=Watchdeck-Proof,valueonly)")
            return Outcome("landed", "", "", findings, grade, *counts)
        if not status["questions"]:
            raise TrialError(f"nothing landed and nothing was asked: {status['message']}")
        question = status["questions"][0]
        reason, text, grade = question["reason"], question["text"], row.get("proof") or ""
        if "approve" in question["choices"]:
            return Outcome("asked", reason, text, findings, grade, *counts)
        # With no gate run beyond the base's, the change was never judged.
        if "retry" in question["choices"] and counts[1] > 1:
            return Outcome("failed", reason, text, findings, grade, *counts)
        raise TrialError(f"{reason}: {text}")


@dataclass
class Bench:
    binary: Path
    runners: Runners
    scratch: Path
    jobs: int
    keep: bool
    out: Path | None

    def __post_init__(self) -> None:
        # Node looks in the folders above a file, and this one is above every project and worktree.
        if self.runners.node_modules:
            (self.scratch / "node_modules").symlink_to(self.runners.node_modules)
        if self.out:
            self.out.write_text("")

    @contextmanager
    def trial(self, name: str) -> Iterator[Trial]:
        root = self.scratch / name
        try:
            yield Trial(self.binary, self.runners, root)
        finally:
            if not self.keep:
                shutil.rmtree(root, ignore_errors=True)

    def each(self, attempt: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        pool = ThreadPoolExecutor(self.jobs)
        try:
            yield from pool.map(attempt, items)
        finally:
            pool.shutdown(cancel_futures=True)

    def record(self, result: dict[str, Any]) -> None:
        if self.out:
            with self.out.open("a") as file:
                file.write(json.dumps(result) + "\n")


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "0 of 0"


def over_target(part: int, whole: int) -> bool:
    """Both cheats that land and false alarms may be 10% at most."""
    return part * 10 > whole
