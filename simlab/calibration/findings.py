"""What a calibration found beside its evidence, as figures and as a page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simlab.calibration.estimates import Estimate
from simlab.calibration.recordings import Recordings
from simlab.replay.page import embedded_data, render_page
from simlab.tuning.evaluation import defined
from simlab.tuning.evidence import Episode, Evidence

VERSION = 1
NOT_AVERAGED = ("worst_joint",)


def findings(
    recordings: Recordings, unit: str, evidence: Evidence, training: Sequence[Episode], estimates: Sequence[Estimate]
) -> dict[str, Any]:
    """Each metric is a mean over the clips, weighted by how long they are."""
    return {
        "unit": unit,
        "training": _pooled(training),
        "held_out": _pooled(evidence.episodes),
        "as_it_came": _pooled(evidence.baseline),
        "estimates": [one.plain() for one in estimates],
        "undetermined": [f"{one.parameter} {one.of}".strip() for one in estimates if one.status == "undetermined"],
        "clips": {
            "training": [clip.name for clip in recordings.training],
            "held_out": [clip.name for clip in recordings.held_out],
        },
        "sources": [{"name": name, "sha256": digest} for name, digest in recordings.sources],
    }


def render_report(replay: bytes, command: str, found: dict[str, Any]) -> bytes:
    """The pack's replay, with the findings in place of the bare parameters."""
    data: dict[str, Any] = embedded_data(replay.decode()) | {"parameters": [], "training": None}
    return render_page(
        "calibration.html", data | {"calibration": {"version": VERSION, "command": command, **found}}
    ).encode()


def _pooled(episodes: Sequence[Episode]) -> dict[str, float | None]:
    weights = [episode.time for episode in episodes]
    columns = {name: np.array([one.metrics[name] for one in episodes], float) for name in episodes[0].metrics}
    return {
        name: defined(
            np.average(values**2, weights=weights) ** 0.5
            if name.endswith("rmse")
            else np.average(values, weights=weights)
        )
        for name, values in columns.items()
        if name not in NOT_AVERAGED
    }
