"""A cable as a chain of links on elastic ball joints, whose held ends follow their markers."""

import math

import mujoco
import numpy as np
from mujoco.batch import Batch
from scipy.spatial.transform import Rotation

from simlab.arrays import Floats, Ints
from simlab.calibration.cables.config import RecordedCableConfig
from simlab.calibration.cables.setup import CableSetup, X, Y, carried, dot, unit
from simlab.envs.parameters import Parameter, Parameters
from simlab.physics.mujoco_engine import MujocoModel, Signal

GRAVITY = 9.81
MOST_KINKS = 14
LEVER = 0.2
"""Of the cable's length: how far from its marker a clamp is pulled, to give it its direction and its roll."""
HOLDING_FREQUENCY, HOLDING_STIFFNESS = 200.0, 2e4
"""A held point follows its marker on a spring, which would carry the whole mass at this rad/s, plus this many times
the bending stiffness over the length cubed."""
PRIOR = 0.3


class Rod:
    """Link i runs from node i to node i + 1, along its own x. Joint i lies at node i; the first is free."""

    def __init__(self, setup: CableSetup, config: RecordedCableConfig, links: int, timestep: float) -> None:
        self.setup, self.config, self.timestep = setup, config, timestep
        ends = [*setup.free, *(marker for grip in setup.grips for marker in grip[:2] if marker is not None)]
        self.markers = np.arange(min(ends), max(ends) + 1)
        """Those on the chain. A clamp's third marker is not."""
        gaps, is_held = setup.gaps[self.markers[:-1]], np.isin(self.markers, setup.held)
        bends = ~(is_held[:-1] & is_held[1:])
        counts = np.where(bends, np.maximum(np.round(links * gaps / setup.length), 1), 1).astype(int)
        self.nodes = dict(zip(self.markers.tolist(), np.append(0, np.cumsum(counts)).tolist(), strict=True))
        self.lengths, self._bends = np.repeat(gaps / counts, counts), np.repeat(bends, counts)
        # A joint stands for the cable between the middles of two links: half a link's length beside a clamp.
        self._spans = np.convolve(self.lengths * self._bends, [0.5, 0.5], "valid")
        self._clamped = np.array([self.nodes[clamp.inner] - 1 for clamp in setup.clamps], int)
        inner = [marker for marker in setup.free if 0 < self.nodes[marker] < len(self.lengths)]
        kinked = [inner[index] for index in np.unique(np.linspace(0, len(inner) - 1, MOST_KINKS).round().astype(int))]
        self._kinked = np.array([self.nodes[marker] - 1 for marker in kinked])
        self._near = np.transpose(
            [np.interp(range(len(self._spans)), self._kinked, one) for one in np.eye(len(kinked))]
        )
        """(joints, kinks): each joint as a blend of the kinked ones."""
        self.density, self.lever = config.mass / setup.length, LEVER * setup.length

        weight, clamps = self.density * GRAVITY * setup.length**3, len(setup.clamps)
        twisted = PRIOR * (clamps == 2)
        self.parameters = Parameters(
            Parameter(
                "stiffness", np.clip(0.002, weight * 1e-5, weight), weight * 1e-6, weight * 10, "N·m²", True, PRIOR
            ),
            Parameter("damping", 0.05, 1e-3, 1, "s", True, PRIOR),
            Parameter("drag", 0.0, 0, self.density * 30, "N·s/m²", spread=PRIOR),
            Parameter("curvature", np.zeros(2), -15 / setup.length, 15 / setup.length, "1/m", spread=PRIOR / 2),
            Parameter("stretch", 1.0, 0.95, 1.1, spread=PRIOR),
            Parameter("twist", 0.0, -2 * math.pi, 2 * math.pi, "rad", spread=twisted),
            Parameter("grip_roll", 30.0, 0.1, 1000, "", True, twisted),
            Parameter("grip_stiffness", np.ones(clamps), 0.03, 30, "", True, PRIOR / 2),
            Parameter("grip_tilt", np.zeros((clamps, 2)), -1, 1, "rad", spread=PRIOR / 3),
            Parameter("kinks", np.zeros((len(kinked), 2)), -1, 1, "rad", spread=PRIOR / 3),
            Parameter("local_stiffness", np.ones(len(kinked)), 0.1, 10, "", True, PRIOR / 3),
        )
        at_clamps, ways = [f"marker {clamp.inner}" for clamp in setup.clamps], ("down", "left")
        self.entries = {
            "curvature": ways,
            "grip_stiffness": at_clamps,
            "grip_tilt": [f"{clamp} {way}" for clamp in at_clamps for way in ways],
            "kinks": [f"marker {marker} {way}" for marker in kinked for way in ways],
            "local_stiffness": [f"marker {marker}" for marker in kinked],
        }
        """A name for each value of the parameters that have several."""
        self._model = self._build()

    def description(self) -> MujocoModel:
        """Its signal "points" has the free markers. Its controls are the places of the points that are pulled: each
        grip's marker, and then each clamp's two levers.
        """
        starts = {one.name: one.start for one in self.parameters}
        return MujocoModel(self._model, {"points": Signal("sensordata")}, starts, self._write)

    def targets(self, held: Floats) -> Floats:
        """The controls, (..., controls), for the held markers at (..., held, 3)."""
        points = [held[..., self.setup.held.index(grip.inner), :] for grip in self.setup.grips]
        for clamp in self.setup.clamps:
            (direction, side), inner = self.setup.jaws(clamp, held), held[..., self.setup.held.index(clamp.inner), :]
            points += [inner + self._outward(clamp.inner) * self.lever * direction, inner + self.lever * side]
        return np.concatenate(points, axis=-1)

    def state(self, nodes: Floats, velocities: Floats, held: Floats, twist: Floats) -> Floats:
        """The joints' positions and velocities, (clips, candidates, nq + nv).

        `nodes` and `velocities` are (clips, nodes, 3), `held` (clips, held, 3), and `twist` (1, candidates).
        Markers do not show a cable's twist, so it is spread evenly between the clamps.
        """
        links = np.diff(nodes, axis=1)
        along, sides = unit(links), [Y]
        for before, after in zip([X, *along.swapaxes(0, 1)], along.swapaxes(0, 1), strict=False):
            sides.append(carried(sides[-1], before, after))
        side, rolls = np.stack(sides[1:], axis=1), []
        third = np.cross(along, side)
        for clamp in self.setup.clamps:
            link, wanted = -(self._outward(clamp.inner) > 0), self.setup.jaws(clamp, held)[1]
            rolls.append(np.arctan2(dot(third[:, link], wanted), dot(side[:, link], wanted)))
        roll = np.zeros((len(nodes), 1, along.shape[1])) + (rolls[0][..., None] if rolls else 0)
        if len(rolls) == 2:
            between = (rolls[1] - twist - rolls[0] + math.pi) % math.tau - math.pi
            roll = roll + between[..., None] * np.linspace(0, 1, along.shape[1])
        cosine, sine = np.cos(roll)[..., None], np.sin(roll)[..., None]
        side, third = side[:, None] * cosine + third[:, None] * sine, third[:, None] * cosine - side[:, None] * sine
        axes = np.stack([np.broadcast_to(along[:, None], side.shape), side, third], axis=-1)
        turns = np.concatenate([axes[:, :, :1], axes[:, :, :-1].swapaxes(-1, -2) @ axes[:, :, 1:]], axis=2)
        spins = np.cross(along, np.diff(velocities, axis=1)) / self.lengths[:, None]
        speeds = np.diff(spins, axis=1, prepend=0)[:, None, :, None] @ axes
        quaternions = Rotation.from_matrix(turns.reshape(-1, 3, 3)).as_quat(scalar_first=True, canonical=True)
        shape = turns.shape[:2]
        root = [np.broadcast_to(one[:, None, 0], (*shape, 3)) for one in (nodes, velocities)]
        return np.concatenate([root[0], quaternions.reshape(*shape, -1), root[1], speeds.reshape(*shape, -1)], axis=-1)

    def _outward(self, held_marker: int) -> int:
        return -1 if held_marker < self.setup.free[0] else 1

    def _build(self) -> mujoco.MjModel:
        spec, radius, setup = mujoco.MjSpec(), self.config.radius, self.setup
        spec.option.timestep, spec.option.integrator = self.timestep, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        bodies = [spec.worldbody]
        spec.worldbody.add_site(name="origin")
        for link, (before, length) in enumerate(zip([0, *self.lengths], self.lengths, strict=False)):
            body = bodies[-1].add_body(
                pos=before * X, ipos=length * X / 2, mass=self.density * length, explicitinertial=True
            )
            body.inertia = body.mass * np.array([radius**2 / 2, *[radius**2 / 4 + length**2 / 12] * 2])
            if link:
                body.add_joint(type=mujoco.mjtJoint.mjJNT_BALL, stiffness=1.0, damping=1.0)
            else:
                body.add_freejoint()
            body.add_site(name=f"node{link}")
            bodies.append(body)
        bodies[-1].add_site(name=f"node{len(self.lengths)}", pos=self.lengths[-1] * X)
        pulled = [f"node{self.nodes[grip.inner]}" for grip in setup.grips]
        for number, clamp in enumerate(setup.clamps):
            body, inner = (
                (bodies[1], self.lengths[0] * X) if (outward := self._outward(clamp.inner)) < 0 else (bodies[-1], 0 * X)
            )
            pulled.append(body.add_site(name=f"aim{number}", pos=inner + outward * self.lever * X).name)
            pulled.append(body.add_site(name=f"roll{number}", pos=inner + self.lever * Y).name)
        free = [f"node{self.nodes[marker]}" for marker in setup.free]
        for site in pulled + free:
            for gear in np.eye(3, 6):
                spec.add_actuator(
                    target=site, refsite="origin", trntype=mujoco.mjtTrn.mjTRN_SITE, gear=gear
                ).set_to_position(kp=1, kv=1)
        for site in free:
            spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FRAMEPOS, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site)
        return spec.compile()

    def _write(self, batch: Batch, ids: Ints, values: dict[str, Floats]) -> None:
        model, setup, stiffness = self._model, self.setup, values["stiffness"][:, None]
        spans = self._spans * values["stretch"][:, None]
        softness = (self._near / values["local_stiffness"][:, None]).sum(axis=2)
        springs = stiffness / spans / softness * softness.mean(axis=1, keepdims=True)  # the mean compliance stays
        springs[:, self._clamped] *= values["grip_stiffness"]
        batch.expand("jnt_stiffness")[ids, 1:] = springs
        batch.expand("dof_damping")[ids, 6:] = np.repeat(springs * values["damping"][:, None], 3, axis=1)
        armatures = springs * self.timestep**2 / 2  # which keep the springs stable
        batch.expand("dof_armature")[ids, 6:] = np.repeat(armatures, 3, axis=1)
        bends = values["curvature"][:, None] * spans[..., None]
        bends[:, self._kinked] += values["kinks"] - values["kinks"].mean(axis=1, keepdims=True)
        bends[:, self._clamped] += values["grip_tilt"]
        rest = np.concatenate([np.broadcast_to([1.0, 0], bends.shape), bends / 2], axis=-1)
        rest /= np.sqrt(np.sum(rest**2, axis=-1, keepdims=True))
        batch.expand("qpos_spring")[ids, 7:] = rest.reshape(len(ids), -1)
        lengths = self.lengths * np.where(self._bends, values["stretch"][:, None], 1)
        batch.expand("body_pos")[ids, 2:, 0] = lengths[:, :-1]
        batch.expand("body_ipos")[ids, 1:, 0] = lengths / 2
        batch.expand("site_pos")[ids, model.site(f"node{len(self.lengths)}").id, 0] = lengths[:, -1]

        holding = self.config.mass * HOLDING_FREQUENCY**2 + HOLDING_STIFFNESS * stiffness / setup.length**3
        pulls = np.tile(holding, len(setup.grips) + 2 * len(setup.clamps))
        if len(setup.clamps) == 2:
            pulls[:, [-3, -1]] = values["grip_roll"][:, None] * stiffness / setup.length / self.lever**2
            turned = np.stack([np.cos(values["twist"]), np.sin(values["twist"])], axis=-1)
            batch.expand("site_pos")[ids, model.site("roll1").id, 1:] = self.lever * turned
        drags = values["drag"][:, None] * np.convolve(setup.gaps, [0.5, 0.5])[setup.free]
        # With this damping, a point goes to its target in one step, however light it is.
        gains, dampers = np.hstack([pulls, 0 * drags]), np.hstack([pulls * self.timestep, drags])
        batch.expand("actuator_gainprm")[ids, :, 0] = np.repeat(gains, 3, axis=1)
        batch.expand("actuator_biasprm")[ids, :, 1:3] = -np.repeat(np.stack([gains, dampers], axis=-1), 3, axis=1)
