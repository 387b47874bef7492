"""What `HugTracking` works out for each joint at each physics step, as a Warp kernel like those of the robots."""

from math import comb

import warp as wp

from simlab.envs.tasks.robot_kernels import larger, slot_start
from simlab.physics.hand.motion import JOINTS
from simlab.physics.hand.playback import between, frame_before, share_after
from simlab.physics.world_kernel import build_options

wp.set_module_options(build_options())
F = wp.float64

TERMS = 8
SERIES = wp.types.vector(TERMS, F)(*(2 * 4**n / (n * n * comb(2 * n, n)) for n in range(TERMS, 0, -1)))
"""Of (2 asin √x)², from the highest power of x down. Up to `SERIES_REACH` it is right to rounding."""
SERIES_REACH = 1 / 64


@wp.func
def _squared_angle(turn: wp.vec4d, wanted: wp.vec4d) -> F:
    """rad², between a unit quaternion and one of any length."""
    along = wp.dot(turn, wanted)
    sine_squared = larger(F(0.0), F(1.0) - along * along / wp.length_sq(wanted))  # of half the angle
    if sine_squared > F(SERIES_REACH):
        angle = F(2.0) * wp.asin(wp.sqrt(sine_squared))
        return angle * angle
    total = F(0.0)
    for term in range(TERMS):
        total = (total + SERIES[term]) * sine_squared
    return total


@wp.struct
class HandScoring:
    rows: wp.array[wp.int64]
    steps: wp.array[wp.int64]
    squares: wp.array2d[F]  # of errors in the wrist's angle, a finger joint's, the wrist's velocity, a finger joint's
    speeds: wp.array2d[F]  # the greatest of the wrist, of a joint, and of the ball if there is one
    final_error: wp.array[F]
    wrist_squares: wp.array[F]
    wrist_largest: wp.array2d[F]

    frame_times: wp.array[F]
    frame_wrists: wp.array[wp.vec3d]
    frame_turns: wp.array2d[wp.vec4d]
    frame_velocities: wp.array2d[wp.vec3d]
    timestep: F
    wrist_p95: F
    before_dwell: wp.int64  # the last step that `final_error` leaves out
    action_steps: int
    slots: int

    times: wp.array2d[F]  # (worlds, steps)
    wrists: wp.array2d[wp.vec3d]
    turns: wp.array3d[wp.vec4d]  # (worlds, steps, joints)
    rates: wp.array3d[wp.vec3d]  # the wrist's velocity, each joint's, and the ball's
    wrist_rmse: wp.array[F]  # the results, over these steps
    finger_rmse: wp.array[F]
    holding: wp.array2d[wp.bool]


@wp.kernel
def score(first: int, job: HandScoring) -> None:
    world = first + wp.tid()
    row, steps, fingers = int(job.rows[world]), job.times.shape[1], F(JOINTS - 1)
    slot = slot_start(job.steps[row], job.action_steps, job.slots)
    wrist_squares, wrist_angles, finger_angles = F(0.0), F(0.0), F(0.0)  # sums of squared errors
    wrist_velocities, finger_velocities = F(0.0), F(0.0)  # likewise
    wrist_speed, joint_speed, ball_speed = F(0.0), F(0.0), F(0.0)  # all squared
    for step in range(steps):
        time, turns, rates = job.times[world, step], job.turns[world, step], job.rates[world, step]
        frame = frame_before(job.frame_times, time)
        share = share_after(job.frame_times, frame, time)
        before, after = job.frame_turns[frame], job.frame_turns[frame + 1]
        wanted_rates = job.frame_velocities[frame_before(job.frame_times, time - job.timestep / F(2.0))]

        wanted_wrist = between(job.frame_wrists[frame], job.frame_wrists[frame + 1], share)
        error = wp.length(job.wrists[world, step] - wanted_wrist)
        wrist_squares += error * error
        wrist_angles += _squared_angle(turns[0], between(before[0], after[0], share))
        wrist_velocities += wp.length_sq(rates[0] - wanted_rates[0])
        wrist_speed = larger(wrist_speed, wp.length_sq(rates[0]))
        joint_speed = larger(joint_speed, wp.length_sq(rates[1]))
        for joint in range(1, turns.shape[0]):
            finger_angles += _squared_angle(turns[joint], between(before[joint], after[joint], share))
            finger_velocities += wp.length_sq(rates[1 + joint] - wanted_rates[1 + joint])
            joint_speed = larger(joint_speed, wp.length_sq(rates[1 + joint]))
        if job.speeds.shape[1] > 2:
            ball_speed = larger(ball_speed, wp.length_sq(rates[1 + JOINTS]))

        job.wrist_largest[row, slot + step] = error
        job.holding[world, step] = error <= job.wrist_p95
        if int(job.steps[row]) - steps + 1 + step > int(job.before_dwell) or wp.isnan(error):
            job.final_error[row] = larger(job.final_error[row], error)

    squares = wp.vec4d(wrist_angles, finger_angles / fingers, wrist_velocities, finger_velocities / fingers)
    speeds = wp.vec3d(wrist_speed, joint_speed, ball_speed)
    for part in range(4):
        job.squares[row, part] = job.squares[row, part] + squares[part]
    for part in range(job.speeds.shape[1]):
        job.speeds[row, part] = larger(job.speeds[row, part], wp.sqrt(speeds[part]))
    job.wrist_squares[row] = job.wrist_squares[row] + wrist_squares
    job.wrist_rmse[world] = wp.sqrt(wrist_squares / F(steps))
    job.finger_rmse[world] = wp.sqrt(squares[1] / F(steps))
