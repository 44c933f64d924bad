"""The night itself: the launch, the operator's work, the kill, the resume and the answer in the morning."""

import contextlib
import signal
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from agent_bench import expect, other_processes, wait_until
from night_bench import NightBench
from night_operator import OperatorsWork, work_meanwhile
from night_plans import ENDLESS

RUNNER_SECONDS = 1200
NEEDS_THE_OPERATOR = 3


@dataclass
class Night:
    bench: NightBench
    say: Callable[[str], None]
    operators_work: OperatorsWork | None = None

    @contextlib.contextmanager
    def runner(self, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        """With no terminal, the process that is started is the runner itself."""
        bench = self.bench
        with (bench.scratch / "runner.log").open("a") as log:
            process = subprocess.Popen(
                [bench.binary, *arguments],
                cwd=bench.project,
                env=bench.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def progress(self) -> str:
        return "\n".join((self.bench.scratch / "runner.log").read_text().splitlines()[-12:])

    def resume(self) -> int:
        with self.runner("resume") as runner:
            return runner.wait(RUNNER_SECONDS)

    def play(self) -> None:
        """the night ran to its end"""
        self.bench.expect_tests_pass(self.bench.project)
        self.say("the checkout is set up, and its tests pass")
        with self.runner("autodev", "0", "--max-workers", "2") as runner:
            self.wait_for_the_worker_to_kill(runner)
            self.operators_work = work_meanwhile(self.bench)
            expect(ENDLESS in other_processes(), "the worker is still at work", self.progress())
            self.say("while a worker ran, the operator committed on main, switched branch and committed there")
            self.kill(runner)
        self.skip_the_breaking_change(self.resume())

    def wait_for_the_worker_to_kill(self, runner: subprocess.Popen[bytes]) -> None:
        what = "the good change lands, and the next worker gets half-way"
        wait_until(
            lambda: ENDLESS in other_processes() or runner.poll() is not None, what, self.progress, RUNNER_SECONDS
        )
        expect(runner.poll() is None, what, self.progress())

    def kill(self, runner: subprocess.Popen[bytes]) -> None:
        runner.send_signal(signal.SIGKILL)
        expect(runner.wait() == -signal.SIGKILL, "the runner dies of the signal", self.progress())
        wait_until(lambda: not other_processes(), "its agents end with it", other_processes, seconds=30)
        status = self.bench.status()
        expect(status["state"] == "interrupted", "the run is interrupted", status["state"])
        self.bench.killed_flag.touch()
        self.say("kill -9 ended the runner and its agents in the middle of a change")

    def skip_the_breaking_change(self, exit_code: int) -> None:
        status = self.bench.status()
        questions = status["questions"]
        asks = [self.bench.plans.breaking.name in question["key"] for question in questions] == [True]
        expect(
            exit_code == NEEDS_THE_OPERATOR and asks,
            "the resumed run goes on until it has only the breaking change to ask about",
            self.progress(),
        )
        self.bench.watchdeck("answer", status["run"], questions[0]["id"], "skip")
        done = self.resume() == 0 and self.bench.status()["result"]["exit"] == "all_done"
        expect(done, "the run ends with `all_done`", self.progress())
        self.say("the resumed run asked only about the breaking change, and was done once that was skipped")
