"""The kernel: loads cables into lanes, steps them together, and stores each one when it stops."""

import warp as wp

from simlab.physics.cable import contact, dynamics, slots as s
from simlab.physics.cable.lanes import (
    COMPILER_FLAGS,
    LANES,
    Cell,
    F,
    Quat,
    Stack,
    Vec,
    address_of,
    in_lane,
    lanes_per_thread,
    number,
    put_number,
    put_quat,
    put_vec,
    quat,
    vec,
)
from simlab.physics.cable.slots import along
from simlab.physics.engine import CONTACT, MAX_STEP_MOTION, NO_STOP, NUMERICAL

wp.set_module_options({"enable_backward": False, "max_unroll": 4, "cpu_compiler_flags": COMPILER_FLAGS})

# The entries of `Buffers.job`.
WORLDS, STEPS, CONTROL_ROWS, RECORDED_STEPS, THREADS = range(5)
# The entries of `Buffers.readout`.
TIP_POSITION, TIP_VELOCITY, POINTS = range(3)


@wp.struct
class Buffers:
    timestep: F
    links: int
    # With a row for each world of the batch.
    constants: wp.array2d[F]  # the fields of `model.Links`
    state: wp.array2d[F]  # time, each joint's quaternion (w first), each joint's rate
    readout: wp.array2d[Vec]
    # With a row for each world of this job.
    job: wp.array[wp.int64]
    worlds: wp.array[wp.int64]
    forces: wp.array2d[Vec]
    tips: wp.array2d[Vec]
    steps: wp.array[wp.int64]
    stop: wp.array[wp.int64]
    # With a row for each thread on a CPU, or for every LANES threads on a GPU.
    scratch: wp.array2d[F]


@wp.func
def load(io: Buffers, world: int, cable: Cell, fixed: Cell) -> None:
    for slot in range(s.CONSTANTS):
        put_number(cable, slot, io.constants[world, slot])
    put_number(cable, s.MOTION, io.state[world, 0] * F(0.0))  # NaN if it has failed before
    put_number(cable, s.SAFE_DRIFT, F(0.0))
    put_number(cable, s.TIMESTEP, io.timestep)
    row, joints = io.state[world], io.links - 1
    for joint in range(joints):
        link, q, v = along(fixed, joint + 1), 1 + 4 * joint, 1 + 4 * joints + 3 * joint
        put_quat(link, s.ORIENTATION, Quat(row[q + 1], row[q + 2], row[q + 3], row[q]))
        put_vec(link, s.JOINT_VELOCITY, Vec(row[v], row[v + 1], row[v + 2]))


@wp.func
def store(io: Buffers, world: int, steps: int, cable: Cell, fixed: Cell) -> None:
    row, joints, velocity = io.state[world], io.links - 1, Vec()
    row[0] = row[0] + F(steps) * io.timestep
    for joint in range(joints):
        link, q, v = along(fixed, joint + 1), 1 + 4 * joint, 1 + 4 * joints + 3 * joint
        orientation, rate, arm = quat(link, s.ORIENTATION), vec(link, s.JOINT_VELOCITY), dynamics.span(cable, link)
        row[q] = orientation[3]
        for axis in range(3):
            row[q + 1 + axis] = orientation[axis]
            row[v + axis] = rate[axis]
        velocity += wp.cross(vec(link, s.ANGULAR_VELOCITY), arm)
        io.readout[world, POINTS + 1 + joint] = vec(link, s.CENTRE) - arm * F(0.5)
    io.readout[world, POINTS] = dynamics.ANCHOR_POSITION
    io.readout[world, POINTS + io.links] = vec(cable, s.POSITION)
    io.readout[world, TIP_POSITION] = vec(cable, s.POSITION)
    io.readout[world, TIP_VELOCITY] = velocity


@wp.func
def finish(io: Buffers, entry: int, steps: int, stop: int, cable: Cell, fixed: Cell) -> None:
    world, taken = int(io.worlds[entry]), wp.where(stop == NUMERICAL, 0, steps)
    if stop == NUMERICAL:
        for column in range(io.state.shape[1]):
            io.state[world, column] = F(wp.nan)
        for column in range(io.readout.shape[1]):
            io.readout[world, column] = Vec(F(wp.nan))
    else:
        store(io, world, steps, cable, fixed)
    for step in range(taken, int(io.job[RECORDED_STEPS])):
        io.tips[entry, step] = io.readout[world, TIP_POSITION]
    io.steps[entry] = wp.int64(taken)
    io.stop[entry] = wp.int64(stop)


@wp.func
def place_links(cable: Cell, fixed: Cell, links: int) -> None:
    dynamics.begin_placing(cable, fixed)
    for i in range(1, links):
        dynamics.place(cable, along(fixed, i))


@wp.func
def move_links(cable: Cell, fixed: Cell, links: int) -> None:
    dynamics.begin_articulating(cable, fixed)
    for i in range(1, links):
        dynamics.articulate(cable, along(fixed, links - i))
    dynamics.begin_accelerating(cable, fixed)
    for i in range(1, links):
        dynamics.accelerate(cable, along(fixed, i))


@wp.func
def reason_to_stop(cable: Cell, fixed: Cell, links: int) -> int:
    if not number(cable, s.MOTION) < F(MAX_STEP_MOTION * MAX_STEP_MOTION):
        return NUMERICAL
    if number(cable, s.SAFE_DRIFT) == F(0.0) and contact.overlaps(cable, fixed, links):
        return CONTACT
    return NO_STOP


@wp.func
def advance_group(io: Buffers, first: int, cables: Cell, fixed: Cell) -> None:
    """Advance the job's worlds from `first` on, one in each lane. Idle lanes compute on, and are never stored."""
    used, steps = wp.min(int(io.job[WORLDS]) - first, lanes_per_thread()), int(io.job[STEPS])
    recorded_steps, control_rows = int(io.job[RECORDED_STEPS]), int(io.job[CONTROL_ROWS])
    running = (1 << used) - 1  # a bit for each lane
    for lane in range(lanes_per_thread()):
        load(io, int(io.worlds[first + wp.min(lane, used - 1)]), in_lane(cables, lane), in_lane(fixed, lane))

    for step in range(steps + 1):
        place_links(cables, fixed, io.links)
        for lane in range(used):
            cable = in_lane(cables, lane)
            if running & (1 << lane) != 0 and not number(cable, s.DRIFT) < number(cable, s.SAFE_DRIFT):
                contact.search(cables, fixed, io.links)
                break

        for lane in range(used):
            if running & (1 << lane) == 0:
                continue
            cable, entry = in_lane(cables, lane), first + lane
            stop = reason_to_stop(cable, in_lane(fixed, lane), io.links)
            if step > 0 and step <= recorded_steps:
                io.tips[entry, step - 1] = vec(cable, s.POSITION)
            if stop != NO_STOP or step == steps:
                finish(io, entry, step, stop, cable, in_lane(fixed, lane))
                running -= 1 << lane
            elif step < control_rows:
                put_vec(cable, s.FORCE, io.forces[entry, step])
        if running == 0:
            return
        move_links(cables, fixed, io.links)


@wp.kernel
def advance(io: Buffers, first_thread: int) -> None:
    """Each of the job's threads takes groups of worlds in turn."""
    stack, width = Stack(), lanes_per_thread()
    first = (first_thread + wp.tid()) * width
    fixed = Cell(io.scratch[first // LANES].ptr + wp.uint64(8 * (first % LANES)), 0)
    for group in range(first, int(io.job[WORLDS]), int(io.job[THREADS]) * width):
        advance_group(io, group, Cell(address_of(stack), 0), fixed)
