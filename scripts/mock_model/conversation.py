"""What the mock says next, whichever API it is asked through."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

ANSWER = "# Mock answer\n\nThis text came from the mock model server."
THOUGHT = "The mock is thinking."


class Tokens:
    """What every response uses. Only Anthropic counts writes to the cache."""

    UNCACHED, CACHE_READ, CACHE_WRITE, OUTPUT = 100, 40, 10, 20
    PROMPT = UNCACHED + CACHE_READ
    TOTAL = PROMPT + OUTPUT


@dataclass(frozen=True)
class Write:
    path: str
    text: str = "written by the mock\n"


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Conversation:
    model: str
    prompt: str
    has_tools: bool
    tool_results: list[object]
    native_schema: Json | None = None

    def argument(self, word: str) -> str | None:
        found = re.search(rf"{word}\(([^)]*)\)", self.prompt)
        return found[1] if found else None

    def schema(self) -> Json | None:
        """The shape that the reply must have, from the request or else from the prompt."""
        if self.native_schema:
            return self.native_schema
        for start in re.finditer(r"^\{", self.prompt, re.MULTILINE):
            try:
                value: Json = json.JSONDecoder().raw_decode(self.prompt, start.start())[0]
            except json.JSONDecodeError:
                continue
            if "properties" in value:
                return value
        return None

    def action(self) -> Write | Shell | None:
        # A request for a title has no tools, and a validator's prompt quotes the worker's task.
        if self.tool_results or not self.has_tools or self.schema():
            return None
        if path := self.argument("MOCK-WRITE"):
            return Write(path)
        if command := self.argument("MOCK-SHELL"):
            return Shell(command)
        return None

    def text(self) -> str:
        if schema := self.schema():
            return json.dumps(example_of(schema))
        return "Using a tool." if self.action() else ANSWER

    def words(self) -> list[str]:
        return re.findall(r"\S+\s*", self.text())


@dataclass(frozen=True)
class Refusal:
    status: int
    error: Json
    headers: dict[str, str] = field(default_factory=dict)


def example_of(schema: Json) -> object:
    """A plain value that fits the schema: true, and the highest score."""
    if schema.get("type") == "object":
        return {name: example_of(part) for name, part in schema.get("properties", {}).items()}
    number = schema.get("maximum", 10)
    plain = {"string": "mock", "number": number, "integer": number, "boolean": True, "array": []}
    return plain.get(str(schema.get("type")))


def parts_of(messages: Iterable[Json]) -> list[Json]:
    """The content of all the messages, where bare text counts as one part."""
    contents = (message.get("content") or [] for message in messages)
    return [part for content in contents for part in ([{"text": content}] if isinstance(content, str) else content)]


def text_of(parts: Iterable[Json]) -> str:
    return "\n".join(part.get("text", "") for part in parts)


def event(data: Json) -> str:
    """One server-sent event, named if its data has a type."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
