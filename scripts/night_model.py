"""The mock as a night needs it: a worker that follows the plans, a validator that approves all, and a login."""

import json
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_programs import CODEX, write
from mock_model.conversation import Conversation, Turn
from mock_model.script import Action, Answer, ExpiredLogin, Fault, Refusal, Shell, Step, Stop
from mock_model.server import KEY, Api, Server
from night_plans import LONG_COMMAND, LONG_OUTPUT, Plan, ticket_in

FIRST_LOGIN, SECOND_LOGIN = f"{KEY}-first", f"{KEY}-second"


@dataclass(frozen=True)
class Request:
    at: float
    key: str
    conversation: Conversation
    response: Step

    @property
    def ticket(self) -> str | None:
        return ticket_in(self.conversation.prompt) if self.conversation.has_tools else None

    @property
    def role(self) -> str:
        return role_of(self.conversation)

    def __str__(self) -> str:
        when = time.strftime("%H:%M:%S", time.gmtime(self.at))
        return f"{when} {self.role} of {self.ticket}: {self.conversation.tool_results[-1:]}\n  -> {self.response}"


def role_of(conversation: Conversation) -> str:
    return "validator" if conversation.model in CODEX.models else "worker"


def results_of(plan: Plan, conversation: Conversation) -> list[tuple[Action, object]]:
    """Each tool call that the worker has made, with what the program said of it."""
    actions = [step for step in plan.steps() if isinstance(step, Action)]
    return list(zip(actions, conversation.tool_results, strict=False))


class Model(Server):
    def __init__(self, plans: dict[str, Plan], home: Path) -> None:
        super().__init__()
        self.plans, self.home = plans, home
        self.script = self.steps_for
        self.requests: list[Request] = []
        self.log_in(FIRST_LOGIN)

    def log_in(self, token: str) -> None:
        """Stores a subscription's token where Claude Code looks for it, and accepts no earlier one."""
        login = {"accessToken": token, "expiresAt": (int(time.time()) + 86_400) * 1000, "scopes": ["user:inference"]}
        write(self.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
        self.login = token

    def steps_for(self, conversation: Conversation) -> Sequence[Step]:
        plan = self.plans.get(ticket_in(conversation.prompt) or "")
        if not plan or not conversation.has_tools:
            return []
        if role_of(conversation) == "validator":
            # The prompt holds the diff but no hash, so a hash shows that the file itself was read.
            return [Shell(shlex.join(["sha256sum", *(edit.path for edit in plan.edits())]))]
        steps = plan.steps()
        in_background = any(
            action == LONG_COMMAND and not has_finished(result) for action, result in results_of(plan, conversation)
        )
        if in_background and "<task-notification>" not in conversation.prompt:
            # A model ends its turn here, and goes on once it is told that the command has ended.
            return [*steps[: steps.index(LONG_COMMAND) + 1], Answer("The benchmark is running; I will wait for it.")]
        return steps

    def respond(self, api: Api, conversation: Conversation, key: str) -> Turn | Refusal:
        response: Turn | Refusal
        if key == FIRST_LOGIN and key != self.login:
            response = api.bad_key("OAuth token has expired.")
        else:
            response = super().respond(api, conversation, KEY if key == self.login else key)
        step = response.step if isinstance(response, Turn) else response
        self.requests.append(Request(time.time(), key, conversation, step))
        return response

    def effect(self, fault: Fault, api: Api, model: str) -> Refusal | Stop | None:
        effect = super().effect(fault, api, model)
        if effect and isinstance(fault, ExpiredLogin):
            # The service that renews tokens is out of reach, so the new one is stored as another Claude Code would.
            self.log_in(SECOND_LOGIN)
        return effect

    def requests_of(self, role: str, plan: Plan) -> list[Request]:
        return [request for request in self.requests if request.role == role and request.ticket == plan.name]


def has_finished(result: object) -> bool:
    return isinstance(result, dict) and str(result["content"]).startswith(LONG_OUTPUT)
