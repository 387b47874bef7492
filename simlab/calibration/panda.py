"""PandaCalibration: find a hidden payload, damping and friction from noisy joint positions."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Annotated, Literal, Self
from xml.etree import ElementTree

import numpy as np
from pydantic import Field, model_validator

from simlab.arrays import Floats
from simlab.envs.assets import Assets
from simlab.envs.batch import all_cores
from simlab.envs.config import ProblemConfig
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.plots import Plot
from simlab.envs.task import Gate
from simlab.envs.tasks.robot_configs import PANDA_HOME, Gain, Number
from simlab.interruption import check_cancelled
from simlab.physics.drawing.figure import Figure
from simlab.physics.engine import Engine, place
from simlab.physics.robots.drives import make_driven_robot
from simlab.physics.robots.loading import built_in_robot
from simlab.physics.robots.robot import PAYLOAD, Robot
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import Wording
from simlab.tuning.least_squares import LeastSquares
from simlab.tuning.problem import Problem, ProblemSpec
from simlab.tuning.traces import Trace, scene_frames

UNKNOWNS = Parameters(
    Parameter("payload", 0.3, 0.2, 2.0, "kg"),
    Parameter("damping_scale", 0.6, 0.5, 2.0),
    Parameter("friction", 0.02, 0.0, 0.3, "N·m"),
)
PAYLOAD_RADIUS, PAYLOAD_OFFSET = 0.035, 0.05
FRAME_PERIOD = 0.02
FAILED_COST = 10.0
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


class PandaCalibration(Problem[CalibrationConfig]):
    """Find a Panda's hidden payload, damping and friction from noisy joint positions, in a dozen tries.

    The first training seed draws the truth. A held-out seed draws the noise on the held-out motion.
    """

    Config, parameters, trainer = CalibrationConfig, UNKNOWNS, LeastSquares
    labels = ("Synthetic data: the recordings are of a simulated arm",)
    hides_truth, engine_tolerance = True, 1e-4

    def __init__(self, spec: ProblemSpec, config: CalibrationConfig, assets: Assets, threads: int | None) -> None:
        super().__init__(spec, config, assets, threads)
        drawn = np.random.default_rng(spec.training_seeds[0]).uniform(UNKNOWNS.low, UNKNOWNS.high)
        self.robot, self._truth = _panda_with_payload(), drawn if config.truth is None else np.array(config.truth)
        self._times = np.arange(1, round(config.horizon / config.timestep) + 1) * config.timestep
        self._engines: dict[int, Engine] = {}
        self.gates = (
            Gate("rmse", config.rmse, "rad"),
            Gate("p95", config.p95, "rad"),
            Gate("max_speed", config.max_speed, "rad/s"),
        )
        joints = tuple(self.robot.joints)
        self.plots = (Plot(signal="error", title="Each joint's error", unit="rad", limit=config.p95, series=joints),)

    @property
    def engine(self) -> str:
        return "warp" if self.config.engine == "auto" else self.config.engine

    @cached_property
    def figure(self) -> Figure:
        return Figure(self.robot.model)

    def wording(self) -> Wording:
        return super().wording().model_copy(update={"units": {"cost": "rad"}})

    @cached_property
    def _recorded(self) -> Floats:
        """The training motions."""
        positions = self._simulate(self._truth[None], self.config.training_motions)[0][0]
        return self._noisy(positions, self.spec.training_seeds[0], TRAINING_NOISE)

    def evaluate_training(self, candidates: Floats, *, traced: bool = False) -> Evaluation:
        motions = self.config.training_motions
        return self._compare(self._simulate(candidates, motions), self._recorded, range(len(motions)), traced)

    def evaluate(self, candidates: Floats, cases: Sequence[int], *, traced: bool = False) -> Evaluation:
        positions, speeds = self._simulate(np.vstack([self._truth, candidates]), [self.config.held_out_motion])
        recorded = np.array([self._noisy(positions[0, 0], seed, HELD_OUT_NOISE) for seed in cases])
        return self._compare((positions[1:], speeds[1:]), recorded, cases, traced)

    def starts(self, cases: Sequence[int]) -> Sequence[int]:
        return cases if self.config.noise else [0] * len(cases)

    def leakage(self) -> str | None:
        chosen = [
            name
            for name in ("truth", "held_out_motion")
            if getattr(self.config, name) != getattr(CalibrationConfig(), name)
        ]
        return f"the caller chose {chosen[0]}" if chosen else None

    def _simulate(self, candidates: Floats, motions: Sequence[Wave]) -> tuple[Floats, Floats]:
        """Positions, (candidates, motions, steps, joints), and the greatest speed in each."""
        c, size, worlds = self.config, len(candidates) * len(motions), slice(None)
        payload, damping_scale, friction = np.repeat(candidates, len(motions), axis=0).T[..., None]
        own = {
            PAYLOAD: payload[:, 0],
            "damping": damping_scale * self.robot.model.dof_damping,
            "friction": friction * np.ones(7),
        }
        if size not in self._engines:
            first = {"kp": c.kp, "kd": c.kd, **{name: values[0] for name, values in own.items()}}
            self._engines = {
                size: make_driven_robot(
                    self.engine, self.robot.spec(), c.timestep, first, size, self.threads or all_cores()
                )
            }
        check_cancelled()
        engine = self._engines[size]
        engine.set_model(worlds, own)
        engine.set_state(worlds, np.zeros_like(engine.get_state(worlds)))
        place(engine, worlds, np.array(PANDA_HOME))
        targets = np.tile([self._targets(*motion) for motion in motions], (len(candidates), 1, 1))
        signals = engine.advance(worlds, targets, len(self._times), ["position", "velocity"]).signals
        shape = (len(candidates), len(motions))
        top_speeds = np.abs(signals["velocity"]).max(axis=(1, 2))
        return signals["position"].reshape(*shape, -1, 7).copy(), top_speeds.reshape(shape)

    def _targets(self, frequency: float, phase: float) -> Floats:
        rise = np.sin(np.pi * np.minimum(self._times / self.config.rise_time, 1)) ** 2
        waves = np.sin(2 * np.pi * frequency * self._times[:, None] + phase * np.arange(7))
        return PANDA_HOME + rise[:, None] * waves * self.config.amplitude

    def _noisy(self, positions: Floats, seed: int, stream: int) -> Floats:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[stream]))
        return positions + rng.normal(0, self.config.noise, positions.shape)

    def _compare(
        self, simulated: tuple[Floats, Floats], recorded: Floats, cases: Sequence[int], traced: bool
    ) -> Evaluation:
        positions, errors = np.broadcast_arrays(simulated[0], simulated[0] - recorded)
        metrics = {
            "rmse": np.sqrt(np.mean(errors**2, axis=(2, 3))),
            "p95": np.percentile(np.abs(errors), 95, axis=(2, 3)),
            "max_speed": np.broadcast_to(simulated[1], errors.shape[:2]),
        }
        pairs = [pair for row in positions for pair in zip(row, recorded, strict=True)] if traced else []
        return Evaluation.judged(
            self.gates,
            cases,
            metrics["rmse"],
            metrics,
            self.config.horizon,
            ("numerical", FAILED_COST),
            traces=[self._trace(*pair) for pair in pairs],
            residuals=errors.reshape(len(errors), -1),
        )

    def _trace(self, positions: Floats, recorded: Floats) -> Trace:
        every = max(1, round(FRAME_PERIOD / self.config.timestep))
        ours, theirs = (np.nan_to_num(np.vstack([PANDA_HOME, each])[::every]) for each in (positions, recorded))
        frames = {"time": np.append(0, self._times)[::every], "position": ours, "signal/error": np.abs(ours - theirs)}
        return frames | scene_frames(
            {("body", "poses"): self.figure.poses(ours), ("reference", "poses"): self.figure.poses(theirs)}
        )


@cache
def _panda_with_payload() -> Robot:
    """A solid sphere on the attachment."""
    robot = ElementTree.fromstring(built_in_robot("panda"))
    [attachment] = robot.iterfind(".//body[@name='attachment']")
    body = ElementTree.SubElement(attachment, "body", name=PAYLOAD, pos=f"0 0 {PAYLOAD_OFFSET}")
    ElementTree.SubElement(body, "inertial", pos="0 0 0", mass="1", diaginertia=f"{0.4 * PAYLOAD_RADIUS**2} " * 3)
    ElementTree.SubElement(body, "geom", type="sphere", size=str(PAYLOAD_RADIUS))
    return Robot(ElementTree.tostring(robot))
