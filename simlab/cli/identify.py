"""`simlab identify`."""

from typing import Any

import click

import simlab
from simlab.cli.display import say, show_errors, show_files, show_labels, show_verdicts, stage_progress, written
from simlab.cli.options import TEST, ManyTests, config_options, sign_option
from simlab.cli.shell import Reply, command
from simlab.errors import BadInput


@command("identify", ManyTests)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("--model", required=True, metavar="panda|FILE", help="The arm, as MJCF or URDF.")
@click.option(TEST, multiple=True, metavar="LOG...", help="Logs to hold out.  [default: poses of the training logs]")
@click.option("--cutoff", type=float, metavar="HZ", help="The low-pass filter's cutoff; 0 turns it off.  [default: 4]")
@click.option("--gravity", metavar="X,Y,Z|fit", help="In m/s² and the model's axes, or fitted.  [default: the model's]")
@click.option("--torques-lack-gravity", is_flag=True, help="A controller took gravity off the logged torques.")
@click.option("--placeholder-masses", is_flag=True, help="Ignore the model's masses and torque limits.")
@sign_option
@config_options
def identify(cutoff: float | None, gravity: str | None, config: dict[str, Any], **arguments: Any) -> Reply:
    """Fit an arm's dynamics to its logs, and test the fit on motion that it never saw.

    A LOG is a ROS bag, a table such as CSV, a file of arrays such as NPZ, or a TOML description of one. It needs a
    clock, and each joint's position and torque. `simlab list ArmIdentification-v0` explains the config fields.

    It writes report.html, parameters.json, model.xml, model.urdf, skill-pack.zip and run.json. If the fit misses a
    gate, it still writes them, and exits 1.

    \b
    Example:
      simlab identify run1.csv run2.csv --model arm.urdf --test run3.csv
    """
    config |= {flag: True for flag in ("torques_lack_gravity", "placeholder_masses") if arguments.pop(flag)}
    config |= {} if cutoff is None else {"cutoff": cutoff}
    config |= {} if gravity is None else {"gravity": _gravity(gravity)}
    with stage_progress() as progress:
        result = simlab.identify(config=config, progress=progress, **arguments)
    if result.folder is None:
        result.save()
    return Reply(result.report(), _show, result.passed)


def _gravity(text: str) -> str | list[float]:
    if text == "fit":
        return text
    try:
        x, y, z = map(float, text.strip("[]() ").replace(",", " ").split())
    except ValueError:
        raise BadInput(f"--gravity takes three numbers, such as 0,0,9.81, or fit, not {text!r:.60}") from None
    return [x, y, z]


def _show(report: dict[str, Any]) -> None:
    say(f"Identified {len(report['joints'])} joints: {', '.join(report['joints'])}")
    show_errors("", report)
    show_verdicts("gate", report["gates"])
    click.echo()
    if report["placements"]:
        each = ", ".join(map(written, report["placements"]))
        say(f"Held out pools all splits (torque_rmse {each}). The exported model is fitted to all the data.")
    if report["config"]["gravity"] == "fit":
        say(f"The fitted gravity is {', '.join(f'{part:.3f}' for part in report['gravity'])} m/s²")
    say(f"The data determine {report['rank']} combinations of the {report['coefficients']} coefficients")
    if report["still_joints"]:
        say(f"These joints never moved: {', '.join(report['still_joints'])}", "yellow")
    show_labels(report)
    if unexplained := ", ".join(report["unexplained_joints"]):
        say(f"The motion does not explain the torque of {unexplained}. Check that each is that joint's own.", "red")
    if not report["passed"]:
        say("The fit missed a gate. Do not trust the models; check the log's columns, units and clock.", "red")
    show_files(report)
