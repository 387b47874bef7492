"""CableCalibration: fit a cable's physics to tracked markers, and learn a correction for the rest."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from simlab.arrays import Floats
from simlab.calibration.cables.config import RecordedCableConfig
from simlab.calibration.cables.correction import Correction
from simlab.calibration.cables.glitches import mend_held, mend_start
from simlab.calibration.cables.rig import CableRig
from simlab.calibration.cables.setup import CableSetup
from simlab.calibration.clips import RecordedClip, padded
from simlab.calibration.estimates import estimate
from simlab.calibration.fit import RobustFit
from simlab.calibration.misfit import Misfit
from simlab.calibration.recorded import Fitted, RecordedCalibration, mean_size
from simlab.calibration.recordings import spread_out
from simlab.envs.assets import Assets, FileField
from simlab.envs.parameters import Parameters
from simlab.envs.plots import Plot
from simlab.errors import BadPack
from simlab.interruption import StageProgress
from simlab.recordings.markers import LONGEST_PERIOD, MOST_MARKERS, SHORTEST_PERIOD
from simlab.tuning.problem import ProblemSpec

FIT_INTERVAL = 0.1
COARSE_LINKS, COARSE_TIMESTEP = 10, 0.01
FIRST_SECONDS, COARSE_SECONDS = 40, 100
"""Of the clips that the first two stages of the fit use."""
FLAWS = ("stretch", "grip_roll", "grip_stiffness", "grip_tilt", "kinks", "local_stiffness")
"""Where a cable and its grips differ from uniform and rigid ones."""
WORTH_THE_FLAWS = 0.03
"""The share of the error that they must remove, to be fitted."""
VALIDATION_SHARE = 4
"""One training clip in this many decides how far the correction is trusted."""
USUAL_CANDIDATES = 700


class CableCalibration(RecordedCalibration[RecordedCableConfig]):
    """Fit a cable to tracked markers. A candidate is the physics' parameters, and then the correction's weights."""

    Config, command, unit = RecordedCableConfig, "calibrate-cable", "m"
    files = {"recordings": FileField(".npz")}
    error_metrics = ("marker_distance", "position_mae", "physics_distance", "physics_mae")
    rig: CableRig

    def __init__(self, spec: ProblemSpec, config: RecordedCableConfig, assets: Assets, threads: int | None) -> None:
        super().__init__(spec, config, assets, threads)
        first = self.training[0]
        for clip in (*self.training, *self.recordings.held_out):
            widths = clip.commands.shape[1], clip.measured.shape[1]
            even = np.allclose(np.diff(clip.times), first.times[1])
            if widths != (3 * len(set(config.held or ())), first.measured.shape[1]) or widths[1] % 3 or not even:
                raise BadPack("the recordings are not of one cable's markers")
        if first.measured.shape[1] > 3 * MOST_MARKERS or not SHORTEST_PERIOD <= first.times[1] <= LONGEST_PERIOD:
            raise BadPack("the recordings have too many markers, or frames too near or too far apart")
        self.setup = setup = CableSetup(self.training, config.held or ())
        self.training = self.mended(self.training)
        self.rig = CableRig(setup, config, config.links, config.timestep, self.threads or 1)
        self.correction = Correction(setup, config.hidden)
        self.parameters = Parameters(*self.rig.parameters, *self.correction.parameters)
        self.frames = max(len(clip.times) for clip in self.recordings.held_out)
        middle, lines = setup.free[len(setup.free) // 2], ("corrected", "measured", "physics alone")
        self.plots = [Plot(signal="error", title="The free markers' mean distance", unit="m", series=lines[::2])]
        self.plots += [Plot(signal=axis, title=f"Marker {middle}: {axis}", unit="m", series=lines) for axis in "xyz"]

    def mended(self, clips: Sequence[RecordedClip]) -> list[RecordedClip]:
        return [
            clip._replace(commands=self.held_paths(clip.measured[None, 0], clip.commands[None])[0]) for clip in clips
        ]

    def held_paths(self, first: Floats, commands: Floats) -> Floats:
        """Mended commands, (clips, frames, numbers), given also the first frame of all markers, (clips, numbers)."""
        held = commands.reshape(*commands.shape[:2], -1, 3)
        return mend_held(self.setup, first.reshape(len(first), -1, 3), held).reshape(commands.shape)

    def held_out(self, cases: Sequence[int]) -> Sequence[RecordedClip]:
        return self.mended(super().held_out(cases))

    def physics(self, candidate: Floats, clips: Sequence[RecordedClip]) -> Floats:
        """The free markers' coordinates, (clips, frames, numbers). A failed rollout is run again in shorter steps."""
        own = candidate[None, : self.rig.parameters.layout.size]
        outputs = self.rig.simulate(own, clips, [clip.times for clip in clips])[0]
        if failed := np.flatnonzero(np.isnan(outputs[:, -1, 0])).tolist():
            again = self._careful.simulate(
                own, [clips[index] for index in failed], [clips[index].times for index in failed]
            )[0]
            outputs[failed, : again.shape[1]] = again
        return outputs

    def corrected(self, candidate: Floats, simulated: Floats, clips: Sequence[RecordedClip]) -> Floats:
        weights = candidate[self.rig.parameters.layout.size :]
        return simulated + self.correction(weights, simulated, padded([clip.commands for clip in clips]))

    def predict(self, candidates: Floats, clips: Sequence[RecordedClip]) -> Floats:
        """The corrected coordinates, and beside them those of the physics alone."""
        pairs = [(candidate, self.physics(candidate, clips)) for candidate in candidates]
        return np.array([np.concatenate([self.corrected(*pair, clips), pair[1]], axis=2) for pair in pairs])

    def measure(
        self, candidates: Floats, outputs: Floats, errors: Floats, clips: Sequence[RecordedClip]
    ) -> dict[str, Floats]:
        """From the third frame on. `position_mae` is over the coordinates of all markers, held ones included."""
        alone = errors + outputs[..., self.rig.width :] - outputs[..., : self.rig.width]
        distances = [_distance(one) for one in (errors, alone)]
        share = len(self.setup.free) / self.setup.markers
        return {
            "marker_distance": distances[0],
            "position_mae": share * mean_size(errors[:, :, 2:], (2, 3)),
            "physics_distance": distances[1],
            "physics_mae": share * mean_size(alone[:, :, 2:], (2, 3)),
            "unexplained": distances[1] / np.maximum(self._without_a_model(clips), self._usual_error),
        }

    def fit(self, progress: StageProgress) -> Fitted:
        """A uniform cable on a few clips, then its flaws too, both with few links and long steps; then all in full."""
        setup, parameters = self.setup, self.rig.parameters
        fit = RobustFit(
            parameters, lambda tried: progress("Fitting the physics", tried / (tried + USUAL_CANDIDATES / 3))
        )
        links, timestep = min(self.config.links, COARSE_LINKS), max(self.config.timestep, COARSE_TIMESTEP)
        coarse = CableRig(setup, self.config, links, timestep, self.threads or 1)
        first, second = (Misfit(coarse, self._some(length), FIT_INTERVAL) for length in (FIRST_SECONDS, COARSE_SECONDS))
        grid, shares = np.tile(parameters.start, (16, 1)), np.geomspace(1e-6, 0.1, 16)
        parameters.layout.split(grid)["stiffness"][:] = parameters["stiffness"].high * shares
        fit.hold([*FLAWS, "curvature", "twist"])
        best = fit.descend(first, fit.best_of(first, grid), 10, 0.02)
        fit.hold(FLAWS)
        uniform = fit.descend(second, best, 20, 0.01, self._other_twists)
        fit.hold(())
        flawed = fit.descend(second, uniform, 20, 0.003)

        misfit = Misfit(self.rig, self.training, FIT_INTERVAL)
        fit.hold(FLAWS[1:])
        uniform = fit.descend(misfit, uniform, 6, 0.005)
        plain = fit.last
        fit.hold(())
        best = fit.descend(misfit, flawed, 8, 0.002)
        if misfit.size(best) > (1 - WORTH_THE_FLAWS) * misfit.size(uniform):
            fit.hold(FLAWS[1:])
            best, fit.last = uniform, plain
        estimates = estimate(fit, misfit, best, self.rig.finer(links=2, steps=2), self.rig.rod.entries)
        return Fitted(np.append(best, self._learn(best, progress)), fit.tried, estimates)

    @cached_property
    def _careful(self) -> CableRig:
        return self.rig.finer(links=1, steps=8)

    @cached_property
    def _usual_error(self) -> float:
        return max(float(self._without_a_model(self.training).mean()), 1e-9)

    def _some(self, seconds: float) -> list[RecordedClip]:
        return spread_out(self.training, max(1, round(seconds / np.mean([clip.times[-1] for clip in self.training]))))

    def _other_twists(self, candidate: Floats) -> list[Floats]:
        others = np.tile(candidate, (8, 1))
        self.rig.parameters.layout.split(others)["twist"][:] = np.linspace(-np.pi, np.pi, len(others), endpoint=False)
        return [others] * (len(self.setup.clamps) == 2)

    def _without_a_model(self, clips: Sequence[RecordedClip]) -> Floats:
        """Each clip's error if the cable kept its first shape, but for being carried along by its grips."""
        setup, along, found = self.setup, np.append(0, np.cumsum(self.setup.gaps)), []
        blend = np.array([np.interp(along[setup.free], along[setup.held], row) for row in np.eye(len(setup.held))]).T
        for clip in clips:
            held, measured = (one.reshape(len(one), -1, 3) for one in (clip.commands, clip.measured))
            guess = mend_start(setup, measured[None, :2], held[None, :2])[0][0, setup.free] + blend @ (held - held[0])
            found.append(_distance((guess - measured[:, setup.free]).reshape(len(held), -1)))
        return np.array(found)

    def _learn(self, physics: Floats, progress: StageProgress) -> Floats:
        """The correction's weights. It is scaled down to what helps on training clips that a first one never saw."""
        correction, clips = self.correction, self.training
        if not self.config.hidden or len(clips) < 2:
            return correction.parameters.start
        simulated, commands = self.physics(physics, clips), padded([clip.commands for clip in clips])
        inputs = correction.inputs(simulated, commands)
        errors = -self.rig.errors(simulated, padded([clip.measured for clip in clips], fill=np.nan))
        usable, aside = np.isfinite(errors).sum(axis=2) > 0, np.arange(len(clips)) % VALIDATION_SHARE == 1
        if not (usable[aside].any() and usable[~aside].any()):
            return correction.parameters.start
        rows = usable & ~aside[:, None]
        trial = correction.learn(
            inputs[rows], errors[rows], lambda share: progress("Learning the correction", share / 2)
        )
        added, factors = correction(trial, simulated[aside], commands[aside]), np.linspace(0, 1, 11)
        left = np.array([mean_size(errors[aside] - factor * added, (0, 1, 2)) for factor in factors])
        if left.min() > 0.99 * left[0]:
            return correction.parameters.start
        weights = correction.learn(
            inputs[usable], errors[usable], lambda share: progress("Learning the correction", (1 + share) / 2)
        )
        return correction.scaled(weights, factors[left.argmin()])


def _distance(errors: Floats) -> Floats:
    """The markers' mean distance from the third frame on, from their coordinates' errors, (..., frames, numbers)."""
    return mean_size(np.linalg.norm(errors.reshape(*errors.shape[:-1], -1, 3)[..., 2:, :, :], axis=-1), (-2, -1))
