"""Episodes recorded frame by frame, as named arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simlab.physics.scene import Scene

Trace: TypeAlias = dict[str, NDArray[Any]]
"""One episode. Every array is finite and has one row for each frame, the first being the start:

time                 (frames,) seconds
observation          (frames, size)
action, reward       what led to each frame; zero at the start
dwell                (frames,) the share of the dwell time that the success condition has held, 0 to 1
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
