"""How watchdeck's time for each step, plan, run and tick changes from 1,000 of them to 10,000."""

import json
import time
from dataclasses import dataclass
from statistics import median

from census import Process, everyone
from comparison import add_past_runs
from contenders import Watchdeck
from project import Command, Project, holds_within, new_project
from screen import PATIENCE, Screen

FEW, MANY = 1_000, 10_000
ROUNDS = 5
WORK = "[ $WATCHDECK_ROLE = worker ] && echo $WATCHDECK_STEP > count.txt; seq 200"
PLAN = "---\nstatus: ready\n---\n# Count to {number}\n\nWrite the number in count.txt.\n"


@dataclass(frozen=True)
class Checkup:
    """The runner and the console, while a tick's last command holds the run still."""

    seconds_a_tick: float
    runner: Process
    console: Process
    children: int


def step_time(watchdeck: Watchdeck, count: int) -> float:
    with new_project() as project:
        watchdeck.set_up(project, count)
        return project.run(watchdeck.command(*watchdeck.headless)) / count


def parallel_step_time(watchdeck: Watchdeck, count: int) -> float:
    with new_project() as project:
        watchdeck.set_up(project, 1)
        turn = {"turn": 1, "parallel": True, "skills": ["summarize"] * count}
        project.write("chain.yaml", json.dumps({"workflow": "wide", "turns": [turn]}))
        return project.run(watchdeck.command(*watchdeck.headless)) / count


def item_time(watchdeck: Watchdeck, count: int) -> float:
    with new_project() as project:
        watchdeck.set_up(project, 1)
        step = {"step": "each", "skill": "summarize", "for_each": f"range({count})"}
        project.write("chain.yaml", json.dumps({"workflow": "wide", "agents": [step]}))
        return project.run(watchdeck.command(*watchdeck.headless)) / count


def reading_time(project: Project, command: Command) -> float:
    return median(project.run(command) for _ in range(ROUNDS))


def plan_time(watchdeck: Watchdeck, count: int) -> float:
    with new_project() as project:
        watchdeck.set_up(project, 1)
        for number in range(count):
            project.write(f"docs/specs/plan-{number}.md", PLAN.format(number=number))
        took = reading_time(project, watchdeck.command("autodev", "status", "--json"))
        assert len(json.loads(project.output())["queue"]) == count
        return took / count


def run_time(watchdeck: Watchdeck, count: int) -> float:
    with new_project() as project:
        add_past_runs(watchdeck, project, count)
        took = reading_time(project, watchdeck.command("list", "--json"))
        assert len(json.loads(project.output())) == count
        return took / count


def set_up_night(project: Project, pauses: list[int]) -> None:
    """Each tick takes one of two plans. Then `next.sh`, the run's until command, writes both anew."""
    verdict = '{"pass": true, "score": 9, "findings": []}'
    project.script("agent.sh", f"[ $WATCHDECK_ROLE = validator ] && echo '{verdict}' && exit\n{WORK}")
    agents = {name: {"type": "command", "command": ["./agent.sh"], "model": name} for name in ("one", "two")}
    settings = {"agents": agents, "roles": {"default": "one", "validator": "two"}, "sandbox": "off"}
    project.write("watchdeck.yaml", json.dumps({**settings, "gates": {"counted": "test -s count.txt"}}))
    project.script(
        "next.sh",
        f"""read -r tick < ../tick; echo $((tick + 1)) > ../tick
for name in a b; do printf -- '{PLAN.format(number="%s")}' $tick > docs/specs/$name.md; done
case $tick in {"|".join(map(str, pauses))}) touch ../paused; read -r _ < ../gate;; esac
exit 1""",
    )
    project.write("stacks/review.yaml", "steps: [{ step: review, role: reviewer, instructions: Review it. }]\n")
    project.write(".gitignore", "docs/specs\n")
    project.write("count.txt", "0\n")
    project.write("../tick", "0\n")
    project.run(["sh", "-c", "mkdir -p docs/specs; mkfifo ../gate; ./next.sh; git add .; git commit -m 'Set up'"])


def soak(watchdeck: Watchdeck, ticks: int, lands: bool) -> list[Checkup]:
    """Checkups after the first tick, a tenth of them and all, in one autodev run with the console open."""
    assert watchdeck.console
    pauses, checkups = [1, ticks // 10, ticks], []
    with new_project() as project:
        set_up_night(project, pauses)
        flags = ["--interval", "1ms", "--max-entities", "1", "--until-cmd", "./next.sh"]
        flags += [] if lands else ["--stack", "review"]
        screen, paused, seconds = Screen(project), project.root / "paused", 0.0
        screen.open(watchdeck.command("autodev", *flags), watchdeck.console.frame)
        for tick in pauses:
            began = time.perf_counter()
            if not holds_within(PATIENCE + tick, paused.exists, pause=0.02):
                raise RuntimeError(f"the run did not reach tick {tick}:\n{screen.text()}")
            seconds += time.perf_counter() - began
            time.sleep(1)
            checkups.append(check_up(seconds / tick))
            paused.unlink()
            if tick < ticks:
                (project.root / "gate").write_text("\n")
        project.run(watchdeck.command("stop", "autodev"))
        project.run(watchdeck.command("verify", "autodev"))
        project.run(["git", "rev-list", "--count", "--grep=^Watchdeck-Plan: ", "main"])
        assert int(project.output()) == (ticks if lands else 0)
    return checkups


def check_up(seconds_a_tick: float) -> Checkup:
    processes = everyone()
    runner = next(process for process in processes if "runner" in process.arguments)
    console = next(process for process in processes if "autodev" in process.arguments)
    return Checkup(seconds_a_tick, runner, console, sum(process.parent == runner.id for process in processes))
