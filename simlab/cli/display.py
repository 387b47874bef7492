"""Tables and progress bars. Every value is shown as plain text."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from simlab.cli.shell import printable

if TYPE_CHECKING:
    from simlab.tuning.trainer import TrainingProgress

EPISODES_SHOWN = 10
NUMBERS_SHOWN = 16


def written(value: object) -> str:
    if isinstance(value, list) and value and isinstance(value[0], list) and len(value) * len(value[0]) > NUMBERS_SHOWN:
        return f"{len(value)} × {len(value[0])} numbers"
    if isinstance(value, list):
        return f"[{', '.join([*map(written, value[:NUMBERS_SHOWN]), *['...'] * (len(value) > NUMBERS_SHOWN)])}]"
    if isinstance(value, dict):
        return ", ".join(f"{written(name)} {written(item)}" for name, item in value.items())
    return f"{value:.4g}" if isinstance(value, float) else "-" if value is None else printable(str(value))


def say(text: str, colour: str | None = None) -> None:
    click.secho(printable(text), fg=colour)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    grid = Table(*(Column(written(name), overflow="fold") for name in header), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        grid.add_row(*map(written, row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 160
    console.line()
    console.print(grid)


def show_summaries(title: str, summaries: dict[str, Any]) -> None:
    table_of([{title: name} | summary_cells(one) for name, one in summaries.items()])


def summary_cells(one: dict[str, Any]) -> dict[str, object]:
    return {
        "successes (95% interval)": _successes(one),
        "mean return": _figure(one.get("mean_return"), one.get("return_interval"), ".4g"),
        "mean time, s": written(one["mean_time"]) + _range(_time_interval(one), ".3g"),
        "mean cost": None if one["successes"] is None else one["mean_cost"],
    }


def show_comparisons(comparisons: dict[str, Any]) -> None:
    table_of([{"paired by seed": f"result minus {name}"} | difference_cells(one) for name, one in comparisons.items()])


def difference_cells(one: dict[str, Any]) -> dict[str, object]:
    cost = None if one["success_difference"] is None else one["cost_difference"]
    return {
        "successes": _figure(one["success_difference"], one["success_interval"], "+.1%"),
        "return": _figure(one.get("return_difference"), one.get("return_interval"), "+.4g"),
        "cost": _figure(cost, one["cost_interval"], "+.3g"),
    }


def table_of(rows: Sequence[Mapping[str, object]]) -> None:
    """Leaves out each column that has no value."""
    if rows:
        header = [name for name in rows[0] if any(row[name] is not None for row in rows)]
        table(header, [[row[name] for name in header] for row in rows])


def _successes(summary: dict[str, Any]) -> str | None:
    if summary["successes"] is None:
        return None
    return f"{summary['successes']}/{summary['episodes']}" + _range(summary["success_interval"], ".1%")


def _time_interval(summary: dict[str, Any]) -> Sequence[float] | None:
    """As in a replay: one that would reach below zero is taken of the mean's logarithm instead."""
    mean, interval = summary["mean_time"], summary["time_interval"]
    return [mean * math.exp(end / mean - 1) for end in interval] if interval and interval[0] <= 0 < mean else interval


def _figure(value: float | None, interval: Sequence[float] | None, style: str) -> str | None:
    return None if value is None else f"{value:{style}}{_range(interval, style)}"


def _range(interval: Sequence[float] | None, style: str) -> str:
    return f" ({interval[0]:{style}} to {interval[1]:{style}})" if interval else ""


def show_verdicts(title: str, verdicts: Sequence[dict[str, Any]]) -> None:
    rows = [
        (
            one["metric"],
            one["value"],
            "at least " * one.get("at_least", False) + written(one["limit"]),
            one["unit"],
            "passed" if one["passed"] else "MISSED",
        )
        for one in verdicts
    ]
    if rows:
        table([title, "value" if any("at_least" in one for one in verdicts) else "worst", "limit", "unit", ""], rows)


def show_evidence(evidence: dict[str, Any]) -> None:
    facts = {" on": evidence["engine"], ", controller": evidence["controller"]}
    say(evidence["task"] + "".join(f"{words} {name}" for words, name in facts.items() if name))
    parameters = evidence["parameters"]
    for name, value in parameters.items() if "weight0" not in parameters else ():  # a network's say little
        say(f"  {name} = {written(value)}")
    judged_by = evidence["judged_by"]
    episodes = sorted(evidence["episodes"], key=lambda episode: episode.get(judged_by) or 0)[:EPISODES_SHOWN]
    metrics = list(episodes[0]["metrics"]) if episodes else []
    columns = {"seed": "seed", "end": "reason", "time, s": "time"} | (
        {"return": "return"} if judged_by == "return" else {}
    )
    rows = [(*map(one.get, columns.values()), *map(one["metrics"].get, metrics)) for one in episodes]
    table([*columns, *metrics], rows)
    if (hidden := len(evidence["episodes"]) - len(episodes)) > 0:
        say(f" and {hidden} more; {'failures' if judged_by == 'success' else 'the lowest returns'} come first")
    show_summaries("", evidence["summary"])
    show_comparisons(evidence["comparisons"])
    show_verdicts("gate", evidence["gates"])
    show_labels(evidence)


def show_labels(report: dict[str, Any]) -> None:
    for label in report["labels"]:
        say(label, "yellow")


def show_errors(title: str, report: dict[str, Any]) -> None:
    """Of a fitted model, beside those of the model before the fit."""
    columns = [report[name] for name in ("training", "held_out", "as_it_came")]
    rows = [(name, *(one.get(name) for one in columns)) for name in columns[0]]
    table([title, "training", "held out", "before the fit"], rows)


def show_files(report: dict[str, Any]) -> None:
    """Leaves out those in subfolders, such as a model's meshes."""
    click.echo()
    for name, path in sorted(report["files"].items(), key=lambda file: file[0].endswith(".html")):
        if "/" not in name:
            say(f"{'Open ' if name.endswith('.html') else 'Wrote'} {path}")


def show_run(report: dict[str, Any]) -> None:
    if runs := report.get("runs"):
        show_summaries("on the training seeds", {f"search seed {run['seed']}": run["summary"] for run in runs})
        click.echo()
    show_evidence(report)
    show_files(report)


@contextmanager
def stage_progress() -> Iterator[Callable[[str, float | None], None]]:
    """A bar on stderr, which appears with the first news of a stage and the share of it that is done, if known."""
    bar: Any = None

    def update(stage: str, share: float | None) -> None:
        nonlocal bar
        if bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            columns = BarColumn(), TextColumn("{task.description}", markup=False)
            bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False)
            bar.add_task("", total=None)
            bar.start()
        bar.update(bar.task_ids[0], total=None if share is None else 1, completed=share, description=printable(stage))

    finished = False
    try:
        yield update
        finished = True
    finally:
        if bar is not None:
            bar.live.transient = not finished  # so that an error is the one message
            bar.update(bar.task_ids[0], total=1, completed=1, visible=finished)
            bar.stop()


@contextmanager
def search_progress() -> Iterator[Callable[["TrainingProgress"], None]]:
    with stage_progress() as update:
        yield lambda now: update(f"Training: {_progress_text(now)}", now.tried / now.budget)


def _progress_text(now: "TrainingProgress") -> str:
    if now.unit == "candidates":
        return f"{now.tried}/{now.budget} candidates, best cost {written(now.best_cost)}"
    latest = "" if math.isnan(now.best_cost) else f", mean return {written(-now.best_cost)}"
    return f"{now.tried:,}/{now.budget:,} {now.unit}{latest}"
