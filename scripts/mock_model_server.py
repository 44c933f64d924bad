#!/usr/bin/env python3
"""A loopback model server for trying real agent programs with no model and no key.

It speaks Anthropic's Messages API, streamed. Words in the prompt steer it:

    MOCK-WRITE path    call the Write tool on that path, offered or not, then answer
    MOCK-SHELL word    call the Bash tool to create the file of that name, then answer
    MOCK-STATUS code   refuse the request with that HTTP status
    MOCK-CUT-OFF       stop every answer at the token limit
"""

import argparse
import json
import re
import shlex
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ANSWER = "# Mock answer\n\nThis text came from the mock model server."
USAGE = {"input_tokens": 100, "cache_creation_input_tokens": 10, "cache_read_input_tokens": 40}
OUTPUT_TOKENS = 20


def blocks_of(request: Json) -> Iterator[Json]:
    for message in request.get("messages", []):
        content = message["content"]
        yield from [{"type": "text", "text": content}] if isinstance(content, str) else content


def argument(request: Json, word: str) -> str | None:
    """What follows `word` in the prompt; None if the word is not there."""
    text = "\n".join(block.get("text", "") for block in blocks_of(request))
    found = re.search(rf"{word} ?(\S*)", text)
    return found[1] if found else None


def example_of(schema: Json) -> object:
    """The plainest value that fits the schema."""
    if schema.get("type") == "object":
        return {name: example_of(part) for name, part in schema.get("properties", {}).items()}
    plain = {"string": "mock", "number": 1, "integer": 1, "boolean": True, "array": []}
    return plain.get(str(schema.get("type")))


def tool_call(request: Json) -> tuple[str, object] | None:
    """The one tool to call in this conversation, until its result has come back."""
    if any(block["type"] == "tool_result" for block in blocks_of(request)):
        return None
    if path := argument(request, "MOCK-WRITE"):
        return "Write", {"file_path": path, "content": "written by the mock\n"}
    if path := argument(request, "MOCK-SHELL"):
        return "Bash", {"command": f"touch {shlex.quote(path)}"}
    for tool in request.get("tools", []):
        if tool["name"] == "StructuredOutput":
            return tool["name"], example_of(tool["input_schema"])
    return None


def message_events(request: Json) -> Iterator[Json]:
    call = tool_call(request)
    words = re.findall(r"\S+\s*", "Using a tool." if call else ANSWER)
    thought = [
        {"type": "thinking_delta", "thinking": "The mock is thinking."},
        {"type": "signature_delta", "signature": "mock"},
    ]
    blocks: list[tuple[Json, list[Json]]] = [
        ({"type": "thinking", "thinking": ""}, thought),
        ({"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in words]),
    ]
    stop = "end_turn" if argument(request, "MOCK-CUT-OFF") is None else "max_tokens"
    if call:
        use = {"type": "tool_use", "id": "toolu_mock", "name": call[0], "input": {}}
        blocks.append((use, [{"type": "input_json_delta", "partial_json": json.dumps(call[1])}]))
        stop = "tool_use"

    message = {"id": f"msg_{len(request['messages'])}", "type": "message", "role": "assistant", "content": []}
    yield {"type": "message_start", "message": {**message, "model": request["model"], "usage": USAGE}}
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


class Handler(BaseHTTPRequestHandler):
    record: Path | None = None

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.record:
            with self.record.open("a") as record:
                record.write(json.dumps(request) + "\n")
        if self.path.partition("?")[0] != "/v1/messages":
            self.refuse(404)
        elif status := argument(request, "MOCK-STATUS"):
            self.refuse(int(status))
        else:
            self.begin(200, "text/event-stream")
            for event in message_events(request):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def refuse(self, status: int) -> None:
        kind = {401: "authentication_error", 429: "rate_limit_error"}.get(status, "api_error")
        self.begin(status, "application/json")
        self.wfile.write(json.dumps({"type": "error", "error": {"type": kind, "message": "mock refusal"}}).encode())

    def begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Requests go to `--record`, not to the terminal."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--record", type=Path, help="append each request's body to this file")
    arguments = parser.parse_args()
    Handler.record = arguments.record
    with ThreadingHTTPServer(("127.0.0.1", arguments.port), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
