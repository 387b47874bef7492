"""A batch as plain JSON data, from which it goes on bit for bit, and the checks that such data must pass."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, JsonValue

from simlab.envs.batch import NUMERICAL, RestorableBatch, Saved, require
from simlab.envs.config import FIRST_REVISION
from simlab.envs.seeds import MAX_SEED, EpisodeKey
from simlab.envs.store import COUNTERS
from simlab.errors import BadInput, unknown
from simlab.validation import StrictModel

LARGEST_NUMBER = 1e30


class SavedWorld(StrictModel):
    seed: int = Field(ge=0, le=MAX_SEED)
    episode: int = Field(ge=0, le=MAX_SEED)
    reason: str
    steps: int = Field(ge=0, le=2**53)
    dwell: int = Field(ge=0, le=2**53)
    stop: int = Field(ge=0, le=1)
    arrays: dict[str, list[float]]
    """The task's memory, the model's parameters and the engine's state, each flattened."""


class Snapshot(StrictModel):
    format: Literal["simlab snapshot"]
    version: Literal[1]
    task: str
    engine: str | None
    config: dict[str, JsonValue]
    worlds: list[SavedWorld]


def take_snapshot(batch: RestorableBatch) -> dict[str, Any]:
    batch.require_episodes()
    saved, config, slices = batch.save(), batch.stored_config(), batch.row_layout.slices
    if len(failed := np.flatnonzero((saved.reason == NUMERICAL) | ~np.isfinite(saved.rows).all(axis=1))):
        raise BadInput(f"world {failed[0]} failed numerically, so it has no snapshot; reset it first")
    worlds = [
        {
            "seed": key.seed,
            "episode": key.number,
            "reason": batch.reasons[reason],
            **{name: int(row[slices[name]][0]) for name in COUNTERS},
            "arrays": {name: row[columns] for name, columns in slices.items() if name not in COUNTERS},
        }
        for key, reason, row in zip(saved.keys, saved.reason, saved.rows.tolist(), strict=True)
    ]
    header = {"format": "simlab snapshot", "version": 1, "task": batch.name, "engine": config.get("engine")}
    return {**header, "config": config, "worlds": worlds}


def read_snapshot(data: object) -> Snapshot:
    snapshot = Snapshot.check(data, "snapshot")
    return snapshot.model_copy(update={"config": FIRST_REVISION | snapshot.config})


def restore_snapshot(batch: RestorableBatch, snapshot: Snapshot) -> None:
    """Raises `BadInput`, and leaves the batch as it was, unless the snapshot is valid."""
    before = batch.__getstate__()
    try:
        _check_origin(batch, snapshot)
        with np.errstate(all="ignore"):
            batch.load_checked(_unpack(batch, snapshot))
    except BadInput as error:
        batch.__setstate__(before)
        raise BadInput(f"snapshot: {error}") from None


def _check_origin(batch: RestorableBatch, snapshot: Snapshot) -> None:
    config = batch.stored_config()
    pairs: dict[str, tuple[object, object]]
    pairs = {"task": (snapshot.task, batch.name), "engine": (snapshot.engine, config.get("engine"))}
    stated = batch.config.model_dump(mode="json", exclude_defaults=True)  # a later release may add a default
    pairs |= {
        f"config field {name}": (snapshot.config.get(name), config.get(name)) for name in stated | snapshot.config
    }
    for name in batch.config.renamed_assets():
        pairs[f"config field {name}"] = bool(snapshot.config.get(name)), True
    pairs["number of worlds"] = len(snapshot.worlds), batch.size
    for name, (theirs, ours) in pairs.items():
        if theirs != ours:
            raise BadInput(f"its {name} is {theirs!r:.60}, but this environment's is {ours!r:.60}")


def _unpack(batch: RestorableBatch, snapshot: Snapshot) -> Saved:
    layout, reasons = batch.row_layout, batch.reasons.tolist()
    sizes = {name: part.stop - part.start for name, part in layout.slices.items() if name not in COUNTERS}
    rows = np.empty((batch.size, layout.size))
    for row, world in zip(rows, snapshot.worlds, strict=True):
        if world.reason not in reasons:
            raise unknown("reason", world.reason, reasons)
        arrays = dict(world.arrays)
        if len(arrays.get("state", [])) == sizes["state"] - batch.later_numbers:
            arrays["state"] = arrays["state"] + [0.0] * batch.later_numbers
        for name in sizes | arrays:
            if (size := len(arrays.get(name, []))) != sizes.get(name):
                raise BadInput(f"{name!r:.60} has {size} numbers, not {sizes.get(name, 0)}")
        for name, columns in layout.slices.items():
            row[columns] = getattr(world, name) if name in COUNTERS else arrays[name]

    require(np.abs(rows).max(axis=1) < LARGEST_NUMBER, "a number is too large for any state")
    keys = [EpisodeKey(world.seed, world.episode) for world in snapshot.worlds]
    return Saved(keys, np.array([reasons.index(world.reason) for world in snapshot.worlds]), rows)
