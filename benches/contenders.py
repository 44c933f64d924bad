"""How each program is set up to run a chain of calls of `./agent.sh`, headless or with its console open."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from project import Command, Project


@dataclass(frozen=True)
class Console:
    arguments: tuple[str, ...]
    # Text that only a drawn screen shows, and text that only its help shows.
    frame: str
    help: str
    start_key: str | None = None


class Contender(ABC):
    name: str
    headless: tuple[str, ...]
    console: Console | None = None
    # Shell that the agent runs before and after its work, to keep this program's protocol.
    opening = ""
    closing = "echo Done."

    def __init__(self, program: list[Path]) -> None:
        self.program = program

    def command(self, *arguments: str) -> Command:
        return [*map(str, self.program), *arguments]

    def leave_page_cache(self) -> None:
        """A program that was just copied is cached in huge pages, and all of each would count as its memory."""
        with self.program[0].open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def set_up(self, project: Project, steps: int, work: str = "") -> None:
        """`work` is shell for the agent to run between its start stamp and its reply."""
        project.script("agent.sh", f"{self.opening}\ndate +%s%N >> {project.stamps_file}\n{work}\n{self.closing}")
        self.configure(project, steps)

    @abstractmethod
    def configure(self, project: Project, steps: int) -> None: ...


class Watchdeck(Contender):
    name = "watchdeck"
    headless = ("run", "chain.yaml", "--prompt", "Begin.", "--headless")
    console = Console(headless[:-1], frame="? help", help="Help")
    sandbox = "off"

    def configure(self, project: Project, steps: int) -> None:
        agents = "agents: { bench: { type: command, command: [./agent.sh] } }"
        project.write("watchdeck.yaml", f"{agents}\nsandbox: {self.sandbox}\n")
        project.write("chain.yaml", "workflow: chain\nagents:\n" + "  - summarize\n" * steps)


class SandboxedWatchdeck(Watchdeck):
    sandbox = "required"


class RalphOrchestrator(Contender):
    name = "ralph-orchestrator"
    headless = ("run", "--autonomous", "--prompt", "Begin.")
    console = Console(("run", "--prompt", "Begin."), frame="[iter", help="Previous iteration")
    # With no event each step waits 250 ms, and three equal ones end the loop.
    closing = """read -r events < .ralph/current-events
echo "{\\"topic\\":\\"step.done\\",\\"payload\\":\\"$$\\",\\"ts\\":\\"2026-01-01T00:00:00Z\\"}" >> "$events"
echo Done."""

    def configure(self, project: Project, steps: int) -> None:
        settings = {
            "cli": {"backend": "custom", "command": str(project.folder / "agent.sh"), "prompt_mode": "arg"},
            "event_loop": {"max_iterations": steps, "cooldown_delay_seconds": 0},
        }
        project.write("ralph.yml", json.dumps(settings))
        project.write(".ralph/current-events", "/dev/null\n")


class RalphTui(Contender):
    name = "ralph-tui"
    headless = ("run", "--prd", "prd.json", "--no-setup", "--headless")
    console = Console(headless[:-1], frame="Ready", help="Keyboard Shortcuts", start_key="s")
    opening = '[ "$1" = -V ] && echo 1.0.0 && exit'
    closing = "echo '<promise>COMPLETE</promise>'"

    def configure(self, project: Project, steps: int) -> None:
        # `kiro` is its adapter for a program that reads stdin and prints plain text.
        settings = {"configVersion": "2.1", "agent": "kiro", "command": str(project.folder / "agent.sh")}
        loop = {"tracker": "json", "iterationDelay": 0, "maxIterations": steps, "autoCommit": False}
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in {**settings, **loop}.items()]
        project.write(".ralph-tui/config.toml", "".join(lines))
        stories = [
            {"id": f"S-{number}", "title": f"Step {number}", "description": "Begin.", "priority": 1, "passes": False}
            for number in range(steps)
        ]
        project.write("prd.json", json.dumps({"name": "chain", "userStories": stories}))


class LangGraph(Contender):
    name = "LangGraph"
    headless = ()

    def configure(self, project: Project, steps: int) -> None:
        project.write("steps.txt", str(steps))


class Make(Contender):
    name = "make"
    headless = ("--silent",)

    def configure(self, project: Project, steps: int) -> None:
        rules = [f"step-{number}: step-{number - 1}\n\t./agent.sh\n" for number in range(steps, 0, -1)]
        project.write("Makefile", "".join(rules) + "step-0:\n")
