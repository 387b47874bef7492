"""The rules that all cable manipulation tasks share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import mujoco
import numpy as np
from mujoco.batch import Batch
from numpy.typing import ArrayLike

from simlab.arrays import Bools, Floats, Ints
from simlab.envs.assets import Assets, FileField
from simlab.envs.layout import Layout
from simlab.envs.material import MaterialFile, read_material
from simlab.envs.noise import TabledGaussian, noise_keys
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.plots import Plot
from simlab.envs.task import Score, Start, Task
from simlab.envs.tasks.manipulation.apparatus import Apparatus
from simlab.envs.tasks.manipulation.cable import HeldCable
from simlab.envs.tasks.manipulation.config import CableTaskConfig
from simlab.envs.tasks.manipulation.fixtures import Fixture
from simlab.envs.tasks.manipulation.gripper import next_velocity
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput
from simlab.physics.choice import make_engine
from simlab.physics.engine import Engine
from simlab.physics.mujoco_engine import MujocoModel, Signal

ConfigT = TypeVar("ConfigT", bound=CableTaskConfig)
STEP_SHARE = 0.1
"""How far a gripper may move in a step, as a share of the way from the cable's axis to that of a rod it touches."""
GRAVITY = 9.81
MARKERS = 13
"""How many of the cable's points are observed, evenly spread from its first to its last."""


