"""Gymnasium's four runners as environments on the `warp` engine, with Gymnasium's own starts, resets and info."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, cast

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from simlab.arrays import Bools, Floats, Ints, Rows
from simlab.envs.adapter import check_action
from simlab.envs.batch import MAX_WORLDS, all_cores
from simlab.envs.ranges import Ranges
from simlab.envs.rendering import RENDER_MODES, Renderer, Rendering
from simlab.envs.runners import RUNNERS, Info, Runner
from simlab.envs.seeds import check_seed
from simlab.envs.vector_protocol import (
    final_entries,
    read_autoreset_mode,
    read_reset_mask,
    read_step_limit,
    seed_of_each,
    with_masks,
)
from simlab.errors import BadInput
from simlab.physics.choice import make_engine
from simlab.physics.drawing.figure import Figure
from simlab.physics.model_fields import with_fields
from simlab.physics.mujoco_engine import MujocoModel, Signal
from simlab.physics.mujoco_log import silence_mujoco
from simlab.physics.scene import Scene
from simlab.physics.tree.engine import TreeEngine
from simlab.validation import whole_number

ALL = slice(None)


def _describe(rules: Runner) -> MujocoModel:
    own_file = rules.xml_file.startswith((".", "/", "~"))  # Gymnasium's rule
    path = Path("" if own_file else Path(gymnasium.__file__).parent / "envs/mujoco/assets", rules.xml_file)
    silence_mujoco()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*settotalmass")  # in Gymnasium's own file
        try:
            model = mujoco.MjModel.from_xml_path(str(path.expanduser()))
        except ValueError as error:
            raise BadInput(f"{path}: {error}") from None
    return MujocoModel(model, {"qpos": Signal("qpos"), "qvel": Signal("qvel"), **rules.signals(model)})


class RunnerBatch:
    """A batch of one runner. A world whose simulation fails ends there, with its last observation and no reward."""

    def __init__(self, runner: str, size: int, threads: int, options: Info) -> None:
        self.rules = rules = RUNNERS[runner].check(options, "options")
        description = with_fields(_describe(rules), rules.ranges)
        self.model = description.model
        self._signals = [name for name in ("place", "forces") if name in description.signals]
        self.engine = cast(TreeEngine, make_engine(description, size, "warp", threads, device=rules.device))
        self.ranges = Ranges(rules.ranges, self.engine.get_model(slice(1)))
        self.dt = self.model.opt.timestep * rules.frame_skip
        self.name, self.size, self.control_period = f"simlab/{runner}-v5", size, self.dt
        self.figure, self._has_begun = Figure(self.model), False
        self.scene: Callable[[Rows], Scene] | None = partial(self.figure.scene, self.engine)
        self._rest, self._place = self.engine.get_state(slice(1)), self.engine.read(ALL, "place")
        self._no_forces = np.zeros((size, 6 * self.model.nbody))
        self.observation = np.hstack(rules.observe(*self._joints(), self._no_forces))
        self.observation_space = Box(-inf, inf, self.observation.shape[1:], np.float64)
        self.action_space = Box(*self.model.actuator_ctrlrange.T.astype(np.float32))

    def reset(self, worlds: Ints, rngs: Sequence[np.random.Generator]) -> Info:
        m, rules, states = self.model, self.rules, self._rest.repeat(len(worlds), axis=0)
        qpos, qvel = states[:, 1 : 1 + m.nq], states[:, 1 + m.nq : 1 + m.nq + m.nv]
        qpos += rules.uniform_noise(rngs, m.nq)
        qvel += rules.start_velocity(rngs, m.nv)
        if self.ranges.table:  # from child streams, which leave Gymnasium's own draws as they are
            self.engine.set_model(worlds, self.ranges.draw(np.array([rng.spawn(1)[0].integers(2**53) for rng in rngs])))
        self.engine.set_state(worlds, states)
        self._has_begun = True
        self._place[worlds] = self.engine.read(worlds, "place")
        self.observation[worlds] = np.hstack(rules.observe(qpos, qvel, self._no_forces[: len(worlds)]))
        return rules.locate(qpos, m.qpos0)

    def step(self, actions: ArrayLike, worlds: Rows = ALL) -> tuple[Floats, Bools, Info]:
        """Returns the rewards, which worlds have ended, and the info."""
        rules, before = self.rules, self._place[worlds]
        controls = check_action(actions, (len(before), self.model.nu))
        motion = self.engine.advance_lagging(worlds, controls[:, None], rules.frame_skip, self._signals)
        (qpos, qvel), place = self._joints(worlds), motion.signals["place"][:, 0]
        forces = motion.signals["forces"][:, 0] if "forces" in motion.signals else self._no_forces[: len(place)]
        velocity = (place - before).T / self.dt
        terms, ended = rules.judge(qpos, qvel, forces)
        terms["reward_forward"] = rules.forward_reward_weight * velocity[0]
        effort = np.square(actions if getattr(actions, "dtype", None) == np.float32 else controls).sum(axis=1)
        terms["reward_ctrl"] = (-rules.ctrl_cost_weight * effort).astype(np.float64)  # rounded as Gymnasium's is
        velocities = dict(zip(("x_velocity", "y_velocity"), velocity, strict=False))
        info = rules.locate(qpos, self.model.qpos0) | velocities | terms
        observation, failed = np.hstack(rules.observe(qpos, qvel, forces)), motion.stop != 0
        if failed.any():
            observation[failed] = self.observation[worlds][failed]
            for values in info.values():
                values[failed] = 0
        self.observation[worlds], self._place[worlds] = observation, place
        return cast(Floats, sum(terms.values())), ended | failed, info

    def require_episodes(self) -> None:
        if not self._has_begun:
            raise gymnasium.error.ResetNeeded("call reset() first")

    def _joints(self, worlds: Rows = ALL) -> tuple[Floats, Floats]:
        return self.engine.read(worlds, "qpos"), self.engine.read(worlds, "qvel")


class _Curriculum:
    batch: RunnerBatch

    def set_ranges(self, ranges: object) -> None:
        """Give some of the model's fields a new [low, high], for the episodes that begin from now on."""
        self.batch.ranges = self.batch.ranges.changed(ranges)


