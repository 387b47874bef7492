"""A cable that is dragged over a table, as a user would write the task: a MuJoCo model, and no kernel of its own."""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

import simlab
from simlab import Floats, Layout, Score, Start, Task, TaskConfig, Worlds

DRAGGED_CABLE = "DraggedCable-v0"
LINKS, LENGTH = 20, 0.6
SPEED, DRIFT = 0.2, np.array([-0.1, 0.0])
"""m/s: of the gripper under a full action, and under none."""


def cable_on_a_table(links: int = LINKS) -> mujoco.MjModel:
    """It lies on a box, and can touch itself. A gripper holds one end, and the sensor `tail` follows the other."""
    length = LENGTH / links
    ends = f'<site name="tail" pos="{length} 0 0"/>'
    capsule = f'<geom type="capsule" fromto="0 0 0 {length} 0 0" size="0.003" mass="{0.03 * length}" friction="0.5"/>'
    joint = f'<joint type="ball" stiffness="{0.002 / length}" damping="{0.0001 / length}" armature="1e-7"/>'
    for _ in range(links - 1):
        ends = f'<body pos="{length} 0 0">{joint}{capsule}{ends}</body>'
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco><option timestep="0.002" integrator="implicitfast"/><worldbody>
          <geom type="box" size="1.5 1.5 0.02" pos="0 0 -0.02" friction="0.5"/>
          <body pos="0 0 0.0035"><joint name="x" type="slide" axis="1 0 0"/><joint name="y" type="slide" axis="0 1 0"/>
            <joint damping="0.001"/><geom size="0.01" mass="0.1" contype="0" conaffinity="0"/>{capsule}{ends}</body>
        </worldbody><actuator>
          <position joint="x" kp="200" kv="9"/><position joint="y" kp="200" kv="9"/>
        </actuator><sensor><framepos name="tail" objtype="site" objname="tail"/></sensor></mujoco>""")


class DraggedCable(Task[TaskConfig]):
    """Drag a cable by one end, until the other lies at a goal."""

    Config = TaskConfig
    observation = Layout(joints=4 * LINKS - 1, speeds=3 * LINKS, tail=3, goal=2)
    action_size = 2
    signals = ("tail",)
    memory = Layout(goal=2, gripper=2)

    def make_engine(self, size: int, threads: int) -> simlab.Engine:
        return simlab.make_engine(cable_on_a_table(), size, self.config.engine, threads)

    def begin(self, worlds: Worlds, start: Start) -> None:
        worlds["goal"] = [rng.uniform([-0.6, -0.3], [-0.3, 0.3]) for rng in start.rngs]

    def act(self, worlds: Worlds, actions: Floats) -> Floats:
        worlds["gripper"] += (DRIFT + SPEED * np.clip(actions, -1, 1)) * self.config.control_period
        return worlds["gripper"][:, None]

    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        distances = np.linalg.norm(signals["tail"][..., :2] - worlds["goal"][:, None], axis=2)
        return Score({"distance": -distances.mean(axis=1)}, holding=distances < 0.02)

    def observe(self, worlds: Worlds) -> Sequence[Floats]:
        return worlds.read("qpos"), worlds.read("qvel"), worlds.read("tail"), worlds["goal"]


simlab.register_task(DRAGGED_CABLE, DraggedCable)