class CableTask(Task[ConfigT]):
    """Subclass this, and write `build` and `judge`. An action is the velocity of each axis of each gripper.

    The task's memory has the cable's true `points`, each fixture's parameters, and the parts of `goal`.

    These are optional: `first_shape` and `settle`, for how the cable lies at the start; `goal` and `draw_goal`, for
    a goal that changes with each episode; and `achieved_goal` and `goal_met`, for `GoalObservation`.
    """

    failures: ClassVar[tuple[str, ...]] = ("tension",)
    signals: Sequence[str] = ()
    goal = Layout()
    """What `draw_goal` puts in the memory. The observation ends with it."""
    settle = 0.3
    """How long the cable comes to rest before an episode, s."""

    files: ClassVar[Mapping[str, FileField]] = {"material": FileField(".json")}
    controls: Sequence[str] = ("zero",)
    training_seeds, held_out_seeds = 32, 100

    @abstractmethod
    def build(self) -> tuple[HeldCable, Sequence[Fixture]]:
        """The cable in its grippers, and the fixtures."""

    @abstractmethod
    def judge(self, worlds: Worlds) -> tuple[Floats, Bools]:
        """How far each world is from its goal, m, and whether it has met it. Success also takes a cable at rest."""

    def goal_in_words(self) -> str:
        """What `judge` asks for, as a sentence with the config's numbers."""
        return "The cable meets the task's goal."

    def first_shape(self) -> Floats:
        """The cable's points before it settles, (links + 1, 3). By default it runs straight through the gripper."""
        gripper, along = self.grippers[0], np.arange(self.config.links + 1) - self.cable.grip
        return gripper.position + np.outer(along * self.cable.link, gripper.heading)

    def draw_goal(self, worlds: Worlds, start: Start) -> None:
        """Set the parts of `goal`, once the cable has settled."""

    def __init__(self, name: str, config: ConfigT, assets: Assets) -> None:
        if config.material is not None:
            config = config.made_of(MaterialFile.parse(assets[config.material], "the material"))
        super().__init__(name, config, assets)
        self.cable, self.fixtures = self.build()
        self.grippers = list(self.cable.grippers.values())
        self._parts: list[Apparatus] = [*self.grippers, self.cable, *self.fixtures]
        self._check_speed()
        self._check_weight()
        self.model = _compile(self._parts, config.timestep)
        """The one MuJoCo model that every engine runs."""
        self._first_state = self.state_along(self.first_shape())
        self._lay_out()

    @classmethod
    def read_file(cls, field: str, path: Path, config: ConfigT, assets: Assets) -> bytes:
        return read_material(path).to_json()

    def make_engine(self, size: int, threads: int) -> Engine:
        first, pull = (self.model.sensor(name).adr[0] for name in ("point0", "pull"))
        sensed = {"points": (first, pull), "tip": (pull - 3, pull), "cable": (first, pull + 3), "arm": (0, first)}
        signals = {name: Signal("sensordata", slice(*ends)) for name, ends in sensed.items() if ends[0] < ends[1]}
        starts = {parameter.name: parameter.start for parameter in self.model_parameters}
        description = MujocoModel(
            self.model, {"qpos": Signal("qpos"), "qvel": Signal("qvel"), **signals}, starts, self.write_model
        )
        return make_engine(description, size, self.config.engine, threads)

    def begin(self, worlds: Worlds, start: Start) -> None:
        model = self._draw_model(start) | start.parameters
        worlds.set_model(model)
        for name in self._placed.layout.shapes:
            worlds[name] = model[name]
        worlds.place(self._first_state)
        for gripper in self.grippers:
            gripper.begin(worlds)
        if steps := self.config.steps_in(self.settle):
            worlds.settle(self._controls(worlds, np.zeros((len(worlds), 1, self.action_size)))[:, 0], steps)
        worlds["points"] = worlds["last_points"] = self.read_points(worlds)
        self.draw_goal(worlds, start)
        worlds["error"], worlds["noise_key"] = self.judge(worlds)[0], noise_keys(start.keys)

    def act(self, worlds: Worlds, actions: Floats) -> Floats:
        """The last action takes effect now. The command ramps to it, as far as the limits allow."""
        c, points, velocity = self.config, worlds["points"], worlds["gripper_velocity"]
        held = points.reshape(len(points), -1)[:, self._held]
        reached = next_velocity(c, velocity, c.speed_limit * worlds["last_action"], held - self._low, self._high - held)
        velocities = velocity[:, None] + (reached - velocity)[:, None] * self._ramp
        worlds["gripper_velocity"], worlds["last_action"] = reached, actions.clip(-1, 1)
        worlds["last_points"], worlds["last_error"] = points, worlds["error"]
        return self._controls(worlds, velocities)

    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        """The cable is judged between actions. A goal has held through one if it was met before and after it."""
        c, sensed = self.config, worlds.read("cable").reshape(len(worlds), -1, 3)
        worlds["points"] = points = sensed[:, :-1]
        worlds["tension"] = tension = np.sqrt(_squares(sensed[:, -1]))
        worlds["peak_tension"] = np.maximum(worlds["peak_tension"], tension)
        worlds["error"], met = self.judge(worlds)
        holding = np.zeros((len(points), self.action_steps), bool)
        if len(rows := np.flatnonzero(met)):
            moved = _squares(points[rows] - worlds["last_points"][rows]).max(axis=1)
            rows = rows[moved <= (c.rest_speed * c.control_period) ** 2]
            holding[rows] = worlds["dwell"][rows, None] > 0
            holding[rows, -1] = True
        return Score({"progress": worlds["last_error"] - worlds["error"]}, holding)

    def ends(self, worlds: Worlds) -> dict[str, Bools]:
        return {"tension": worlds["peak_tension"] > self.config.tension_limit, **super().ends(worlds)}

    def observe(self, worlds: Worlds) -> Sequence[Floats]:
        """The velocities are the differences between two noisy sightings."""
        count, keys, steps = len(worlds), worlds["noise_key"], worlds["steps"]
        points, last = worlds["points"].reshape(count, -1), worlds["last_points"].reshape(count, -1)
        seen = points.take(self._seen, axis=1) + self._noise(keys, steps)
        velocities = (
            seen - last.take(self._seen, axis=1) - self._noise(keys, steps - self.action_steps)
        ) / self.config.control_period
        return seen, velocities, points[:, self._held], *(worlds[name].reshape(count, -1) for name in self._remembered)

    def metrics(self, worlds: Worlds) -> dict[str, Floats]:
        return {"error": worlds["error"], "tension": worlds["peak_tension"]}

    def cost(self, worlds: Worlds, success: Bools) -> Floats:
        """The time to succeed. A failure costs the horizon, and more the farther from the goal that it ends."""
        c = self.config
        return np.where(success, worlds["steps"] * c.timestep, c.horizon * (1 + np.fmin(worlds["error"] / c.length, 1)))

    def plotted(self, worlds: Worlds) -> dict[str, Floats]:
        return {name: worlds[name][:, None] for name in ("error", "tension")}

    def centre_line(self, worlds: Worlds) -> Floats:
        return worlds["points"]

    def state_along(self, points: ArrayLike) -> Floats:
        """What `worlds.place` takes, to lay the cable at rest along points a link apart: (links + 1, 3)."""
        return np.append(self.cable.pose(self.model, points), np.zeros(self.model.nv))

    def read_points(self, worlds: Worlds) -> Floats:
        """(worlds, links + 1, 3), from the engine."""
        return worlds.read("points").reshape(len(worlds), -1, 3)

    def write_model(self, batch: Batch, ids: Ints, values: dict[str, Floats]) -> None:
        """Give some worlds of a `mujoco.batch` of `model` these model parameters."""
        for part in self._parts:
            part.write(batch, ids, values)

    def _lay_out(self) -> None:
        """The model parameters, the actions, the observation and the memory, as the parts call for them."""
        config = self.config
        self._placed = Parameters(*(parameter for fixture in self.fixtures for parameter in fixture.parameters))
        friction = Parameter("friction", (config.min_friction + config.max_friction) / 2, 0.05, 1.5)
        self.model_parameters = Parameters(*self.cable.parameters, friction, *self._placed)
        self._held = np.concatenate([3 * point + np.arange(one.axes) for point, one in self.cable.grippers.items()])
        self._low, self._high = np.hstack([[gripper.low, gripper.high] for gripper in self.grippers])
        self._ramp = np.linspace(0, 1, self.action_steps + 1)[1:, None]
        self.action_size, points = len(self._held), (config.links + 1, 3)
        self.markers = np.linspace(0, config.links, MARKERS).round().astype(int)
        self._seen = (3 * self.markers[:, None] + np.arange(3)).ravel()
        self._noise = TabledGaussian(3 * MARKERS, config.position_noise)

        drive = dict.fromkeys(("gripper_velocity", "last_action"), self.action_size)
        self._remembered: dict[str, Any] = {**drive, **self._placed.layout.shapes, **self.goal.shapes}
        self.observation = Layout(
            points=(MARKERS, 3), velocities=(MARKERS, 3), gripper=self.action_size, **self._remembered
        )
        kept = self.memory.shapes | {name: shape for one in self.grippers for name, shape in one.memory.shapes.items()}
        numbers = dict.fromkeys(("error", "last_error", "tension", "peak_tension", "noise_key"), ())
        self.memory = Layout(points=points, last_points=points, **numbers, **self._remembered, **kept)
        self.control_bounds = {"speed": config.speed_limit, "cable_length": config.length}
        self.units = {
            **dict.fromkeys(("points", "gripper", "target", "shape", "error"), "m"),
            "tension": "N",
            "cost": "s",
            **dict.fromkeys(("velocities", "gripper_velocity"), "m/s"),
            **dict.fromkeys(("action", "last_action"), f"{config.speed_limit:g} m/s"),
            **{parameter.name: parameter.unit for parameter in self._placed},
        }
        must_rest = config.rest_speed < config.bounds("rest_speed")["<="]
        rest = f" No point moves faster than {config.rest_speed:g} m/s." * must_rest
        self.success_condition = f"{self.goal_in_words()}{rest} A tension over {config.tension_limit:g} N is a failure."
        self.plots = (
            Plot(signal="error", title="Distance from the goal", unit="m"),
            Plot(signal="tension", title="Tension", unit="N", limit=config.tension_limit),
        )

    def _controls(self, worlds: Worlds, velocities: Floats) -> Floats:
        if len(self.grippers) == 1:
            return self.grippers[0].controls(worlds, velocities)
        shares = zip(self.grippers, np.split(velocities, [self.grippers[0].axes], axis=2), strict=True)
        return np.concatenate([gripper.controls(worlds, share) for gripper, share in shares], axis=2)

    def _draw_model(self, start: Start) -> dict[str, Floats]:
        c, placed = self.config, self._placed
        drawn = uniform(
            start, [-1, -1, -1, -1, c.min_friction, *placed.low], [1, 1, 1, 1, c.max_friction, *placed.high]
        )
        return {
            "stiffness": c.stiffness * c.stiffness_spread ** drawn[:, 0],
            "density": c.density * (1 + c.density_spread * drawn[:, 1]),
            "curvature": c.curvature + c.curvature_spread * drawn[:, 2:4],
            "friction": drawn[:, 4],
            **placed.layout.split(drawn[:, 5:]),
        }

    def _check_speed(self) -> None:
        """Contacts are found between steps, so a step must be short beside the thinnest fixture."""
        c = self.config
        room = min((fixture.radius + c.radius for fixture in self.fixtures), default=np.inf)
        if c.speed_limit * c.timestep > (longest := STEP_SHARE * room):
            raise BadInput(
                f"at speed_limit {c.speed_limit:g} m/s the cable could pass through a fixture between two steps; "
                f"make timestep {longest / c.speed_limit:.2g} s or less"
            )

    def _check_weight(self) -> None:
        c = self.config
        weight = GRAVITY * c.density * (1 + c.density_spread) * c.length
        if self.grippers[0].axes == 3 and weight > c.tension_limit / 2:
            raise BadInput(f"the cable may weigh {weight:.3g} N, which is over half of tension_limit; raise that limit")


def uniform(start: Start, low: ArrayLike, high: ArrayLike) -> Floats:
    """For each world, numbers between `low` and `high`, from its episode's own stream."""
    span = np.subtract(high, low)
    return np.asarray(low) + span * np.array([rng.random(span.shape) for rng in start.rngs])


def _squares(vectors: Floats) -> Floats:
    return np.einsum("...i,...i", vectors, vectors)


def _compile(parts: Sequence[Apparatus], timestep: float) -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.option.timestep, spec.compiler.degree = timestep, False
    spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_EULERDAMP  # the cable's armature does its work
    spec.default.geom.contype = spec.default.geom.conaffinity = 0
    spec.default.geom.density = 0
    spec.worldbody.add_site(name="origin")
    for part in parts:
        part.add_to(spec)
    model = spec.compile()
    for part in parts:
        part.bind(model)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model
