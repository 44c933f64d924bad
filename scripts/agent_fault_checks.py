"""What must hold when a real agent program meets a slow command, a failing server or a restricted machine."""

import shutil

from agent_bench import Bench, expect, wait_until
from agent_programs import CLAUDE, Program, write
from mock_model.conversation import ANSWER
from mock_model.script import Answer, ExpiredLogin, Refusal, Shell, Stop, Write


def long_command_finishes(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(program, model=1))
    bench.environment["BASH_DEFAULT_TIMEOUT_MS"] = "1000"
    expect_whole_work(bench)


def background_command_finishes(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(program, model=1))
    # These outrank the variables that watchdeck sets.
    settings = '{"env": {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "0", "BASH_DEFAULT_TIMEOUT_MS": "1000"}}'
    write(bench.home / ".claude/settings.json", settings)
    expect_whole_work(bench)
    expect("background" in bench.tool_results(), "the command was moved", bench.tool_results())


def expect_whole_work(bench: Bench) -> None:
    bench.script(Write("first.txt"), Shell("sh -c 'sleep 6; touch second.txt'"))
    bench.work().expect_done()
    landed = bench.git("ls-files").split()
    expect({"first.txt", "second.txt"} <= set(landed), "the whole work lands", landed)


def login_refresh(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program, subscription=True))
    bench.script(ExpiredLogin(), Shell("true"), ExpiredLogin(label="later"))
    bench.ask("Rust or Go?").expect_done()
    expect(len(bench.mock.faults) == 2, "the login expired twice", bench.mock.faults)


def spent_credit_parks(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program, subscription=True))
    if program is CLAUDE:
        error = {"type": "invalid_request_error", "message": "You're out of extra usage. Add more and keep going."}
        bench.script(Refusal(400, error, times=100))
    else:
        headers = {"x-codex-rate-limit-reached-type": "workspace_owner_credits_depleted"}
        bench.script(Refusal(429, {"type": "usage_limit_reached", "plan_type": "team"}, headers, times=100))
    bench.watchdeck("run", "quick", "--prompt", "Rust or Go?", "--detach")
    wait_until(lambda: (now := bench.status())["parked"] or now["state"] != "running", "it parks", bench.status)
    status = bench.status()
    expect(status["state"] == "running" and "worker" in status["parked"], "the run lives on, parked", status)
    bench.watchdeck("stop", status["run"])


def throttle_is_retried(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program, subscription=True), retries=1)
    bench.environment["CLAUDE_CODE_MAX_RETRIES"] = "0"
    bench.script(Refusal(429, {"type": "rate_limit_error", "message": "Busy."}))
    bench.watchdeck("run", "quick", "--prompt", "Rust or Go?", "--detach")
    wait_until(lambda: (now := bench.status())["parked"] or now["state"] != "running", "it ends", bench.status)
    status = bench.status()
    expect(status["state"] == "done" and status["steps"][0]["attempts"] == 2, "the second attempt answers", status)


def refusal_fails_at_once(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), retries=1)
    bench.script(Stop("refusal", times=100))
    run = bench.ask("Rust or Go?")
    expect(run.code == 1 and run.status["steps"][0]["attempts"] == 1, "the first attempt fails the run", run.stderr)


def long_thinking_is_answered(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program))
    bench.script(Stop("max_tokens", while_thinking=True))
    run = bench.ask("Rust or Go?")
    run.expect_done()
    expect(bench.mock.faults and run.read("FINAL-summary.md").strip() == ANSWER, "the answer is kept", run.status)


def reasoning_is_no_artifact(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program))
    bench.script(Answer("<think>\nGo, perhaps.\n</think>\n\nRust."))
    reply = bench.ask("Rust or Go?").read("FINAL-summary.md")
    expect(reply.strip() == "Rust.", "the artifact is the answer alone", reply)


def cached_input_is_priced(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program) | {"price": {"input": 0, "output": 0, "cache_read": 1e6, "cache_write": 1e5}})
    cost = bench.ask("Rust or Go?").status["cost_usd"]
    expect(cost == (41 if program is CLAUDE else 40), "only what was cached costs", cost)


def sandbox_cannot_nest(bench: Bench, program: Program) -> None:
    """As where AppArmor restricts user namespaces: a bubblewrap starts, but none inside it."""
    wrapper = bench.home / "bin/bwrap"
    write(wrapper, f'#!/bin/sh\nexec {shutil.which("bwrap")} --unshare-user --disable-userns "$@"\n')
    wrapper.chmod(0o755)
    bench.environment["PATH"] = f"{wrapper.parent}:{bench.environment['PATH']}"
    agent = bench.agent(program)
    bench.use(agent)
    bench.script(Shell("cat notes.txt"))
    ran = bench.execute(str(bench.binary), "run", "quick", "--prompt", "Read the notes.")
    bypass = "--dangerously-bypass-approvals-and-sandbox"
    expect(ran.returncode == 2 and bypass in ran.stderr, "the launch is refused with the remedy", ran.stderr)
    expect(not bench.mock.conversations, "no model is asked", bench.mock.conversations)

    bench.use(agent | {"command": [*agent["command"], bypass]})
    bench.ask("Read the notes.").expect_done()
    notes = (bench.project / "notes.txt").read_text().strip()
    expect(notes in bench.tool_results(), "with the remedy, its commands work", bench.tool_results())
