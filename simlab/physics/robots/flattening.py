"""Writes a compiled model as an MJCF that stands alone. MuJoCo's own writer keeps files, and rounds numbers."""

from itertools import count
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import mujoco
import numpy as np

from simlab.errors import BadInput
from simlab.physics.mujoco_enums import is_enabled, keyword
from simlab.physics.robots.actuators import actuation
from simlab.physics.robots.primitives import model_primitives
from simlab.physics.robots.whitelist import MAX_BODIES

FLAGS = ("constraint", "equality", "frictionloss", "limit", "spring", "damper", "gravity")
_SOLVER = {"solref": [0.02, 1], "solimp": [0.9, 0.95, 0.001, 0.5, 2]}
DEFAULTS: dict[str, Any] = {
    "quat": [1, 0, 0, 0],
    **{name + use: value for name, value in _SOLVER.items() for use in ("", "limit", "friction")},
    **dict.fromkeys(("gravcomp", "ref", "springref", "margin", "stiffness", "springyield", "damping", "armature"), 0),
    **dict.fromkeys(("frictionloss", "wind", "density", "viscosity"), 0),
}
"""MuJoCo's defaults, which need not be written."""


def flatten(model: mujoco.MjModel, name: str) -> bytes:
    return tree_bytes(flat_tree(model, name))


def tree_bytes(root: Element) -> bytes:
    indent(root, " ")
    return tostring(root, encoding="unicode").encode() + b"\n"


def flat_tree(model: mujoco.MjModel, name: str) -> Element:
    """Its bodies and joints are all named, and come in the model's order."""
    if model.nbody - 1 > MAX_BODIES:
        raise BadInput(f"it has more bodies than the limit of {MAX_BODIES:,}")
    if model.nflex:
        raise BadInput("it has a flex, and simlab's robots are rigid; remove it")
    root, option = Element("mujoco", model=name), model.opt
    _add(root, "compiler", angle="radian", inertiafromgeom="false")
    air = {"wind": option.wind, "density": option.density, "viscosity": option.viscosity}
    off = [flag for flag in FLAGS if not is_enabled(model, flag)]
    options = _add(root, "option", gravity=option.gravity, **air)
    if off:
        _add(options, "flag", **dict.fromkeys(off, "disable"))
    _add(_add(root, "default"), "geom", contype="0", conaffinity="0")
    writer = _Writer(model)
    writer.bodies(_add(root, "worldbody"))
    writer.tendons(_add(root, "tendon"))
    writer.equalities(_add(root, "equality"))
    return root


