"""What Newton's viewer shows of a model's shapes."""

import newton
import numpy as np
from newton import GeoType
from numpy.typing import NDArray
from PIL import Image

from simlab.arrays import Bools, Floats, Ints
from simlab.errors import BadInput
from simlab.physics.camera.meshes import Mesh, Meshes, as_given
from simlab.physics.camera.model_shapes import ModelShapes
from simlab.physics.camera.solids import BOX, CAPSULE, CONE, CYLINDER, ELLIPSOID, MESH, PLANE
from simlab.physics.camera.textures import CORNERS, Texture
from simlab.physics.drawing.geoms import Triangles
from simlab.physics.drawing.mujoco_visuals import terrain

KINDS = {
    GeoType.PLANE: PLANE,
    GeoType.HFIELD: MESH,
    GeoType.SPHERE: ELLIPSOID,
    GeoType.CAPSULE: CAPSULE,
    GeoType.ELLIPSOID: ELLIPSOID,
    GeoType.CYLINDER: CYLINDER,
    GeoType.BOX: BOX,
    GeoType.MESH: MESH,
    GeoType.CONE: CONE,
    GeoType.CONVEX_MESH: MESH,
}
IDENTITY = (0, 0, 0, 0, 0, 0, 1)


class NewtonShapes:
    def __init__(self, model: newton.Model) -> None:
        self._model, self._meshes = model, Meshes()
        self.up_axis, self.world_count = int(model.up_axis), max(model.world_count, 1)

    def at(self, state: newton.State, world: int, textured: bool) -> ModelShapes:
        """One world's shapes, and those that all worlds share, at `state.body_q`."""
        model, types = self._model, self._model.shape_type.numpy()
        colours = np.column_stack([model.shape_color.numpy(), model.shape_opacity.numpy()])
        is_visible = (model.shape_flags.numpy() & int(newton.ShapeFlags.VISIBLE) != 0) & (colours[:, 3] > 0)
        ids = np.flatnonzero(is_visible & np.isin(model.shape_world.numpy(), [-1, world]) & np.isin(types, list(KINDS)))
        types, sizes = types[ids], model.shape_scale.numpy()[ids]
        kinds = np.array([KINDS[kind] for kind in types], int)
        kinds[(kinds == CYLINDER) & (sizes[:, 2] > 0)] = MESH
        sizes = np.where((types == GeoType.SPHERE)[:, None], sizes[:, :1], sizes)
        sizes[kinds == PLANE] /= 2
        self._meshes.next_picture()
        meshes = {int(ids[row]): self._mesh(ids[row], sizes[row]) for row in np.flatnonzero(kinds == MESH)}
        sizes[(kinds == MESH) & (types == GeoType.CYLINDER)] = 1

        poses = np.vstack([state.body_q.numpy(), IDENTITY] if model.body_count else [IDENTITY])  # the world is body -1
        bodies, offsets = poses[model.shape_body.numpy()[ids]], model.shape_transform.numpy()[ids].astype(float)
        turns = _rotations(bodies[:, 3:])
        return ModelShapes.posed(
            ids,
            kinds,
            positions=bodies[:, :3] + np.matvec(turns, offsets[:, :3]),
            rotations=turns @ _rotations(offsets[:, 3:]),
            sizes=sizes,
            colours=colours[ids],
            meshes=meshes,
            textures=self._textures(list(meshes)) if textured else {},
            not_drawn=[f"particles: {model.particle_count}"] if model.particle_count else [],
        )

    def is_fixed(self, ids: Ints) -> Bools:
        return self._model.shape_body.numpy()[ids] < 0

    def identify(self, shape: int) -> tuple[int, str, str]:
        """A shape's body, its label and the body's."""
        body = int(self._model.shape_body.numpy()[shape])
        return body, self._model.shape_label[shape], self._model.body_label[body] if body >= 0 else "world"

    def _textures(self, shapes: list[int]) -> dict[int, Texture]:
        textures, images = {}, {}
        for shape in shapes:
            source = self._model.shape_source[shape]
            if isinstance(source, newton.Mesh) and source.texture is not None and source.uvs is not None:
                key = source.texture if isinstance(source.texture, str) else id(source.texture)
                if key not in images:
                    images[key] = _image(source.texture)
                transform = np.array(source.texture_transform)
                corners = source.uvs[source.indices] @ transform[:, :2].T + transform[:, 2]
                textures[shape] = Texture(images[key], CORNERS, corners * [1, -1])  # v runs up the image
        return textures

    def _mesh(self, shape: int, size: Floats) -> Mesh:
        source = self._model.shape_source[shape]
        if isinstance(source, newton.Mesh):
            return self._meshes.get(as_given, source.vertices, source.indices)
        if isinstance(source, newton.Heightfield):
            extent = np.array([source.hx, source.hy, source.min_z, source.max_z, source.min_z])
            return self._meshes.get(terrain, source.data, extent)
        return self._meshes.get(_barrel, size)


def _image(texture: str | NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Only a local file is opened, where Newton's own loader would also fetch a URL."""
    if not isinstance(texture, str):
        return newton.utils.normalize_texture(texture, require_channels=True)[..., :3]
    try:
        with Image.open(texture) as image:
            return np.asarray(image.convert("RGB"))
    except OSError as error:
        raise BadInput(f"cannot read a texture ({error}); leave textures out") from None


def _barrel(size: Floats) -> Triangles:
    radius, half_height, bulge = size.tolist()
    mesh = newton.Mesh.create_cylinder(
        radius, half_height, up_axis=newton.Axis.Z, barrel_radius=bulge, compute_inertia=False
    )
    return mesh.vertices, mesh.indices


def _rotations(quaternions: Floats) -> Floats:
    """Matrices from (x, y, z, w). Unlike SciPy, this lets the NaNs of a blow-up through."""
    vectors, scalars = quaternions[:, None, :3], quaternions[:, None, 3:]
    twice = 2 * np.cross(vectors, np.eye(3))
    return (np.eye(3) + scalars * twice + np.cross(vectors, twice)).mT
