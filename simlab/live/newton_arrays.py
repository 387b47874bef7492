"""The Warp arrays of a Newton model, state or control: finding them, saving them, and what their rows belong to."""

from collections.abc import Iterator
from typing import Any

import newton
import numpy as np
import warp as wp

from simlab.live.simulation import Owners, check_snapshot_size

Frequency = newton.Model.AttributeFrequency
JOINT_STARTS = {Frequency.JOINT_DOF: "joint_qd_start", Frequency.JOINT_COORD: "joint_q_start"}
NOT_PARAMETERS = ("_", "bvh_")


def arrays_of(owner: object) -> dict[str, wp.array]:
    """Custom attributes are named as Python reaches them, such as `mujoco.solref`."""
    return {field: array for field, _, _, array in _walk(owner)}


class SavedArrays:
    def __init__(self, what: str, owner: object) -> None:
        self._places = list(_walk(owner))
        check_snapshot_size(what, sum(array.capacity for *_, array in self._places))
        self._copies = [array.numpy().copy() for *_, array in self._places]

    def load(self) -> list[str]:
        """Put back each array and its values, in place. Returns the fields that had changed."""
        changed = []
        for (field, owner, name, array), copy in zip(self._places, self._copies, strict=True):
            if array.numpy().tobytes() != copy.tobytes() or getattr(owner, name, None) is not array:
                setattr(owner, name, array)
                array.assign(copy)
                changed.append(field)
        return changed


def owners_of(model: newton.Model, frequency: object, rows: int) -> Owners:
    owners, ids = {}, np.arange(rows)
    if frequency == Frequency.WORLD:
        return {"world": np.where(ids < model.world_count, ids, -1)}
    if frequency == Frequency.BODY:
        owners = {"body": np.arange(model.body_count), "world": model.body_world.numpy()}
    elif frequency == Frequency.SHAPE:
        owners = {"shape": ids, "body": model.shape_body.numpy(), "world": model.shape_world.numpy()}
    elif frequency == Frequency.PARTICLE:
        owners = {"world": model.particle_world.numpy()}
    elif frequency == Frequency.JOINT or frequency in JOINT_STARTS:
        joints = np.arange(model.joint_count)
        if frequency in JOINT_STARTS:
            joints = np.repeat(joints, np.diff(getattr(model, JOINT_STARTS[frequency]).numpy()))
        owners = {
            "joint": joints,
            "body": model.joint_child.numpy()[joints],
            "world": model.joint_world.numpy()[joints],
        }
    return owners if all(len(column) == rows for column in owners.values()) else {}


def _walk(owner: object, prefix: str = "") -> Iterator[tuple[str, object, str, Any]]:
    for name, value in vars(owner).items():
        if isinstance(value, wp.array):
            if value.size and not name.startswith(NOT_PARAMETERS):
                yield prefix + name, owner, name, value
        elif isinstance(value, newton.Model.AttributeNamespace):
            yield from _walk(value, f"{name}.")
