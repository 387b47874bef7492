"""The kernel: loads a group of cables into lanes, steps them together, and stores each one when it stops."""

import warp as wp

from simlab.physics.cable.chain import Chain, move_to
from simlab.physics.cable.contact import search
from simlab.physics.cable.dynamics import accelerate, articulate, find_signals, place_links
from simlab.physics.engine import CONTACT, MAX_STEP_MOTION, NO_STOP, NUMERICAL
from simlab.physics.simd.algebra import Vec
from simlab.physics.simd.job import (
    NAN,
    NOWHERE,
    Group,
    Job,
    clear_states,
    first_turn,
    group_at,
    load_controls,
    load_states,
    next_turn,
    workspace_offset,
)
from simlab.physics.simd.lanes import (
    F,
    Lane,
    anywhere,
    build_options,
    each,
    element,
    inline,
    less,
    pick,
    plus,
    width,
)
from simlab.physics.simd.rotations import vec_at
from simlab.physics.simd.table_rows import load_rows, store_rows

wp.set_module_options(build_options())


@wp.struct
class Cables:
    timestep: F
    # With a row for each world of the batch.
    mechanics: wp.array2d[F]
    tip_velocity: wp.array2d[F]
    points: wp.array2d[F]


@inline
def _record(job: wp.ref[Job], rows: Lane, record: int, tip: Vec) -> None:
    for lane in range(width()):
        row = int(element(rows, lane)) * job.order[0].recorded + record
        if row >= 0:
            job.signals[row, 0] = element(tip.x, lane)
            job.signals[row, 1] = element(tip.y, lane)
            job.signals[row, 2] = element(tip.z, lane)


@inline
def _store(
    cables: wp.ref[Cables], job: wp.ref[Job], d: wp.ref[Chain], group: Group, step: int, stop: Lane, tip: Vec
) -> None:
    """The worlds of a group that have come to this step, and no further. One that has failed is all NaN."""
    failed = less(float(CONTACT), stop) & ~less(group.rows, 0.0)
    find_signals(d, tip)
    d.time[0] = pick(less(group.rows, 0.0), d.time[0], plus(d.time[0], each(F(step)), cables.timestep))
    if anywhere(failed):
        clear_states(job, d.everything, failed)
        for n in range(d.points.shape[0]):
            d.points[n] = pick(failed, NAN, d.points[n])
            d.tip_velocity[n % 3] = pick(failed, NAN, d.tip_velocity[n % 3])
    store_rows(job.states, group.worlds, d.everything, 0)
    store_rows(cables.tip_velocity, group.worlds, d.tip_velocity, 0)
    store_rows(cables.points, group.worlds, d.points, 0)
    last = vec_at(d.points, d.points.shape[0] - 3)
    for record in range(wp.where(anywhere(failed), 0, step), job.order[0].recorded):
        _record(job, pick(failed | less(each(F(step)), F(record + 1)), group.rows, NOWHERE), record, last)
    for lane in range(width()):
        row = int(element(group.rows, lane))
        if row >= 0:
            job.steps[row] = wp.int64(element(pick(failed, 0.0, F(step)), lane))
            job.stop[row] = wp.int64(element(stop, lane))


@inline
def _advance_group(cables: wp.ref[Cables], job: wp.ref[Job], d: wp.ref[Chain], group: Group) -> None:
    """It records the tips after every step or none."""
    order = job.order[0]
    load_states(job, d.everything, group)
    load_rows(cables.mechanics, group.worlds, d.everything, job.states.shape[1])
    running = ~less(group.rows, 0.0)
    motion = d.time[0] * 0.0  # NaN for a cable that has failed before
    overlapping = Lane()
    safe_drift = Lane()
    for step in range(order.steps + 1):
        tip, drift = place_links(d)
        if step == 0 or anywhere(less(safe_drift, drift)):
            overlapping, safe_drift = search(d)
        if step > 0 and step <= order.recorded:
            _record(job, pick(running, group.rows, NOWHERE), step - 1, tip)

        stop = pick(less(0.0, overlapping), float(CONTACT), float(NO_STOP))
        stop = pick(less(motion, F(MAX_STEP_MOTION * MAX_STEP_MOTION)), stop, float(NUMERICAL))
        ending = running & less(wp.where(step < order.steps, 0.0, -1.0), stop)
        if anywhere(ending):
            ended = Group(pick(ending, group.rows, NOWHERE), pick(ending, group.worlds, NOWHERE))
            _store(cables, job, d, ended, step, stop, tip)
            running = running & ~ending
            if not anywhere(running):
                return
            clear_states(job, d.everything, ending)
        load_controls(job, d.force, group, step)
        articulate(d, cables.timestep)
        motion = accelerate(d, cables.timestep)


@wp.kernel
def advance(first: int, batch: Cables, workspace: Chain, arguments: Job) -> None:
    cables = batch
    d = workspace
    job = arguments
    move_to(d, workspace_offset(job, first + wp.tid()))
    turn = first_turn(job, first + wp.tid())
    while turn < job.order[0].worlds:
        _advance_group(cables, job, d, group_at(job, turn))
        turn = next_turn(job, turn)
