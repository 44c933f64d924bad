"""Where one night runs: a real project as a repository with its plans, set up, and the real agent programs."""

import contextlib
import json
import shutil
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from agent_bench import Bench, expect
from agent_programs import CLAUDE, CODEX, write
from mock_model.script import Json
from night_model import Model
from night_plans import Plans
from night_projects import Project

# Setting up builds and installs, which on a busy machine outlasts the bench's own patience.
SET_UP_SECONDS = 600


class NightBench(Bench):
    def __init__(self, scratch: Path, binary: Path, subject: Project) -> None:
        checkout, home = scratch / "project", scratch / "home"
        self.scratch, self.subject, self.source = scratch, subject, subject.cache / "source"
        self.killed_flag = home / "runner-was-killed"
        self.plans = Plans(subject, subject.test(checkout), self.killed_flag)
        self.model = Model(self.plans.by_name, home)
        super().__init__(scratch, binary, self.model)

        self.use(self.agent(CLAUDE), self.agent(CODEX))
        # A key would be used in place of the login.
        del self.environment[CLAUDE.key_variable]
        tools = [str(folder) for folder in subject.install_tools(home)]
        self.environment["PATH"] = ":".join([*tools, self.environment["PATH"]])

        shutil.copytree(self.source, checkout, dirs_exist_ok=True)
        write(checkout / ".gitignore", "".join(f"{pattern}\n" for pattern in subject.ignored))
        write(checkout / "watchdeck.yaml", json.dumps(subject.settings(checkout)))
        self.before_plans = self.commit_all(f"Import {subject.package} {subject.version}")
        for plan in self.plans.on_main:
            write(checkout / plan.path, plan.text())
        self.evening = self.commit_all("Plan the night")

    def commit_all(self, subject: str) -> str:
        self.git("add", "--all")
        self.git("commit", "--message", subject)
        return self.git("rev-parse", "HEAD").strip()

    def expect_tests_pass(self, checkout: Path) -> None:
        """Sets a clone up in the project's usual way, and runs its tests."""
        for command in (self.subject.set_up(), self.subject.test(checkout)):
            ran = subprocess.run(
                ["sh", "-c", command],
                cwd=checkout,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=SET_UP_SECONDS,
            )
            expect(ran.returncode == 0, f"`{command}` succeeds in {checkout}", (ran.stdout + ran.stderr)[-2000:])

    def run_folder(self) -> Path:
        return Path(self.status()["dir"])

    def events(self, kind: str) -> list[Json]:
        events = json.loads(self.watchdeck("logs", self.status()["run"], "--json"))
        return [event for event in events if event["event"] == kind]


@contextlib.contextmanager
def new_night_bench(scratch: Path, binary: Path, subject: Project) -> Iterator[NightBench]:
    bench = NightBench(scratch, binary, subject)
    with bench.model as model:
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield bench
        finally:
            bench.stop_runs()
            model.shutdown()
            write(scratch / "model.log", "".join(f"{request}\n" for request in model.requests))
