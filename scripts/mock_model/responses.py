"""OpenAI's Responses API, with the tool of Codex: `exec`, which runs JavaScript that calls the others."""

import json
from collections.abc import Iterator
from uuid import uuid4

from .conversation import THOUGHT, Conversation, Json, Refusal, Shell, Tokens, Write, event, parts_of, text_of


def read(path: str, request: Json) -> Conversation:
    items = request["input"]
    prompt = text_of(parts_of(item for item in items if item.get("role") == "user"))
    has_tools = any(holder.get("tools") for holder in [request, *items])
    results = [item for item in items if item.get("type", "").endswith("_call_output")]
    schema = request.get("text", {}).get("format", {}).get("schema")
    return Conversation(request["model"], prompt, has_tools, results, schema)


def tool_call(conversation: Conversation) -> str | None:
    match conversation.action():
        case Write(path, text):
            patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch\n"
            return f"tools.apply_patch({json.dumps(patch)})"
        case Shell(command):
            return f"tools.exec_command({json.dumps({'cmd': command, 'yield_time_ms': 30_000})})"
    return None


def stream(conversation: Conversation) -> Iterator[str]:
    content = [{"type": "output_text", "text": conversation.text()}]
    items: list[Json] = [
        {"type": "reasoning", "id": "rs_mock", "summary": [{"type": "summary_text", "text": THOUGHT}]},
        {"type": "message", "id": f"msg_{uuid4().hex}", "role": "assistant", "content": content},
    ]
    if call := tool_call(conversation):
        items.append(
            {"type": "custom_tool_call", "call_id": "call_mock", "name": "exec", "input": f"text(await {call})"}
        )

    response = {"id": f"resp_{uuid4().hex}", "object": "response", "model": conversation.model}
    yield event({"type": "response.created", "response": response})
    for index, item in enumerate(items):
        yield event({"type": "response.output_item.done", "output_index": index, "item": item})
    usage = {
        "input_tokens": Tokens.PROMPT,
        "input_tokens_details": {"cached_tokens": Tokens.CACHE_READ},
        "output_tokens": Tokens.OUTPUT,
        "total_tokens": Tokens.TOTAL,
    }
    yield event({"type": "response.completed", "response": {**response, "output": items, "usage": usage}})


def bad_key(message: str) -> Refusal:
    return Refusal(401, {"type": "invalid_request_error", "code": "invalid_api_key", "message": message})


def usage_limit(resets_at: int) -> Refusal:
    """As a ChatGPT plan reports it."""
    return Refusal(429, {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at})
