"""OpenAI's Chat Completions API, with the tools of OpenCode."""

import json
from collections.abc import Iterator
from uuid import uuid4

from .conversation import THOUGHT, Conversation, Tokens, Turn, event, parts_of, text_of
from .responses import bad_key as bad_key
from .script import Json, Shell, Tool, Write


def read(path: str, request: Json) -> Conversation:
    messages = request["messages"]
    prompt = text_of(parts_of(message for message in messages if message["role"] == "user"))
    results = [message for message in messages if message["role"] == "tool"]
    return Conversation(request["model"], prompt, bool(request.get("tools")), results)


def tool_call(turn: Turn) -> Json | None:
    match turn.step:
        case Write(path, text):
            return {"name": "write", "arguments": json.dumps({"filePath": path, "content": text})}
        case Shell(command):
            return {"name": "bash", "arguments": json.dumps({"command": command, "description": "As asked"})}
        case Tool(name, arguments):
            return {"name": name, "arguments": json.dumps(arguments)}
    return None


def stream(turn: Turn) -> Iterator[str]:
    deltas: list[Json] = [{"role": "assistant", "reasoning_content": THOUGHT}]
    deltas += [{"content": word} for word in turn.words()]
    if call := tool_call(turn):
        deltas.append({"tool_calls": [{"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": call}]})

    chunk = {"id": "chatcmpl-mock", "object": "chat.completion.chunk", "model": turn.conversation.model}
    yield from (event({**chunk, "choices": [{"index": 0, "delta": delta}]}) for delta in deltas)
    yield event({**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]})
    usage = {
        "prompt_tokens": Tokens.PROMPT,
        "prompt_tokens_details": {"cached_tokens": Tokens.CACHE_READ},
        "completion_tokens": Tokens.OUTPUT,
        "total_tokens": Tokens.TOTAL,
    }
    yield event({**chunk, "choices": [], "usage": usage})
    yield "data: [DONE]\n\n"
