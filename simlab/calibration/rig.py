"""Simulates every candidate on every clip, in batches of worlds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.calibration.clips import RecordedClip, padded
from simlab.envs.parameters import Parameters
from simlab.interruption import check_cancelled
from simlab.physics.engine import Engine
from simlab.tuning.traces import Trace

NUMBERS_AT_ONCE = 3_000_000
"""Of the controls and signals of one call to the engine, unless a single clip takes more."""


class SimulatedRig(ABC):
    """A model with unknown parameters, and the way in which a clip's commands drive it."""

    parameters: Parameters
    timestep: float
    signals: Sequence[str]
    """The engine's, which side by side are the outputs."""
    width: int
    """How many outputs there are."""

    def __init__(self) -> None:
        self._engine: Engine | None = None
        self._size = 0

    @abstractmethod
    def make_engine(self, size: int) -> Engine: ...

    @abstractmethod
    def start(self, values: dict[str, Floats], clips: Sequence[RecordedClip]) -> tuple[dict[str, Floats], Floats]:
        """The engine's parameters, and the joints' positions and velocities, (clips or 1, candidates or 1, nq + nv).

        `values` has each of `parameters` as (1, candidates, ...), and the engine's have that shape too.
        """

    @abstractmethod
    def controls(self, values: dict[str, Floats], clips: Sequence[RecordedClip], steps: int) -> Floats:
        """(clips, candidates or 1, steps, controls)."""

    @abstractmethod
    def errors(self, outputs: Floats, measured: Floats) -> Floats:
        """Simulated less measured values, for those that count."""

    @abstractmethod
    def frames(self, outputs: Floats, clip: RecordedClip) -> Trace:
        """The signals and the scene of a trace, from the outputs at each of the clip's times."""

    def engine(self, size: int = 1) -> Engine:
        """One of at least this many worlds."""
        if self._engine is None or size > self._size:
            self._engine, self._size = self.make_engine(size), size
        return self._engine

    def simulate(self, candidates: Floats, clips: Sequence[RecordedClip], times: Sequence[Floats]) -> Floats:
        """The outputs at these times of each clip, as (candidates, clips, the most times, outputs).

        A time before the first step's end counts as that. A rollout that fails is NaN.
        """
        count, values = len(candidates), self.parameters.layout.split(candidates[None])
        rows = np.maximum(np.round(padded(times) / self.timestep, 6) - 1, 0)
        own, start = self.start(values, clips)
        start = np.broadcast_to(start, (len(clips), *start.shape[1:]))
        together = int(np.clip(NUMBERS_AT_ONCE / (count * (rows.max() + 1) * start.shape[-1]), 1, len(clips)))
        engine = self.engine(count * together)  # the worlds of one clip lie together, and so take like steps
        engine.set_model(slice(0, count * together), {name: _by_world(own[name], together, count) for name in own})

        before, parts = rows.astype(int), []
        for first in range(0, len(clips), together):
            check_cancelled()
            some = slice(first, first + together)
            size, steps = len(clips[some]), int(np.ceil(rows[some].max())) + 1
            state = np.zeros_like(engine.get_state(worlds := slice(0, size * count)))
            state[:, 1 : 1 + start.shape[-1]] = _by_world(start[some], size, count)
            engine.set_state(worlds, state)
            controls = _by_world(self.controls(values, clips[some], steps), size, count)
            motion = engine.advance(worlds, controls, steps, self.signals)
            signals = [motion.signals[name].reshape(size, count, steps, -1) for name in self.signals]
            parts.append(np.concatenate([_between(one, before[some], rows[some]) for one in signals], axis=-1))
        return np.ascontiguousarray(np.concatenate(parts).transpose(2, 0, 1, 3))


def _by_world(array: Floats, clips: int, candidates: int) -> Floats:
    return np.broadcast_to(array, (clips, candidates, *array.shape[2:])).reshape(clips * candidates, *array.shape[2:])


def _between(signal: Floats, before: Ints, rows: Floats) -> Floats:
    """(clips, times, candidates, width), from (clips, candidates, steps, width) at `rows`, which may be fractional."""
    clip, share = np.arange(len(signal))[:, None], (rows - before)[..., None, None]
    found = signal[clip, :, before]
    if share.any():
        found += share * (signal[clip, :, np.minimum(before + 1, signal.shape[2] - 1)] - found)
    return found
