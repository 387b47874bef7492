"""A robot whose servos follow a log's commands."""

import math
from collections.abc import Sequence

import numpy as np
from mujoco.batch import Batch

from simlab.arrays import Floats, Ints
from simlab.calibration.clips import RecordedClip
from simlab.calibration.rig import SimulatedRig
from simlab.calibration.servos.unknowns import (
    LONGEST_DELAY,
    MASS_SHIFT,
    TIMESTEP,
    add_payload,
    extra_parameters,
    servo_parameters,
)
from simlab.envs.parameters import Parameters
from simlab.physics.choice import make_engine
from simlab.physics.drawing.figure import Figure
from simlab.physics.engine import Engine
from simlab.physics.mujoco_engine import MujocoModel, Signal
from simlab.physics.robots.driven_robot import DrivenRobot
from simlab.physics.robots.drives import with_drives
from simlab.physics.robots.robot import PAYLOAD
from simlab.physics.scene import Scene
from simlab.tuning.traces import Trace, scene_frames

FRAME_PERIOD = 0.02
SPEED_WINDOW = 0.03
"""s: the start of a clip, from which its first velocity is found."""
STICKING = 0.9999
"""The impedance of a dry friction that holds. At MuJoCo's usual 0.9, a loaded joint creeps."""


class ServoRig(SimulatedRig):
    """Its outputs are the positions of all joints that move. Each command holds until the next one.

    Args:
        pose: In which the robot's inertia and weight set the parameters' bounds.
        extras: The names of further parameters to fit.
        sticking: Whether dry friction holds a joint still, rather than as in the model.
    """

    signals = ("position",)

    def __init__(
        self,
        robot: DrivenRobot,
        pose: Floats,
        timestep: float,
        extras: Sequence[str],
        sticking: bool,
        engine: str,
        threads: int,
    ) -> None:
        super().__init__()
        self.robot, self.timestep, self.sticking = robot, timestep, sticking
        self._engine_name, self._threads = engine, threads
        spec, self.width = robot.whole.spec(), len(robot.whole.joints)
        self.adds_payload = PAYLOAD in extras and spec.body(PAYLOAD) is None
        if self.adds_payload:
            add_payload(spec, robot.whole.model, robot.joints[-1])
        for body in spec.bodies[1:]:
            body.simple = False  # so that its centre of mass may move
        self._model = model = with_drives(spec, timestep, robot.columns).compile()
        model.actuator_forcelimited[:] = True
        if sticking:
            model.dof_solimp[robot.columns, :2] = STICKING
        links = robot.whole.mass_matrix(pose) - np.diag(robot.whole.model.dof_armature - 1e-9)
        self._lightest = 1 / np.diag(np.linalg.inv(links))[robot.columns]
        """Each joint's inertia while the others swing freely, without its motor."""
        self.extras = extra_parameters(model, extras, self.adds_payload)
        own = servo_parameters(robot, pose)
        self.parameters = Parameters(*own, *(extra.parameter for extra in self.extras))
        self.entries: dict[str, Sequence[str]] = {
            **{one.name: robot.joints for one in own if np.ndim(one.start)},
            **{one.name: "xyz" for one, *_ in self.extras if np.ndim(one.start)},
            MASS_SHIFT: [f"{joint} {axis}" for joint in robot.joints for axis in "xyz"],
        }
        """A name for each value of the parameters that have several."""

    def effective(self, values: dict[str, Floats]) -> dict[str, Floats]:
        """The values as they are simulated. Passive damping is part of all damping, and no servo is so stiff that the
        time step would decide its motion, unless the model came so.
        """
        stiffest = np.maximum(
            2 * (self._lightest + values["armature"]) / TIMESTEP**2, self.parameters["stiffness"].start
        )
        return values | {
            "stiffness": np.minimum(values["stiffness"], stiffest),
            "passive_damping": np.minimum(values["passive_damping"], values["damping"]),
        }

    def make_engine(self, size: int) -> Engine:
        starts = {one.name: one.start for one in self.parameters}
        description = MujocoModel(self._model, {"position": Signal("qpos")}, starts, self._write)
        return make_engine(description, size, self._engine_name, self._threads)

    def start(self, values: dict[str, Floats], clips: Sequence[RecordedClip]) -> tuple[dict[str, Floats], Floats]:
        starts = []
        for clip in clips:
            pose, rows = self.robot.start_pose(clip.measured[0]), max(2, np.searchsorted(clip.times, SPEED_WINDOW))
            times = clip.times[:rows] - clip.times[:rows].mean()
            starts.append(
                [np.append(pose, self.robot.ratios_at(pose) @ (times @ clip.measured[:rows] / (times @ times)))]
            )
        return values, np.array(starts)

    def controls(self, values: dict[str, Floats], clips: Sequence[RecordedClip], steps: int) -> Floats:
        """Delayed as MuJoCo does it: by a line between the controls of two steps."""
        lead, delays = math.ceil(LONGEST_DELAY / self.timestep) + 2, values["delay"][0] / self.timestep
        times = (np.arange(-lead, steps) + 0.5) * self.timestep
        controls = np.empty((len(clips), len(delays), steps, len(self.robot.joints)))
        for own, clip in zip(controls, clips, strict=True):
            sent = np.vstack([earlier_command(clip), clip.commands])[np.searchsorted(clip.times, times)]
            for delay in np.unique(delays):
                now, before = (sent[lead - int(delay) - back :][:steps] for back in (0, 1))
                own[delays == delay] = now + delay % 1 * (before - now)
        return controls

    def errors(self, outputs: Floats, measured: Floats) -> Floats:
        return (outputs[..., self.robot.columns] if len(self.robot.undriven) else outputs) - measured

    def frames(self, outputs: Floats, clip: RecordedClip) -> Trace:
        rows, robot = slice(None, None, max(1, int(FRAME_PERIOD * len(clip.times) / clip.times[-1]))), self.robot
        poses, measured = np.nan_to_num(outputs[rows]), clip.measured[rows]
        errors, lines = self.errors(poses, measured), np.stack([poses[:, robot.columns], measured, clip.commands[rows]])
        signals = {f"signal/joint{joint}": own.T for joint, own in enumerate(lines.transpose(2, 0, 1))}
        figure, ghost = Figure(robot.whole.model), poses - errors @ robot.ratios.T
        scene: Scene = {("body", "poses"): figure.poses(poses), ("reference", "poses"): figure.poses(ghost)}
        return {"time": clip.times[rows], "signal/error": np.abs(errors), **signals, **scene_frames(scene)}

    def _write(self, batch: Batch, ids: Ints, values: dict[str, Floats]) -> None:
        values = self.effective(values)
        kp, passive = values["stiffness"], values["passive_damping"]
        batch.expand("actuator_gainprm")[ids, :, 0] = kp
        batch.expand("actuator_biasprm")[ids, :, :3] = np.stack(
            [kp * values["offset"], -kp, passive - values["damping"]], axis=-1
        )
        batch.expand("actuator_forcerange")[ids] = values["torque_limit"][..., None] * [-1, 1]
        of_joints = {"damping": passive, "frictionloss": values["friction"], "armature": values["armature"]}
        for field, own in of_joints.items():
            batch.expand(f"dof_{field}")[ids[:, None], self.robot.columns] = own
        links = self._model.jnt_bodyid[self.robot.columns]
        batch.expand("body_ipos")[ids[:, None], links] = self._model.body_ipos[links] + values[MASS_SHIFT]
        for parameter, field, element in self.extras:
            row = (self._model.body if field.startswith("body") else self._model.joint)(element).id
            batch.expand(field)[ids, row] = values[parameter.name]
        batch.set_const(ids)


def earlier_command(clip: RecordedClip) -> Floats:
    """What was in force before a clip: its first command, unless that is a leap from where the joint stands."""
    gaps = np.abs(clip.commands - clip.measured)
    return np.where(gaps[0] > 2 * np.quantile(gaps, 0.9, axis=0), clip.measured[0], clip.commands[0])
