"""The user's model with the identified dynamics, as MJCF and as URDF."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.files import PathLike
from simlab.identification.dynamics import Dynamics, is_coupled, set_dynamics
from simlab.identification.export.assets import AssetFiles
from simlab.identification.export.mass import fix_inertials, share_with_fingers
from simlab.identification.export.mjcf import exclude_base_contacts, to_mjcf
from simlab.identification.export.urdf import adopt_files, spec_with_visuals, write_inertials, write_motors
from simlab.identification.export.urdf_conversion import mount, to_urdf
from simlab.identification.export.xml_tree import document, read_document
from simlab.physics.robots.flattening import flatten
from simlab.physics.robots.loading import BUILT_IN
from simlab.physics.robots.model_files import explained, read_model_file


def export_models(
    source: PathLike,
    joints: list[str],
    dynamics: Dynamics,
    coupling: Floats,
    note: str,
    gravity: Sequence[float] | None = None,
) -> dict[str, bytes]:
    """model.xml, model.urdf, and the meshes and textures that they use, by their paths in the output folder.

    `source` is a built-in robot's name or a model's path. `joints` are the identified ones, in the model's order.
    `gravity`, in m/s², replaces the model's, and the URDF is mounted to suit it.
    """
    path, assets, (spec, model) = _path_of(source), AssetFiles(), exportable_spec(source)
    with explained(str(source)):
        tree = read_document(path)
        urdf = tree.find("robot")
        if gravity is not None:
            spec.option.gravity = gravity
            spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
        set_dynamics(spec, joints, share_with_fingers(spec, model, joints, dynamics), coupling)
        model = spec.compile()

        if urdf is None:
            urdf = to_urdf(spec, model, assets)
            tree[:] = [urdf]
        else:
            adopt_files(urdf, path.parent, assets)
        write_inertials(urdf, model)
        if gravity is not None:
            mount(urdf, np.array(gravity))
        write_motors(urdf, joints, dynamics, coupling)
        if is_coupled(coupling).any() and spec.option.integrator == mujoco.mjtIntegrator.mjINT_EULER:
            # Euler damps a joint implicitly but a tendon explicitly, which a light wrist does not survive.
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        mjcf = to_mjcf(spec, model, assets)
    return {"model.xml": document(mjcf, note), "model.urdf": document(tree, note), **assets.files}


def exportable_spec(source: PathLike) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    """The whole of a user's model, with a name for each body and joint and every inertial stated; and it compiled."""
    spec, model, *_ = read_model_file(path := _path_of(source), need_masses=False)
    with explained(str(source)):
        if (urdf := read_document(path).find("robot")) is not None:
            spec = spec_with_visuals(urdf, path.parent) or spec
            exclude_base_contacts(spec)
            model = spec.compile()
        if _name_like_the_fit(spec, model):
            model = spec.compile()
        fix_inertials(spec, model)
    return spec, model


def _path_of(source: PathLike) -> Path:
    return Path(str(files("simlab.physics.robots") / f"{source}.xml") if source in BUILT_IN else source).absolute()


def _name_like_the_fit(spec: mujoco.MjSpec, model: mujoco.MjModel) -> bool:
    """Bodies and joints that have no name get the one that `read_robot` gives them. Says whether there were any."""
    if all(part.name for part in (*spec.bodies, *spec.joints)):
        return False
    named = mujoco.MjModel.from_xml_string(flatten(model, spec.modelname).decode())
    for parts, find in ((spec.bodies, named.body), (spec.joints, named.joint)):
        for part, name in [(part, find(part.id).name) for part in parts if not part.name]:
            part.name = name
    return True
