"""The camera that a request describes. What the request leaves out is chosen to frame the scene."""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from simlab.arrays import Bools, Floats
from simlab.live.observe.request import ObserveRequest
from simlab.physics.camera.solids import PLANE, Solids
from simlab.physics.camera.view import YAW, Camera

PITCH = 0.45
"""In radians above the horizon."""
FILL = 0.8
"""The most of the picture's width or height that the framed shapes' boxes take."""
SCENERY = 3
"""A fixed shape that is this many times larger or farther than all that moves need not fit in the picture."""
CORNERS = np.array(list(product((-1, 1), repeat=3)))


def camera_for(request: ObserveRequest, solids: Solids, is_fixed: Bools, up_axis: int) -> Camera:
    lens = {"fov_y": request.fov_y, "width": request.width, "height": request.height}
    if request.pose:
        eye, axes = np.array(request.pose[:3]), Rotation.from_quat(request.pose[3:]).as_matrix().T
        return Camera.check({"eye": eye, "target": eye - axes[2], "up": axes[1], **lens}, "camera")

    east, north, sky = np.roll(np.eye(3), 2 - up_axis, axis=0)
    points = _outline(_subject(solids, is_fixed))
    target = np.array(request.target or (points.min(axis=0) + points.max(axis=0)) / 2)
    if request.eye:
        eye = np.array(request.eye)
    else:
        right = np.cos(YAW) * north - np.sin(YAW) * east
        back = np.cos(PITCH) * np.cross(right, sky) + np.sin(PITCH) * sky
        sideways = np.array([right, np.cross(back, right)])
        slopes = FILL * np.tan(np.radians(request.fov_y) / 2) * np.array([request.width / request.height, 1])
        beside, nearer = (points - target) @ sideways.T, ((points - target) @ back)[:, None] * slopes
        high, low = (nearer + beside).max(axis=0), (nearer - beside).max(axis=0)  # what each side of the view clears
        shift = np.zeros(2) if request.target else (high - low) / 2
        target = target + shift @ sideways
        eye = target + back * max((np.maximum(high - shift, low + shift) / slopes).max(), 1e-3)
    offset = np.abs(target - eye)
    is_vertical = np.delete(offset, up_axis).max() <= 1e-5 * offset[up_axis]
    up = request.up or (north if is_vertical else sky)
    return Camera.check({"eye": eye, "target": target, "up": up, **lens}, "camera")


def _subject(solids: Solids, is_fixed: Bools) -> Solids:
    is_bounded = solids.kinds != PLANE
    moving = solids.where(is_bounded & ~is_fixed)
    if not moving.size:
        return solids.where(is_bounded)
    points = _outline(moving)
    centre, radius = (points.min(axis=0) + points.max(axis=0)) / 2, np.linalg.norm(np.ptp(points, axis=0)) / 2
    is_near = np.linalg.norm(solids.centres - centre, axis=1) + solids.reach() < SCENERY * radius
    return solids.where(is_bounded & (is_near | ~is_fixed))


def _outline(solids: Solids) -> Floats:
    """The corners of a box around each shape, or of a cube about the origin if there is none."""
    if not solids.size:
        return CORNERS / 2
    edges = CORNERS @ solids.half_edges
    return (solids.centres[:, None] + edges + solids.radii[:, None, None] * CORNERS).reshape(-1, 3)
