"""The kernel: loads a group of worlds into lanes, steps them together, and stores each one when it stops.

A lane that holds no world holds NaN. That fails every comparison, so it asks for no rows and no further solves.
"""

from math import nan

import warp as wp

from simlab.physics.engine import CONTACT, MAX_STEP_MOTION, NO_STOP, NUMERICAL
from simlab.physics.tree.kernel.data import Data, Workspace, move_to, stop_where
from simlab.physics.tree.kernel.forward import accelerate, forward
from simlab.physics.tree.kernel.integrators import integrate
from simlab.physics.tree.kernel.kinematics import move_links, place_links, place_world
from simlab.physics.tree.kernel.lanes import (
    LANES,
    F,
    Lane,
    anywhere,
    each,
    element,
    header,
    inline,
    less,
    magnitude,
    outline,
    plus,
    set_element,
    width,
)
from simlab.physics.tree.kernel.model import Model, SharedTables
from simlab.physics.tree.kernel.sensors import read_sensor

COMPILER_FLAGS = "-ffp-contract=off -mstack-alignment=64 -mstackrealign"
"""No fused operation but those that we write, and no vector on the stack that straddles two cache lines."""

wp.set_module_options(
    {
        "enable_backward": False,
        "max_unroll": 0,
        "fuse_fp": False,
        "cpu_compiler_flags": f"-march=native {COMPILER_FLAGS}",
        "extra_build_options": wp.ModuleBuildOptions(
            extra_cpu_preamble=header(one_lane=False), extra_cuda_preamble=header(one_lane=True)
        ),
    }
)

NAN = F(nan)
LARGEST_POSITION = F(1e10)
"""MuJoCo's own bound."""
GONE = -1.0
"""In place of a reason to stop, for a lane that holds no world."""

# What the signals need.
STATE, MOTION, FORCES, ACCELERATIONS = range(4)


@wp.struct
class Order:
    """What changes from one launch to the next."""

    worlds: int
    steps: int
    control_rows: int  # 1 to hold the controls
    recorded: int  # how many of the last steps have their signals recorded
    sensors: int
    columns: int
    needs: int
    threads: int


@wp.struct
class Job:
    order: wp.array[Order]
    group_bytes: wp.int64  # the size of one `Workspace`
    # With a row for each world of the batch.
    states: wp.array2d[F]  # the first lanes of `Workspace.everything`
    parameters: wp.array2d[F]  # only those that differ between worlds
    parameter_lanes: wp.array[int]
    # With a row for each world of this job.
    worlds: wp.array[wp.int64]
    controls: wp.array3d[F]
    signals: wp.array3d[F]
    steps: wp.array[wp.int64]
    stop: wp.array[wp.int64]
    # The sensors that the signals need, and the lane of each of their columns.
    sensors: wp.array[int]
    signal_lanes: wp.array[int]


@inline
def _load(job: wp.ref[Job], d: Data, first: int, count: int) -> None:
    d.tally[0].stop = each(float(NO_STOP))
    d.tally[0].near_pairs = -1
    if count < width():
        d.tally[0].stop = each(GONE)
        for n in range(job.states.shape[1]):
            d.everything[n] = each(NAN)
    for lane in range(count):
        world = int(job.worlds[first + lane])
        set_element(d.tally[0].stop, lane, F(NO_STOP))
        for n in range(job.states.shape[1]):
            set_element(d.everything[n], lane, job.states[world, n])
        for n in range(job.parameter_lanes.shape[0]):
            set_element(d.everything[job.parameter_lanes[n]], lane, job.parameters[world, n])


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
def _record(job: wp.ref[Job], d: Data, row: int, lane: int, record: int) -> None:
    for n in range(job.order[0].columns):  # Adding zero drops a zero's sign, which may depend on the other lanes.
        job.signals[row, record, n] = element(d.everything[job.signal_lanes[n]], lane) + F(0.0)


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
    for n in range(job.states.shape[1]):
        set_element(d.everything[n], lane, NAN)


@outline
def _retire(job: wp.ref[Job], d: Data, first: int, count: int, step: int, record: int) -> None:
    """Store the worlds that must stop, and take them out of their lanes."""
    for lane in range(count):
        row, reason = first + lane, int(element(d.tally[0].stop, lane))
        if reason == CONTACT:
            for later in range(wp.max(record, 0), job.order[0].recorded):
                _record(job, d, row, lane, later)
            _store(job, d, row, lane, step, reason)
            _empty(job, d, lane)
        elif reason > NO_STOP:
            for any_record in range(job.order[0].recorded):
                for n in range(job.order[0].columns):
                    job.signals[row, any_record, n] = NAN
            _empty(job, d, lane)
            _store(job, d, row, lane, 0, reason)


@inline
def _is_running(d: Data, lane: int) -> bool:
    return element(d.tally[0].stop, lane) == F(NO_STOP)


@inline
def _load_controls(job: wp.ref[Job], d: Data, first: int, count: int, step: int) -> None:
    for lane in range(count):
        for u in range(d.controls.shape[0]):
            set_element(d.controls[u], lane, job.controls[first + lane, step, u])


@inline
def _look(m: Model, job: wp.ref[Job], d: Data, stepping: bool, recording: bool) -> None:
    """Work out as much of the present state as the next step and the signals need."""
    needs = job.order[0].needs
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
        for n in range(job.order[0].sensors):
            read_sensor(m, d, job.sensors[n])


@inline
def _advance_group(m: Model, job: wp.ref[Job], d: Data, first: int, count: int) -> None:
    """With no steps to take, it records the present signals, and changes nothing."""
    order = job.order[0]
    _load(job, d, first, count)
    _check_state(d)
    for step in range(order.steps + 1):
        record = step - 1 - (order.steps - order.recorded)
        if step < wp.min(order.steps, order.control_rows):
            _load_controls(job, d, first, count, step)
        _look(m, job, d, step < order.steps, record >= 0)
        if anywhere(less(0.0, d.tally[0].stop)):
            _retire(job, d, first, count, step, record)
        if record >= 0:
            for lane in range(count):
                if _is_running(d, lane):
                    _record(job, d, first + lane, lane, record)
        if step < order.steps:
            integrate(m, d)
            _check_speeds(m, d)
    for lane in range(count):
        if _is_running(d, lane):
            _store(job, d, first + lane, lane, order.steps, NO_STOP)


@wp.kernel
def advance(tables: SharedTables, memory: Workspace, arguments: Job, first_thread: int) -> None:
    """Each thread takes a run of groups. `memory` is the first thread's."""
    m = tables
    d = memory
    job = arguments
    thread, order, sharing = first_thread + wp.tid(), job.order[0], LANES // width()
    move_to(d, wp.int64(thread // sharing) * job.group_bytes + wp.int64(8 * (thread % sharing)))
    place_world(d)
    groups = (order.worlds + width() - 1) // width()
    share = (groups + order.threads - 1) // order.threads
    for group in range(thread * share, wp.min((thread + 1) * share, groups)):
        first = group * width()
        _advance_group(m, job, d, first, wp.min(width(), order.worlds - first))
