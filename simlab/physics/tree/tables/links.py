"""The links, their dofs, and the passive forces on them."""

import mujoco
import numpy as np

from simlab.arrays import Floats, Ints
from simlab.physics.mujoco_enums import is_enabled
from simlab.physics.poses import NO_TURN, Poses, axes_of, composed, normalised, side_by_side
from simlab.physics.tree.kernel.model import BALL, FREE
from simlab.physics.tree.tables.packing import Columns, Tables
from simlab.physics.tree.world_models import Fields, WorldModels


class Forest:
    """Which link each joint and body is. Small trees come first, so that a solve eliminates them last."""

    def __init__(self, models: WorldModels) -> None:
        self.models = models
        self.model = m = models.model
        self.joints: Ints = np.argsort(m.tree_dofnum[m.body_treeid[m.jnt_bodyid]], kind="stable")
        """The joint of each link after the world."""
        self.joint_link: Ints = 1 + np.argsort(self.joints)
        self.dof_link: Ints = self.joint_link[m.dof_jntid]
        self.body_link = np.zeros(m.nbody, np.int64)
        for body in range(1, m.nbody):
            last = m.body_jntadr[body] + m.body_jntnum[body] - 1
            self.body_link[body] = (
                self.joint_link[last] if m.body_jntnum[body] else self.body_link[m.body_parentid[body]]
            )
        self.gravity: Floats = m.opt.gravity * is_enabled(m, "gravity")

    def bodies(self, f: Fields, chosen: Ints) -> Poses:
        """These bodies' poses, each in the frame of its link.

        It reads the mocap poses only if they matter, since a table is worked out again whenever what it read changes.
        """
        m = self.model
        fixed, mocap = np.flatnonzero(m.body_jntnum == 0)[1:], m.body_mocapid
        local = Poses(f.body_pos, f.body_quat)
        if np.any((self.body_link[chosen] == 0) & (mocap[m.body_rootid[chosen]] >= 0)):
            both = Poses(side_by_side([f.body_pos, f.mocap_pos]), side_by_side([f.body_quat, f.mocap_quat]))
            local = both.of(np.where(mocap < 0, np.arange(m.nbody), m.nbody + mocap))
        anchors, worlds = self.anchors(f), max(len(f.jnt_pos), len(local.origin), len(local.turn))
        poses = Poses(np.zeros((worlds, m.nbody, 3)), np.tile(NO_TURN, (worlds, m.nbody, 1)))
        poses.origin[:, m.body_jntnum > 0] = -anchors[:, (m.body_jntadr + m.body_jntnum - 1)[m.body_jntnum > 0]]
        for body in fixed:
            poses.origin[:, body], poses.turn[:, body] = poses.of(m.body_parentid[body]).then(local.of(body))
        return poses.of(chosen)

    def anchors(self, f: Fields) -> Floats:
        return f.jnt_pos * (self.model.jnt_type != FREE)[:, None]


def link_tables(forest: Forest) -> Tables:
    m, joints = forest.model, forest.joints
    kind, tree = m.jnt_type[joints], m.body_treeid[m.jnt_bodyid[joints]]
    links = 1 + np.arange(m.njnt)
    # The origin of the first link that can turn stays near the tree, however far slides carry that.
    turns = kind != mujoco.mjtJoint.mjJNT_SLIDE.value
    centre = {one: next(iter(links[(tree == one) & turns]), links[tree == one][-1]) for one in tree}
    columns = {
        "kind": kind,
        "parent": np.append(forest.dof_link, 0)[m.dof_parentid[m.jnt_dofadr[joints]]],
        "centre": np.array([centre[one] for one in tree]),
        "tree_end": np.array([links[tree == one][-1] + 1 for one in tree]),
        "position": m.jnt_qposadr[joints],
        "dof": m.jnt_dofadr[joints],
        "dofs": np.select([kind == FREE, kind == BALL], [6, 3], 1),
        "heavy": np.isin(links, forest.body_link),
        "zero": m.qpos0[m.jnt_qposadr[joints]],
        "axis": m.jnt_axis[joints],
    }
    return {
        "gravity": forest.gravity,
        "links": {name: np.insert(column, 0, 0, axis=0) for name, column in columns.items()},
        "dof_links": forest.dof_link,
        "link_parameters": lambda f: _placement(forest, f) | _link_masses(forest, f),
        "dof_parameters": lambda f: _dofs(m, f),
        **_springs(forest),
        **_loads(forest),
    }


