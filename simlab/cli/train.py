"""`simlab train`."""

from typing import Any

import click

import simlab
from simlab.cli.display import search_progress, show_run
from simlab.cli.options import seed_options, task_options
from simlab.cli.shell import Reply, command
from simlab.registry import DEFAULT_TASK


@command("train")
@task_options
@seed_options
@click.option("--budget", type=int, help="How many candidates to try.  [default: the task's]")
@click.option("--search-seed", type=int, default=0, show_default=True, help="Seeds the optimiser.")
@click.option("--sign", metavar="KEY", help="Sign the pack with this private key.")
def train(task: str | None, **arguments: Any) -> Reply:
    """Tune, freeze, evaluate on held-out seeds, and write a skill pack."""
    with search_progress() as progress:
        result = simlab.train(task or DEFAULT_TASK, progress=progress, **arguments)
    if result.folder is None:
        result.save()
    return Reply(result.report(), show_run, result.passed)
