"""What long runs, large graphs and large repositories cost."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import median

from census import everyone, status
from contenders import Watchdeck
from project import Command, Project, holds_within, new_project
from proof_runners import install
from screen import PATIENCE, Screen

VERDICT = """[ $WATCHDECK_ROLE = validator ] && echo '{"pass": true, "score": 9, "findings": []}' && exit"""
FILES = 50_000
LATER_TASKS = 4


@dataclass(frozen=True)
class Cost:
    own_cpu_seconds: float
    # Here and below, with all that it started.
    cpu_seconds: float
    # Through any file or pipe.
    bytes_written: int
    bytes_to_disk: int


def cost_of(project: Project, command: Command) -> Cost:
    process = project.start(command)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    folder = Path("/proc", str(process.pid))
    ticks = [int(field) / 100 for field in (folder / "stat").read_text().rpartition(")")[2].split()[11:15]]
    io = {name: int(count) for name, count in status(folder / "io").items()}
    if process.wait() != 0:
        raise RuntimeError(f"{command} failed:\n{project.output()[-2000:]}")
    return Cost(sum(ticks[:2]), sum(ticks), io["wchar"], io["write_bytes"] - io["cancelled_write_bytes"])


def set_up(project: Project, agent: str, **settings: object) -> None:
    project.script("agent.sh", agent)
    agents = {name: {"type": "command", "command": ["./agent.sh"], "model": name} for name in ("one", "two")}
    roles = {"default": "one", "validator": "two"}
    project.write("watchdeck.yaml", json.dumps({"agents": agents, "roles": roles, "sandbox": "off", **settings}))


def disk_bytes(project: Project) -> int:
    return int(subprocess.check_output(["du", "-s", "--block-size=1", project.folder / "runs"]).split()[0])


def river(watchdeck: Watchdeck, legs: int) -> tuple[int, float, int]:
    """The disk that the run takes, the runner's CPU, and the bytes of all prompts. A leg adds half a kilobyte."""
    answer = '{"sufficient": true, "reason": "r", "output": {"kind": "answer", "content": "Yes"}}'
    with new_project() as project:
        set_up(
            project,
            f"""wc -c >> ../prompts
case $WATCHDECK_ROLE/$WATCHDECK_STEP in
probe/*) printf '{{"summary": "A look", "findings": ["%s %0400d"]}}' $WATCHDECK_STEP 0;;
judge/leg-{legs}/*) echo '{answer}';;
judge/*) echo '{{"sufficient": false, "reason": "A gap", "output": null}}';;
steer/*) echo '{{"next_probe": "Look on"}}';;
*) printf 'Notes %015000d' 0;;
esac""",
        )
        cost = cost_of(project, watchdeck.command("river", "Why?", "--max-legs", str(legs)))
        prompts = sum(map(int, (project.root / "prompts").read_text().split()))
        return disk_bytes(project), cost.own_cpu_seconds, prompts


def goal_disk(watchdeck: Watchdeck, rounds: int) -> int:
    """A round has 12 work items. Each text has 20 kB, and a condensed part 4 kB."""
    items = json.dumps({"items": [{"description": "Find out", "agent": "Researcher"}] * 12})
    with new_project() as project:
        set_up(
            project,
            f"""case $WATCHDECK_STEP in
*-notes/*) printf '%s %04000d' $WATCHDECK_STEP 0;;
*/settle) echo '{{"refined_goal": "Decide", "objectives": ["Rank"], "metrics": ["Pays"]}}';;
*/epics) echo '{{"epics": ["Study"]}}';;
*/items) echo '{items}';;
round-{rounds}/review/*) echo '{{"approved": true, "feedback": []}}';;
*/review/*) echo '{{"approved": false, "feedback": ["More"]}}';;
*) for _ in $(seq 40); do printf '%s %0480d\\n\\n' $WATCHDECK_STEP 0; done;;
esac""",
        )
        project.run(watchdeck.command("goal", "Open a shop?", "--auto-approve", "--max-rounds", str(rounds)))
        return disk_bytes(project)


def write_table(project: Project, rows: int) -> None:
    """Each row waits for the one before, so none lands on a branch that has moved."""
    lines = (f"| {n} | {n - 1 or ''} | Count to {n} in count.c | | |\n" for n in range(1, rows + 1))
    project.write("plan.md", "| # | Dep | Task | Done | Valid |\n|-|-|-|-|-|\n" + "".join(lines))


def work_through(watchdeck: Watchdeck, project: Project, rows: int) -> Cost:
    write_table(project, rows)
    return cost_of(project, watchdeck.command("work", "--plan-file", "plan.md"))


def set_up_tasks(project: Project, **settings: object) -> None:
    """The worker's text is new each time, also in a later run."""
    worker = f"{VERDICT}\necho $WATCHDECK_RUN $WATCHDECK_STEP > count.c; echo Done."
    set_up(project, worker, **{"gates": {"there": "test -e README.md"}, **settings})
    project.write("count.c", "0\n")
    project.run(["sh", "-ec", "git add .; git -c gc.auto=0 commit -qm 'Set up'"])


def table(watchdeck: Watchdeck, rows: int) -> Cost:
    with new_project() as project:
        set_up_tasks(project)
        return work_through(watchdeck, project, rows)


