#!/usr/bin/env python3
"""Checks watchdeck against the real Claude Code program and the mock model server.

Installs a pinned Claude Code from npm into WATCHDECK_TOOLS (default: ~/.cache/watchdeck-tools). The checks run with
a dummy key and an empty home, in a network namespace that has only loopback. Needs Linux, npm, unshare and ip.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mock_model_server import ANSWER
from toolbox import CACHE, SCRIPTS, bare_environment, watchdeck

VERSION = "2.1.358"
PREFIX = CACHE / f"claude-{VERSION}"
KEY = "dummy-key-0123456789"
ISOLATED = "--isolated"


def claude() -> Path:
    """The native program, which npm installs in a package for this platform."""
    pattern = "node_modules/@anthropic-ai/claude-code-*/claude"
    if not any(PREFIX.glob(pattern)):
        package = f"@anthropic-ai/claude-code@{VERSION}"
        subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", PREFIX, package], check=True)
    return min(PREFIX.glob(pattern))


def expect(holds: object, what: str, seen: object) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}\n{seen}")
    print(f"ok: {what}")


@dataclass
class Run:
    code: int
    stderr: str
    status: dict[str, Any]
    requests: str

    def read(self, pattern: str) -> str:
        files = (path for path in Path(self.status["dir"]).glob(pattern) if path.is_file())
        return "".join(path.read_text() for path in files)


@dataclass
class Project:
    folder: Path
    environment: dict[str, str]
    record: Path
    binary: Path

    def run(self, workflow: str, prompt: str) -> Run:
        self.record.write_text("")
        command = [str(self.binary), "run", workflow, "--prompt", prompt, "--headless", "--json"]
        ran = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=120
        )
        if not ran.stdout:
            sys.exit(f"FAILED: no run was started\n{ran.stderr}")
        return Run(ran.returncode, ran.stderr, json.loads(ran.stdout), self.record.read_text())


def check(project: Project) -> None:
    run = project.run("base", "Rust or Go for the API?")
    expect(run.code == 0 and run.status["state"] == "done", "the base workflow finishes", run.stderr)
    expect(run.read("FINAL-analysis.md").strip() == ANSWER, "the final artifact is the reply", run.status)
    models = [step["model"] for step in run.status["steps"]]
    expect(all(model.startswith("claude-sonnet") for model in models), f"real model names: {models}", run.status)
    expect(run.status["tokens"] == 3 * 130 and run.status["cost_usd"] > 0, "tokens and cost are counted", run.status)
    expect("mock is thinking" in run.read("**/activity.log"), "thinking shows as activity", run.status)
    expect(KEY not in run.read("**/*"), "the key is not in the run folder", run.status)

    for word in ("MOCK-WRITE", "MOCK-SHELL"):
        target = project.folder / "forbidden.txt"
        run = project.run("quick", f"{word} {target}")
        activity = run.read("**/activity.log")
        refused = run.code == 0 and "Failed:" in activity and not target.exists()
        expect(refused, f"read access cannot write ({word})", activity)

    (project.folder / "private.txt").write_text("words of the private file")
    run = project.run("quick", "/usage and @private.txt")
    stays_text = "/usage and @private.txt" in run.requests and "words of the private file" not in run.requests
    expect(stays_text, "a slash command and a file mention stay text", run.stderr)

    run = project.run("quick", "MOCK-STATUS 401")
    expect(run.code == 1 and len(run.requests.splitlines()) <= 2, "a bad key fails at once", run.stderr)
    run = project.run("quick", "MOCK-CUT-OFF")
    expect(run.code == 1 and "token limit" in run.stderr, "a reply cut off by the token limit fails", run.stderr)


def check_in_namespace(binary: Path) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder, record = Path(scratch, "project"), Path(scratch, "requests.jsonl")
        folder.mkdir()
        agent = {"type": "claude", "model": "sonnet", "command": [str(claude())]}
        (folder / "watchdeck.yaml").write_text(json.dumps({"agents": {"sonnet": agent}, "retries": 0}))
        serve = [sys.executable, str(SCRIPTS / "mock_model_server.py"), "--record", str(record)]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as mock:
            try:
                assert mock.stdout
                environment = bare_environment(Path(scratch, "home")) | {
                    "ANTHROPIC_BASE_URL": mock.stdout.readline().strip(),
                    "ANTHROPIC_API_KEY": KEY,
                    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                }
                check(Project(folder, environment, record, binary))
            finally:
                mock.terminate()


def main() -> None:
    if sys.argv[1:2] == [ISOLATED]:
        interfaces = [name for _, name in socket.if_nameindex()]
        expect(interfaces == ["lo"], "only loopback can be reached", interfaces)
        check_in_namespace(Path(sys.argv[2]))
    elif sys.argv[1:]:
        sys.exit(__doc__)
    else:
        claude()
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvp("unshare", ["unshare", "--net", *as_root, sys.executable, __file__, ISOLATED, str(watchdeck())])


if __name__ == "__main__":
    main()
