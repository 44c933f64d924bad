"""Makes each measurement, and prints it as a row of a Markdown table beside its target."""

from collections.abc import Callable, Sequence

import comparison
import growth
import scale
from comparison import FLOOD_BYTES, Flood
from contenders import Contender, SandboxedWatchdeck, Watchdeck
from screen import PATIENCE

Figure = float | None
Unit = Callable[[float], str]
GROWTH = 1.3
SOAK_MEBIBYTES = 10
TIMELINE_MEBIBYTES = 60e6 / 2**20


def milliseconds(seconds: float) -> str:
    amount = seconds * 1000
    return f"{amount:,.0f} ms" if amount >= 10 else f"{amount:#.2g} ms"


def mebibytes(amount: float) -> str:
    return f"{amount:,.0f} MiB" if amount >= 100 else f"{amount:.1f} MiB"


def megabytes(amount: float) -> str:
    return f"{amount / 1e6:,.0f} MB" if amount >= 1e7 else f"{amount / 1e6:.1f} MB"


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


class Report:
    def __init__(self, watchdeck: Watchdeck, peers: list[Contender]) -> None:
        self.watchdeck, self.all = watchdeck, [watchdeck, *peers]
        self.misses = 0
        self.idle_key: Figure = None

    def verdict(self, figure: str, target: str, is_met: bool) -> list[str]:
        self.misses += not is_met
        return [figure if is_met else f"{figure}, **missed**", target]

    def ratio(self, ratio: float, most: float, of: str = "") -> list[str]:
        return self.verdict(f"{ratio:#.2g}×{of}", f"≤ {most}×", ratio <= most)

    def cells(self, figures: Sequence[Figure], unit: Unit) -> list[str]:
        padded = [*figures, *[None] * (len(self.all) - len(figures))]
        return ["" if figure is None else unit(figure) for figure in padded]

    def against(self, own: Figure, rivals: Sequence[Figure], most: float, of: str = "") -> list[str]:
        best = min((figure for figure in rivals if figure is not None), default=None)
        return ["", f"≤ {most}×"] if own is None or best is None else self.ratio(own / best, most, of)

    def compare(self, measure: str, figures: Sequence[Figure], unit: Unit, most: float) -> None:
        row(measure, *self.cells(figures, unit), *self.against(figures[0], figures[1:], most))

    def with_console(self, figures: Sequence[Figure]) -> list[Figure]:
        return [figure if one.console else None for one, figure in zip(self.all, figures, strict=True)]

    def peers_heading(self) -> None:
        heading("Measure", *(one.name for one in self.all), "To the best peer", "Target")

    def frame(self) -> None:
        launches = [comparison.first_frame(one) for one in self.all]
        opening = comparison.frame_among_past_runs(self.watchdeck, "-C", ".")
        measure = f"First frame, of which tmux takes {milliseconds(comparison.tmux_alone())}"
        self.compare(measure, [opening, *launches[1:]], milliseconds, 0.7)
        self.compare("The same when it also starts a run", launches, milliseconds, 0.7)

    def idle(self) -> None:
        idle = [None if one.name == "make" else comparison.idle(one) for one in self.all]
        cpu = self.with_console([one.cpu_seconds if one else None for one in idle])
        self.compare("CPU in 30 s, agent silent", cpu, milliseconds, 0.05)
        self.compare("Memory then", [one.mebibytes if one else None for one in idle], mebibytes, 0.8)
        keys = [one.key_seconds if one else None for one in idle]
        self.idle_key = keys[0]
        row("Key to screen then", *self.cells(keys, milliseconds), "", "")
        wake_ups = comparison.wake_ups_at_rest(self.watchdeck)
        row(
            "Wake-ups in 30 s, waiting for an answer",
            *self.cells([wake_ups], str),
            *self.verdict("", "0", wake_ups == 0),
        )

    def steps(self) -> None:
        overheads = [comparison.step_overhead(one) for one in self.all]
        # make is the floor: it keeps no record of a step.
        rivals = [figure for one, figure in zip(self.all[1:], overheads[1:], strict=True) if one.name != "make"]
        verdict = self.against(overheads[0], rivals, 1, ", make aside")
        row("Overhead per step", *self.cells(overheads, milliseconds), *verdict)
        sandboxed = comparison.step_overhead(SandboxedWatchdeck(self.watchdeck.program))
        bare = scale.bare_sandbox()
        verdict = self.ratio(sandboxed / bare, 1.5, f" bare bubblewrap's {milliseconds(bare)}")
        row("The same in the sandbox", *self.cells([sandboxed], milliseconds), *verdict)

    def flood(self) -> None:
        floods = [None if one.name == "make" else comparison.flood(one) for one in self.all]
        cpu = self.with_console([one.cpu_seconds if one else None for one in floods])
        cells = [
            cell and cell + shortfall(one) for cell, one in zip(self.cells(cpu, milliseconds), floods, strict=True)
        ]
        row("100 MB from the agent: CPU", *cells, *self.against(cpu[0], cpu[1:], 0.1))
        self.compare("Peak memory then", [one.peak_mebibytes if one else None for one in floods], mebibytes, 0.25)
        keys = [comparison.key_in_flood(one) for one in self.all]
        own, idle = keys[0], self.idle_key or comparison.idle(self.watchdeck).key_seconds
        assert own and idle
        row("Key to screen then", *self.cells(keys, milliseconds), *self.ratio(own / idle, 2, " its own at idle"))

    def growth(self) -> None:
        heading("Time for each", f"Of {growth.FEW:,}", f"Of {growth.MANY:,}", "Growth", "Target")
        measures = {
            "Step of a chain, with its agent": growth.step_time,
            "Step of one parallel turn": growth.parallel_step_time,
            "Item of a `for_each`": growth.item_time,
            "Plan in `autodev status`": growth.plan_time,
            "Run in `list`": growth.run_time,
        }
        of_many = {}
        for measure, time_for_each in measures.items():
            few, many = (time_for_each(self.watchdeck, count) for count in (growth.FEW, growth.MANY))
            row(measure, milliseconds(few), milliseconds(many), *self.ratio(many / few, GROWTH))
            of_many[time_for_each] = many
        to_turn = of_many[growth.item_time] / of_many[growth.parallel_step_time]
        row("That item, to a step of the parallel turn", "", "", *self.ratio(to_turn, GROWTH))

    def long_runs(self) -> None:
        heading("Work", "Measure", "Less", "More", "Growth", "Target")

        def grown(work: str, measure: str, unit: Unit, less: float, more: float, most: float) -> None:
            row(work, measure, unit(less), unit(more), *self.ratio(more / less, most))

        disk, cpu, prompts = zip(*(scale.river(self.watchdeck, legs) for legs in (200, 2000)), strict=True)
        grown("River, 200 → 2,000 legs", "Disk", megabytes, disk[0], disk[1], 12)
        grown(
            "", "The runner's CPU, to the prompts' growth", milliseconds, cpu[0], cpu[1], round(prompts[1] / prompts[0])
        )
        less, more = (scale.goal_disk(self.watchdeck, rounds) for rounds in (1, 10))
        grown("Goal, 1 → 10 rounds", "Disk", megabytes, less, more, 12)
        short, long = (scale.table(self.watchdeck, rows) for rows in (30, 300))
        grown(
            "Task table, 30 → 300 rows", "Bytes written to disk", megabytes, short.bytes_to_disk, long.bytes_to_disk, 12
        )
        grown("", "Bytes written anywhere", megabytes, short.bytes_written, long.bytes_written, 12)

    def large_graphs(self) -> None:
        heading("Console", "Figure", "Result", "Target")
        few, many = (scale.console_cpu(self.watchdeck, steps) for steps in (1000, 4000))
        figure = f"{milliseconds(few)} → {milliseconds(many)}"
        row("CPU while a graph runs, 1,000 → 4,000 steps", figure, *self.ratio(many / few, 5))
        opened, peak = scale.timeline_mebibytes(self.watchdeck, 10_000)
        verdict = self.verdict(megabytes(peak * 2**20), "≤ 60 MB", peak <= TIMELINE_MEBIBYTES)
        row("Peak memory in the timeline of 10,000 steps", f"{megabytes(opened * 2**20)} before it", *verdict)
        shown, moved = scale.review_keys(self.watchdeck, 10_000)
        row(
            "Key to screen in the review of a 10,000-line diff",
            f"{milliseconds(shown)} to open",
            milliseconds(moved),
            "",
        )

    def repositories(self) -> None:
        heading("Task", "watchdeck", "Beside", "Ratio", "Target")
        git, first, later = scale.large_repository(self.watchdeck)
        plain = f"plain git: {milliseconds(git)}"
        row(f"The first in {scale.FILES:,} files: CPU", milliseconds(first), plain, *self.ratio(first / git, 1.3))
        row("Each later one", milliseconds(later), plain, *self.ratio(later / git, 0.3))
        for name, language in (("Rust", "rust"), ("Node", "javascript")):
            cold, warm = scale.second_task(self.watchdeck, language)
            figures = milliseconds(warm), f"from nothing: {milliseconds(cold)}"
            row(f"The second in a {name} project: set-up and gate", *figures, *self.ratio(warm / cold, 0.7))

    def soak(self, ticks: int, lands: bool) -> None:
        kind = "land a commit" if lands else "write a document"
        heading(f"Ticks that each {kind}", "1", f"{ticks // 10:,}", f"{ticks:,}", "Growth", "Target")
        checkups = growth.soak(self.watchdeck, ticks, lands)
        _, few, many = (checkup.seconds_a_tick for checkup in checkups)
        row("Time for each tick", "", milliseconds(few), milliseconds(many), *self.ratio(many / few, GROWTH))
        runner = [checkup.runner.data_mebibytes for checkup in checkups]
        grown = runner[-1] - runner[0]
        verdict = self.verdict(mebibytes(grown), f"< {SOAK_MEBIBYTES} MiB", grown < SOAK_MEBIBYTES)
        row("The runner's memory, without its code", *map(mebibytes, runner), *verdict)
        for measure, counts in {
            "Its open files": [checkup.runner.open_files for checkup in checkups],
            "Its child processes": [checkup.children for checkup in checkups],
        }.items():
            row(measure, *map(str, counts), *self.verdict(str(counts[-1] - counts[0]), "0", counts[-1] <= counts[0]))
        console = [checkup.console.data_mebibytes for checkup in checkups]
        row("The console's memory, without its code", *map(mebibytes, console), mebibytes(console[-1] - console[0]), "")


def shortfall(flood: Flood | None) -> str:
    if flood is None or flood.bytes_taken == FLOOD_BYTES:
        return ""
    return f", for {flood.bytes_taken / 1e6:.0f} MB in {PATIENCE} s"
