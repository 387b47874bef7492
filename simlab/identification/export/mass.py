"""Puts the identified mass into a model that may have more joints than the fit had."""

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.identification.dynamics import ENTRIES, TENSOR, Dynamics
from simlab.physics.robots.inertias import TOKEN_MASS
from simlab.physics.rotations import to_matrix


def fix_inertials(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """State each body's inertial as it was compiled, and turn off the settings that would work on it again."""
    for body in spec.bodies[1:]:
        compiled = model.body(body.id)
        if compiled.mass[0] > 0 or body.geoms:
            body.explicitinertial, body.mass, body.inertia = True, compiled.mass[0], compiled.inertia
            body.ipos, body.iquat = compiled.ipos, compiled.iquat
            body.fullinertia[0], body.ialt.type = np.nan, mujoco.mjtOrientation.mjORIENTATION_QUAT
    for compiler in {spec.compiler, *(body.compiler for body in spec.bodies)}:
        compiler.boundmass, compiler.boundinertia, compiler.settotalmass = 0, 0, -1
        compiler.balanceinertia = compiler.fusestatic = compiler.discardvisual = False
        if compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE:
            compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO


def share_with_fingers(spec: mujoco.MjSpec, model: mujoco.MjModel, joints: list[str], dynamics: Dynamics) -> Dynamics:
    """What is left for each link once the bodies that hang from it by other joints have had their part.

    Where those are too heavy to fit inside the link's identified inertia, they are made lighter, in place.
    """
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    links = list(dict.fromkeys(spec.body(spec.joint(name).parent.name) for name in joints))
    mass, com, inertia = dynamics.mass.copy(), dynamics.com.copy(), dynamics.inertia.copy()
    for index, link in enumerate(links):
        if not (fingers := _fingers(link, links)):
            continue
        whole = _moments(mass[index], com[index], inertia[index, TENSOR])
        theirs = np.sum([_moments_in(model, data, finger.id, link.id) for finger in fingers], axis=0)
        share = 1.0
        while not (fits := np.linalg.eigvalsh(whole - share * theirs)[0] > 0) and share * theirs[3, 3] > TOKEN_MASS:
            share /= 2
        if fits:
            mass[index], com[index], inertia[index] = _inertial(whole - share * theirs)
        for finger in fingers:
            _lighten(finger, model, share)
    return dynamics._replace(mass=mass, com=com, inertia=inertia)


def _fingers(link: mujoco.MjsBody, links: list[mujoco.MjsBody]) -> list[mujoco.MjsBody]:
    """The bodies that the fit counted as part of this link, though a joint lies between."""
    parts = [(link, False)]
    for part, moves in parts:
        parts += [(body, moves or bool(body.joints)) for body in part.bodies if body not in links]
    return [part for part, moves in parts if moves]


def _lighten(body: mujoco.MjsBody, model: mujoco.MjModel, share: float) -> None:
    """Armature makes up for the lost inertia, so that drives stay stable. The arm does not feel it."""
    body.mass, body.inertia, body.gravcomp = share * body.mass, share * body.inertia, 0
    if body.mass > 0:
        body.inertia = body.inertia + max(0, 10 * mujoco.mjMINVAL - body.inertia.min())
    for joint in body.joints:
        dof = model.jnt_dofadr[joint.id]
        joint.armature += (1 - share) * max(model.dof_M0[dof] - model.dof_armature[dof], 0)


def _moments_in(model: mujoco.MjModel, data: mujoco.MjData, body: int, link: int) -> Floats:
    to_link = to_matrix(data.xquat[link]).T
    axes, com = to_link @ data.ximat[body].reshape(3, 3), to_link @ (data.xipos[body] - data.xpos[link])
    return _moments(model.body_mass[body], com, axes * model.body_inertia[body] @ axes.T)


def _moments(mass: float, com: Floats, tensor: Floats) -> Floats:
    """The pseudo-inertia, (4, 4). Those of bodies add up, and that of a real body is positive definite."""
    point = np.append(com, 1)
    return mass * np.outer(point, point) + np.pad(np.trace(tensor) / 2 * np.eye(3) - tensor, (0, 1))


def _inertial(moments: Floats) -> tuple[float, Floats, Floats]:
    mass, com = moments[3, 3], moments[3, :3] / moments[3, 3]
    spread = moments[:3, :3] - mass * np.outer(com, com)
    return mass, com, (np.trace(spread) * np.eye(3) - spread)[ENTRIES]
