"""Episodes recorded frame by frame, as named arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simlab.physics.scene import Scene

MAX_BYTES = 40 * 2**20

Trace: TypeAlias = dict[str, NDArray[Any]]
"""One episode. Every array is finite and has one row for each frame, the first being the start:

time                 (frames,) seconds
observation          (frames, size)
action, reward       what led to each frame; zero at the start
dwell                (frames,) the share of the dwell time that the success condition has held, 0 to 1
frame                (frames,) which frames these are, if there was no room for all
signal/NAME          (frames, series), for the plot of that signal
scene/ROLE/KIND      (frames, shapes, numbers); see `simlab.physics.scene`
"""

Traces: TypeAlias = dict[str, dict[int, Trace]]
"""Traces by whose they are ("result", or "baseline" where one was run), then by seed."""


def scene_frames(scene: Scene) -> Trace:
    """A scene's arrays under their names in a trace. Pictures need no more than single precision."""
    return {f"scene/{role}/{kind}": shapes.astype(np.float32) for (role, kind), shapes in scene.items()}


def flatten(traces: Traces) -> dict[str, NDArray[Any]]:
    """Arrays named like "result/200/observation"."""
    return {
        f"{whose}/{seed}/{name}": array
        for whose, by_seed in traces.items()
        for seed, trace in by_seed.items()
        for name, array in trace.items()
    }


def within(traces: Traces, room: int) -> Traces:
    """As many of the first seeds as fit in `room` bytes. If not even one does, it keeps only some of its frames."""
    seeds = list(traces["result"])
    sizes = np.cumsum([sum(array.nbytes for own in traces.values() for array in own[seed].values()) for seed in seeds])
    if not seeds or sizes[0] <= room:
        return {
            whose: {seed: own[seed] for seed in seeds[: int(np.sum(sizes <= room))]} for whose, own in traces.items()
        }
    return {whose: {seeds[0]: _thinned(own[seeds[0]], 0.8 * room / sizes[0])} for whose, own in traces.items()}


def _thinned(trace: Trace, share: float) -> Trace:
    count = len(trace["time"])
    frames = np.linspace(0, count - 1, max(int(share * count), 2)).round().astype(np.int64)
    return {name: array[frames] for name, array in trace.items()} | {"frame": frames}
