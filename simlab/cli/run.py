"""`simlab run`."""

from functools import partial
from typing import Any

import click

import simlab
from simlab.cli.display import show_run
from simlab.cli.options import SEEDS_ARE_WRITTEN, ray_option, task_options
from simlab.cli.shell import Reply, command
from simlab.files import new_run_folder


@command("run")
@task_options
@click.option(
    "--seeds",
    default="200-209",
    show_default=True,
    metavar="SEEDS",
    help=f"One episode for each seed, {SEEDS_ARE_WRITTEN}.",
)
@click.option(
    "--policy",
    metavar="FILE",
    help="A pack or a controller file, in place of --controller. A pack brings its config, which --config and --set "
    "change. A controller file holds none, so give the one that you trained with.",
)
@click.option(
    "--traces",
    metavar="FILE.npz",
    help="Also write every frame of every episode, as arrays. They are held in memory until then.",
)
@ray_option
def run(output: str | None, **arguments: Any) -> Reply:
    """Run episodes, and write their replay.

    TASK is one that `simlab list` shows, or any registered Gymnasium ID. A config file or a policy may name it instead,
    and otherwise it is CableEndReach-v0. With neither --controller nor --policy, the task's baseline runs.

    It writes replay.html and run.json. It exits 0 even if episodes fail, so read `passed` in run.json.

    \b
    Examples:
      simlab run CableEndReach-v0 --set length=0.4
      simlab run --policy out/skill-pack.zip --seeds 1000-1099
    """
    result = simlab.evaluate(output=output or partial(new_run_folder, "run"), **arguments)
    return Reply(result.report(), show_run)
