"""PPO from scratch, frozen into a pack and tried on 100 unseen seeds: python examples/ppo.py [TASK [STEPS [SEED]]]"""

import sys

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from simlab.rl import SimlabVecEnv, freeze_policy


def learn(task: str = "CableEndReach-v0", steps: int = 500_000, seed: int = 0) -> PPO:
    torch.set_num_threads(1)  # the network is too small to gain from more
    env = VecNormalize(VecMonitor(SimlabVecEnv(task, num_envs=128)), gamma=0.95)
    model = PPO(
        "MlpPolicy",
        env,
        learning_rate=LinearSchedule(1e-3, 0, end_fraction=1),
        n_steps=32,
        batch_size=512,
        n_epochs=5,
        gamma=0.95,
        policy_kwargs={"log_std_init": -2},  # the cable is light, and the default noise would thrash it about
        seed=seed,  # the worlds get this seed and the 127 after it
        verbose=1,
    )
    return model.learn(steps, log_interval=25)


if __name__ == "__main__":
    model = learn(*sys.argv[1:2], *map(int, sys.argv[2:4]))
    result = freeze_policy(model, eval_seeds="1000000-1000099")
    solved = sum(episode.success for episode in result.episodes)
    print(f"Solved {solved} of {len(result.episodes)} unseen seeds. The pack is in {result.save()}")
