"""Learning with Stable-Baselines3: a `VecEnv` on the native batch, and a policy frozen into an ordinary pack."""

from importlib.util import find_spec

if not find_spec("stable_baselines3"):
    raise ModuleNotFoundError(
        'simlab.rl needs the extra "rl". In a clone of simlab, run: pip install ".[rl]"', name="stable_baselines3"
    )

from simlab.rl.freeze import freeze_policy
from simlab.rl.vec_env import SimlabVecEnv

__all__ = ["SimlabVecEnv", "freeze_policy"]
