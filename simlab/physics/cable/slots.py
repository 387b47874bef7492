"""Where the kernel keeps each value. All vectors are in world axes unless they say otherwise."""

import warp as wp

from simlab.physics.cable.lanes import LANES, Cell

# A row for each link. Link 0 is fixed; each later one hangs from its parent by a ball joint.
ORIENTATION = 0  # of the joint, a quaternion
JOINT_VELOCITY = 4  # of the joint, in the link's axes
FRAME = 7  # the link's axes, a matrix whose first column runs along the link
ANGULAR_VELOCITY = 16  # the link's angular velocity
CORIOLIS = 19  # angular acceleration that velocities alone cause
DRIVE = 22  # the joint's torque; after the inward pass, the acceleration it gives if the parent is held
COMPLIANCE = 25  # inverse of the articulated inertia about the joint, symmetric
COUPLING = 31  # the joint's response to its parent's linear acceleration, a matrix
CENTRE = 40
CHECKED_CENTRE = 43  # where the centre was at the last search for contact
LINK_SLOTS = 46

# One row for the cable. First the fields of `model.Links`, in their order.
LENGTH, RADIUS, MASS, ACROSS, ALONG, BENDING, TWISTING, DAMPING = range(8)
CONSTANTS = 8
FORCE = 8  # on the tip
# Then what one link hands to the next, outward...
HEADING = 11  # a quaternion
POSITION = 15
ANGULAR, LINEAR = 18, 21  # velocities, forces or accelerations, by pass
# ...and inward: the blocks of the articulated inertia.
ROTATIONAL, MIXED, TRANSLATIONAL = 24, 30, 39
# Then what watches over the whole cable, as squares.
MOTION = 45  # how far the joints turned in the last step
DRIFT = 46  # the farthest that any centre has moved since the last search for contact
SAFE_DRIFT = 47  # no two capsules can touch while the drift is less
NEAREST = 48  # the least distance between the centres of two capsules that are not neighbours
# And the rest.
PROBE = 49  # the centre from which a search for contact is measuring
TIMESTEP = 52


@wp.func(inline=True)
def along(link: Cell, count: int) -> Cell:
    """The link that lies `count` links farther out."""
    return Cell(link.address, link.offset + count * LINK_SLOTS * LANES)
