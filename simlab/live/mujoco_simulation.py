"""A MuJoCo program's model and data, as a `Simulation`."""

import copy
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import mujoco
import numpy as np

from simlab.errors import BadInput
from simlab.live.edits import NOT_NEGATIVE, SIGNED, Draft, FieldRule, check_ordered
from simlab.live.simulation import Array, ContactTable, Diverged, Owners, check_snapshot_size

STATE = mujoco.mjtState.mjSTATE_INTEGRATION
WARNINGS = mujoco.mjtWarning
DIVERGENCE = slice(int(WARNINGS.mjWARN_BADQPOS), int(WARNINGS.mjWARN_BADCTRL) + 1)
DIVERGED_FIELDS = ("qpos", "qvel", "qacc", "ctrl")
ASSETS = ("mesh_", "tex_", "skin_", "bvh_", "oct_")
"""Most of a model's bytes, and none of its parameters. A rollback leaves them out."""

NOT_DERIVED = ("time", "qpos", "qvel", "act")
CONTROLS = ("ctrl", "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat")
RANGES = {"jnt_range": "jnt_limited", "actuator_forcerange": "actuator_forcelimited"}
PARAMETERS = dict.fromkeys(
    ("body_mass", "dof_damping", "dof_armature", "dof_frictionloss", "geom_friction", "geom_solimp"), NOT_NEGATIVE
) | dict.fromkeys(("geom_solref", "actuator_gainprm", "actuator_biasprm", *RANGES, "opt.gravity"), SIGNED)

BODY_ROWS = ("body_", "subtree_", "xpos", "xquat", "xmat", "xipos", "ximat", "xfrc_", "cvel", "cacc", "cfrc_", "cinert")
JOINT_ROWS = ("jnt_", "xanchor", "xaxis")
DOF_ROWS = ("dof_", "qvel", "qacc", "qfrc_", "cdof")


