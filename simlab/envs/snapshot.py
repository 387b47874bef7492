"""A batch as plain JSON data, from which it goes on bit for bit, and the checks that such data must pass."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, JsonValue

from simlab.arrays import Bools
from simlab.envs.batch import NUMERICAL, RUNNING, Batch, Saved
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
    engine: str
    config: dict[str, JsonValue]
    worlds: list[SavedWorld]


def take_snapshot(batch: Batch) -> dict[str, Any]:
    batch.require_episodes()
    saved, task, slices = batch.save(), batch.task, batch.store.layout.slices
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
    header = {"format": "simlab snapshot", "version": 1, "task": task.name, "engine": task.config.engine}
    return {**header, "config": task.config.plain(), "worlds": worlds}


def restore_snapshot(batch: Batch, data: object) -> None:
    """Raises `BadInput`, and leaves the batch as it was, unless the snapshot is valid."""
    snapshot = Snapshot.check(data, "snapshot")
    before, observation = batch.save(), batch.observation.copy()
    try:
        _check_origin(batch, snapshot)
        saved = _unpack(batch, snapshot)
        with np.errstate(all="ignore"):
            batch.load(saved)
            _check_agreement(batch)
    except BadInput as error:
        batch.load(before)
        batch.observation[:] = observation
        raise BadInput(f"snapshot: {error}") from None
    batch.load(saved)  # afresh, since scoring writes to the task's memory


def _check_origin(batch: Batch, snapshot: Snapshot) -> None:
    config = batch.task.config.plain()
    pairs: dict[str, tuple[object, object]]
    pairs = {"task": (snapshot.task, batch.task.name), "engine": (snapshot.engine, config["engine"])}
    stated = batch.task.config.model_dump(mode="json", exclude_defaults=True)  # a later release may add a default
    pairs |= {
        f"config field {name}": (snapshot.config.get(name), config.get(name)) for name in stated | snapshot.config
    }
    pairs["number of worlds"] = len(snapshot.worlds), batch.size
    for name, (theirs, ours) in pairs.items():
        if theirs != ours:
            raise BadInput(f"its {name} is {theirs!r:.60}, but this environment's is {ours!r:.60}")


def _unpack(batch: Batch, snapshot: Snapshot) -> Saved:
    layout, reasons = batch.store.layout, batch.reasons.tolist()
    sizes = {name: part.stop - part.start for name, part in layout.slices.items() if name not in COUNTERS}
    rows = np.empty((batch.size, layout.size))
    for row, world in zip(rows, snapshot.worlds, strict=True):
        if world.reason not in reasons:
            raise unknown("reason", world.reason, reasons)
        for name in sizes | world.arrays:
            if len(world.arrays.get(name, [])) != sizes.get(name):
                raise BadInput(f"{name!r:.60} has {len(world.arrays.get(name, []))} numbers, not {sizes.get(name, 0)}")
        for name, columns in layout.slices.items():
            row[columns] = getattr(world, name) if name in COUNTERS else world.arrays[name]

    _require(np.abs(rows).max(axis=1) < LARGEST_NUMBER, "a number is too large for any state")
    parts = layout.split(rows)
    batch.task.check_model({name.removeprefix("model."): parts[name] for name in parts if name.startswith("model.")})
    norms = np.linalg.norm(parts["state"][:, batch.store.engine.quaternions], axis=2)
    _require(np.all(np.abs(norms - 1) < 1e-6, axis=1), "a joint's quaternion is not of unit length")
    keys = [EpisodeKey(world.seed, world.episode) for world in snapshot.worlds]
    return Saved(keys, np.array([reasons.index(world.reason) for world in snapshot.worlds]), rows)


def _check_agreement(batch: Batch) -> None:
    task, worlds, engine = batch.task, batch.worlds, batch.store.engine
    steps, dwell, stopped = worlds["steps"], worlds["dwell"], worlds["stop"] != 0
    time = engine.get_state(worlds.rows)[:, 0]
    _require(np.abs(time / task.clock.timestep - steps) < 0.01, "the clock disagrees with the state's time")
    _require(stopped | (steps % task.action_steps == 0), "the clock is in the middle of an action")
    _require(steps < task.horizon_steps + task.action_steps, "the clock is past the horizon")
    _require(dwell <= steps, "the dwell is longer than the episode")

    stop_now = engine.advance(worlds.rows, np.zeros((batch.size, 1, 1)), steps=0).stop
    _require((stop_now == worlds["stop"]) | ((steps == 0) & ~stopped), "the stop flag disagrees with the state")
    implied = batch.judge(worlds)
    holding = task.score(worlds, {name: worlds.read(name)[:, None] for name in task.signals}).holding[:, 0]
    _require(((dwell > 0) == holding) | (steps == 0), "the dwell disagrees with the state")
    _require(batch.reason == (RUNNING if implied is None else implied), "the end flags disagree with the state")


def _require(fine: Bools, fault: str) -> None:
    if not fine.all():
        raise BadInput(f"in world {np.argmin(fine)}, {fault}")
