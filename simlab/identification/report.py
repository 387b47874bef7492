"""What an identification found, as one HTML page that needs no server and no network.

As in a replay, users' names are stored as values, never as keys.
"""

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.identification.findings import HELD_OUT, TRAINING, UNUSED, Fit, Identified
from simlab.replay.data import DATA_BYTES
from simlab.replay.page import render_page
from simlab.replay.room import Json, evenly, size_of
from simlab.replay.tracks import Track, full_size, pack_tracks

VERSION = 1


def render_report(found: Identified) -> str:
    """A page of under 5 MB. The same findings give the same bytes."""
    evidence, diagnosis = found.evidence, found.diagnosis
    data = {
        "version": VERSION,
        "digest": found.digest,
        "task": evidence.task,
        "engine": evidence.engine,
        "passed": evidence.passed,
        "labels": list(evidence.labels),
        "gates": [gate.plain() for gate in evidence.gates],
        "parameters": evidence.parameters,
        **diagnosis.plain(),
        "logs": [{"name": name, "digest": digest} for name, digest in diagnosis.logs.items()],
        "roles": {"unused": UNUSED, "training": TRAINING, "held-out": HELD_OUT},
        "names": [fit.name for fit in found.fits],
    }
    return render_page("identification.html", data | {"tracks": _tracks(found.fits, DATA_BYTES - size_of(data))})


def _tracks(fits: list[Fit], room: int) -> list[Json]:
    """Each recording's torques, in `room` bytes together. What a short one does not need goes to the longer ones."""
    packed: dict[int, Json] = {}
    for index in sorted(range(len(fits)), key=lambda index: len(fits[index].times)):
        packed[index] = _packed(fits[index], room // (len(fits) - len(packed)))
        room -= size_of(packed[index])
    return [packed[index] for index in range(len(fits))]


def _packed(fit: Fit, room: int) -> Json:
    times = fit.times - fit.times[0]
    torques = np.stack([fit.predicted, fit.measured, fit.as_it_came], axis=-1)
    track = _track(times, fit.role, torques)
    if track.fixed_size + track.frames_size > room:
        frames = len(times) * (room - track.fixed_size) // track.frames_size
        kept, peaks = _peaks(torques, frames // 2)
        track = _track(times[kept], fit.role[kept], peaks)
    return pack_tracks({"track": track}, full_size({"track": track}))["track"] | {"recorded": len(times)}


def _track(times: Floats, role: Ints, torques: Floats) -> Track:
    """`torques` is (samples, joints, lines). Each joint's take 16 bits across their own range."""
    joints = {f"joint/{joint}": torques[:, joint] for joint in range(torques.shape[1])}
    return Track(times, {"role": role, **joints}, resolution=np.inf)


def _peaks(values: Floats, stretches: int) -> tuple[list[int], Floats]:
    """Two samples of each stretch, and as their values its lowest and its highest, in the order they came."""
    kept = evenly(len(values), 2 * max(stretches, 1))
    pairs = []
    for stretch in np.split(values, kept[2::2]):
        order = np.sort([stretch.argmin(axis=0), stretch.argmax(axis=0)], axis=0)
        pairs.append(np.take_along_axis(stretch, order, axis=0))
    return kept, np.concatenate(pairs)[: len(kept)]
