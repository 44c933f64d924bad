#!/usr/bin/env python3
"""Checks remote workers against the real Temporal server. --throughput measures them instead.

The agents are scripted, or real programs with a dummy key against the mock model server. The first call installs the
servers with micromamba and the programs with npm. All then runs with only loopback.
"""

import argparse
import collections
import json
import signal
import time
from pathlib import Path

from agent_bench import expect, other_processes, run_checks, wait_until
from agent_programs import CLAUDE, OPENCODE, write
from agent_settings_checks import restrict_touch
from mock_model.script import Shell, Write
from servers import S3, TlsProxy, secured_programs, temporal_program
from toolbox import enter_namespaces, require, settle_in_namespaces, watchdeck
from worker_site import SECRET, SLEEP_SECONDS, Site, new_site

PLANS = 24
GATE = "test -e ready && mkdir -p out && echo '<testsuite><testcase name=\"one\"/></testsuite>' > out/junit.xml"
SLEEPERS = 16


def plans_land_once_through_kills(site: Site) -> None:
    bench = site.bench
    settings = {
        "gates": {"test": {"command": GATE, "junit": "out/junit.xml"}},
        "worktree": {"setup": "echo set up > ready", "copy": [".env"]},
    }
    plans = {
        f".lev/pm/plans/{n}.md": f"---\nstatus: ready\ntitle: Plan {n}\n---\nMake file-{n}.\n" for n in range(PLANS)
    }
    bench.commit({"watchdeck.yaml": json.dumps(settings), ".gitignore": "ready\nout\n.env\n", **plans})
    write(bench.project / ".env", f"PLACE=runner\nAPI_TOKEN={SECRET}\n")
    write(bench.project / ".git/info/exclude", "scratch\n")
    for name in ("north", "east", "west"):
        site.add_worker(name, "--slots", "2")
    doctor = json.loads(bench.watchdeck("doctor", "--json"))["remote"]
    expect([part["problem"] for part in doctor] == [None] * 4, "doctor finds all four parts", doctor)

    def landed() -> list[str]:
        return bench.git("log", "--grep=^Watchdeck-Plan:", "--format=%s", "main").splitlines()

    def is_working(machine: str = "") -> bool:
        return any(job not in site.jobs("end") and machine in job[1] for job in site.jobs("start")[-3:])

    bench.watchdeck("autodev", "--continuous", "--max-workers", "6", "--detach")
    site.until("north is in a job", lambda: len(landed()) >= 3 and is_working("north"))
    site.workers["north"].kill()
    site.workers["north"].start()
    site.until("more have landed", lambda: len(landed()) >= 9 and is_working())
    site.kill_runner()
    time.sleep(3)
    bench.watchdeck("resume", "--detach")
    site.until("more have landed", lambda: len(landed()) >= 15 and is_working())
    site.server.kill()
    time.sleep(5)
    site.server.start()
    site.until_state("done", seconds=300)

    expect(sorted(landed()) == sorted(f"Plan {n}" for n in range(PLANS)), "each plan lands once", landed())
    made = {bench.git("show", f"main:file-{n}") for n in range(PLANS)}
    expect(made == {"PLACE=worker\nset up\n"}, "with the workers' own files and set-up", made)
    expect(not bench.git("ls-files", "scratch"), "what only the runner's git ignores does not land", "scratch")
    ends = collections.Counter(key for key, _ in site.jobs("end"))
    expect(list(ends.values()) == [1] * 2 * PLANS, "no finished job runs twice", ends.most_common(3))
    expect({machine for _, machine in site.jobs("end")} == set(site.workers), "all three work", site.jobs("end"))
    tasks = json.loads(bench.watchdeck("review", "--json"))
    expect(not any(task["findings"] for task in tasks), "every gate's report comes back", tasks[:2])
    stored = b"".join(path.read_bytes() for path in site.server.folder.glob("temporal.db*"))
    expect(
        b"Make file-" in stored and SECRET.encode() not in stored, "the server has prompts, and no secret", len(stored)
    )
    site.expect_tidy()
    print(f"       {PLANS} plans, {len(ends)} agent jobs, {len(site.jobs('start')) - len(ends)} redone after a kill")


def a_job_waits_shows_live_and_stops(site: Site) -> None:
    bench = site.bench
    site.server.kill()
    bench.watchdeck("run", "quick", "--prompt", "HOLD", "--detach")
    site.until("it tells of the server", lambda: "could not be reached" in str(bench.status()["notices"]))
    site.server.start()
    site.until("it tells that no worker polls", lambda: "No worker polled" in str(bench.status()["notices"]))
    site.add_worker("north")
    folder = Path(bench.status()["dir"])
    site.until(
        "its activity shows", lambda: any("on north" in log.read_text() for log in folder.glob("**/activity.log"))
    )
    expect(bench.status()["steps"][0]["host"] == "north", "the host shows", bench.status()["steps"])
    bench.watchdeck("stop", folder.name)
    expect(bench.status()["tokens"] > 0, "what it had used is counted", bench.status())
    wait_until(
        lambda: not any("shared/agent" in line for line in other_processes()), "the agent ends", other_processes, 10
    )
    site.expect_tidy()


