"""What the operator does in the checkout while the run goes on, and a record of it to compare with afterwards."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from agent_programs import write
from night_bench import NightBench

BRANCH = "experiment"


@dataclass(frozen=True)
class Checkout:
    """All that is the operator's, ignored files included."""

    branch: str
    commit: str
    index: str
    stash: str
    files: dict[str, str]

    @classmethod
    def read(cls, bench: NightBench) -> "Checkout":
        # Autodev writes its reports into `.agents`.
        tops = [path for path in bench.project.iterdir() if path.name not in (".git", ".agents", "runs")]
        paths = [path for top in tops for path in (top, *top.rglob("*")) if path.is_symlink() or path.is_file()]
        return cls(
            branch=bench.git("branch", "--show-current").strip(),
            commit=bench.git("rev-parse", "HEAD").strip(),
            index=bench.git("ls-files", "--stage"),
            stash=bench.git("stash", "list"),
            files={str(path.relative_to(bench.project)): fingerprint(path) for path in paths},
        )


def fingerprint(path: Path) -> str:
    return f"-> {path.readlink()}" if path.is_symlink() else hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class OperatorsWork:
    commit_on_main: str
    checkout: Checkout


def work_meanwhile(bench: NightBench) -> OperatorsWork:
    """Commits on main, then goes to a branch that has none of the night's plans but one of its own."""
    project = bench.project
    write(project / "TODO.md", "Try the experiment.\n")
    commit_on_main = bench.commit_all("Note what comes next")

    bench.git("switch", "--create", BRANCH, bench.before_plans)
    write(project / bench.plans.elsewhere.path, bench.plans.elsewhere.text())
    bench.commit_all("Plan the experiment")

    write(project / "staged.md", "Staged and not committed.\n")
    bench.git("add", "staged.md")
    write(project / "untracked.md", "Not known to git.\n")
    # From now on, a gate that reads the checkout's code fails.
    with (project / bench.subject.feature.path).open("a") as code:
        code.write("half written (\n")
    return OperatorsWork(commit_on_main, Checkout.read(bench))
