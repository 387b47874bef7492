"""Readings of contacts. A contact sensor watches the end that its normal points to."""

import warp as wp

from simlab.physics.simd.algebra import (
    TINY,
    Mat,
    Vec,
    basis,
    crossed,
    inner,
    norm,
    scaled,
    spread,
    times,
    transposed,
)
from simlab.physics.simd.lanes import (
    F,
    Lane,
    Mask,
    at_least,
    at_most,
    each,
    inline,
    less,
    magnitude,
    outline,
    pick,
    plus,
    root,
    sign_of,
    vector_space,
)
from simlab.physics.simd.rotations import axes_of, put_vec
from simlab.physics.tree.kernel.contacts import FAR, first_tangent
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.kinematics import arm_to, mount_pose
from simlab.physics.tree.kernel.model import DEEPEST_CONTACT, SECOND_END, Model, Sensor
from simlab.physics.tree.kernel.newton import bundle_force
from simlab.physics.tree.kernel.spatial import Spatial, shifted


@vector_space
class ContactReading:
    found: Lane
    force: Spatial
    distance: Lane
    point: Vec
    normal: Vec
    tangent: Vec


@inline
def _put(d: Data, start: int, reading: ContactReading) -> None:
    d.readings[start] = reading.found
    put_vec(d.readings, start + 1, reading.force.linear)
    put_vec(d.readings, start + 4, reading.force.angular)
    d.readings[start + 7] = reading.distance
    put_vec(d.readings, start + 8, reading.point)
    put_vec(d.readings, start + 11, reading.normal)
    put_vec(d.readings, start + 14, reading.tangent)


@inline
def _watched_ends(m: Model, d: Data, sensor: Sensor, b: int) -> int:
    return int(m.matches[sensor.matches, d.contacts[b].source]) if d.contacts[b].source >= 0 else 0


@outline
def watched_force(m: Model, d: Data, sensor: Sensor, point: Vec) -> Spatial:
    """On all the ends that a sensor watches, about a point."""
    total = Spatial()
    for b in range(d.tally[0].bundles):
        ends = _watched_ends(m, d, sensor, b)
        if ends & d.contacts[b].end != 0:
            total += shifted(bundle_force(d, b), -arm_to(m, d, d.bundles[b].link, point))
        if ends & ~d.contacts[b].end != 0:
            total -= shifted(bundle_force(d, b), d.bundles[b].lever - arm_to(m, d, d.bundles[b].other, point))
    return total


@outline
def _contact(m: Model, d: Data, b: int, end: int) -> ContactReading:
    """With the force on one end, in the contact's own axes."""
    sign = 1.0 if end == d.contacts[b].end else -1.0
    normal, point = d.contacts[b].normal * sign, d.contacts[b].point
    tangent = first_tangent(normal, d.contacts[b].hint) * (1.0 if end == SECOND_END else -1.0)
    into = transposed(Mat(normal, tangent, crossed(normal, tangent)))
    force = shifted(bundle_force(d, b), -arm_to(m, d, d.bundles[b].link, point)) * sign
    local = Spatial(times(into, force.angular), times(into, force.linear))
    return ContactReading(d.contacts[b].present, local, d.contacts[b].distance, point, normal, tangent)


@inline
def read_net_contact(m: Model, d: Data, sensor: Sensor) -> None:
    """All matching contacts as one, at their centre by force, in world axes."""
    found, weights, centre = Lane(), Lane(), Vec()
    for b in range(d.tally[0].bundles):
        if _watched_ends(m, d, sensor, b) != 0:
            weight = norm(bundle_force(d, b).linear)
            found += d.contacts[b].present
            weights += weight
            centre = plus(centre, d.contacts[b].point, weight)
    centre = centre * (1.0 / at_least(weights, TINY))
    net = ContactReading(found, watched_force(m, d, sensor, centre), Lane(), centre, basis(0), basis(1))
    _put(d, sensor.output, pick(less(0.0, found), net, ContactReading()))


@inline
def _rank_key(d: Data, sensor: Sensor, b: int) -> Lane:
    key = d.contacts[b].distance if sensor.kind == DEEPEST_CONTACT else -norm(bundle_force(d, b).linear)
    return pick(less(0.0, d.contacts[b].present), key, each(FAR) * FAR)


@inline
def read_ranked_contact(m: Model, d: Data, sensor: Sensor) -> None:
    """The matching contact that has `sensor.target` others ahead of it, or zeros."""
    found, chosen = Lane(), ContactReading()
    for b in range(d.tally[0].bundles):
        end, ahead = _watched_ends(m, d, sensor, b), Lane()
        if end == 0:
            continue
        key = _rank_key(d, sensor, b)
        for rival in range(d.tally[0].bundles):
            if _watched_ends(m, d, sensor, rival) != 0:
                other = _rank_key(d, sensor, rival)
                ahead += pick(~less(key, other) if rival < b else less(other, key), 1.0, 0.0)
        found += d.contacts[b].present
        in_place = less(0.0, d.contacts[b].present) & less(magnitude(ahead - float(sensor.target)), 0.5)
        chosen = pick(in_place, _contact(m, d, b, end), chosen)
    chosen.found = chosen.found * found
    _put(d, sensor.output, chosen)


@outline
def _ray_meets(start: Vec, way: Vec, size: Vec, rounding: Vec) -> Mask:
    """Whether a ray meets an ellipsoid, a cylinder or a box."""
    scale = Vec(rounding.x / size.x, rounding.y / size.y, rounding.z / size.z)
    p, u = scaled(start, scale), scaled(way, scale)
    square = at_least(inner(u, u), TINY)
    middle = -inner(p, u) / square
    room = plus(middle * middle, 1.0 - inner(p, p), 1.0 / square)
    enters, leaves = at_least(middle - root(magnitude(room)), 0.0), middle + root(magnitude(room))
    for n in range(3):
        axis = basis(n)
        speed = at_least(magnitude(inner(way, axis)), TINY)
        behind = inner(start, axis) * sign_of(inner(way, axis))
        enters = at_least(enters, (-inner(size, axis) - behind) / speed)
        leaves = at_most(leaves, (inner(size, axis) - behind) / speed)
    return less(0.0, room) & less(enters, leaves)


@inline
def read_touch(m: Model, d: Data, sensor: Sensor) -> None:
    """The normal forces of a body's contacts whose outward normals meet the sensor's zone."""
    zone, total = mount_pose(m, d, sensor.target), Lane()
    into, size, cap = transposed(axes_of(zone.turn)), spread(sensor.size), spread(wp.vec3d(sensor.caps))
    for b in range(d.tally[0].bundles):
        end = _watched_ends(m, d, sensor, b)
        if end == 0:
            continue
        contact = _contact(m, d, b, end)
        start, way = times(into, contact.point - zone.origin), times(into, -contact.normal)
        meets = _ray_meets(start, way, size, spread(sensor.rounding))
        if sensor.caps > F(0.0):
            tip, ball = basis(2) * size.z, spread(wp.vec3d(F(1.0)))
            meets = meets | _ray_meets(start - tip, way, cap, ball) | _ray_meets(start + tip, way, cap, ball)
        total += pick(meets, contact.force.linear.x, 0.0)
    d.readings[sensor.output] = total
