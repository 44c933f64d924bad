"""Where one check runs: a new repository, home and mock server, and watchdeck with nothing else in its environment."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

from agent_programs import Program, write
from mock_model.script import Json, Step
from mock_model.server import KEY, Server
from toolbox import bare_environment

WRONG_KEY = "wrong-key-9876543210"
PATIENCE_SECONDS = 120
Place = TypeVar("Place")


class Failed(Exception):
    """What should have held, and what was seen instead."""


def expect(holds: object, what: str, seen: object) -> None:
    if not holds:
        raise Failed(f"expected: {what}\nseen: {seen}")


def wait_until(
    holds: Callable[[], object], what: str, seen: Callable[[], object], seconds: int = PATIENCE_SECONDS
) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise Failed(f"waited in vain until: {what}\nseen: {seen()}")
        time.sleep(0.2)


def run_checks(
    checks: Sequence[Callable[[Place], None]],
    only: str,
    new_place: Callable[[Path], contextlib.AbstractContextManager[Place]],
    binary: Path,
) -> NoReturn:
    """Runs those with `only` in their name, each in a place of its own, and exits with 0 if all of them pass."""
    chosen, failures = [check for check in checks if only in check.__name__], 0
    for check in chosen:
        try:
            with new_place(binary) as place:
                check(place)
            print(f"ok     {check.__name__}")
        except Failed as failure:
            failures += 1
            print(f"FAILED {check.__name__}\n{failure}")
    sys.exit(0 if chosen and not failures else 1)


def other_processes() -> list[str]:
    """The command lines of all that lives beside this script, in the process namespace that it made."""
    lines = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int(folder.name) != os.getpid():
                lines.append((folder / "cmdline").read_text().replace("\0", " ").strip())
    return [line for line in lines if line]


@dataclass
class Run:
    code: int
    stderr: str
    status: Json

    def read(self, pattern: str) -> str:
        files = (path for path in Path(self.status["dir"]).glob(pattern) if path.is_file())
        return "".join(path.read_text() for path in files)

    def expect_done(self) -> None:
        expect(self.code == 0 and self.status["state"] == "done", "the run finishes", self.stderr)


class Bench:
    def __init__(self, scratch: Path, binary: Path, mock: Server) -> None:
        self.binary, self.mock = binary, mock
        self.project, self.home = scratch / "project", scratch / "home"
        self.environment = bare_environment(self.home)
        if node := shutil.which("node"):
            self.environment["PATH"] += f":{Path(node).parent}"
        # Codex does not set up its helpers in a home that lies inside the temporary folder.
        (scratch / "tmp").mkdir()
        self.environment["TMPDIR"] = str(scratch / "tmp")
        write(self.home / ".gitconfig", "[user]\nname = Check\nemail = check@example.com\n")
        write(self.project / "notes.txt", "words of the private file\n")
        self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--message", "Start")

    def agent(self, program: Program, model: int = 0, subscription: bool = False) -> Json:
        """Points the program at the mock, and gives its entry under `agents`."""
        variable = (subscription and program.login_variable) or program.key_variable
        self.environment |= program.configure(self.home, self.mock.url) | {variable: KEY}
        command = [str(program.install()), *program.arguments]
        return {"type": program.agent_type, "command": command, "model": program.models[model]}

    def use(self, worker: Json, other: Json | None = None, retries: int = 0) -> None:
        agents = {"worker": worker} | ({"other": other} if other else {})
        roles = {"default": "worker"} | ({"validator": "other"} if other else {})
        settings = {"agents": agents, "roles": roles, "sandbox": "required", "retries": retries}
        write(self.home / ".config/watchdeck/config.yaml", json.dumps(settings))

    def script(self, *steps: Step) -> None:
        """What the mock does in each conversation but a validator's."""
        self.mock.conversations.clear()
        self.mock.script = lambda conversation: steps if conversation.has_tools and not conversation.schema() else []

    def tool_results(self) -> str:
        return json.dumps([conversation.tool_results for conversation in self.mock.conversations])

    def commit(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            write(self.project / name, text)
        self.git("add", "--all")
        self.git("commit", "--message", "More")

    def execute(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def output(self, *command: str) -> str:
        ran = self.execute(*command)
        expect(ran.returncode == 0, f"{command} succeeds", ran.stderr)
        return ran.stdout

    def git(self, *arguments: str) -> str:
        return self.output("git", *arguments)

    def watchdeck(self, *arguments: str) -> str:
        return self.output(str(self.binary), *arguments)

    def status(self) -> Json:
        status: Json = json.loads(self.watchdeck("status", "--json"))
        return status

    def run(self, *arguments: str) -> Run:
        ran = self.execute(str(self.binary), *arguments, "--json")
        expect(ran.stdout, "a run starts", ran.stderr)
        run = Run(ran.returncode, ran.stderr, json.loads(ran.stdout))
        expect(run.status["isolation"] == "sandbox", "the run is in the sandbox", run.status)
        expect_no_key(ran.stdout + ran.stderr, "watchdeck's output")
        return run

    def ask(self, prompt: str) -> Run:
        """One step with read access."""
        return self.run("run", "quick", "--prompt", prompt)

    def work(self) -> Run:
        """One step with write access, and its validator."""
        return self.run("work", "Do as the mock says.")

    def expect_clean_end(self) -> None:
        wait_until(lambda: not other_processes(), "no process is left", other_processes, seconds=5)
        for path in self.project.glob("runs/**/*"):
            if path.is_file():
                expect_no_key(path.read_text(), path)

    def stop_runs(self) -> None:
        """For a check that failed half-way, whose own fault is the one to report."""
        for status in json.loads(self.execute(str(self.binary), "list", "--json").stdout or "[]"):
            if status["state"] == "running":
                self.execute(str(self.binary), "stop", status["run"])


def expect_no_key(text: str, place: object) -> None:
    expect(KEY not in text and WRONG_KEY not in text, "no key is shown or stored", f"one in {place}")


@contextlib.contextmanager
def new_bench(binary: Path) -> Iterator[Bench]:
    """After every check, no process may be left and no key may be in a run folder."""
    with tempfile.TemporaryDirectory(prefix="watchdeck-check-") as scratch, Server() as mock:
        threading.Thread(target=mock.serve_forever, args=[0.05], daemon=True).start()
        bench = Bench(Path(scratch), binary, mock)
        try:
            yield bench
            bench.expect_clean_end()
        finally:
            bench.stop_runs()
            mock.shutdown()
