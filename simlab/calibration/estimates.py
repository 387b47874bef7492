"""How well the data determine each fitted parameter."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from simlab.arrays import Floats, Ints
from simlab.calibration.fit import RobustFit
from simlab.calibration.misfit import Misfit
from simlab.calibration.rig import SimulatedRig
from simlab.tuning.intervals import UPPER_QUANTILE
from simlab.validation import StrictModel

DETERMINED = 0.035
"""A 95% interval within this share of a value leaves it all but surely within 5%."""
MOSTLY_PRIOR = 0.5
"""Undetermined is what the data narrow down to no less than this share of its prior's width."""
WIDEST_RATIO = 10
"""Or a scale whose interval spans more than this factor."""


class Estimate(StrictModel):
    parameter: str
    of: str
    """The joint, axis or marker, where a parameter has several values."""
    unit: str
    start: float
    value: float
    low: float
    high: float
    """The 95% interval."""
    status: Literal["determined", "rough", "undetermined"]


def estimate(
    fit: RobustFit, misfit: Misfit, candidate: Floats, finer: SimulatedRig, entries: Mapping[str, Sequence[str]]
) -> list[Estimate]:
    """From the fit's last linearisation. `entries` names the values of each parameter that has several.

    The variance has four parts: how far the fit moves when each block of motion, or each clip, is left out in turn,
    which holds however long errors last; what is left of the prior; how far it would move on the `finer` rig; and
    how far it stopped from the optimum.
    """
    here = fit.last
    weights = fit.weights(here, here.residuals)
    curved = here.jacobian * (weights / (1 + (here.residuals / here.scale) ** 2))  # the loss's second derivative
    pulls, curvature = here.jacobian * (weights * here.residuals), curved @ here.jacobian.T + np.diag(fit.prior)

    def left_out(groups: Ints) -> Floats:
        """The variance that leaving out each group of residuals in turn shows."""
        parts = [slice(*ends) for ends in pairwise(np.flatnonzero(np.diff(groups, prepend=-1, append=-1)))]
        mean = pulls.sum(axis=1) / len(parts)
        moves = [
            np.linalg.solve(curvature - curved[:, own] @ here.jacobian[:, own].T, pulls[:, own].sum(axis=1) - mean)
            for own in parts
        ]
        return np.square(moves).sum(axis=0) * (len(parts) - 1) / len(parts)

    from_noise = np.maximum(left_out(misfit.block), left_out(misfit.clip))
    inverse = np.linalg.inv(curvature)
    from_prior = inverse**2 @ fit.prior
    change = np.nan_to_num(misfit(fit.candidates(here.point[None]), finer)[0] - here.residuals)
    from_steps = (2 * inverse @ curved @ change) ** 2  # halving the step removes half of its error
    from_stopping = (inverse @ (pulls.sum(axis=1) + fit.prior_slope(here.point))) ** 2
    deviation = np.sqrt(from_noise + from_prior + from_steps + from_stopping)
    half, point = stdtrit(max(misfit.block[-1], 1), UPPER_QUANTILE) * deviation, fit.cube.inward(candidate)[fit.fitted]
    lows, highs = fit.candidates(np.clip([point - half, point + half], 0, 1))
    lows[(fit.parameters.low == 0) & (lows < 1e-15)] = 0  # which rounding in the cube leaves a hair above

    names = [(one, entry) for one in fit.parameters for entry in entries.get(one.name, [""])]
    found = []
    for place, share in zip(fit.fitted, deviation * np.sqrt(fit.prior), strict=True):
        (parameter, entry), value = names[place], candidate[place]
        low, high = min(lows[place], value), max(highs[place], value)
        is_scale = parameter.logarithmic and fit.parameters.low[place] > 0
        status: Literal["determined", "rough", "undetermined"] = "rough"
        if share > MOSTLY_PRIOR or (is_scale and high > WIDEST_RATIO * low):
            status = "undetermined"
        elif max(high - value, value - low) <= DETERMINED * abs(value):
            status = "determined"
        numbers = {"start": fit.parameters.start[place], "value": value, "low": low, "high": high}
        found.append(Estimate(parameter=parameter.name, of=entry, unit=parameter.unit, status=status, **numbers))
    return found
