"""`simlab compare` and `simlab sweep`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import click

import simlab
from simlab.cli.display import difference_cells, say, show_files, show_labels, stage_progress, summary_cells, table_of
from simlab.cli.options import SEEDS_ARE_WRITTEN, config_options, ray_option, read_setting, threads_option
from simlab.cli.shell import Reply, command
from simlab.errors import BadInput
from simlab.files import new_run_folder

seeds_option = click.option(
    "--seeds",
    metavar="SEEDS",
    help=f"One episode for each seed, {SEEDS_ARE_WRITTEN}.  "
    "[default: 100 from 10000 on, which no pack was trained or tested on]",
)


@command("compare")
@click.argument("packs", metavar="PACK PACK...", nargs=-1, required=True)
@click.option("--task", metavar="TASK", help="The task to run them in, if they are of different ones.")
@seeds_option
@config_options
@threads_option
@ray_option
def compare(packs: Sequence[str], output: str | None, **rest: Any) -> Reply:
    """Run packs on the same fresh seeds, and give their paired differences.

    From 2 to 32 packs run in the conditions of the first, which --config and --set change. Each later pack is paired
    with the first, seed by seed, with 95% intervals. A PACK is a zip, or the folder that holds it.

    It writes report.html and run.json, and exits 0 whatever the results.

    \b
    Example:
      simlab compare pd/skill-pack.zip pid/skill-pack.zip
    """
    with stage_progress() as progress:
        result = simlab.compare(packs, output=output or partial(new_run_folder, "compare"), progress=progress, **rest)
    return Reply(result.report(), _show_comparison)


@command("sweep")
@click.argument("policy", metavar="PACK")
@click.option(
    "--vary", multiple=True, required=True, metavar="KEY=V1,V2,...", help="An axis of the grid. May be repeated."
)
@seeds_option
@config_options
@threads_option
@ray_option
def sweep(policy: str, vary: Sequence[str], output: str | None, **rest: Any) -> Reply:
    """Run a pack over a grid of conditions, to show where its skill stops working.

    A KEY is a config field, a model parameter, the range of one as ranges.NAME, or one of the skill's own parameters.
    The values are TOML. The grid has up to 400 points, and each is checked before any runs. A point passes if it meets
    the pack's gates.

    It writes report.html and run.json, and exits 0 whatever the results.

    \b
    Example:
      simlab sweep out/skill-pack.zip --vary length=0.4,0.8 --vary delay=0,1,2
    """
    axes, folder = dict(map(_read_axis, vary)), output or partial(new_run_folder, "sweep")
    if len(axes) < len(vary):
        raise BadInput("a key is varied twice; give all of its values in one --vary")
    with stage_progress() as progress:
        result = simlab.sweep(policy, axes, output=folder, progress=progress, **rest)
    return Reply(result.report(), _show_sweep)


def _read_axis(text: str) -> tuple[str, list[object]]:
    key, _, values = (part.strip() for part in text.partition("="))
    if not (key and values):
        raise BadInput(f"--vary takes KEY=V1,V2,..., not {text!r:.80}")
    if isinstance(listed := read_setting(f"{key}=[{values}]")[1], list):
        return key, listed
    return key, [read_setting(f"{key}={value}")[1] for value in values.split(",")]


def _show_comparison(report: dict[str, Any]) -> None:
    first, *others = rows = report["rows"]
    _show_rows(report, [{"pack": row["pack"], "controller": row["controller"]} for row in rows])
    title = f"minus {first['pack']}, paired by seed"
    table_of([{title: row["pack"]} | difference_cells(row["difference"]) for row in others])
    show_labels(report)
    show_files(report)


def _show_sweep(report: dict[str, Any]) -> None:
    rows, limits = report["rows"], {True: "within", False: "outside"}
    _show_rows(report, [row["values"] | {"tested limits": limits[row["within_tested_limits"]]} for row in rows])
    say(f" It passes at {sum(row['passed'] for row in rows)} of {len(rows)} points")
    show_labels(report)
    show_files(report)


def _show_rows(report: dict[str, Any], names: Sequence[dict[str, object]]) -> None:
    from simlab.envs.seeds import format_seeds

    say(f"{report['task']} on seeds {format_seeds(report['seeds'])}")
    table_of(
        [
            name
            | summary_cells(row["summary"])
            | {"mean cost": None, "return of random actions": (row["random_actions"] or {}).get("mean_return")}
            | {"gates": "passed" if row["passed"] else "MISSED", "failures": row["failures"] or None}
            for name, row in zip(names, report["rows"], strict=True)
        ]
    )
