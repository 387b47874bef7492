"""The one table of what the `warp` engine runs. Whatever a model has that is not allowed here, it refuses."""

import re
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from simlab.physics.engine import lagging_forces
from simlab.physics.mujoco_engine import MujocoModel
from simlab.physics.mujoco_enums import keyword
from simlab.physics.tree.limits import MAX_JOINTS, MAX_PAIRS, MOST_LOOSE_BODIES
from simlab.physics.tree.pairs import Pairs, find_pairs
from simlab.physics.tree.world_models import DERIVED, INPUTS, WorldModels

PER_WORLD = (
    *("body_mass", "body_inertia", "body_ipos", "body_iquat", "body_pos", "body_quat", "body_gravcomp"),
    *("jnt_pos", "jnt_stiffness", "jnt_range", "jnt_actfrcrange", "qpos_spring"),
    *("dof_armature", "dof_damping", "dof_frictionloss"),
    *("geom_size", "geom_pos", "geom_quat", "geom_friction", "site_pos", "site_quat"),
    *("actuator_gainprm", "actuator_biasprm", "actuator_forcerange", "actuator_gear"),
    *DERIVED,
    *INPUTS,
)
"""The fields that each world may have its own values of."""

CHOICES: dict[str, tuple[str, Any, str]] = {
    "opt.integrator": ("the {} integrator", mujoco.mjtIntegrator, "euler implicitfast rk4"),
    "opt.cone": ("{} friction cones", mujoco.mjtCone, "pyramidal"),
    "opt.fricmix": ("friction mixed by the rule {}", mujoco.mjtFricMix, "max"),
    "opt.solmix": ("softness mixed by the rule {}", mujoco.mjtSolMix, "average"),
    "opt.enableflags": ("the {} flag", mujoco.mjtEnableBit, "energy fwdinv invdiscrete"),
    "opt.disableflags": (
        "the {} flag disabled",
        mujoco.mjtDisableBit,
        "constraint equality frictionloss limit contact gravity clampctrl filterparent refsafe eulerdamp "
        "warmstart midphase autoreset nativeccd island multiccd",
    ),
    "jnt_type": ("a {} joint", mujoco.mjtJoint, "hinge slide ball free"),
    "eq_type": ("a {} equality", mujoco.mjtEq, "joint connect weld"),
    "actuator_trntype": ("an actuator with a {} transmission", mujoco.mjtTrn, "joint jointinparent site so3"),
    "actuator_dyntype": ("an actuator with {} dynamics", mujoco.mjtDyn, "none"),
    "actuator_gaintype": ("an actuator with a {} gain", mujoco.mjtGain, "fixed so3"),
    "actuator_biastype": ("an actuator with a {} bias", mujoco.mjtBias, "none affine so3"),
    "sensor_type": (
        "a {} sensor",
        mujoco.mjtSensor,
        "clock jointpos jointvel ballquat ballangvel subtreecom subtreelinvel actuatorfrc "
        "velocimeter gyro accelerometer force torque touch contact "
        "framepos framequat framexaxis frameyaxis framezaxis framelinvel frameangvel framelinacc frameangacc",
    ),
}
"""For a field that holds a choice: how to name it, its kind, and the choices that are allowed."""

TOUCHING = {"plane": "sphere capsule box", "sphere": "sphere capsule box", "capsule": "capsule box"}
"""The shapes that each shape may touch."""

SIGNAL_FIELDS = ("time", "qpos", "qvel", "sensordata", "xpos", "xquat", "xipos", "site_xpos", "geom_xpos", "cfrc_ext")

FOLLOWED = r"""
    opt\.(timestep|gravity|impratio) | qpos0
    | body_(parentid|weldid|mocapid|jntnum|jntadr|dofnum|dofadr|treeid)
    | jnt_(qposadr|dofadr|bodyid|limited|actfrclimited|solref|solimp|axis|margin) | dof_(bodyid|jntid|solref|solimp)
    | geom_(type|contype|conaffinity|condim|bodyid|priority|solref|solimp|margin|gap)
    | site_(bodyid|type|size)
    | pair_(dim|geom1|geom2|solref|solimp|margin|gap|friction) | exclude_signature
    | eq_(obj1id|obj2id|objtype|active0|solref|solimp)
    | actuator_(ctrladr|ctrlnum|ctrlspec|outadr|trnid|history|historyadr|delay|forcelimited|ctrllimited|ctrlrange)
    | sensor_(objtype|objid|reftype|refid|intprm|dim|adr)
"""
"""The fields that the engine follows, the same for all worlds."""

