"""The kernel's side of a launch: what it is asked to do, and which worlds and memory each thread takes."""

from math import nan

import warp as wp

from simlab.physics.simd.lanes import LANES, F, Lane, each, inline, load_row, set_element, width

NAN = F(nan)


@wp.struct
class Order:
    """What changes from one launch to the next."""

    worlds: int
    steps: int
    control_rows: int  # 1 to hold the controls
    recorded: int  # how many of the last steps have their signals recorded
    threads: int


@wp.struct
class Job:
    order: wp.array[Order]
    group_bytes: wp.int64  # the size of one workspace
    states: wp.array2d[F]  # a row for each world of the batch, which fills the first lanes of a workspace
    # With a row for each world of this job.
    worlds: wp.array[wp.int64]
    controls: wp.array3d[F]
    signals: wp.array3d[F]
    steps: wp.array[wp.int64]
    stop: wp.array[wp.int64]


@inline
def workspace_offset(job: wp.ref[Job], thread: int) -> wp.int64:
    """In bytes from the first thread's. Threads that advance one world each share a workspace."""
    sharing = LANES // width()
    return wp.int64(thread // sharing) * job.group_bytes + wp.int64(8 * (thread % sharing))


@inline
def rows_of(job: wp.ref[Job], thread: int) -> tuple[int, int]:
    """Where a thread's run of the job's worlds starts and ends. It starts with a whole group."""
    order = job.order[0]
    groups = (order.worlds + width() - 1) // width()
    share = (groups + order.threads - 1) // order.threads * width()
    return thread * share, wp.min((thread + 1) * share, order.worlds)


@inline
def load_states(job: wp.ref[Job], lanes: wp.array[Lane], first: int, count: int) -> None:
    """A lane that holds no world holds NaN. That fails every comparison, so it asks for no work."""
    if count < width():
        for n in range(job.states.shape[1]):
            lanes[n] = each(NAN)
    for lane in range(count):
        load_row(job.states, int(job.worlds[first + lane]), lanes, 0, lane)


@inline
def clear_state(job: wp.ref[Job], lanes: wp.array[Lane], lane: int) -> None:
    for n in range(job.states.shape[1]):
        set_element(lanes[n], lane, NAN)


@inline
def load_controls(job: wp.ref[Job], controls: wp.array[Lane], first: int, count: int, step: int) -> None:
    if step < wp.min(job.order[0].steps, job.order[0].control_rows):
        for lane in range(count):
            for u in range(controls.shape[0]):
                set_element(controls[u], lane, job.controls[first + lane, step, u])
