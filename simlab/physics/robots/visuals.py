"""A user's robot in its own meshes and colours. Its file is read for them only when something is drawn."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import mujoco

from simlab.errors import BadInput, BadPack
from simlab.npz import read_npz
from simlab.physics.drawing.assembly import Visual, assemble
from simlab.physics.drawing.figure import Figure
from simlab.physics.drawing.geoms import SCENE_FILE, Geoms
from simlab.physics.drawing.mujoco_visuals import model_geoms, model_visuals
from simlab.physics.robots.flattening import all_names
from simlab.physics.robots.model_files import parse_model_file, read_model_file
from simlab.physics.robots.origin import RobotFromFile
from simlab.physics.robots.urdf_visuals import link_visuals

LEAST_MASS_SHARE = 0.01


def robot_figure(model: mujoco.MjModel, name: str, assets: Mapping[str, bytes]) -> Figure:
    """For the compiled robot that a config's `model` names. A pack's assets bring the geoms that its replay shows."""
    if isinstance(xml := assets.get(name), RobotFromFile):
        return Figure(model, partial(_from_file, model, xml))
    if xml is not None and SCENE_FILE in assets:
        return Figure(model, partial(_from_pack, model, assets[SCENE_FILE]))
    return Figure(model)


def _from_file(model: mujoco.MjModel, xml: RobotFromFile) -> Geoms:
    """A body whose file has nothing to show keeps its primitives, unless it is too light to be a link."""
    bodies, own = {model.body(index).name: index for index in range(model.nbody)}, dict[int, list[Visual]]()
    with suppress(BadInput):
        for name, visual in xml.in_context(partial(_file_visuals, xml.path)):
            if name in bodies:
                own.setdefault(bodies[name], []).append(visual._replace(body=bodies[name]))
    matters = model.body_mass > LEAST_MASS_SHARE * model.body_mass.sum()
    rest = [one for one in model_visuals(model) if one.body not in own and (matters[one.body] or not own)]
    return assemble([*(visual for visuals in own.values() for visual in visuals), *rest])


def _file_visuals(path: Path) -> list[tuple[str, Visual]]:
    """Each with the name of its body."""
    if (tree := parse_model_file(path)[1]).tag == "robot":
        return link_visuals(tree, path)
    model = read_model_file(path, need_masses=False).model
    names = all_names(model, "body", model.nbody)
    return [(names[visual.body], visual) for visual in model_visuals(model)]


def _from_pack(model: mujoco.MjModel, content: bytes) -> Geoms:
    geoms = Geoms.read(read_npz(content, SCENE_FILE)) or model_geoms(model)
    if geoms.body.max(initial=0) >= model.nbody:
        raise BadPack(f"{SCENE_FILE}: a geom names a body that the model lacks")
    return geoms
