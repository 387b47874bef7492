"""Reads a model's file as revision 1 of the tasks does. Their snapshots name a model by the hash of these bytes."""

import mujoco
import numpy as np

from simlab.files import PathLike
from simlab.physics.robots import inertias
from simlab.physics.robots.flattening import flatten
from simlab.physics.robots.model_files import drop_missing_files, explained, parse_model_file
from simlab.physics.robots.whitelist import parse_robot


def read_robot_at_first_revision(path: PathLike) -> bytes:
    """Shapes give mass to a URDF's links, a mimic is two equalities, and every actuator counts at its full force."""
    spec, tree = parse_model_file(path)
    with explained(str(path)):
        if tree.tag == "robot":
            spec.compiler.fusestatic = False
            for mimic in spec.equalities:
                spec.add_equality(type=mimic.type, name1=mimic.name1, name2=mimic.name2, data=mimic.data)
        drop_missing_files(spec, need_masses=True)
        for body in spec.bodies:
            _mend_inertia(body)
        model = spec.compile()
        model.opt.disableactuator, model.tendon_actfrclimited = 0, False
        xml = flatten(model, spec.modelname)
        parse_robot(xml)
    return xml


def _mend_inertia(body: mujoco.MjsBody) -> None:
    if inertias.is_empty(body) and any(map(inertias.has_mass, body.find_all("body"))):
        body.explicitinertial, body.mass, body.ipos = True, inertias.TOKEN_MASS, np.nan_to_num(body.ipos)
    if body.mass > 0 and body.explicitinertial and (body.joints or inertias.is_articulated(body)):
        entries = body.inertia if np.isnan(body.fullinertia[0]) else body.fullinertia
        if abs(np.linalg.eigvalsh(inertias.tensor_of(body)).min()) < 10 * mujoco.mjMINVAL:
            entries[:3] += max(body.mass * inertias.POINT_GYRATION**2, 1e-12)
