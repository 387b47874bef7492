// What a scene holds at one time. A shape is {role, mesh, centre, axes, stretch, colour}: a mesh that fills the cube
// from -1 to 1, with that cube's three half-edges. A capsule is a ball whose halves are each moved `stretch` metres.

const GEOM_MESHES = ["ball", "ball", "cylinder", "box"]; // as in geoms.py, where later numbers are the model's own
const GEOM_ROLES = ["body", "object", "fixture"];
const CAPSULE = 1;
const PAINT = 0.88; // how bright a model's own colours are drawn, so that white stands out from the backdrop
const FARTHEST = 1e6; // metres; only a blow-up throws a shape beyond

function rod(mesh, from, to, radius) {
  const half = times(minus(to, from), 0.5);
  const [x, y, z] = axesAlong(half).map((axis) => times(axis, Math.max(Math.abs(radius), 1e-9)));
  const centre = midpoint(from, to);
  return mesh === "ball"
    ? { mesh, centre, axes: [x, y, z], stretch: norm(half) }
    : { mesh, centre, axes: [x, y, half] };
}

const SHAPE_KINDS = {
  capsules: { numbers: 7, read: (n) => rod("ball", n.slice(0, 3), n.slice(3, 6), n[6]) },
  spheres: { numbers: 4, read: (n) => rod("ball", n.slice(0, 3), n.slice(0, 3), n[3]) },
  boxes: { numbers: 12, read: (n) => ({ mesh: "box", centre: n.slice(0, 3), axes: rowsOf(n.slice(3), 3) }) },
  lines: { numbers: 6, read: (n) => ({ ...rod("ball", n.slice(0, 3), n.slice(3, 6), 0), ends: rowsOf(n, 3) }) },
};

/** A model's geoms, each with its centre and axes in its body. */
function unpackGeoms(packed) {
  if (!packed) return [];
  const [bodies, roles, shapes] = [packed.body, packed.role, packed.shape].map(decode);
  const [poses, sizes, colours] = [
    [packed.pose, 7],
    [packed.size, 3],
    [packed.colour, 4],
  ].map(([array, width]) => rowsOf(decode(array), width));
  return bodies.map((body, at) => {
    const [shape, [x, y, z], colour] = [shapes[at], sizes[at], colours[at]];
    const lengths = [x, y, shape === CAPSULE ? x : z];
    return {
      body,
      role: GEOM_ROLES[roles[at]],
      mesh: GEOM_MESHES[shape] ?? shape - GEOM_MESHES.length,
      centre: poses[at].slice(0, 3),
      axes: AXES.map((axis, index) => turned(poses[at].slice(3), times(axis, lengths[index]))),
      stretch: shape === CAPSULE ? z : 0,
      colour: colour[3] ? times(colour, PAINT / 255) : null,
    };
  });
}

/** As "body", the whole model in its own colours. As any other role, a ghost of its body. */
function posedGeoms(geoms, role, poses) {
  const shown = geoms.filter((geom) => poses[geom.body] && (role === "body" || geom.role === "body"));
  return shown.map((geom) => {
    const turn = (vector) => turned(poses[geom.body].slice(3), vector);
    const place = { centre: plus(poses[geom.body], turn(geom.centre)), axes: geom.axes.map(turn) };
    return { ...geom, ...place, ...(role === "body" ? {} : { role, colour: null }) };
  });
}

/** A contact is marked only from the frame in which it has a size. */
function shapesAt(track, time, geoms) {
  const shapes = track.names.flatMap((name) => {
    const [role, kind] = name.split("/");
    if (kind === "poses") return posedGeoms(geoms, role, track.posesAt(name, time));
    if (!Object.hasOwn(SHAPE_KINDS, kind)) return [];
    const { numbers, read } = SHAPE_KINDS[kind];
    const rows = rowsOf(role === "contact" ? track.heldAt(name, time) : track.at(name, time), numbers);
    return rows.filter((row) => role !== "contact" || row.at(-1) > 0).map((row) => ({ role, ...read(row) }));
  });
  return shapes.filter((shape) => norm(shape.centre) + reachOf(shape) < FARTHEST);
}

const reachOf = ({ mesh, axes, stretch = 0 }) => stretch + (mesh === "ball" ? Math.max : Math.hypot)(...axes.map(norm));

/** How far a shape reaches from its centre along a direction. */
function reachAlong({ mesh, axes, stretch = 0 }, direction) {
  const parts = axes.map((axis) => Math.abs(dot(axis, direction)));
  const round = Math.hypot(...parts) + stretch * Math.abs(dot(unit(axes[2]), direction));
  return mesh === "box" ? parts[0] + parts[1] + parts[2] : round;
}

/** A force becomes an arrow, and no rod or ball gets too thin to see. `pixel` is what one spans, in metres. */
function legible(shape, pixel) {
  if (shape.role === "force" && shape.ends) {
    const [from, to] = shape.ends;
    const head = Math.min(15 * pixel, 1.2 * shape.stretch);
    const neck = minus(to, times(unit(minus(to, from)), head));
    const parts = [rod("ball", from, neck, 0.11 * head), rod("cone", neck, to, 0.36 * head)];
    return parts.map((part) => ({ ...part, role: "force" }));
  }
  const growth = shape.mesh === "ball" ? (1.25 * pixel) / Math.max(...shape.axes.map(norm)) : 1;
  return [growth > 1 ? { ...shape, axes: shape.axes.map((axis) => times(axis, growth)) } : shape];
}
