"""Every patch goes into a draft, and the running model is written only when the whole draft is sound."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from simlab.arrays import Bools, Ints
from simlab.errors import BadInput, unknown
from simlab.live.arguments import MAX_VALUES, Patch
from simlab.live.simulation import Array, Simulation
from simlab.validation import finite_array

UNIT_TOLERANCE = 1e-4


class FieldRule(NamedTuple):
    least: float = 0.0
    most: float = inf


SIGNED, NOT_NEGATIVE, FRACTION = FieldRule(least=-inf), FieldRule(), FieldRule(most=1.0)


class Draft:
    """Copies of the arrays that the patches change, by root and field."""

    def __init__(self, simulation: Simulation, patches: Sequence[Patch]) -> None:
        self._simulation = simulation
        self.arrays: dict[tuple[str, str], Array] = {}
        self._patched: dict[tuple[str, str], Bools] = {}
        for number, patch in enumerate(patches):
            try:
                self._add(patch)
            except BadInput as error:
                raise BadInput(f"patch {number}: {error}. Nothing was written") from None
        try:
            self.notes = simulation.complete(self)
        except BadInput as error:
            raise BadInput(f"{error}. Nothing was written") from None

    def new(self, root: str, field: str) -> Array:
        """A field as it would be after the edit."""
        return self.arrays[root, field] if (root, field) in self.arrays else self._simulation.read(root, field)

    def rows(self, root: str, field: str) -> Ints:
        return np.flatnonzero(self._patched.get((root, field), ()))

    def scale_with_mass(self, **powers: int) -> None:
        """Scale each named field of the model by this power of each body's change in mass."""
        if not len(rows := self.rows("model", "body_mass")):
            return
        old, new = self._simulation.read("model", "body_mass")[rows], self.new("model", "body_mass")[rows]
        for body in rows[(old <= 0) | (new <= 0)]:
            raise BadInput(f"body_mass[{body}] must be positive both before and after, as its inertia scales with it")
        for field, power in powers.items():
            scaled = self._stage("model", field)
            with np.errstate(all="ignore"):
                scaled[rows] = (scaled[rows].T * (new.astype(np.float64) / old) ** power).T
            if not np.isfinite(scaled[rows]).all():
                raise BadInput(f"this body_mass would make {field} too large for {scaled.dtype}")

    def check_unit(self, root: str, field: str, places: Ints) -> None:
        """`places` (quaternions, 4) index the flattened field."""
        if (root, field) in self.arrays:
            new = self.arrays[root, field]
            patched = np.repeat(self._patched[root, field], new[0].size)[places].any(axis=1)
            for place in places[patched & (abs(np.linalg.norm(new.ravel()[places], axis=1) - 1) > UNIT_TOLERANCE)]:
                raise BadInput(f"{field} must hold a unit quaternion at row {place[0] // new[0].size}")

    def _stage(self, root: str, field: str) -> Array:
        if (root, field) not in self.arrays:
            array = self.arrays[root, field] = self._simulation.read(root, field).copy()
            self._patched[root, field] = np.zeros(len(array), bool)
        return self.arrays[root, field]

    def _add(self, patch: Patch) -> None:
        field, rules = patch.field, self._simulation.editable()[patch.root]
        if field not in rules:
            raise unknown(f"editable {patch.root} field", field, rules)
        array, rule = self._stage(patch.root, field), rules[field]
        rows = range(len(array)) if patch.indices is None else patch.indices
        patched = self._patched[patch.root, field]
        shape = len(rows), *array.shape[1:]
        if np.prod(shape) > MAX_VALUES:
            raise BadInput(f"a patch takes at most {MAX_VALUES:,} values; give fewer indices of {field}")
        for row in rows:
            if not 0 <= row < len(array):
                raise BadInput(f"{field} has rows 0 to {len(array) - 1}, and no row {row}")
            if patched[row]:
                raise BadInput(f"row {row} of {field} is given twice")
            patched[row] = True
        values = finite_array(patch.values, f"the values of {field}")
        if values.shape != shape:
            raise BadInput(f"the values of {field} must have shape {shape}, not {values.shape}")
        if abs(values).max() > float(np.finfo(array.dtype).max):
            raise BadInput(f"the values of {field} must be finite as {array.dtype}")
        if values.min() < rule.least:
            raise BadInput(f"{field} must be at least {rule.least:g}, not {values.min():g}")
        if values.max() > rule.most:
            raise BadInput(f"{field} must be at most {rule.most:g}, not {values.max():g}")
        array[rows] = values


def check_ordered(what: str, lower: Array, upper: Array, rows: Ints) -> None:
    for row in rows[lower[rows] > upper[rows]]:
        raise BadInput(f"{what}[{row}] would have its lower end, {lower[row]:g}, above its upper end, {upper[row]:g}")