class _Writer:
    def __init__(self, model: mujoco.MjModel) -> None:
        self.model, self.actuation = model, actuation(model)
        counts = {"body": model.nbody, "joint": model.njnt, "site": model.nsite, "tendon": model.ntendon}
        self.names = {kind: all_names(model, kind, number) for kind, number in counts.items()}

    def bodies(self, world: Element) -> None:
        model, elements, primitives = self.model, [world], model_primitives(self.model)
        for index in range(1, model.nbody):
            body = model.body(index)
            frame = {"pos": body.pos, "quat": body.quat, "gravcomp": model.body_gravcomp[index]}
            elements.append(_add(elements[body.parentid[0]], "body", name=self.names["body"][index], **frame))
            if body.mass[0] > 0:
                _add(elements[-1], "inertial", pos=body.ipos, quat=body.iquat, mass=body.mass, diaginertia=body.inertia)
            for joint in range(body.jntadr[0], body.jntadr[0] + body.jntnum[0]):
                self._joint(elements[-1], joint)
            for primitive in primitives[index]:
                _add(elements[-1], "geom", **primitive)
        for index, name in enumerate(self.names["site"]):
            site = model.site(index)
            _add(elements[site.bodyid[0]], "site", name=name, pos=site.pos, quat=site.quat)

    def _joint(self, body: Element, index: int) -> None:
        model, kind = self.model, keyword(mujoco.mjtJoint, self.model.jnt_type[index])
        dof, place, limits = model.jnt_dofadr[index], model.jnt_qposadr[index], self.actuation.limits[index]
        is_scalar = kind in ("hinge", "slide")
        _add(
            body,
            "joint",
            name=self.names["joint"][index],
            type=kind,
            pos=model.jnt_pos[index],
            axis=model.jnt_axis[index],
            range=model.jnt_range[index] if model.jnt_limited[index] else None,
            actuatorfrcrange=limits if is_scalar and np.isfinite(limits).all() else None,
            actuatorgravcomp="true" if model.jnt_actgravcomp[index] else None,
            ref=model.qpos0[place] if is_scalar else None,
            springref=model.qpos_spring[place] if is_scalar else None,
            stiffness=np.r_[model.jnt_stiffness[index], model.jnt_stiffnesspoly[index]],
            springyield=model.jnt_springyield[index],
            damping=np.r_[model.dof_damping[dof], model.dof_dampingpoly[dof]] + self.actuation.damping[index],
            armature=model.dof_armature[dof] + self.actuation.armature[index],
            frictionloss=model.dof_frictionloss[dof],
            margin=model.jnt_margin[index],
            solreflimit=model.jnt_solref[index],
            solimplimit=model.jnt_solimp[index],
            solreffriction=model.dof_solref[dof],
            solimpfriction=model.dof_solimp[dof],
        )

    def tendons(self, section: Element) -> None:
        model = self.model
        ties = model.eq_type == mujoco.mjtEq.mjEQ_TENDON
        for index, name in enumerate(self.names["tendon"]):
            terms, row = model.tendon_adr[index] + np.arange(model.tendon_num[index]), model.njnt + index
            forces = {
                "range": model.tendon_range[index] if model.tendon_limited[index] else None,
                "stiffness": np.r_[model.tendon_stiffness[index], model.tendon_stiffnesspoly[index]],
                "damping": np.r_[model.tendon_damping[index], model.tendon_dampingpoly[index]]
                + self.actuation.damping[row],
                "armature": model.tendon_armature[index] + self.actuation.armature[row],
                "frictionloss": model.tendon_frictionloss[index],
            }
            if model.wrap_type[terms[0]] != mujoco.mjtWrap.mjWRAP_JOINT:
                if any(map(np.any, forces.values())) or index in (*model.eq_obj1id[ties], *model.eq_obj2id[ties]):
                    raise BadInput(f"the spatial tendon {name!r} acts on the joints; replace it with a fixed tendon")
                continue
            tendon = _add(
                section,
                "fixed",
                name=name,
                **forces,
                springlength=model.tendon_lengthspring[index],
                springyield=model.tendon_springyield[index],
                margin=model.tendon_margin[index],
                solreflimit=model.tendon_solref_lim[index],
                solimplimit=model.tendon_solimp_lim[index],
                solreffriction=model.tendon_solref_fri[index],
                solimpfriction=model.tendon_solimp_fri[index],
            )
            for term in terms:
                _add(tendon, "joint", joint=self.names["joint"][model.wrap_objid[term]], coef=model.wrap_prm[term])

    def equalities(self, section: Element) -> None:
        for index in range(self.model.neq):
            equality = self.model.equality(index)
            kind, numbers = keyword(mujoco.mjtEq, equality.type[0]), equality.data
            if kind in ("joint", "tendon"):
                between, values = kind, {"polycoef": numbers[:5]}
            else:
                between = keyword(mujoco.mjtObj, self.model.eq_objtype[index])
                values = {"anchor": numbers[:3]} if between == "body" else {}
                if kind == "weld":
                    values |= {"relpose": numbers[3:10] if between == "body" else None, "torquescale": numbers[10]}
            ends = {f"{between}1": equality.obj1id[0], f"{between}2": equality.obj2id[0]}
            values |= {end: self.names[between][which] for end, which in ends.items() if which >= 0}
            values |= {"solref": equality.solref, "solimp": equality.solimp}
            _add(section, kind, name=equality.name or None, active=None if equality.active0[0] else "false", **values)


def all_names(model: mujoco.MjModel, kind: str, number: int) -> list[str]:
    """The model's own names. The third joint, if it has none, becomes `joint3`, or `joint3_2` if that is taken."""
    names = [getattr(model, kind)(index).name for index in range(number)]
    taken = set(names)

    def invent(stem: str) -> str:
        return next(name for n in count(1) if (name := stem + f"_{n}" * (n > 1)) not in taken)

    return [name or invent(f"{kind}{index + 1}") for index, name in enumerate(names)]


def _add(parent: Element, tag: str, /, **attributes: Any) -> Element:
    element = SubElement(parent, tag)
    for name, value in attributes.items():
        if isinstance(value, str):
            element.set(name, value)
        elif value is not None and not (name in DEFAULTS and np.all(np.equal(value, DEFAULTS[name]))):
            element.set(name, " ".join(repr(float(number) + 0.0).removesuffix(".0") for number in np.ravel(value)))
    return element
