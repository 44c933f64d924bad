"""What the mock says next, whichever API it is asked through."""

import json
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from .script import Action, Answer, ExpiredLogin, Json, Shell, Step, Stop, UsageLimit, Write

ANSWER = "# Mock answer\n\nThis text came from the mock model server."
THOUGHT = "The mock is thinking."


class Tokens:
    """What every response uses. Only Anthropic counts writes to the cache."""

    UNCACHED, CACHE_READ, CACHE_WRITE, OUTPUT = 100, 40, 10, 20
    PROMPT = UNCACHED + CACHE_READ
    TOTAL = PROMPT + OUTPUT


@dataclass(frozen=True)
class Conversation:
    model: str
    prompt: str
    has_tools: bool
    tool_results: list[object]
    native_schema: Json | None = None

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


@dataclass(frozen=True)
class Turn:
    """One response."""

    conversation: Conversation
    step: Action | Answer
    stop: Stop | None = None

    def value(self) -> Json | None:
        """The answer, where it must be JSON."""
        schema = self.conversation.schema()
        if not schema or not isinstance(self.step, Answer):
            return None
        return {name: example_of(part) for name, part in schema["properties"].items()} | self.step.fields

    def text(self) -> str:
        if not isinstance(self.step, Answer):
            return "Using a tool."
        if self.step.text is not None:
            return self.step.text
        return json.dumps(self.value()) if self.value() else ANSWER

    def words(self) -> list[str]:
        return re.findall(r"\S+\s*", self.text())


def from_words(conversation: Conversation) -> list[Step]:
    """A word that the prompt repeats counts once."""
    # A request for a title has no tools, and a validator's prompt quotes the worker's task.
    acts = conversation.has_tools and not conversation.schema()
    steps: list[Step] = []
    for word, argument in dict.fromkeys(re.findall(r"MOCK-([A-Z-]+)\(([^)]*)\)", conversation.prompt)):
        match word:
            case "WRITE" if acts:
                steps.append(Write(argument))
            case "SHELL" if acts:
                steps.append(Shell(argument))
            case "EXPIRE" if acts:
                steps.append(ExpiredLogin(int(argument)))
            case "LIMIT":
                steps.append(UsageLimit(int(argument)))
            case "CUT-OFF":
                steps.append(Stop("max_tokens", times=sys.maxsize))
    return steps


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