def a_stop_ends_the_job_of_a_killed_runner(site: Site) -> None:
    bench = site.bench
    site.add_worker("north")
    bench.watchdeck("run", "quick", "--prompt", "HOLD", "--detach")
    site.until("north has it", lambda: site.jobs("start"))
    site.kill_runner()
    site.server.kill()
    stop = bench.execute(str(bench.binary), "stop", bench.status()["run"])
    expect(stop.returncode != 0 and "1 remote job may go on" in stop.stderr, "it tells of the outage", stop)
    site.server.start()
    bench.watchdeck("stop", bench.status()["run"])
    site.until("the agent ends", lambda: not any("shared/agent" in line for line in other_processes()), 60)

    bench.watchdeck("resume", "--detach")
    site.until("north has it again", lambda: len(site.jobs("start")) == 2)
    site.kill_runner()
    write(site.shared / "go", "")
    site.until("it is done", lambda: ": done" in site.workers["north"].log())
    bench.watchdeck("stop", bench.status()["run"])
    bench.watchdeck("resume", "--headless")
    expect(len(site.jobs("start")) == 2, "a job that had finished is collected", site.jobs("start"))
    site.expect_tidy()


def a_late_result_is_ignored(site: Site) -> None:
    bench, north = site.bench, site.add_worker("north")
    bench.watchdeck("run", "quick", "--prompt", "HOLD", "--detach")
    site.until("north has it", lambda: site.jobs("start"))
    north.process.send_signal(signal.SIGSTOP)
    site.add_worker("east")
    site.until("east has it", lambda: len(site.jobs("start")) == 2)
    site.kill_runner()
    write(site.shared / "go", "")
    site.until("both agents end", lambda: len(site.jobs("end")) == 2)
    north.process.send_signal(signal.SIGCONT)
    site.until("both workers report", lambda: all(worker.log().count("\n") >= 3 for worker in site.workers.values()))
    result = Path(json.loads(bench.watchdeck("resume", "--json"))["result"]["final"]).read_text()
    expect(result == "released on east\n" and len(site.jobs("start")) == 2, "east's result is collected", result)


def large_output_goes_through_the_store(site: Site) -> None:
    site.add_worker("north")
    write(site.bench.project / "long.txt", "FLOOD\n" + "a long input\n" * 200_000)
    result = Path(json.loads(site.bench.watchdeck("run", "quick", "--input", "long.txt", "--json"))["result"]["final"])
    expect(result.stat().st_size == 3_000_000, "all of it arrives", result.stat().st_size)
    site.expect_tidy()


def a_result_that_cannot_be_fetched_is_not_made_again(site: Site) -> None:
    bench, remote = site.bench, site.shared / "shop.git"
    site.add_worker("north")
    bench.watchdeck("work", "HOLD", "--detach")
    site.until("north has it", lambda: site.jobs("start"))
    site.kill_runner()
    write(site.shared / "go", "")
    site.until("it is done", lambda: ": done" in site.workers["north"].log())
    away = remote.rename(site.shared / "away")
    expect(bench.execute(str(bench.binary), "resume").returncode == 1, "the run fails", bench.status())
    away.rename(remote)
    bench.watchdeck("resume", "--headless")
    expect(len(site.jobs("start")) == 2, "one worker and one validator", site.jobs("start"))


def a_worker_refuses_another_protocol(site: Site) -> None:
    north = site.add_worker("north")
    job = ["--activity-id", "later", "--type", "watchdeck-job", "--task-queue", "watchdeck"]
    envelope = json.dumps({"protocol": 99, "store": None, "assignment": {"text": "{}"}})
    start = [str(temporal_program()), "activity", "start", *job, "--start-to-close-timeout", "1m", "--input", envelope]
    site.server.output(*start)
    wait_until(lambda: "its version is incompatible" in north.log(), "it says why", north.log, seconds=20)


def a_time_limit_and_a_stall_end_the_agent(site: Site) -> None:
    site.add_worker("north")
    for setting, words in (({"step_timeout": "2s"}, "step_timeout"), ({"stale_minutes": 0.1}, "the agent stalled")):
        site.configure(retries=0, **setting)
        run = site.bench.run("run", "quick", "--prompt", "SLEEP FOR EVER")
        expect(run.code == 1 and words in run.status["message"], f"the run fails with `{words}`", run.status)
        site.until("the agent ends", lambda: not any("shared/agent" in line for line in other_processes()), 10)


def a_budget_stops_a_real_agent_within_its_step(site: Site) -> None:
    site.use(CLAUDE)
    site.add_worker("north")
    site.bench.script(Shell("sleep 600"))
    run = site.bench.run("work", "Do as the mock says.", "--budget", "10")
    expect(run.status["reason"] == "budget_exhausted" and run.status["tokens"] > 10, "it stops", run.status)
    site.until("the agent ends", lambda: "sleep 600" not in str(other_processes()), 10)


