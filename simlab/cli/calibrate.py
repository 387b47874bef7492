"""`simlab calibrate` and `simlab calibrate-cable`."""

from collections.abc import Sequence
from typing import Any

import click

import simlab
from simlab.cli.display import say, show_errors, show_files, show_labels, stage_progress, table, written
from simlab.cli.options import TEST, ManyTests, config_options, sign_option, threads_option
from simlab.cli.shell import Reply, command

MARKS = {"determined": "", "rough": " ~", "undetermined": " ?"}
IN_THE_REPORT = ("kinks", "local_stiffness", "mass_shift")
"""Parameters with too many values for a terminal."""


@command("calibrate", ManyTests)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("--model", required=True, metavar="panda|FILE", help="The robot, as MJCF or URDF.")
@click.option(
    TEST, multiple=True, metavar="LOG...", help="Logs to hold out.  [default: the last fifth of the episodes]"
)
@click.option(
    "--fit",
    multiple=True,
    metavar="NAME",
    help="A further parameter to fit: payload, body_mass.BODY, body_ipos.BODY, body_gravcomp.BODY or "
    "jnt_stiffness.JOINT. May be repeated.",
)
@sign_option
@config_options
@threads_option
def calibrate(fit: Sequence[str], config: dict[str, Any], **arguments: Any) -> Reply:
    """Fit a robot's servos to commanded and measured positions.

    A LOG is a joint log with commands, or the folder of a LeRobot data set. It needs no torques.
    `simlab list ServoCalibration-v0` explains the config fields.

    It writes model.xml, report.html, skill-pack.zip and run.json. If the fit does not explain the held-out motion, it
    still writes them, and exits 1.

    \b
    Example:
      simlab calibrate servos.csv --model arm.urdf --output calibrated
    """
    return _run(simlab.calibrate, config | ({"fit": list(fit)} if fit else {}), arguments)


@command("calibrate-cable", ManyTests)
@click.argument("recordings", metavar="RECORDING...", nargs=-1, required=True)
@click.option(
    TEST, multiple=True, metavar="RECORDING...", help="Recordings to hold out.  [default: the last fifth of the clips]"
)
@sign_option
@config_options
@threads_option
def calibrate_cable(config: dict[str, Any], **arguments: Any) -> Reply:
    """Fit a cable to tracked markers, and learn a correction for what the physics misses.

    A RECORDING is a table or a file of arrays, with 4 to 64 markers in their order along the cable. Motion cannot show
    the cable's mass, so give --set mass=KG: the mass between the end markers, markers included.
    `simlab list CableCalibration-v0` explains the other config fields.

    It writes material.json, report.html, skill-pack.zip and run.json. If the fit does not explain the held-out motion,
    it still writes them, and exits 1.

    \b
    Example:
      simlab calibrate-cable cable.npz --set mass=0.044 --output cable
    """
    return _run(simlab.calibrate_cable, config, arguments)


def _run(workflow: Any, config: dict[str, Any], arguments: dict[str, Any]) -> Reply:
    with stage_progress() as progress:
        result = workflow(config=config, progress=progress, **arguments)
    if result.folder is None:
        result.save()
    return Reply(result.report(), _show, result.passed)


def _show(report: dict[str, Any]) -> None:
    clips, joints = report["clips"], report.get("joints", [])
    say(f"Fitted to {len(clips['training'])} clips, and tested on {len(clips['held_out'])}")
    if "length" in report:
        say(f"The cable is {report['length']:.3g} m long between its end markers")
    estimates = [one for one in report["estimates"] if one["parameter"] not in IN_THE_REPORT]
    cells = {(one["parameter"], one["of"]): written(one["value"]) + MARKS[one["status"]] for one in estimates}
    if joints:
        names = list(dict.fromkeys(name for name, joint in cells if joint in joints))
        table(["", *names], [(joint, *(cells[name, joint] for name in names)) for joint in joints])
    table(
        ["", "value", "95% interval", "unit"],
        [
            (
                f"{one['parameter']} {one['of']}",
                cells[one["parameter"], one["of"]],
                f"{one['low']:.4g} to {one['high']:.4g}",
                one["unit"],
            )
            for one in estimates
            if one["of"] not in joints
        ],
    )
    say("~ is known only roughly, and ? is undetermined. The report has every interval.")
    if joints:
        lags = ", ".join(f"{joint} {1000 * lag:.0f} ms" for joint, lag in zip(joints, report["lag"], strict=True))
        say(f"Lag behind the commands, from the delay, the damping and the time between commands: {lags}")
    show_errors(f"errors, {report['unit']} or a share", report)
    click.echo()
    show_labels(report)
    if report["passed"]:
        say("Passed: the fit explains the held-out motion", "green")
    else:
        say(
            "The fit missed its gates. Do not trust it; check the columns, units and clock, and the masses.",
            "red",
        )
    show_files(report)
