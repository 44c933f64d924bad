"""What the program under measure uses. The benchmark has a process namespace of its own, so all that is in it,
but for the benchmark, tmux and the agent, is that program's, however it has detached itself."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

AGENT = "agent.sh"


@dataclass(frozen=True)
class Process:
    id: int
    parent: int
    name: str
    arguments: list[str]
    cpu_seconds: float
    mebibytes: float
    peak_mebibytes: float
    # Without the pages of its code, which the kernel may drop at any time.
    data_mebibytes: float
    # How often its threads have gone to sleep.
    sleeps: int
    open_files: int


def status(path: Path) -> dict[str, str]:
    return {key: value.strip() for key, _, value in (line.partition(":") for line in path.read_text().splitlines())}


def look_at(folder: Path) -> Process:
    own, number = status(folder / "status"), int(folder.name)
    # The clock that clock_getcpuclockid(3) would give: it counts nanoseconds, and threads that have ended.
    cpu_clock = (~number << 3) | 2
    return Process(
        id=number,
        parent=int(own["PPid"]),
        name=own["Name"],
        arguments=(folder / "cmdline").read_text().split("\0"),
        cpu_seconds=time.clock_gettime(cpu_clock),
        mebibytes=int(own["VmRSS"].split()[0]) / 1024,
        peak_mebibytes=int(own["VmHWM"].split()[0]) / 1024,
        data_mebibytes=int(own["RssAnon"].split()[0]) / 1024,
        sleeps=sum(int(status(thread)["voluntary_ctxt_switches"]) for thread in folder.glob("task/*/status")),
        open_files=len(list((folder / "fd").iterdir())),
    )


def others() -> list[Path]:
    return [folder for folder in Path("/proc").glob("[0-9]*") if folder.name != "1"]


def everyone() -> list[Process]:
    found = []
    for folder in others():
        # It has ended since it was listed.
        with suppress(OSError, KeyError):
            found.append(look_at(folder))
    return found


def measured() -> list[Process]:
    processes = everyone()
    agents = {process.id for process in processes if process.name == AGENT}
    return [one for one in processes if not {one.id, one.parent} & agents and not one.name.startswith("tmux")]


def cpu_since(before: list[Process]) -> float:
    earlier = {process.id: process.cpu_seconds for process in before}
    return sum(process.cpu_seconds - earlier.get(process.id, 0) for process in measured())


def end_all() -> None:
    if os.getpid() != 1:
        raise RuntimeError("outside a namespace of its own, the benchmark cannot tell which processes it started")
    while left := others():
        for folder in left:
            with suppress(ProcessLookupError):
                os.kill(int(folder.name), signal.SIGKILL)
        with suppress(ChildProcessError):
            os.wait()
