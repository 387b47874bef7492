"""The cable as a MuJoCo model: the reference for our kernel."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from simlab.arrays import Floats, Ints
from simlab.physics.cable.model import ANCHOR, GRAVITY, Material
from simlab.physics.mujoco_engine import MujocoModel, Signal

FORCE_AXES = 3


def cable_model(material: Material, points: int, timestep: float, stop_at_contact: bool = True) -> MujocoModel:
    """Controls and signals are those of `WarpCable`."""
    signals = {
        "tip_position": Signal("site_xpos", slice(3 * points, None)),
        "tip_velocity": Signal("sensordata"),
        "points": Signal("site_xpos", slice(3, None)),
    }
    return MujocoModel(_compile(material, points, timestep), signals, material._asdict(), _apply, stop_at_contact)


def _compile(material: Material, points: int, timestep: float) -> mujoco.MjModel:
    link = material.links(points)
    far_end = link.length * np.eye(3)[0]
    spec = mujoco.MjSpec()
    spec.option.timestep, spec.option.gravity = timestep, [0, 0, -GRAVITY]
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE  # a body is one capsule
    spec.worldbody.add_site(name="world")
    spec.worldbody.add_site(pos=ANCHOR)
    tip = f"end{points - 2}"
    for axis in np.eye(FORCE_AXES, 6):
        spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_SITE, target=tip, refsite="world", gear=axis)

    body = spec.worldbody
    for index in range(points - 1):
        body = body.add_body(name=f"link{index}", pos=far_end if index else ANCHOR, explicitinertial=True)
        body.mass, body.ipos, body.inertia = link.mass, far_end / 2, [link.along, link.across, link.across]
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=[0, 0, 0, *far_end], size=[link.radius, 0, 0])
        body.add_site(name=f"end{index}", pos=far_end)
        if index:
            name = f"joint{index}"
            body.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_BALL, stiffness=link.bending, damping=link.damping)
            # A ball joint has one stiffness. This adds what twisting has over bending.
            twist = spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINTINPARENT, target=name, gear=np.eye(6)[0])
            twist.biastype = mujoco.mjtBias.mjBIAS_AFFINE
            twist.biasprm[1] = link.bending - link.twisting
    spec.add_exclude(bodyname1="link0", bodyname2="link1")
    spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FRAMELINVEL, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=tip)
    return spec.compile()


def _apply(batch: Batch, ids: Ints, parameters: dict[str, Floats]) -> None:
    link = Material(**{name: values[:, None] for name, values in parameters.items()}).links(batch.model.ngeom + 1)
    batch.expand("body_pos")[ids, 2:, 0] = link.length
    batch.expand("site_pos")[ids, 2:, 0] = link.length
    batch.expand("body_ipos")[ids, 1:, 0] = link.length / 2
    batch.expand("geom_pos")[ids, :, 0] = link.length / 2
    batch.expand("geom_size")[ids, :, :2] = np.stack([link.radius, link.length / 2], axis=-1)
    batch.expand("geom_rbound")[ids] = link.length / 2 + link.radius
    batch.expand("body_mass")[ids, 1:] = link.mass
    batch.expand("body_inertia")[ids, 1:] = np.stack([link.along, link.across, link.across], axis=-1)
    batch.expand("jnt_stiffness")[ids] = link.bending
    batch.expand("dof_damping")[ids] = link.damping
    batch.expand("actuator_biasprm")[ids, FORCE_AXES:, 1] = link.bending - link.twisting
    batch.set_const(ids)
