"""The kernel: loads a group of cables into lanes, steps them together, and stores each one when it stops."""

import warp as wp

from simlab.physics.cable.chain import Chain, move_to
from simlab.physics.cable.contact import search
from simlab.physics.cable.dynamics import accelerate, articulate, find_signals, place_links
from simlab.physics.engine import CONTACT, MAX_STEP_MOTION, NO_STOP, NUMERICAL
from simlab.physics.simd.algebra import Vec
from simlab.physics.simd.job import NAN, Job, clear_state, load_controls, load_states, rows_of, workspace_offset
from simlab.physics.simd.lanes import (
    F,
    Lane,
    anywhere,
    build_options,
    each,
    element,
    inline,
    less,
    load_row,
    plus,
    set_element,
    store_row,
    width,
)

wp.set_module_options(build_options())


@wp.struct
class Cables:
    timestep: F
    # With a row for each world of the batch.
    mechanics: wp.array2d[F]
    tip_velocity: wp.array2d[F]
    points: wp.array2d[F]


@inline
def _load(cables: wp.ref[Cables], job: wp.ref[Job], d: wp.ref[Chain], first: int, count: int) -> None:
    load_states(job, d.everything, first, count)
    for lane in range(count):
        load_row(cables.mechanics, int(job.worlds[first + lane]), d.everything, job.states.shape[1], lane)


@inline
def _store_row(table: wp.array2d[F], world: int, lanes: wp.array[Lane], lane: int, stop: int) -> None:
    if stop == NUMERICAL:
        for n in range(table.shape[1]):
            table[world, n] = NAN
    else:
        store_row(table, world, lanes, 0, lane)


@inline
def _store(
    cables: wp.ref[Cables], job: wp.ref[Job], d: wp.ref[Chain], row: int, lane: int, step: int, stop: int
) -> None:
    world, taken = int(job.worlds[row]), wp.where(stop == NUMERICAL, 0, step)
    time = plus(d.time[0], each(F(step)), cables.timestep)
    set_element(d.time[0], lane, element(time, lane))
    _store_row(job.states, world, d.everything, lane, stop)
    _store_row(cables.tip_velocity, world, d.tip_velocity, lane, stop)
    _store_row(cables.points, world, d.points, lane, stop)
    for later in range(taken, job.order[0].recorded):
        for axis in range(3):
            job.signals[row, later, axis] = cables.points[world, cables.points.shape[1] - 3 + axis]
    job.steps[row] = wp.int64(taken)
    job.stop[row] = wp.int64(stop)


@inline
def _record(job: wp.ref[Job], row: int, lane: int, record: int, tip: Vec) -> None:
    job.signals[row, record, 0] = element(tip.x, lane)
    job.signals[row, record, 1] = element(tip.y, lane)
    job.signals[row, record, 2] = element(tip.z, lane)


@inline
def _reason_to_stop(motion: F, overlapping: F) -> int:
    if not motion < F(MAX_STEP_MOTION * MAX_STEP_MOTION):
        return NUMERICAL
    return wp.where(overlapping > F(0.0), CONTACT, NO_STOP)


@inline
def _advance_group(cables: wp.ref[Cables], job: wp.ref[Job], d: wp.ref[Chain], first: int, count: int) -> None:
    """It records the tips after every step or none."""
    order = job.order[0]
    _load(cables, job, d, first, count)
    running = (1 << count) - 1  # a bit for each lane
    motion = d.time[0] * 0.0  # NaN for a cable that has failed before
    overlapping = Lane()
    safe_drift = Lane()
    for step in range(order.steps + 1):
        tip, drift = place_links(d)
        if step == 0 or anywhere(less(safe_drift, drift)):
            overlapping, safe_drift = search(d)

        was_running = int(running)
        for lane in range(count):
            if running & (1 << lane) != 0:
                if step > 0 and step <= order.recorded:
                    _record(job, first + lane, lane, step - 1, tip)
                stop = _reason_to_stop(element(motion, lane), element(overlapping, lane))
                if stop != NO_STOP or step == order.steps:
                    if running == was_running:  # once, for all that stop at this step
                        find_signals(d, tip)
                    _store(cables, job, d, first + lane, lane, step, stop)
                    running -= 1 << lane
                    if step < order.steps:
                        clear_state(job, d.everything, lane)
        if running == 0:
            return
        load_controls(job, d.force, first, count, step)
        articulate(d, cables.timestep)
        motion = accelerate(d, cables.timestep)


@wp.kernel
def advance(batch: Cables, workspace: Chain, arguments: Job, first_thread: int) -> None:
    cables = batch
    d = workspace
    job = arguments
    thread = first_thread + wp.tid()
    move_to(d, workspace_offset(job, thread))
    start, end = rows_of(job, thread)
    for first in range(start, end, width()):
        _advance_group(cables, job, d, first, wp.min(width(), end - first))
