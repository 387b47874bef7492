"""`simlab qualify`."""

from typing import Any

import simlab
from simlab.cli.display import search_progress, show_evidence, show_files, show_summaries, show_verdicts, table
from simlab.cli.options import seed_options, task_options
from simlab.cli.shell import Reply, command
from simlab.registry import DEFAULT_TASK


@command("qualify")
@task_options
@seed_options
def qualify(task: str | None, **arguments: Any) -> Reply:
    """Train, then report on the controls, the numerics, the engines and the timings."""
    with search_progress() as progress:
        result = simlab.qualify(task or DEFAULT_TASK, progress=progress, **arguments)
    if result.folder is None:
        result.save()
    return Reply(result.report(), _show, result.passed)


def _show(report: dict[str, Any]) -> None:
    show_evidence(report)
    show_summaries("engine", report["engines"])
    show_verdicts("check", report["checks"])
    table(["stage", "seconds", "scope"], [list(timing.values()) for timing in report["timings"]])
    show_files(report)
