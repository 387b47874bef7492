"""`simlab train`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import click

import simlab
from simlab.cli.display import search_progress, show_run
from simlab.cli.options import ray_option, read_setting, seed_options, sign_option, task_options
from simlab.cli.shell import Reply, command, printable
from simlab.errors import BadInput
from simlab.files import new_run_folder


@command("train")
@task_options
@seed_options
@click.option("--budget", type=int, help="How many candidates to try.  [default: the task's]")
@click.option("--steps", type=float, help="How many actions an mlp learns from, like 5e6.  [default: the task's]")
@click.option("--ppo", multiple=True, metavar="KEY=VALUE", help="A setting of PPO, such as learning_rate=3e-4.")
@click.option("--policy", metavar="FILE", help="A skill pack or a controller file to start from.")
@click.option("--runs", type=int, default=1, help="Train with so many search seeds, and freeze the best.")
@click.option("--search-seed", type=int, default=0, show_default=True, help="Seeds the optimiser.")
@sign_option
@click.option("--resume", is_flag=True, help="Go on with the interrupted training in --output.")
@ray_option
def train(task: str | None, output: str | None, ppo: Sequence[str], **arguments: Any) -> Reply:
    """Tune or learn, freeze, evaluate on held-out seeds, and write a skill pack."""
    folder = output or partial(new_run_folder, "train")
    try:
        with search_progress() as progress:
            result = simlab.train(task, ppo=dict(map(read_setting, ppo)), output=folder, progress=progress, **arguments)
    except (KeyboardInterrupt, BadInput, OSError) as error:
        for note in getattr(error, "__notes__", ()):  # how to resume
            click.echo(printable(note), err=True)
        raise
    return Reply(result.report(), show_run, result.passed)
