"""A cable that starts from two frames of a clip, and is driven by its held markers."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline

from simlab.arrays import Floats
from simlab.calibration.cables.config import RecordedCableConfig
from simlab.calibration.cables.glitches import mend_start
from simlab.calibration.cables.rod import Rod
from simlab.calibration.cables.setup import CableSetup
from simlab.calibration.clips import RecordedClip, padded, resampled
from simlab.calibration.rig import SimulatedRig
from simlab.physics.choice import make_engine
from simlab.physics.engine import Engine
from simlab.physics.scene import Scene, capsules, spheres
from simlab.tuning.traces import Trace, scene_frames

FRAME_PERIOD = 0.02


class CableRig(SimulatedRig):
    """Its outputs are the free markers' coordinates. A clip's commands are the held markers', already mended."""

    signals = ("points",)

    def __init__(
        self, setup: CableSetup, config: RecordedCableConfig, links: int, timestep: float, threads: int
    ) -> None:
        super().__init__()
        self.setup, self.config, self._links, self._threads = setup, config, links, threads
        self.timestep = setup.period / math.ceil(setup.period / timestep - 1e-6)
        self.rod = rod = Rod(setup, config, links, self.timestep)
        self.parameters, self.width = rod.parameters, 3 * len(setup.free)
        self._columns = (3 * np.array(setup.free)[:, None] + np.arange(3)).ravel()
        along = np.append(0, np.cumsum(rod.lengths))
        self._spline = CubicSpline(along[list(rod.nodes.values())], np.eye(len(rod.markers)), bc_type="natural")(along)
        """(nodes, markers): each node as a blend of the markers."""

    def finer(self, links: int, steps: int) -> "CableRig":
        """With so many times the links, and the steps."""
        return CableRig(self.setup, self.config, links * self._links, self.timestep / steps, self._threads)

    def make_engine(self, size: int) -> Engine:
        return make_engine(self.rod.description(), size, self.config.engine, self._threads)

    def start(self, values: dict[str, Floats], clips: Sequence[RecordedClip]) -> tuple[dict[str, Floats], Floats]:
        held = np.reshape([clip.commands[:2] for clip in clips], (len(clips), 2, -1, 3))
        measured = np.reshape([clip.measured[:2] for clip in clips], (len(clips), 2, -1, 3))
        nodes, velocities = (self._spline @ one[:, self.rod.markers] for one in mend_start(self.setup, measured, held))
        return values, self.rod.state(nodes, velocities, held[:, 0], values["twist"])

    def controls(self, values: dict[str, Floats], clips: Sequence[RecordedClip], steps: int) -> Floats:
        """Where the pulled points should be at each step's end."""
        held = padded([clip.commands for clip in clips])
        targets, each = self.rod.targets(held.reshape(*held.shape[:2], -1, 3)), round(self.setup.period / self.timestep)
        shares = np.arange(1, each + 1)[:, None] / each
        between = targets[:, :-1, None] + shares * np.diff(targets, axis=1)[:, :, None]
        return between.reshape(len(clips), 1, -1, targets.shape[-1])[:, :, :steps]

    def errors(self, outputs: Floats, measured: Floats) -> Floats:
        return outputs[..., : self.width] - measured[..., self._columns]

    def frames(self, outputs: Floats, clip: RecordedClip) -> Trace:
        """`outputs` has the corrected coordinates, and then those of the physics alone."""
        rows, setup = slice(None, None, max(1, int(FRAME_PERIOD / self.setup.period + 1e-6))), self.setup
        times, shape = clip.times[rows], (len(clip.times[rows]), -1, 3)
        seen = np.where(np.isnan(clip.measured).all(axis=0), 0, clip.measured)
        measured, held = resampled(times, clip.times, seen).reshape(shape), clip.commands[rows].reshape(shape)
        both, simulated = np.nan_to_num(outputs[rows]).reshape(len(times), 2, -1, 3), measured.copy()
        simulated[:, setup.free], simulated[:, setup.held] = both[:, 0], held
        lines = np.concatenate([both, measured[:, None, setup.free]], axis=1)[:, [0, 2, 1], len(setup.free) // 2]
        radius = self.config.radius
        scene: Scene = {
            ("body", "capsules"): capsules(simulated[:, :-1], simulated[:, 1:], radius),
            ("reference", "capsules"): capsules(measured[:, :-1], measured[:, 1:], radius),
            ("reference", "spheres"): spheres(measured[:, setup.free], 2.5 * radius),
            ("object", "spheres"): spheres(held, 3 * radius),
        }
        return {
            "time": times,
            "signal/error": np.linalg.norm(both - measured[:, None, setup.free], axis=3).mean(axis=2),
            **{f"signal/{axis}": lines[..., index] for index, axis in enumerate("xyz")},
            **scene_frames(scene),
        }
