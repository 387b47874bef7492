"""Arrays over time, packed small. `scripts/tracks.js` unpacks them.

Every step is exact or one correctly rounded operation, so the result is the same on any platform.
"""

import base64
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.replay.room import Json, evenly, size_of

LARGEST = 1e30
"""A world that blew up is clipped to this, which float32 can hold."""
STEPS = 2**16 - 1

Pick: TypeAlias = Callable[[int, int], list[int]]


class PackedColumns:
    """An array with one row for each frame. A column that never changes, or repeats another, is stored once.

    Moving columns become 16-bit steps where a step is at most `resolution`, and float32 otherwise.
    """

    def __init__(self, array: NDArray[Any], resolution: float) -> None:
        self.shape = list(array.shape[1:])
        table = np.clip(array.reshape(len(array), -1).astype(np.float64), -LARGEST, LARGEST) + 0.0  # no -0.0
        moves = (table != table[0]).any(axis=0)
        self.still = table[0, ~moves]
        self.moving, copy_of = _distinct_columns(table[:, moves])

        # Where each number of a frame is found among the still values followed by the moving ones.
        self.sources = np.empty(len(moves), np.min_scalar_type(len(moves)))
        self.sources[~moves] = np.arange(len(self.still))
        self.sources[moves] = np.add(copy_of, len(self.still))

        low, high = (self.moving.min(), self.moving.max()) if moves.any() else (0.0, 0.0)
        self.offset, self.scale = float(low), float(high - low) / STEPS
        self.quantised = 0 < self.scale <= resolution

    @property
    def frame_bytes(self) -> int:
        return self.moving.shape[1] * (2 if self.quantised else 4)

    def pack(self, frames: Sequence[int]) -> Json:
        rows = self.moving[list(frames)]
        if self.quantised:
            steps = np.rint((rows - self.offset) / self.scale).astype(np.uint16)
            moving = encode(steps) | {"offset": self.offset, "scale": self.scale}
        else:
            moving = encode(rows.astype(np.float32))
        still = encode(self.still.astype(np.float32))
        return {"shape": self.shape, "sources": encode(self.sources), "still": still, "moving": moving}


class Track:
    """Named arrays on one clock, which are thinned together: to the frames that `pick(count, most)` gives."""

    def __init__(
        self, time: Floats, arrays: Mapping[str, NDArray[Any]], resolution: float = 0.0, pick: Pick = evenly
    ) -> None:
        self.time, self._pick = time.astype(np.float32), pick
        self.columns = {name: PackedColumns(array, resolution) for name, array in sorted(arrays.items()) if array.size}
        frame_bytes = self.time.itemsize + sum(columns.frame_bytes for columns in self.columns.values())
        self.frames_size = -(-len(time) * frame_bytes * 4 // 3)  # base64 spends four bytes on three
        self.fixed_size = size_of(self._pack([]))

    def thinned(self, room: int, needed: int) -> Json:
        """Packed with the share `room / needed` of its frames."""
        count = len(self.time)
        return self._pack(self._pick(count, count * room // needed if self.columns else 2))

    def _pack(self, frames: Sequence[int]) -> Json:
        arrays = {name: columns.pack(frames) for name, columns in self.columns.items()}
        return {"recorded": len(self.time), "time": encode(self.time[list(frames)]), "arrays": arrays}


def full_size(tracks: Mapping[str, Track]) -> int:
    """The bytes that the tracks take with all their frames."""
    return sum(track.fixed_size + track.frames_size for track in tracks.values())


def pack_tracks(tracks: Mapping[str, Track], room: int) -> Json:
    """The tracks in about `room` bytes. If they do not fit, each loses the same share of its frames."""
    room -= sum(track.fixed_size for track in tracks.values())
    needed = sum(track.frames_size for track in tracks.values())
    return {whose: track.thinned(room, needed) for whose, track in tracks.items()}


def _distinct_columns(table: Floats) -> tuple[Floats, list[int]]:
    """The table without repeated columns, and for each column its place in that."""
    places: dict[bytes, int] = {}
    copy_of = [places.setdefault(column.tobytes(), len(places)) for column in np.ascontiguousarray(table.T)]
    return np.frombuffer(b"".join(places)).reshape(len(places), len(table)).T, copy_of


def encode(array: NDArray[Any]) -> Json:
    little_endian = array.astype(array.dtype.newbyteorder("<"))
    return {"type": array.dtype.name, "base64": base64.b64encode(little_endian.tobytes()).decode()}
