"""What must hold in the morning. A check's docstring is printed as what it proved."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timezone

from agent_bench import Failed, expect
from agent_programs import CLAUDE, CODEX
from mock_model.script import Answer, Json, Refusal, Tool
from night_bench import NightBench
from night_model import FIRST_LOGIN, SECOND_LOGIN, Request, has_finished, results_of
from night_operator import BRANCH, Checkout, OperatorsWork
from night_plans import FOREGROUND_SECONDS, LIMIT, LONG_COMMAND, Plan
from night_run import Night


def operators_work(night: Night) -> OperatorsWork:
    if not night.operators_work:
        raise Failed("the night ended before the operator's turn")
    return night.operators_work


def task_states(bench: NightBench, plan: Plan) -> list[Json]:
    facts = [event["fact"] for event in bench.events("told")]
    return [fact for fact in facts if fact["kind"] == "task" and fact["title"] == plan.title]


def worker_events(bench: NightBench, kind: str, plan: Plan) -> list[Json]:
    tasks = {state["key"] for state in task_states(bench, plan)}
    events = [event for event in bench.events(kind) if event["key"].endswith("/worker")]
    return [event for event in events if event["key"].rsplit("/", 2)[0] in tasks]


def expect_one_attempt(bench: NightBench, plan: Plan, starts: int) -> None:
    """The worker was started that often, and all of it counted as the first attempt."""
    keys = [event["key"] for event in worker_events(bench, "started", plan)]
    expect(len(keys) == starts and len(set(keys)) == 1, f"{starts} start(s) of one step for `{plan.name}`", keys)


def last_request(bench: NightBench, role: str, plan: Plan) -> Request:
    requests = bench.model.requests_of(role, plan)
    expect(
        requests and isinstance(requests[-1].response, Answer), f"the {role} of `{plan.name}` answers", log(requests)
    )
    return requests[-1]


def log(requests: list[Request]) -> str:
    return "\n".join(str(request)[:500] for request in requests[-3:]) or "no request"


def refusal(requests: list[Request], status: int) -> int:
    """The place of the first request that got this status."""
    for place, request in enumerate(requests):
        if isinstance(request.response, Refusal) and request.response.status == status:
            return place
    raise Failed(f"expected: a request is refused with {status}\nseen: {log(requests)}")


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp[:19]).replace(tzinfo=timezone.utc).timestamp()


def sandboxed(night: Night) -> None:
    """every runner used the sandbox"""
    levels = {event["isolation"] for event in night.bench.events("opened")}
    expect(levels == {"sandbox"}, "the isolation is `sandbox`", levels)


def worker_used_its_tools(night: Night) -> None:
    """Claude Code made each edit with its own tools, and ran the tests"""
    bench = night.bench
    for plan in bench.plans.to_land:
        conversation = last_request(bench, "worker", plan).conversation
        results = results_of(plan, conversation)
        expect(len(results) >= 2 * len(plan.edits()), f"each edit of `{plan.name}` is made", results)
        for action, result in results:
            # A file that is still to be written cannot be read.
            if not (isinstance(action, Tool) and action.name == "Read"):
                expect(isinstance(result, dict) and not result.get("is_error"), f"{action} succeeds", result)


def validator_read_the_files(night: Night) -> None:
    """Codex's command read each changed file as it landed"""
    bench = night.bench
    for plan in bench.plans.to_land:
        output = str(last_request(bench, "validator", plan).conversation.tool_results)
        for path, text in plan.outcome(bench.source).items():
            line = f"{hashlib.sha256(text.encode()).hexdigest()}  {path}"
            expect(line in output, f"the command prints {line}", output)


def gate_stopped_the_breaking_change(night: Night) -> None:
    """the project's own test stopped the breaking change, in each of its three attempts"""
    bench, plan = night.bench, night.bench.plans.breaking
    states = task_states(bench, plan)
    failed = {state["attempt"]: gate["log"] for state in states for gate in state["gates"] if gate["state"] == "failed"}
    outcomes = [(state["attempt"], state["state"], state["detail"]) for state in states]
    expect(sorted(failed) == [1, 2, 3], "the gate fails three times", outcomes[-4:])
    for name in failed.values():
        output = (bench.run_folder() / name).read_text()
        expect(bench.subject.complaint in output, f"{name} says {bench.subject.complaint}", output[-1000:])
    requests = bench.model.requests_of("validator", plan)
    expect(not requests, "the validator, which would approve, is never asked", log(requests))


def long_command_was_awaited(night: Night) -> None:
    """a command ran for over two minutes, and the worker did the second half after it"""
    bench, plan = night.bench, night.bench.plans.long
    requests = bench.model.requests_of("worker", plan)
    last = last_request(bench, "worker", plan)
    expect(len(last.conversation.tool_results) == len(plan.steps()), "the worker takes every step", log(requests))
    began = next(request.at for request in requests if request.response == LONG_COMMAND)
    result = next(result for action, result in results_of(plan, last.conversation) if action == LONG_COMMAND)
    ended = has_finished(result) or "<status>completed</status>" in last.conversation.prompt
    expect(ended and last.at - began > FOREGROUND_SECONDS, "the command runs to its end", result)
    expect_one_attempt(bench, plan, starts=1)


