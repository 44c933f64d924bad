"""The measurements that are made of watchdeck and its peers alike."""

import os
import random
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from census import AGENT, cpu_since, end_all, everyone, measured, status
from contenders import Contender, Watchdeck
from project import Project, holds_within, new_project
from screen import PATIENCE, Screen

ROUNDS = 9
CHAIN = 200
PAST_RUNS = 1000
IDLE_SECONDS = 30
KEY_PRESSES = 30
FLOOD_BYTES = 100_000_000
SILENCE = "sleep 3600"


@dataclass(frozen=True)
class Idle:
    cpu_seconds: float
    mebibytes: float
    key_seconds: float | None


@dataclass(frozen=True)
class Flood:
    cpu_seconds: float
    peak_mebibytes: float
    # Less than all, if the program could not keep up.
    bytes_taken: int


def add_past_runs(watchdeck: Watchdeck, project: Project, count: int) -> None:
    """Copies of one finished run of three steps."""
    watchdeck.set_up(project, 3)
    project.run(watchdeck.command(*watchdeck.headless))
    first = next((project.folder / "runs").iterdir())
    for number in range(1, count):
        shutil.copytree(first, first.with_name(f"20200101_{number:06}_a-past-run"), copy_function=shutil.copyfile)
    os.sync()


def first_frame(contender: Contender) -> float | None:
    """Of a command that starts a run of one silent step. Watchdeck's project has its past runs."""
    if not (console := contender.console):
        return None
    if isinstance(contender, Watchdeck):
        return frame_among_past_runs(contender, *console.arguments)
    times = []
    for _ in range(ROUNDS):
        with new_project() as project:
            contender.set_up(project, 1, SILENCE)
            times.append(Screen(project).open(contender.command(*console.arguments), console.frame))
    return median(times)


def frame_among_past_runs(watchdeck: Watchdeck, *arguments: str) -> float:
    assert watchdeck.console
    times = []
    with new_project() as project:
        add_past_runs(watchdeck, project, PAST_RUNS)
        watchdeck.set_up(project, 1, SILENCE)
        for _ in range(ROUNDS):
            times.append(Screen(project).open(watchdeck.command(*arguments), watchdeck.console.frame))
            end_all()
    return median(times)


def tmux_alone() -> float:
    """What `first_frame` gives for a program that only prints a word."""
    times = []
    for _ in range(ROUNDS):
        with new_project() as project:
            times.append(Screen(project).open(["sh", "-c", "echo drawn; read -r _"], "drawn"))
    return median(times)


def start(contender: Contender, project: Project) -> Screen | None:
    """With its console open, if it has one. Returns once the first step has run for a while."""
    screen = None
    if console := contender.console:
        screen = Screen(project)
        screen.open(contender.command(*console.arguments), console.frame)
        if console.start_key:
            time.sleep(1)
            screen.tmux("send-keys", console.start_key)
    else:
        project.start(contender.command(*contender.headless))
    if not holds_within(PATIENCE, project.stamps):
        raise RuntimeError(
            f"{contender.name} did not start the agent:\n{screen.text() if screen else project.output()}"
        )
    time.sleep(1)
    return screen


def idle(contender: Contender) -> Idle:
    with new_project() as project:
        contender.set_up(project, 2, SILENCE)
        screen, before = start(contender, project), measured()
        time.sleep(IDLE_SECONDS)
        cpu_seconds, mebibytes = cpu_since(before), sum(process.mebibytes for process in measured())
        if not (screen and contender.console):
            return Idle(cpu_seconds, mebibytes, None)
        presses = [press(screen, contender.console.help) for _ in range(KEY_PRESSES)]
        return Idle(cpu_seconds, mebibytes, median(presses))


def press(screen: Screen, help_text: str) -> float:
    # An uneven pause, so that the presses fall at every phase of a program's frame timer.
    time.sleep(random.uniform(0.002, 0.035))
    return screen.time_help(help_text)


