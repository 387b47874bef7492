"""The threads' working memory.

A workspace is a struct of arrays that lie one after another. Its first, `everything`, spans the others.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import warp as wp

from simlab.arrays import Floats
from simlab.physics.simd.devices import Device
from simlab.physics.simd.lanes import LANES
from simlab.physics.warp_runtime import outside_captures


def lanes_in(kind: Any) -> int:
    return wp.types.type_size_in_bytes(kind) // (8 * LANES)


def starts_in(struct: Any, lengths: Mapping[str, int]) -> tuple[dict[str, int], int]:
    """Where each array of a workspace begins, and the size of them all, in lanes."""
    starts, end = {"everything": 0}, 0
    for name, field in list(struct.vars.items())[1:]:
        starts[name] = end
        end += lengths[name] * lanes_in(field.type.dtype)
    return starts, end


class Workspaces:
    """As many as a device's threads need. A kernel is given `first`, and each thread moves on from it to its own."""

    def __init__(self, device: Device, struct: Any, lengths: Mapping[str, int]) -> None:
        starts, lanes = starts_in(struct, lengths)
        self._memory = device.workspaces(lanes + device.guard)
        self.count, self.group_bytes = len(self._memory), 8 * LANES * (lanes + device.guard)
        self.first = struct()
        for name, length in {**lengths, "everything": lanes}.items():
            address, kind = self._memory.ptr + 8 * LANES * starts[name], struct.vars[name].type.dtype
            setattr(self.first, name, wp.array(ptr=address, dtype=kind, shape=length, device=device.place))

    @outside_captures()
    def fill(self, values: Floats) -> None:
        """Set the first lanes of every workspace, with one number for each."""
        self._memory[:, : len(values) * LANES].assign(np.tile(values.repeat(LANES), (self.count, 1)))
