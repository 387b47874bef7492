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
    """Train, then check the negative controls, the time step and the engines.

    TASK is one that `simlab list` shows, and by default CableEndReach-v0. Other Gymnasium IDs are refused, the four
    benchmarks too. It trains with the task's budget, and writes the files that `simlab train` does. run.json and
    replay.html also get the checks below, and run.json each engine's result and the timings. The pack does not. A
    missed gate or check exits 1.

    \b
      Successes of each negative control                0
      Outcomes that change at half the time step        0
      Outcomes that change on another engine            0
      Shift of the body at half the time step           1% of its length
      Shift of the body on another engine               1 µm; 0.1 mm for the robots and the hand
      Change in a cable's length                        0.001%

    The body is the cable, or else the model's links. It is measured in up to 100 held-out episodes. The time step is
    checked under the skill and under fixed actions, with each config field that ends in _noise at 0. A task of your own
    sets its limit on another engine as `engine_tolerance`.

    \b
    Example:
      simlab qualify CableRoute-v0 --seeds 0-7 --eval-seeds 200-219
    """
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
