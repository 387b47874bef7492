"""HugTracking: a simulated hand follows recorded human hand motion, beside a ball."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.envs.assets import Assets, FileField
from simlab.envs.layout import Layout
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.plots import Plot
from simlab.envs.task import Gate, Score, Start
from simlab.envs.tasks.hand_config import GAINS, HandConfig
from simlab.envs.tasks.hand_starts import find_start_times
from simlab.envs.tasks.pooling import PooledError
from simlab.envs.tasks.tracking import VELOCITY_WEIGHT, Tracking
from simlab.envs.worlds import Worlds
from simlab.physics import scene
from simlab.physics.choice import make_engine
from simlab.physics.engine import Engine
from simlab.physics.hand.ik import fit_hand
from simlab.physics.hand.model import BONES, DRIVEN_LOADS, axis_gains, hand_loop, hand_model, overlap
from simlab.physics.hand.motion import POSE, VELOCITY, HandMotion, angles_between, landmarks_of, quaternions, triples
from simlab.physics.robots.sampled_loop import SampledLoop
from simlab.physics.world_kernel import WorldKernel
from simlab.recordings.hand import read_hand
from simlab.recordings.hand.anatomy import BONE_RADIUS, FINGERS
from simlab.recordings.hand.landmarks import HandRepairs
from simlab.recordings.hand.synthetic import reach_and_grasp
from simlab.recordings.reading import naming

FINGER_JOINTS = tuple(f"{finger} {joint}" for finger in FINGERS for joint in (1, 2, 3))
LOOP_POSES = 3
"""In which damping is judged. Armature outweighs the bones, so the pose matters little."""
GUESSES = {"wrist": 5, "finger": 6}
"""How many stiffnesses of each the search begins with."""
GUESS_DAMPING_RATIO = 0.6
MAX_START_OVERLAP = 0.002
"""m: an episode that began with the hand deeper than this in the ball or the table would begin with a kick."""
SCORE = WorldKernel("simlab.envs.tasks.hand_kernel:score", "the hand's task")


class HugTracking(Tracking[HandConfig]):
    """Tune a hand's drives to follow recorded human hand motion."""

    Config = HandConfig
    files = {"recording": FileField(".npz")}
    training_config, held_out_config = {"split": "training"}, {"split": "held_out"}
    training_seeds, budget = 4, 128
    engine_tolerance = 1e-4
    action_size = VELOCITY
    signals = ("position", "velocity")
    units = {
        "wrist_angle_rmse": "rad",
        "wrist_velocity_rmse": "m/s",
        "finger_velocity_rmse": "rad/s",
        "final_error": "m",
        "start_time": "s",
    }

    def __init__(self, name: str, config: HandConfig, assets: Assets) -> None:
        super().__init__(name, config, assets)
        c, fitted = config, self.asset("recording")
        self.motion = motion = _synthetic() if fitted is None else HandMotion.from_bytes(fitted)
        clear = np.ones(len(motion.time), bool)
        if motion.ball:
            clear = overlap(landmarks_of(motion.skeleton, motion.poses), motion.ball, c.ball_radius) < MAX_START_OVERLAP
        duration = -(-self.horizon_steps // self.action_steps) * c.control_period
        self.start_times = find_start_times(motion.time, duration, clear)
        self.labels = self._labels()

        ball = {"object_position": 3, "object_velocity": 3} if motion.ball else {}
        self.observation = Layout(position=POSE, velocity=VELOCITY, reference=POSE, reference_velocity=VELOCITY, **ball)
        self.units = self.units | dict.fromkeys(("position", "reference"), "m for the first 3, then quaternions")
        self.units |= dict.fromkeys(("velocity", "reference_velocity"), "m/s for the first 3, then rad/s")
        self.units |= {"object_position": "m", "object_velocity": "m/s"}
        self.units["action"] = f"{c.max_shift:g} m for the first 3, then {c.max_offset:g} rad"
        self.tuned = self.model_parameters = Parameters(*(_gain(c, gain) for gain in GAINS))
        self._speeds = {"max_wrist_speed": "m/s", "max_joint_speed": "rad/s"} | (
            {"max_object_speed": "m/s"} if ball else {}
        )
        gated = {"wrist_rmse": "m", "wrist_p95": "m", "finger_rmse": "rad", **self._speeds}
        self.set_gates(*(Gate(metric, getattr(c, metric), unit) for metric, unit in gated.items()))
        self._wrist = PooledError("wrist", 1, self.action_steps, self.horizon_steps)
        self.memory = Layout(start=(), squares=4, speeds=len(self._speeds), final_error=(), **self._wrist.memory)
        self._reach = np.repeat([c.max_shift, c.max_offset], [3, VELOCITY - 3])
        self._rules = motion.frames | {
            **self._wrist.rules,
            "timestep": c.timestep,
            "wrist_p95": c.wrist_p95,
            "before_dwell": self.horizon_steps - self.dwell_steps,
        }
        self.plots = (
            Plot(signal="wrist_error", title="The wrist's error", unit="m", limit=c.wrist_p95),
            Plot(signal="error", title="Each joint's error", unit="rad", series=("wrist", *FINGER_JOINTS)),
        )

    @classmethod
    def read_file(cls, field: str, path: Path, config: HandConfig, assets: Assets) -> bytes:
        landmarks = read_hand(path, config.fps)
        with naming(path):
            motion = fit_hand(landmarks, smooth=config.revision > 1)
        if config.revision == 1:  # whose snapshots name a recording by the hash of bytes that had none
            motion.repairs = HandRepairs()
        return motion.to_bytes()

    def make_engine(self, size: int, threads: int) -> Engine:
        c, gains = self.config, {gain.name: gain.start for gain in self.model_parameters}
        model = hand_model(self.motion.skeleton, self.motion.ball, c.ball_radius, c.timestep, gains)
        return make_engine(model, size, c.engine, threads)

    def make_loop(self, fields: Mapping[str, Floats]) -> SampledLoop:
        c, poses = self.config, self.motion.poses[np.linspace(0, len(self.motion.poses) - 1, LOOP_POSES).astype(int)]
        return hand_loop(self.motion.skeleton, poses, c.loop_rate, c.loop_delay, fields)

    def loop_gains(self, worlds: Worlds) -> tuple[Floats, Floats]:
        return axis_gains(worlds.get_model())

    def guesses(self) -> dict[str, Floats]:
        """A grid of stiffnesses, each with the damping that its inertia and the loop's delay call for."""
        c, guesses = self.config, dict[str, Floats]()
        if not c.well_damped:
            return guesses
        grid = np.meshgrid(
            *(
                np.geomspace(self.tuned[f"{part}_kp"].low, self.tuned[f"{part}_kp"].high, count)
                for part, count in GUESSES.items()
            )
        )
        for part, kp, (inertia, damper) in zip(GUESSES, map(np.ravel, grid), DRIVEN_LOADS, strict=True):
            kd = 2 * GUESS_DAMPING_RATIO * np.sqrt(kp * inertia) + kp * c.loop_delay / c.loop_rate
            guesses |= {f"{part}_kp": kp, f"{part}_kd": np.maximum(kd - damper, kd / 10)}
        return guesses

    def begin(self, worlds: Worlds, start: Start) -> None:
        starts = getattr(self.start_times, self.config.split)
        worlds["start"] = [rng.choice(starts) for rng in start.rngs]
        worlds.set_model(start.parameters)
        worlds.place(self.motion.pose(worlds["start"]))

    def act(self, worlds: Worlds, actions: Floats) -> Floats:
        times = self._times(worlds, np.arange(1, self.action_steps + 1))
        targets = worlds.scratch("targets", (self.action_steps, POSE))
        return self.motion.displaced(times, np.clip(actions, -1, 1) * self._reach, worlds.threads, targets)

    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        c, position, velocity = self.config, signals["position"], signals["velocity"]
        times = self._times(worlds, np.arange(1 - position.shape[1], 1))
        self._wrist.check(worlds, position.shape)
        (wrist, fingers), holding = np.empty((2, len(worlds))), np.empty(times.shape, bool)
        seen = {"wrists": position[..., :3], "turns": quaternions(position), "rates": triples(velocity)}
        results = {"wrist_rmse": wrist, "finger_rmse": fingers, "holding": holding}
        worlds.run(SCORE, position.size + velocity.size, self._rules, times=times, **seen, **results)
        self._wrist.make_room(worlds)
        return Score({"wrist": -wrist, "fingers": -fingers * (c.wrist_rmse / c.finger_rmse)}, holding)

    def observe(self, worlds: Worlds) -> Sequence[Floats]:
        position, velocity, now = worlds.read("position"), worlds.read("velocity"), self._now(worlds)
        hand = position[:, :POSE], velocity[:, :VELOCITY], self.motion.pose(now), self.motion.velocity(now)
        return *hand, position[:, POSE : POSE + 3], velocity[:, VELOCITY : VELOCITY + 3]

    def tracking_metrics(self, worlds: Worlds) -> dict[str, Floats]:
        pooled = np.sqrt(worlds["squares"].T / np.maximum(worlds["steps"], 1))
        return {
            "wrist_rmse": self._wrist.rmse(worlds),
            "wrist_p95": self._wrist.p95(worlds),
            "finger_rmse": pooled[1],
            **dict(zip(self._speeds, worlds["speeds"].T, strict=True)),
            "wrist_angle_rmse": pooled[0],
            "wrist_velocity_rmse": pooled[2],
            "finger_velocity_rmse": pooled[3],
            "final_error": worlds["final_error"],
            "start_time": worlds["start"],
        }

    def gate_shares(self, metrics: dict[str, Floats]) -> list[Floats]:
        return [*super().gate_shares(metrics), metrics["final_error"] / self.config.wrist_p95]

    def stiffness(self, worlds: Worlds) -> Floats:
        gains = worlds.get_model()
        drives = [gains[f"{part}_kp"] + gains[f"{part}_kd"] / VELOCITY_WEIGHT for part in ("wrist", "finger")]
        return np.log(drives).mean(axis=0)

    def inaccuracy(self, metrics: dict[str, Floats]) -> Floats:
        """The wrist's and the fingers', each as a share of its gate."""
        wrist, fingers = (
            (metrics[f"{part}_rmse"] + VELOCITY_WEIGHT * metrics[f"{part}_velocity_rmse"])
            for part in ("wrist", "finger")
        )
        return wrist / self.config.wrist_rmse + fingers / self.config.finger_rmse

    def scene(self, worlds: Worlds) -> scene.Scene:
        points = landmarks_of(self.motion.skeleton, self.motion.pose(self._now(worlds)))
        return {("reference", "capsules"): scene.capsules(points[:, BONES[:, 0]], points[:, BONES[:, 1]], BONE_RADIUS)}

    def plotted(self, worlds: Worlds) -> dict[str, Floats]:
        position, wanted = worlds.read("position"), self.motion.pose(self._now(worlds))
        wrist = np.linalg.norm(position[:, :3] - wanted[:, :3], axis=1, keepdims=True)
        return {"wrist_error": wrist, "error": angles_between(position, wanted)}

    def limits(self, fixed: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in super().limits(fixed).items() if name != "split"}

    def _labels(self) -> list[str]:
        typical, most = self.motion.miss * 1000
        labels = [
            f"The hand fitted to the recording misses its landmarks by {typical:.1f} mm RMS, {most:.0f} mm at most"
        ]
        if self.config.recording is None:
            labels = ["Synthetic motion: no recording was given"]
        labels += self.motion.repairs.notes()
        if self.start_times.cut is None:
            labels.append("Not held out: the recording is too short to cut, so every episode comes from all of it")
        return labels

    def _now(self, worlds: Worlds) -> Floats:
        return worlds["start"] + worlds["steps"] * self.config.timestep

    def _times(self, worlds: Worlds, steps_ahead: Ints) -> Floats:
        return self._now(worlds)[:, None] + steps_ahead * self.config.timestep


@cache
def _synthetic() -> HandMotion:
    return fit_hand(reach_and_grasp())


def _gain(config: HandConfig, name: str) -> Parameter:
    low, high = config.bounds(name).values()
    return Parameter(name, getattr(config, name), low, high, GAINS[name], logarithmic=True)
