"""Which episodes a page can play, and how each one's bytes are shared between its plots and its scene."""

from collections.abc import Sequence
from functools import partial

from simlab.envs.plots import Plot
from simlab.replay.peaks import peak_frames, telling_frames
from simlab.replay.room import Json, evenly, size_of, while_they_fit
from simlab.replay.tracks import Track, full_size, pack_tracks
from simlab.tuning.evidence import Evidence
from simlab.tuning.traces import Trace, Traces

MOST_BYTES = 165_000
"""For one episode with its baseline."""
FEWEST_BYTES = 110_000
"""Rather than thin episodes below this, a page keeps fewer of them."""
SCENE_RESOLUTION = 2.5e-4
"""The coarsest step of a stored position, in metres."""
GHOST = ("scene/body/", "scene/object/")
"""What is drawn of the baseline. The rest of its scene belongs to the seed."""


def recordings(
    evidence: Evidence, traces: Traces, order: Sequence[int], room: int, most: int = MOST_BYTES, keep_peaks: bool = True
) -> list[Json]:
    """As many traced episodes as fit in `room` bytes, in this order. Each has up to `most` with its baseline."""
    traced = traces.get("result", {})
    seeds = list(dict.fromkeys(seed for at in order if (seed := evidence.episodes[at].seed) in traced))
    share = max(FEWEST_BYTES, min(most, MOST_BYTES, room // (len(seeds) + 1)))
    return while_they_fit((_recording(seed, traces, evidence.plots, share, keep_peaks) for seed in seeds), room)


def _recording(seed: int, traces: Traces, plots: Sequence[Plot], room: int, keep_peaks: bool) -> Json:
    result = traces["result"][seed]
    plotted = [name for plot in plots if (name := f"signal/{plot.signal}") in result]
    signals = {"result": _signals(result, ["dwell", *plotted], keep_peaks)}
    scenes = {"result": _scene(result, ("scene/",), peak_frames(result[name] for name in plotted if keep_peaks))}
    if baseline := traces.get("baseline", {}).get(seed):
        signals["baseline"] = _signals(baseline, [name for name in plotted if result[name][0].size == 1], keep_peaks)
        scenes["baseline"] = _scene(baseline, GHOST, [])

    # Smooth motion survives thinning better than a plot's peaks, so the plots are served first.
    packed_signals = pack_tracks(signals, max(room // (2 if keep_peaks else 3), room - full_size(scenes)))
    packed_scenes = pack_tracks(scenes, room - size_of(packed_signals))
    return {"seed": str(seed), "signals": packed_signals, "scenes": packed_scenes}


def _signals(trace: Trace, names: Sequence[str], keep_peaks: bool) -> Track:
    arrays = {name: trace[name] for name in names if name in trace}
    return Track(trace["time"], arrays, pick=partial(telling_frames, arrays.values()) if keep_peaks else evenly)


def _scene(trace: Trace, prefixes: tuple[str, ...], kept: list[int]) -> Track:
    shapes = {name.removeprefix("scene/"): array for name, array in trace.items() if name.startswith(prefixes)}
    return Track(trace["time"], shapes, SCENE_RESOLUTION, lambda count, most: sorted({*evenly(count, most), *kept}))
