"""How tables are described, and how they become the kernel's structs."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import warp as wp
from numpy.typing import NDArray

from simlab.arrays import Floats, Ints
from simlab.physics.simd.workspaces import lanes_in
from simlab.physics.tree.world_models import Fields

Columns: TypeAlias = Mapping[str, Any]
"""An array for each field of a struct, or `Columns` for a struct within it."""

Parameters: TypeAlias = Callable[[Fields], Columns]
"""Works out some worlds' columns of a table of lanes. Each is (worlds or 1, items, ...)."""

Tables: TypeAlias = dict[str, Columns | NDArray[Any] | Parameters | float]
"""By the names of the fields of `SharedTables` and `Workspace`."""


def shared_array(kind: Any, table: Any, place: Any) -> Any:
    """A Warp array of numbers, or of structs that hold no lanes, on the Warp device `place`."""
    if not isinstance(table, Mapping):
        records = np.array(table, wp.dtype_to_numpy(kind), order="C", ndmin=1)
    else:
        records = np.zeros(len(next(iter(table.values()))), kind.numpy_dtype())
        _fill(records, table)
    return wp.array(records, dtype=kind, device=place, copy=place != "cpu")


def _fill(records: NDArray[Any], columns: Columns) -> None:
    for name in records.dtype.names or ():
        if isinstance(columns[name], Mapping):
            _fill(records[name], columns[name])
        else:
            records[name] = columns[name]


def lanes_of(kind: Any, columns: Columns) -> Iterator[tuple[Ints, Floats]]:
    """For each field of a table of lanes: where its numbers lie in the table, and those, as (worlds or 1, numbers)."""
    start = 0
    for name, field in kind.vars.items():
        values, width = columns[name], lanes_in(field.type)
        lanes = start + np.add.outer(lanes_in(kind) * np.arange(values.shape[1]), np.arange(width))
        yield lanes.ravel(), values.reshape(len(values), lanes.size)
        start += width
