"""CableEndReach: a force on a clamped cable's free end must bring it to a goal, and hold it there."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from simlab.arrays import Bools, Floats
from simlab.envs.assets import Assets
from simlab.envs.config import TaskConfig
from simlab.envs.layout import Layout
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.plots import Plot
from simlab.envs.task import Score, Start, Task
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput
from simlab.physics import scene
from simlab.physics.cable import make_cable_engine
from simlab.physics.cable.model import ANCHOR, Material, check_cable
from simlab.physics.engine import CONTACT, Engine

VARIED = ("length", "radius", "density", "bend", "twist")
MAX_VARIATION = 0.2

Offset = Annotated[float, Field(ge=-100, le=100)]


class CableConfig(TaskConfig):
    defaults = {"timestep": 0.001, "horizon": 6.0, "gain_margin": 1.3}

    engine: Literal["warp", "mujoco"] = Field("warp", description="Our kernel, or the reference")
    length: float = Field(0.5, ge=0.01, le=100, description="m")
    radius: float = Field(0.004, ge=1e-4, le=1, description="m")
    points: int = Field(21, ge=5, le=65, description="Along the centre line: one more than the capsules")
    density: float = Field(1000.0, ge=10, le=1e5, description="kg/m³")
    bend: float = Field(1e5, ge=0, le=1e13, description="Young's modulus, Pa")
    twist: float = Field(1e5, ge=0, le=1e13, description="Shear modulus, Pa")
    damping: float = Field(0.03, ge=0, le=1000, description="Of each joint, N·m·s/rad")
    self_contact: Literal["end", "simulate"] = Field("end", description="Only MuJoCo can simulate it")

    variation: float = Field(0.08, ge=0, le=MAX_VARIATION, description="Each seed scales the cable by 1 ± this")
    settle: float = Field(1.0, ge=0, le=10, description="Time with no force before the episode, s")
    goal_offset: tuple[Offset, Offset, Offset] = Field((0.06, 0.05, 0.04), description="From the settled tip, m")
    goal_jitter: float = Field(0.005, ge=0, le=100, description="Each seed moves the goal by ± this on each axis, m")
    goal_reach: float = Field(0.98, gt=0, le=1, description="A goal lies within this share of the free length")
    tolerance: float = Field(0.025, gt=0, le=100, description="The goal's radius, m")
    workspace: float = Field(1.1, gt=0, description="The tip stays within this many lengths of the anchor")
    force_limit: float = Field(2.0, gt=0, le=1e4, description="N")

    progress_weight: float = Field(1.0, ge=0, le=1e6, description="Reward for coming closer, 1/m")
    effort_weight: float = Field(0.001, ge=0, le=1e6, description="Penalty on force, 1/(N²·s)")

    @property
    def material(self) -> Material:
        return Material(*(getattr(self, name) for name in Material._fields))

    @model_validator(mode="after")
    def _check_cable(self) -> Self:
        if self.self_contact == "simulate" and self.engine != "mujoco":
            raise ValueError('self_contact="simulate" needs engine="mujoco"')
        if np.linalg.norm(np.maximum(np.abs(self.goal_offset) - self.goal_jitter, 0)) <= self.tolerance:
            raise ValueError("goal_offset, less goal_jitter, must put the goal farther from the tip than tolerance")
        extremes = np.array(list(itertools.product([1 - self.variation, 1 + self.variation], repeat=len(VARIED))))
        check_cable(_scaled(self.material, extremes), self.points, self.force_limit, self.timestep, self.control_period)
        return self


class CableEndReach(Task[CableConfig]):
    """Pull a clamped cable's free end to a goal, and hold it there."""

    Config = CableConfig
    baseline = "pd"
    controls = ("zero", "release")
    failures = ("self_contact", "workspace")

    action_size = 3
    signals = ("tip_position",)
    memory = Layout(target=3, last_action=3, distance=(), effort=(), strayed=())
    options = Layout(target=3)

    def __init__(self, name: str, config: CableConfig, assets: Assets) -> None:
        super().__init__(name, config, assets)
        self.observation = Layout(tip_position=3, tip_velocity=3, target=3, last_action=3, points=(config.points, 3))
        self.model_parameters = Parameters(*(_material_parameter(config, name) for name in Material._fields))
        self.plots = (
            Plot(signal="distance", title="Distance to the goal", unit="m", limit=config.tolerance),
            Plot(signal="force", title="Force", unit="N", limit=config.force_limit),
        )

    def make_engine(self, size: int, threads: int) -> Engine:
        c = self.config
        return make_cable_engine(c.engine, c.material, c.points, c.timestep, size, threads, c.self_contact == "end")

    def begin(self, worlds: Worlds, start: Start) -> None:
        c = self.config
        scales = np.array([rng.uniform(1 - c.variation, 1 + c.variation, len(VARIED)) for rng in start.rngs])
        material = _scaled(c.material, scales)._replace(**start.parameters)
        if start.parameters:
            self.check_model(material._asdict())
        worlds.set_model(material._asdict())
        worlds.settle(np.zeros((len(worlds), 3)), c.steps_in(c.settle))

        tip, segment = worlds.read("tip_position"), material.length / (c.points - 1)
        first_joint, reach = ANCHOR + np.outer(segment, [1, 0, 0]), c.goal_reach * (material.length - segment)
        if "target" in start.options:
            target = start.options["target"]
            if np.any(_norm(target - tip) <= c.tolerance):
                raise BadInput(f"the target must be farther from the settled tip than the tolerance, {c.tolerance:g} m")
            if np.any(beyond := _norm(target - first_joint) > reach):
                raise BadInput(f"the target must be within {reach[beyond][0]:.3f} m of the first joint to be in reach")
        else:
            target = tip + c.goal_offset + [rng.uniform(-c.goal_jitter, c.goal_jitter, 3) for rng in start.rngs]
            arm = target - first_joint
            target = np.where((_norm(arm) > reach)[:, None], first_joint + arm * (reach / _norm(arm))[:, None], target)
        worlds["target"], worlds["distance"] = target, _norm(target - tip)

    def act(self, worlds: Worlds, actions: Floats) -> Floats:
        worlds["last_action"] = action = within_unit_ball(actions)
        return action[:, None] * self.config.force_limit

    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        c, tips, action = self.config, signals["tip_position"], worlds["last_action"]
        distances = _norm(tips - worlds["target"][:, None])
        progress = (worlds["distance"] - distances[:, -1]) * c.progress_weight
        effort = np.vecdot(action, action) * (c.force_limit**2 * c.control_period)
        worlds["distance"] = distances[:, -1]
        worlds["effort"] += effort
        if c.workspace < 1:  # the cable cannot stretch, so it can never leave a wider one
            worlds["strayed"] += _norm(tips - ANCHOR).max(axis=1) > c.workspace * worlds.get_model()["length"]
        return Score({"progress": progress, "effort": effort * -c.effort_weight}, distances <= c.tolerance)

    def ends(self, worlds: Worlds) -> dict[str, Bools]:
        return {"self_contact": worlds["stop"] == CONTACT, "workspace": worlds["strayed"] > 0, **super().ends(worlds)}

    def observe(self, worlds: Worlds) -> Sequence[Floats]:
        read = worlds.read
        return read("tip_position"), read("tip_velocity"), worlds["target"], worlds["last_action"], read("points")

    def metrics(self, worlds: Worlds) -> dict[str, Floats]:
        return {"distance": worlds["distance"], "effort": worlds["effort"]}

    def cost(self, worlds: Worlds, success: Bools) -> Floats:
        """The time to succeed. A failure costs the horizon, and more the farther from the goal that it ends."""
        c = self.config
        return np.where(
            success, worlds["steps"] * c.timestep, c.horizon * (1 + np.fmin(worlds["distance"] / c.length, 1))
        )

    def check_model(self, parameters: Mapping[str, Floats]) -> None:
        super().check_model(parameters)
        c = self.config
        check_cable(Material(**parameters), c.points, c.force_limit, c.timestep, c.control_period)

    def scene(self, worlds: Worlds) -> scene.Scene:
        c, points = self.config, worlds.read("points").reshape(len(worlds), -1, 3)
        tip, block = points[:, -1:], 3 * c.radius
        return {
            ("body", "capsules"): scene.capsules(points[:, :-1], points[:, 1:], worlds.get_model()["radius"][:, None]),
            ("fixture", "boxes"): scene.boxes(points[:, :1] - [block, 0, 0], np.diag([1, 1.6, 1.6]) * block),
            ("goal", "spheres"): scene.spheres(worlds["target"][:, None], c.tolerance),
            ("force", "lines"): scene.lines(tip, tip + worlds["last_action"][:, None] * 0.4 * c.length),
        }

    def plotted(self, worlds: Worlds) -> dict[str, Floats]:
        force = _norm(worlds["last_action"]) * self.config.force_limit
        return {"distance": worlds["distance"][:, None], "force": force[:, None]}

    def limits(self) -> dict[str, Any]:
        c, fixed = self.config, super().limits()
        drawn = {
            name: {"low": fixed[name] * (1 - c.variation), "high": fixed[name] * (1 + c.variation)} for name in VARIED
        }
        return {name: value for name, value in fixed.items() if name != "variation" and "weight" not in name} | drawn


def within_unit_ball(vectors: Floats) -> Floats:
    """v / max(1, ‖v‖), for any finite v."""
    halves = vectors * 0.5  # whose norm cannot overflow
    return halves / np.maximum(np.hypot.reduce(halves, axis=-1, keepdims=True), 0.5)


def _norm(vectors: Floats) -> Floats:
    return np.sqrt(np.vecdot(vectors, vectors))


def _scaled(material: Material, scales: Floats) -> Material:
    """A material for each row of `scales`, which has a column for each varied field."""
    return Material(*(np.column_stack([scales, np.ones(len(scales))]) * material).T)


def _material_parameter(config: CableConfig, name: str) -> Parameter:
    low, high = config.bounds(name).values()
    return Parameter(name, getattr(config, name), low * (1 - MAX_VARIATION), high * (1 + MAX_VARIATION))
