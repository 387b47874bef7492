"""`simlab pack`."""

from functools import partial
from typing import Any

import click

import simlab
from simlab.cli.display import show_evidence, show_files, stage_progress, table
from simlab.cli.options import SEEDS_ARE_WRITTEN, config_options, sign_option, threads_option
from simlab.cli.shell import Reply, command
from simlab.files import new_run_folder
from simlab.interruption import cancellable


@command("pack")
@click.argument("policy")
@click.argument("task", required=False)
@click.option(
    "--seeds", metavar="SEEDS", help=f"All the seeds that it was trained on, {SEEDS_ARE_WRITTEN}.  [default: unknown]"
)
@click.option("--eval-seeds", metavar="SEEDS", help="The seeds to test it on.  [default: the task's number, from 200]")
@config_options
@threads_option
@sign_option
def pack(output: str | None, **arguments: Any) -> Reply:
    """Test a policy that was trained elsewhere, and write a skill pack.

    POLICY is a controller file or an ONNX graph of up to 48 MiB. The graph gets raw observations, so put any
    normalisation in it. TASK is one that `simlab list` shows, or any registered Gymnasium ID. A controller file or a
    config file may name it instead.

    It writes skill-pack.zip, policy.json, replay.html and run.json. If the episodes miss a gate, it still writes them,
    and exits 1.

    \b
    Example:
      simlab pack policy.onnx Pendulum-v1 --seeds 0-7
    """
    with stage_progress() as progress, cancellable(partial(progress, "Running the episodes", None)):
        result = simlab.pack(output=output or partial(new_run_folder, "pack"), **arguments)
    return Reply(result.report(), _show, result.passed)


def _show(report: dict[str, Any]) -> None:
    show_evidence(report)
    table(["origin", ""], report["origin"].items())
    show_files(report)