def wake_ups_at_rest(watchdeck: Watchdeck) -> int:
    """With the console open on past runs, and on one whose runner waits for an answer."""
    assert watchdeck.console
    with new_project() as project:
        add_past_runs(watchdeck, project, 10)
        project.write("chain.yaml", "workflow: chain\nagents: [{ skill: summarize, approve: true }]\n")
        Screen(project).open(watchdeck.command(*watchdeck.console.arguments), "needs you")
        # The runner's spare threads leave after ten seconds.
        time.sleep(12)
        before = sum(process.sleeps for process in measured())
        time.sleep(IDLE_SECONDS)
        return sum(process.sleeps for process in measured()) - before


def step_overhead(contender: Contender) -> float:
    """The time from one call of the agent to the next, less that of a bare shell loop over the same script."""

    def interval(project: Project) -> float:
        stamps = project.stamps()
        if len(stamps) != CHAIN:
            raise RuntimeError(f"{contender.name} made {len(stamps)} of {CHAIN} calls:\n{project.output()[-2000:]}")
        project.stamps_file.write_text("")
        return (stamps[-1] - stamps[0]) / (CHAIN - 1)

    overheads = []
    for _ in range(ROUNDS):
        with new_project() as project:
            contender.set_up(project, CHAIN)
            project.run(["sh", "-c", f"for _ in $(seq {CHAIN}); do ./agent.sh; done"])
            bare = interval(project)
            # A program that ends at its cap of steps may call that a failure.
            project.run(contender.command(*contender.headless), check=False)
            overheads.append(interval(project) - bare)
    return median(overheads)


def set_up_flood(contender: Contender, project: Project) -> Path:
    """The first step prints once the returned pipe is opened. The second, which is silent, shows that all was taken."""
    text, gate = Path.cwd() / "flood.txt", project.root / "gate"
    if not text.exists():
        line = "{:09} The agent explains, at a length that nobody asked for, what it has read and will do next.\n"
        with text.open("w") as file:
            file.writelines(line.format(number) for number in range(FLOOD_BYTES // len(line.format(0))))
        os.sync()
    os.mkfifo(gate)
    contender.set_up(
        project, 2, f"[ -p {gate} ] || {SILENCE}\nread -r _ < {gate}\nrm {gate}\ncat {text}\ntouch {gate}.printed"
    )
    project.write("chain.yaml", "workflow: chain\nagents: [summarize, { skill: summarize, input: 00-input.md }]\n")
    return gate


def flood(contender: Contender) -> Flood:
    with new_project() as project:
        gate = set_up_flood(contender, project)
        _screen, before = start(contender, project), measured()
        gate.write_text("\n")
        took_all = holds_within(PATIENCE, lambda: len(project.stamps()) == 2)
        time.sleep(1)
        if not (processes := measured()):
            raise RuntimeError(f"{contender.name} died in the flood")
        peak = sum(process.peak_mebibytes for process in processes)
        return Flood(cpu_since(before), peak, FLOOD_BYTES if took_all else bytes_printed())


def bytes_printed() -> int:
    """By an agent that is still at it."""
    agents = {process.id for process in everyone() if process.name == AGENT}
    (printer,) = (process for process in everyone() if process.parent in agents)
    return int(status(Path(f"/proc/{printer.id}/io"))["wchar"])


def key_in_flood(contender: Contender) -> float | None:
    """Only a press that shows while the agent prints counts, so a quick program gets many floods."""
    if not (console := contender.console):
        return None
    presses: list[float] = []
    while len(presses) < KEY_PRESSES:
        with new_project() as project:
            gate = set_up_flood(contender, project)
            screen = start(contender, project)
            assert screen
            gate.write_text("\n")
            while len(presses) < KEY_PRESSES:
                took = press(screen, console.help)
                if gate.with_suffix(".printed").exists():
                    break
                presses.append(took)
    return median(presses)
