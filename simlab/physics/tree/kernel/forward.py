"""From a state to its forces, as in `mj_forward`."""

from simlab.physics.simd.lanes import F, Lane, outline, plus
from simlab.physics.tree.kernel.articulated import begin_solve, solve
from simlab.physics.tree.kernel.collision import add_contacts
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.equalities import add_equalities
from simlab.physics.tree.kernel.forces import find_forces
from simlab.physics.tree.kernel.joint_rows import add_axis_limits, add_ball_limits, add_dry_friction
from simlab.physics.tree.kernel.kinematics import move_links, place_links
from simlab.physics.tree.kernel.model import Model
from simlab.physics.tree.kernel.newton import settle

CROWDING_KEPT = 0.75
"""From one step to the next."""


@outline
def forward(m: Model, d: Data) -> None:
    """Accelerations are found only as far as there are rows, as the implicit integrators have no other use for them."""
    place_links(m, d)
    move_links(m, d)
    find_forces(m, d)

    d.tally[0].rows = 0
    d.tally[0].joint_rows = 0
    d.tally[0].bundles = 0
    d.tally[0].contacts = Lane()
    add_dry_friction(m, d)
    add_axis_limits(m, d)
    if m.equalities.shape[0] > 0:
        add_equalities(m, d)
    add_ball_limits(m, d)
    if m.pairs.shape[0] > 0:
        add_contacts(m, d)
        d.tally[0].crowding = plus(d.tally[0].contacts, d.tally[0].crowding, CROWDING_KEPT)
    d.tally[0].solved = 1
    d.tally[0].reach = Lane()
    if d.tally[0].rows > 0:
        settle(m, d)


@outline
def accelerate(m: Model, d: Data) -> None:
    """Find the accelerations that `forward` has not."""
    start = d.tally[0].solved
    if start < m.links.shape[0]:
        begin_solve(m, d, start, m.links.shape[0], F(0.0))
        solve(m, d, start, m.links.shape[0])
        d.tally[0].solved = m.links.shape[0]
