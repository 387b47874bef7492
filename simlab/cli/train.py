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
@click.option(
    "--budget",
    type=int,
    metavar="N",
    help="How many candidates a search tries, up to 1,000,000.  [default: the task's]",
)
@click.option(
    "--steps",
    type=float,
    metavar="N",
    help="How many actions PPO learns from, in all worlds together, like 5e6.  [default: the task's]",
)
@click.option(
    "--ppo", multiple=True, metavar="KEY=VALUE", help="A setting of PPO, such as learning_rate=3e-4. May be repeated."
)
@click.option(
    "--policy",
    metavar="FILE",
    help="A pack or a controller file to start from. The seeds that a pack was trained on stay training seeds.",
)
@click.option(
    "--runs",
    type=int,
    default=1,
    show_default=True,
    metavar="N",
    help="Train with N search seeds, up to 1,000, and freeze the best on the training seeds.",
)
@click.option("--search-seed", type=int, default=0, show_default=True, metavar="N", help="The optimiser's seed.")
@sign_option
@click.option("--resume", is_flag=True, help="Go on with the interrupted training in --output.")
@ray_option
def train(task: str | None, output: str | None, ppo: Sequence[str], **arguments: Any) -> Reply:
    """Train a controller, test it on held-out seeds, and write a skill pack.

    TASK is one that `simlab list` shows, or any registered Gymnasium ID. A config file or a policy may name it instead,
    and otherwise it is CableEndReach-v0. The controller `mlp` is a network, which learns with PPO unless it is given a
    --budget. Other controllers are tuned by a search. `simlab list TASK` shows the task's defaults.

    It writes skill-pack.zip, policy.json, replay.html and run.json. If the held-out episodes miss a gate, it still
    writes them, and exits 1. The gate `failures` asks that every episode succeeds, unless the task has
    `allowed_failures`.

    From the end of its first round until those files are written, it keeps simlab-checkpoint/ in the output folder.
    After Ctrl-C, a crash or a full disk, repeat the command with --output DIR --resume. The pack is then the same as an
    unbroken run's. Only --threads, --ray and --sign may change. Any other change, also to simlab, its libraries or your
    own task's code, exits 2 and leaves the checkpoint as it is.

    \b
    Examples:
      simlab train CableEndReach-v0 --output out
      simlab train simlab/HalfCheetah-v5 --controller mlp --steps 5e6
    """
    folder = output or partial(new_run_folder, "train")
    try:
        with search_progress() as progress:
            result = simlab.train(task, ppo=dict(map(read_setting, ppo)), output=folder, progress=progress, **arguments)
    except (KeyboardInterrupt, BadInput, OSError) as error:
        for note in getattr(error, "__notes__", ()):  # how to resume
            click.echo(printable(note), err=True)
        raise
    return Reply(result.report(), show_run, result.passed)