def a_usage_limit_parks_a_real_agent_until_its_reset(site: Site) -> None:
    bench = site.bench
    site.use(CLAUDE)
    site.add_worker("north")
    bench.watchdeck("run", "quick", "--prompt", "MOCK-LIMIT(15)", "--detach")
    site.until("it is parked", lambda: "w" in bench.status()["parked"], 30)
    site.until_state("done")


def a_request_for_more_access_is_denied_and_told(site: Site) -> None:
    bench = site.bench
    site.use(OPENCODE)
    restrict_touch(bench, OPENCODE, "ask")
    site.add_worker("north")
    bench.script(Write("made.txt"), Shell("touch unasked.txt"))
    run = bench.work()
    expect("unasked.txt" not in bench.git("ls-files"), "the command does not run", bench.git("ls-files"))
    expect("was denied" in str(run.status["notices"]), "the run says so", run.status)


def tls_a_key_and_s3_serve(site: Site) -> None:
    bench = site.bench
    proxy, store = TlsProxy(site.shared.with_name("proxy")), S3(site.shared.with_name("s3"))
    site.others += [proxy, store]
    variables = {"SSL_CERT_FILE": str(proxy.authority), "QUEUE_LOGIN": proxy.KEY, **store.VARIABLES}
    site.remote["temporal"] = {"address": proxy.ADDRESS, "tls": True, "api_key_env": "QUEUE_LOGIN"}
    site.remote["store"] = f"s3://{store.BUCKET}/watchdeck"
    site.configure()
    bench.environment |= variables
    site.add_worker("north", "--tls", "--api-key-env", "QUEUE_LOGIN", variables=variables)

    flood = Path(bench.ask("FLOOD").status["result"]["final"])
    expect(flood.stat().st_size == 3_000_000, "all of a large reply arrives", flood.stat().st_size)
    expect(not store.files(), "the bucket is empty again", store.files())
    names = bench.ask("VARIABLES").read("*.md").split()
    expect("MACHINE" in names and "QUEUE_LOGIN" not in names, "the agent does not get the server's key", names)

    for name, part in (("QUEUE_LOGIN", "server"), ("AWS_SECRET_ACCESS_KEY", "store")):
        bench.environment |= variables | {name: "wrong"}
        found = json.loads(bench.execute(str(bench.binary), "doctor", "--json").stdout)["remote"]
        faulty = [checked["part"] for checked in found if checked["problem"]]
        expect(faulty == [part], f"doctor blames the {part} for a wrong {name}", found)


def throughput(site: Site) -> None:
    bench, seconds = site.bench, {}
    steps = [{"prompt": "SLEEP"}] * SLEEPERS
    bench.commit({"wide.yaml": json.dumps({"workflow": "wide", "turns": [{"parallel": True, "agents": steps}]})})
    for count in (1, 4):
        for number in range(len(site.workers), count):
            site.add_worker(f"worker-{number}")
        began = time.monotonic()
        bench.watchdeck("run", "wide.yaml", "--prompt", "x", "--headless")
        seconds[count] = time.monotonic() - began
        overhead = seconds[count] * count / SLEEPERS - SLEEP_SECONDS
        print(f"       {SLEEPERS} jobs on {count}: {seconds[count]:.1f} s, {overhead * 1000:.0f} ms of overhead each")
    print(f"       four workers give {seconds[1] / seconds[4]:.2f} times the throughput of one")
    expect(seconds[1] / seconds[4] >= 3.5, "at least 3.5 times", seconds)


CHECKS = [
    a_job_waits_shows_live_and_stops,
    a_stop_ends_the_job_of_a_killed_runner,
    large_output_goes_through_the_store,
    a_worker_refuses_another_protocol,
    a_late_result_is_ignored,
    a_result_that_cannot_be_fetched_is_not_made_again,
    a_time_limit_and_a_stall_end_the_agent,
    a_budget_stops_a_real_agent_within_its_step,
    a_usage_limit_parks_a_real_agent_until_its_reset,
    a_request_for_more_access_is_denied_and_told,
    tls_a_key_and_s3_serve,
    plans_land_once_through_kills,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", metavar="TEXT", help="run the checks with this in their name")
    parser.add_argument("--throughput", action="store_true", help="compare one worker with four")
    parser.add_argument("--isolated", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        require("git", "bwrap", "npm", "openssl")
        for install in (temporal_program, secured_programs, CLAUDE.install, OPENCODE.install):
            install()
        enter_namespaces("--isolated", str(watchdeck("debug", "temporal")))
    settle_in_namespaces()
    run_checks([throughput] if arguments.throughput else CHECKS, arguments.only, new_site, arguments.isolated)


if __name__ == "__main__":
    main()