class RunnerEnv(gymnasium.Env[Floats, ArrayLike], EzPickle, _Curriculum, Rendering):
    metadata = {"render_modes": RENDER_MODES}

    def __init__(
        self, runner: str, render_mode: str | None = None, width: int = 480, height: int = 480, **options: object
    ) -> None:
        EzPickle.__init__(self, runner, render_mode, width, height, **options)
        self.batch = batch = RunnerBatch(runner, 1, 1, options)
        self.renderer, self.render_mode = Renderer(batch, render_mode, width, height, 1), render_mode
        self.metadata = {"render_modes": self.renderer.modes, "render_fps": round(1 / batch.dt)}
        self.observation_space, self.action_space, self.dt = batch.observation_space, batch.action_space, batch.dt

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=None if seed is None else check_seed(seed))
        info = self.batch.reset(np.arange(1), [self.np_random])
        self.renderer.show(self.batch)
        return self.batch.observation[0].copy(), {key: values[0] for key, values in info.items()}

    def step(self, action: ArrayLike) -> tuple[Floats, float, bool, bool, Info]:
        check_action(action, (self.batch.model.nu,))
        rewards, ended, info = self.batch.step(np.asarray(action)[None])
        own = {key: values[0] for key, values in info.items()}
        self.renderer.show(self.batch)
        return self.batch.observation[0].copy(), rewards[0], bool(ended[0]), False, own

    def render(self) -> Any:
        return self.renderer.frame(self.batch)

    def close(self) -> None:
        self.renderer.close()


class RunnerVectorEnv(VectorEnv[Floats, ArrayLike, NDArray[Any]], _Curriculum, Rendering):
    def __init__(
        self,
        runner: str,
        num_envs: int = 1,
        threads: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        width: int = 480,
        height: int = 480,
        **options: object,
    ) -> None:
        mode = read_autoreset_mode(autoreset_mode)
        self.num_envs = size = whole_number(num_envs, "num_envs", MAX_WORLDS)
        threads = all_cores() if threads is None else threads
        self.batch = batch = RunnerBatch(runner, size, threads, options)
        self.renderer, self.render_mode = Renderer(batch, render_mode, width, height, threads), render_mode
        self.metadata = {"autoreset_mode": mode, "render_modes": self.renderer.modes, "render_fps": round(1 / batch.dt)}
        self.dt = batch.dt
        self.single_observation_space, self.single_action_space = batch.observation_space, batch.action_space
        self.observation_space = batch_space(batch.observation_space, size)
        self.action_space = batch_space(batch.action_space, size)
        self._limit = read_step_limit(max_episode_steps) or inf
        self._rngs: dict[int, np.random.Generator] = {}
        self._ages, self._over = np.zeros(size, np.int64), np.zeros(size, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Floats, Info]:
        """World i gets `seed + i`, or its entry of a list. `options["reset_mask"]` picks the worlds to reset."""
        mask = read_reset_mask((options or {}).get("reset_mask"), self.num_envs)
        each = seed_of_each(seed, self.num_envs)
        seeds = {world: None if one is None else check_seed(one) for world, one in enumerate(each) if mask[world]}
        for world, one in seeds.items():
            if one is not None or world not in self._rngs:
                self._rngs[world] = np.random.default_rng(one)
        info = self._restart(mask, {})
        self.renderer.show(self.batch)
        return self.batch.observation.copy(), info

    def step(self, actions: ArrayLike) -> tuple[Floats, Floats, Bools, Bools, Info]:
        mode, stepping = self.metadata["autoreset_mode"], ~self._over
        if len(self._rngs) < self.num_envs or (mode == AutoresetMode.DISABLED and not stepping.all()):
            raise gymnasium.error.ResetNeeded("a world has not begun, or has ended; call reset()")
        rewards, ended, found = self.batch.step(actions)
        self._ages += 1
        ended, truncated = ended & stepping, (self._ages >= self._limit) & stepping
        self._over, info = ended | truncated, _only(found, stepping)
        if mode == AutoresetMode.NEXT_STEP and not stepping.all():
            info = self._restart(~stepping, info)
        elif mode == AutoresetMode.SAME_STEP and (over := self._over.copy()).any():
            final = final_entries(self.batch.observation, _only(found, over), over)
            info = self._restart(over, _only(found, ~over)) | final
        self.renderer.show(self.batch)
        return self.batch.observation.copy(), np.where(stepping, rewards, 0.0), ended, truncated, info

    def render(self) -> Any:
        return self.renderer.frames(self.batch, range(self.num_envs))

    def close_extras(self, **options: Any) -> None:
        self.renderer.close()

    def _restart(self, mask: Bools, info: Info) -> Info:
        """Adds the worlds' first info to that of the others."""
        worlds = np.flatnonzero(mask)
        if len(worlds):
            self._ages[worlds], self._over[worlds] = 0, False
            for key, values in self.batch.reset(worlds, [self._rngs[world] for world in worlds.tolist()]).items():
                info.setdefault(key, np.zeros(self.num_envs))[worlds] = values
                info[f"_{key}"] = info.get(f"_{key}", False) | mask
        return info


def _only(info: Info, mask: Bools) -> Info:
    """The info of some worlds."""
    return with_masks({key: np.where(mask, values, 0.0) for key, values in info.items()}, mask) if mask.any() else {}
