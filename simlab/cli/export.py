"""`simlab export`."""

from typing import Any

import click

import simlab
from simlab.cli.display import say, show_files, show_labels, table
from simlab.cli.shell import Reply, command


@command("export")
@click.argument("pack")
@click.option("--onnx", metavar="FILE", help="Write a graph from observations to actions.")
@click.option("--ros", metavar="FILE", help="Write a robot's tuned gains, as YAML for a joint_trajectory_controller.")
def export(**arguments: Any) -> Reply:
    """Write a pack's skill as ONNX, or its gains for ros2_control.

    The graph takes a batch of raw float32 observations. It is first run on the pack's traced observations, and is
    written only if every action is within 1e-5 of the skill's, or within that share of an action above 1.

    \b
    Example:
      simlab export out/skill-pack.zip --onnx skill.onnx
    """
    return Reply(simlab.export(**arguments), _show)


def _show(report: dict[str, Any]) -> None:
    say(f"{report['task']}, controller {report['controller']}")
    if graph := report.get("onnx"):
        parts = [(port, part) for port in ("observation", "memory", "action") for part in graph[port]]
        rows = [(port, part["name"], part["start"], len(part["low"]), part["unit"]) for port, part in parts]
        table(["tensor", "part", "first column", "columns", "unit"], rows)
        error, count = graph["largest_error"], graph["checked_observations"]
        say(f" On {count:,} traced observations, it is within {error:.1g} of the pack's actions")
    if drives := report.get("ros"):
        rows = [(joint, gains["p"], gains["d"]) for joint, gains in drives["gains"].items()]
        table([f"joint, at {drives['update_rate']} Hz", "p", "d"], rows)
    show_labels(report)
    show_files(report)
