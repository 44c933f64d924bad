"""The operator reaches a real agent program while it works: with a note, and by taking its conversation over."""

import subprocess
from pathlib import Path

from agent_bench import PATIENCE_SECONDS, Bench, expect, other_processes, wait_until
from agent_programs import CLAUDE, Program
from mock_model.conversation import Conversation
from mock_model.script import Shell, Step, Write

ENDLESS = "tail -f /dev/null"
TASK = "Paint the shed."
NOTE = "Paint it green."


def start_endless_worker(bench: Bench, program: Program) -> str:
    """Gives the run's id. The worker goes on only once it has heard NOTE."""

    def script(conversation: Conversation) -> list[Step]:
        if not conversation.has_tools or conversation.schema():
            return []
        # The command that was cut short may or may not have a result.
        return [Write("made.txt")] * 2 if NOTE in conversation.prompt else [Shell(ENDLESS)]

    bench.use(bench.agent(program), bench.agent(program, model=1))
    bench.mock.script = script
    bench.watchdeck("work", TASK, "--detach")
    wait_until(lambda: ENDLESS in other_processes(), "the command runs", other_processes)
    return str(bench.status()["run"])


def expect_one_conversation(bench: Bench) -> None:
    prompts = [one.prompt for one in bench.mock.conversations if one.has_tools and not one.schema()]
    expect(any(TASK in prompt and NOTE in prompt for prompt in prompts), "the task's conversation goes on", prompts)


def note_reaches_running_agent(bench: Bench, program: Program) -> None:
    run = start_endless_worker(bench, program)
    bench.watchdeck("steer", run, NOTE, "--task", "1", "--now")
    done = bench.run("resume")
    done.expect_done()
    expect(done.status["steps"][0]["attempts"] == 1, "the worker is not started afresh", done.status)
    expect_one_conversation(bench)


def task_is_taken_over(bench: Bench, program: Program) -> None:
    """`take` opens the program's own interface. Here its headless form stands in, with the same id and folder."""
    run = start_endless_worker(bench, program)
    folder = Path(bench.watchdeck("task", run, "1", "take").strip())
    expect(ENDLESS not in other_processes(), "the agent's command is gone", other_processes())
    conversation = next(Path(bench.status()["dir"]).glob(".run/steps/**/worker/1/conversation")).read_text()
    arguments = ["-p", "--resume"] if program is CLAUDE else ["exec", "resume"]
    subprocess.run(
        [program.install(), *arguments, conversation, NOTE],
        cwd=folder,
        env=bench.environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=PATIENCE_SECONDS,
    )
    expect_one_conversation(bench)
    (folder / "mine.txt").write_text("By hand.\n")
    bench.watchdeck("task", run, "1", "hand-back")
    bench.run("resume").expect_done()
    expect((bench.project / "mine.txt").exists(), "the operator's work lands", bench.git("log", "--stat"))
