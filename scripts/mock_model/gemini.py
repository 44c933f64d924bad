"""Google's Gemini API, with the tools of Gemini CLI."""

from collections.abc import Iterator

from .conversation import THOUGHT, Conversation, Tokens, Turn, event, text_of
from .script import Json, Refusal, Shell, Tool, Write


def read(path: str, request: Json) -> Conversation:
    model = path.rpartition("/")[2].partition(":")[0]
    parts = [part for content in request["contents"] for part in content["parts"]]
    results = [part for part in parts if "functionResponse" in part]
    return Conversation(model, text_of(parts), bool(request.get("tools")), results)


def tool_call(turn: Turn) -> Json | None:
    match turn.step:
        case Write(path, text):
            return {"name": "write_file", "args": {"file_path": path, "content": text}}
        case Shell(command):
            return {"name": "run_shell_command", "args": {"command": command}}
        case Tool(name, arguments):
            return {"name": name, "args": arguments}
    return None


def stream(turn: Turn) -> Iterator[str]:
    parts: list[Json] = [{"text": THOUGHT, "thought": True}, *({"text": word} for word in turn.words())]
    if call := tool_call(turn):
        parts.append({"functionCall": call})

    *earlier, last = ({"content": {"role": "model", "parts": [part]}} for part in parts)
    yield from (event({"candidates": [candidate]}) for candidate in earlier)
    usage = {
        "promptTokenCount": Tokens.PROMPT,
        "cachedContentTokenCount": Tokens.CACHE_READ,
        "candidatesTokenCount": Tokens.OUTPUT,
        "totalTokenCount": Tokens.TOTAL,
    }
    yield event({"candidates": [{**last, "finishReason": "STOP"}], "usageMetadata": usage})


def bad_key(message: str) -> Refusal:
    return Refusal(401, {"code": 401, "status": "UNAUTHENTICATED", "message": message})
