"""Newton's rigid contacts, which it keeps in each body's frame, in the world's."""

import newton
import numpy as np
from scipy.spatial.transform import Rotation

from simlab.live.simulation import Array, ContactTable

WORLD_POSE = np.array([[0, 0, 0, 0, 0, 0, 1.0]])
REDUCTION_OVERFLOW = 2
"""The entry of `Contacts.contact_counters` that says that candidates were dropped."""


def contact_table(model: newton.Model, state: newton.State, contacts: newton.Contacts) -> ContactTable:
    found, capacity = int(contacts.rigid_contact_count.numpy()[0]), int(contacts.rigid_contact_max)
    count = min(found, capacity)
    overflow = 0 < found >= capacity or bool(contacts.contact_counters.numpy()[REDUCTION_OVERFLOW])
    if not count:
        none = np.empty((0, 2), np.int64)
        return ContactTable(none, none, none, np.empty((0, 2, 3)), np.empty((0, 3)), np.empty(0), capacity, overflow)

    def both(name: str) -> Array:
        return np.stack([getattr(contacts, f"rigid_contact_{name}{side}").numpy()[:count] for side in (0, 1)], axis=1)

    shapes, normals = both("shape"), contacts.rigid_contact_normal.numpy()[:count].astype(np.float64)
    bodies = model.shape_body.numpy()[shapes]
    poses = np.vstack([state.body_q.numpy(), WORLD_POSE] if model.body_count else [WORLD_POSE])[bodies.ravel()]
    supports = poses[:, :3] + Rotation.from_quat(poses[:, 3:]).apply(both("point").reshape(-1, 3))
    points = supports.reshape(count, 2, 3) + (both("margin") * [1, -1])[..., None] * normals[:, None]
    gaps = np.vecdot(points[:, 1] - points[:, 0], normals)
    return ContactTable(shapes, bodies, model.shape_world.numpy()[shapes], points, normals, gaps, capacity, overflow)
