"""The one problem of calibration: find the parameters under which a model's rollouts follow recorded clips."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simlab.arrays import Floats
from simlab.calibration.clips import RecordedClip, padded
from simlab.calibration.rig import SimulatedRig
from simlab.envs.task import Gate
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.problem import ConfigT, Problem

FAILED_COST = 10.0


class Calibration(Problem[ConfigT]):
    """A case is a clip. Each kind of calibration gives a rig, its clips, and what is measured of their errors."""

    rig: SimulatedRig
    training: Sequence[RecordedClip]
    clip_gates: Sequence[Gate]
    """What a clip must meet to count as a success."""

    @abstractmethod
    def held_out(self, cases: Sequence[int]) -> Sequence[RecordedClip]: ...

    @abstractmethod
    def measure(
        self, candidates: Floats, outputs: Floats, errors: Floats, clips: Sequence[RecordedClip]
    ) -> dict[str, Floats]:
        """Each metric as (candidates, clips). The first is the cost.

        `outputs` and `errors` are (candidates, clips, frames, width). An error is NaN where nothing was measured.
        """

    def predict(self, candidates: Floats, clips: Sequence[RecordedClip]) -> Floats:
        """The rig's outputs at each frame, as (candidates, clips, the most frames, outputs)."""
        return self.rig.simulate(candidates, clips, [clip.times for clip in clips])

    def duration(self, clip: RecordedClip) -> float:
        return float(clip.times[-1])

    def evaluate(self, candidates: Floats, cases: Sequence[int], *, traced: bool = False) -> Evaluation:
        return self._compare(candidates, self.held_out(cases), cases, traced)

    def evaluate_training(self, candidates: Floats, *, traced: bool = False) -> Evaluation:
        return self._compare(candidates, self.training, range(len(self.training)), traced)

    def _compare(
        self, candidates: Floats, clips: Sequence[RecordedClip], cases: Sequence[int], traced: bool
    ) -> Evaluation:
        outputs = self.predict(candidates, clips)
        errors = self.rig.errors(outputs, padded([clip.measured for clip in clips], fill=np.nan))
        metrics = self.measure(candidates, outputs, errors, clips)
        pairs = [pair for row in outputs for pair in zip(row, clips, strict=True)] if traced else []
        evaluation = Evaluation.judged(
            self.clip_gates,
            cases,
            next(iter(metrics.values())),
            metrics,
            failure=("numerical", FAILED_COST),
            traces=[self.rig.frames(own[: len(clip.times)], clip) for own, clip in pairs],
            residuals=errors.reshape(len(errors), -1),
        )
        return replace(evaluation, time=evaluation.time + [self.duration(clip) for clip in clips])
