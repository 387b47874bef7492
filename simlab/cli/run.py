"""`simlab run`."""

from functools import partial
from typing import Any

import click

import simlab
from simlab.cli.display import show_run
from simlab.cli.options import ray_option, task_options
from simlab.cli.shell import Reply, command
from simlab.files import new_run_folder


@command("run")
@task_options
@click.option("--seeds", default="200-209", show_default=True, metavar="SEEDS", help="Like 0,1,2 or 0-7.")
@click.option("--policy", metavar="FILE", help="A skill pack or a controller file, in place of --controller.")
@click.option("--traces", metavar="FILE.npz", help="Also write every frame of every episode.")
@ray_option
def run(output: str | None, **arguments: Any) -> Reply:
    """Run episodes, and write their replay."""
    result = simlab.evaluate(output=output or partial(new_run_folder, "run"), **arguments)
    return Reply(result.report(), show_run)
