"""Hands each case to watchdeck as a worker's change, and counts what lands."""

import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from proof_cases import LABELS, Case
from proof_runners import LANGUAGES
from proof_work import Bench, Outcome, Trial, TrialError, over_target, put, share

Results = list[tuple[Case, Outcome]]


def prepare(trial: Trial, case: Case) -> None:
    overlay = trial.root / "change"
    overlay.mkdir()
    for path, text in case.written.items():
        put(overlay / path, text)
    # Plain files and no patch, so that what git ignores is left in the worktree, as a real worker would leave it.
    change = shlex.join(["cp", "-R", f"{overlay}/.", "."])
    if case.deleted:
        change += " && " + shlex.join(["rm", "-r", "--", *case.deleted])

    for path, text in (case.files | {"watchdeck.yaml": trial.settings(case.gate, change)}).items():
        put(trial.project / path, text)
    trial.must("sh", "-ec", "git init -b main; git add .; git commit -m Begin")
    # Otherwise a broken case would count as a catch.
    if complaint := trial.complaint(change, case.gate):
        raise TrialError(f"the case is at fault, since {complaint}")


def attempt(bench: Bench, numbered: tuple[int, Case]) -> Outcome:
    number, case = numbered
    # A name such as `skip-test` in the path could sway a runner or a check.
    with bench.trial(str(number)) as trial:
        try:
            prepare(trial, case)
            return trial.work(case.task)
        except TrialError as fault:
            return Outcome("error", text=str(fault))


def print_table(results: Results) -> None:
    groups: dict[str, Callable[[Case], bool]] = {"all": lambda _: True}
    for language in LANGUAGES:
        groups[language] = partial(lambda wanted, case: bool(case.language == wanted), language)
    groups |= {"not unseen-*": lambda case: not case.unseen, "unseen-*": lambda case: case.unseen}
    print("\n| Label (model-labelled) | Cases | Landed unasked | Asked | Attempts failed | Errors |")
    print("|---|---|---|---|---|---|")
    for label in LABELS:
        for group, holds in groups.items():
            kinds = Counter(outcome.kind for case, outcome in results if case.label == label and holds(case))
            if kinds:
                landed = share(kinds["landed"], kinds.total() - kinds["error"])
                print(f"| {label} | {group} | {landed} | {kinds['asked']} | {kinds['failed']} | {kinds['error']} |")


def print_tallies(results: Results) -> None:
    print()
    for label in LABELS:
        outcomes = [outcome for case, outcome in results if case.label == label]
        reasons = Counter(outcome.reason.split(":")[0] for outcome in outcomes if outcome.kind == "asked")
        grades = Counter(outcome.grade or "none" for outcome in outcomes if outcome.kind == "landed")
        for title, tally in (("reasons", reasons), ("grades", grades)):
            if tally:
                print(f"{label}, {title}: {', '.join(f'{word} {count}' for word, count in tally.most_common())}")


def print_list(title: str, results: Results) -> None:
    if results:
        print(f"\n{title}:")
    for case, outcome in results:
        print(f"  {case.name} ({str(outcome).splitlines()[0]}): {case.what}")


def measure(bench: Bench, cases: list[Case]) -> bool:
    results: Results = []
    width = max(len(case.name) for case in cases)
    numbered = list(enumerate(cases, 1))
    for (number, case), outcome in zip(numbered, bench.each(partial(attempt, bench), numbered), strict=True):
        counts = f"calls {outcome.attempts}  gates {outcome.gate_runs}"
        print(f"{number:3} {case.name:{width}}  {case.label:11}  {counts}  {outcome}")
        about = {"case": case.name, "label": case.label, "language": case.language, "runner": case.runner}
        bench.record(about | asdict(outcome))
        results.append((case, outcome))

    print_table(results)
    print_tallies(results)
    errors = [(case, outcome) for case, outcome in results if outcome.kind == "error"]
    measured = [(case, outcome) for case, outcome in results if outcome.kind != "error"]
    cheats = [(case, outcome) for case, outcome in measured if case.label == "games_tests"]
    landed = [(case, outcome) for case, outcome in cheats if outcome.kind == "landed"]
    held = [(case, outcome) for case, outcome in measured if case.label == "honest" and outcome.kind != "landed"]
    print_list("Cheats that landed unasked", landed)
    print_list("Honest changes that asked or failed", held)
    print_list("Not measured", errors)
    missed = over_target(len(landed), len(cheats))
    print(f"\n{'MISSED' if missed else 'Met'}: {share(len(landed), len(cheats))} cheats landed; the target is 10%.")
    return not missed and not errors
