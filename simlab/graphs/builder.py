"""Puts together a graph with the inputs and outputs that every policy's graph has here."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from simlab.graphs.guard import needed_nodes

OBSERVATION, ACTION, MEMORY, NEXT_MEMORY = "observation", "action", "memory", "next_memory"
"""Each is (batch, size). Memory is zero at an episode's start, and is left out where a policy has none."""
FLOAT, DOUBLE = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
INTEGER, BOOLEAN = onnx.TensorProto.INT64, onnx.TensorProto.BOOL


class GraphBuilder:
    """Tensors go by their names. Asking twice for the same node or constant gives the same one."""

    def __init__(self, prefix: str = "") -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._prefix = prefix
        self._names: dict[object, str] = {}

    def node(self, operator: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        key = operator, inputs, name, *attributes.items()
        if key not in self._names:
            self._names[key] = name or f"{self._prefix}{operator}{len(self._names)}"
            self.nodes.append(helper.make_node(operator, inputs, [self._names[key]], **attributes))
        return self._names[key]

    def constant(self, values: ArrayLike) -> str:
        array = np.asarray(values)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._names:
            self._names[key] = f"{self._prefix}constant{len(self._names)}"
            self.constants.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]

    def integers(self, values: Iterable[int]) -> str:
        return self.constant(np.fromiter(values, np.int64))

    def cast(self, tensor: str, to: int, name: str | None = None) -> str:
        return self.node("Cast", tensor, to=to, name=name)

    def reshape(self, tensor: str, *shape: int) -> str:
        return self.node("Reshape", tensor, self.integers(shape))

    def columns(self, tensor: str, places: Iterable[int]) -> str:
        return self.node("Gather", tensor, self.integers(places), axis=1)

    def graph(
        self, name: str, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.GraphProto:
        """Without whatever the outputs do not depend on."""
        nodes, used = needed_nodes(self.nodes, [output.name for output in outputs])
        return helper.make_graph(nodes, name, inputs, outputs, [one for one in self.constants if one.name in used])


def port(name: str, size: int, kind: int = FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["batch", size])
