"""The real agent programs that watchdeck is checked against: how each is installed and pointed at the mock."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from toolbox import from_npm


@dataclass(frozen=True)
class Program:
    name: str
    package: str
    version: str
    # Under node_modules. No install script runs, so a native program is taken from its platform's package.
    executable: str
    agent_type: str
    models: tuple[str, str]
    # From the home folder and the mock's address: writes the program's settings, and gives its variables.
    configure: Callable[[Path, str], dict[str, str]]
    key_variable: str
    arguments: tuple[str, ...] = ()
    # Holds the key of a subscription, for a program whose usage limit is checked.
    login_variable: str | None = None

    def install(self) -> Path:
        """The path of the program, which is downloaded the first time."""
        return min(from_npm(self.name, self.package, self.version).glob(self.executable))


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def configure_claude(home: Path, url: str) -> dict[str, str]:
    return {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def configure_codex(home: Path, url: str) -> dict[str, str]:
    settings = f"""
model_provider = "mock"
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", env_key = "MOCK_API_KEY", wire_api = "responses" }}
check_for_update_on_startup = false
analytics.enabled = false
# Its sandbox leaves empty folders such as `.git` in each writable root, and /tmp is not this check's own.
sandbox_workspace_write.exclude_slash_tmp = true
features = {{ plugins = false, apps = false }}
"""
    write(home / ".codex/config.toml", settings)
    return {}


def configure_gemini(home: Path, url: str) -> dict[str, str]:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
    }
    write(home / ".gemini/settings.json", json.dumps(settings))
    return {"GOOGLE_GEMINI_BASE_URL": url}


def configure_opencode(home: Path, url: str) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "{env:MOCK_API_KEY}"},
        "models": {"first": {}, "second": {}},
    }
    settings = {"enabled_providers": ["mock"], "provider": {"mock": provider}, "share": "disabled"}
    write(home / ".config/opencode/opencode.json", json.dumps(settings))
    downloads = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    return {f"OPENCODE_DISABLE_{name}": "1" for name in downloads} | {"npm_config_offline": "true"}


CLAUDE = Program(
    name="claude",
    package="@anthropic-ai/claude-code",
    version="2.1.358",
    executable="@anthropic-ai/claude-code-*/claude",
    agent_type="claude",
    models=("sonnet", "opus"),
    configure=configure_claude,
    key_variable="ANTHROPIC_API_KEY",
    login_variable="CLAUDE_CODE_OAUTH_TOKEN",
)
CODEX = Program(
    name="codex",
    package="@openai/codex",
    version="0.177.3",
    executable=".bin/codex",
    agent_type="codex",
    models=("gpt-6.2-sol", "gpt-6.3-astra"),
    configure=configure_codex,
    key_variable="MOCK_API_KEY",
    login_variable="MOCK_API_KEY",
)
GEMINI = Program(
    name="gemini",
    package="@google/gemini-cli",
    version="0.72.0",
    executable=".bin/gemini",
    agent_type="acp",
    models=("gemini-2.5-pro", "gemini-2.5-flash-lite"),
    configure=configure_gemini,
    key_variable="GEMINI_API_KEY",
    arguments=("--acp",),
)
OPENCODE = Program(
    name="opencode",
    package="opencode-ai",
    version="1.19.5",
    executable="opencode-linux-*/bin/opencode",
    agent_type="acp",
    models=("mock/first", "mock/second"),
    configure=configure_opencode,
    key_variable="MOCK_API_KEY",
    arguments=("acp",),
)
PROGRAMS = {program.name: program for program in (CLAUDE, CODEX, GEMINI, OPENCODE)}
