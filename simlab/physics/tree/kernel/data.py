"""A thread's working memory, which holds one group of worlds at a time."""

import warp as wp

from simlab.physics.engine import NO_STOP
from simlab.physics.simd.algebra import Mat, Symmetric, Vec
from simlab.physics.simd.lanes import Gap, Lane, Mask, inline, less, magnitude, mover, pick
from simlab.physics.simd.rotations import Pose, Quat
from simlab.physics.tree.kernel import model
from simlab.physics.tree.kernel.spatial import Block, Inertia, Spatial


@wp.struct
class Tally:
    rows: int
    joint_rows: int  # they come first
    _gap: Gap
    bundles: int
    bridges: int
    _second_gap: Gap
    near_pairs: int  # -1 until they have been sought
    solved: int  # the links before this one have their accelerations
    _third_gap: Gap
    contacts: Lane  # how many each world has
    crowding: Lane  # a fading sum of `contacts`, which foretells how much work a world will be
    reach: Lane  # where the last tree that has rows ends, in links
    stop: Lane  # why each world must stop


@wp.struct
class LinkState:
    burdened: int  # whether its `Burden` is in use
    first_bridge: int  # or -1
    _gap: Gap
    origin: Vec
    turn: Quat
    axes: Mat
    joint_turn: Quat  # of a ball or free joint, with unit length
    velocity: Spatial
    drift: Spatial  # its acceleration if no joint accelerates
    moment: Vec  # mass times centre of mass
    rotational: Symmetric
    force: Spatial  # all but those of joints and constraints, less what its drift takes
    acceleration: Spatial  # what the joints' accelerations add to its drift


@wp.struct
class DofState:
    axis: Spatial
    torque: Lane  # all but those of constraints
    damping: Lane  # the part that the integrator takes at the end of the step
    diagonal: Lane  # armature, and what the present solve adds to it
    drive: Lane  # likewise for torque
    compliance: Lane
    coupling: Spatial  # how much it gives way to the acceleration of all that carries it
    free: Lane  # its acceleration if that is zero
    acceleration: Lane


@wp.struct
class Burden:
    """What constraints and side branches add to a link in the present solve."""

    inertia: Inertia
    force: Spatial


@wp.struct
class Bridge:
    """Ties a link's acceleration to that of an earlier link. Each link has a list of them, sorted by `other`."""

    other: int
    next: int
    _gap: Gap
    size: Lane  # once its link is eliminated: negative in the worlds that have it, and zero in the others
    block: Block  # the force on the other link, for this one's acceleration


@wp.struct
class Row:
    """One of MuJoCo's constraint rows. Its force is -weight·residual, held between `least` and `most`."""

    dof: int  # for a row on joints
    other_dof: int  # or -1; direction.linear.x is its share
    _gap: Gap
    direction: Spatial  # for a row in a bundle
    weight: Lane  # zero in worlds that do not have this row
    target: Lane
    least: Lane
    most: Lane
    residual: Lane  # its acceleration less the target, in the last solve
    force: Lane
    start_residual: Lane  # where the next Newton step starts
    start_force: Lane


@wp.struct
class Bundle:
    """Rows on one link's acceleration, relative to that of an earlier link or the world."""

    link: int
    other: int
    _gap: Gap
    start: int
    end: int
    _second_gap: Gap
    lever: Vec  # shifts a row's direction to the other link


@wp.struct
class Contact:
    """What sensors need to know of a bundle."""

    source: int  # its column of `SharedTables.matches`, or -1
    end: int  # which end of that is on the bundle's own link
    _gap: Gap
    present: Lane
    distance: Lane
    point: Vec
    normal: Vec  # towards the bundle's own link
    hint: Vec  # of the first tangent


@wp.struct
class GeomState:
    origin: Vec
    axes: Mat
    sought_at: Vec  # its origin when near pairs were last sought


@wp.struct
class NearPair:
    pair: int
    _unused: int
    _gap: Gap


@wp.struct
class ActuatorState:
    effort: Vec  # only an orientation servo has more than x
    direction: Spatial  # if it pushes on a link
    damping: Lane


@wp.struct
class Stages:
    """One dof's progress through a step of RK4."""

    start_velocity: Lane
    mean_rate: Lane
    mean_acceleration: Lane


@wp.struct
class Workspace:
    """The arrays lie in memory in this order, and `everything` spans them all."""

    everything: wp.array[Lane]
    # A world's state, and the controls that it had last.
    time: wp.array[Lane]
    qpos: wp.array[Lane]
    qvel: wp.array[Lane]
    history: wp.array[Lane]
    guess: wp.array[Lane]  # of the accelerations: MuJoCo's warm start
    controls: wp.array[Lane]
    # Its parameters.
    link_parameters: wp.array[model.LinkParameters]
    dof_parameters: wp.array[model.DofParameters]
    mount_parameters: wp.array[Pose]
    spring_parameters: wp.array[model.SpringParameters]
    load_parameters: wp.array[model.LoadParameters]
    actuator_parameters: wp.array[model.ActuatorParameters]
    limit_parameters: wp.array[model.LimitParameters]
    equality_parameters: wp.array[model.EqualityParameters]
    geom_parameters: wp.array[model.GeomParameters]
    body_parameters: wp.array[model.BodyParameters]
    # What a step works out.
    readings: wp.array[Lane]
    tally: wp.array[Tally]
    inputs: wp.array[Lane]  # the controls, delayed and clamped
    links: wp.array[LinkState]
    dofs: wp.array[DofState]
    geoms: wp.array[GeomState]
    actuators: wp.array[ActuatorState]
    start_qpos: wp.array[Lane]
    rates: wp.array[Lane]
    stages: wp.array[Stages]
    burdens: wp.array[Burden]
    # These have room for the worst case, and only their beginnings are touched.
    near_pairs: wp.array[NearPair]
    bundles: wp.array[Bundle]
    contacts: wp.array[Contact]
    rows: wp.array[Row]
    bridges: wp.array[Bridge]
    pulls: wp.array[Spatial]  # six for each bridge: the force on its other link, for each dof's acceleration


Data = wp.ref[Workspace]
move_to = mover(Workspace)


@inline
def stop_where(d: Data, worlds: Mask, reason: int) -> None:
    """A world keeps the first reason that it gets."""
    running = less(magnitude(d.tally[0].stop - float(NO_STOP)), 0.5)
    d.tally[0].stop = pick(worlds & running, float(reason), d.tally[0].stop)
