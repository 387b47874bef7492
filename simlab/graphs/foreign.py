"""Finds the observation, action and memory among a foreign graph's inputs and outputs, and gives it simlab's ports."""

import math
import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from simlab.errors import BadInput
from simlab.graphs.builder import ACTION, DOUBLE, FLOAT, MEMORY, NEXT_MEMORY, OBSERVATION, GraphBuilder, port
from simlab.graphs.guard import parts, read_graph, refuse_random_operators
from simlab.graphs.process import GraphProcess

MAX_MEMORY_NUMBERS = 20_000
NOT_AN_ACTION = re.compile(r"value|log_?prob|std|sigma|entropy|critic", re.IGNORECASE)
PREFIX = "policy/"


class Tensor(NamedTuple):
    """An input or output of a foreign graph, as it is for one world."""

    name: str
    shape: tuple[int, ...]
    kind: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def zeros(self) -> NDArray[Any]:
        return np.zeros(self.shape, helper.tensor_dtype_to_np_dtype(self.kind))

    def __str__(self) -> str:
        return f"{self.name!r:.60} of shape {self.shape}"


class ForeignGraph:
    """`choices` are the values of a discrete action, and are empty for any other."""

    def __init__(self, content: bytes, observation_size: int, action_size: int, choices: range) -> None:
        self.model, self._choices = read_graph(content), choices
        stored = {tensor.name for tensor in self.model.graph.initializer}
        inputs = [_declared(one) for one in self.model.graph.input if one.name not in stored]
        self.observation = self._observation(inputs, observation_size)
        self.memory = [one for one in inputs if one.name != self.observation.name]
        if sum(one.size for one in self.memory) > MAX_MEMORY_NUMBERS:
            raise BadInput(f"the graph's memory has more than the limit of {MAX_MEMORY_NUMBERS:,} numbers")

        self.process = GraphProcess(self.model)
        """It runs the graph with simlab's ports, once its own outputs have been seen."""
        probed = self.process.run({one.name: one.zeros() for one in (self.observation, *self.memory)})
        outputs = [
            Tensor(name, array.shape, helper.np_dtype_to_tensor_dtype(array.dtype))
            for name, array in probed.items()
            if isinstance(array, np.ndarray) and array.dtype.kind in "biuf"
        ]
        self.action, self._action_size = _action(outputs, action_size, len(choices)), action_size
        self.next_memory = _next_memory(self.memory, [one for one in outputs if one is not self.action])
        self.process.load(self.with_ports())

    def with_ports(self, world_by_world: bool = True) -> onnx.ModelProto:
        """World by world, it takes a batch of any size, and no row can depend on another."""
        memory_size = sum(one.size for one in self.memory)
        kind = DOUBLE if any(one.kind == DOUBLE for one in self.memory) else FLOAT
        inputs = [port(OBSERVATION, self.observation.size), *[port(MEMORY, memory_size, kind)] * bool(self.memory)]
        outputs = [port(ACTION, self._action_size), *[port(NEXT_MEMORY, memory_size, kind)] * bool(self.memory)]
        if world_by_world:
            rows_in, rows_out = ([_row(one) for one in ports] for ports in (inputs, outputs))
            body = self._wrapped(rows_in, rows_out, 1)
            names = [[one.name for one in ports] for ports in (inputs, outputs)]
            scan = helper.make_node("Scan", names[0], names[1], body=body, num_scan_inputs=len(inputs))
            graph = helper.make_graph([scan], "policy", inputs, outputs)
        else:
            graph = self._wrapped(inputs, outputs, -1)
        model = helper.make_model(
            graph,
            ir_version=max(self.model.ir_version, 4),
            opset_imports=self.model.opset_import,
            functions=self.model.functions,
        )
        refuse_random_operators(model)
        return model

    def _wrapped(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto], worlds: int
    ) -> onnx.GraphProto:
        """The graph between these ports, for one world or with -1 for any number."""
        built, inner, first = GraphBuilder("simlab/"), _with_prefix(self.model.graph), 0

        def feed(tensor: Tensor, flat: str) -> None:
            shape = (worlds, *tensor.shape[1:]) if tensor.shape[:1] == (1,) else tensor.shape
            built.cast(built.reshape(flat, *shape), tensor.kind, PREFIX + tensor.name)

        def give(output: onnx.ValueInfoProto, pieces: list[str]) -> None:
            kind = output.type.tensor_type.elem_type
            joined = built.node("Concat", *(built.cast(piece, kind) for piece in pieces), axis=1)
            built.node("Identity", built.reshape(joined, -1) if worlds == 1 else joined, name=output.name)

        feed(self.observation, inputs[0].name)
        for tensor in self.memory:
            memory = built.reshape(inputs[1].name, worlds, sum(one.size for one in self.memory))
            feed(tensor, built.columns(memory, range(first, first := first + tensor.size)))
        built.nodes += inner.node
        built.constants += inner.initializer
        action, *memories = (
            built.reshape(PREFIX + one.name, worlds, one.size) for one in (self.action, *self.next_memory)
        )
        if self.action.size != self._action_size:  # a score for each choice
            best = built.node("ArgMax", built.cast(action, FLOAT), axis=1)
            action = built.node("Add", best, built.integers(self._choices[:1]))
        give(outputs[0], [action])
        if memories:
            give(outputs[1], memories)
        graph = built.graph("world" if worlds == 1 else "policy", inputs, outputs)
        graph.sparse_initializer.extend(inner.sparse_initializer)
        return graph

    def _observation(self, inputs: Sequence[Tensor], size: int) -> Tensor:
        if not inputs:
            raise BadInput("the graph has no input for the observation")
        named = [one for one in inputs if "obs" in one.name.lower()]
        found = next((one for one in named or inputs if one.size == size), (named or inputs)[0])
        dimensions = next(one for one in self.model.graph.input if one.name == found.name).type.tensor_type.shape.dim
        if found.size == 1 and not (dimensions and dimensions[-1].dim_value):  # it takes any width
            return found._replace(shape=(*(found.shape[:-1] if dimensions else (1,)), size))
        if found.size != size:
            fixed = len(found.shape) > 1 and math.prod(found.shape[1:]) == size
            advice = "export it with a batch of 1, or of any size" if fixed else "was it trained on another task?"
            raise BadInput(f"the graph takes {found}, but an observation has {size} numbers; {advice}")
        return found


