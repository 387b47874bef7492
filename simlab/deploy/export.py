"""Writes a pack's skill for a runtime that has no simlab."""

from pathlib import Path
from typing import Any

from simlab.errors import DISTRUST, BadInput
from simlab.files import PathLike, check_writable, write_new
from simlab.packs.skill import Skill
from simlab.workflows.retest import driving_skill


def export(pack: Skill | PathLike, *, onnx: PathLike | None = None, ros: PathLike | None = None) -> dict[str, Any]:
    """Write a pack's skill for a runtime that has no simlab.

    Args:
        pack: A skill, or the path of a pack.
        onnx: A file for a graph from a batch of raw float32 observations to actions. The graph is first run on the
            pack's traced observations, and is written only if it gives the pack's actions.
        ros: A file for a robot's tuned gains, as YAML for ros2_control.

    Returns:
        What `simlab export --json` prints.
    """
    paths = {kind: Path(path) for kind, path in {"onnx": onnx, "ros": ros}.items() if path is not None}
    if not paths:
        raise BadInput("say what to write: --onnx FILE, --ros FILE, or both")
    check_writable(paths.values())
    skill, files = driving_skill(pack), {}
    report = {"task": skill.spec.task, "controller": skill.spec.controller, "digest": skill.pack.digest}
    warning = "" if skill.evidence.passed else f"{DISTRUST}: this skill missed its gates"
    facts: dict[str, Any] = {"labels": [warning] if warning else []}
    if ros is not None:
        from simlab.deploy.ros import gains_file

        files[paths["ros"]], facts["ros"] = gains_file(skill, warning)
    if onnx is not None:
        import simlab.graphs  # noqa: F401 (which asks for the extra)
        from simlab.deploy.skill_graph import graph_file

        files[paths["onnx"]], facts["onnx"] = graph_file(skill, warning)
    write_new(files)
    return report | facts | {"files": {kind: str(path) for kind, path in paths.items()}}
