"""Packs a policy that was trained elsewhere, whatever form it comes in."""

import codecs
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simlab.controllers.onnx_graph import ONNX
from simlab.envs.assets import MAX_ASSET_BYTES, POLICY_GRAPH
from simlab.envs.seeds import Seeds
from simlab.errors import BadInput
from simlab.files import Output, PathLike, read_bytes
from simlab.hashing import sha256
from simlab.tuning.evidence import UNKNOWN, SearchHistory
from simlab.tuning.problem import Problem
from simlab.workflows.adopt import ForeignPolicy, adopt
from simlab.workflows.result import Result
from simlab.workflows.stored_policy import StoredPolicy

ZIP, PICKLE = b"PK\x03\x04", b"\x80"


def pack(
    policy: Any,
    task: str | None = None,
    *,
    seeds: Seeds | None = None,
    eval_seeds: Seeds | None = None,
    sign: PathLike | None = None,
    output: Output | None = None,
    threads: int | None = None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Evaluate a policy that was trained elsewhere, and pack it with that evidence.

    Args:
        policy: The path of a controller file or an ONNX graph, or a Stable-Baselines3 model.
        task: One of simlab's, or any registered Gymnasium ID. The file or the model's environment may name it instead.
        seeds: All the seeds that it was trained on. Without them, the pack says that they are unknown.
        eval_seeds: The seeds to test it on. By default, the task's number of them from 200.
        sign: A private key's file.
        output: A folder for the pack and its replay, or a function that makes one. Otherwise, call `save`.
        threads: How many to use; by default all cores. No result depends on it.
        config: Config fields.
        **fields: More config fields, over those in `config`.

    Returns:
        A result like that of `simlab.train`.
    """
    if isinstance(policy, str | os.PathLike):
        found = _read_file(Path(policy), task)
    elif any(kind.__module__.startswith("stable_baselines3.") for kind in type(policy).__mro__):
        from simlab.rl.freeze import read_model  # which loads torch

        found = read_model(policy, task)
    else:
        raise BadInput(
            f"a policy is a controller file, an ONNX file or a Stable-Baselines3 model, not a {type(policy).__name__}; "
            "export a network to ONNX, or register a function as a controller"
        )
    found = found._replace(config={**found.config, **(config or {}), **fields})
    return adopt("pack", found, seeds, eval_seeds, sign, output, threads)


def _read_file(path: Path, task: str | None) -> ForeignPolicy:
    content = read_bytes(path, MAX_ASSET_BYTES)
    if content.startswith((ZIP, PICKLE)):
        raise BadInput(
            f"{path} is a zip or a pickle, not a controller file or an ONNX graph. A saved model can run code, so "
            "simlab never opens one: load yours in Python, and give it to simlab.pack or export it to ONNX"
        )
    origin = {"file": path.name, "sha256": sha256(content)}
    if path.suffix.lower() == ".json" or content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        stored = StoredPolicy.read(path)
        history = _history("controller file", origin | {"made_for": stored.task or UNKNOWN})
        return ForeignPolicy(stored, _named(task or stored.task), history)

    from simlab.graphs.guard import read_graph

    try:
        model = read_graph(content)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    producer = f"{model.producer_name!s:.60} {model.producer_version!s:.40}".strip()
    history = _history("ONNX graph", origin | {"stated_producer": producer or UNKNOWN})
    stored = StoredPolicy(None, ONNX, {}, origin["sha256"], str(path))
    return ForeignPolicy(stored, _named(task), history, assets={POLICY_GRAPH: content}, check=_open_graph)


def _open_graph(problem: Problem[Any]) -> None:
    problem.make_controller(problem.parameters.start[None])


def _history(kind: str, facts: dict[str, str]) -> SearchHistory:
    method = f"The {kind} {facts['file']}, made by an unknown method"
    origin = {"kind": kind, **facts, "method": UNKNOWN}
    return SearchHistory(optimiser=method, seed=None, candidates=1, rounds=[], origin=origin)


def _named(task: str | None) -> str:
    if task is None:
        raise BadInput("the policy does not say which task it is for; name one")
    return task
