"""A throw-away git repository in which one measurement is made."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from census import end_all

Command = list[str]


class Project:
    def __init__(self, root: Path) -> None:
        self.root, self.folder, self.stamps_file = root, root / "project", root / "stamps"
        # The projects share a home, so that no program is measured with its caches cold.
        self.environment = {"HOME": str(root.with_name("home")), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.write("../../home/.gitconfig", "[user]\nname = bench\nemail = bench@localhost\n")
        self.write("README.md", "A project to measure in.\n")
        self.stamps_file.touch()
        self.run(["sh", "-ec", "git init -b main; git add .; git commit -m Begin"])

    def write(self, name: str, text: str) -> Path:
        path = Path(os.path.normpath(self.folder / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def script(self, name: str, shell: str) -> None:
        self.write(name, f"#!/bin/sh\n{shell}\n").chmod(0o755)

    def start(self, command: Command) -> subprocess.Popen[bytes]:
        with (self.root / "output").open("wb") as output:
            return subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def run(self, command: Command, check: bool = True) -> float:
        """The seconds that it took."""
        began = time.perf_counter()
        if self.start(command).wait() != 0 and check:
            raise RuntimeError(f"{command} failed:\n{self.output()[-2000:]}")
        return time.perf_counter() - began

    def output(self) -> str:
        return (self.root / "output").read_text(errors="replace")

    def stamps(self) -> list[float]:
        """When each call of the agent began, in seconds."""
        return [int(stamp) / 1e9 for stamp in self.stamps_file.read_text().split()]


@contextmanager
def new_project() -> Iterator[Project]:
    """In the working directory, which must be on a real disk for a sync to cost what it does in use.

    It is left there, since ext4 makes files more slowly for a while after many were deleted.
    """
    try:
        yield Project(Path(tempfile.mkdtemp(dir=Path.cwd())))
    finally:
        end_all()
    # Otherwise the next measurement would pay for writing this one's files.
    os.sync()


def holds_within(seconds: float, condition: Callable[[], object], pause: float = 0.01) -> bool:
    deadline = time.perf_counter() + seconds
    while not condition():
        if time.perf_counter() > deadline:
            return False
        time.sleep(pause)
    return True
