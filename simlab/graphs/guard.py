"""Reads a stranger's ONNX graph, and admits only one that computes with what it holds."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import onnx

from simlab.errors import BadInput

MAX_GRAPH_BYTES = 48 * 2**20
MAX_PARTS = 500_000
"""Nodes, attributes, tensors and dimensions."""
STANDARD_DOMAINS = {"": "", "ai.onnx": "", "ai.onnx.ml": "ai.onnx.ml"}
RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
OLDEST_OPSET = 9

T = TypeVar("T")


def read_graph(content: bytes) -> onnx.ModelProto:
    """Opens no file. The graph's own functions move to domains where no operator of a runtime can answer for them."""
    if len(content) > MAX_GRAPH_BYTES:
        raise BadInput(f"the graph is larger than the limit of {MAX_GRAPH_BYTES // 2**20} MiB")
    model = onnx.ModelProto()
    try:
        model.ParseFromString(content)
    except Exception:  # protobuf's errors differ between its implementations
        raise BadInput("it is damaged, nested too deeply, or not an ONNX graph") from None
    model.DiscardUnknownFields()
    if not model.graph.output:
        raise BadInput("it is not an ONNX graph, or has no output")
    if max((one.version for one in model.opset_import if one.domain in ("", "ai.onnx")), default=0) < OLDEST_OPSET:
        raise BadInput(f"the graph's opset is too old; export it with opset {OLDEST_OPSET} or later")

    own = {(function.domain, function.name) for function in model.functions}
    for count, part in enumerate(parts(model, object)):
        if count == MAX_PARTS:
            raise BadInput(f"the graph has more than the limit of {MAX_PARTS:,} nodes, attributes and tensors")
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise BadInput(
                f"the tensor {part.name!r:.80} lies in another file, and a graph may read none; save the graph as one "
                "file, as torch.onnx.export does with external_data=False"
            )
        if isinstance(part, onnx.NodeProto | onnx.FunctionProto | onnx.ValueInfoProto):
            _check_names(part)
        if isinstance(part, onnx.NodeProto) and part.op_type == "StringNormalizer":
            raise BadInput("the operator StringNormalizer reads a locale's file, and a graph may read none")
        if isinstance(part, onnx.NodeProto) and not _is_standard(part):
            if (part.domain, part.op_type) not in own:
                name = f"{part.domain}::{part.op_type}".removeprefix("::")
                raise BadInput(f"the operator {name!r:.80} is not one of ONNX's own, and a graph may use no custom one")
            part.domain = _own_domain(part.domain)
    for function in model.functions:
        function.domain = _own_domain(function.domain)
    domains = sorted({function.domain for function in model.functions})
    for holder in (model, *model.functions):
        standard = [(one.domain, one.version) for one in holder.opset_import if one.domain in STANDARD_DOMAINS]
        del holder.opset_import[:]
        holder.opset_import.extend(onnx.helper.make_opsetid(*one) for one in standard + [(name, 1) for name in domains])
    return model


def refuse_random_operators(model: onnx.ModelProto) -> None:
    for node in parts(model, onnx.NodeProto):
        if node.op_type in RANDOM:
            raise BadInput(
                f"the graph draws random numbers with {node.op_type}, so nobody could repeat its evidence; "
                "export the policy's deterministic action"
            )


def parts(message: Any, kind: type[T]) -> Iterator[T]:
    """Every part of that kind, wherever it lies: in subgraphs, functions, attributes and sparse tensors too."""
    if isinstance(message, kind):
        yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type and (field.is_repeated or message.HasField(field.name)):
            for inner in getattr(message, field.name) if field.is_repeated else [getattr(message, field.name)]:
                yield from parts(inner, kind)


def needed_nodes(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that the outputs depend on, in their order, and every name that those read."""
    kept, used = [], set(outputs)
    for node in reversed(nodes):
        if not used.isdisjoint(filter(None, node.output)):
            kept.append(node)
            used.update(name for inner in parts(node, onnx.NodeProto) for name in inner.input)
    return kept[::-1], used


def _is_standard(node: onnx.NodeProto) -> bool:
    return node.domain in STANDARD_DOMAINS and onnx.defs.has(node.op_type, STANDARD_DOMAINS[node.domain])


def _check_names(part: Any) -> None:
    """Protobuf gives bytes for text that is not UTF-8."""
    names = [getattr(part, field, "") for field in ("name", "domain", "op_type")]
    if any(isinstance(name, bytes) for name in (*names, *getattr(part, "input", ()), *getattr(part, "output", ()))):
        raise BadInput("it is damaged: a name in it is not UTF-8 text")


def _own_domain(domain: str) -> str:
    return f"function.{domain}"
