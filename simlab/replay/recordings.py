"""Which episodes a page can play, and how each one's bytes are shared between its plots and its scene."""

from collections.abc import Sequence

from simlab.envs.plots import Plot
from simlab.replay.room import Json, size_of, while_they_fit
from simlab.replay.tracks import Track, full_size, pack_tracks
from simlab.tuning.evidence import Evidence
from simlab.tuning.traces import Trace, Traces

MOST_BYTES = 165_000
"""For one episode with its baseline, so that ten stay under 2 MB."""
FEWEST_BYTES = 110_000
"""Rather than thin episodes below this, a page keeps fewer of them."""
SCENE_RESOLUTION = 2.5e-4
"""The coarsest step of a stored position, in metres."""
GHOST = ("scene/body/", "scene/object/")
"""What is drawn of the baseline. The rest of its scene belongs to the seed."""


def recordings(evidence: Evidence, traces: Traces, room: int) -> list[Json]:
    """As many traced episodes as fit in `room` bytes, failures first."""
    traced = traces.get("result", {})
    by_need = sorted(evidence.episodes, key=lambda episode: episode.merit)
    seeds = list(dict.fromkeys(episode.seed for episode in by_need if episode.seed in traced))
    share = min(MOST_BYTES, max(FEWEST_BYTES, room // (len(seeds) + 1)))
    return while_they_fit((_recording(seed, traces, evidence.plots, share) for seed in seeds), room)


def _recording(seed: int, traces: Traces, plots: Sequence[Plot], room: int) -> Json:
    result = traces["result"][seed]
    plotted = [name for plot in plots if (name := f"signal/{plot.signal}") in result]
    signals = {"result": _signals(result, ["dwell", *plotted])}
    scenes = {"result": _scene(result, ("scene/",))}
    if baseline := traces.get("baseline", {}).get(seed):
        signals["baseline"] = _signals(baseline, [name for name in plotted if result[name][0].size == 1])
        scenes["baseline"] = _scene(baseline, GHOST)

    # Smooth motion survives thinning better than a plot's peaks, so the plots are served first.
    packed_signals = pack_tracks(signals, max(room // 3, room - full_size(scenes)))
    packed_scenes = pack_tracks(scenes, room - size_of(packed_signals))
    return {"seed": str(seed), "signals": packed_signals, "scenes": packed_scenes}


def _signals(trace: Trace, names: Sequence[str]) -> Track:
    return Track(trace["time"], {name: trace[name] for name in names if name in trace})


def _scene(trace: Trace, prefixes: tuple[str, ...]) -> Track:
    shapes = {name.removeprefix("scene/"): array for name, array in trace.items() if name.startswith(prefixes)}
    return Track(trace["time"], shapes, SCENE_RESOLUTION)
