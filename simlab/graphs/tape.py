"""Keeps track of where each number of a recording comes from: a constant, or a column of a tensor in the graph.

A controller is recorded for one world, which is enough since no row may depend on another. Each number has an id, and
an array is an array of ids, so NumPy itself does all slicing, stacking and writing through views. In the graph every
tensor is (batch, columns) in double precision, with 0 and 1 for false and true.
"""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput
from simlab.graphs.builder import OBSERVATION, GraphBuilder

MAX_NODES = 100_000


class Unrecordable(BadInput):
    """A controller does something that a graph cannot."""


class Tape:
    def __init__(self) -> None:
        self.graph = GraphBuilder()
        self._firsts = array("q", [0])
        self._blocks: list[str | Floats] = []
        self._ids: dict[str | bytes, Ints] = {}
        self.answers: dict[int, bool] = {}
        """How each condition was answered on the present way through the code, in order."""
        self._planned: Sequence[bool] = ()
        self.guessing_index = False
        """Whether the last condition tried one value of an index."""

    def constants(self, values: ArrayLike) -> Ints:
        return self._add(np.asarray(values, float).tobytes(), np.size(values)).reshape(np.shape(values))

    def columns(self, tensor: str, count: int) -> Ints:
        if len(self.graph.nodes) > MAX_NODES:
            raise Unrecordable(f"it takes more than the limit of {MAX_NODES:,} operations")
        return self._add(tensor, count)

    def values(self, ids: Ints) -> Floats | None:
        """None unless all are constants."""
        values, blocks = np.empty(ids.shape), self._block_of(ids)
        for block in np.unique(blocks):
            if isinstance(content := self._blocks[block], str):
                return None
            values[blocks == block] = content[ids[blocks == block] - self._firsts[block]]
        return values

    def tensor(self, ids: Ints) -> str:
        """The name of a (batch, ids.size) tensor of these numbers."""
        ids, graph = ids.ravel(), self.graph
        blocks, places, pieces, width = self._block_of(ids), np.empty_like(ids), [], 0
        for block in dict.fromkeys(blocks.tolist()):
            own, content, first = blocks == block, self._blocks[block], self._firsts[block]
            if isinstance(content, str):
                places[own], size = width + ids[own] - first, self._firsts[block + 1] - first
            else:
                places[own], size = width + np.arange(own.sum()), int(own.sum())
                batch = graph.node("Shape", graph.columns(OBSERVATION, [0]))
                content = graph.node("Expand", graph.constant(content[ids[own] - first][None]), batch)
            pieces.append(content)
            width += size
        joined = pieces[0] if len(pieces) == 1 else graph.node("Concat", *pieces, axis=1)
        return joined if np.array_equal(places, np.arange(width)) else graph.columns(joined, places)

    def operand(self, ids: Ints) -> str:
        """Like `tensor`, but constants are left for the operator to broadcast."""
        if (values := self.values(ids)) is None:
            return self.tensor(ids)
        return self.graph.constant(values.flat[0] if np.all(values == values.flat[0]) else values.ravel())

    def begin(self, planned: Sequence[bool]) -> None:
        """Start on another way through the code, whose first conditions get these answers, and the rest True."""
        self.answers, self._planned, self.guessing_index = {}, planned, False

    def decide(self, condition: int) -> bool:
        count, self.guessing_index = len(self.answers), False
        return self.answers.setdefault(condition, self._planned[count] if count < len(self._planned) else True)

    def _add(self, block: str | bytes, count: int) -> Ints:
        if block not in self._ids:
            self._blocks.append(block if isinstance(block, str) else np.frombuffer(block))
            self._firsts.append(self._firsts[-1] + count)
            self._ids[block] = np.arange(self._firsts[-2], self._firsts[-1])
        return self._ids[block].copy()

    def _block_of(self, ids: Ints) -> Ints:
        return np.asarray(np.searchsorted(self._firsts, ids, "right") - 1)
