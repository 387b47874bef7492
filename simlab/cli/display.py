"""Tables and progress bars. Every value is shown as plain text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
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
    rows = [
        (
            name,
            f"{one['successes']}/{one['episodes']}" + _range(one["success_interval"], ".1%"),
            written(one["mean_time"]) + _range(one["time_interval"], ".3g"),
            one["mean_cost"],
        )
        for name, one in summaries.items()
    ]
    table([title, "successes (95% interval)", "mean time, s", "mean cost"], rows)


def show_comparisons(comparisons: dict[str, Any]) -> None:
    rows = [
        (
            f"result minus {name}",
            f"{one['success_difference']:+.1%}" + _range(one["success_interval"], "+.1%"),
            f"{one['cost_difference']:+.3g}" + _range(one["cost_interval"], "+.3g"),
        )
        for name, one in comparisons.items()
    ]
    if rows:
        table(["paired by seed", "successes", "cost"], rows)


def _range(interval: Sequence[float] | None, style: str) -> str:
    return f" ({interval[0]:{style}} to {interval[1]:{style}})" if interval else ""


def show_verdicts(title: str, verdicts: Sequence[dict[str, Any]]) -> None:
    rows = [(v["metric"], v["value"], v["limit"], v["unit"], "passed" if v["passed"] else "MISSED") for v in verdicts]
    table([title, "worst", "limit", "unit", ""], rows)


def show_evidence(evidence: dict[str, Any]) -> None:
    facts = {" on": evidence["engine"], ", controller": evidence["controller"]}
    say(evidence["task"] + "".join(f"{words} {name}" for words, name in facts.items() if name))
    for name, value in evidence["parameters"].items():
        say(f"  {name} = {written(value)}")
    episodes = sorted(evidence["episodes"], key=lambda episode: episode["success"])[:EPISODES_SHOWN]
    metrics = list(episodes[0]["metrics"]) if episodes else []
    rows = [(one["seed"], one["reason"], one["time"], *map(one["metrics"].get, metrics)) for one in episodes]
    table(["seed", "end", "time, s", *metrics], rows)
    if (hidden := len(evidence["episodes"]) - len(episodes)) > 0:
        say(f" and {hidden} more; failures come first")
    show_summaries("", evidence["summary"])
    show_comparisons(evidence["comparisons"])
    show_verdicts("gate", evidence["gates"])
    for label in evidence["labels"]:
        say(label, "yellow")


def show_files(report: dict[str, Any]) -> None:
    click.echo()
    for name, path in sorted(report["files"].items(), key=lambda file: file[0].endswith(".html")):
        say(f"{'Open ' if name.endswith('.html') else 'Wrote'} {path}")


def show_run(report: dict[str, Any]) -> None:
    show_evidence(report)
    show_files(report)


@contextmanager
def stage_progress() -> Iterator[Callable[[str, float], None]]:
    """A bar on stderr, which appears with the first news of a stage and the share of it that is done."""
    bar: Any = None

    def update(stage: str, share: float) -> None:
        nonlocal bar
        if bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            columns = BarColumn(), TextColumn("{task.description}", markup=False)
            bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False)
            bar.add_task("", total=1)
            bar.start()
        bar.update(bar.task_ids[0], completed=share, description=printable(stage))

    finished = False
    try:
        yield update
        finished = True
    finally:
        if bar is not None:
            bar.live.transient = not finished  # so that an error is the one message
            bar.update(bar.task_ids[0], completed=1, visible=finished)
            bar.stop()


@contextmanager
def search_progress() -> Iterator[Callable[["TrainingProgress"], None]]:
    with stage_progress() as update:
        yield lambda now: update(
            f"Training: {now.tried}/{now.budget} candidates, best cost {written(now.best_cost)}", now.tried / now.budget
        )
