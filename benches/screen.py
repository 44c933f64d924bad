"""A 160x48 tmux pane, driven through one control-mode client so that looking at it costs no process."""

import shlex
import subprocess
import time
from itertools import takewhile

from project import Command, Project, holds_within

PATIENCE = 120
GLANCE = 0.0003


class Screen:
    def __init__(self, project: Project) -> None:
        self.project = project
        server = ["tmux", "-u", "-f", "/dev/null", "-S", "../tmux", "-C"]
        client = subprocess.Popen(
            [*server, "new-session", "-x", "160", "-y", "48", "cat", "-"],
            cwd=project.folder,
            env=project.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
        assert client.stdin and client.stdout
        self.commands, self.replies = client.stdin, client.stdout
        self.reply()
        self.tmux("refresh-client", "-f", "no-output", "-C", "160x48")
        self.tmux("set-option", "-g", "remain-on-exit", "on")

    def reply(self) -> str:
        next(line for line in self.replies if line.startswith("%begin"))
        return "".join(takewhile(lambda line: not line.startswith(("%end", "%error")), self.replies))

    def tmux(self, *command: str) -> str:
        print(shlex.join(command), file=self.commands, flush=True)
        return self.reply()

    def text(self) -> str:
        return self.tmux("capture-pane", "-p")

    def wait_for(self, text: str, shown: bool = True) -> None:
        if not holds_within(PATIENCE, lambda: (text in self.text()) == shown, GLANCE):
            raise RuntimeError(f"`{text}` did not {'show' if shown else 'go'}:\n{self.text()}")

    def open(self, command: Command, frame: str) -> float:
        """The seconds until `frame` shows."""
        began = time.perf_counter()
        # With more than one word, tmux runs the command without a shell.
        self.tmux("respawn-pane", "-k", "-c", str(self.project.folder), *command)
        self.wait_for(frame)
        return time.perf_counter() - began

    def time_help(self, help_text: str) -> float:
        """The seconds from `?` until the help shows. It is closed again."""
        began = time.perf_counter()
        self.tmux("send-keys", "?")
        self.wait_for(help_text)
        took = time.perf_counter() - began
        self.tmux("send-keys", "Escape")
        self.wait_for(help_text, shown=False)
        return took
