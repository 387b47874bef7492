"""Tuned drives as the parameters of ros2_control's joint trajectory controller."""

import io
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString as Quoted

from simlab.envs.tasks.robots import JointTracking
from simlab.errors import BadInput
from simlab.packs.skill import Skill

CONTROLLER = "joint_trajectory_controller"
HEADER = """\
# The drives of the simlab pack {digest}.
# They were tested as: effort = p * (target - position) - d * velocity. The controller also adds d * the target's
# velocity, which ff_velocity_scale takes out again.
"""
OFFSETS = "# The pack's controller adds offsets to the target, which this file does not hold: export it with --onnx.\n"


def gains_file(skill: Skill, warning: str) -> tuple[bytes, dict[str, Any]]:
    """The file, which carries any `warning`, and what a report says of it."""
    if not isinstance(task := skill.task, JointTracking):
        raise BadInput(f"--ros needs drives on a robot's named joints, as in JointTracking-v0; {task.name} has none")
    joints = [Quoted(name) for name in task.robot.joints]  # ROS would read a bare `y` or `on` as true
    kp, kd = (np.full(len(joints), skill.parameters[name], float).tolist() for name in ("kp", "kd"))
    gains = {
        joint: {"p": p, "i": 0.0, "d": d, "ff_velocity_scale": -d} for joint, p, d in zip(joints, kp, kd, strict=True)
    }
    rate = round(task.config.loop_rate)
    manager = {"update_rate": rate, CONTROLLER: {"type": f"{CONTROLLER}/JointTrajectoryController"}}
    interfaces = {"command_interfaces": ["effort"], "state_interfaces": ["position", "velocity"]}
    nodes = {"controller_manager": manager, CONTROLLER: {"joints": joints, **interfaces, "gains": gains}}

    text, yaml = io.StringIO(), YAML()
    text.write(f"# {warning}\n" if warning else "")
    text.write(HEADER.format(digest=skill.pack.digest) + OFFSETS * (skill.spec.controller != "zero"))
    yaml.representer.ignore_aliases = lambda value: True  # which ROS refuses
    yaml.dump({name: {"ros__parameters": parameters} for name, parameters in nodes.items()}, text)
    return text.getvalue().encode(), {"update_rate": rate, "gains": {str(joint): own for joint, own in gains.items()}}
