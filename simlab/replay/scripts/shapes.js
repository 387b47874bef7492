// The geometry of a scene. A shape is the convex hull of its `points`, grown by its `radius`.

const SHAPE_KINDS = {
  capsules: { numbers: 7, read: (n) => ({ points: [n.slice(0, 3), n.slice(3, 6)], radius: Math.abs(n[6]) }) },
  spheres: { numbers: 4, read: (n) => ({ points: [n.slice(0, 3)], radius: Math.abs(n[3]) }) },
  boxes: { numbers: 12, read: (n) => box(n.slice(0, 3), [n.slice(3, 6), n.slice(6, 9), n.slice(9, 12)]) },
  lines: { numbers: 6, read: (n) => ({ points: [n.slice(0, 3), n.slice(3, 6)], radius: 0 }) },
};

function box(centre, halfEdges) {
  const spread = (points, edge) => points.flatMap((point) => [minus(point, edge), plus(point, edge)]);
  return { points: halfEdges.reduce(spread, [centre]), radius: 0, halfEdges };
}

function shapesAt(track, time) {
  return track.names.flatMap((name) => {
    const [role, kind] = name.split("/");
    if (!Object.hasOwn(SHAPE_KINDS, kind)) return [];
    const { numbers, read } = SHAPE_KINDS[kind];
    const row = track.at(name, time);
    return wholeNumbers(0, row.length / numbers - 1).map((index) => {
      const shape = read(row.slice(index * numbers, (index + 1) * numbers));
      const centre = midpoint(shape.points[0], shape.points.at(-1));
      return Object.assign(shape, { role, kind, centre, reach: norm(minus(shape.points[0], centre)) + shape.radius });
    });
  });
}

/** The faces of a box that can be seen from `eye`. */
function facesToward({ centre, halfEdges }, eye) {
  const faces = [0, 1, 2].flatMap((axis) => {
    const [edge, u, v] = [0, 1, 2].map((turn) => halfEdges[(axis + turn) % 3]);
    const outward = unit(norm(edge) > 0 ? edge : cross(u, v));
    return [-1, 1].map((side) => {
      const middle = plus(centre, times(edge, side));
      const corners = [plus(u, v), minus(u, v), times(plus(u, v), -1), minus(v, u)].map((offset) =>
        plus(middle, offset),
      );
      return { middle, corners, normal: times(outward, side) };
    });
  });
  return faces.filter((face) => isOutside(face, eye));
}

const isOutside = (face, point) => dot(face.normal, minus(point, face.middle)) > 0;

/**
 * Shapes in the order to paint them. The depth of its centre says little about a large box such as a table,
 * so each of those, largest first, splits the rest into what lies behind its visible faces and what does not.
 */
function backToFront(shapes, eye) {
  const bySize = [...shapes].sort((a, b) => b.reach - a.reach);
  const typical = bySize[bySize.length >> 1]?.reach;
  const splits = (shape) => shape.kind === "boxes" && (shape.role === "fixture" || shape.reach > 2 * typical);
  const distance = (shape) => norm(minus(shape.centre, eye));

  function ordered(group) {
    const wall = group.find(splits);
    if (!wall) return group.sort((a, b) => distance(b) - distance(a));
    const faces = facesToward(wall, eye);
    const inFront = (shape) => faces.some((face) => isOutside(face, shape.centre));
    const rest = group.filter((shape) => shape !== wall);
    return [...ordered(rest.filter((shape) => !inFront(shape))), wall, ...ordered(rest.filter(inFront))];
  }
  return ordered(bySize);
}
