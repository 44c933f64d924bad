"""The plans of a night, each with the steps that the mock has its worker take."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from mock_model.script import ExpiredLogin, Shell, Step, Tool, UsageLimit, Write
from night_projects import File, Project, Replacement

# By default Claude Code moves a command to the background after this long.
FOREGROUND_SECONDS = 120
LONG_OUTPUT = "benchmark finished"
LONG_COMMAND = Shell(f"sh -c 'sleep {FOREGROUND_SECONDS + 5}' && echo {LONG_OUTPUT}")
ENDLESS = "tail -f /dev/null"
LIMIT = UsageLimit(seconds=8)

Edit = File | Replacement


@dataclass(frozen=True)
class Plan:
    name: str
    title: str
    work: tuple[Edit | Step, ...]
    after: "Plan | None" = None
    priority: str = "P2"

    @property
    def path(self) -> str:
        return f"docs/specs/{self.name}.md"

    def text(self) -> str:
        dependency = f"depends_on: {self.after.name}\n" if self.after else ""
        return (
            f"---\nstatus: ready\npriority: {self.priority}\n{dependency}---\n# {self.title}\n\nTicket: {self.name}\n"
        )

    def steps(self) -> list[Step]:
        """Claude Code edits only a file that it has read, and an earlier try may have left a new file there."""
        steps: list[Step] = []
        for item in self.work:
            match item:
                case File(path, text):
                    steps += [Tool("Read", {"file_path": path}), Write(path, text)]
                case Replacement(path, old, new):
                    edit = {"file_path": path, "old_string": old, "new_string": new}
                    steps += [Tool("Read", {"file_path": path}), Tool("Edit", edit)]
                case _:
                    steps.append(item)
        return steps

    def edits(self) -> list[Edit]:
        return [item for item in self.work if isinstance(item, Edit)]

    def outcome(self, source: Path) -> dict[str, str]:
        """The text of each file that it changes, once the whole work is done."""
        return {
            edit.path: edit.text if isinstance(edit, File) else edit.apply((source / edit.path).read_text())
            for edit in self.edits()
        }


def ticket_in(prompt: str) -> str | None:
    """Of the task itself: a prompt may also quote reports on other tasks."""
    found = re.search(r"<task>.*?Ticket: (\w+)", prompt, re.DOTALL)
    return found[1] if found else None


def in_two_halves(project: Project, name: str, between: Step, after: Plan | None, priority: str = "P2") -> Plan:
    """A new test and then its release note, with something to get past between the two."""
    note = File(f"changes/{name}.md", f"A test now covers the word `{name}`.\n")
    return Plan(name, f"Test the word {name}", (project.new_test(name), between, note), after, priority)


class Plans:
    """The dependencies make three ticks: `good`, then `killed`, then the rest. `breaking` has an attempt in each."""

    def __init__(self, project: Project, test_command: str, killed_flag: Path) -> None:
        self.good = Plan("good", "Add a helper function", (project.feature, project.feature_test, Shell(test_command)))
        self.breaking = Plan("breaking", "Simplify a function", (project.breakage,))
        until_killed = Shell(f"test -e {shlex.quote(str(killed_flag))} || {ENDLESS}")
        self.killed = in_two_halves(project, "killed", until_killed, self.good)
        self.long = in_two_halves(project, "long", LONG_COMMAND, self.killed, priority="P0")
        self.refresh = in_two_halves(project, "refresh", ExpiredLogin(), self.killed)
        self.limit = in_two_halves(project, "limit", LIMIT, self.killed)
        # Only on the operator's branch. It would pass the gate and the validator.
        self.elsewhere = Plan("elsewhere", "Test the word elsewhere", (project.new_test("elsewhere"),), priority="P0")

        self.to_land = (self.good, self.killed, self.long, self.refresh, self.limit)
        self.on_main = (*self.to_land, self.breaking)
        self.by_name = {plan.name: plan for plan in (*self.on_main, self.elsewhere)}
