"""PandaCalibration: find a hidden payload, damping and friction from noisy joint positions."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Annotated, Literal, Self
from xml.etree import ElementTree

import numpy as np
from pydantic import Field, model_validator

from simlab.arrays import Floats
from simlab.calibration.clips import RecordedClip
from simlab.calibration.problem import Calibration
from simlab.calibration.rig import SimulatedRig
from simlab.envs.assets import Assets
from simlab.envs.batch import all_cores
from simlab.envs.config import ProblemConfig
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.plots import Plot
from simlab.envs.task import Gate
from simlab.envs.tasks.robot_configs import PANDA_HOME, Gain, Number
from simlab.physics.drawing.figure import Figure
from simlab.physics.engine import Engine
from simlab.physics.robots.drives import make_driven_robot
from simlab.physics.robots.loading import built_in_robot
from simlab.physics.robots.robot import PAYLOAD, Robot
from simlab.tuning.evidence import Wording
from simlab.tuning.least_squares import LeastSquares
from simlab.tuning.problem import ProblemSpec
from simlab.tuning.traces import Trace, scene_frames

UNKNOWNS = Parameters(
    Parameter("payload", 0.3, 0.2, 2.0, "kg"),
    Parameter("damping_scale", 0.6, 0.5, 2.0),
    Parameter("friction", 0.02, 0.0, 0.3, "N·m"),
)
PAYLOAD_RADIUS, PAYLOAD_OFFSET = 0.035, 0.05
FRAME_PERIOD = 0.02
TRAINING_NOISE, HELD_OUT_NOISE = 1, 2
"""Streams of a seed's own, apart from the one that draws the truth."""

PerJoint = Field(min_length=7, max_length=7)
Wave = tuple[Gain, Number]
"""Frequency in Hz, and the phase between joints in rad."""


class CalibrationConfig(ProblemConfig):
    engine: Literal["auto", "warp", "mujoco", "newton"] = Field("auto", description="The physics engine")
    truth: tuple[float, float, float] | None = Field(None, description="Payload, damping scale, friction; else drawn")
    noise: float = Field(2e-4, ge=0, le=1, description="On the recorded positions, rad")
    timestep: float = Field(0.002, ge=1e-4, le=0.02, description="One physics step, s")
    horizon: float = Field(3.0, ge=0.1, le=30, description="How long each motion lasts, s")
    rise_time: float = Field(2.5, gt=0, description="How long a motion takes to reach its amplitude, s")
    kp: Annotated[tuple[Gain, ...], PerJoint] = Field((140, 140, 100, 100, 45, 35, 25), description="N·m/rad")
    kd: Annotated[tuple[Gain, ...], PerJoint] = Field((10, 10, 8, 8, 3, 3, 2), description="N·m·s/rad")
    amplitude: Annotated[tuple[Number, ...], PerJoint] = Field(
        (0.24, 0.22, 0.18, 0.18, 0.18, 0.2, 0.25), description="rad"
    )
    training_motions: tuple[Wave, ...] = Field(
        ((0.65, 0.35), (1, -0.4)), min_length=1, max_length=16, description="Frequency (Hz) and phase (rad) of each"
    )
    held_out_motion: Wave = Field((0.8, 0.55), description="Likewise")
    rmse: float = Field(3.5e-4, gt=0, description="Gate on the error over all joints and steps, rad")
    p95: float = Field(8e-4, gt=0, description="Gate on its 95th percentile, rad")
    max_speed: float = Field(5.0, gt=0, description="Gate on any joint's speed, rad/s")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.truth is not None:
            UNKNOWNS.vector(UNKNOWNS.values(np.array(self.truth)))
        if self.held_out_motion in self.training_motions:
            raise ValueError("held_out_motion is also one of the training_motions")
        return self


class PandaRig(SimulatedRig):
    """Its outputs are the joints' positions, and then their velocities."""

    parameters, signals, width = UNKNOWNS, ("position", "velocity"), 14

    def __init__(self, config: CalibrationConfig, threads: int) -> None:
        super().__init__()
        self.robot, self.timestep, self._config, self._threads = _panda_with_payload(), config.timestep, config, threads
        self.figure = Figure(self.robot.model)

    def make_engine(self, size: int) -> Engine:
        c, (own, _) = self._config, self.start(UNKNOWNS.layout.split(UNKNOWNS.start[None, None]), [])
        first = {"kp": c.kp, "kd": c.kd, **{name: values[0, 0] for name, values in own.items()}}
        return make_driven_robot(c.engine, self.robot.spec(), c.timestep, first, size, self._threads)

    def start(self, values: dict[str, Floats], clips: Sequence[RecordedClip]) -> tuple[dict[str, Floats], Floats]:
        own = {
            PAYLOAD: values["payload"],
            "damping": values["damping_scale"][..., None] * self.robot.model.dof_damping,
            "friction": values["friction"][..., None] * np.ones(7),
        }
        return own, np.array([[PANDA_HOME]])

    def controls(self, values: dict[str, Floats], clips: Sequence[RecordedClip], steps: int) -> Floats:
        return np.array([[clip.commands] for clip in clips])

    def errors(self, outputs: Floats, measured: Floats) -> Floats:
        return outputs[..., :7] - measured

    def frames(self, outputs: Floats, clip: RecordedClip) -> Trace:
        every = max(1, round(FRAME_PERIOD / self.timestep))
        ours, theirs = (np.nan_to_num(np.vstack([PANDA_HOME, one])[::every]) for one in (outputs[:, :7], clip.measured))
        frames = {"time": np.append(0, clip.times)[::every], "position": ours, "signal/error": np.abs(ours - theirs)}
        return frames | scene_frames(
            {("body", "poses"): self.figure.poses(ours), ("reference", "poses"): self.figure.poses(theirs)}
        )


