"""Real servers on loopback, each with its data in a scratch folder."""

import contextlib
import json
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, ClassVar

from agent_bench import wait_until
from agent_programs import write
from toolbox import bare_environment, from_conda

PASSWORD = "only-for-this-check"


def away_programs() -> Path:
    return from_conda("away", "ntfy=2.21", "gitea=1.25", "gh=2.102")


def temporal_program() -> Path:
    return from_conda("temporal", "temporalio-cli=1.7") / "temporal"


def secured_programs() -> Path:
    return from_conda("secured", "traefik=3.7", "seaweedfs=4.18")


def request(url: str, body: object = None, token: str | None = None, method: str | None = None) -> str:
    """Posts text as it is, and anything else as JSON."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    if not isinstance(body, str | None):
        body, headers = json.dumps(body), headers | {"Content-Type": "application/json"}
    data = None if body is None else body.encode()
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method), timeout=30) as reply:
            text: str = reply.read().decode()
            return text
    except urllib.error.HTTPError as error:
        raise OSError(f"{url}: {error.code} {error.read().decode()}") from error


class Process:
    """A program in the background, with its output in `folder/log`."""

    def __init__(self, folder: Path, command: list[str], port: int | None = None) -> None:
        self.folder, self.command, self.port = folder, command, port
        self.environment = bare_environment(folder)

    def start(self) -> None:
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        wait_until(self.is_up, f"{self.command[0]} listens", self.log)

    def is_up(self) -> bool:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port or 0), timeout=1):
            return True
        return self.port is None

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def output(self, *command: str) -> str:
        ran = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        if ran.returncode != 0:
            raise OSError(ran.stdout + ran.stderr)
        return ran.stdout + ran.stderr


class Ntfy(Process):
    """Only its one user may read or write, but everyone may write to the reply topic."""

    TOPIC = "night-7f3a9c2e51d84b60"
    URL = "http://127.0.0.1:8080"

    def __init__(self, folder: Path) -> None:
        program = str(away_programs() / "ntfy")
        super().__init__(folder, [program, "serve", "--listen-http", "127.0.0.1:8080"], 8080)
        self.environment |= {
            "NTFY_AUTH_FILE": str(folder / "users.db"),
            "NTFY_CACHE_FILE": str(folder / "cache.db"),
            "NTFY_AUTH_DEFAULT_ACCESS": "deny-all",
            "NTFY_VISITOR_REQUEST_LIMIT_EXEMPT_HOSTS": "127.0.0.1",
            "NTFY_PASSWORD": PASSWORD,
        }
        self.start()
        self.output(program, "user", "add", "operator")
        self.output(program, "access", "operator", f"{self.TOPIC}*", "read-write")
        self.output(program, "access", "everyone", f"{self.TOPIC}-reply", "write-only")
        self.token = next(word for word in self.output(program, "token", "add", "operator").split() if "tk_" in word)

    def events(self) -> list[dict[str, Any]]:
        lines = request(f"{self.URL}/{self.TOPIC}/json?poll=1", token=self.token).splitlines()
        return [json.loads(line) for line in lines]


class Gitea(Process):
    """The repository owner/shop, on which `writer` has write access and `stranger` has none."""

    URL = "http://127.0.0.1:3000"

    def __init__(self, folder: Path) -> None:
        # Gitea does not run as root, which this script is in its namespaces.
        program = ["unshare", "--map-user=nobody", "--map-group=65534", str(away_programs() / "gitea")]
        program += ["--work-path", str(folder), "--config", str(folder / "app.ini")]
        super().__init__(folder, [*program, "web"], 3000)
        settings = f"""RUN_USER = nobody
