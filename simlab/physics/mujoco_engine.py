"""Any MuJoCo model as an `Engine`, on `mujoco.batch`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS, Batch, SimulationError
from numpy.typing import ArrayLike

from simlab.arrays import Bools, Floats, Ints, Rows
from simlab.errors import unknown
from simlab.interruption import check_cancelled
from simlab.physics.arguments import WorldParameters, distinct, padded_controls
from simlab.physics.engine import CONTACT, MAX_STEP_MOTION, NO_STOP, NUMERICAL, Motion, lagging_forces
from simlab.physics.mujoco_log import silence_mujoco

State = mujoco.mjtState
MOTION_STATE = State.mjSTATE_TIME | State.mjSTATE_QPOS | State.mjSTATE_QVEL
WHOLE_STATE = MOTION_STATE | State.mjSTATE_ACT | State.mjSTATE_HISTORY | State.mjSTATE_WARMSTART

RECORDED_STEPS = 50
"""Every step of a rollout is recorded, so a longer advance goes in pieces of this size."""
FORCE_FIELDS = ("qacc", "qfrc_", "cacc", "cfrc_", "efc_", "act_dot", "actuator_force")


class Signal(NamedTuple):
    """Some `columns` of a flattened `field` of `MjData`, such as "qpos"."""

    field: str
    columns: slice = slice(None)


class MujocoModel(NamedTuple):
    """A MuJoCo `model`, with what an engine reads of it and what may differ between its worlds."""

    model: mujoco.MjModel
    signals: Mapping[str, Signal]
    """What `read` and `advance` can give, by name."""
    parameters: Mapping[str, ArrayLike] = {}
    """What each world has its own value of, with the value that it starts with."""
    apply: Callable[[Batch, Ints, dict[str, Floats]], None] = lambda batch, ids, parameters: None
    """Writes some worlds' parameters into the batch's expanded fields."""
    stop_at_contact: bool = False
    """Whether a world stops at its first contact."""


def quaternion_columns(model: mujoco.MjModel) -> Ints:
    """(count, 4): where a state holds those of free and ball joints."""
    free, ball = (model.jnt_type == kind for kind in (mujoco.mjtJoint.mjJNT_FREE, mujoco.mjtJoint.mjJNT_BALL))
    return 1 + (model.jnt_qposadr + 3 * free)[free | ball, None] + np.arange(4)


class MujocoEngine:
    """A batch of worlds on MuJoCo itself.

    Forces and accelerations are read under the last controls, so a state that has such signals ends with those.

    Args:
        description: The model and its signals.
        size: How many worlds there are.
        threads: How many share the work.
    """

    name, width = "mujoco", 1

    def __init__(self, description: MujocoModel, size: int, threads: int = 1) -> None:
        silence_mujoco()
        model = description.model
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
        self._description, self.model = description, model
        self._batch = Batch(model, size, min(threads, size))
        self._all = np.arange(size)
        self._state = self._batch.state[:, : mujoco.mj_stateSize(model, WHOLE_STATE)]
        self._columns = {"qpos": slice(1, 1 + model.nq), "qvel": slice(1 + model.nq, 1 + model.nq + model.nv)}
        self.motion_columns = slice(1, 1 + model.nq + model.nv)  # the rest follows from these, or fades
        self._parameters = WorldParameters(description.parameters, size)
        # Even for all joints at once.
        self._safe_speed = MAX_STEP_MOTION / (model.opt.timestep * max(model.nv, 1) ** 0.5)
        fields = {signal.field for signal in description.signals.values()}
        senses = "sensordata" in fields and np.any(model.sensor_needstage == mujoco.mjtStage.mjSTAGE_ACC.value)
        self._forces = (senses or any(one.startswith(FORCE_FIELDS) for one in fields)) and not lagging_forces.get()
        self.controls_in_state = model.nu if self._forces else 0
        self._stale = np.ones(size, bool)  # whether derived fields lag behind the state
        for signal in (*description.signals.values(), Signal("ncon")):
            self._batch.bind(signal.field)
        description.apply(self._batch, self._all, self.get_model(self._all))
        self.quaternions = quaternion_columns(model)

    def get_state(self, worlds: Rows) -> Floats:
        state = self._state[worlds]
        return np.hstack([state, self._batch.ctrl[worlds]]) if self._forces else state.copy()

    def set_state(self, worlds: Rows, state: Floats) -> None:
        rows, size = np.asarray(state), self._state.shape[1]
        self._state[worlds] = rows[..., :size]
        self._batch.ctrl[worlds, : self.controls_in_state] = rows[..., size:]
        self._stale[worlds] = True

    def get_model(self, worlds: Rows) -> dict[str, Floats]:
        return self._parameters.get(worlds)

    def own_fields(self, worlds: Rows, names: Sequence[str]) -> dict[str, Floats]:
        """Those of these fields, of the model or the data, that may differ between worlds."""
        fields = {name: (self._batch.expanded if name in MODEL_FIELDS else self._batch.bind)(name) for name in names}
        return {name: values[worlds] for name, values in fields.items() if values is not None and values.size}

    def set_model(self, worlds: Rows, parameters: Mapping[str, Floats]) -> None:
        self._parameters.put(worlds, self._parameters.with_changes(worlds, parameters))
        ids = np.unique(self._all[worlds])  # `Batch` takes them only in order.
        self._description.apply(self._batch, ids, self.get_model(ids))
        self._stale[worlds] = True

    def read(self, worlds: Rows, signal: str) -> Floats:
        return self._present(self._all[worlds], self._signal(signal))

    def advance(self, worlds: Rows, controls: Floats, steps: int, signals: Sequence[str] = ()) -> Motion:
        ids = self._all[worlds] if isinstance(worlds, slice) else distinct(self._all[worlds])
        controls = padded_controls(controls, len(ids), steps, self.model.nu)
        if steps == 0 or not len(ids):
            stop = np.select([self._failed(ids), self._touching(ids)], [NUMERICAL, CONTACT], NO_STOP)
            nothing = {name: self.read(ids, name)[:, None].repeat(steps, axis=1) for name in signals}
            return Motion(nothing, np.zeros_like(ids), stop)
        if np.count_nonzero(ids[1:] < ids[:-1]):  # `Batch` takes them only in order.
            order, back = np.argsort(ids), np.argsort(np.argsort(ids))
            recorded, taken, stop = self.advance(ids[order], controls[order], steps, signals)
            return Motion({name: values[back] for name, values in recorded.items()}, taken[back], stop[back])

        pieces, is_held = [], controls.shape[1] == 1
        for start in range(0, steps, RECORDED_STEPS):
            piece = np.empty((len(ids), min(RECORDED_STEPS, steps - start), controls.shape[2]))
            piece[:] = controls if is_held else controls[:, start : start + RECORDED_STEPS]
            pieces.append(self._roll(ids, piece, signals))
        if len(pieces) == 1:
            return pieces[0]
        stop = pieces[-1].stop  # a world that has stopped stops again at once
        joined = {name: np.concatenate([piece.signals[name] for piece in pieces], axis=1) for name in signals}
        return Motion(joined, np.where(stop == NUMERICAL, 0, sum(piece.steps for piece in pieces)), stop)

    def _signal(self, name: str) -> Signal:
        if name not in self._description.signals:
            raise unknown("signal", name, self._description.signals)
        return self._description.signals[name]

    def _roll(self, ids: Ints, controls: Floats, names: Sequence[str]) -> Motion:
        signals, watching = {name: self._signal(name) for name in names}, self._description.stop_at_contact
        fields = {signal.field for signal in signals.values()} | ({"ncon"} if watching else set())
        check_cancelled()
        before = self.get_state(ids) if watching else self._state[ids, :1]
        states, derived = self._record(ids, controls, fields)
        stop = np.zeros(len(ids), np.int64)
        taken = stop + controls.shape[1]
        failure = taken + 1
        if not self._plainly_sound(ids, states):
            failure = np.where(np.isnan(before[:, 0]), 0, self._first_failure(ids, states))
            failed = failure <= taken
            self._state[ids[failed]], taken[failed], stop[failed] = np.nan, 0, NUMERICAL
        if watching:
            contact = _first(np.column_stack([derived["ncon"][..., 0] > 0, self._touching(ids)]))
            for row in np.flatnonzero(contact < failure):
                if contact[row] > 0:
                    before[row, : states.shape[2]] = states[row, contact[row] - 1]
                    before[row, self._state.shape[1] :] = controls[row, contact[row] - 1, : self.controls_in_state]
                self.set_state(ids[row : row + 1], before[row])
                taken[row], stop[row] = contact[row], CONTACT

        recorded, stopped = {}, stop.nonzero()[0]
        for name, signal in signals.items():
            if signal.field in self._columns:
                recorded[name] = states[..., self._columns[signal.field]][..., signal.columns]
            else:
                last = self._present(ids, signal)[:, None]
                recorded[name] = np.concatenate([derived[signal.field][:, 1:, signal.columns], last], axis=1)
            for row in stopped:
                recorded[name][row, taken[row] :] = self._present(ids[row : row + 1], signal)
        return Motion(recorded, taken, stop)

    def _record(self, ids: Ints, controls: Floats, fields: set[str]) -> tuple[Floats, dict[str, Floats]]:
        """The state after each step, and derived fields, which describe the state before each step."""
        batch, shape = self._batch, controls.shape[:2]
        states = np.zeros((*shape, self._columns["qvel"].stop))
        bound = {field: batch.bind(field) for field in fields - set(self._columns)}
        derived = {field: np.zeros(shape + rows.shape[1:], rows.dtype) for field, rows in bound.items()}
        batch.warning[ids] = 0
        with suppress(SimulationError):  # `status` says which worlds raised
            records = {MOTION_STATE: states, **derived}
            batch.rollout(shape[1], controls, record=list(records), ids=ids, out=records)
        self._stale[ids] = True
        return states, {field: values.reshape(*shape, -1) for field, values in derived.items()}

    def _plainly_sound(self, ids: Ints, states: Floats) -> bool:
        """A quick test, for the usual case in which no world comes near failing."""
        fastest = np.abs(states[..., self._columns["qvel"]]).max(initial=0)
        troubled = np.count_nonzero(self._batch.warning[ids]) or np.count_nonzero(self._batch.status[ids])
        return bool(fastest < self._safe_speed and not troubled)

    def _first_failure(self, ids: Ints, states: Floats) -> Ints:
        """The first step, counted from 1, that cannot be trusted; one past the last if all can."""
        velocities = states[..., self._columns["qvel"]]
        with np.errstate(all="ignore"):
            unsound = ~(np.vecdot(velocities, velocities) < (MAX_STEP_MOTION / self._batch.model.opt.timestep) ** 2)
        unsound[:, -1] |= self._batch.warning[ids, :, 1].any(axis=1) | (self._batch.status[ids] != 0)
        return 1 + _first(unsound)

    def _present(self, ids: Ints, signal: Signal) -> Floats:
        if signal.field in self._columns:
            return self._state[ids, self._columns[signal.field]][:, signal.columns]
        failed = self._failed(ids)
        stale = ids[self._stale[ids] & ~failed]
        if len(stale):
            state, stage = self._state[stale], mujoco.mjtStage
            self._batch.forward(np.unique(stale), stage.mjSTAGE_ACC if self._forces else stage.mjSTAGE_VEL)
            self._state[stale] = state  # so that reading changes nothing, not even the solver's first guess
            self._stale[stale] = False
        field = self._batch.bind(signal.field)
        return np.where(failed[:, None], np.nan, field.reshape(len(field), -1)[ids, signal.columns])

    def _failed(self, ids: Ints) -> Bools:
        return np.isnan(self._state[ids, 0])

    def _touching(self, ids: Ints) -> Bools:
        return (self._present(ids, Signal("ncon"))[:, 0] > 0) & self._description.stop_at_contact


def _first(flags: Bools) -> Ints:
    """For each row, the column of its first flag, or the number of columns if it has none."""
    return np.where(flags.any(axis=1), flags.argmax(axis=1), flags.shape[1])
