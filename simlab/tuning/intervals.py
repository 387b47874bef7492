"""95% confidence intervals."""

from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from simlab.arrays import Floats

Interval: TypeAlias = tuple[float, float]

UPPER_QUANTILE = 0.975
Z = NormalDist().inv_cdf(UPPER_QUANTILE)


def share_interval(successes: int, trials: int) -> Interval:
    """Wilson's, which holds up at no successes and at no failures."""
    centre = (successes + Z * Z / 2) / (trials + Z * Z)
    half = Z * (successes * (trials - successes) / trials + Z * Z / 4) ** 0.5 / (trials + Z * Z)
    return round(centre - half, 12) + 0.0, round(centre + half, 12)


def paired_share_interval(wins: int, losses: int, trials: int) -> Interval:
    """Of a difference in shares of successes on the same trials, by Bonett and Price's adjustment of Wald's."""
    won, lost = (wins + 1) / (trials + 2), (losses + 1) / (trials + 2)
    half = Z * ((won + lost - (won - lost) ** 2) / (trials + 2)) ** 0.5
    return max(won - lost - half, -1.0), min(won - lost + half, 1.0)


def mean_interval(samples: Floats) -> Interval | None:
    """Student's. One sample gives none."""
    from scipy.special import stdtrit

    if len(samples) < 2:
        return None
    half = float(stdtrit(len(samples) - 1, UPPER_QUANTILE) * samples.std(ddof=1) / np.sqrt(len(samples)))
    return float(samples.mean()) - half, float(samples.mean()) + half
