"""Seeds as users give them, and the random stream of each episode."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from simlab.errors import BadInput

MAX_SEEDS = 10_000
MAX_SEED = 2**128 - 1

Seeds: TypeAlias = str | int | Iterable[int]


class EpisodeKey(NamedTuple):
    """All that decides how an episode starts."""

    seed: int
    number: int = 0
    """How many episodes the world has had since it was given the seed."""

    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.number] if self.number else self.seed)

    def later(self, episodes: int = 1) -> "EpisodeKey":
        return EpisodeKey(self.seed, self.number + episodes)


def check_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= int(seed) <= MAX_SEED:
        raise BadInput(f"a seed must be a whole number from 0 to 2**128 - 1, not {seed!r:.60}")
    return int(seed)


def parse_seeds(seeds: Seeds, what: str = "seeds") -> list[int]:
    """Distinct seeds, from numbers or from text such as "0,1,2" and "200-209"."""
    given = _written(seeds, what) if isinstance(seeds, str) else seeds if isinstance(seeds, Iterable) else [seeds]
    parsed = [check_seed(seed) for seed in islice(given, MAX_SEEDS + 1)]
    if not 0 < len(parsed) <= MAX_SEEDS:
        raise BadInput(f"{what}: give from 1 to {MAX_SEEDS:,} seeds")
    if repeated := [seed for seed, count in Counter(parsed).items() if count > 1]:
        raise BadInput(f"{what}: repeated seeds would count twice: {format_seeds(repeated)}")
    return parsed


def format_seeds(seeds: Iterable[int], most: int = 8) -> str:
    """Seeds as `parse_seeds` reads them, cut short after `most` runs."""
    runs: list[list[int]] = []
    for seed in seeds:
        if runs and runs[-1][1] == seed - 1:
            runs[-1][1] = seed
        else:
            runs.append([seed, seed])
    written = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    return ",".join(written[:most] + ["..."] * (len(runs) > most))


def _written(text: str, what: str) -> Iterable[int]:
    for part in filter(None, map(str.strip, text.split(","))):
        match = re.fullmatch(r"([0-9]{1,39})(?:\s*[-–]\s*([0-9]{1,39}))?", part)
        if not match:
            raise BadInput(f"{what}: cannot read {part!r:.60}; write seeds like 0,1,2 or 200-209")
        first, last = int(match[1]), int(match[2] or match[1])
        if last < first:
            raise BadInput(f"{what}: the range {part} runs backwards")
        yield from range(first, last + 1)
