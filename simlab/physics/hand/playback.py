"""Warp code that gives a hand's pose at any time, from the frames of its motion. `motion.py` describes a pose.

Keep the order of each sum and product. MuJoCo treats a servo at its torque limit in one of two ways, by how the torque
rounds, so a stored snapshot goes on as it did only under targets with the same bits.
"""

from typing import Any

import warp as wp

from simlab.physics.world_kernel import build_options

wp.set_module_options(build_options())
F = wp.float64
SMALL_ANGLE = 1e-3
"""rad. Below it, sin(angle / 2) / angle is taken from its series."""


@wp.func
def frame_before(frame_times: wp.array[F], time: F) -> int:
    """Never the last, so there is one after it."""
    return wp.lower_bound(frame_times, 1, frame_times.shape[0], time) - 1


@wp.func
def share_after(frame_times: wp.array[F], frame: int, time: F) -> F:
    """How far a time is from this frame to the next, from 0 to 1."""
    before, after = frame_times[frame], frame_times[frame + 1]
    return (wp.clamp(time, before, after) - before) / (after - before)


@wp.func
def between(before: Any, after: Any, share: F) -> Any:
    """Between unit quaternions, it is a little short of unit length."""
    return before + share * (after - before)


@wp.func
def _unit(turn: wp.vec4d) -> wp.vec4d:
    squares = wp.cw_mul(turn, turn)
    return turn / wp.sqrt((squares[0] + squares[2]) + (squares[1] + squares[3]))


@wp.func
def _turn_about(rotation: wp.vec3d) -> wp.vec4d:
    """The quaternion of a rotation vector."""
    angle = wp.length(rotation)
    square = angle * angle
    scale = F(0.5) - square / F(48.0) + square * square / F(3840.0)
    if angle > F(SMALL_ANGLE):
        scale = wp.sin(angle / F(2.0)) / angle
    return wp.vec4d(wp.cos(angle / F(2.0)), scale * rotation[0], scale * rotation[1], scale * rotation[2])


@wp.func_native("for (int i = 0; i < 4; ++i) total[i] = __builtin_fma(scale, part[i], total[i]); return total;")
def _plus(total: wp.vec4d, scale: F, part: wp.vec4d) -> wp.vec4d:
    """total + scale × part, rounded once."""


@wp.func
def _product(turn: wp.vec4d, then: wp.vec4d) -> wp.vec4d:
    w, x, y, z = then[0], then[1], then[2], then[3]
    total = _plus(turn[0] * then, turn[1], wp.vec4d(-x, w, -z, y))
    total = _plus(total, turn[2], wp.vec4d(-y, z, w, -x))
    return _plus(total, turn[3], wp.vec4d(-z, -y, x, w))


@wp.struct
class Playback:
    frame_times: wp.array[F]
    frame_wrists: wp.array[wp.vec3d]
    frame_turns: wp.array2d[wp.vec4d]  # (frames, joints)
    times: wp.array2d[F]  # (worlds, steps)
    offsets: wp.array2d[wp.vec3d]  # (worlds, 1 + joints), or empty
    wrists: wp.array2d[wp.vec3d]  # the results
    turns: wp.array3d[wp.vec4d]


@wp.kernel
def play(first: int, job: Playback) -> None:
    world = first + wp.tid()
    wrists, turns = job.wrists[world], job.turns[world]
    for step in range(turns.shape[0]):
        frame = frame_before(job.frame_times, job.times[world, step])
        share = share_after(job.frame_times, frame, job.times[world, step])
        before, after = job.frame_turns[frame], job.frame_turns[frame + 1]
        wrists[step] = between(job.frame_wrists[frame], job.frame_wrists[frame + 1], share)
        for joint in range(turns.shape[1]):
            turns[step, joint] = _unit(between(before[joint], after[joint], share))
    if job.offsets.shape[0] > 0:
        for step in range(turns.shape[0]):
            wrists[step] = wrists[step] + job.offsets[world, 0]
        for joint in range(turns.shape[1]):
            offset = _turn_about(job.offsets[world, 1 + joint])
            for step in range(turns.shape[0]):
                turns[step, joint] = _product(turns[step, joint], offset)
