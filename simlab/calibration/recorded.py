"""What the calibrations to users' own recordings share."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from pydantic import Field

from simlab.arrays import Floats
from simlab.calibration.clips import RecordedClip
from simlab.calibration.estimates import Estimate
from simlab.calibration.problem import Calibration
from simlab.calibration.recordings import recordings_from
from simlab.envs.assets import Assets
from simlab.envs.batch import all_cores
from simlab.envs.config import Config, Revision
from simlab.envs.task import Gate
from simlab.errors import BadInput
from simlab.interruption import StageProgress
from simlab.tuning.evidence import Wording
from simlab.tuning.problem import ProblemSpec


class RecordedConfig(Config):
    engine: Literal["auto", "warp", "mujoco"] = Field("auto", description="Our kernel, or the reference")
    recordings: str | None = Field(None, description="The clips, as the command stored them")
    unexplained: float = Field(0.5, gt=0, description="Gate on a clip's error, as a share of that of no model")
    revision: Revision = Field(1, le=1)


RecordedT = TypeVar("RecordedT", bound=RecordedConfig)


class Fitted(NamedTuple):
    candidate: Floats
    tried: int
    estimates: list[Estimate]


class RecordedCalibration(Calibration[RecordedT]):
    """A clip is explained if its error is well below that of a guess that needs no model."""

    command: str
    """The one that sets it up."""
    unit: str
    error_metrics: Sequence[str]
    """The metrics that have that unit."""
    fixed_gates: Sequence[Gate] = ()
    """Those of each clip that the config does not set."""
    allowed_failures = 0.25

    def __init__(self, spec: ProblemSpec, config: RecordedT, assets: Assets, threads: int | None) -> None:
        super().__init__(spec, config, assets, threads or all_cores())
        if config.recordings is None:
            raise self._refusal()
        self.recordings = recordings_from(assets[config.recordings])
        self.training, self.labels = self.recordings.training, self.recordings.labels
        self.clip_gates = [Gate("unexplained", config.unexplained), *self.fixed_gates]

    @classmethod
    def read_file(cls, field: str, path: Path, config: Any, assets: Assets) -> bytes:
        raise cls._refusal()

    @abstractmethod
    def fit(self, progress: StageProgress) -> Fitted:
        """From the training clips alone."""

    @property
    def engine(self) -> str:
        return self.rig.engine().name

    def cases(self, seeds: Sequence[int]) -> Sequence[int]:
        return range(len(self.recordings.held_out))

    def held_out(self, cases: Sequence[int]) -> Sequence[RecordedClip]:
        return [self.recordings.held_out[case] for case in cases]

    def wording(self) -> Wording:
        return Wording(
            units=dict.fromkeys(("cost", *self.error_metrics), self.unit), baseline="the model before the fit"
        )

    def leakage(self) -> str | None:
        return "the caller can read the recordings"

    def limits(self) -> dict[str, Any]:
        return super().limits() | {"sources": [list(source) for source in self.recordings.sources]}

    def explain(self, metrics: dict[str, Floats]) -> list[str]:
        missed = np.count_nonzero(~(metrics["unexplained"] <= self.config.unexplained))
        fact = (
            f"The fit explains little: on {missed} of the {len(metrics['unexplained'])} held-out clips, its error is "
            f"over {self.config.unexplained:.0%} of that of a guess with no model"
        )
        return [fact] * bool(missed)

    @classmethod
    def _refusal(cls) -> BadInput:
        return BadInput(f"this problem is made from recordings; give them to `simlab {cls.command}`")


def mean_size(errors: Floats, axis: int | tuple[int, ...]) -> Floats:
    """The mean absolute value of those that are not NaN. It is NaN if all are."""
    with np.errstate(invalid="ignore"):
        return np.nansum(np.abs(errors), axis) / np.isfinite(errors).sum(axis)
