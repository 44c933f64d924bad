"""What the scripts share: the cache folder, the binary and an environment with nothing of the user's in it."""

import os
import subprocess
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
ROOT = SCRIPTS.parent
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("WATCHDECK_TOOLS") or USER_CACHE / "watchdeck-tools").resolve()


def watchdeck() -> Path:
    """The binary that WATCHDECK_BIN names, or else a fresh debug build."""
    if given := os.environ.get("WATCHDECK_BIN"):
        return Path(given).resolve()
    subprocess.run(["cargo", "build", "--quiet", "--locked"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/watchdeck"


def bare_environment(home: Path) -> dict[str, str]:
    """No key, login or setting of the user's can be found from it."""
    home.mkdir(parents=True, exist_ok=True)
    terminal = {name: os.environ[name] for name in ("TERM", "COLORTERM", "NO_COLOR") if name in os.environ}
    return {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", **terminal}
