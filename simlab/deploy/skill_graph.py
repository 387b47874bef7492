"""A skill as one ONNX graph that describes its inputs and outputs, checked against the skill itself."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import onnx

import simlab
from simlab.arrays import Floats
from simlab.controllers.onnx_graph import OnnxGraph
from simlab.envs.gym_task import GymTask
from simlab.envs.layout import Layout
from simlab.envs.parts import ActionSpace, Presentation, part
from simlab.errors import BadInput
from simlab.graphs.builder import ACTION, DOUBLE, FLOAT, INTEGER, MEMORY, OBSERVATION, GraphBuilder
from simlab.graphs.process import GraphProcess
from simlab.graphs.recorder import PolicyGraph, record
from simlab.graphs.tape import Unrecordable
from simlab.packs.claim import read_claim
from simlab.packs.consistency import read_traces
from simlab.packs.skill import Skill

TOLERANCE = 1e-5
"""Of an action, or of its size if that is over 1."""
GOOD_ENOUGH = TOLERANCE / 5
"""A plain graph is chosen only if it leaves this much room for observations that were not tried."""
MOST_STEPS = 2000


def graph_file(skill: Skill, warning: str) -> tuple[bytes, dict[str, Any]]:
    """The file, which carries any `warning`, and what a report says of it."""
    observations, candidate = _traced_observations(skill), skill.problem.parameters.vector(skill.parameters)
    controller = skill.problem.make_controller(np.broadcast_to(candidate, (observations.shape[1], candidate.size)))
    actions = np.array([controller(step.copy()) for step in observations], float)
    if isinstance(task := skill.task, GymTask):
        actions = np.array([task.for_env(step) for step in actions])

    def tried(graph: PolicyGraph) -> tuple[PolicyGraph, float]:
        if isinstance(task, GymTask):
            _fit_to_space(graph.model, task, actions.shape[2:])
        return graph, _largest_error(GraphProcess(graph.model), observations, actions)

    make = partial(_graph_of, partial(skill.problem.make_controller, candidate[None]), skill)
    error = np.inf
    with suppress(BadInput):  # which the other graph then raises too, if it has the same cause
        graph, error = tried(make(plain=True))
    if not error <= GOOD_ENOUGH:
        graph, error = tried(make(plain=False))
    if not error <= TOLERANCE:
        raise BadInput(
            f"no graph was written, since its actions would be up to {error:.2g} off the pack's; the controller must "
            "draw no random numbers, keep its memory in its attributes, and let no world depend on another"
        )

    model, described = graph.model, _description(skill, graph.memory)
    model.producer_name, model.producer_version = "simlab", simlab.__version__
    model.doc_string = warning
    for key, value in described.items():
        model.metadata_props.add(key=key, value=value if isinstance(value, str) else json.dumps(value))
    checked = {"checked_observations": observations[..., 0].size, "largest_error": error}
    return model.SerializeToString(), {name: described[name] for name in (OBSERVATION, ACTION, MEMORY)} | checked


def _graph_of(make_controller: Callable[[], Any], skill: Skill, plain: bool) -> PolicyGraph:
    """A plain graph takes all worlds at once and keeps its memory in single precision, which does not suit all."""
    if isinstance(controller := make_controller(), OnnxGraph):
        memory = {one.name: one.size for one in controller.graph.memory}
        return PolicyGraph(controller.graph.with_ports(world_by_world=not plain), memory)
    try:
        return record(make_controller, skill.task.observation.size, FLOAT if plain else DOUBLE)
    except Unrecordable as error:
        raise BadInput(f"the controller {skill.spec.controller!r} cannot be written as a graph: {error}") from None


def _fit_to_space(model: onnx.ModelProto, task: GymTask, shape: tuple[int, ...]) -> None:
    """As `GymTask.for_env` does: actions within their bounds, in their own shape, and whole if they are discrete."""
    built, kind = GraphBuilder("space/"), INTEGER if task.action_choices else FLOAT
    last = next(node for node in model.graph.node if ACTION in node.output)
    last.output[list(last.output).index(ACTION)] = action = "space/unbounded"
    for operator, bound in (("Max", task.action_low), ("Min", task.action_high)):
        action = built.node(operator, action, built.constant(bound.astype(np.float32)))
    if task.action_choices:
        action = built.node("Floor", built.node("Add", action, built.constant(np.float32(0.5))))
    built.cast(built.reshape(action, -1, *shape), kind, ACTION)
    model.graph.node.extend(built.nodes)
    model.graph.initializer.extend(built.constants)
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info(ACTION, kind, ["batch", *shape]))


def _traced_observations(skill: Skill) -> Floats:
    """(steps, episodes, size), rounded as the graph gets them. A short episode repeats its last."""
    traces = read_traces(skill.pack, read_claim(skill.pack))
    episodes = [trace[OBSERVATION] for own in traces.values() for trace in own.values() if OBSERVATION in trace]
    if not episodes or any(one.shape[1:] != (skill.task.observation.size,) for one in episodes):
        raise BadInput("the pack has no traced observations of its task, on which to check a graph")
    if len(episodes) == 1:  # which would not show what the graph does with a batch
        episodes.append(episodes[0][::-1])
    steps = np.arange(min(max(map(len, episodes)), MOST_STEPS))
    return np.stack([one[np.minimum(steps, len(one) - 1)] for one in episodes], 1).astype(np.float32).astype(float)


def _largest_error(graph: GraphProcess, observations: Floats, actions: Floats) -> float:
    found, memory = [], None
    for seen in observations:
        given, memory = graph.step(seen, memory)
        found.append(given)
    if np.shape(found) != actions.shape:
        return np.inf
    return float(np.max(np.abs(found - actions) / np.maximum(np.abs(actions), 1)))


def _description(skill: Skill, memory: Mapping[str, int]) -> dict[str, Any]:
    task, unbounded = skill.task, (-np.inf, np.inf)
    units, is_gym = part(Presentation, task).units, isinstance(task, GymTask)
    seen = (task.observation_space.low, task.observation_space.high) if is_gym else unbounded
    return {
        "format": "simlab policy",
        "version": 1,
        "task": skill.spec.task,
        "controller": skill.spec.controller,
        "pack_digest": skill.pack.digest,
        "control_period": task.control_period if is_gym else task.clock.control_period,
        "model_parameters": {name: skill.parameters[name] for name in skill.problem.in_config},
        OBSERVATION: _parts(task.observation, units, seen),
        ACTION: _parts(Layout(action=task.action_size), units, part(ActionSpace, task)[:2]),
        MEMORY: _parts(Layout(**memory), {}, unbounded),
    }


def _parts(layout: Layout, units: Mapping[str, str], bounds: Sequence[Any]) -> list[dict[str, Any]]:
    """None stands for a unit that is not known, and for a bound that does not exist."""
    low, high = (np.where(np.isfinite(ends := np.broadcast_to(end, layout.size)), ends, None) for end in bounds)  # type: ignore[call-overload]
    return [
        {
            "name": name,
            "start": place.start,
            "shape": list(layout.shapes[name]),
            "unit": units.get(name),
            "low": low[place].tolist(),
            "high": high[place].tolist(),
        }
        for name, place in layout.slices.items()
    ]
