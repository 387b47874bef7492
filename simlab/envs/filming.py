"""A short clip of a Gymnasium environment. Its own renderer may crash, so it runs in a process of its own."""

import faulthandler
import io
import pickle
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.envs.child_process import start_server
from simlab.envs.gym_task import GymTask

MOST_PICTURES, PICTURES_PER_SECOND = 120, 15
LONGEST_SIDE = 256
MOST_SECONDS = 60
DRAWN_WITH_PYGAME = "gymnasium.envs.classic_control", "gymnasium.envs.box2d"
NO_DEVICES = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}


def film(task: GymTask, seed: int, actions: Floats, observations: Floats) -> tuple[bytes, list[int]] | None:
    """The start of a traced episode, as a JPEG of pictures in a column, and which frames those are.

    There is none if the environment cannot render, or does not repeat the episode.
    """
    if "rgb_array" not in task.render_modes:
        return None
    if task.env_class.__module__.startswith(DRAWN_WITH_PYGAME) and not find_spec("pygame"):
        return None  # which a process would take a second to find out
    every = max(round(1 / (PICTURES_PER_SECOND * task.control_period)), 1)
    frames = sorted({*range(0, len(actions), every), len(actions) - 1})[:MOST_PICTURES]
    episode = seed, task.for_env(actions[1 : frames[-1] + 1]), frames, observations[frames[-1]]
    with (
        suppress(ChildProcessError, EOFError, pickle.PicklingError, TypeError),
        closing(start_server(lambda: partial(_column_of_pictures, task.make_env), quiet=True, **NO_DEVICES)) as child,
    ):
        child.send(*episode)
        child.receive()
        return (jpeg, frames) if (jpeg := child.receive()) else None
    return None


def _column_of_pictures(
    make_env: Callable[[str], gymnasium.Env[Any, Any]],
    seed: int,
    actions: NDArray[Any],
    frames: list[int],
    last: Floats,
) -> bytes:
    from PIL import Image

    faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)  # which ends even a renderer that hangs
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
