"""What `JointTracking` works out for each joint at each physics step, as Warp kernels.

A field that is named like an entry of the task's memory is that entry, for the whole batch: `rows` leads into it.
"""

import warp as wp

from simlab.physics.world_kernel import build_options

wp.set_module_options(build_options())
F = wp.float64


@wp.func
def larger(a: F, b: F) -> F:
    """NaN if either is, so that a failed world's figures stay undefined."""
    return wp.where(b > a or b != b, b, a)


@wp.func
def _quick_max(a: F, b: F) -> F:
    """One instruction, which passes over a NaN in `b`."""
    return wp.where(b > a, b, a)


@wp.func
def slot_start(steps: wp.int64, action_steps: int, slots: int) -> int:
    """For a `PooledError`: how many steps' errors lie before those of the action that ended at `steps`."""
    return (int(steps) // action_steps - 1 + slots) % slots * action_steps


@wp.struct
class Aim:
    rows: wp.array[wp.int64]
    steps: wp.array[wp.int64]
    scale: wp.array2d[F]
    home: wp.array[F]
    offsets: wp.array2d[F]
    max_offset: F
    actions: wp.array2d[F]  # (worlds, joints)
    targets: wp.array3d[F]  # the result: (worlds, steps, joints)


@wp.kernel
def aim(first: int, job: Aim) -> None:
    """Each drive's target at each coming step: the reference, shifted by the action."""
    world = first + wp.tid()
    row = int(job.rows[world])
    now, last = int(job.steps[row]), job.offsets.shape[0] - 1
    offsets, targets = job.offsets, job.targets[world]
    for joint in range(targets.shape[1]):
        home, scale = job.home[joint], job.scale[row, joint]
        shift = job.max_offset * wp.clamp(job.actions[world, joint], F(-1.0), F(1.0))
        for step in range(targets.shape[0]):
            targets[step, joint] = home + offsets[wp.clamp(now + 1 + step, 0, last), joint] * scale + shift


@wp.struct
class Lookup:
    rows: wp.array[wp.int64]
    steps: wp.array[wp.int64]
    scale: wp.array2d[F]
    home: wp.array[F]
    offsets: wp.array2d[F]
    velocities: wp.array2d[F]
    position: wp.array2d[F]  # the results: (worlds, joints)
    velocity: wp.array2d[F]


@wp.kernel
def look_up(first: int, job: Lookup) -> None:
    """The reference at present."""
    world = first + wp.tid()
    row = int(job.rows[world])
    now = wp.clamp(int(job.steps[row]), 0, job.offsets.shape[0] - 1)
    for joint in range(job.home.shape[0]):
        job.position[world, joint] = job.home[joint] + job.offsets[now, joint] * job.scale[row, joint]
        job.velocity[world, joint] = job.velocities[now, joint] * job.scale[row, joint]


@wp.struct
class JointScoring:
    rows: wp.array[wp.int64]
    steps: wp.array[wp.int64]
    scale: wp.array2d[F]
    velocity_squares: wp.array[F]
    max_speed: wp.array[F]
    final_error: wp.array[F]
    error_squares: wp.array[F]
    error_largest: wp.array2d[F]
    joint_squares: wp.array2d[F]
    joint_misses: wp.array2d[F]

    home: wp.array[F]
    offsets: wp.array2d[F]
    velocities: wp.array2d[F]
    driven: wp.array[wp.int64]  # each joint's column in the signals
    joint_p95: wp.array[F]  # empty if joints are not judged one by one
    p95: F
    before_dwell: wp.int64  # the last step that `final_error` leaves out
    action_steps: int
    slots: int

    position: wp.array3d[F]  # (worlds, steps, columns)
    velocity: wp.array3d[F]
    reward: wp.array[F]  # the results
    holding: wp.array2d[wp.bool]


@wp.kernel
def score(first: int, job: JointScoring) -> None:
    world = first + wp.tid()
    row = int(job.rows[world])
    slot = slot_start(job.steps[row], job.action_steps, job.slots) * job.home.shape[0]
    steps, joints, last = job.position.shape[1], job.home.shape[0], job.offsets.shape[0] - 1
    start, offsets, velocities = int(job.steps[row]) - steps + 1, job.offsets, job.velocities
    positions, speeds, errors = job.position[world], job.velocity[world], job.error_largest[row]
    squares, velocity_squares, fastest, worst = F(0.0), F(0.0), F(0.0), F(0.0)
    for joint in range(joints):
        column, home, scale = int(job.driven[joint]), job.home[joint], job.scale[row, joint]
        own_squares, own_velocity_squares, own_fastest, own_worst = F(0.0), F(0.0), F(0.0), F(0.0)
        for step in range(steps):
            at = wp.clamp(start + step, 0, last)
            error = wp.abs(positions[step, column] - (home + offsets[at, joint] * scale))
            velocity_error = speeds[step, column] - velocities[at, joint] * scale
            errors[slot + step * joints + joint] = error
            own_squares += error * error
            own_velocity_squares += velocity_error * velocity_error
            own_worst = _quick_max(own_worst, error)
            own_fastest = _quick_max(own_fastest, wp.abs(speeds[step, column]))
        squares += own_squares
        velocity_squares += own_velocity_squares
        worst, fastest = _quick_max(worst, own_worst), _quick_max(fastest, own_fastest)
        if job.joint_p95.shape[0] > 0:
            job.joint_squares[row, joint] = job.joint_squares[row, joint] + own_squares
            if own_worst > job.joint_p95[joint]:
                misses = int(0)
                for step in range(steps):
                    misses += int(errors[slot + step * joints + joint] > job.joint_p95[joint])
                job.joint_misses[row, joint] = job.joint_misses[row, joint] + F(misses)

    all_hold = worst <= job.p95 and not wp.isnan(squares)
    for step in range(steps):
        in_dwell, steps_worst = start + step > int(job.before_dwell), F(0.0)
        if in_dwell or not all_hold:
            for joint in range(joints):
                steps_worst = larger(steps_worst, errors[slot + step * joints + joint])
        job.holding[world, step] = steps_worst <= job.p95
        if in_dwell:
            job.final_error[row] = larger(job.final_error[row], steps_worst)

    job.error_squares[row] = job.error_squares[row] + squares
    job.velocity_squares[row] = job.velocity_squares[row] + velocity_squares
    job.max_speed[row] = larger(job.max_speed[row], wp.where(wp.isnan(velocity_squares), velocity_squares, fastest))
    job.reward[world] = -wp.sqrt(squares / F(steps * joints))
