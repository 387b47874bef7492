"""The kernel: loads a group of worlds into lanes, steps them together, and stores each one when it stops."""

import warp as wp

from simlab.physics.engine import CONTACT, MAX_STEP_MOTION, NO_STOP, NUMERICAL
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
    magnitude,
    outline,
    plus,
    set_element,
    width,
)
from simlab.physics.tree.kernel.data import Data, Workspace, move_to, stop_where
from simlab.physics.tree.kernel.forward import accelerate, forward
from simlab.physics.tree.kernel.integrators import integrate
from simlab.physics.tree.kernel.kinematics import move_links, place_links, place_world
from simlab.physics.tree.kernel.model import Model, SharedTables
from simlab.physics.tree.kernel.sensors import read_sensor

wp.set_module_options(build_options())

LARGEST_POSITION = F(1e10)
"""MuJoCo's own bound."""
GONE = -1.0
"""In place of a reason to stop, for a lane that holds no world."""

# What the signals need.
STATE, MOTION, FORCES, ACCELERATIONS = range(4)


@wp.struct
class Wiring:
    """Which lanes of `Workspace.everything` take each world's own parameters, and which give its signals."""

    parameters: wp.array2d[F]  # a row for each world of the batch, of only those that differ between worlds
    parameter_lanes: wp.array[int]
    signal_lanes: wp.array[int]
    sensors: wp.array[int]  # those that the signals need
    needs: int


@inline
def _load(wiring: wp.ref[Wiring], job: wp.ref[Job], d: Data, first: int, count: int) -> None:
    d.tally[0].stop = each(GONE)
    d.tally[0].near_pairs = -1
    load_states(job, d.everything, first, count)
    for lane in range(count):
        world = int(job.worlds[first + lane])
        set_element(d.tally[0].stop, lane, F(NO_STOP))
        for n in range(wiring.parameter_lanes.shape[0]):
            set_element(d.everything[wiring.parameter_lanes[n]], lane, wiring.parameters[world, n])


@inline
def _check_state(d: Data) -> None:
    size = d.time[0] * 0.0  # NaN, unless it is finite
    for k in range(d.guess.shape[0]):
        size = plus(size, d.guess[k], 0.0)
    for n in range(d.qpos.shape[0]):
        size += magnitude(d.qpos[n])
    stop_where(d, ~less(size, LARGEST_POSITION), NUMERICAL)


@inline
def _check_speeds(m: Model, d: Data) -> None:
    square = Lane()
    for k in range(d.qvel.shape[0]):
        square = plus(square, d.qvel[k], d.qvel[k])
    stop_where(d, ~less(square * (m.timestep * m.timestep), F(MAX_STEP_MOTION * MAX_STEP_MOTION)), NUMERICAL)


@inline
def _record(wiring: wp.ref[Wiring], job: wp.ref[Job], d: Data, row: int, lane: int, record: int) -> None:
    for n in range(job.signals.shape[2]):  # Adding zero drops a zero's sign, which may depend on the other lanes.
        job.signals[row, record, n] = element(d.everything[wiring.signal_lanes[n]], lane) + F(0.0)


@inline
def _store(job: wp.ref[Job], d: Data, row: int, lane: int, steps: int, reason: int) -> None:
    job.steps[row] = wp.int64(steps)
    job.stop[row] = wp.int64(reason)
    if job.order[0].steps > 0:
        world = int(job.worlds[row])
        for n in range(job.states.shape[1]):
            job.states[world, n] = element(d.everything[n], lane) + F(0.0)


@inline
def _empty(job: wp.ref[Job], d: Data, lane: int) -> None:
    set_element(d.tally[0].stop, lane, F(GONE))
    clear_state(job, d.everything, lane)


@outline
def _retire(wiring: wp.ref[Wiring], job: wp.ref[Job], d: Data, first: int, count: int, step: int, record: int) -> None:
    """Store the worlds that must stop, and take them out of their lanes."""
    for lane in range(count):
        row, reason = first + lane, int(element(d.tally[0].stop, lane))
        if reason == CONTACT:
            for later in range(wp.max(record, 0), job.order[0].recorded):
                _record(wiring, job, d, row, lane, later)
            _store(job, d, row, lane, step, reason)
            _empty(job, d, lane)
        elif reason > NO_STOP:
            for any_record in range(job.order[0].recorded):
                for n in range(job.signals.shape[2]):
                    job.signals[row, any_record, n] = NAN
            _empty(job, d, lane)
            _store(job, d, row, lane, 0, reason)


@inline
def _is_running(d: Data, lane: int) -> bool:
    return element(d.tally[0].stop, lane) == F(NO_STOP)


@inline
def _look(m: Model, wiring: wp.ref[Wiring], d: Data, stepping: bool, recording: bool) -> None:
    """Work out as much of the present state as the next step and the signals need."""
    needs = wiring.needs
    if stepping or needs >= FORCES:
        forward(m, d)
        if m.stops_at_contact != 0:
            stop_where(d, less(0.0, d.tally[0].contacts), CONTACT)
    elif needs == MOTION:
        place_links(m, d)
        move_links(m, d)
    if recording or m.stops_at_contact != 0:
        if needs == ACCELERATIONS:
            accelerate(m, d)
        for n in range(wiring.sensors.shape[0]):
            read_sensor(m, d, wiring.sensors[n])


@inline
def _advance_group(m: Model, wiring: wp.ref[Wiring], job: wp.ref[Job], d: Data, first: int, count: int) -> None:
    """With no steps to take, it records the present signals, and changes nothing."""
    order = job.order[0]
    _load(wiring, job, d, first, count)
    _check_state(d)
    for step in range(order.steps + 1):
        record = step - 1 - (order.steps - order.recorded)
        load_controls(job, d.controls, first, count, step)
        _look(m, wiring, d, step < order.steps, record >= 0)
        if anywhere(less(0.0, d.tally[0].stop)):
            _retire(wiring, job, d, first, count, step, record)
        if record >= 0:
            for lane in range(count):
                if _is_running(d, lane):
                    _record(wiring, job, d, first + lane, lane, record)
        if step < order.steps:
            integrate(m, d)
            _check_speeds(m, d)
    for lane in range(count):
        if _is_running(d, lane):
            _store(job, d, first + lane, lane, order.steps, NO_STOP)


@wp.kernel
def advance(tables: SharedTables, lanes: Wiring, workspace: Workspace, arguments: Job, first_thread: int) -> None:
    m = tables
    wiring = lanes
    d = workspace
    job = arguments
    thread = first_thread + wp.tid()
    move_to(d, workspace_offset(job, thread))
    place_world(d)
    start, end = rows_of(job, thread)
    for first in range(start, end, width()):
        _advance_group(m, wiring, job, d, first, wp.min(width(), end - first))
