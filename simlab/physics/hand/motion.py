"""A hand's fitted motion, to play back and to store.

A pose is the wrist's position, then 16 quaternions (w, x, y, z): the wrist's, and three for each finger from its base
outward. A velocity is the wrist's, then each of those joints' angular velocity in its own axes.
"""

import threading
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.npz import read_npz, write_npz
from simlab.physics.world_kernel import WorldJob, WorldKernel
from simlab.recordings.hand.anatomy import Skeleton
from simlab.recordings.hand.landmarks import BALL_MASSES, MAX_DISTANCE, MAX_FRAMES, Ball, HandRepairs
from simlab.validation import finite_array

VERSION = 1
JOINTS = 16
POSE, VELOCITY = 3 + 4 * JOINTS, 3 + 3 * JOINTS
BONE_LENGTHS = (0.001, 0.2)
"""m"""
PLAY = WorldKernel("simlab.physics.hand.playback:play", "the hand's playback")
_own = threading.local()


class HandMotion:
    def __init__(
        self, time: Floats, poses: Floats, skeleton: Skeleton, ball: Ball | None, miss: Floats, repairs: HandRepairs
    ) -> None:
        """`miss` is how far the fit is from the recorded landmarks: the root mean square and the most, m."""
        self.time, self.poses, self.skeleton, self.ball, self.miss = time, poses.copy(), skeleton, ball, miss
        self.repairs = repairs
        turns = quaternions(self.poses)
        turns[1:] *= np.where(np.vecdot(turns[1:], turns[:-1]) < 0, -1, 1).cumprod(axis=0)[..., None]  # the short way
        steps = (_rotations(turns[:-1]).inv() * _rotations(turns[1:])).as_rotvec().reshape(len(time) - 1, -1)
        changes = np.column_stack([np.diff(poses[:, :3], axis=0), steps])
        self._velocities = np.ascontiguousarray(changes / np.diff(time)[:, None])
        self.frames = {
            "frame_times": time,
            "frame_wrists": self.poses[:, :3],
            "frame_turns": turns,
            "frame_velocities": triples(self._velocities),
        }
        """The motion as fields of a kernel's job."""

    def pose(self, times: Floats) -> Floats:
        """(..., POSE), between the frames on either side of each time."""
        return self._play(np.reshape(times, (-1, 1)), np.zeros((0, VELOCITY)), 1).reshape(*np.shape(times), POSE)

    def displaced(self, times: Floats, offsets: Floats, threads: int = 1, out: Floats | None = None) -> Floats:
        """The poses at times (worlds, steps), moved by offsets (worlds, VELOCITY) that are laid out as a velocity."""
        offsets = np.ascontiguousarray(offsets, np.float64).reshape(len(times), VELOCITY)
        return self._play(times, offsets, threads, out)

    def velocity(self, times: Floats) -> Floats:
        return self._velocities[np.searchsorted(self.time[1:-1], times)]

    def to_bytes(self) -> bytes:
        ball = [*self.ball.position, self.ball.mass] if self.ball else []
        arrays = {"version": VERSION, "time": self.time, "poses": self.poses.astype(np.float32), "miss": self.miss}
        arrays |= {"repairs": self.repairs} if any(self.repairs) else {}
        return write_npz(
            {name: np.array(value) for name, value in (arrays | self.skeleton._asdict() | {"ball": ball}).items()}
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Refuses what `fit_hand` could not have given."""
        arrays = read_npz(content, "the hand's motion")

        def checked(name: str, shape: tuple[int, ...], low: float, high: float) -> Floats:
            array = finite_array(arrays.get(name), f"the hand's `{name}`")
            _require(
                array.shape == shape and np.all((low <= array) & (array <= high)), f"`{name}` is out of shape or range"
            )
            return array

        _require(np.array_equal(arrays.get("version", ()), VERSION), f"its format is not version {VERSION}")
        frames = np.size(arrays.get("time", ()))
        time, poses = checked("time", (frames,), 0, 1e9), checked("poses", (frames, POSE), -MAX_DISTANCE, MAX_DISTANCE)
        _require(2 <= frames <= MAX_FRAMES and np.diff(time).min() > 1e-9, "`time` does not rise")
        _require(np.allclose(np.linalg.norm(quaternions(poses), axis=-1), 1), "`poses` holds no rotations")
        skeleton = Skeleton(checked("bases", (5, 3), -0.3, 0.3), checked("lengths", (5, 3), *BONE_LENGTHS))
        palm_bones = np.vstack([skeleton.bases, np.diff(skeleton.bases, axis=0)])
        _require(np.linalg.norm(palm_bones, axis=1).min() > 1e-4, "two landmarks of its palm coincide")
        ball = None
        if np.size(arrays.get("ball", ())):
            numbers = checked("ball", (4,), -MAX_DISTANCE, MAX_DISTANCE)
            _require(BALL_MASSES[0] <= numbers[3] <= BALL_MASSES[1], "the ball's mass is out of range")
            ball = Ball(numbers[:3], float(numbers[3]))
        counts = checked("repairs", (len(HandRepairs._fields),), 0, 1e9) if "repairs" in arrays else ()
        return cls(time, poses, skeleton, ball, checked("miss", (2,), 0, 1e9), HandRepairs(*map(int, counts)))

    def _play(self, times: Floats, offsets: Floats, threads: int, out: Floats | None = None) -> Floats:
        poses = np.empty((*times.shape, POSE)) if out is None else out.reshape(*times.shape, POSE)
        job = {"times": np.asarray(times, np.float64), "offsets": triples(offsets)}
        results = {"wrists": poses[..., :3], "turns": quaternions(poses)}
        if not hasattr(_own, "player"):
            _own.player = WorldJob(PLAY)
        _own.player.give(self.frames | job | results)
        _own.player.run(len(times), poses.size, threads)
        return poses


def quaternions(poses: Floats) -> Floats:
    """A view of shape (..., JOINTS, 4)."""
    return poses[..., 3:POSE].reshape(*poses.shape[:-1], JOINTS, 4)


def triples(velocities: Floats) -> Floats:
    """A view of shape (..., count, 3): the wrist's velocity, each joint's, and whatever follows those."""
    return velocities.reshape(*velocities.shape[:-1], velocities.shape[-1] // 3, 3)


def angles_between(poses: Floats, others: Floats) -> Floats:
    """(..., JOINTS), rad"""
    return 2 * np.arccos(np.minimum(np.abs(np.einsum("...i,...i", quaternions(poses), quaternions(others))), 1))


def landmarks_of(skeleton: Skeleton, poses: Floats) -> Floats:
    """(poses, 21, 3) in the world's axes. A pose of NaN gives NaN."""
    turns = _rotations(np.nan_to_num(quaternions(poses), nan=0.5)).as_matrix().reshape(-1, JOINTS, 3, 3)
    return skeleton.landmarks(turns[:, 1:].reshape(-1, 5, 3, 3, 3)) @ turns[:, 0].mT + poses[:, None, :3]


def _rotations(turns: Floats) -> Rotation:
    return Rotation.from_quat(turns.reshape(-1, 4), scalar_first=True)


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise BadInput(f"the hand's fitted motion cannot be used: {fault}; give the recording's file again")
