"""`simlab make-recording`."""

import shlex
from typing import Any

import click

import simlab
from simlab.cli.display import say, show_files, table
from simlab.cli.shell import Reply, command

UNITS = {"stiffness": "N·m²", "damping": "s", "density": "kg/m"}


@command("make-recording")
@click.option("--output", metavar="FILE.csv", help="Where to write.  [default: synthetic-cable.csv]")
@click.option("--seed", default=0, show_default=True, help="Draws the cable and its motion.")
def make_recording(output: str | None, seed: int) -> Reply:
    """Write a synthetic recording of a cable's markers, to try `calibrate-cable` on."""
    return Reply(simlab.make_recording(output, seed=seed), _show)


def _show(report: dict[str, Any]) -> None:
    say("Synthetic: two grippers wave a simulated cable.", "yellow")
    table(["", "true value", "unit"], [(name, value, UNITS[name]) for name, value in report["truth"].items()])
    show_files(report)
    held = ",".join(map(str, report["held"]))
    settings = "--set", f"mass={report['mass']:g}", "--set", f"held=[{held}]"
    say(f"Next: {shlex.join(['simlab', 'calibrate-cable', report['files']['recording'], *settings])}")
