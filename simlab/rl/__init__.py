"""Stable-Baselines3 on our native batches, and its policies as skill packs. Needs the extra `rl`."""