[server]\nHTTP_ADDR = 127.0.0.1\nROOT_URL = {self.URL}/\nDISABLE_SSH = true\nOFFLINE_MODE = true
[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[log]\nLEVEL = Warn\n[actions]\nENABLED = false
"""
        write(folder / "app.ini", settings)
        self.start()
        self.tokens = {}
        for name in ("owner", "writer", "stranger"):
            login = ["--username", name, "--password", PASSWORD, "--email", f"{name}@example.com"]
            flags = ["--must-change-password=false", "--access-token", "--access-token-scopes=all"]
            said = self.output(*program, "admin", "user", "create", *login, *flags).split()
            self.tokens[name] = next(word for word in said if len(word) == 40)
        request(f"{self.URL}/api/v1/user/repos", {"name": "shop"}, self.tokens["owner"])
        self.api("collaborators/writer", {"permission": "write"}, method="PUT")
        self.label = self.api("labels", {"name": "watchdeck", "color": "#00aabb"})["id"]

    def api(self, path: str, body: object = None, user: str = "owner", method: str | None = None) -> Any:  # noqa: ANN401
        url = f"{self.URL}/api/v1/repos/owner/shop/{path}"
        return json.loads(request(url, body, self.tokens[user], method) or "null")


class Temporal(Process):
    ADDRESS = "127.0.0.1:7233"

    def __init__(self, folder: Path) -> None:
        flags = ["--headless", "--ip", "127.0.0.1", "--db-filename", "temporal.db", "--log-level", "error"]
        flags += ["--dynamic-config-value", "activity.enableStandalone=true"]
        super().__init__(folder, [str(temporal_program()), "server", "start-dev", *flags], 7233)
        self.start()


class TlsProxy(Process):
    """Traefik in front of Temporal, whose development server has neither TLS nor keys."""

    ADDRESS = "localhost:7443"
    KEY = "queue-key-5b1e90c7d2"

    def __init__(self, folder: Path) -> None:
        flags = ["--entrypoints.grpc.address=127.0.0.1:7443", "--providers.file.filename=routes.yaml"]
        flags += ["--global.checknewversion=false"]
        super().__init__(folder, [str(secured_programs() / "traefik"), *flags], 7443)
        self.authority = folder / "authority.pem"
        make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-subj"]
        self.output(*make, "/CN=authority", "-keyout", "authority.key", "-out", "authority.pem")
        signed = ["-CA", "authority.pem", "-CAkey", "authority.key", "-addext", "basicConstraints=CA:FALSE"]
        signed += ["-addext", "subjectAltName=DNS:localhost"]
        self.output(*make, "/CN=localhost", "-keyout", "server.key", "-out", "server.pem", *signed)
        router = {"rule": f"Header(`authorization`, `Bearer {self.KEY}`)", "service": "temporal", "tls": {}}
        service = {"loadBalancer": {"servers": [{"url": f"h2c://{Temporal.ADDRESS}"}]}}
        routes = {
            "http": {"routers": {"temporal": router}, "services": {"temporal": service}},
            "tls": {"certificates": [{"certFile": "server.pem", "keyFile": "server.key"}]},
        }
        write(folder / "routes.yaml", json.dumps(routes))
        self.start()


class S3(Process):
    """SeaweedFS, with one bucket and one login."""

    BUCKET = "jobs"
    FILES = f"http://127.0.0.1:8888/buckets/{BUCKET}/"
    VARIABLES: ClassVar = {
        "AWS_ENDPOINT": "http://127.0.0.1:8333",
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": "check",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
    }

    def __init__(self, folder: Path) -> None:
        flags = ["-s3", "-ip=127.0.0.1", "-dir=.", "-master.volumeSizeLimitMB=64", "-master.telemetry=false"]
        flags += [f"-filer.localSocket={folder}/filer", f"-s3.localSocket={folder}/s3"]
        super().__init__(folder, [str(secured_programs() / "weed"), "server", *flags], 8333)
        self.environment |= self.VARIABLES
        self.start()
        request(self.FILES, method="POST")

    def files(self, folder: str = "") -> list[str]:
        listing = urllib.request.Request(self.FILES + folder, headers={"Accept": "application/json"})
        with urllib.request.urlopen(listing, timeout=30) as reply:
            entries = json.load(reply)["Entries"] or []
        names = [(folder + Path(entry["FullPath"]).name, entry["FileSize"]) for entry in entries]
        return [file for name, size in names for file in ([name] if size else self.files(f"{name}/"))]
