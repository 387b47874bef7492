"""The model's tables. `SharedTables` are the same for all worlds, and each world may have its own `…Parameters`.

A link is one joint, with all that it carries rigidly. Its frame has the joint's anchor as its origin, and the axes of
the joint's body. Link 0 is the world, with the fixed and mocap bodies, and a link's parent comes before it.
A mount is a frame that is fixed to a link, such as a site's.
"""

import mujoco
import warp as wp

from simlab.physics.simd.algebra import Mat, Symmetric, Vec
from simlab.physics.simd.lanes import F, Lane
from simlab.physics.simd.rotations import Quat
from simlab.physics.tree.kernel.spatial import Spatial

FREE, BALL, SLIDE, HINGE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{name}")) for name in ("FREE", "BALL", "SLIDE", "HINGE")
)
PLANE, SPHERE, CAPSULE, BOX = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("PLANE", "SPHERE", "CAPSULE", "BOX")
)
CONNECT, WELD, COUPLING = (int(getattr(mujoco.mjtEq, f"mjEQ_{name}")) for name in ("CONNECT", "WELD", "JOINT"))
EULER, RK4, IMPLICIT_FAST = (
    int(getattr(mujoco.mjtIntegrator, f"mjINT_{name}")) for name in ("EULER", "RK4", "IMPLICITFAST")
)
# What an actuator acts on.
ON_AXIS, ON_ORIENTATION, ON_JOINT, ON_JOINT_IN_PARENT, ON_SITE, ON_SITE_IN_REFERENCE = range(6)
# What a sensor reads: first those that need only the motion, and then those that need the forces.
POSE, AXES, VELOCITY, LOCAL_VELOCITY, JOINT_TURN, SUBTREE = range(6)
EFFORT, ACCELERATION, SUPPORT, EXTERNAL, TOUCH, NET_CONTACT, DEEPEST_CONTACT, STRONGEST_CONTACT = range(6, 14)
# The ends of a contact or an equality.
FIRST_END, SECOND_END = 1, 2


@wp.struct
class Link:
    kind: int
    parent: int
    centre: int  # the link whose origin is the point of this tree
    tree_end: int  # the link after the last of this tree
    position: int  # where it starts in qpos
    dof: int
    dofs: int
    heavy: int  # whether it carries a body
    zero: F  # the position of a hinge or slide in the model's own pose
    axis: wp.vec3d


@wp.struct
class LinkParameters:
    offset: Vec  # from the parent's origin, in the parent's axes
    turn: Quat  # from the parent's axes, with the joint at zero
    swung: Quat  # likewise, with a hinge half way round
    mass: Lane
    centre_of_mass: Vec
    inertia: Symmetric  # about that centre


@wp.struct
class DofParameters:
    armature: Lane
    damping: Lane
    applied: Lane
    least_effort: Lane  # of all its actuators together
    most_effort: Lane
    friction: Lane
    mobility: Lane  # MuJoCo's inverse weight


@wp.struct
class SpringParameters:
    stiffness: Lane
    position: Vec  # at rest; that of a hinge or slide is x
    turn: Quat


@wp.struct
class LoadParameters:
    """Gravity compensation and applied forces: in world axes, on a point of a link."""

    point: Vec
    force: Vec
    torque: Vec


@wp.struct
class Control:
    low: F
    high: F
    delay: F
    history: int  # where its actuator's buffer starts
    samples: int
    interpolated: int


@wp.struct
class Actuator:
    kind: int
    link: int
    control: int
    controls: int
    site: int  # a mount
    reference: int


@wp.struct
class ActuatorParameters:
    gain: Lane
    bias: Vec  # constant, for each unit of length, and for each unit of speed
    least: Lane
    most: Lane
    gear: Spatial  # that of a hinge or slide is linear.x
    period: Lane  # of a servo's target, if it is an angle that wraps


@wp.struct
class Softness:
    """MuJoCo's solref and solimp."""

    stiffness: F
    damping: F
    first: F  # the impedance at no depth
    last: F
    per_width: F
    midpoint: F
    power: int
    below: F  # scales the sigmoid below its midpoint
    above: F


@wp.struct
class Limit:
    link: int
    margin: F
    softness: Softness


@wp.struct
class LimitParameters:
    low: Lane
    high: Lane


@wp.struct
class DryFriction:
    dof: int
    softness: Softness


@wp.struct
class Equality:
    kind: int
    first: int  # a mount, or a link if joints are coupled
    second: int
    softness: Softness


@wp.struct
class EqualityParameters:
    active: Lane
    mobility: Lane
    turning_mobility: Lane
    torque_scale: Lane
    constant: Lane  # of a coupling's polynomial
    linear: Lane
    higher: Vec


@wp.struct
class Geom:
    kind: int
    link: int


@wp.struct
class GeomParameters:
    origin: Vec
    axes: Mat
    size: Vec
    reach: Lane  # the radius of a sphere around it
    friction: Vec  # sliding, spinning, rolling
    mobility: Lane


@wp.struct
class Pair:
    """Two geoms that may touch. The first one's kind is no later than the second's."""

    first: int
    second: int
    margin: F


@wp.struct
class Surface:
    """How a pair touches."""

    condim: int
    rough: wp.vec2i  # the geoms whose larger friction counts, or -1 if the pair has its own
    friction: wp.types.vector(5, F)
    softness: Softness


@wp.struct
class Sensor:
    kind: int
    target: int  # a mount, a link, a body, an actuator, or the rank of a contact
    reference: int  # a mount, or -1
    matches: int  # its row of `SharedTables.matches`
    bodies: wp.vec2i  # the range of a subtree
    size: wp.vec3d  # of a touch sensor's zone
    rounding: wp.vec3d  # 1 on the axes where that zone is round, and 0 where it is flat
    caps: F  # the radius of the half spheres on its ends, or zero
    output: int  # where it starts in `Workspace.readings`


@wp.struct
class BodyParameters:
    """For the sensors that sum over bodies. In the frame of the body's link, but for the applied force."""

    mass: Lane
    centre_of_mass: Vec
    inertia: Symmetric
    applied: Spatial


@wp.struct
class SharedTables:
    timestep: F
    gravity: wp.vec3d
    impedance_ratio: F
    slack: F  # how far a geom may move before the pairs that are near each other are sought again, m
    integrator: int
    implicit: int  # whether the integrator takes any damping at the end of the step
    stops_at_contact: int
    links: wp.array[Link]
    dof_links: wp.array[int]
    lone_bodies: wp.array[int]  # free links with no children, if the integrator treats them apart
    mounts: wp.array[int]  # the link of each
    springs: wp.array[int]
    loads: wp.array[int]
    controls: wp.array[Control]
    actuators: wp.array[Actuator]
    dampers: wp.array[int]  # actuators whose implicit damping lies on more than one dof
    limits: wp.array[Limit]
    frictions: wp.array[DryFriction]
    equalities: wp.array[Equality]  # couplings come first
    geoms: wp.array[Geom]
    pairs: wp.array[Pair]
    surfaces: wp.array[Surface]
    sensors: wp.array[Sensor]
    bodies: wp.array[int]  # the link of each
    matches: wp.array2d[wp.int8]  # for each pair, and then each equality: which of its ends a sensor watches


Model = wp.ref[SharedTables]