class PandaCalibration(Calibration[CalibrationConfig]):
    """Find a Panda's hidden payload, damping and friction from noisy joint positions, in a dozen tries.

    The first training seed draws the truth. A held-out seed draws the noise on the held-out motion.
    """

    Config, parameters, trainer = CalibrationConfig, UNKNOWNS, LeastSquares
    labels = ("Synthetic data: the recordings are of a simulated arm",)
    hides_truth, engine_tolerance = True, 1e-4
    rig: PandaRig

    def __init__(self, spec: ProblemSpec, config: CalibrationConfig, assets: Assets, threads: int | None) -> None:
        super().__init__(spec, config, assets, threads)
        drawn = np.random.default_rng(spec.training_seeds[0]).uniform(UNKNOWNS.low, UNKNOWNS.high)
        self._truth = drawn if config.truth is None else np.array(config.truth)
        self.rig = PandaRig(config, threads or all_cores())
        self.gates = self.clip_gates = (
            Gate("rmse", config.rmse, "rad"),
            Gate("p95", config.p95, "rad"),
            Gate("max_speed", config.max_speed, "rad/s"),
        )
        joints = tuple(self.rig.robot.joints)
        self.plots = (Plot(signal="error", title="Each joint's error", unit="rad", limit=config.p95, series=joints),)

    @property
    def engine(self) -> str:
        return "warp" if self.config.engine == "auto" else self.config.engine

    @property
    def figure(self) -> Figure:
        return self.rig.figure

    def wording(self) -> Wording:
        return super().wording().model_copy(update={"units": {"cost": "rad"}})

    @cached_property
    def training(self) -> Sequence[RecordedClip]:  # type: ignore[override]
        return self._noisy(self._record(self.config.training_motions), self.spec.training_seeds[0], TRAINING_NOISE)

    def held_out(self, cases: Sequence[int]) -> Sequence[RecordedClip]:
        clean = self._record([self.config.held_out_motion])
        return [clip for seed in cases for clip in self._noisy(clean, seed, HELD_OUT_NOISE)]

    def measure(
        self, candidates: Floats, outputs: Floats, errors: Floats, clips: Sequence[RecordedClip]
    ) -> dict[str, Floats]:
        return {
            "rmse": np.sqrt(np.mean(errors**2, axis=(2, 3))),
            "p95": np.percentile(np.abs(errors), 95, axis=(2, 3)),
            "max_speed": np.abs(outputs[..., 7:]).max(axis=(2, 3)),
        }

    def starts(self, cases: Sequence[int]) -> Sequence[int]:
        return cases if self.config.noise else [0] * len(cases)

    def leakage(self) -> str | None:
        chosen = [
            name
            for name in ("truth", "held_out_motion")
            if getattr(self.config, name) != getattr(CalibrationConfig(), name)
        ]
        return f"the caller chose {chosen[0]}" if chosen else None

    def duration(self, clip: RecordedClip) -> float:
        return self.config.horizon

    def _record(self, motions: Sequence[Wave]) -> list[RecordedClip]:
        """The true arm's motions, with no noise."""
        c = self.config
        times = np.arange(1, round(c.horizon / c.timestep) + 1, dtype=float) * c.timestep
        rise = np.sin(np.pi * np.minimum(times / c.rise_time, 1)) ** 2
        waves = [np.sin(2 * np.pi * frequency * times[:, None] + phase * np.arange(7)) for frequency, phase in motions]
        clips = [RecordedClip("", times, PANDA_HOME + rise[:, None] * wave * c.amplitude, wave) for wave in waves]
        outputs = self.rig.simulate(self._truth[None], clips, [times] * len(clips))[0]
        return [clip._replace(measured=own[:, :7]) for clip, own in zip(clips, outputs, strict=True)]

    def _noisy(self, clips: Sequence[RecordedClip], seed: int, stream: int) -> list[RecordedClip]:
        rng, noise = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[stream])), self.config.noise
        return [clip._replace(measured=clip.measured + rng.normal(0, noise, clip.measured.shape)) for clip in clips]


@cache
def _panda_with_payload() -> Robot:
    """A solid sphere on the attachment."""
    robot = ElementTree.fromstring(built_in_robot("panda"))
    [attachment] = robot.iterfind(".//body[@name='attachment']")
    body = ElementTree.SubElement(attachment, "body", name=PAYLOAD, pos=f"0 0 {PAYLOAD_OFFSET}")
    ElementTree.SubElement(body, "inertial", pos="0 0 0", mass="1", diaginertia=f"{0.4 * PAYLOAD_RADIUS**2} " * 3)
    ElementTree.SubElement(body, "geom", type="sphere", size=str(PAYLOAD_RADIUS))
    return Robot(ElementTree.tostring(robot))
