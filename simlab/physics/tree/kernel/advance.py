"""The kernel: loads a group of worlds into lanes, steps them together, and stores each one when it stops."""

import warp as wp

from simlab.physics.engine import CONTACT, MAX_STEP_MOTION, NO_STOP, NUMERICAL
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
    Mask,
    anywhere,
    between,
    build_options,
    element,
    inline,
    less,
    magnitude,
    outline,
    pick,
    plus,
    width,
)
from simlab.physics.simd.table_rows import load_rows, store_rows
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
    crowding: wp.array[F]  # a result, for each world of the batch: `Tally.crowding`


@inline
def _load(wiring: wp.ref[Wiring], job: wp.ref[Job], d: Data, group: Group) -> None:
    d.tally[0].stop = pick(less(group.rows, 0.0), GONE, float(NO_STOP))
    d.tally[0].near_pairs = -1
    d.tally[0].crowding = Lane()
    load_states(job, d.everything, group)
    load_rows(wiring.parameters, group.worlds, d.everything, wiring.parameter_lanes)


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
def _stopped_by(d: Data, reason: int) -> Mask:
    return between(d.tally[0].stop, float(reason) - 0.5, float(reason) + 0.5)


@inline
def _record(wiring: wp.ref[Wiring], job: wp.ref[Job], d: Data, rows: Lane, record: int) -> None:
    """A negative row stays negative."""
    store_rows(job.signals, plus(F(record), rows, F(job.order[0].recorded)), d.everything, wiring.signal_lanes)


@outline
def _store(wiring: wp.ref[Wiring], job: wp.ref[Job], d: Data, group: Group, which: Mask, steps: int) -> None:
    rows, worlds = pick(which, group.rows, NOWHERE), pick(which, group.worlds, NOWHERE)
    for lane in range(width()):
        row = int(element(rows, lane))
        if row >= 0:
            job.steps[row] = wp.int64(steps)
            job.stop[row] = wp.int64(element(d.tally[0].stop, lane))
            if steps > 0:
                wiring.crowding[int(element(worlds, lane))] = element(d.tally[0].crowding, lane)
    if job.order[0].steps > 0:
        store_rows(job.states, worlds, d.everything, 0)
    d.tally[0].stop = pick(which, GONE, d.tally[0].stop)


@outline
def _retire(wiring: wp.ref[Wiring], job: wp.ref[Job], d: Data, group: Group, step: int, record: int) -> None:
    """Store the worlds that must stop, and take them out of their lanes."""
    touched, failed, recorded = _stopped_by(d, CONTACT), less(float(CONTACT), d.tally[0].stop), job.order[0].recorded
    for later in range(wp.max(record, 0), recorded):
        _record(wiring, job, d, pick(touched, group.rows, NOWHERE), later)
    _store(wiring, job, d, group, touched, step)
    clear_states(job, d.everything, touched | failed)
    for lane in range(width()):
        row = int(element(pick(failed, group.rows, NOWHERE), lane))
        for any_record in range(wp.where(row < 0, 0, recorded)):
            for n in range(job.signals.shape[1]):
                job.signals[row * recorded + any_record, n] = NAN
    _store(wiring, job, d, group, failed, 0)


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
def _advance_group(m: Model, wiring: wp.ref[Wiring], job: wp.ref[Job], d: Data, group: Group) -> None:
    """With no steps to take, it records the present signals, and changes nothing."""
    order = job.order[0]
    _load(wiring, job, d, group)
    _check_state(d)
    for step in range(order.steps + 1):
        record = step - 1 - (order.steps - order.recorded)
        load_controls(job, d.controls, group, step)
        _look(m, wiring, d, step < order.steps, record >= 0)
        if anywhere(less(0.0, d.tally[0].stop)):
            _retire(wiring, job, d, group, step, record)
        if record >= 0:
            _record(wiring, job, d, pick(_stopped_by(d, NO_STOP), group.rows, NOWHERE), record)
        if step < order.steps:
            integrate(m, d)
            _check_speeds(m, d)
    _store(wiring, job, d, group, _stopped_by(d, NO_STOP), order.steps)


@wp.kernel
def advance(first: int, tables: SharedTables, lanes: Wiring, workspace: Workspace, arguments: Job) -> None:
    m = tables
    wiring = lanes
    d = workspace
    job = arguments
    move_to(d, workspace_offset(job, first + wp.tid()))
    place_world(d)
    turn = first_turn(job, first + wp.tid())
    while turn < job.order[0].worlds:
        _advance_group(m, wiring, job, d, group_at(job, turn))
        turn = next_turn(job, turn)
