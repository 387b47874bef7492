"""Fast Gymnasium robot environments, tuned controllers, and skill packs that anyone can re-run.

Importing simlab only registers its environments. Everything else loads when it is first used.
"""

from simlab.ctrl_c import die_on_ctrl_c_if_command

die_on_ctrl_c_if_command()  # before the imports that take time

import gymnasium
import lazy_loader

from simlab.registry import TASKS as _TASKS, register_controller, register_problem, register_task

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # __init__.pyi lists the public names

register_task("CableEndReach-v0", "simlab.envs.tasks.cable:CableEndReach")
register_task("CableEndReachHard-v0", "simlab.envs.tasks.cable:CableEndReachHard")
register_task("CableThread-v0", "simlab.envs.tasks.manipulation.thread:CableThread")
register_task("CableRoute-v0", "simlab.envs.tasks.manipulation.route:CableRoute")
register_task("CableShape-v0", "simlab.envs.tasks.manipulation.shape:CableShape")
register_task("CableWhip-v0", "simlab.envs.tasks.manipulation.whip:CableWhip")
register_task("PandaCableThread-v0", "simlab.envs.tasks.manipulation.thread:PandaCableThread")
register_task("PandaTracking-v0", "simlab.envs.tasks.robots:PandaTracking")
register_task("AllegroTracking-v0", "simlab.envs.tasks.robots:AllegroTracking")
register_task("JointTracking-v0", "simlab.envs.tasks.robots:JointTracking")
register_task("HugTracking-v0", "simlab.envs.tasks.hand:HugTracking")
register_problem("PandaCalibration-v0", "simlab.calibration.panda:PandaCalibration")
register_problem("PandaIdentification-v0", "simlab.identification.problem:Identification")
register_problem("ArmIdentification-v0", "simlab.identification.problem:Identification")
# These two exist only with a user's recordings.
_TASKS.add("ServoCalibration-v0", "simlab.calibration.servos.problem:ServoCalibration", listed=False)
_TASKS.add("CableCalibration-v0", "simlab.calibration.cables.problem:CableCalibration", listed=False)

for _runner, _threshold in {"HalfCheetah": 4800.0, "Hopper": 3800.0, "Walker2d": None, "Ant": 6000.0}.items():
    gymnasium.register(
        f"simlab/{_runner}-v5",
        entry_point="simlab.envs.runner_envs:RunnerEnv",
        vector_entry_point="simlab.envs.runner_envs:RunnerVectorEnv",
        kwargs={"runner": _runner},
        max_episode_steps=1000,
        reward_threshold=_threshold,
    )

register_controller("pd", "simlab.controllers.reach:ProportionalDerivative")
register_controller("pid", "simlab.controllers.reach:ProportionalIntegralDerivative")
register_controller("mlp", "simlab.controllers.mlp:Mlp")
register_controller("onnx", "simlab.controllers.onnx_graph:OnnxGraph")
register_controller("release", "simlab.controllers.reach:Release")
register_controller("random_actions", "simlab.controllers.random_actions:RandomActions")
register_controller("thread", "simlab.controllers.threading:Thread")
register_controller("thread_beside", "simlab.controllers.threading:ThreadBeside")
register_controller("weave", "simlab.controllers.routing:Weave")
register_controller("weave_mirrored", "simlab.controllers.routing:WeaveMirrored")
register_controller("bend", "simlab.controllers.shaping:Bend")
register_controller("carry", "simlab.controllers.shaping:Carry")
register_controller("swing", "simlab.controllers.whipping:Swing")
register_controller("stretch", "simlab.controllers.whipping:Stretch")
register_controller("zero", "simlab.controllers.zero:Zero")
