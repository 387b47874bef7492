"""A short clip of a Gymnasium environment. Its own renderer may crash, so it runs in a process of its own."""

import io
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from numpy.typing import NDArray

from simlab import offline
from simlab.arrays import Floats
from simlab.envs.gym_task import GymTask

MOST_PICTURES, PICTURES_PER_SECOND = 120, 15
LONGEST_SIDE = 256
MOST_SECONDS = 60
QUIET = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}


def film(task: GymTask, seed: int, actions: Floats, observations: Floats) -> tuple[bytes, list[int]] | None:
    """The start of a traced episode, as a JPEG of pictures in a column, and which frames those are.

    There is none if the environment cannot render, or does not repeat the episode.
    """
    if "rgb_array" not in task.render_modes:
        return None
    every = max(round(1 / (PICTURES_PER_SECOND * task.control_period)), 1)
    frames = sorted({*range(0, len(actions), every), len(actions) - 1})[:MOST_PICTURES]
    episode = seed, task.for_env(actions[1 : frames[-1] + 1]), frames, observations[frames[-1]]
    with suppress(subprocess.SubprocessError, pickle.PicklingError, TypeError):
        done = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            input=cloudpickle.dumps(offline.is_offline()) + cloudpickle.dumps((task.make_env, *episode)),
            env=os.environ | QUIET | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            timeout=MOST_SECONDS,
        )
        return (done.stdout, frames) if done.returncode == 0 and done.stdout else None
    return None


def serve() -> None:
    """The other process."""
    reply = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if pickle.load(sys.stdin.buffer):
        offline.go_offline()
    with reply:
        reply.write(_column_of_pictures(*pickle.load(sys.stdin.buffer)))


def _column_of_pictures(
    make_env: Callable[[str], gymnasium.Env[Any, Any]],
    seed: int,
    actions: NDArray[Any],
    frames: list[int],
    last: Floats,
) -> bytes:
    from PIL import Image

    env, pictures = make_env("rgb_array"), []
    for frame in range(len(actions) + 1):
        observation = env.step(actions[frame - 1])[0] if frame else env.reset(seed=seed)[0]
        if frame in frames:
            picture = Image.fromarray(np.asarray(env.render())).convert("RGB")
            scale = LONGEST_SIDE / max(picture.size) / 16  # whole blocks, so that no picture bleeds into the next
            width, height = (16 * max(round(scale * side), 1) for side in picture.size)
            pictures.append(np.asarray(picture.resize((width, height), Image.Resampling.LANCZOS)))
    if not np.allclose(observation, last, atol=1e-6):
        return b""
    Image.fromarray(np.vstack(pictures)).save(jpeg := io.BytesIO(), "JPEG", quality=75)
    return jpeg.getvalue()
