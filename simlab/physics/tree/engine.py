"""A supported MuJoCo model as an `Engine`, on our own kernel."""

from collections.abc import Mapping, Sequence

import numpy as np

from simlab.arrays import Floats, Ints, Rows
from simlab.errors import unknown
from simlab.interruption import check_cancelled
from simlab.physics.arguments import distinct, padded_controls
from simlab.physics.engine import Motion
from simlab.physics.mujoco_engine import WHOLE_STATE, MujocoModel, quaternion_columns
from simlab.physics.simd.devices import open_device
from simlab.physics.tree.kernel.advance import advance
from simlab.physics.tree.memory import Memory
from simlab.physics.tree.recorder import SignalRecorder
from simlab.physics.tree.support import senses_forces
from simlab.physics.tree.tables.blueprint import Blueprint
from simlab.physics.tree.world_models import WorldModels


class TreeEngine:
    """Made by `make_engine`, which has checked the model. Its states are laid out like those of `MujocoEngine`."""

    name = "warp"

    def __init__(self, description: MujocoModel, models: WorldModels, threads: int, device: str) -> None:
        self._device = open_device(device, advance, "the warp engine", models.size, threads)
        self.model = m = models.model
        self._models, self._all = models, np.arange(models.size)
        self._span, self._spanned, self._controls = slice(None), self._all, m.nu
        self.width, self.device = self._device.width, device
        self._blueprint = Blueprint(description, models, self._device.place)
        self._memory = Memory(self._device, self._blueprint, models)
        self._recorders: dict[tuple[str, tuple[str, ...]], SignalRecorder] = {}

        start = models.first_state(WHOLE_STATE)
        self.controls_in_state = m.nu if senses_forces(description) else 0
        self.motion_columns = slice(1, 1 + m.nq + m.nv)
        self._state = self._memory.states.host[:, : len(start) + self.controls_in_state]
        self._state[:, : len(start)] = start
        self._memory.states.send(slice(None))
        in_state = {"qpos": self._state[:, 1 : 1 + m.nq], "qvel": self._state[:, 1 + m.nq : 1 + m.nq + m.nv]}
        self._in_state = {
            name: in_state[field][:, columns]
            for name, (field, columns) in description.signals.items()
            if field in in_state
        }
        self.quaternions = quaternion_columns(m)

    def get_state(self, worlds: Rows) -> Floats:
        self._memory.states.fetch(worlds)
        return self._state[worlds].copy()

    def set_state(self, worlds: Rows, state: Floats) -> None:
        self._state[worlds] = state
        self._memory.states.send(worlds)

    def get_model(self, worlds: Rows) -> dict[str, Floats]:
        return self._models.parameters.get(worlds)

    def own_fields(self, worlds: Rows, names: Sequence[str]) -> dict[str, Floats]:
        return {name: values[worlds] for name, values in self._models.own.items() if name in names}

    def set_model(self, worlds: Rows, parameters: Mapping[str, Floats]) -> None:
        chosen = self._all[worlds]
        self._memory.update(chosen, changed=self._models.set(chosen, parameters))

    def advance(self, worlds: Rows, controls: Floats, steps: int, signals: Sequence[str] = ()) -> Motion:
        motion = self._advance("advance", worlds, controls, steps, signals)
        return motion if steps else motion._replace(signals={name: x[:, :0] for name, x in motion.signals.items()})

    def advance_lagging(self, worlds: Rows, controls: Floats, steps: int, signals: Sequence[str]) -> Motion:
        """Take a step or more, and give one row of each signal, as `mj_step` leaves it: from the last forces it found.

        That is for poses, velocities and contacts, where a task must repeat what a loop of `mj_step` shows.
        """
        return self._advance("lag", worlds, controls, steps, signals)

    def read(self, worlds: Rows, signal: str) -> Floats:
        if signal in self._in_state:
            self._memory.states.fetch(worlds)
            return self._in_state[signal][worlds].copy()
        return self._recorder("read", (signal,)).run(self._all[worlds], None, 0).signals[signal][:, 0].copy()

    def _advance(self, purpose: str, worlds: Rows, controls: Floats, steps: int, signals: Sequence[str]) -> Motion:
        check_cancelled()
        chosen = self._distinct(worlds)
        controls = padded_controls(controls, len(chosen), steps, self._controls)
        return self._recorder(purpose, tuple(signals)).run(chosen, controls, int(steps))

    def _distinct(self, worlds: Rows) -> Ints:
        if isinstance(worlds, slice):
            if worlds != self._span:  # Given the same array again, a launch need not copy it.
                self._span, self._spanned = worlds, self._all[worlds]
            return self._spanned
        return distinct(self._all[worlds])

    def _recorder(self, purpose: str, signals: tuple[str, ...]) -> SignalRecorder:
        """Each purpose has its own, so that `read` does not overwrite what `advance` has returned."""
        if (purpose, signals) not in self._recorders:
            for signal in signals:
                if signal not in self._blueprint.signals.sources:
                    raise unknown("signal", signal, self._blueprint.signals.sources)
            recorder = SignalRecorder(self._device, self._blueprint, self._memory, signals, lagging=purpose == "lag")
            self._recorders[purpose, signals] = recorder
        return self._recorders[purpose, signals]