def _placement(forest: Forest, f: Fields) -> dict[str, Floats]:
    m, joints, anchors = forest.model, forest.joints, forest.anchors(f)
    body = m.jnt_bodyid[joints]
    first = (m.body_jntadr[body] == joints)[:, None]
    pose = forest.bodies(f, m.body_parentid[body]).then(Poses(f.body_pos, f.body_quat).of(body))
    turn = np.where(first, pose.turn, NO_TURN)
    columns = {
        "offset": np.where(first, pose.point(anchors[:, joints]), anchors[:, joints] - anchors[:, joints - 1]),
        "turn": turn,
        "swung": composed(turn, np.insert(m.jnt_axis[joints], 0, 0, axis=1)),
    }
    return {name: np.insert(column, 0, 0, axis=1) for name, column in columns.items()}


def _square(v: Floats) -> Floats:
    """v·vᵀ, as a `Symmetric`."""
    return v[..., [0, 1, 2, 1, 2, 0]] * v[..., [0, 1, 2, 2, 0, 1]]


def _body_masses(forest: Forest, f: Fields, bodies: Ints) -> dict[str, Floats]:
    """In the frames of their links."""
    frames = forest.bodies(f, bodies).then(Poses(f.body_ipos, f.body_iquat).of(bodies))
    inertia = (_square(axes_of(frames.turn)) * f.body_inertia[:, bodies, :, None]).sum(axis=-2)
    return {"mass": f.body_mass[:, bodies, None], "centre_of_mass": frames.origin, "inertia": inertia}


def _link_masses(forest: Forest, f: Fields) -> dict[str, Floats]:
    bodies = np.flatnonzero(forest.body_link)
    links = forest.body_link[bodies]

    def total(values: Floats) -> Floats:
        totals = np.zeros((len(values), 1 + forest.model.njnt, values.shape[2]))
        for column, link in enumerate(links):
            totals[:, link] += values[:, column]
        return totals

    masses, centres, inertias = _body_masses(forest, f, bodies).values()
    mass = total(masses)
    centre = total(masses * centres) / np.where(mass > 0, mass, 1)
    spread = _square(centres - centre[:, links])
    parallel_axis = np.concatenate([spread[..., [1, 2, 0]] + spread[..., [2, 0, 1]], -spread[..., 3:]], axis=-1)
    return {"mass": mass, "centre_of_mass": centre, "inertia": total(inertias + masses * parallel_axis)}


def body_tables(forest: Forest, needed: bool) -> Tables:
    def parameters(f: Fields) -> Columns:
        masses = _body_masses(forest, f, np.arange(forest.model.nbody))
        return masses | {"applied": np.roll(f.xfrc_applied, 3, axis=-1)}

    return {"bodies": forest.body_link if needed else forest.body_link[:0], "body_parameters": parameters}


def _dofs(m: mujoco.MjModel, f: Fields) -> Columns:
    efforts = np.where(m.jnt_actfrclimited[:, None], f.jnt_actfrcrange, [-np.inf, np.inf])[:, m.dof_jntid]
    return {
        "armature": f.dof_armature,
        "damping": f.dof_damping,
        "applied": f.qfrc_applied,
        "least_effort": efforts[..., 0],
        "most_effort": efforts[..., 1],
        "friction": f.dof_frictionloss,
        "mobility": f.dof_invweight0,
    }


def _springs(forest: Forest) -> Tables:
    m = forest.model
    joints = np.flatnonzero(forest.models.may_be_nonzero("jnt_stiffness"))
    start = m.jnt_qposadr[joints, None]

    def parameters(f: Fields) -> Columns:
        """A joint's kind says which of these columns mean anything."""
        turn_start = start + 3 * (m.jnt_type[joints, None] == FREE)
        return {
            "stiffness": f.jnt_stiffness[:, joints],
            "position": f.qpos_spring.take(start + np.arange(3), axis=1, mode="clip"),
            "turn": normalised(f.qpos_spring.take(turn_start + np.arange(4), axis=1, mode="clip")),
        }

    return {"springs": forest.joint_link[joints], "spring_parameters": parameters}


def _loads(forest: Forest) -> Tables:
    models = forest.models
    loaded = models.may_be_nonzero("body_gravcomp") | models.may_be_nonzero("xfrc_applied").any(axis=1)
    bodies = np.flatnonzero(loaded & (forest.body_link > 0))

    def parameters(f: Fields) -> Columns:
        lift = -(f.body_mass * f.body_gravcomp)[..., None] * forest.gravity
        return {
            "point": forest.bodies(f, bodies).point(f.body_ipos[:, bodies]),
            "force": (lift + f.xfrc_applied[..., :3])[:, bodies],
            "torque": f.xfrc_applied[:, bodies, 3:],
        }

    return {"loads": forest.body_link[bodies], "load_parameters": parameters}
