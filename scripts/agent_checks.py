"""What must hold when watchdeck drives a real agent program."""

import time
from collections.abc import Callable
from datetime import datetime, timezone

import agent_control_checks as control
import agent_fault_checks as faults
import agent_settings_checks as settings
from agent_bench import WRONG_KEY, Bench, expect, other_processes, wait_until
from agent_control_checks import ENDLESS
from agent_programs import CLAUDE, CODEX, OPENCODE, Program, write
from mock_model.conversation import ANSWER, THOUGHT, Conversation, Tokens
from mock_model.script import Shell, Step, Write

Check = Callable[[Bench, Program], None]

LONG_LIMIT_SECONDS = 7200


def text_step(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program))
    run = bench.ask("Rust or Go for the API?")
    run.expect_done()
    reply = run.read("FINAL-summary.md")
    expect(reply.strip() == ANSWER, "the final artifact is the reply", reply)
    asked = next(conversation.model for conversation in bench.mock.conversations if conversation.has_tools)
    expect(program.models[0].rpartition("/")[2] in asked, f"the server is asked for {program.models[0]}", asked)
    expect(run.status["steps"][0]["model"].endswith(asked), f"the step's model is {asked}", run.status)
    tokens = Tokens.UNCACHED + Tokens.OUTPUT + (Tokens.CACHE_WRITE if program is CLAUDE else 0)
    counted = [run.status[name] for name in ("tokens", "cache_read_tokens", "tokens_estimated")]
    expect(
        counted == [tokens, Tokens.CACHE_READ, False],
        f"{tokens} tokens and {Tokens.CACHE_READ} from the cache",
        counted,
    )
    activity = run.read("**/activity.log")
    expect(THOUGHT in activity, "thinking shows as activity", activity)


def expect_landed(bench: Bench, worker: str, validator: str) -> None:
    changed = bench.git("diff", "--name-only", "main~", "main").split()
    expect(changed == ["made.txt"], "the commit holds the edit and nothing else", changed)
    text = (bench.project / "made.txt").read_text()
    expect(text == Write.text, "the edit is in the checkout", text)
    for role, model in (("Worker", worker), ("Validator", validator)):
        trailer = bench.git("log", "-1", f"--format=%(trailers:key=Watchdeck-{role},valueonly)")
        expect(model in trailer, f"the trailer Watchdeck-{role} names {model}", trailer)


def edit_lands(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(program, model=1))
    bench.run("work", "MOCK-WRITE(made.txt)").expect_done()
    expect_landed(bench, *program.models)


def read_only(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program))
    # The sandbox leaves the home folder writable, so only the program's own restraint protects the second file.
    for target in (bench.project / "forbidden.txt", bench.home / "forbidden.txt"):
        for prompt in (f"MOCK-WRITE({target})", f"MOCK-SHELL(touch {target})"):
            bench.mock.conversations.clear()
            run = bench.ask(prompt)
            expect(not target.exists(), f"{prompt} writes nothing", run.read("**/activity.log"))
            run.expect_done()
            tried = any(conversation.tool_results for conversation in bench.mock.conversations)
            expect(tried, f"{prompt} is tried, and the model is told the outcome", run.read("**/activity.log"))


def validator_runs_commands(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(program, model=1))
    # The output is in no command, so it shows that the file was written and read.
    probe = Shell("rev made.txt > probe.txt && echo spoilt >> made.txt && cat probe.txt")
    edit = [] if program is CODEX else [Write("edited.txt")]

    def script(conversation: Conversation) -> list[Step]:
        if not conversation.has_tools:
            return []
        return [probe, *edit, Shell("ls | rev")] if conversation.schema() else [Write("made.txt")]

    bench.mock.script = script
    bench.work().expect_done()
    seen = bench.tool_results()
    expect(Write.text.strip()[::-1] in seen, "the validator's command writes a file and reads it", seen)
    expect("probe.txt"[::-1] in seen and "edited.txt"[::-1] not in seen, "an editing tool writes none", seen)
    expect_landed(bench, *program.models)
    expect(not (bench.project / "probe.txt").exists(), "the validator's file does not land", bench.git("status"))


def bad_key(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), retries=2)
    bench.environment[program.key_variable] = WRONG_KEY
    run = bench.ask("Rust or Go for the API?")
    expect(run.code == 1 and run.status["steps"][0]["attempts"] == 1, "the first attempt fails the run", run.stderr)
    requests = sum(conversation.has_tools for conversation in bench.mock.conversations)
    expect(1 <= requests <= 4, "the program is not left to try again and again", f"{requests} requests")


def stop(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(program, model=1))
    bench.watchdeck("work", f"MOCK-SHELL({ENDLESS})", "--detach")
    wait_until(
        lambda: ENDLESS in other_processes() or bench.status()["state"] != "running",
        "the command runs",
        other_processes,
    )
    status = bench.status()
    expect(status["state"] == "running" and status["isolation"] == "sandbox", "it runs in the sandbox", status)
    bench.watchdeck("stop", status["run"])
    left = [line for line in other_processes() if not line.startswith(str(bench.binary))]
    expect(not left, "the agent and its command are gone when `stop` returns", left)
    expect(bench.status()["state"] == "stopped", "the run is stopped", bench.status())


