"""Anthropic's Messages API, with the tools of Claude Code."""

import json
from collections.abc import Iterator
from uuid import uuid4

from .conversation import THOUGHT, Conversation, Tokens, Turn, event, parts_of, text_of
from .script import Json, Refusal, Shell, Tool, Write

SCHEMA_TOOL = "StructuredOutput"


def read(path: str, request: Json) -> Conversation:
    parts = parts_of(request["messages"])
    tools = {tool["name"]: tool.get("input_schema") for tool in request.get("tools", [])}
    results: list[object] = [part for part in parts if part.get("type") == "tool_result"]
    was_given = any(part.get("name") == SCHEMA_TOOL for part in parts)
    schema = None if was_given else tools.get(SCHEMA_TOOL)
    return Conversation(request["model"], text_of(parts), bool(tools), results, schema)


def tool_call(turn: Turn) -> tuple[str, object] | None:
    match turn.step:
        case Write(path, text):
            return "Write", {"file_path": path, "content": text}
        case Shell(command):
            return "Bash", {"command": command}
        case Tool(name, arguments):
            return name, arguments
    return (SCHEMA_TOOL, turn.value()) if turn.conversation.native_schema else None


def stream(turn: Turn) -> Iterator[str]:
    thought = [{"type": "thinking_delta", "thinking": THOUGHT}, {"type": "signature_delta", "signature": "mock"}]
    blocks: list[tuple[Json, list[Json]]] = [
        ({"type": "thinking", "thinking": ""}, thought),
        ({"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in turn.words()]),
    ]
    stop = "end_turn"
    if turn.stop:
        stop, blocks = turn.stop.reason, blocks[:1] if turn.stop.while_thinking else blocks
    elif call := tool_call(turn):
        use = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": call[0], "input": {}}
        blocks.append((use, [{"type": "input_json_delta", "partial_json": json.dumps(call[1])}]))
        stop = "tool_use"

    usage = {
        "input_tokens": Tokens.UNCACHED,
        "cache_creation_input_tokens": Tokens.CACHE_WRITE,
        "cache_read_input_tokens": Tokens.CACHE_READ,
    }
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    yield event({"type": "message_start", "message": {**message, "model": turn.conversation.model}})
    for index, (block, deltas) in enumerate(blocks):
        yield event({"type": "content_block_start", "index": index, "content_block": block})
        yield from (event({"type": "content_block_delta", "index": index, "delta": delta}) for delta in deltas)
        yield event({"type": "content_block_stop", "index": index})
    yield event({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": Tokens.OUTPUT}})
    yield event({"type": "message_stop"})


def bad_key(message: str) -> Refusal:
    return Refusal(401, {"type": "authentication_error", "message": message})


def usage_limit(resets_at: int) -> Refusal:
    """As a subscription's five-hour window reports it."""
    window = {"status": "rejected", "reset": str(resets_at)}
    facts = window | {f"5h-{name}": value for name, value in window.items()}
    facts |= {"representative-claim": "five_hour", "5h-utilization": "1", "overage-status": "rejected"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in facts.items()}
    return Refusal(429, {"type": "rate_limit_error", "message": "The mock's window is used up."}, headers)
