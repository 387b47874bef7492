"""CableEndReach: a force on a clamped cable's free end must bring it to a goal, and hold it there."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simlab.arrays import Bools, Floats, within_unit_ball
from simlab.envs.assets import Assets
from simlab.envs.layout import Layout
from simlab.envs.noise import gaussian, noise_keys
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.plots import Plot
from simlab.envs.task import Score, Start, Task
from simlab.envs.tasks.cable_config import MAX_VARIATION, VARIED, CableConfig, HardCableConfig, scaled
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput
from simlab.physics import scene
from simlab.physics.cable import make_cable_engine
from simlab.physics.cable.model import ANCHOR, Material, check_cable
from simlab.physics.engine import CONTACT, Engine


class CableEndReach(Task[CableConfig]):
    """Pull a clamped cable's free end to a goal, and hold it there."""

    Config = CableConfig
    baseline = "pd"
    controls = ("zero", "release")
    failures = ("self_contact", "workspace")
    ppo = {
        "steps": 600_000,
        "rollout": 16,
        "minibatch": 512,
        "discount": 0.95,
        "gae_lambda": 0.9,
        "noise": 0.2,
        "entropy": -0.01,
    }

    units = {"distance": "m", "effort": "N²·s", "cost": "s"}
    units |= {"tip_position": "m", "tip_velocity": "m/s", "target": "m", "points": "m"}

    action_size = 3
    signals = ("tip_position",)
    options = Layout(target=3)

    def __init__(self, name: str, config: CableConfig, assets: Assets) -> None:
        super().__init__(name, config, assets)
        self.observation = Layout(tip_position=3, tip_velocity=3, target=3, last_action=3, points=(config.points, 3))
        # `actions` has the latest first, and the one in effect last.
        self.memory = Layout(target=3, actions=(config.delay + 1, 3), distance=(), effort=(), strayed=(), noise_key=())
        self._noise = np.repeat([config.velocity_noise, config.position_noise], [3, 3 * config.points])
        self._noisy = bool(self._noise.any())
        self.model_parameters = Parameters(*(_material_parameter(config, name) for name in Material._fields))
        self.control_bounds = {"force": config.force_limit, "goal_radius": config.tolerance}
        self.units = self.units | dict.fromkeys(("action", "last_action"), f"{config.force_limit:g} N")
        self.success_condition = f"The cable's free end is within {config.tolerance:g} m of the goal."
        self.plots = (
            Plot(signal="distance", title="Distance to the goal", unit="m", limit=config.tolerance),
            Plot(signal="force", title="Force", unit="N", limit=config.force_limit),
        )

    def make_engine(self, size: int, threads: int) -> Engine:
        c = self.config
        return make_cable_engine(
            c.engine, c.material, c.points, c.timestep, size, threads, c.self_contact == "end", c.device
        )

    def begin(self, worlds: Worlds, start: Start) -> None:
        c = self.config
        scales = np.array([rng.uniform(1 - c.variation, 1 + c.variation, len(VARIED)) for rng in start.rngs])
        material = scaled(c.material, scales)._replace(**start.parameters)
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
        elif c.goal == "anywhere":
            starts = zip(start.rngs, first_joint, material.length - segment, tip, strict=True)
            target = np.array([self._goal_anywhere(*one) for one in starts])
        else:
            target = tip + c.goal_offset + [rng.uniform(-c.goal_jitter, c.goal_jitter, 3) for rng in start.rngs]
            arm = target - first_joint
            target = np.where((_norm(arm) > reach)[:, None], first_joint + arm * (reach / _norm(arm))[:, None], target)
        worlds["target"], worlds["distance"] = target, _norm(target - tip)
        if self._noisy:
            worlds["noise_key"] = noise_keys(start.keys)

    def act(self, worlds: Worlds, actions: Floats) -> Floats:
        queue = within_unit_ball(actions)[:, None]
        if self.config.delay:
            queue = np.concatenate([queue, worlds["actions"][:, :-1]], axis=1)
        worlds["actions"] = queue
        return queue[:, -1:] * self.config.force_limit

    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        c, tips, action = self.config, signals["tip_position"], worlds["actions"][:, -1]
        apart = np.subtract(tips.T, worlds["target"].T[:, None], order="C")  # NumPy is slow along a short last axis.
        distances = np.sqrt(np.add.reduce(apart * apart)).T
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
        velocity, points = worlds.read("tip_velocity"), worlds.read("points")
        if self._noisy:
            noise = self._noise * gaussian(worlds["noise_key"], worlds["steps"], len(self._noise))
            velocity, points = velocity + noise[:, :3], points + noise[:, 3:]
        return points[:, -3:], velocity, worlds["target"], worlds["actions"][:, 0], points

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

    def centre_line(self, worlds: Worlds) -> Floats:
        return worlds.read("points").reshape(len(worlds), -1, 3)

    def scene(self, worlds: Worlds) -> scene.Scene:
        c, points = self.config, self.centre_line(worlds)
        tip, block = points[:, -1:], 3 * c.radius
        return {
            ("body", "capsules"): scene.capsules(points[:, :-1], points[:, 1:], worlds.get_model()["radius"][:, None]),
            ("fixture", "boxes"): scene.boxes(points[:, :1] - [block, 0, 0], np.diag([1, 1.6, 1.6]) * block),
            ("goal", "spheres"): scene.spheres(worlds["target"][:, None], c.tolerance),
            ("force", "lines"): scene.lines(tip, tip + worlds["actions"][:, -1:] * 0.4 * c.length),
            ("contact", "spheres"): _contacts(points, worlds["stop"] == CONTACT, 4 * c.radius),
        }

    def plotted(self, worlds: Worlds) -> dict[str, Floats]:
        force = _norm(worlds["actions"][:, -1]) * self.config.force_limit
        return {"distance": worlds["distance"][:, None], "force": force[:, None]}

    def features(self, observations: Floats) -> Floats:
        """The way to the goal, at three scales, since it must be found from afar and held to millimetres."""
        seen = self.observation.split(observations)
        error = seen["target"] - seen["tip_position"]
        return np.concatenate([error, np.tanh(10 * error), np.tanh(50 * error)], axis=1)

    def learning_reward(self, worlds: Worlds, rewards: dict[str, Floats]) -> Floats:
        """Each action costs the more the farther off the tip is. A failure costs more than any way to go on."""
        failed = (worlds["stop"] != 0) | (worlds["strayed"] > 0)
        return -np.log1p(2 * worlds["distance"] / self.config.tolerance) / 4 - 30 * failed

    def limits(self, fixed: dict[str, Any]) -> dict[str, Any]:
        c = self.config
        drawn = {
            name: {"low": fixed[name] * (1 - c.variation), "high": fixed[name] * (1 + c.variation)} for name in VARIED
        }
        return {name: value for name, value in fixed.items() if name != "variation" and "weight" not in name} | drawn

    def _goal_anywhere(self, rng: np.random.Generator, first_joint: Floats, free_length: float, tip: Floats) -> Floats:
        c = self.config
        for _ in range(100):
            forward, turn = rng.uniform(c.goal_forward, 1), rng.uniform(0, 2 * np.pi)  # uniform on a cap of the sphere
            direction = np.array([forward, *np.sqrt(1 - forward**2) * np.array([np.cos(turn), np.sin(turn)])])
            goal = first_joint + direction * free_length * rng.uniform(*c.goal_range)
            if not _norm(goal - tip) <= c.tolerance:
                break
        return goal


