"""ServoCalibration: fit a robot's servos to commanded and measured positions."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from simlab.arrays import Floats
from simlab.calibration.clips import RecordedClip, resampled
from simlab.calibration.estimates import estimate
from simlab.calibration.fit import RobustFit
from simlab.calibration.misfit import Misfit
from simlab.calibration.recorded import Fitted, RecordedCalibration, RecordedConfig, mean_size
from simlab.calibration.recordings import spread_out
from simlab.calibration.servos.rig import ServoRig
from simlab.calibration.servos.unknowns import LONGEST_DELAY, MASS_SHIFT, TIMESTEP
from simlab.envs.assets import Assets, FileField
from simlab.envs.plots import Plot
from simlab.envs.task import Gate
from simlab.errors import BadPack
from simlab.interruption import StageProgress
from simlab.physics.drawing.figure import Figure
from simlab.physics.robots.driven_robot import DrivenRobot
from simlab.physics.robots.loading import BUILT_IN, built_in_robot, read_robot
from simlab.physics.robots.roles import joint_roles
from simlab.physics.robots.visuals import robot_figure
from simlab.tuning.problem import Baseline, ProblemSpec

COARSE_TIMESTEP = 0.01
FIT_INTERVAL = 0.02
FREQUENCIES, DELAY_SHARES, ROTORS = (10, 20, 45, 100), (0.2, 0.6, 0.9), (0.1, 1.0)
"""The grid of first guesses: rad/s; of the lag; and the armature, as a share of the largest inertia."""
LIMIT_SHARES = np.array([0.9, 0.7, 0.5, 0.35])
"""Of a servo's peak torque: limits to try, since one that is never reached has no slope."""
USUAL_ROUNDS = 15
FEW_CLIPS = 4
EXACT_ENOUGH = 0.15
"""Long steps serve while they change the motion by less than this share of the error."""
WORTH_IT = 0.03
"""The share of the error that sticking friction, or moving the centres of mass, must remove."""
JOINT_GATE = 0.5


class ServoConfig(RecordedConfig):
    model: str = Field("panda", description='An MJCF or URDF file, "panda" or "allegro"')
    joints: tuple[str, ...] | None = Field(
        None, min_length=1, description="Those with servos; by default those with actuators"
    )
    fit: tuple[str, ...] = Field((), max_length=32, description="Further parameters, such as payload or body_mass.hand")
    timestep: float | None = Field(None, ge=1e-4, le=0.02, description="One physics step, s; by default about 0.002")
    sticking: bool | None = Field(None, description="Whether dry friction holds without creep; by default, what fits")