def large_repository(watchdeck: Watchdeck) -> tuple[float, float, float]:
    """The CPU of plain git for one change, of a run of one task, and of each further task of a longer run."""
    with new_project() as project:
        for number in range(FILES):
            project.write(f"src/{number % 500}/file-{number}.txt", f"File {number}\n" * 100)
        set_up_tasks(project)
        project.run(["sh", "-ec", "git gc -q; sleep 1; git status"])
        plain = """git worktree add -q -b side ../side; cd ../side; echo side > count.c
git add -A; git commit -qm Side; cd ../project; git merge -q side"""
        git = cost_of(project, ["sh", "-ec", plain]).cpu_seconds
        first = work_through(watchdeck, project, 1).cpu_seconds
        write_table(project, 1 + LATER_TASKS)
        project.run(["mv", "plan.md", "later.md"])
        later = cost_of(project, watchdeck.command("work", "--plan-file", "later.md")).cpu_seconds
        return git, first, (later - first) / LATER_TASKS


def set_up_rust(project: Project) -> dict[str, object]:
    """The dependency is from git, so that it needs no network."""
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    project.write("../dep/Cargo.toml", package.format("dep"))
    functions = (f'pub fn f{n}() -> String {{ format!("{{:?}}", vec![{n}; 3]) }}\n' for n in range(5000))
    project.write("../dep/src/lib.rs", "".join(functions))
    project.write("Cargo.toml", package.format("shop") + f'[dependencies]\ndep.git = "file://{project.root}/dep"\n')
    project.write("src/main.rs", "fn main() { dep::f1(); }\n")
    project.run(["sh", "-ec", "cd ../dep; git init; git add .; git commit -m Begin; cd ../project; cargo fetch"])
    return {"gates": {"tests": "cargo test"}}


def set_up_node(project: Project) -> dict[str, object]:
    for package in range(20):
        manifest = {"name": f"dep-{package}", "version": "1.0.0"}
        project.write(f"../dep-{package}/package.json", json.dumps(manifest))
        for number in range(250):
            project.write(f"../dep-{package}/file-{number}.js", f"exports.n = {number};\n" * 200)
    project.write("package.json", '{"name": "shop"}')
    project.run(["sh", "-ec", "mkdir deps; npm pack --pack-destination deps ../dep-*; npm install ./deps/*"])
    return {"worktree": {"setup": "npm install --no-audit"}, "gates": {"tests": "node -e \"require('dep-1/file-1')\""}}


def second_task(watchdeck: Watchdeck, language: str) -> tuple[float, float]:
    """The seconds of set-up and gates on the untouched branch, which start from nothing, and for the second task."""
    with new_project() as project:
        project.environment["PATH"] = install({language}).environment(project.root)["PATH"]
        project.write(".gitignore", "target\nnode_modules\n")
        set_up_tasks(project, **(set_up_rust if language == "rust" else set_up_node)(project))
        work_through(watchdeck, project, 2)
        project.run(watchdeck.command("logs", "plan", "--json"))
        acted = {event["key"]: seconds(event["at"]) for event in json.loads(project.output()) if "key" in event}
        attempt = "task-2/attempt-1"
        return acted["base/gates"] - acted["base/commit"], acted[f"{attempt}/gates"] - acted[f"{attempt}/commit/kept"]


def seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def console_cpu(watchdeck: Watchdeck, steps: int) -> float:
    assert watchdeck.console
    with new_project() as project:
        watchdeck.set_up(project, steps)
        screen = Screen(project)
        screen.open(watchdeck.command(*watchdeck.console.arguments), watchdeck.console.frame)
        assert holds_within(PATIENCE, lambda: "✓ done" in screen.text(), pause=0.2)
        return next(one for one in everyone() if "chain.yaml" in one.arguments).cpu_seconds


def timeline_mebibytes(watchdeck: Watchdeck, steps: int) -> tuple[float, float]:
    """The console's peak before and after ten moves through a finished run's past."""
    with new_project() as project:
        watchdeck.set_up(project, steps)
        project.run(watchdeck.command(*watchdeck.headless))
        screen = Screen(project)
        screen.open(watchdeck.command("attach"), "✓ done")
        opened = console_peak()
        for key in "[[[[[{{{{{":
            before = screen.text()
            screen.tmux("send-keys", key)
            assert holds_within(PATIENCE, partial(has_moved, screen, before), pause=0.05)
        return opened, console_peak()


def review_keys(watchdeck: Watchdeck, lines: int) -> tuple[float, float]:
    """The seconds until the Review pane shows a diff of so many lines, and the median from one end to the other."""
    with new_project() as project:
        # Every other line is replaced, and so has its words compared.
        rows = lines // 3
        project.write("table.c", "".join(f"// Row {n}\nint row_{n} = first + {n};\n" for n in range(rows)))
        set_up_tasks(project)
        project.script("agent.sh", f"{VERDICT}\nsed -i s/first/second/ table.c; echo Done.")
        project.run(watchdeck.command("work", "Rename it"))
        screen = Screen(project)
        screen.open(watchdeck.command("attach"), "v review")

        def until(key: str, text: str) -> float:
            began = time.perf_counter()
            screen.tmux("send-keys", key)
            screen.wait_for(text)
            return time.perf_counter() - began

        opened = until("v", "a accept")
        ends = [("G", f"second + {rows - 1};"), ("g", "first + 0;")] * 15
        return opened, median(until(key, text) for key, text in ends)


def console_peak() -> float:
    return next(one for one in everyone() if "attach" in one.arguments).peak_mebibytes


def has_moved(screen: Screen, before: str) -> bool:
    return " past " in (text := screen.text()) and text != before


def bare_sandbox() -> float:
    """The seconds of one `bwrap true` with a step's mounts."""
    with new_project() as project:
        project.write("runs/.gitignore", "*")
        mounts = f"--dev-bind / / --ro-bind {project.folder} {project.folder} --tmpfs {project.folder}/runs"
        loop = f"for _ in $(seq 100); do bwrap {mounts} --unshare-pid --proc /proc --die-with-parent /bin/true; done"
        return median(project.run(["sh", "-ec", loop]) for _ in range(9)) / 100