class CableEndReachHard(CableEndReach):
    """The cable as in a lab: a far goal, a tight tolerance, a late action and noisy observations."""

    Config = HardCableConfig
    controller = "pid"
    training_seeds, held_out_seeds, budget = 48, 100, 480
    ppo = CableEndReach.ppo | {"steps": 3_000_000}


def _norm(vectors: Floats) -> Floats:
    return np.sqrt(np.vecdot(vectors, vectors))


def _contacts(points: Floats, touching: Bools, radius: float) -> Floats:
    """A sphere where each touching cable is nearest to itself, between links that are not neighbours."""
    centres, shares = np.zeros((len(points), 1, 3)), np.linspace(0, 1, 9)[:, None]
    for world in np.flatnonzero(touching):
        along = (points[world, :-1, None] * (1 - shares) + points[world, 1:, None] * shares).reshape(-1, 3)
        links = np.arange(len(along)) // len(shares)
        gaps = np.where(links[:, None] > links + 1, _norm(along[:, None] - along), np.inf)
        centres[world] = along[list(divmod(gaps.argmin(), len(along)))].mean(axis=0)
    return scene.spheres(centres, radius * touching[:, None])


def _material_parameter(config: CableConfig, name: str) -> Parameter:
    low, high = config.bounds(name).values()
    return Parameter(name, getattr(config, name), low * (1 - MAX_VARIATION), high * (1 + MAX_VARIATION))
