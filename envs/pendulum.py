"""A task and a controller of your own. Train them with `simlab train Pendulum-v0 --import envs/pendulum.py`."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np
from pydantic import Field

import simlab
from simlab import Controller, Floats, Layout, Parameter, Parameters, Plot, Score, Start, Task, Worlds, scene

LENGTH = 0.4
MODEL = f"""
<mujoco>
  <worldbody>
    <body>
      <joint name="pivot" axis="0 -1 0" damping="0.02"/>
      <geom type="capsule" fromto="0 0 0 0 0 -{LENGTH}" size="0.015"/>
    </body>
  </worldbody>
  <actuator><motor joint="pivot"/></actuator>
</mujoco>
"""


class PendulumConfig(simlab.TaskConfig):
    torque_limit: float = Field(2.0, gt=0, le=100, description="N·m")
    tolerance: float = Field(0.05, gt=0, le=1, description="rad")


class Pendulum(Task[PendulumConfig]):
    """Lift a pendulum to an angle, and hold it there."""

    Config = PendulumConfig
    baseline = "hold"
    controls = ("zero",)

    observation = Layout(angle=(), speed=(), goal=())
    action_size = 1
    signals = ("angle",)
    memory = Layout(goal=1)
    plots = (Plot(signal="error", title="Error", unit="rad"),)
    units = {"error": "rad"}

    def make_engine(self, size: int, threads: int) -> simlab.Engine:
        model = mujoco.MjModel.from_xml_string(MODEL)
        model.opt.timestep = self.config.timestep
        signals = {"angle": simlab.Signal("qpos"), "speed": simlab.Signal("qvel")}
        return simlab.make_engine(simlab.MujocoModel(model, signals), size, self.config.engine, threads)

    def begin(self, worlds: Worlds, start: Start) -> None:
        worlds["goal"] = [rng.uniform(0.5, 1.5, 1) for rng in start.rngs]

    def act(self, worlds: Worlds, actions: Floats) -> Floats:
        return self.config.torque_limit * np.clip(actions, -1, 1)[:, None]

    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        errors = np.abs(signals["angle"][..., 0] - worlds["goal"])
        return Score({"error": -errors.mean(axis=1)}, holding=errors <= self.config.tolerance)

    def observe(self, worlds: Worlds) -> Sequence[Floats]:
        return worlds.read("angle"), worlds.read("speed"), worlds["goal"]

    def metrics(self, worlds: Worlds) -> dict[str, Floats]:
        return {"error": self.plotted(worlds)["error"][:, 0]}

    def plotted(self, worlds: Worlds) -> dict[str, Floats]:
        return {"error": np.abs(worlds.read("angle") - worlds["goal"])}

    def scene(self, worlds: Worlds) -> scene.Scene:
        """The pendulum itself is drawn from its model."""
        goal = LENGTH * np.dstack([np.sin(worlds["goal"]), 0 * worlds["goal"], -np.cos(worlds["goal"])])
        return {("goal", "spheres"): scene.spheres(goal, 0.03)}


class Hold(Controller):
    """A spring and a damper to the goal, with a term against gravity."""

    needs = ("angle", "speed", "goal")

    @classmethod
    def parameters(cls, task: Task[Any]) -> Parameters:
        return Parameters(Parameter("kp", 0.5, 0, 5), Parameter("kd", 0.02, 0, 0.5), Parameter("lift", 0.1, 0, 1))

    def __call__(self, observations: Floats) -> Floats:
        seen, (kp, kd, lift) = self.task.observation.split(observations), self.values.values()
        return (kp * (seen["goal"] - seen["angle"]) - kd * seen["speed"] + lift * np.sin(seen["angle"]))[:, None]


simlab.register_task("Pendulum-v0", Pendulum)
simlab.register_controller("hold", Hold)