def login_was_refreshed(night: Night) -> None:
    """a login expired in mid-work, and the same Claude Code went on with the new one"""
    bench, plan = night.bench, night.bench.plans.refresh
    requests = bench.model.requests_of("worker", plan)
    refused, last = requests[refusal(requests, 401)], last_request(bench, "worker", plan)
    renewed = refused.key == FIRST_LOGIN and refused.conversation.tool_results and last.key == SECOND_LOGIN
    expect(renewed, "the old token is refused half-way, and the new one is used", log(requests))
    expect_one_attempt(bench, plan, starts=1)


def limit_was_waited_out(night: Night) -> None:
    """a usage limit parked the worker until its reset, and cost no attempt"""
    bench, plan = night.bench, night.bench.plans.limit
    requests = bench.model.requests_of("worker", plan)
    later = requests[refusal(requests, 429) + 1 :]
    resets_at = bench.model.limits[LIMIT].resets_at
    parked = [seconds(event["until"]) for event in bench.events("parked")]
    expect(len(parked) == 1 and 0 <= parked[0] - resets_at < 120, f"it is parked until {resets_at}", parked)
    expect(later and later[0].at >= resets_at, "the next request comes after the reset", log(later[:1]))
    expect_one_attempt(bench, plan, starts=2)


def killed_work_was_resumed(night: Night) -> None:
    """the resume ran the killed step again, and no finished one"""
    expect_one_attempt(night.bench, night.bench.plans.killed, starts=2)
    expect_one_attempt(night.bench, night.bench.plans.good, starts=1)


def exactly_the_good_changes_landed(night: Night) -> None:
    """main has the five good changes, whole and once each, the operator's commit, and nothing else"""
    bench = night.bench
    commits = bench.git("rev-list", f"{bench.evening}..main").split()
    if night.operators_work:
        expect(night.operators_work.commit_on_main in commits, "the operator's commit is on main", commits)
        commits.remove(night.operators_work.commit_on_main)
    subjects = [bench.git("log", "-1", "--format=%s", commit).strip() for commit in commits]
    titles = [plan.title for plan in bench.plans.to_land]
    expect(sorted(subjects) == sorted(titles), f"the commits are {titles}", subjects)
    for plan in bench.plans.to_land:
        commit = commits[subjects.index(plan.title)]
        changed = bench.git("diff", "--name-only", f"{commit}~", commit).splitlines()
        outcome = plan.outcome(bench.source)
        expect(sorted(changed) == sorted(outcome), f"`{plan.name}` changes {sorted(outcome)}", changed)
        for path, text in outcome.items():
            landed = bench.git("show", f"main:{path}")
            expect(landed == text, f"{path} is as the worker left it", landed[:1000])
        for role, program in (("Worker", CLAUDE), ("Validator", CODEX)):
            trailer = bench.git("log", "-1", f"--format=%(trailers:key=Watchdeck-{role},valueonly)", commit)
            expect(program.models[0] in trailer, f"the trailer Watchdeck-{role} names {program.models[0]}", trailer)


def plan_was_marked(night: Night) -> None:
    """the plan that landed while main was checked out was marked as done"""
    text = night.bench.git("show", f"{operators_work(night).commit_on_main}:{night.bench.plans.good.path}")
    expect("status: done" in text, "the operator's commit holds the mark", text)


def other_branchs_plan_did_not_run(night: Night) -> None:
    """the plan that only the operator's branch has was never started"""
    operators_work(night)
    requests = night.bench.model.requests_of("worker", night.bench.plans.elsewhere)
    expect(not requests, "no worker is given it", log(requests))


def operators_work_is_intact(night: Night) -> None:
    """the operator's branch, index and files (committed, changed, untracked and ignored) are as they were left"""
    left, found = operators_work(night).checkout, Checkout.read(night.bench)
    differing = sorted({path for path, _ in left.files.items() ^ found.files.items()})
    expect(not differing, "no file is changed, added or removed", differing[:20])
    expect(left == found, f"the checkout is {replace(left, files={})}", replace(found, files={}))


def fresh_clones_pass(night: Night) -> None:
    """a fresh clone of main, and one of the operator's branch, is set up and passes its tests"""
    operators_work(night)
    for branch in ("main", BRANCH):
        clone = night.bench.scratch / f"clone-of-{branch}"
        night.bench.git("clone", "--no-local", "--branch", branch, ".", str(clone))
        night.bench.expect_tests_pass(clone)


def run_verifies(night: Night) -> None:
    """`watchdeck verify` passes"""
    night.bench.watchdeck("verify", night.bench.status()["run"])


def nothing_is_left(night: Night) -> None:
    """no process is left, and no key or token is in the run folder"""
    night.bench.expect_clean_end()


CHECKS: tuple[Callable[[Night], None], ...] = (
    sandboxed,
    worker_used_its_tools,
    validator_read_the_files,
    gate_stopped_the_breaking_change,
    killed_work_was_resumed,
    long_command_was_awaited,
    login_was_refreshed,
    limit_was_waited_out,
    exactly_the_good_changes_landed,
    plan_was_marked,
    other_branchs_plan_did_not_run,
    operators_work_is_intact,
    fresh_clones_pass,
    run_verifies,
    nothing_is_left,
)
