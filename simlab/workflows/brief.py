"""Numbers and parameters, short enough for a person or an agent to read."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.envs.parameters import Parameters

NUMBERS_SHOWN = 40


def short(value: Any, digits: int = 5) -> Any:
    """Numbers, or lists of them, to a few significant digits."""
    if isinstance(value, list | tuple):
        return [short(item, digits) for item in value]
    return float(f"{value:.{digits}g}") if isinstance(value, float) and math.isfinite(value) else value


def short_within(values: ArrayLike, low: ArrayLike, high: ArrayLike, digits: int = 5) -> Floats:
    """Rounded, but never past a bound, so that whatever is shown can be sent back."""
    exact = np.asarray(values, float)
    rounded = np.array(short(exact.tolist(), digits))
    return np.where((rounded >= low) & (rounded <= high), rounded, exact)


def described(parameters: Parameters) -> dict[str, Any]:
    """Each parameter's start and bounds, with an array that repeats itself given once."""

    def compact(array: Floats) -> Any:
        while array.ndim and np.all(array == array[0]):
            array = array[0]
        return array.tolist() if array.size <= NUMBERS_SHOWN else "varies"

    return {
        one.name: {
            **({"shape": np.shape(one.start)} if np.ndim(one.start) else {}),
            **{key: compact(short_within(getattr(one, key), one.low, one.high)) for key in ("start", "low", "high")},
            **({"unit": one.unit} if one.unit else {}),
        }
        for one in parameters
    }
