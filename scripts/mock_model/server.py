"""The HTTP side: routes, the key, faults, and a record of what was asked."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import anthropic, chat, gemini, responses
from .conversation import Conversation, Turn, from_words
from .script import ExpiredLogin, Fault, Json, Refusal, Step, Stop, UsageLimit, ahead

KEY = "dummy-key-0123456789"
KEY_HEADERS = ("x-api-key", "x-goog-api-key", "authorization")


@dataclass(frozen=True)
class Api:
    path_end: str
    read: Callable[[str, Json], Conversation]
    stream: Callable[[Turn], Iterator[str]]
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
        self.script: Callable[[Conversation], Sequence[Step]] = from_words
        # Each fault, as often as it has happened.
        self.faults: list[Fault] = []
        self.limits: dict[UsageLimit, Limit] = {}
        self.lock = threading.Lock()

    def respond(self, api: Api, conversation: Conversation, key: str) -> Turn | Refusal:
        if key != KEY:
            # Some servers repeat the key, and so it is repeated here for watchdeck to hide.
            return api.bad_key(f"Invalid API key: {key}")
        faults, step = ahead(self.script(conversation), len(conversation.tool_results))
        with self.lock:
            for fault in faults:
                if effect := self.effect(fault, api, conversation.model):
                    self.faults.append(fault)
                    return effect if isinstance(effect, Refusal) else Turn(conversation, step, effect)
        return Turn(conversation, step)

    def effect(self, fault: Fault, api: Api, model: str) -> Refusal | Stop | None:
        if isinstance(fault, UsageLimit):
            limit = self.limits.setdefault(fault, Limit(model, int(time.time()) + fault.seconds))
            holds = limit.model == model and time.time() < limit.resets_at
            return api.usage_limit(limit.resets_at) if api.usage_limit and holds else None
        if self.faults.count(fault) >= fault.times:
            return None
        return api.bad_key("OAuth token has expired.") if isinstance(fault, ExpiredLogin) else fault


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
        response = self.server.respond(api, conversation, key)
        if isinstance(response, Refusal):
            self.refuse(response)
            return
        self.begin(200, {"Content-Type": "text/event-stream"})
        for event in api.stream(response):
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
