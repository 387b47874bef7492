"""Whether the calibrations' intervals hold the true values, on synthetic servos and cables."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np

import simlab
from benchmarks import synthetic_recordings as made
from benchmarks.measure import Row, under
from simlab.recordings import synthetic_cable

SERVO_SEEDS, CABLE_SEEDS = range(100, 130), range(100, 110)


def coverage(what: str, found: list[tuple[dict[str, Any], float]]) -> Iterator[Row]:
    """From estimates and their true values."""
    errors = [abs(one["value"] / truth - 1) for one, truth in found if one["status"] == "determined"]
    yield under(
        f"Synthetic {what}: the worst of {len(errors)} determined values", 100 * max(errors, default=np.nan), 5, "%"
    )
    inside = np.mean([one["low"] <= truth <= one["high"] for one, truth in found])
    yield Row(
        f"The share of all {len(found)} true values that lie inside their intervals",
        f"{inside:.1%}",
        "90%",
        bool(inside >= 0.9),
    )


def against_the_truth() -> Iterator[Row]:
    found = []
    Path("arm.xml").write_text(made.arm(made.NOMINAL | {"delay": 0}))
    for seed in SERVO_SEEDS:
        truth = made.draw_servos(seed)
        made.write_table("log.csv", made.servo_log(made.arm(truth), seed))
        found += [
            (one, np.ravel(truth[one["parameter"]])[made.JOINTS.index(one["of"]) if one["of"] else 0])
            for one in simlab.calibrate("log.csv", "arm.xml").facts["estimates"]
            if one["parameter"] in truth
        ]
    yield from coverage("servos", found)
    found = []
    for seed in CABLE_SEEDS:
        truth = synthetic_cable.draw_cable(seed)
        np.savez("cable.npz", **synthetic_cable.cable_recording(truth["stiffness"], truth["damping"], seed))
        estimates = simlab.calibrate_cable("cable.npz", mass=synthetic_cable.cable_mass(), hidden=0).facts["estimates"]
        truth |= {"curvature": 0, "drag": 0}
        found += [(one, truth[one["parameter"]]) for one in estimates if one["parameter"] in truth]
    yield from coverage("cables", found)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield from against_the_truth()