class MujocoSimulation:
    solver = None

    def __init__(self, model: mujoco.MjModel, data: Any, dt: float | None = None) -> None:
        if not isinstance(data, mujoco.MjData) or data.model.nbuffer != model.nbuffer:
            raise BadInput("the second argument must be the mujoco.MjData of this model")
        self.model, self.data, self._dt = model, data, dt
        self._watched = None, np.zeros(0)
        self._listed: tuple[Any, list[Array]] = None, []

    @property
    def state(self) -> mujoco.MjData:
        return self.data

    @property
    def time(self) -> float:
        return self.data.time

    @property
    def dt(self) -> float:
        return self._dt or self.model.opt.timestep

    def names(self) -> dict[str, Any]:
        return {"model": self.model, "data": self.data, "mujoco": mujoco, "np": np}

    def about(self) -> dict[str, Any]:
        model = self.model
        counts = {"worlds": 1, "bodies": model.nbody, "shapes": model.ngeom, "joints": model.njnt, "dofs": model.nv}
        solver = mujoco.mjtSolver(model.opt.solver).name
        return {"engine": "mujoco", "solver": solver, "counts": counts | {"actuators": model.nu}}

    def step(self, dt: float, own: Callable[[float], object] | None) -> None:
        """On NaN, MuJoCo resets the data and counts a warning. The reset clears the counts, so they start from 0."""
        if self._watched[0] is not self.data:
            self._watched = self.data, self.data.warning.number[DIVERGENCE]
        warnings = self._watched[1]
        warnings.fill(0)
        if own:
            own(dt)
        elif dt == (usual := self.model.opt.timestep):
            mujoco.mj_step(self.model, self.data)
        else:
            self.model.opt.timestep = dt
            try:
                mujoco.mj_step(self.model, self.data)
            finally:
                self.model.opt.timestep = usual
        if any(warnings.tolist()):
            raise Diverged(f"MuJoCo found NaN or a huge value in {DIVERGED_FIELDS[warnings.argmax()]}")

    def check(self) -> None:
        """MuJoCo itself looks only at the start of the next step."""
        if not self._is_finite():
            raise Diverged("qpos or qvel holds NaN or infinity")

    def save_state(self) -> Callable[[], None]:
        saved = np.empty(mujoco.mj_stateSize(self.model, STATE))
        check_snapshot_size("the state", saved.nbytes)
        mujoco.mj_getState(self.model, self.data, saved, STATE)

        def load() -> None:
            mujoco.mj_setState(self.model, self.data, saved, STATE)
            mujoco.mj_forward(self.model, self.data)

        return load

    def save_parameters(self) -> Callable[[], None]:
        model = self.model
        if self._listed[0] is not model:
            found = (getattr(model, name) for name in _numeric(model) if not name.startswith(ASSETS))
            self._listed = model, [one for one in found if np.ndim(one) and one.size and one.flags.writeable]
        arrays = self._listed[1]
        check_snapshot_size("the model", sum(array.nbytes for array in arrays))
        copies = [array.copy() for array in arrays]
        put_back_options = _save_members(model.opt, _numeric(model.opt))
        put_back_statistics = _save_members(model.stat, _numeric(model.stat))

        def load() -> None:
            for array, saved in zip(arrays, copies, strict=True):
                array[...] = saved
            put_back_options()
            put_back_statistics()

        return load

    def fields(self, root: str) -> list[str]:
        if root == "control":
            return list(CONTROLS)
        options = [f"opt.{name}" for name in _numeric(self.model.opt)] if root == "model" else []
        return _numeric(self._root(root)) + options

    def read(self, root: str, field: str) -> Array:
        """A step leaves derived fields such as `xpos` one step behind, so they are worked out anew, in a copy."""
        if root == "state" and field not in NOT_DERIVED and self._is_finite():
            present = copy.copy(self.data)
            mujoco.mj_forward(self.model, present)
            return np.array(getattr(present, field))
        return np.asarray(attrgetter(field)(self._root(root)))

    def owners(self, root: str, field: str) -> Owners:
        model, joints = self.model, None
        owners = {"world": np.zeros(len(np.atleast_1d(self.read(root, field))), np.int64)}
        if root in ("solver", "collision"):
            return owners
        if field.startswith(BODY_ROWS):
            owners["body"] = np.arange(model.nbody)
        elif field.startswith("geom_"):
            owners |= {"shape": np.arange(model.ngeom), "body": model.geom_bodyid}
        elif field.startswith(JOINT_ROWS):
            joints = np.arange(model.njnt)
        elif field.startswith(DOF_ROWS):
            joints = model.dof_jntid
        elif field.startswith("qpos"):
            joints = np.repeat(np.arange(model.njnt), np.diff(model.jnt_qposadr, append=model.nq))
        elif field.startswith(("actuator_", "ctrl")):
            on_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
            owners["joint"] = np.where(on_joint, model.actuator_trnid[:, 0], -1)
        if joints is not None:
            owners |= {"joint": joints, "body": model.jnt_bodyid[joints]}
        return {name: ids for name, ids in owners.items() if len(ids) == len(owners["world"])}

    def editable(self) -> dict[str, dict[str, FieldRule]]:
        roots = {"model": PARAMETERS, "control": dict.fromkeys(CONTROLS, SIGNED)}
        return {
            root: {field: rule for field, rule in rules.items() if self.read(root, field).size}
            for root, rules in roots.items()
        }

    def complete(self, draft: Draft) -> list[str]:
        draft.scale_with_mass(body_inertia=1)
        draft.check_unit("control", "mocap_quat", np.arange(4 * self.model.nmocap).reshape(-1, 4))
        notes = []
        for field, switch in RANGES.items():
            rows, ends = draft.rows("model", field), draft.new("model", field)
            check_ordered(field, ends[:, 0], ends[:, 1], rows)
            if not self.read("model", switch)[rows].all():
                notes.append(f"{field} has no effect where {switch} is off")
        return notes

    def write(self, draft: Draft) -> list[str]:
        for (root, field), values in draft.arrays.items():
            self.read(root, field)[...] = values
        if all(root == "control" for root, _ in draft.arrays):
            return []
        put_back_framing = _save_members(self.model.stat, ["center", "extent", "meansize"])  # an MJCF may set them
        mujoco.mj_setConst(self.model, mujoco.MjData(self.model))  # it overwrites the data's qpos
        put_back_framing()
        return ["mj_setConst"]

    def contact_table(self, refresh: bool) -> ContactTable:
        model, data = self.model, self.data
        if refresh:
            data = mujoco.MjData(model)
            mujoco.mj_copyState(model, self.data, data, STATE)
            mujoco.mj_fwdPosition(model, data)
        found = data.contact
        shapes, normals, gaps = found.geom.reshape(-1, 2), found.frame.reshape(-1, 9)[:, :3], found.dist
        points = found.pos.reshape(-1, 1, 3) + (gaps[:, None] * normals)[:, None] * np.array([[-0.5], [0.5]])
        bodies = np.append(model.geom_bodyid, -1)[shapes]  # a flex is geom -1
        full = bool(data.warning.number[WARNINGS.mjWARN_CONTACTFULL])
        capacity = model.nconmax if model.nconmax >= 0 else None  # else they share an arena
        return ContactTable(
            shapes.copy(), bodies, np.zeros_like(shapes), points, normals.copy(), gaps.copy(), capacity, full
        )

    def _is_finite(self) -> bool:
        return bool(np.isfinite(self.data.qpos).all() and np.isfinite(self.data.qvel).all())

    def _root(self, root: str) -> Any:
        return {"model": self.model, "solver": self.model.opt, "collision": self.data.contact}.get(root, self.data)


def _numeric(owner: object) -> list[str]:
    names = (name for name, member in vars(type(owner)).items() if isinstance(member, property) and name[0] != "_")
    return [name for name in names if isinstance(getattr(owner, name), np.ndarray | int | float)]


def _save_members(owner: object, names: list[str]) -> Callable[[], None]:
    saved = {name: np.array(getattr(owner, name)).tolist() for name in names}

    def load() -> None:
        for name, value in saved.items():
            setattr(owner, name, value)

    return load