INERT = r"""
    (cam|light|mat|tex|skin|mesh|hfield|key|numeric|text|tuple|name|names)_.* | .*_(user|group|rgba|matid|dataid)
    | geom_castshadow | sensor_(noise|datatype|needstage)
    # These say how MuJoCo approaches the optimum that this engine finds.
    | opt\.(solver|jacobian|iterations|tolerance|ls_iterations|ls_tolerance)
    # These belong to features that are refused by another field.
    | opt\.(o_.*|ccd_.*|sdf_.*|noslip_tolerance|sleep_tolerance|magnetic|wind) | pair_solreffriction
    | .*_(plugin|plasticadr) | jnt_actuatorid | sensor_historyadr
    | actuator_(actadr|dynprm|actrange|actlimited|actearly|cranklength|lengthrange)
    # MuJoCo derives these from other fields, for its own algorithms.
    | (bvh|oct|tree|B|M|D)_.* | map[MD]2[MD] | .*_sameframe | geom_aabb | pair_signature
    | body_(rootid|geomnum|geomadr|simple|subtreemass|margin|contype|conaffinity|bvhadr|bvhnum)
    | dof_(parentid|treeid|Madr|simplenum|M0|length) | actuator_(outnum|acc0|length0)
"""
"""The fields that cannot change a supported model's motion or signals. Every other field must be zero."""

_KNOWN = re.compile(f"{FOLLOWED} | {INERT}", re.VERBOSE)
_COUNTED = {"ntendon": "a tendon", "nflex": "a flex", "nplugin": "a plugin"}
_PLAIN_NAMES = {
    "opt.density": "a fluid medium",
    "opt.viscosity": "a fluid medium",
    "opt.noslip_iterations": "the noslip solver",
    "jnt_actgravcomp": "gravity compensation by actuators",
    "jnt_stiffnesspoly": "a nonlinear spring",
    "dof_dampingpoly": "a nonlinear damper",
}


def unsupported_feature(description: MujocoModel, models: WorldModels) -> str | None:
    """The first thing in a model that the engine does not do, as a noun phrase."""
    return next(_unsupported(description, models), None)


def may_pile_up(m: mujoco.MjModel) -> bool:
    """Whether more than `MOST_LOOSE_BODIES` free bodies may touch another. All that a free joint carries is one."""
    free = m.body_treeid[m.jnt_bodyid[m.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value]]
    if len(free) <= MOST_LOOSE_BODIES:
        return False
    trees = m.body_treeid[m.geom_bodyid[find_pairs(m).geoms]]
    return len(np.unique(trees[np.isin(trees, free).all(axis=1) & (trees[:, 0] != trees[:, 1])])) > MOST_LOOSE_BODIES


def senses_forces(description: MujocoModel) -> bool:
    """If so, the signals depend on the last controls, which are then part of the state."""
    fields, stages = {one.field for one in description.signals.values()}, description.model.sensor_needstage
    return "cfrc_ext" in fields or ("sensordata" in fields and mujoco.mjtStage.mjSTAGE_ACC in stages)


def _unsupported(description: MujocoModel, models: WorldModels) -> Iterator[str]:
    m = models.model
    yield from (feature for count, feature in _COUNTED.items() if getattr(m, count))
    yield from _fields(m)
    yield from (f"each world's own {field}" for field in models.own if field not in PER_WORLD)
    yield from (f"a signal from {one.field}" for one in description.signals.values() if one.field not in SIGNAL_FIELDS)
    if senses_forces(description) and (lagging_forces.get() or description.stop_at_contact):
        yield "force sensors that lag a step, or that stop at a contact"
    if m.njnt > MAX_JOINTS:
        yield f"more than {MAX_JOINTS} joints"
    # There, MuJoCo's rate of change of a Jacobian is not the true one.
    after_ball = (m.jnt_type[:-1] == mujoco.mjtJoint.mjJNT_BALL.value) & (m.jnt_bodyid[:-1] == m.jnt_bodyid[1:])
    if after_ball.any() and (m.eq_type != mujoco.mjtEq.mjEQ_JOINT.value).any():
        yield "a connect or weld, where a slide follows a ball joint in one body"
    yield from _actuators(models)
    yield from _sensors(m)
    pairs = find_pairs(m)
    counted = description.stop_at_contact or mujoco.mjtSensor.mjSENS_CONTACT in m.sensor_type
    yield from _contacts(m, pairs, counted)
    powers = np.concatenate([m.jnt_solimp[m.jnt_limited.astype(bool)], m.eq_solimp, pairs.solimp])[:, 4]
    if not np.isin(np.maximum(powers, 1), range(1, 17)).all():
        yield "a solimp whose power is not a whole number up to 16"


