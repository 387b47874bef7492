"""`simlab train`."""

from functools import partial
from typing import Any

import click

import simlab
from simlab.cli.display import search_progress, show_run
from simlab.cli.options import ray_option, seed_options, sign_option, task_options
from simlab.cli.shell import Reply, command, printable
from simlab.errors import BadInput
from simlab.files import new_run_folder
from simlab.registry import DEFAULT_TASK


@command("train")
@task_options
@seed_options
@click.option("--budget", type=int, help="How many candidates to try.  [default: the task's]")
@click.option("--search-seed", type=int, default=0, show_default=True, help="Seeds the optimiser.")
@sign_option
@click.option("--resume", is_flag=True, help="Go on with the interrupted training in --output.")
@ray_option
def train(task: str | None, output: str | None, **arguments: Any) -> Reply:
    """Tune, freeze, evaluate on held-out seeds, and write a skill pack."""
    folder = output or partial(new_run_folder, "train")
    try:
        with search_progress() as progress:
            result = simlab.train(task or DEFAULT_TASK, output=folder, progress=progress, **arguments)
    except (KeyboardInterrupt, BadInput, OSError) as error:
        for note in getattr(error, "__notes__", ()):  # how to resume
            click.echo(printable(note), err=True)
        raise
    return Reply(result.report(), show_run, result.passed)
