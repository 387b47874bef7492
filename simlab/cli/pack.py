"""`simlab pack`."""

from functools import partial
from typing import Any

import click

import simlab
from simlab.cli.display import show_evidence, show_files, stage_progress, table
from simlab.cli.options import config_options, sign_option, threads_option
from simlab.cli.shell import Reply, command
from simlab.files import new_run_folder
from simlab.interruption import cancellable


@command("pack")
@click.argument("policy")
@click.argument("task", required=False)
@click.option("--seeds", metavar="SEEDS", help="All that it was trained on, like 0-7.  [default: unknown]")
@click.option("--eval-seeds", metavar="SEEDS", help="To test it on.  [default: from 200]")
@config_options
@threads_option
@sign_option
def pack(policy: str, task: str | None, config: dict[str, Any], output: str | None, **arguments: Any) -> Reply:
    """Evaluate a controller file or an ONNX graph, and write a skill pack."""
    named, folder = config.pop("task", None), output or partial(new_run_folder, "pack")
    with stage_progress() as progress, cancellable(partial(progress, "Running the episodes", None)):
        result = simlab.pack(policy, task or (named and str(named)), config=config, output=folder, **arguments)
    return Reply(result.report(), _show, result.passed)


def _show(report: dict[str, Any]) -> None:
    show_evidence(report)
    table(["origin", ""], report["origin"].items())
    show_files(report)
