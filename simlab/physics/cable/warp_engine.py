"""The cable on its own kernel."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simlab.arrays import Floats, Rows
from simlab.errors import BadInput, unknown
from simlab.physics.cable.chain import Chain, chain_lengths
from simlab.physics.cable.kernel import Cables, advance
from simlab.physics.cable.model import Links, Material
from simlab.physics.engine import Motion
from simlab.physics.simd.devices import open_device
from simlab.physics.simd.launcher import Launcher
from simlab.physics.simd.workspaces import Workspaces

POINT_COST = 8
"""Of a step, in the units of `threads_for`."""


class WarpCable:
    """An `Engine`. Controls are the force on the tip, in newtons and world axes. It stops at self-contact.

    Its signals are `tip_position`, `tip_velocity` and `points`; `advance` can record the first.
    """

    name = "warp"

    def __init__(self, material: Material, points: int, timestep: float, size: int, threads: int, device: str) -> None:
        processor = open_device(device, advance, "the cable kernel", size, threads)
        self._points, self._all, self.width, joints = points, np.arange(size), processor.width, points - 2
        self.device = device
        self.quaternions = 1 + np.arange(4 * joints).reshape(joints, 4)
        straight = np.zeros((size, 1 + 7 * joints))
        straight[:, self.quaternions[:, 0]] = 1
        self._states, self._material = processor.buffer(straight), np.empty((size, len(material)))
        self._mechanics, velocity, positions = (
            processor.buffer(np.zeros((size, width))) for width in (len(Links._fields), 3, 3 * points)
        )
        self._signals = {
            "tip_position": (positions, positions.host[:, -3:]),
            "tip_velocity": (velocity, velocity.host),
            "points": (positions, positions.host),
        }

        cables: Any = Cables()
        cables.timestep, cables.mechanics = timestep, self._mechanics.array
        cables.tip_velocity, cables.points = velocity.array, positions.array
        workspaces = Workspaces(processor, Chain, chain_lengths(points))
        self._launcher = Launcher(processor, workspaces, self._states, columns=3, cost=POINT_COST * points)
        self._launcher.bind(cables)
        self.set_model(slice(None), material._asdict())

    def get_state(self, worlds: Rows) -> Floats:
        self._states.fetch(worlds)
        return self._states.host[worlds].copy()

    def set_state(self, worlds: Rows, state: Floats) -> None:
        self._states.host[worlds] = state
        self._states.send(worlds)
        self._refresh(worlds)

    def get_model(self, worlds: Rows) -> dict[str, Floats]:
        return Material(*self._material[worlds].T.copy())._asdict()

    def set_model(self, worlds: Rows, parameters: Mapping[str, Floats]) -> None:
        for name, values in parameters.items():
            self._material[worlds, Material._fields.index(name)] = values
        self._mechanics.host[worlds] = np.transpose(Material(*self._material[worlds].T).links(self._points))
        self._mechanics.send(worlds)
        self._refresh(worlds)

    def advance(self, worlds: Rows, controls: Floats, steps: int, signals: Sequence[str] = ()) -> Motion:
        for signal in signals:
            if signal != "tip_position":
                raise unknown("signal to record", signal, ["tip_position"])
        if (rows := controls.shape[1]) not in (1, steps):
            raise BadInput(f"controls for {steps} steps need 1 or {steps} rows for each world, not {rows}")
        chosen = self._all[worlds]
        if controls.shape != (shape := (len(chosen), rows, 3)):
            controls = np.broadcast_to(controls, shape)
        tips, taken, stop = self._launcher.run(chosen, controls, steps, steps if signals else 0)
        return Motion({"tip_position": tips} if signals else {}, taken, stop)

    def read(self, worlds: Rows, signal: str) -> Floats:
        buffer, values = self._signals[signal]
        buffer.fetch(worlds)
        return values[worlds]

    def _refresh(self, worlds: Rows) -> None:
        """Work out the signals of a new state or model."""
        self._launcher.run(self._all[worlds], None, 0, 0)
