"""A Temporal server and workers for a bench's project. Each worker has a home of its own and cannot see the project."""

import contextlib
import json
import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

from agent_bench import Bench, expect, new_bench, wait_until
from agent_programs import Program, write
from mock_model.script import Json
from mock_model.server import KEY
from servers import Process, Temporal

SLEEP_SECONDS = 3
SECRET = "runner-only-3f9a1c77e2"
# Each job notes its start and its end in the one folder that the machines share for this check.
AGENT = """#!/bin/sh
prompt=$(cat); note() {{ echo "$1 $WATCHDECK_STEP $MACHINE" >> {shared}/jobs; }}
[ ! -e {project}/notes.txt ] || exit 9
note start; echo "working on $MACHINE" >&2
case $WATCHDECK_ROLE:$prompt in
  validator:*) echo '{{"pass": true, "score": 9, "findings": []}}' ;;
  *HOLD*) until [ -e {shared}/go ]; do sleep 0.1; done; touch held; echo "released on $MACHINE" ;;
  *VARIABLES*) env | cut -d= -f1 ;;
  *FLOOD*) yes "a line of output" | head -c 3000000 ;;
  *"SLEEP FOR EVER"*) sleep 600 ;;
  *SLEEP*) sleep {seconds}; echo slept ;;
  worker:*) name=$(echo "$prompt" | grep -o 'file-[0-9]*' | head -1)
    sleep 1; cat .env ready | tee scratch > $name; echo made ;;
esac
note end
"""


class Site:
    """A server, a git remote, a store and some workers, for the bench's project."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.shared, self.workers = bench, bench.home.with_name("shared"), dict[str, Process]()
        write(self.shared / "jobs", "")
        write(self.shared / "agent", AGENT.format(shared=self.shared, project=bench.project, seconds=SLEEP_SECONDS))
        (self.shared / "agent").chmod(0o755)
        bench.git("init", "--bare", str(self.shared / "shop.git"))
        self.server = Temporal(bench.home.with_name("temporal"))
        self.others: list[Process] = []
        self.remote: Json = {
            "temporal": {"address": Temporal.ADDRESS},
            "git": str(self.shared / "shop.git"),
            "store": (self.shared / "store").as_uri(),
        }
        self.program: Program | None = None
        self.configure()

    def configure(self, **more: object) -> None:
        """Writes the runner's settings."""
        # The runner has no such program, and its `env` must stay with it.
        agents = self.agents("./missing", {"API_TOKEN": SECRET})
        write_settings(self.bench.home, agents, {"remote": self.remote, "max_parallel": 32, **more})

    def use(self, program: Program) -> None:
        """A real agent program takes the script's place. Only the workers get its key."""
        self.program = program
        self.configure()

    def agents(self, script: str, variables: Json) -> Json:
        if program := self.program:
            real = {"type": program.agent_type, "command": [str(program.install()), *program.arguments]}
            return {name: real | {"model": model} for name, model in zip("wv", program.models, strict=True)}
        scripted = {"type": "command", "command": [script], "env": variables}
        return {name: scripted | {"model": f"scripted-{name}"} for name in "wv"}

    def add_worker(self, name: str, *flags: str, variables: dict[str, str] | None = None) -> Process:
        home, bench = self.shared.with_name(name), self.bench
        hide = f'mount -t tmpfs none {bench.project} && mount -t tmpfs none {bench.home} && exec "$@"'
        address = self.remote["temporal"]["address"]
        command = [str(bench.binary), "worker", "--temporal", address, "--name", name, *flags]
        worker = self.workers[name] = Process(home, ["unshare", "--mount", "sh", "-c", hide, "sh", *command])
        write_settings(home, self.agents(str(self.shared / "agent"), {"MACHINE": name}), {})
        write(home / ".env", "PLACE=worker\n")
        worker.environment |= variables or {}
        if self.program:
            login = {self.program.login_variable or self.program.key_variable: KEY}
            worker.environment |= self.program.configure(home, bench.mock.url) | login
        worker.start()
        wait_until(lambda: f"{name} (watchdeck" in bench.watchdeck("doctor"), f"{name} polls", worker.log)
        return worker

    def jobs(self, moment: str) -> list[list[str]]:
        """Each as its key and its machine."""
        lines = [line.split() for line in (self.shared / "jobs").read_text().splitlines()]
        return [line[1:] for line in lines if line[0] == moment]

    def until(self, what: str, holds: Callable[[], object], seconds: int = 120) -> None:
        def seen() -> str:
            logs = [worker.log()[-600:] for worker in self.workers.values()]
            return "\n".join([self.bench.watchdeck("logs", self.bench.status()["run"])[-2500:], *logs])

        wait_until(holds, what, seen, seconds)

    def until_state(self, state: str, seconds: int = 120) -> None:
        self.until(f"the run is {state}", lambda: self.bench.status()["state"] in (state, "failed"), seconds)
        expect(self.bench.status()["state"] == state, f"the run is {state}", self.bench.status()["message"])

    def kill_runner(self) -> None:
        os.kill(int(Path(self.bench.status()["dir"], ".run/lock").read_text()), signal.SIGKILL)
        self.until_state("interrupted")

    def expect_tidy(self) -> None:
        refs = self.bench.git("ls-remote", str(self.shared / "shop.git"))
        files = [path for path in self.shared.glob("store/**/*") if path.is_file()]
        expect(not refs and not files, "the remote and the store are empty again", (refs, files))


def write_settings(home: Path, agents: Json, more: Json) -> None:
    settings = {"agents": agents, "roles": {"default": "w", "validator": "v"}, "sandbox": "required"}
    write(home / ".config/watchdeck/config.yaml", json.dumps(settings | more))


@contextlib.contextmanager
def new_site(binary: Path) -> Iterator[Site]:
    with new_bench(binary) as bench:
        site = Site(bench)
        try:
            yield site
        finally:
            for process in [*site.workers.values(), site.server, *site.others]:
                process.kill()
