"""The user's model with the identified dynamics, as MJCF and as URDF."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.files import PathLike
from simlab.identification.dynamics import Dynamics, set_dynamics
from simlab.identification.export.assets import Assets
from simlab.identification.export.mass import fix_inertials, share_with_fingers
from simlab.identification.export.mjcf import adopt_assets, exclude_base_contacts, mjcf_text
from simlab.identification.export.urdf import adopt_files, spec_with_visuals, write_inertials, write_motors
from simlab.identification.export.urdf_conversion import mount, to_urdf
from simlab.identification.export.xml_tree import document, read_document
from simlab.physics.robots.flattening import flatten
from simlab.physics.robots.loading import BUILT_IN, read_spec
from simlab.physics.robots.model_files import explained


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
    path = Path(str(files("simlab.physics.robots") / f"{source}.xml") if source in BUILT_IN else source).absolute()
    spec, assets = read_spec(path, need_masses=False), Assets()
    with explained(str(source)):
        tree = read_document(path)
        urdf = tree.find("robot")
        if urdf is not None:
            spec = spec_with_visuals(urdf, path.parent) or spec
            exclude_base_contacts(spec)
        if gravity is not None:
            spec.option.gravity = gravity
            spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
        model = spec.compile()
        _name_like_the_fit(spec, model)
        fix_inertials(spec, model)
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
        mjcf = adopt_assets(mjcf_text(spec, coupling), spec, model, assets)
    return {"model.xml": document(mjcf, note), "model.urdf": document(tree, note), **assets.files}


def _name_like_the_fit(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Bodies and joints that have no name get the one that `read_robot` gives them."""
    named = mujoco.MjModel.from_xml_string(flatten(model, spec.modelname).decode())
    for parts, find in ((spec.bodies, named.body), (spec.joints, named.joint)):
        for part, name in [(part, find(part.id).name) for part in parts if not part.name]:
            part.name = name
