"""The user's model with its calibrated servos, as MJCF for plain MuJoCo."""

from collections.abc import Sequence
from itertools import count

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.calibration.servos.problem import ServoCalibration
from simlab.calibration.servos.rig import STICKING
from simlab.calibration.servos.unknowns import FIELDS, MASS_SHIFT, add_payload
from simlab.files import PathLike
from simlab.identification.export import exportable_spec
from simlab.identification.export.assets import AssetFiles
from simlab.identification.export.mjcf import to_mjcf
from simlab.identification.export.xml_tree import document
from simlab.physics.robots.actuators import actuators_of
from simlab.physics.robots.drives import delay_commands
from simlab.physics.robots.loading import CALIBRATED
from simlab.physics.robots.model_files import explained

POSES_CHECKED = 60


def export_servos(source: PathLike, problem: ServoCalibration, candidate: Floats, note: str) -> dict[str, bytes]:
    """model.xml and the files that it uses. Its last controls are the commands, in the order of the driven joints."""
    values, joints, assets = problem.parameters.layout.split(candidate), problem.robot.joints, AssetFiles()
    with explained(str(source)):
        spec, model = exportable_spec(source)
        _exclude_false_contacts(spec, model, problem)
        spec.option.timestep, spec.option.integrator = problem.timestep, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        replaced = actuators_of(model, [model.joint(name).id for name in problem.robot.whole.joints])
        for actuator in [spec.actuators[index] for index in replaced]:
            spec.delete(actuator)
        _enable_servos(spec, model, replaced, joints)
        for index, name in enumerate(joints):
            own = {key: value[index] if value.shape[:1] == (len(joints),) else value for key, value in values.items()}
            _add_servo(spec, spec.joint(name), own, problem.rig.sticking)
            spec.joint(name).parent.ipos = model.body_ipos[model.joint(name).bodyid[0]] + own[MASS_SHIFT]
        if problem.rig.adds_payload:
            add_payload(spec, model, joints[-1])
        for parameter, field, element in problem.rig.extras:
            part = spec.body(element) if field.startswith("body") else spec.joint(element)
            if field == "jnt_stiffness":
                part.stiffness[0] = values[parameter.name]
            else:
                setattr(part, FIELDS[field], values[parameter.name].tolist())
        if spec.text(CALIBRATED) is None:
            spec.add_text(name=CALIBRATED, data="by simlab calibrate")
        tree = to_mjcf(spec, model, assets)
    return {"model.xml": document(tree, note), **assets.files}


def _enable_servos(spec: mujoco.MjSpec, model: mujoco.MjModel, replaced: Sequence[int], joints: Sequence[str]) -> None:
    """The new servos must act, and hold each keyframe's pose."""
    spec.option.disableflags &= ~mujoco.mjtDisableBit.mjDSBL_ACTUATION.value
    places = [model.joint(name).qposadr[0] for name in joints]
    for key, qpos, ctrl in zip(spec.keys, model.key_qpos, model.key_ctrl, strict=False):
        key.ctrl, key.act = [*np.delete(ctrl, replaced), *qpos[places]], []


def _add_servo(spec: mujoco.MjSpec, joint: mujoco.MjsJoint, own: dict[str, Floats], sticking: bool) -> None:
    kp, passive, limit = own["stiffness"], own["passive_damping"], own["torque_limit"]
    joint.damping[0], joint.frictionloss, joint.armature = passive, float(own["friction"]), float(own["armature"])
    joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
    if sticking:
        joint.solimp_friction[:2] = STICKING
    taken = spec.actuator(joint.name) is not None
    servo = spec.add_actuator(name=joint.name + " servo" * taken, trntype=mujoco.mjtTrn.mjTRN_JOINT, target=joint.name)
    servo.set_to_position(kp=float(kp), kv=float(own["damping"] - passive))
    servo.biasprm[0] = kp * own["offset"]
    # The model's defaults apply to a new actuator too.
    servo.gear, servo.dyntype = np.eye(6)[0], mujoco.mjtDyn.mjDYN_NONE
    servo.group = next(group for group in count() if not spec.option.disableactuator >> group & 1)
    servo.ctrllimited, servo.armature, servo.damping[:] = mujoco.mjtLimited.mjLIMITED_FALSE, 0, 0
    servo.forcelimited, servo.forcerange = mujoco.mjtLimited.mjLIMITED_TRUE, [-limit, limit]
    delay_commands(servo, float(own["delay"]), spec.option.timestep)


def _exclude_false_contacts(spec: mujoco.MjSpec, model: mujoco.MjModel, problem: ServoCalibration) -> None:
    """Two links whose shapes overlap in a pose that the real robot took would push the model off its course."""
    robot, data, pairs = problem.robot, mujoco.MjData(model), set()
    places = [model.joint(name).qposadr[0] for name in robot.whole.joints]
    root = model.body_rootid[model.joint(robot.joints[0]).bodyid[0]]
    measured = np.vstack([clip.measured for clip in problem.training])
    for positions in measured[:: 1 + len(measured) // POSES_CHECKED]:
        data.qpos[places] = robot.pose(positions)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        pairs |= {tuple(sorted(bodies)) for bodies in model.geom_bodyid[data.contact.geom].tolist()}
    for first, second in sorted(pairs):
        if model.body_rootid[first] == model.body_rootid[second] == root:
            spec.add_exclude(bodyname1=model.body(first).name, bodyname2=model.body(second).name)
