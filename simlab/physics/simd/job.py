"""The kernel's side of a launch: what it is asked to do, and which worlds and memory each thread takes."""

from math import nan

import warp as wp

from simlab.physics.simd.lanes import (
    LANES,
    F,
    Lane,
    Mask,
    anywhere,
    claim,
    each,
    inline,
    less,
    pick,
    plus,
    set_element,
    width,
)
from simlab.physics.simd.table_rows import load_rows

NAN = F(nan)
NOWHERE = -1.0
"""The row of a lane that holds no world."""


@wp.struct
class Order:
    """What changes from one launch to the next."""

    claimed: int  # how many of the worlds have been given to a thread; it comes first, for `claim`
    worlds: int
    steps: int
    recorded: int  # how many of the last steps have their signals recorded
    control_rows: int  # 1 to hold the controls
    share: int  # how many worlds in a row each thread takes, or 0 if they claim a group at a time
    controls: wp.uint64  # the address of (worlds · control_rows, controls) numbers


@wp.struct
class Job:
    order: wp.array[Order]
    group_bytes: wp.int64  # the size of one workspace
    states: wp.array2d[F]  # a row for each world of the batch, which fills the first lanes of a workspace
    queue: wp.array[wp.int64]  # the rows below, in the order in which they are taken
    # With a row for each world of this job.
    worlds: wp.array[wp.int64]
    steps: wp.array[wp.int64]
    stop: wp.array[wp.int64]
    signals: wp.array2d[F]  # with `recorded` rows for each


@wp.struct
class Group:
    """Which worlds a thread's lanes hold."""

    rows: Lane  # of the job
    worlds: Lane  # of the batch


@inline
def workspace_offset(job: wp.ref[Job], thread: int) -> wp.int64:
    """In bytes from the first thread's. Threads that advance one world each share a workspace."""
    sharing = LANES // width()
    return wp.int64(thread // sharing) * job.group_bytes + wp.int64(8 * (thread % sharing))


@inline
def first_turn(job: wp.ref[Job], thread: int) -> int:
    """Where in the queue a thread's first group starts."""
    return thread * wp.max(job.order[0].share, width())


@inline
def next_turn(job: wp.ref[Job], turn: int) -> int:
    """Likewise for the group after `turn`. Where there are no shares, a thread that has had light work takes more."""
    share = job.order[0].share
    if share == 0:
        return claim(job.order.ptr, width())
    return wp.where((turn + width()) % share == 0, job.order[0].worlds, turn + width())


@inline
def group_at(job: wp.ref[Job], turn: int) -> Group:
    rows = each(NOWHERE)
    worlds = each(NOWHERE)
    for lane in range(wp.min(width(), job.order[0].worlds - turn)):
        set_element(rows, lane, F(job.queue[turn + lane]))
        set_element(worlds, lane, F(job.worlds[int(job.queue[turn + lane])]))
    return Group(rows, worlds)


@inline
def clear_states(job: wp.ref[Job], lanes: wp.array[Lane], gone: Mask) -> None:
    """A lane that holds no world holds NaN. That fails every comparison, so it asks for no work."""
    if anywhere(gone):
        for n in range(job.states.shape[1]):
            lanes[n] = pick(gone, NAN, lanes[n])


@inline
def load_states(job: wp.ref[Job], lanes: wp.array[Lane], group: Group) -> None:
    load_rows(job.states, group.worlds, lanes, 0)
    clear_states(job, lanes, less(group.rows, 0.0))


@inline
def load_controls(job: wp.ref[Job], controls: wp.array[Lane], group: Group, step: int) -> None:
    order = job.order[0]
    if step < wp.min(order.steps, order.control_rows):
        table = wp.array(ptr=order.controls, shape=(order.worlds * order.control_rows, controls.shape[0]), dtype=F)
        load_rows(table, plus(F(step), group.rows, F(order.control_rows)), controls, 0)