def _fields(m: mujoco.MjModel) -> Iterator[str]:
    arrays = {name: value for name in dir(m) if name[0] != "_" and isinstance(value := getattr(m, name), np.ndarray)}
    options = {f"opt.{name}": getattr(m.opt, name) for name in dir(m.opt) if name[0] != "_"}
    values = arrays | {name: value for name, value in options.items() if not callable(value)}
    for field, (phrase, kind, allowed) in CHOICES.items():
        value = values.pop(field)
        chosen = [1 << bit for bit in range(32) if value >> bit & 1] if field.endswith("flags") else np.unique(value)
        yield from (phrase.format(name) for one in chosen if (name := keyword(kind, one)) not in allowed.split())
    for field, value in values.items():
        if field not in PER_WORLD and not _KNOWN.fullmatch(field) and np.any(value):
            yield f"{_PLAIN_NAMES.get(field, 'a value other than zero')} ({field})"


def _actuators(models: WorldModels) -> Iterator[str]:
    m = models.model
    for a in range(m.nactuator):
        transmission, (target, reference) = keyword(mujoco.mjtTrn, m.actuator_trntype[a]), m.actuator_trnid[a]
        samples, interpolation = m.actuator_history[a]
        if transmission != "so3" and m.actuator_ctrlnum[a] != 1:
            yield "an actuator with no control, or with several"
        if transmission == "so3" and reference >= 0:
            yield "an orientation servo on a site"
            continue
        if samples and (transmission == "so3" or interpolation > 1):
            yield "a delay on an orientation servo, or with cubic interpolation"
        if transmission == "site" and reference >= 0 and m.body_treeid[m.site_bodyid[reference]] >= 0:
            yield "an actuator whose refsite moves"
        body = m.body_weldid[m.site_bodyid[target]] if transmission == "site" else m.jnt_bodyid[target]
        if transmission == "site" and m.jnt_actfrclimited[m.body_treeid[m.jnt_bodyid] == m.body_treeid[body]].any():
            yield "an actuator on a site, in a tree whose joints have an actuatorfrcrange"
        is_free = mujoco.mjtJoint.mjJNT_FREE in m.jnt_type[m.jnt_bodyid == body]
        if m.body_simple[body] and m.body_dofnum[body] > 1 and not is_free and _damps_across_dofs(models, a):
            yield 'implicit damping across the dofs of a simple body, which MuJoCo cuts short (set simple="false")'


def _damps_across_dofs(models: WorldModels, a: int) -> bool:
    m = models.model
    implicit = m.opt.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    transmission = keyword(mujoco.mjtTrn, m.actuator_trntype[a])
    if not (implicit and models.may_be_nonzero("actuator_biasprm")[a, 2]) or transmission == "so3":
        return False
    if transmission == "site":
        return True
    axes = models.may_be_nonzero("actuator_gear")[m.actuator_outadr[a], :3].sum()
    on_ball = m.jnt_type[m.actuator_trnid[a, 0]] == mujoco.mjtJoint.mjJNT_BALL
    return on_ball and (transmission == "jointinparent" or axes > 1)


def _sensors(m: mujoco.MjModel) -> Iterator[str]:
    for s in range(m.nsensor):
        kind, target = keyword(mujoco.mjtSensor, m.sensor_type[s]), m.sensor_objid[s]
        objects = {keyword(mujoco.mjtObj, one) for one in (m.sensor_objtype[s], m.sensor_reftype[s])}
        if "camera" in objects:
            yield "a sensor on a camera"
        if kind == "touch" and m.site_type[target] == mujoco.mjtGeom.mjGEOM_MESH:
            yield "a touch sensor on a mesh"
        if kind in ("force", "torque") and m.site_bodyid[target] == 0:
            yield f"a {kind} sensor on the world"
        if kind.startswith("subtree") and m.body_subtreemass[target] == 0:
            yield "a sensor on a subtree with no mass"
        if kind == "contact":
            data, reduction, _ = m.sensor_intprm[s]
            if "site" in objects or data >> int(mujoco.mjtConDataField.mjCONDATA_LINVEL):
                yield "a contact sensor with a site, linvel or angvel"
            if reduction == 0 and data != 1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND):
                yield 'a contact sensor with more than "found" and no `reduce`, whose order is left to MuJoCo'


def _contacts(m: mujoco.MjModel, pairs: Pairs, counted: bool) -> Iterator[str]:
    if len(pairs.geoms) > MAX_PAIRS:
        yield f"more than {MAX_PAIRS:,} pairs of geoms that may touch"
    for kinds in np.unique(m.geom_type[pairs.geoms], axis=0):
        first, second = (keyword(mujoco.mjtGeom, kind) for kind in kinds)
        if second not in TOUCHING.get(first, "").split():
            yield f"{first}-{second} contact"
    if (m.body_treeid[m.geom_bodyid[pairs.geoms]] < 0).all(axis=1).any():
        yield "a contact pair of geoms that cannot move"
    if counted and pairs.gap.any():
        yield "a gap on contacts that are counted"
