"""`simlab identify`."""

from typing import Any

import click

import simlab
from simlab.cli.display import say, show_files, show_verdicts, stage_progress, table, written
from simlab.cli.options import config_options, sign_option
from simlab.cli.shell import Reply, command

TEST = "--test"


class ManyTests(click.Command):
    """`--test a b` means `--test a --test b`. Otherwise b would quietly be taken for a training log."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for argument in args:
            follows_a_test = spelled[-2:-1] == [TEST] or (spelled and spelled[-1].startswith(f"{TEST}="))
            spelled += [TEST, argument] if follows_a_test and not argument.startswith("-") else [argument]
        return super().parse_args(ctx, spelled)


@command("identify", ManyTests)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("--model", required=True, metavar="panda|FILE", help="The arm, as MJCF or URDF.")
@click.option(TEST, multiple=True, metavar="LOG...", help="Logs to hold out.  [default: poses of the training logs]")
@click.option("--cutoff", type=float, metavar="HZ", help="Of the low-pass filter; 0 turns it off.  [default: 4]")
@sign_option
@config_options
def identify(cutoff: float | None, config: dict[str, Any], **arguments: Any) -> Reply:
    """Fit an arm's dynamics to its logs: ROS bags, CSV, TSV, NPZ, or TOML descriptions."""
    config.pop("task", None)
    with stage_progress() as progress:
        result = simlab.identify(
            config=config | ({} if cutoff is None else {"cutoff": cutoff}), progress=progress, **arguments
        )
    if result.folder is None:
        result.save()
    return Reply(result.report(), _show, result.passed)


def _show(report: dict[str, Any]) -> None:
    say(f"Identified {len(report['joints'])} joints: {', '.join(report['joints'])}")
    columns = [report[name] for name in ("training", "held_out", "as_it_came")]
    table(
        ["", "training", "held out", "model as it came"],
        [(name, *(one.get(name) for one in columns)) for name in columns[0]],
    )
    show_verdicts("gate", report["gates"])
    click.echo()
    if report["placements"]:
        say(f"Over all five placements of the split, torque_rmse is {written(report['pooled_placements'])} N·m")
    say(f"The data determine {report['rank']} combinations of the {report['coefficients']} coefficients")
    if report["still_joints"]:
        say(f"These joints never moved: {', '.join(report['still_joints'])}", "yellow")
    for label in report["labels"]:
        say(label, "yellow")
    if not report["passed"]:
        say("The fit missed a gate. Do not trust the models; check the log's columns, units and clock.", "red")
    show_files(report | {"files": {name: path for name, path in report["files"].items() if "/" not in name}})
