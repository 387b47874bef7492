"""Proximal policy optimisation (Schulman and others, 2017), from top to bottom.

Each round plays a rollout in all worlds, estimates its advantages, and improves the actor and the critic. Every sum
is taken in one order, and the two networks share nothing, so the result is the same on any number of threads.
"""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeGuard, cast

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from simlab.arrays import Bools, Floats, Ints, Singles
from simlab.controllers.mlp import Mlp
from simlab.envs.batch import all_cores
from simlab.envs.parts import Learning, part
from simlab.errors import BadInput
from simlab.interruption import check_cancelled
from simlab.physics.threads import run_together
from simlab.tuning.control import ControlProblem
from simlab.tuning.evidence import CurvePoint
from simlab.tuning.network import Network, RunningMoments
from simlab.tuning.policy import StochasticPolicy
from simlab.tuning.ppo_settings import PpoSettings
from simlab.tuning.problem import Problem
from simlab.tuning.search import Search
from simlab.tuning.trainer import ProgressStore, Trained, Trainer, TrainingProgress
from simlab.tuning.training_worlds import TrainingWorlds

FINALISTS = (0.8, 0.85, 0.9, 0.94, 0.97, 1.0)
"""The policies at these shares of the training are tried on the training cases without noise, and the best is kept."""
WARM_UP = 0.05
"""From an earlier policy, the critic learns alone for this share of the training, lest its errors undo that policy."""
CRITIC_WIDTHS = 64, 64
CURVE_POINTS = 200
SECONDS_BETWEEN_SAVES, EARLY_SAVES = 10, (1, 8)
LARGEST_PARAMETER = 1e3
"""Sound weights stay near 1, since the inputs and the values are scaled."""


@dataclass
class Ppo(Trainer):
    """Trains an `mlp`. Its budget is that of the last choice among finalists; `settings.steps` limits the learning."""

    name = "PPO"

    budget: int = len(FINALISTS) + 1
    settings: PpoSettings = field(default_factory=PpoSettings)
    saved: ProgressStore | None = None

    def fit(self, problem: Problem[Any]) -> Trained:
        with threadpool_limits(1, "blas"):
            learner = Learner(cast(ControlProblem, problem), self.settings, self.seed, self.start)
            if self.saved and (state := self.saved.load()):
                learner.restore(state)
            last_save = time.monotonic()
            while learner.round < learner.rounds:
                learner.learn_a_round()
                due = time.monotonic() > last_save + SECONDS_BETWEEN_SAVES or learner.round in EARLY_SAVES
                if self.saved and due:
                    self.saved.store(learner.save(), learner.candidate())
                    last_save = time.monotonic()
                if self.progress:
                    latest = learner.curve[-1][1] if learner.curve else math.nan
                    self.progress(TrainingProgress(learner.steps, learner.rounds * learner.samples, -latest, "steps"))
            search = Search(problem, Ppo(seed=self.seed))
            search.evaluate(np.array(learner.finalists[::-1]))
        best, history = search.result()
        curve = [
            CurvePoint(
                steps=int(steps), mean_return=mean, success_rate=rate if problem.judged_by == "success" else None
            )
            for steps, mean, rate in learner.curve
        ]
        facts = {"steps": learner.steps, "settings": self.settings.plain(), "curve": curve}
        return Trained(best, history.model_copy(update=facts))


def learns(problem: Problem[Any]) -> TypeGuard[ControlProblem]:
    return isinstance(problem, ControlProblem) and issubclass(problem.controller, Mlp)


def settings_for(problem: ControlProblem, given: Mapping[str, object]) -> PpoSettings:
    return PpoSettings.chosen(part(Learning, problem.task).ppo, given)


def policies_along_the_way(
    problem: ControlProblem, settings: PpoSettings, seed: int, start: Floats | None, count: int
) -> Iterator[Floats]:
    """So many candidates from one training, evenly spaced, the last at its end."""
    with threadpool_limits(1, "blas"):
        learner = Learner(problem, settings, seed, start)
        for number in range(1, count + 1):
            while learner.round * count < number * learner.rounds:
                learner.learn_a_round()
            yield learner.candidate()


