// Triangles for the renderer: for each corner, three numbers of its place and three of its normal.

const SEGMENTS = 24;
const CREASE = 0.8; // faces are smoothed together if the cosine of their angle is above this
const MOST_NEIGHBOURS = 16;

/** An outline of [radius, z, outward, upward] points, turned about z. */
function lathe(outline, segments = SEGMENTS) {
  const corner = (step, [radius, z, outward, upward]) => {
    const [x, y] = [Math.cos, Math.sin].map((wave) => wave((2 * Math.PI * step) / segments));
    return [radius * x, radius * y, z, outward * x, outward * y, upward];
  };
  const quad = (step, at) => [0, 1, 3, 0, 3, 2].flatMap((bits) => corner(step + (bits & 1), outline[at + (bits >> 1)]));
  return outline.slice(1).flatMap((_, at) => wholeNumbers(0, segments - 1).flatMap((step) => quad(step, at)));
}

/** Its equator is there twice, so that it can be drawn out into a capsule. */
function ballMesh() {
  const half = wholeNumbers(0, SEGMENTS / 4).map((step) => 1e-4 + (2 * Math.PI * step) / SEGMENTS);
  const latitudes = [...half.map((angle) => -angle).reverse(), ...half];
  return lathe(latitudes.map((angle) => [Math.cos(angle), Math.sin(angle), Math.cos(angle), Math.sin(angle)]));
}

function face(normal) {
  const [u, v] = axesAlong(normal);
  const corner = (bits) => plus(normal, plus(times(u, bits & 1 ? 1 : -1), times(v, bits & 2 ? 1 : -1)));
  return [0, 1, 3, 0, 3, 2].flatMap((bits) => [...corner(bits), ...normal]);
}

function primitiveMeshes() {
  const base = [
    [0, -1, 0, -1],
    [1, -1, 0, -1],
  ];
  return [
    ["ball", ballMesh()],
    ["cylinder", lathe([...base, [1, -1, 1, 0], [1, 1, 1, 0], [1, 1, 0, 1], [0, 1, 0, 1]])],
    ["cone", lathe([...base, [1, -1, 2, 1], [0, 1, 2, 1]])],
    ["box", AXES.flatMap((axis) => [...face(axis), ...face(times(axis, -1))])],
    ["top", face(AXES[2])],
  ];
}

/** `size` has the lengths that the cube is stretched to, which decide where there is a crease. */
function smoothMesh(vertices, faces, size) {
  const areas = faces.map(([a, b, c]) => cross(minus(vertices[b], vertices[a]), minus(vertices[c], vertices[a])));
  const normals = areas.map((area) => unit(area.map((part, axis) => part / size[axis])));
  const around = vertices.map(() => []);
  faces.forEach((corners, at) =>
    corners.forEach((vertex) => around[vertex].length < MOST_NEIGHBOURS && around[vertex].push(at)),
  );
  const numbers = new Float32Array(18 * faces.length);
  faces.forEach((corners, at) =>
    corners.forEach((vertex, corner) => {
      const add = (sum, other) =>
        other !== at && dot(normals[at], normals[other]) > CREASE ? plus(sum, areas[other]) : sum;
      numbers.set([...vertices[vertex], ...unit(around[vertex].reduce(add, areas[at]))], 18 * at + 6 * corner);
    }),
  );
  return numbers;
}

/** A model's own meshes, as [number, triangles]. */
function modelMeshes(packed, geoms) {
  if (!packed) return [];
  const vertices = rowsOf(decode({ ...packed.vertices, scale: 1 / 32767 }), 3);
  const faces = rowsOf(decode(packed.faces), 3);
  const sizes = new Map(geoms.map(({ mesh, axes }) => [mesh, axes.map(norm)]));
  return rowsOf(decode(packed.counts), 2).map(([vertexCount, faceCount], mesh) => [
    mesh,
    smoothMesh(vertices.splice(0, vertexCount), faces.splice(0, faceCount), sizes.get(mesh) ?? [1, 1, 1]),
  ]);
}
