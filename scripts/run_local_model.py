#!/usr/bin/env python3
"""Runs watchdeck against a real, tiny model behind llama-server on loopback.

    run_local_model.py                the base workflow: in the console on a terminal, headless otherwise
    run_local_model.py ARGUMENT...    any other watchdeck command, in the same project

The first call installs llama.cpp from conda-forge (with micromamba) and converts SmolLM2-135M-Instruct, both into
WATCHDECK_TOOLS (default: ~/.cache/watchdeck-tools). The project and its runs are kept there too. The server ends when
watchdeck does. A model this small proves the plumbing; its arguments are not worth reading.
"""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolbox import CACHE, SCRIPTS, bare_environment, from_conda, watchdeck

NAME = "smollm2-135m"
PROJECT = CACHE / "local-model"
# Fixed, because a run keeps its settings and must find the server again when it is resumed.
PORT = int(os.environ.get("WATCHDECK_MODEL_PORT", "8347"))
BASE_RUN = ["run", "base", "--prompt", "Should a small team write its web API in Rust?"]
END_OF_TURN = 2
# Left alone the model often repeats itself until the token limit, which fails the step.
SAMPLING = f"--temp 0.4 --repeat-penalty 1.15 --dry-multiplier 0.8 --logit-bias {END_OF_TURN}+5 --predict 800"


def llama_server() -> Path:
    return from_conda("llama", "llama.cpp=*=cpu*" if sys.platform == "linux" else "llama.cpp") / "llama-server"


def model() -> Path:
    path = CACHE / f"{NAME}.gguf"
    if not path.exists():
        python = CACHE / "venv/bin/python"
        subprocess.run([sys.executable, "-m", "venv", CACHE / "venv"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", SCRIPTS / "requirements.txt"], check=True)
        subprocess.run([python, SCRIPTS / "convert_model.py", CACHE / "SmolLM2-135M-Instruct", path], check=True)
    return path


def require_free_port() -> None:
    """Whatever listens there is someone else's, and must get no prompt."""
    try:
        socket.create_server(("127.0.0.1", PORT)).close()
    except OSError as error:
        sys.exit(f"cannot use port {PORT} ({error.strerror}); set WATCHDECK_MODEL_PORT to another")


def is_ready() -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == http.client.OK
    except OSError:
        return False
    finally:
        connection.close()


@contextmanager
def served() -> Iterator[dict[str, str]]:
    """Gives the agent, as the settings name it."""
    serve = [str(llama_server()), "--model", str(model()), "--alias", NAME, "--host", "127.0.0.1", "--port", str(PORT)]
    serve += f"--ctx-size 16384 --parallel 2 --threads 1 --jinja --offline {SAMPLING}".split()
    require_free_port()
    environment, log_path = bare_environment(CACHE / "home"), CACHE / "llama-server.log"
    with log_path.open("w") as log:
        server = subprocess.Popen(serve, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        while not is_ready():
            if server.poll() is not None:
                sys.exit(f"llama-server ended early; see {log_path}")
            time.sleep(0.1)
        yield {"type": "openai", "base_url": f"http://127.0.0.1:{PORT}/v1", "model": NAME}
    finally:
        server.terminate()
        server.wait()


def main() -> int:
    binary = watchdeck()
    with served() as agent:
        PROJECT.mkdir(exist_ok=True)
        (PROJECT / "watchdeck.yaml").write_text(json.dumps({"agents": {"local": agent}, "retry_delay": "1s"}))
        print(f"project: {PROJECT}", file=sys.stderr)
        command = [str(binary), *(sys.argv[1:] or BASE_RUN)]
        return subprocess.call(command, cwd=PROJECT, env=bare_environment(CACHE / "home"))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
