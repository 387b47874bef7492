"""One round of a search as an NPZ file: a hash of its candidates, and how they did."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.hashing import sha256
from simlab.npz import load_arrays, write_npz
from simlab.tuning.evaluation import Evaluation

METRIC = "metric/"


def write_round(candidates: Floats, evaluation: Evaluation) -> bytes:
    return write_npz(
        {
            "candidates": np.array(_digest(candidates)),
            "cases": np.array([str(case) for case in evaluation.cases]),  # a seed may not fit an integer array
            "cost": evaluation.cost,
            "success": evaluation.success,
            "reason": evaluation.reason.astype(str),
            "time": evaluation.time,
            "residuals": evaluation.residuals,
            **{METRIC + name: values for name, values in evaluation.metrics.items()},
        }
    )


def read_round(path: Path, candidates: Floats) -> Evaluation | None:
    """None unless the file is there, is whole, and is about these very candidates."""
    arrays = read_arrays(path)
    try:
        cases = [int(case) for case in arrays["cases"]]
        tables = [arrays[name] for name in ("cost", "success", "reason", "time")]
        if str(arrays["candidates"]) != _digest(candidates):
            return None
        if any(table.shape != (len(candidates), len(cases)) for table in tables):
            return None
        cost, success, reason, time = tables
        metrics = {name.removeprefix(METRIC): values for name, values in arrays.items() if name.startswith(METRIC)}
        return Evaluation(cases, cost, success, reason.astype(object), time, metrics, residuals=arrays["residuals"])
    except (KeyError, TypeError, ValueError):
        return None


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """There are none unless the file is there and is whole."""
    try:
        with path.open("rb") as file:
            return load_arrays(file, path.stat().st_size)
    except (OSError, BadInput):
        return {}


def _digest(candidates: Floats) -> str:
    return sha256(candidates.tobytes())
