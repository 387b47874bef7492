"""A Newton program's model, state and solver, as a `Simulation`."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import or_
from typing import Any

import newton
import numpy as np
import warp as wp

from simlab.errors import BadInput
from simlab.live.edits import FRACTION, NOT_NEGATIVE, SIGNED, Draft, FieldRule, check_ordered
from simlab.live.newton_arrays import SavedArrays, arrays_of, owners_of
from simlab.live.newton_contacts import contact_table
from simlab.live.simulation import Array, ContactTable, Diverged, Owners

JOINT_FIELDS = ("target_ke", "target_kd", "damping", "friction", "armature", "effort_limit", "velocity_limit")
PARAMETERS = {
    **{f"joint_{name}": NOT_NEGATIVE for name in (*JOINT_FIELDS, "limit_ke", "limit_kd")},
    **{f"shape_material_{name}": NOT_NEGATIVE for name in ("mu", "ke", "kd", "kf", "mu_torsional", "mu_rolling")},
    **dict.fromkeys(("joint_limit_lower", "joint_limit_upper", "gravity"), SIGNED),
    "shape_material_restitution": FRACTION,
    "body_mass": NOT_NEGATIVE,
}
QUATERNION_STARTS = {newton.JointType.BALL: 0, newton.JointType.FREE: 3, newton.JointType.DISTANCE: 3}
MOTION = ("joint_q", "joint_qd", "body_q", "body_qd", "particle_q")
SOLVER_MEMORY = ("act", "qacc_warmstart")
"""What `SolverMuJoCo` carries from step to step outside the state, and zeroes on a reset."""


class NewtonSimulation:
    def __init__(
        self,
        model: newton.Model,
        state: Any,
        solver: Any = None,
        dt: float | None = None,
        state_next: Any = None,
        control: Any = None,
        collision_pipeline: Any = None,
        contacts: Any = None,
        viewer: Any = None,
    ) -> None:
        if not isinstance(state, newton.State):
            raise BadInput("the second argument must be a newton.State of this model")
        if not isinstance(solver, newton.solvers.SolverBase) or solver.model is not model:
            raise BadInput("pass solver=, a Newton solver that was made for this model")
        if dt is None:
            raise BadInput("pass dt=, the length of a step in s; a Newton model has none of its own")
        self.model, self.state, self.solver, self.viewer, self.dt, self.time = model, state, solver, viewer, dt, 0.0
        self.state_next = model.state() if state_next is None else state_next
        self.control = model.control() if control is None else control
        self.collision_pipeline, self.contacts = collision_pipeline, contacts
        self._probe: tuple[Any, Any] | None = None

    def names(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "solver": self.solver,
            "state": self.state,
            "state_next": self.state_next,
            "control": self.control,
            "contacts": self.contacts,
            "viewer": self.viewer,
            "np": np,
            "wp": wp,
        }

    def about(self) -> dict[str, Any]:
        plurals = {"world": "worlds", "body": "bodies", "shape": "shapes", "joint": "joints", "joint_dof": "dofs"}
        counts = {plural: int(getattr(self.model, f"{name}_count")) for name, plural in plurals.items()}
        return {"engine": "newton", "solver": type(self.solver).__name__, "counts": counts}

    def step(self, dt: float, own: Callable[[float], object] | None) -> None:
        if own:
            own(dt)
        else:
            self.solver.step(self.state, self.state_next, self.control, self._collide(), dt)
            self.state.assign(self.state_next)  # unlike a swap, this keeps the program's own `state` current
            self.state.clear_forces()
        self.time += dt

    def check(self) -> None:
        for field in MOTION:
            if (array := getattr(self.state, field)) is not None and not np.isfinite(array.numpy()).all():
                raise Diverged(f"state.{field} holds NaN or infinity")

    def save_state(self) -> Callable[[], None]:
        """The two states also return to their roles, which a captured graph may count on."""
        parts, time = (self.state, self.state_next, self.control), self.time
        saved = [SavedArrays("the state", part) for part in parts]
        model, put_back_memory = self.model, _save_memory(self.solver)

        def load() -> None:
            if self.model is not model:
                raise BadInput("the saved state is that of another model")
            for arrays in saved:
                arrays.load()
            self.state, self.state_next, self.control = parts
            self.time = time
            self.solver.reset(self.state, flags=newton.StateFlags.NONE)  # the default flags overwrite the state
            put_back_memory()
            if (contacts := self._root("collision")) is not None:
                contacts.clear()
            if self.collision_pipeline is not None:
                self.collision_pipeline.reset_contact_matching()

        return load

    def save_parameters(self) -> Callable[[], None]:
        saved = SavedArrays("the model", self.model)
        return lambda: self.solver.notify_model_changed(self._flags(saved.load()))

    def fields(self, root: str) -> list[str]:
        return list(self._fields(root))

    def read(self, root: str, field: str) -> Array:
        value = self._fields(root)[field]
        return value.numpy() if isinstance(value, wp.array) else np.asarray(value)

    def owners(self, root: str, field: str) -> Owners:
        if root in ("solver", "collision"):
            return {}
        try:
            frequency = (self.control if root == "control" else self.model).get_attribute_frequency(_key(field))
        except KeyError:
            return {}
        return owners_of(self.model, frequency, len(np.atleast_1d(self.read(root, field))))

    def editable(self) -> dict[str, dict[str, FieldRule]]:
        present, controls = arrays_of(self.model), arrays_of(self.control)
        return {
            "model": {field: rule for field, rule in PARAMETERS.items() if field in present},
            "control": {field: SIGNED for field in controls if self.read("control", field).dtype.kind == "f"},
        }

    def complete(self, draft: Draft) -> list[str]:
        draft.scale_with_mass(body_inertia=1, body_inv_inertia=-1, body_inv_mass=-1)
        ends = "joint_limit_lower", "joint_limit_upper"
        if len(rows := np.union1d(*(draft.rows("model", end) for end in ends))):
            check_ordered("joint_limit", draft.new("model", ends[0]), draft.new("model", ends[1]), rows)
        if len(draft.rows("control", "joint_target_q")):
            kinds, starts = self.model.joint_type.numpy(), self.model.joint_target_q_start.numpy()[:-1]
            firsts = np.concatenate([starts[kinds == kind] + start for kind, start in QUATERNION_STARTS.items()])
            draft.check_unit("control", "joint_target_q", firsts[:, None] + np.arange(4))
        ignored = ("model", "joint_velocity_limit") in draft.arrays and hasattr(self.solver, "mjw_model")
        return ["SolverMuJoCo ignores joint_velocity_limit"] if ignored else []

    def write(self, draft: Draft) -> list[str]:
        for (root, field), values in draft.arrays.items():
            self._fields(root)[field].assign(values)
        if flags := self._flags(field for root, field in draft.arrays if root == "model"):
            self.solver.notify_model_changed(flags)
        return [flag.name for flag in newton.ModelFlags if flag.bit_count() == 1 and flag & flags]

    def contact_table(self, refresh: bool) -> ContactTable:
        """A refresh has its own pipeline and buffer, so that it cannot disturb the program's."""
        if not refresh and (contacts := self._root("collision")) is not None:
            return contact_table(self.model, self.state, contacts)
        if self._probe is None or self._probe[0].model is not self.model:
            pipeline = newton.CollisionPipeline(self.model, publish_capacity=False)
            self._probe = pipeline, pipeline.contacts()
        pipeline, contacts = self._probe
        pipeline.collide(self.state, contacts)
        return contact_table(self.model, self.state, contacts)

    def _collide(self) -> Any:
        """The contacts for a step, or None where the solver finds its own."""
        inner = getattr(self.solver, "mjw_model", None)
        if getattr(self.solver, "collision_pipeline", None) or (inner and inner.opt.run_collision_detection):
            return None
        if self.collision_pipeline is None:
            if not self.model.shape_count:
                return self.contacts
            self.collision_pipeline = newton.CollisionPipeline(self.model)
        if self.contacts is None:
            self.contacts = self.collision_pipeline.contacts()
        self.collision_pipeline.collide(self.state, self.contacts)
        return self.contacts

    def _flags(self, fields: Iterable[str]) -> int:
        """A field that has no flag is one that solvers read only when they are made."""
        return reduce(or_, (int(self._flag(field) or 0) for field in fields), 0)

    def _flag(self, field: str) -> int | None:
        try:
            return self.model.get_attribute_notify_flags(_key(field))
        except KeyError:  # an array that the program hung on the model
            return None

    def _root(self, root: str) -> Any:
        if root == "collision":
            return getattr(self.solver, "contacts", None) if self.contacts is None else self.contacts
        return getattr(self, root)

    def _fields(self, root: str) -> dict[str, Any]:
        if (owner := self._root(root)) is None:
            return {}
        numbers = {name: one for name, one in vars(owner).items() if isinstance(one, int | float) and name[0] != "_"}
        return numbers | {name: one for name, one in arrays_of(owner).items() if not wp.types.type_is_struct(one.dtype)}


def _save_memory(solver: Any) -> Callable[[], None]:
    if not hasattr(solver, "mjw_model"):
        return lambda: None
    data = solver.mj_data if solver.use_mujoco_cpu else solver.mjw_data
    arrays = [getattr(data, name) for name in SOLVER_MEMORY]
    saved = [np.array(array.numpy() if isinstance(array, wp.array) else array) for array in arrays]

    def load() -> None:
        for array, values in zip(arrays, saved, strict=True):
            if isinstance(array, wp.array):
                array.assign(values)
            else:
                array[...] = values

    return load


def _key(field: str) -> str:
    """Newton writes `model.mujoco.solref` as "mujoco:solref"."""
    return field.replace(".", ":")
