#!/usr/bin/env python3
"""Puts questions with checkable answers to one prompt and to four workflows, and prints how each fared.

`--agent NAME` is an agent of your own settings, with your environment: this spends its tokens. `--agent smollm2-135m`
is the tiny model of scripts/run_local_model.py, which only shows that the benchmark runs.

An answer is right if its last `CULPRIT:` line names the planted cause. A loop that reaches its cap is accepted.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))

import run_local_model
from quality_project import FILES, FORM, QUESTIONS, Question
from toolbox import bare_environment, watchdeck

ONE_PROMPT = "workflow: one prompt\nagents: [{step: answer, prompt: Answer the question in the input.}]\n"
WAYS = {
    "one prompt": ["run", "one.yaml", "--prompt"],
    "base": ["run", "base", "--prompt"],
    "deep": ["run", "deep", "--prompt"],
    "decide": ["run", "decide", "--prompt"],
    "river": ["river", "--max-legs", "4"],
}
NEEDS_YOU = 3


@dataclass
class Tally:
    right: int = 0
    unfinished: int = 0
    checked: int = 0
    broken: int = 0
    tokens: int = 0


@dataclass
class Project:
    binary: Path
    folder: Path
    environment: dict[str, str]
    agent: str
    quotes_files: bool

    def call(self, *arguments: str) -> tuple[int, dict[str, Any]]:
        command = [str(self.binary), *arguments, "--json"]
        ran = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        status: dict[str, Any] = json.loads(ran.stdout)
        if "error" in status:
            sys.exit(ran.stderr)
        return ran.returncode, status

    def ask(self, way: list[str], question: Question, tally: Tally) -> None:
        quoted = "".join(f"\n\n{name}:\n```\n{text}```" for name, text in FILES.items() if self.quotes_files)
        code, status = self.call(*way, f"{question.text}\n\n{FORM}{quoted}", "--agent", self.agent)
        while code == NEEDS_YOU:
            self.call("answer", status["run"], status["questions"][0]["id"], "accept")
            code, status = self.call("resume", status["run"])
        named = re.findall(r"CULPRIT\b(.*)", Path(status["result"]["final"]).read_text()) if code == 0 else []
        tally.right += bool(named) and question.culprit in named[-1]
        tally.unfinished += code != 0
        tally.checked += status["citations"]["checked"]
        tally.broken += status["citations"]["broken"]
        tally.tokens += status["tokens"]
        print(f"{status['workflow']}: {status['message'] or status['state']}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--agent", required=True, metavar="NAME")
    parser.add_argument("--only", nargs="+", choices=list(WAYS), default=list(WAYS))
    parser.add_argument("--questions", type=int, default=len(QUESTIONS), metavar="N", help="only the first N")
    parser.add_argument("--quote-files", action="store_true", help="for an agent that has no tools")
    arguments = parser.parse_args()
    questions, is_tiny = QUESTIONS[: arguments.questions], arguments.agent == run_local_model.NAME

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="quality-")), "shop")
        files, environment = {**FILES, "one.yaml": ONE_PROMPT}, dict(os.environ)
        binary = watchdeck()
        if is_tiny:
            agents = {arguments.agent: stack.enter_context(run_local_model.served())}
            files["watchdeck.yaml"] = json.dumps({"agents": agents, "retries": 1, "retry_delay": "1s"})
            environment = bare_environment(folder.with_name("home"))
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        project = Project(binary, folder, environment, arguments.agent, arguments.quote_files or is_tiny)

        print("| Workflow | Right | Unfinished | Broken citations | Tokens |\n|---|---|---|---|---|")
        for name in arguments.only:
            tally = Tally()
            for question in questions:
                project.ask(WAYS[name], question, tally)
            right, broken = f"{tally.right} of {len(questions)}", f"{tally.broken} of {tally.checked}"
            print(f"| {name} | {right} | {tally.unfinished} | {broken} | {tally.tokens:,} |", flush=True)


if __name__ == "__main__":
    main()
