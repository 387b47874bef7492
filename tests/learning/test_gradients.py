"""The gradients that are written out by hand, against finite differences, and the estimates against their sums."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from simlab.tuning.catalogue import make_problem
from simlab.tuning.network import Network, RunningMoments
from simlab.tuning.policy import StochasticPolicy
from simlab.tuning.ppo import estimate_advantages, find_actor_gradient

SAMPLES, CLIP, BONUS = 40, 0.2, 0.05


def assert_gradient(network, loss):
    """The parameters are single, but inputs in double precision make every sum double."""
    found = np.concatenate([one.ravel() for one in (*network.weight_gradients, *network.bias_gradients)])
    found, parameters, expected = np.append(found, network.free_gradient), network.state[0], []
    for index, value in enumerate(parameters.copy()):
        points = []
        for parameters[index] in (value - 2e-4, value + 2e-4):
            points.append((float(parameters[index]), loss()))
        parameters[index] = value
        expected.append((points[1][1] - points[0][1]) / (points[1][0] - points[0][0]))
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-3 * np.abs(expected).max())


@pytest.mark.parametrize("widths", [(3, 1), (3, 5, 2), (4, 6, 5, 1)])
@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_a_networks_gradient(widths, activation):
    rng = np.random.default_rng(1)
    network = Network(widths, activation, rng)
    inputs, targets = rng.normal(size=(widths[0], SAMPLES)), rng.normal(size=(widths[-1], SAMPLES))
    signals = network.forward(inputs)
    network.backward(signals, signals[-1] - targets)
    assert_gradient(network, lambda: np.square(network(inputs) - targets).sum() / 2)


@pytest.mark.parametrize("task", ["Pendulum-v1", "Acrobot-v1", "CableEndReach-v0"])
def test_the_gradient_of_ppos_clipped_loss(task):
    rng = np.random.default_rng(2)
    policy = StochasticPolicy(make_problem(task, controller="mlp:4"), 0.5, rng)
    policy.network.state[0] += rng.normal(0, 0.3, policy.network.state.shape[1])
    inputs, advantages = rng.normal(size=(len(policy.scaling.mean), SAMPLES)), rng.normal(size=SAMPLES)
    draws = policy.draw(policy.network(inputs), rng)

    def log_probability_and_entropy():
        outputs, noise = policy.network(inputs), np.exp(policy.log_noise.astype(float))
        if not policy.discrete:
            return -(((draws - outputs) / noise) ** 2 / 2 + np.log(noise)).sum(axis=0), np.log(noise).sum()
        shares = np.exp(outputs) / np.exp(outputs).sum(axis=0)
        return np.log((shares * draws).sum(axis=0)), -(shares * np.log(shares)).sum(axis=0).mean()

    def loss():
        log_probability, entropy = log_probability_and_entropy()
        ratios = np.exp(log_probability - old)
        return -np.minimum(ratios * advantages, ratios.clip(1 - CLIP, 1 + CLIP) * advantages).mean() - BONUS * entropy

    old = log_probability_and_entropy()[0] + rng.choice([-0.5, -0.1, 0.1, 0.5], SAMPLES)  # half are clipped
    find_actor_gradient(policy, inputs, draws, old, advantages, CLIP, BONUS)
    assert_gradient(policy.network, loss)


@given(st.integers(0, 1000), st.floats(0, 1), st.floats(0, 1))
def test_advantages_are_discounted_sums_of_surprises_within_an_episode(seed, discount, gae_lambda):
    rng = np.random.default_rng(seed)
    rewards, values, ended = rng.normal(size=(6, 3)), rng.normal(size=(7, 3)), rng.random((6, 3)) < 0.3
    expected = np.zeros((6, 3))
    for first, world in np.ndindex(6, 3):
        for step in range(first, 6):
            following = 0 if ended[step, world] else discount * values[step + 1, world]
            surprise = rewards[step, world] + following - values[step, world]
            expected[first, world] += (discount * gae_lambda) ** (step - first) * surprise
            if ended[step, world]:
                break
    np.testing.assert_allclose(estimate_advantages(rewards, values, ended, discount, gae_lambda), expected, atol=1e-12)


@given(st.lists(st.integers(1, 9), min_size=2, max_size=5))
def test_running_moments_are_those_of_all_samples(counts):
    samples, moments = np.random.default_rng(0).normal(1e3, [1, 50], (sum(counts), 2)), RunningMoments(2)
    for some in np.split(samples, np.cumsum(counts)[:-1]):
        moments.add(some)
    np.testing.assert_allclose([moments.mean, moments.scale], [samples.mean(axis=0), samples.std(axis=0)], rtol=1e-8)
