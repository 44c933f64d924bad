"""What a conversation is made to do: tool calls in order, faults between them, and an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Write:
    path: str
    text: str = "written by the mock\n"


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Tool:
    """Any tool, by the program's own name for it."""

    name: str
    input: Json


@dataclass(frozen=True)
class Answer:
    """Text, or fields that replace those of the approving value where JSON is asked for."""

    text: str | None = None
    fields: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Refusal:
    status: int
    error: Json
    headers: dict[str, str] = field(default_factory=dict)
    times: int = 1


@dataclass(frozen=True)
class ExpiredLogin:
    """A 401, whatever the key."""

    times: int = 1
    label: str = ""


@dataclass(frozen=True)
class UsageLimit:
    """Refuses the first model that comes to it, for that long (Messages, Responses)."""

    seconds: int
    label: str = ""


@dataclass(frozen=True)
class Stop:
    """Ends a response early with this stop reason (Messages)."""

    reason: str
    while_thinking: bool = False
    times: int = 1


Action = Write | Shell | Tool
# A fault is spent once for the whole server. Equal ones are the same fault, so a `label` makes another.
Fault = Refusal | ExpiredLogin | UsageLimit | Stop
Step = Action | Fault | Answer


def ahead(steps: Sequence[Step], tool_results: int) -> tuple[list[Fault], Action | Answer]:
    """The faults that stand before the next response, and that response."""
    faults: list[Fault] = []
    for step in steps:
        if not isinstance(step, Action | Answer):
            faults.append(step)
        elif isinstance(step, Answer) or tool_results == 0:
            return faults, step
        else:
            faults, tool_results = [], tool_results - 1
    return faults, Answer()