class Rollout(NamedTuple):
    """Each array is (steps, worlds), with inputs along a last axis, and outputs and draws along a first."""

    inputs: Floats
    """With one more step, where the worlds have come to."""
    outputs: Singles
    draws: Singles
    rewards: Floats
    """At a timeout, with the value of what would have followed."""
    ended: Bools


class Learner:
    def __init__(self, problem: ControlProblem, settings: PpoSettings, seed: int, start: Floats | None) -> None:
        self.settings, self._seed, self._threads = settings, seed, problem.threads or all_cores()
        self.samples = settings.worlds * settings.rollout
        self.round, self.rounds = 0, max(math.ceil(settings.steps / self.samples), 2)
        rng = np.random.default_rng([seed, 0])
        self.worlds = TrainingWorlds(problem, settings, seed)
        self.policy = StochasticPolicy(problem, settings.noise, rng)
        self.critic = Network([len(self.policy.scaling.mean), *CRITIC_WIDTHS, 1], "tanh", rng)
        self.value_scaling = RunningMoments(1, memory=10 * self.samples)
        self.curve: list[tuple[float, float, float]] = []
        """Steps, the mean return, and the share of successes."""
        self.finalists: list[Floats] = [] if start is None else [start]
        self._start, self._from_scratch = problem.parameters.start if start is None else start, start is None
        self._rounds_of_warm_up = 1 if start is None else math.ceil(WARM_UP * self.rounds)
        if start is not None:
            self.policy.begin_as(start)

    @property
    def steps(self) -> int:
        return self.round * self.samples

    def candidate(self) -> Floats:
        return self.policy.as_candidate(self._start)

    def learn_a_round(self) -> None:
        rng = np.random.default_rng([self._seed, self.round + 1])
        rollout = self.play(rng)
        self.improve(rollout, rng)
        self.round += 1
        self._check_divergence()
        self._record_progress()
        if self._from_scratch:  # an earlier policy depends on its scaling
            some_steps = rollout.inputs[rng.integers(len(rollout.inputs), size=4)]
            self.policy.scaling.add(some_steps.reshape(-1, some_steps.shape[2]))

    def play(self, rng: np.random.Generator) -> Rollout:
        policy, worlds = self.policy, self.worlds
        inputs, outputs, draws, transitions = [worlds.inputs().copy()], [], [], []
        for _ in range(self.settings.rollout):
            check_cancelled()
            outputs.append(policy.network(policy.scaled(inputs[-1]).T))
            draws.append(policy.draw(outputs[-1], rng))
            transitions.append(worlds.step(policy.actions(draws[-1])))
            inputs.append(worlds.inputs().copy())
        rewards = np.array([one.rewards for one in transitions])
        for step, one in enumerate(transitions):
            if len(one.cut_off):
                rewards[step, one.cut_off] += self.settings.discount * self.values(policy.scaled(one.last_inputs))
        ended = np.array([one.ended for one in transitions])
        return Rollout(np.array(inputs), np.stack(outputs, axis=1), np.stack(draws, axis=1), rewards, ended)

    def values(self, inputs: Singles) -> Floats:
        return self.value_scaling.mean + self.value_scaling.scale * self.critic(inputs.T)[0]

    def improve(self, rollout: Rollout, rng: np.random.Generator) -> None:
        s, policy, inputs = self.settings, self.policy, self.policy.scaled(rollout.inputs)
        values = np.array([self.values(step) for step in inputs])
        advantages = estimate_advantages(rollout.rewards, values, rollout.ended, s.discount, s.gae_lambda)
        targets = self._scaled_targets((advantages + values[:-1]).ravel())
        advantages = ((advantages - advantages.mean()) / (advantages.std() + 1e-30)).astype(np.float32).ravel()
        inputs, draws = inputs[:-1].reshape(self.samples, -1), rollout.draws.reshape(-1, self.samples)
        old = policy.log_probability(rollout.outputs.reshape(-1, self.samples), draws)

        pieces, rate = math.ceil(self.samples / s.minibatch), s.learning_rate * (1 - self.round / self.rounds)
        batches = [rows for _ in range(s.epochs) for rows in np.array_split(rng.permutation(self.samples), pieces)]

        def minibatches(network: Network, rounds_so_far: int) -> Iterator[Ints]:
            """After each, the network descends along the gradient that its caller has found."""
            with np.errstate(all="ignore"):  # a divergence is reported once, afterwards
                for step, rows in enumerate(batches, rounds_so_far * len(batches) + 1):
                    yield rows
                    network.descend(rate, step)

        def train_actor() -> None:
            for rows in minibatches(policy.network, self.round - self._rounds_of_warm_up):
                batch = inputs.take(rows, axis=0).T, draws.take(rows, axis=1), old[rows], advantages[rows]
                find_actor_gradient(policy, *batch, s.clip, s.entropy)

        def train_critic() -> None:
            for rows in minibatches(self.critic, self.round):
                signals = self.critic.forward(inputs.take(rows, axis=0).T)
                self.critic.backward(signals, (signals[-1] - targets[rows]) / len(rows))

        work = [train_actor, train_critic] if self.round >= self._rounds_of_warm_up else [train_critic]
        for together in [work] if self._threads > 1 else [[one] for one in work]:
            run_together(together)

    def _scaled_targets(self, targets: Floats) -> Singles:
        """The critic learns values in units that follow them. Its last layer makes up for each change of units."""
        old_mean, old_scale = self.value_scaling.state[:2, 0].copy()
        self.value_scaling.add(targets[:, None])
        mean, scale = self.value_scaling.state[:2, 0]
        if self.round:
            self.critic.weights[-1] *= old_scale / scale
            self.critic.biases[-1][:] = (old_scale * self.critic.biases[-1] + old_mean - mean) / scale
        return ((targets - mean) / scale).astype(np.float32)

    def _check_divergence(self) -> None:
        sound = np.abs(self.policy.network.state[0]).max() < LARGEST_PARAMETER and np.isfinite(self.critic.state).all()
        if not (sound and np.all(np.abs(self.policy.log_noise) < 20)):
            raise BadInput(
                f"the training diverged after {self.steps:,} steps: the network's weights ran away. "
                f"Try a lower learning_rate than {self.settings.learning_rate:g}"
            )

    def _record_progress(self) -> None:
        episodes, returns, successes = self.worlds.totals
        if episodes and (self.round % math.ceil(self.rounds / CURVE_POINTS) == 0 or self.round == self.rounds):
            self.curve.append((self.steps, returns / episodes, successes / episodes))
            self.worlds.totals[:] = 0
        if self.round in {round(share * self.rounds) for share in FINALISTS}:
            self.finalists.append(self.candidate())

    def save(self) -> dict[str, NDArray[Any]]:
        notes = {"round": np.array(self.round), "curve": np.array(self.curve), "finalists": np.array(self.finalists)}
        return self._arrays() | notes | self.worlds.save()

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        for name, array in self._arrays().items():
            array[:] = saved[name]
        self.round, self.finalists = int(saved["round"]), list(saved["finalists"])
        self.curve = [(steps, mean, rate) for steps, mean, rate in saved["curve"]]
        self.worlds.restore(saved)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        networks = {"actor": self.policy.network.state, "critic": self.critic.state}
        return {**networks, "input_scaling": self.policy.scaling.state, "value_scaling": self.value_scaling.state}


def estimate_advantages(rewards: Floats, values: Floats, ended: Bools, discount: float, gae_lambda: float) -> Floats:
    """Generalised advantage estimation. `values` has one more step than the (steps, worlds) of the others."""
    carried = discount * ~ended
    advantages = rewards + carried * values[1:] - values[:-1]
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += gae_lambda * carried[step] * advantages[step + 1]
    return advantages


def find_actor_gradient(
    policy: StochasticPolicy,
    inputs: Singles,
    draws: Singles,
    old: Singles,
    advantages: Singles,
    clip: float,
    bonus: float,
) -> None:
    """Of −mean(min(ratio · advantage, clip(ratio, 1 ± clip) · advantage)) − bonus · mean(entropy).

    The ratio is that of a draw's probability now to its probability when it was drawn, whose log is `old`.
    """
    signals = policy.network.forward(inputs)
    ratios = np.exp(np.minimum(policy.log_probability(signals[-1], draws) - old, 10))
    unclipped = np.sign(advantages) * (ratios - 1) < clip
    weights = ratios * advantages * unclipped * (-1 / len(ratios))
    slope, policy.network.free_gradient[:] = policy.slopes(signals[-1], draws, weights, -bonus)
    policy.network.backward(signals, slope)