def _declared(value: onnx.ValueInfoProto) -> Tensor:
    tensor = value.type.tensor_type
    known = tensor.elem_type in helper.get_all_tensor_dtypes()
    if not known or helper.tensor_dtype_to_np_dtype(tensor.elem_type).kind not in "biuf" or len(tensor.shape.dim) > 8:
        raise BadInput(f"the graph's input {value.name!r:.60} is not an array of numbers")
    return Tensor(value.name, tuple(max(one.dim_value, 1) for one in tensor.shape.dim), tensor.elem_type)


def _action(outputs: Sequence[Tensor], size: int, choices: int) -> Tensor:
    """Of the outputs that fit: the first that is named an action, or else the first that is not named otherwise."""
    named = [one for one in outputs if "action" in one.name.lower() and not NOT_AN_ACTION.search(one.name)]
    likely = named or [one for one in outputs if not NOT_AN_ACTION.search(one.name)]
    if choices:  # a lone float is more likely a critic's value than an index
        whole = [one for one in outputs if one in named or one.zeros().dtype.kind != "f" or len(outputs) == 1]
        fitting = [one for one in (*likely, *outputs) if one.size == choices or (one.size == 1 and one in whole)]
    else:
        fitting = [one for one in likely or outputs if one.size == size]
    if not fitting:
        wanted = f"an index, or a score for each of {choices} choices" if choices else f"{size} numbers"
        given = ", ".join(map(str, (named or outputs)[:8])) or "no array of numbers"
        raise BadInput(f"the graph gives {given}, but an action is {wanted}; was it trained on another task?")
    return fitting[0]


def _next_memory(memory: Sequence[Tensor], outputs: list[Tensor]) -> list[Tensor]:
    """For each input, the output of its shape that is named like it, or else the next of that shape."""
    found = []
    for one in memory:
        fitting = [output for output in outputs if output.shape == one.shape]
        if not fitting:
            raise BadInput(
                f"the graph's input {one} is not the observation, nor memory, since no output has its shape; "
                "export a graph that takes the whole observation as one array"
            )
        found.append(next((output for output in fitting if _stem(output.name) == _stem(one.name)), fitting[0]))
        outputs.remove(found[-1])
    return found


def _stem(name: str) -> str:
    """The same for "h_in" and "h_out", "h0" and "hn", and "state" and "next_state"."""
    words = re.findall(r"[a-z]+|[0-9]+", re.sub(r"^([hc])_?[0n]$", r"\1", name.lower()))
    return " ".join(word for word in words if word not in {"in", "out", "input", "output", "next", "new", "prev"})


def _row(batch: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    tensor = batch.type.tensor_type
    return helper.make_tensor_value_info(f"simlab/{batch.name}", tensor.elem_type, [tensor.shape.dim[1].dim_value])


def _with_prefix(graph: onnx.GraphProto) -> onnx.GraphProto:
    """A copy in which no tensor has the name of a port."""
    graph = deepcopy(graph)
    for part in parts(graph, object):
        if isinstance(part, onnx.NodeProto):
            for names in (part.input, part.output):
                names[:] = [name and PREFIX + name for name in names]
        elif isinstance(part, onnx.ValueInfoProto | onnx.TensorProto):
            part.name = f"{PREFIX}{part.name}"
    return graph