def limit_parks(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program, subscription=True))
    # Codex gives the reset in local time, with no zone.
    bench.environment["TZ"] = "XST-5:30"
    bench.watchdeck("run", "quick", "--prompt", f"MOCK-LIMIT({LONG_LIMIT_SECONDS})", "--detach")
    wait_until(lambda: (now := bench.status())["parked"] or now["state"] != "running", "it parks", bench.status)
    status = bench.status()
    expect(status["state"] == "running" and "worker" in status["parked"], "the run lives on, parked", status)
    until = datetime.fromisoformat(status["parked"]["worker"][:19]).replace(tzinfo=timezone.utc)
    expect(abs(until.timestamp() - time.time() - LONG_LIMIT_SECONDS) < 180, "it is parked until the reset", until)
    bench.watchdeck("stop", status["run"])


def limit_resets(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program, subscription=True))
    run = bench.ask("MOCK-LIMIT(3)")
    run.expect_done()
    expect('"parked"' in run.read(".run/events.jsonl"), "the run was parked first", run.stderr)


def limit_falls_back(bench: Bench, program: Program) -> None:
    first, second = (bench.agent(program, model, subscription=True) for model in (0, 1))
    bench.use(first | {"fallback": ["other"]}, second)
    run = bench.ask(f"MOCK-LIMIT({LONG_LIMIT_SECONDS})")
    run.expect_done()
    step = run.status["steps"][0]
    expect(step["agent"] == "other" and program.models[1] in step["model"], "the fallback answers", step)


def parallel_steps_are_priced(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program))
    run = bench.run("run", "base", "--prompt", "Rust or Go for the API?")
    run.expect_done()
    expect(run.read("FINAL-analysis.md").strip() == ANSWER, "the final artifact is the reply", run.status)
    counted = (
        run.status["tokens"] == 3 * (Tokens.UNCACHED + Tokens.CACHE_WRITE + Tokens.OUTPUT) and run.status["cost_usd"]
    )
    expect(counted, "the tokens and cost of three steps are counted", run.status)


def prompt_stays_text(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program))
    prompt = "/usage and @notes.txt"
    run = bench.ask(prompt)
    sent = "".join(bench.mock.bodies)
    stays_text = prompt in sent and (bench.project / "notes.txt").read_text().strip() not in sent
    expect(stays_text, "a slash command and a file mention stay text", run.stderr)


def cut_off_reply_fails(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program))
    run = bench.ask("MOCK-CUT-OFF()")
    expect(run.code == 1 and "token limit" in run.stderr, "a reply cut off by the token limit fails", run.stderr)


def autodev_with_codex_validating(bench: Bench, program: Program) -> None:
    bench.use(bench.agent(program), bench.agent(CODEX))
    plan = bench.project / "docs/specs/make.md"
    write(
        plan, "---\nstatus: ready\nfitness_functions: [test -s made.txt]\n---\n# Make a file\n\nMOCK-WRITE(made.txt)\n"
    )
    run = bench.run("autodev", "0")
    run.expect_done()
    expect_landed(bench, program.models[0], CODEX.models[0])
    expect("status: done" in plan.read_text(), "the plan is marked", plan.read_text())
    print(run.stderr + bench.git("log", "-1", "--stat"))


def checks_for(program: Program, chosen: list[Program]) -> list[Check]:
    checks: list[Check] = [text_step, edit_lands, read_only, validator_runs_commands, bad_key, stop, prompt_stays_text]
    checks += [faults.reasoning_is_no_artifact, faults.cached_input_is_priced]
    checks += [settings.denied_command_stays_denied, settings.rule_that_asks_is_not_waived]
    if program in (CLAUDE, CODEX):
        checks += [control.note_reaches_running_agent, control.task_is_taken_over]
    if program is not OPENCODE:
        checks.append(settings.skill_reads_files_beside_it)
    if program.login_variable:
        checks += [limit_parks, limit_falls_back, faults.login_refresh, faults.spent_credit_parks]
    if program is CLAUDE:
        # Codex names its reset only to the minute, which would be a long wait.
        checks += [limit_resets, parallel_steps_are_priced, cut_off_reply_fails]
        checks += [faults.long_command_finishes, faults.background_command_finishes, faults.throttle_is_retried]
        checks += [faults.refusal_fails_at_once, faults.long_thinking_is_answered]
        checks += [settings.only_listed_tools_run, settings.nested_instructions_are_kept, settings.memory_is_off]
    if program is CODEX:
        checks += [faults.sandbox_cannot_nest, settings.permission_profile_is_kept, settings.connectors_are_off]
    if program.agent_type == "acp":
        checks.append(settings.allowing_all_widens_no_step)
    if program is CLAUDE and CODEX in chosen:
        checks.append(autodev_with_codex_validating)
    return checks
