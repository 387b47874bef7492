"""A picture of the moment at which an episode went worst."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simlab.errors import BadInput
from simlab.replay.peaks import magnitudes
from simlab.tuning.evidence import Episode
from simlab.tuning.problem import Problem
from simlab.tuning.traces import Trace

SLOW_ENDINGS = ("success", "timeout", "missed", "ringing", "no_margin")
"""After any other, the last moment is the worst."""


class Moment(NamedTuple):
    picture: NDArray[np.uint8]
    time: float
    signals: dict[str, float]
    """Each plot's value that is then farthest from zero."""


def worst_moment(problem: Problem[Any], episode: Episode, trace: Trace) -> Moment:
    """That is where the first plot peaks after it was least: straying from a goal is a fault, but not the way there.
    If the first plot stays at zero from then on, it is where the second peaks.
    """
    from simlab.physics.camera import framing, render  # which compiles a kernel

    plotted = {plot.signal: trace[name] for plot in problem.plots if (name := f"signal/{plot.signal}") in trace}
    sizes = {name: magnitudes(values) for name, values in plotted.items()}
    frame = len(trace["time"]) - 1
    if sizes and episode.reason in SLOW_ENDINGS:
        first, *others = sizes.values()
        frame = int(first.argmin() + first[first.argmin() :].argmax())
        if others and first[frame] == 0:
            frame = int(others[0].argmax())
    parts: dict[Any, Any] = {
        tuple(name.split("/")): shapes for name, shapes in trace.items() if name.startswith("scene/")
    }
    if not (scene := {(role, kind): shapes[frame].astype(float) for (_, role, kind), shapes in parts.items()}):
        raise BadInput(f"{problem.spec.task} has no scene to look at; export its traces")
    geoms = problem.figure.geoms if problem.figure and any(kind == "poses" for _, kind in scene) else None
    picture = render(scene, framing(scene, geoms), geoms)
    return Moment(picture, float(trace["time"][frame]), {name: float(size[frame]) for name, size in sizes.items()})
