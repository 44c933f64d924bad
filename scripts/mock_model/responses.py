"""OpenAI's Responses API, with the tool of Codex: `exec`, which runs JavaScript that calls the others."""

import json
from collections.abc import Iterator
from uuid import uuid4

from .conversation import THOUGHT, Conversation, Tokens, Turn, event, parts_of, text_of
from .script import Json, Refusal, Shell, Tool, Write

# Codex hands a command back after some seconds, and so does `exec` its script. A model would then poll.
UNTIL_IT_ENDS = """// @exec: {{"yield_time_ms": 3600000}}
let ran = await tools.exec_command({{cmd: {command}}});
for (text(ran); ran.session_id; text(ran)) ran = await tools.write_stdin({{session_id: ran.session_id, chars: ""}});"""


def read(path: str, request: Json) -> Conversation:
    items = request["input"]
    prompt = text_of(parts_of(item for item in items if item.get("role") == "user"))
    has_tools = any(holder.get("tools") for holder in [request, *items])
    results = [item for item in items if item.get("type", "").endswith("_call_output")]
    schema = request.get("text", {}).get("format", {}).get("schema")
    return Conversation(request["model"], prompt, has_tools, results, schema)


def tool_call(turn: Turn) -> str | None:
    match turn.step:
        case Write(path, text):
            lines = "".join(f"+{line}\n" for line in text.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
            return f"text(await tools.apply_patch({json.dumps(patch)}))"
        case Shell(command):
            return UNTIL_IT_ENDS.format(command=json.dumps(command))
        case Tool(name, arguments):
            return f"text(await tools.{name}({json.dumps(arguments)}))"
    return None


def stream(turn: Turn) -> Iterator[str]:
    content = [{"type": "output_text", "text": turn.text()}]
    items: list[Json] = [
        {"type": "reasoning", "id": f"rs_{uuid4().hex}", "summary": [{"type": "summary_text", "text": THOUGHT}]},
        {"type": "message", "id": f"msg_{uuid4().hex}", "role": "assistant", "content": content},
    ]
    if call := tool_call(turn):
        items.append({"type": "custom_tool_call", "call_id": f"call_{uuid4().hex}", "name": "exec", "input": call})

    response = {"id": f"resp_{uuid4().hex}", "object": "response", "model": turn.conversation.model}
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
