"""What is fitted of a robot's servos: each parameter's start, from the model as it came, and its bounds."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.envs.parameters import Parameter
from simlab.errors import BadInput, unknown
from simlab.physics.robots.annotations import Servo
from simlab.physics.robots.driven_robot import DrivenRobot
from simlab.physics.robots.robot import PAYLOAD

TIMESTEP = 0.002
"""s. Commands that come less often are held for a whole number of steps of about this."""
LONGEST_DELAY = 0.3
"""s."""
LARGEST_OFFSET = 0.2
"""rad or m."""
START_FREQUENCY = 30.0
"""rad/s: of a joint whose model has no servo."""
PRIOR = 0.3
"""As wide as a uniform distribution over the bounds."""
MASS_SHIFT = "mass_shift"
"""How far each driven link's centre of mass lies from the model's, as cables and cameras move it."""
FIELDS = {"body_mass": "mass", "body_ipos": "ipos", "body_gravcomp": "gravcomp", "jnt_stiffness": "stiffness"}
"""The fields that a user may have fitted, with their names in an `MjSpec`."""


class Extra(NamedTuple):
    """A parameter that is one element's value of a field of the model."""

    parameter: Parameter
    field: str
    element: str


def servo_parameters(robot: DrivenRobot, pose: Floats) -> list[Parameter]:
    """Each but the delay has a value for each driven joint. Bounds follow from the robot's inertia and weight."""
    model, dofs, unit = robot.whole.model, robot.columns, robot.unit
    ratios = robot.ratios_at(pose)
    inertia = np.diag(ratios.T @ robot.whole.mass_matrix(pose) @ ratios)
    weight = np.abs(robot.whole.gravity_torques(pose) @ ratios)

    def largest(values: Floats) -> Floats:
        """A small link may have as strong a motor as any of its kind."""
        return np.array([values[robot.slides == kind].max() for kind in robot.slides])

    own = np.minimum(np.maximum(inertia * START_FREQUENCY**2, weight / 0.05), inertia / (2 * TIMESTEP) ** 2)
    guessed = [Servo(kp, (kp * one) ** 0.5, 0, 0) for kp, one in zip(own, inertia, strict=True)]
    kp, kd, offset, delay = np.transpose([robot.servos.get(*pair) for pair in zip(robot.joints, guessed, strict=True)])
    passive, friction, armature = model.dof_damping[dofs], model.dof_frictionloss[dofs], model.dof_armature[dofs]
    heaviest, torque = largest(inertia), largest(np.maximum(weight, 10 * inertia))
    limit = np.abs(robot.torque_limits).max(axis=1)

    sizes = np.array([[_size(model, link)] for link in model.jnt_bodyid[dofs]])

    def scale(name: str, start: Floats, low: Floats, high: Floats, of_hinges: str, spread: float = PRIOR) -> Parameter:
        start = np.where(np.isfinite(start), start, high)
        low, high = np.where(start > 0, np.minimum(low, start / 10), low), np.maximum(high, start * 3)
        return Parameter(name, np.maximum(start, low), low, high, unit(of_hinges), logarithmic=True, spread=spread)

    return [
        scale("stiffness", kp, 4 * inertia, 10 * heaviest / TIMESTEP**2, "N·m/rad"),
        scale("damping", kd + passive, 0.01 * inertia, 10 * heaviest / TIMESTEP, "N·m·s/rad"),
        scale("passive_damping", passive, 0 * inertia, 1000 * heaviest, "N·m·s/rad"),
        scale("friction", friction, 0 * inertia, 10 * torque, "N·m"),
        scale("armature", armature, 0 * inertia, 30 * heaviest, "N·m·s²/rad", PRIOR / 3 if armature.all() else PRIOR),
        scale("torque_limit", limit, torque / 100, np.where(np.isfinite(limit), 10 * limit, 1000 * torque), "N·m"),
        Parameter(
            "offset",
            offset.clip(-LARGEST_OFFSET, LARGEST_OFFSET),
            -LARGEST_OFFSET,
            LARGEST_OFFSET,
            unit("rad"),
            spread=PRIOR,
        ),
        Parameter("delay", min(delay.mean(), LONGEST_DELAY), 0, LONGEST_DELAY, "s", spread=PRIOR),
        Parameter(MASS_SHIFT, np.zeros((len(dofs), 3)), -sizes, sizes, "m", spread=PRIOR / 2),
    ]


def _size(model: mujoco.MjModel, link: int) -> float:
    """Roughly how long a link is, m."""
    reaches = np.vstack([model.body_pos[model.body_parentid == link], 2 * model.body_ipos[link]])
    return max(float(np.linalg.norm(reaches, axis=1).max()), 0.01)


def add_payload(spec: mujoco.MjSpec, model: mujoco.MjModel, last_joint: str) -> None:
    """A point of no mass yet, at the centre of mass of the link that this joint moves."""
    link = model.body(model.joint(last_joint).bodyid[0])
    spec.body(link.name).add_body(name=PAYLOAD, pos=link.ipos, ipos=[0, 0, 0], explicitinertial=True)


def extra_parameters(model: mujoco.MjModel, names: Sequence[str], added_payload: bool) -> list[Extra]:
    """For "payload", and names such as "body_mass.hand". A payload that the model did not have gets a position too."""
    total, reach = model.body_mass.sum(), max(float(np.linalg.norm(model.body_pos[1:], axis=1).max()), 0.1)
    places = {name: tuple(name.partition(".")[::2]) for name in names}
    if PAYLOAD in places:
        places |= {PAYLOAD: ("body_mass", PAYLOAD)} | (
            {"payload_position": ("body_ipos", PAYLOAD)} if added_payload else {}
        )
    extras = []
    for name, (field, element) in places.items():
        if field not in FIELDS or not element:
            raise unknown("parameter to fit", name, [PAYLOAD, *(f"{one}.NAME" for one in FIELDS)])
        kind, count = (model.body, model.nbody) if field.startswith("body") else (model.joint, model.njnt)
        if element not in (known := [kind(index).name for index in range(count)]) or element == "world":
            raise BadInput(f"{name}: {unknown(kind.__name__, element, known[field.startswith('body') :])}")
        start = np.copy(getattr(model, field)[known.index(element)])
        low, high, unit = {
            "body_mass": (0 if name == PAYLOAD and added_payload else start / 100, start + total, "kg"),
            "body_ipos": (start - reach, start + reach, "m"),
            "body_gravcomp": (min(start.min(), 0), max(start.max(), 2), ""),
            "jnt_stiffness": (0, 10 * start + 100 * total * reach, "N·m/rad"),
        }[field]
        extras.append(Extra(Parameter(name, start, low, high, unit, spread=PRIOR), field, element))
    return extras
