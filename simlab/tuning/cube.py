"""Coordinates in which every parameter runs from 0 to 1."""

import numpy as np

from simlab.arrays import Floats
from simlab.envs.parameters import Parameters


class UnitCube:
    """Maps each parameter's bounds onto 0 to 1: evenly, or by ratios if it is logarithmic."""

    def __init__(self, parameters: Parameters) -> None:
        self._low, self._high, self._by_ratio = parameters.low, parameters.high, parameters.logarithmic > 0
        self._shift = np.where(self._low > 0, 0, self._high * 1e-4 - self._low)  # keeps the logarithm off zero
        self._origin = self._warp(self._low)
        self._span = np.where(self._high > self._low, self._warp(self._high) - self._origin, 1)

    def inward(self, values: Floats) -> Floats:
        return (self._warp(values) - self._origin) / self._span

    def outward(self, unit: Floats) -> Floats:
        values = self._origin + unit * self._span
        values[..., self._by_ratio] = np.exp(values[..., self._by_ratio]) - self._shift[self._by_ratio]
        return np.clip(values, self._low, self._high)

    def _warp(self, values: Floats) -> Floats:
        return np.log(values + self._shift, where=self._by_ratio, out=values.copy())
