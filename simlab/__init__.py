"""Fast Gymnasium robot environments, tuned controllers, and skill packs that anyone can re-run.

Importing simlab only registers its environments. Everything else loads when it is first used.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from simlab.errors import BadInput
from simlab.registry import register_controller, register_task

if TYPE_CHECKING:
    from simlab.live.session import LiveSession
    from simlab.packs.skill import load_skill
    from simlab.packs.verify import verify_pack
    from simlab.workflows.evaluate import evaluate
    from simlab.workflows.identify import identify
    from simlab.workflows.qualify import qualify
    from simlab.workflows.train import train

__version__ = "0.1.0"
__all__ = [
    "BadInput",
    "LiveSession",
    "evaluate",
    "identify",
    "load_skill",
    "qualify",
    "register_controller",
    "register_task",
    "train",
    "verify_pack",
]

_HOMES = {
    "LiveSession": "live.session",
    "evaluate": "workflows.evaluate",
    "identify": "workflows.identify",
    "load_skill": "packs.skill",
    "qualify": "workflows.qualify",
    "train": "workflows.train",
    "verify_pack": "packs.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simlab' has no attribute {name!r}")
    return resolve_name(f"simlab.{_HOMES[name]}:{name}")


register_task("CableEndReach-v0", "simlab.envs.tasks.cable:CableEndReach")
register_task("CableEndReachHard-v0", "simlab.envs.tasks.cable:CableEndReachHard")
register_task("PandaTracking-v0", "simlab.envs.tasks.robots:PandaTracking")
register_task("AllegroTracking-v0", "simlab.envs.tasks.robots:AllegroTracking")
register_task("JointTracking-v0", "simlab.envs.tasks.robots:JointTracking")
register_task("HugTracking-v0", "simlab.envs.tasks.hand:HugTracking")
register_task("PandaCalibration-v0", "simlab.calibration.panda:PandaCalibration")
register_task("PandaIdentification-v0", "simlab.identification.task:ArmIdentification")
register_task("ArmIdentification-v0", "simlab.identification.task:ArmIdentification")

register_controller("pd", "simlab.controllers.reach:ProportionalDerivative")
register_controller("pid", "simlab.controllers.reach:ProportionalIntegralDerivative")
register_controller("mlp", "simlab.controllers.mlp:Mlp")
register_controller("release", "simlab.controllers.reach:Release")
register_controller("zero", "simlab.controllers.zero:Zero")
