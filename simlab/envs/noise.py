"""Random numbers that are a function of an episode and a counter, so they need no state and no loop over worlds."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from simlab.arrays import Floats, Ints
from simlab.envs.seeds import EpisodeKey

NOISE_STREAM = 1
TABLE_BITS = 15
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def noise_keys(episodes: Sequence[EpisodeKey], stream: int = NOISE_STREAM) -> Floats:
    """A key for each episode, from a stream apart from its other draws. 53 bits, so that a float holds it exactly."""
    sequences = (np.random.SeedSequence(list(key), spawn_key=[stream]) for key in episodes)
    return np.array([sequence.generate_state(1, np.uint64)[0] >> 11 for sequence in sequences], float)


def uniform(keys: Floats, label: int, size: int) -> Floats:
    """(worlds, size) numbers from 0 to 1, and others for each `label`: SplitMix64 at a counter."""
    starts = _mixed(_mixed(keys.astype(np.uint64)) ^ np.uint64(label))
    return (_mixed(starts[:, None] + np.arange(1, size + 1, dtype=np.uint64) * GOLDEN) >> 11) / 2**53


def gaussian(keys: Floats, steps: Ints, size: int) -> Floats:
    """(worlds, size) standard normal numbers: SplitMix64 at a counter, through Box and Muller's transform."""
    pairs = (size + 1) // 2
    counters = steps.astype(np.uint64)[:, None] * np.uint64(pairs) + np.arange(1, pairs + 1, dtype=np.uint64)
    bits = _mixed(_mixed(keys.astype(np.uint64))[:, None] + counters * GOLDEN)
    radius = np.sqrt(-2 * np.log(((bits >> 32) + 0.5) / 2**32))
    angle = (bits & 0xFFFFFFFF) * (2 * np.pi / 2**32)
    return np.hstack([radius * np.cos(angle), radius * np.sin(angle)])[:, :size]


class TabledGaussian:
    """Noise like `gaussian` at a tenth of its cost: each draw is a run of one long table, from a hashed place."""

    def __init__(self, size: int, deviation: float) -> None:
        self._size, self._deviation = size, deviation

    def __call__(self, keys: Floats, steps: Ints) -> Floats:
        """(worlds, size)."""
        places = _mixed(keys.astype(np.uint64) + steps.astype(np.uint64) * GOLDEN) >> (64 - TABLE_BITS)
        return self._deviation * _runs(self._size)[places]


@cache
def _runs(size: int) -> Floats:
    return sliding_window_view(gaussian(np.zeros(1), np.zeros(1, np.int64), 2**TABLE_BITS + size)[0], size)


def _mixed(bits: NDArray[Any]) -> NDArray[Any]:
    """Of uint64, which NumPy's stubs lose track of in arithmetic."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