class ServoCalibration(RecordedCalibration[ServoConfig]):
    """Fit a robot's servos to commanded and measured positions."""

    fixed_gates = (Gate("worst_joint_share", JOINT_GATE),)
    Config, command = ServoConfig, "calibrate"
    files = {"model": FileField(".xml", BUILT_IN), "recordings": FileField(".npz")}
    error_metrics = ("position_mae", "position_rmse")
    rig: ServoRig

    def __init__(self, spec: ProblemSpec, config: ServoConfig, assets: Assets, threads: int | None) -> None:
        super().__init__(spec, config, assets, threads)
        self.robot = robot = make_robot(config, assets)
        for clip in (*self.training, *self.recordings.held_out):
            signals = clip.commands, clip.measured
            if not all(one.shape[1] == len(robot.joints) and np.isfinite(one).all() for one in signals):
                raise BadPack(f"the recordings are not of these {len(robot.joints)} joints")
        commands = np.vstack([clip.commands for clip in self.training])
        measured = np.vstack([clip.measured for clip in self.training])
        self._pose = robot.pose(np.median(measured, axis=0))
        self._period = float(np.median([clip.times[-1] / (len(clip.times) - 1) for clip in self.training]))
        self._usual_error = np.abs(commands - measured).mean()
        travel = np.abs(commands - np.median(commands, axis=0)).mean(axis=0)
        self._travel = np.maximum(travel, travel.max() / 5)

        self.timestep = config.timestep or self._dividing(TIMESTEP)
        self.rig = self._rig(self.timestep, bool(config.sticking))
        self.parameters, self.unit = self.rig.parameters, robot.unit("rad")
        self.labels = [*robot.sentences(), *self.labels]
        if not robot.servos:
            self.labels.append("The model came with no position servos, so the start has gains that suit its inertia")
        self.plots = [Plot(signal="error", title="Each joint's error", unit=self.unit, series=tuple(robot.joints))]
        self.plots += [
            Plot(
                signal=f"joint{index}",
                title=joint,
                unit="m" if slide else "rad",
                series=("simulated", "measured", "commanded"),
            )
            for index, (joint, slide) in enumerate(zip(robot.joints, robot.slides, strict=True))
        ]
        self.frames = int(max(min(len(clip.times), 100 * clip.times[-1]) for clip in self.recordings.held_out)) + 1

    @classmethod
    def read_file(cls, field: str, path: Path, config: Any, assets: Assets) -> bytes:
        return (
            read_robot(path, keep_servos=True) if field == "model" else super().read_file(field, path, config, assets)
        )

    @property
    def figure(self) -> Figure:
        return robot_figure(self.robot.whole.model, self.config.model, self.assets)

    def measure(
        self, candidates: Floats, outputs: Floats, errors: Floats, clips: Sequence[RecordedClip]
    ) -> dict[str, Floats]:
        """With no model, one would guess that each joint is where it was told to be."""
        each, lagging = mean_size(errors, 2), [np.abs(clip.commands - clip.measured).mean() for clip in clips]
        return {
            "position_mae": each.mean(axis=2),
            "position_rmse": np.sqrt(mean_size(errors**2, (2, 3))),
            "unexplained": each.mean(axis=2) / np.maximum(lagging, self._usual_error),
            "worst_joint_share": (each / self._travel).max(axis=2),
            "worst_joint": (each / self._travel).argmax(axis=2).astype(float),
        }

    def explain(self, metrics: dict[str, Floats]) -> list[str]:
        worst = metrics["worst_joint"][metrics["worst_joint_share"] > JOINT_GATE].astype(int)
        joints = ", ".join(self.robot.joints[joint] for joint in np.unique(worst))
        return super().explain(metrics) + [f"The commands do not explain the motion of {joints}"] * bool(joints)

    def baselines(self) -> dict[str, Baseline]:
        """The model as it came, with its own kind of friction."""
        config = self.config.model_copy(update={"sticking": False})
        return {"baseline": Baseline(type(self)(self.spec, config, self.assets, self.threads), self.parameters.start)}

    def fit(self, progress: StageProgress) -> Fitted:
        """First on a few clips, in long steps while those are exact enough. That settles the rig's `sticking`, and
        whether the centres of mass are fitted too. Then on all clips, in the model's own steps.
        """
        usual = USUAL_ROUNDS * self.parameters.layout.size
        fit = RobustFit(self.parameters, lambda tried: progress("Fitting the servos", tried / (tried + usual / 2)))
        timestep, few = max(self._dividing(COARSE_TIMESTEP), self.timestep), spread_out(self.training, FEW_CLIPS)
        misfit = Misfit(self._rig(timestep, self.rig.sticking), few, FIT_INTERVAL)
        fit.hold([MASS_SHIFT, "payload_position", "passive_damping", "offset", "torque_limit"])
        best = fit.descend(misfit, self._first_guess(fit, misfit), 10, 0.05)
        fit.hold([MASS_SHIFT])
        best = fit.descend(misfit, best, 30, 0.01, self._lower_limits)
        if not np.abs(misfit(best[None]) - misfit(best[None], self.rig)).mean() < EXACT_ENOUGH * misfit.size(best):
            timestep, misfit = self.timestep, Misfit(self.rig, few, FIT_INTERVAL)
            best = fit.descend(misfit, best, 30, 0.003, self._lower_limits)

        if self.config.sticking is None:
            sticky = Misfit(self._rig(timestep, sticking=True), few, FIT_INTERVAL)
            if sticky.size(other := fit.descend(sticky, best, 20, 0.01)) < (1 - WORTH_IT) * misfit.size(best):
                best, misfit, self.rig = other, sticky, self._rig(self.timestep, sticking=True)
        fit.hold(())
        if misfit.size(other := fit.descend(misfit, best, 20, 0.003)) < (1 - WORTH_IT) * misfit.size(best):
            best = other
        else:
            fit.hold([MASS_SHIFT])
        misfit = Misfit(self.rig, self.training, FIT_INTERVAL, misfit.rig if timestep > self.timestep else None)
        best = fit.descend(misfit, best, 15, leaps=self._lower_limits)
        best = self.parameters.layout.join(self.rig.effective(self.parameters.layout.split(best)))
        finer = self._rig(self.timestep / 2, self.rig.sticking)
        return Fitted(best, fit.tried, estimate(fit, misfit, best, finer, self.rig.entries))

    def lags(self, candidate: Floats) -> Floats:
        """How long each simulated joint lags behind its command in all, s: by the delay, its damping and the hold."""
        clips = spread_out(self.training, FEW_CLIPS)
        outputs = self.predict(candidate[None], clips)[0][..., self.robot.columns]
        return _lags([clip._replace(measured=own[: len(clip.times)]) for clip, own in zip(clips, outputs, strict=True)])

    @cached_property
    def _inertia(self) -> Floats:
        """Of each driven joint's links, without its motor."""
        ratios, whole = self.robot.ratios_at(self._pose), self.robot.whole
        return np.diag(ratios.T @ whole.mass_matrix(self._pose) @ ratios) - whole.model.dof_armature[self.robot.columns]

    def _rig(self, timestep: float, sticking: bool) -> ServoRig:
        c = self.config
        return ServoRig(self.robot, self._pose, timestep, c.fit, sticking, c.engine, self.threads or 1)

    def _dividing(self, timestep: float) -> float:
        """The longest step up to about this one that divides the commands' period."""
        period = 1 / float(f"{1 / self._period:.4g}")
        return period / math.ceil(period / timestep - 0.01) if period > timestep else timestep

    def _first_guess(self, fit: RobustFit, misfit: Misfit) -> Floats:
        """From servos that each have the measured lag. Each joint takes those that suit it best."""
        layout, start = self.parameters.layout, self.parameters.layout.split(self.parameters.start)
        weight = np.abs(self.robot.whole.gravity_torques(self._pose) @ self.robot.ratios_at(self._pose))
        start["torque_limit"] = np.maximum(start["torque_limit"], 2 * weight)  # the real robot held itself up
        lags = np.maximum(_lags(spread_out(self.training, FEW_CLIPS)) - self._period / 2, 0.004)
        rotors = [np.full(len(lags), share * self._inertia.max()) for share in ROTORS]
        rotors, guesses = [start["armature"]] if start["armature"].all() else rotors, []
        for share, frequency, armature in product(DELAY_SHARES, FREQUENCIES, rotors):
            delay, kp = share * np.median(lags), (self._inertia + armature) * frequency**2
            damping = kp * np.maximum(lags - delay, 0.5 / frequency)
            friction = np.maximum(start["friction"], kp * self._usual_error / 30)
            servos = {"stiffness": kp, "damping": damping, "armature": armature, "delay": delay, "friction": friction}
            guesses.append(layout.join(start | servos))
        grid = np.clip(guesses, self.parameters.low, self.parameters.high)
        errors = np.nan_to_num(np.abs(misfit(grid)), nan=1.0) @ (misfit.column[:, None] == range(len(lags)))
        mixed = []
        for rows in np.split(np.arange(len(grid)), len(DELAY_SHARES)):
            mixed.append(grid[rows[0]].copy())
            best = rows[errors[rows].argmin(axis=0)]
            for name in ("stiffness", "damping", "armature", "friction"):
                layout.split(mixed[-1])[name][:] = layout.split(grid)[name][best, range(len(lags))]
        return fit.best_of(misfit, np.vstack([*mixed, grid[errors.sum(axis=1).argmin()], self.parameters.start]))

    def _lower_limits(self, candidate: Floats) -> list[Floats]:
        """For each servo that stays below its torque limit, candidates in which it would not."""
        values, peaks = self.parameters.layout.split(candidate), []
        for clip in self.training:
            times = np.arange(0, clip.times[-1], max(self._period, FIT_INTERVAL))
            measured = resampled(times, clip.times, clip.measured)
            sent = resampled(times - values["delay"] - self._period / 2, clip.times, clip.commands)
            gaps = sent + values["offset"] - measured
            damping = np.maximum(values["damping"] - values["passive_damping"], 0)
            speeds = np.gradient(measured, times, axis=0) if len(times) > 1 else 0
            peaks.append(np.abs(values["stiffness"] * gaps - damping * speeds).max(axis=0))
        groups, first, peak = [], self.parameters.layout.slices["torque_limit"].start, np.max(peaks, axis=0)
        for joint in np.flatnonzero(peak < values["torque_limit"]):
            groups.append(np.tile(candidate, (len(LIMIT_SHARES), 1)))
            groups[-1][:, first + joint] = np.maximum(LIMIT_SHARES * peak[joint], self.parameters.low[first + joint])
        return groups


def make_robot(config: ServoConfig, assets: Assets) -> DrivenRobot:
    xml = assets[config.model] if config.model in assets else built_in_robot(config.model)
    return DrivenRobot(xml, joint_roles(xml, config.joints))


def _lags(clips: Sequence[RecordedClip]) -> Floats:
    """For each joint, the shift of its commands in time that best matches its positions, s."""
    shifts, squares = np.arange(0, 1.5 * LONGEST_DELAY, 0.001), 0.0
    for clip in clips:
        first = min(np.searchsorted(clip.times, LONGEST_DELAY), len(clip.times) // 2)
        rows = slice(first, None, 1 + len(clip.times) // 300)
        earlier = resampled((clip.times[rows] - shifts[:, None]).ravel(), clip.times, clip.commands)
        squares += np.var(earlier.reshape(len(shifts), -1, earlier.shape[1]) - clip.measured[rows], axis=1)
    return shifts[np.argmin(squares, axis=0)]
