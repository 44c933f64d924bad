"""The HTTP side: routes, the key, usage limits, and a record of what was asked."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import anthropic, chat, gemini, responses
from .conversation import Conversation, Json, Refusal

KEY = "dummy-key-0123456789"
KEY_HEADERS = ("x-api-key", "x-goog-api-key", "authorization")


@dataclass(frozen=True)
class Api:
    path_end: str
    read: Callable[[str, Json], Conversation]
    stream: Callable[[Conversation], Iterator[str]]
    bad_key: Callable[[str], Refusal]
    usage_limit: Callable[[int], Refusal] | None = None


APIS = (
    Api("/messages", anthropic.read, anthropic.stream, anthropic.bad_key, anthropic.usage_limit),
    Api("/responses", responses.read, responses.stream, responses.bad_key, responses.usage_limit),
    Api("/chat/completions", chat.read, chat.stream, chat.bad_key),
    Api(":streamGenerateContent", gemini.read, gemini.stream, gemini.bad_key),
)


@dataclass(frozen=True)
class Limit:
    model: str
    resets_at: int


class Server(ThreadingHTTPServer):
    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies: list[str] = []
        self.conversations: list[Conversation] = []
        self.limit: Limit | None = None

    def refusal(self, api: Api, conversation: Conversation, key: str) -> Refusal | None:
        if key != KEY:
            # Some servers repeat the key, and so it is repeated here for watchdeck to hide.
            return api.bad_key(f"Invalid API key: {key}")
        if api.usage_limit and (seconds := conversation.argument("MOCK-LIMIT")):
            self.limit = self.limit or Limit(conversation.model, int(time.time()) + int(seconds))
            if self.limit.model == conversation.model and time.time() < self.limit.resets_at:
                return api.usage_limit(self.limit.resets_at)
        return None


class Handler(BaseHTTPRequestHandler):
    server: Server

    def handle(self) -> None:
        # A program that is stopped hangs up in mid-answer.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        path = self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.bodies.append(body)
        api = next((api for api in APIS if path.endswith(api.path_end)), None)
        if api is None:
            self.refuse(Refusal(404, {"message": f"The mock does not serve {path}."}))
            return
        conversation = api.read(path, json.loads(body))
        self.server.conversations.append(conversation)
        key = next((self.headers[name] for name in KEY_HEADERS if name in self.headers), "").removeprefix("Bearer ")
        if refusal := self.server.refusal(api, conversation, key):
            self.refuse(refusal)
            return
        self.begin(200, {"Content-Type": "text/event-stream"})
        for event in api.stream(conversation):
            self.wfile.write(event.encode())

    def refuse(self, refusal: Refusal) -> None:
        self.begin(refusal.status, {"Content-Type": "application/json", **refusal.headers})
        self.wfile.write(json.dumps({"type": "error", "error": refusal.error}).encode())

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Requests are kept in the server, not printed."""
