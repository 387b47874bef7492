"""Decodes JointState messages.

Most messages of a recording differ only in their stamps and values. rosbags decodes the first of each length, and shows
where those lie. The others are then read several times as fast, by one `struct` call.
"""

from collections.abc import Callable, Sequence
from functools import cache
from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from simlab.arrays import Floats

JOINT_STATE = "sensor_msgs/msg/JointState"
SECOND = 10**9  # ns
STAMP_END = 12
"""The stamp follows four bytes: a running number in ROS 1, and the encoding in ROS 2."""


class JointState(NamedTuple):
    names: tuple[str, ...]
    stamp: int
    """ns."""
    values: bytes
    """Doubles: the positions, the velocities and the efforts. NaN for an array that does not fit the names."""


class _Layout(NamedTuple):
    names: tuple[str, ...]
    unpack: Callable[[bytes], tuple[Any, ...]]
    """Gives the stamp's two numbers, and then the three arrays, with the other bytes before, between and after them."""
    fixed: tuple[bytes, ...]
    """Those other bytes."""
    blank: bytes
    """What stands for an empty array."""


class Decoder:
    """For the messages of one file."""

    def __init__(self, ros1: bool) -> None:
        self._deserialize = _deserializer(ros1)
        self._layouts: dict[int, _Layout | None] = {}

    def decode(self, raw: bytes) -> JointState:
        if layout := self._layouts.get(len(raw)):
            names, unpack, fixed, blank = layout
            if (parts := unpack(raw))[2::2] == fixed:
                seconds, nanoseconds, _, position, _, velocity, _, effort, _ = parts
                values = (position or blank) + (velocity or blank) + (effort or blank)
                return JointState(names, seconds * SECOND + nanoseconds, values)
        message = self._deserialize(memoryview(raw), JOINT_STATE)
        names, stamp = tuple(message.name), message.header.stamp
        arrays = message.position, message.velocity, message.effort
        if len(raw) not in self._layouts:
            self._layouts[len(raw)] = _find_layout(raw, names, arrays)
        whole = [array if len(array) == len(names) else np.full(len(names), np.nan) for array in arrays]
        return JointState(names, stamp.sec * SECOND + stamp.nanosec, np.array(whole, float).tobytes())


def _find_layout(raw: bytes, names: tuple[str, ...], arrays: Sequence[Floats]) -> _Layout | None:
    """From the arrays that rosbags gave, which are views of `raw`. None for an unusual message, as a big-endian one."""
    buffer, form, end = np.frombuffer(raw, np.uint8), "<4xiI", STAMP_END
    for array in arrays:
        if not array.size:
            form += "0s0s"
        elif len(array) == len(names) and array.dtype == float and np.may_share_memory(array, buffer):
            start = array.ctypes.data - buffer.ctypes.data
            form, end = form + f"{start - end}s{array.nbytes}s", start + array.nbytes
        else:
            return None
    if end == STAMP_END:  # then no array showed the byte order
        return None
    unpack = Struct(f"{form}{len(raw) - end}s").unpack
    return _Layout(names, unpack, unpack(raw)[2::2], np.full(len(names), np.nan).tobytes())


@cache
def _deserializer(ros1: bool) -> Callable[[memoryview, str], Any]:
    """The bag's own message definitions are left unread, since rosbags would generate code from them."""
    from rosbags.typesys import Stores, get_typestore

    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    return types.deserialize_ros1 if ros1 else types.deserialize_cdr
