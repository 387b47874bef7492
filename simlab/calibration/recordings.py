"""Users' recordings as a calibration keeps them: cut into clips, parted into training and held-out ones, and stored."""

import json
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from simlab.calibration.clips import RecordedClip
from simlab.errors import BadInput, BadPack
from simlab.npz import read_npz, write_npz
from simlab.recordings.timing import stretch_starts
from simlab.validation import StrictModel

LONGEST_CLIP = 15.0
"""s. Longer motions are cut."""
FEWEST_FRAMES = 10
HELD_OUT_SHARE = 5
"""One in this many."""
MOST_CLIPS, MOST_VALUES = 400, 4_000_000
"""Of each part."""


class RecordingFacts(StrictModel):
    version: Literal[1] = 1
    training: list[str] = Field(min_length=1, max_length=MOST_CLIPS)
    held_out: list[str] = Field(min_length=1, max_length=MOST_CLIPS)
    """The clips' names."""
    sources: list[tuple[str, str]]
    """Each file's name and SHA-256."""
    labels: list[str]


class Recordings(NamedTuple):
    training: list[RecordedClip]
    held_out: list[RecordedClip]
    sources: list[tuple[str, str]]
    labels: list[str]

    def to_bytes(self) -> bytes:
        """Values keep single precision, which is finer than any encoder or camera."""
        clips = self.training + self.held_out
        training, held_out = ([clip.name for clip in part] for part in (self.training, self.held_out))
        facts = RecordingFacts(training=training, held_out=held_out, sources=self.sources, labels=self.labels)
        return write_npz(
            {
                "facts": np.frombuffer(json.dumps(facts.plain()).encode(), np.uint8),
                "frames": np.array([len(clip.times) for clip in clips]),
                "times": np.concatenate([clip.times for clip in clips]),
                "commands": np.concatenate([clip.commands for clip in clips], dtype=np.float32),
                "measured": np.concatenate([clip.measured for clip in clips], dtype=np.float32),
            }
        )


def recordings_from(content: bytes) -> Recordings:
    """The bytes may be a stranger's."""
    arrays = read_npz(content, "the recordings")
    try:
        facts = RecordingFacts.model_validate_json(arrays["facts"].tobytes())
        ends = np.cumsum(arrays["frames"])
        signals = [arrays[name].astype(float) for name in RecordedClip._fields[1:]]
        if [(*one.shape[:1], one.ndim) for one in signals] != [(ends[-1], 1), (ends[-1], 2), (ends[-1], 2)]:
            raise ValueError("its arrays do not fit together")
        parts = zip(facts.training + facts.held_out, *(np.split(one, ends[:-1]) for one in signals), strict=True)
        clips = [RecordedClip(*part) for part in parts]
        for _, times, *_ in clips:
            if len(times) < FEWEST_FRAMES or times[0] or not np.all(np.diff(times) > 0) or times[-1] > 2 * LONGEST_CLIP:
                raise ValueError("a clip's clock is wrong")
    except (KeyError, ValueError, IndexError, TypeError) as error:
        raise BadPack(f"the recordings cannot be read: {error!s:.200}") from None
    return Recordings(clips[: len(facts.training)], clips[len(facts.training) :], facts.sources, facts.labels)


def split(
    motions: Sequence[RecordedClip], tests: Sequence[RecordedClip], most_seconds: float
) -> tuple[list[RecordedClip], list[RecordedClip], list[str]]:
    """The training clips, the held-out ones, and labels. Each part keeps at most `most_seconds` of motion.

    Without `tests`, the last fifth of the motions is held out, or the end of a lone one.
    """
    labels = []
    if not tests and len(motions) > 1:
        first = len(motions) - math.ceil(len(motions) / HELD_OUT_SHARE)
        motions, tests = motions[:first], motions[first:]
    if tests:
        _refuse_overlap(motions, tests)
    else:
        [whole], first = motions, len(motions[0].times) * (HELD_OUT_SHARE - 1) // HELD_OUT_SHARE
        motions, tests = [whole.part(0, first)], [whole.part(first, len(whole.times), f"the end of {whole.name}")]
        labels.append("There is only one recorded motion, so its last fifth is held out")
    parts = []
    for role, given in {"training": motions, "held-out": tests}.items():
        clips = [clip for motion in given for clip in _cut(motion)]
        if not clips:
            raise BadInput(f"the {role} motion is too short, with under {FEWEST_FRAMES} frames in a row; record more")
        seconds, values = np.sum([(clip.times[-1], clip.commands.size + clip.measured.size) for clip in clips], axis=0)
        count = max(1, min(MOST_CLIPS, int(len(clips) * min(1, most_seconds / seconds, MOST_VALUES / values))))
        if count < len(clips):
            labels.append(f"Only {count} of the {len(clips):,} {role} clips are used, evenly spread")
        parts.append(spread_out(clips, count))
    return parts[0], parts[1], labels


def spread_out(clips: Sequence[RecordedClip], count: int) -> list[RecordedClip]:
    """At most this many."""
    return [clips[index] for index in np.unique(np.linspace(0, len(clips) - 1, count).round().astype(int))]


def _cut(motion: RecordedClip) -> list[RecordedClip]:
    if len(motion.times) < FEWEST_FRAMES:
        return []
    times, bounds = motion.times, [0]
    for start, stop in pairwise([0, *stretch_starts(times), len(times)]):
        pieces = math.ceil((times[stop - 1] - times[start]) / LONGEST_CLIP)
        bounds += [*np.searchsorted(times, np.linspace(times[start], times[stop - 1], pieces + 1)[1:-1]), stop]
    return [
        motion.part(start, stop, f"{motion.name} from {times[start]:.4g} s" if len(bounds) > 2 else motion.name)
        for start, stop in pairwise(bounds)
        if stop - start >= FEWEST_FRAMES
    ]


def _refuse_overlap(training: Sequence[RecordedClip], held_out: Sequence[RecordedClip]) -> None:
    """A robot can repeat a pose to the last digit, but no measurement repeats most of its changes."""

    def changes(clip: RecordedClip) -> list[int]:
        pairs = np.hstack([clip.measured[:-1], clip.measured[1:]]).astype(np.float32)
        moving = (np.abs(np.diff(clip.measured, axis=0)) > 0).any(axis=1)
        return [hash(pair.tobytes()) for pair in pairs[moving]]

    seen = {change: clip.name for clip in training for change in changes(clip)}
    for clip in held_out:
        own = changes(clip)
        if 4 * len(shared := [seen[change] for change in own if change in seen]) > max(len(own), 4 * FEWEST_FRAMES):
            raise BadInput(
                f"the held-out {clip.name} overlaps {shared[0]}, which is for training; "
                "give each motion once, and test on one that was recorded separately"
            )
