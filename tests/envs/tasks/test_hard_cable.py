"""CableEndReachHard, and the controllers that it needs."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import simlab
from simlab.tuning.catalogue import make_problem

TASK = "CableEndReachHard-v0"
QUIET = {"position_noise": 0, "velocity_noise": 0}


def test_goals_lie_forward_of_the_first_joint_and_well_out():
    envs = gym.make_vec(TASK, 300, **QUIET)
    seen = envs.unwrapped.split(envs.reset(seed=0)[0])
    arm = seen["target"] - seen["points"][:, 1]
    distance, free_length = np.linalg.norm(arm, axis=1), 19 * seen["points"][:, 1, 0]
    for values, low, high in ((arm[:, 0] / distance, 0.3, 1), (distance / free_length, 0.6, 0.9)):
        assert low < values.min() and values.max() < high
        assert stats.kstest(values, stats.uniform(low, high - low).cdf).pvalue > 0.01


def test_an_action_takes_effect_one_step_late():
    late, prompt = gym.make(TASK, **QUIET), gym.make(TASK, delay=0, **QUIET)
    actions = np.random.default_rng(0).uniform(-0.3, 0.3, (5, 3))
    late.reset(seed=0)
    prompt.reset(seed=0)
    for action, earlier in zip(actions, [np.zeros(3), *actions], strict=False):
        (ours, reward, *_), (theirs, expected, *_) = late.step(action), prompt.step(earlier)
        assert np.array_equal(late.unwrapped.split(ours)["points"], late.unwrapped.split(theirs)["points"])
        assert np.array_equal(late.unwrapped.split(ours)["last_action"], action)
        assert reward == expected


def test_noise_is_white_and_gaussian_and_touches_only_the_observation():
    noisy, quiet = gym.make_vec(TASK, 50), gym.make_vec(TASK, 50, **QUIET)
    errors = [noisy.reset(seed=0)[0] - quiet.reset(seed=0)[0]]
    for _ in range(30):
        ours, theirs = noisy.step(np.zeros((50, 3))), quiet.step(np.zeros((50, 3)))
        errors.append(ours[0] - theirs[0])
        assert np.array_equal(ours[1], theirs[1])
    noise = noisy.unwrapped.split(errors)
    assert not noise["target"].any() and not noise["last_action"].any()
    for name, deviation in (("tip_position", 0.001), ("points", 0.001), ("tip_velocity", 0.02)):
        assert stats.kstest(noise[name].ravel() / deviation, "norm").pvalue > 0.001
    for axis in range(4):
        assert abs(np.corrcoef(noise["points"].ravel(), np.roll(noise["points"], 1, axis).ravel())[0, 1]) < 0.02


def test_training_solves_what_the_baseline_cannot_and_shows_its_own_share():
    evidence = simlab.train(TASK, seeds="0-23", budget=160, eval_seeds="7000-7099", threads=1).evidence
    assert evidence.controller == "pid" and evidence.passed
    assert evidence.summary["result"].successes >= 95 and evidence.summary["baseline"].successes < 20
    assert evidence.comparisons["baseline"].success_interval[0] > 0.7
    times = np.array([[one.time for one in episodes] for episodes in (evidence.episodes, evidence.untuned)])
    assert stats.ttest_rel(*times).confidence_interval().high < 0


def test_intervals_are_those_of_scipy():
    evidence = simlab.train(budget=32, seeds="0-1", eval_seeds="200-229", threads=1).evidence
    ours, theirs = (np.array([one.time for one in episodes]) for episodes in (evidence.episodes, evidence.baseline))
    assert evidence.comparisons["baseline"].cost_interval == pytest.approx(
        stats.ttest_rel(ours, theirs).confidence_interval()
    )
    assert evidence.summary["result"].time_interval == pytest.approx(stats.ttest_1samp(ours, 0).confidence_interval())
    for summary in evidence.summary.values():
        assert summary.success_interval == pytest.approx(
            stats.binomtest(summary.successes, 30).proportion_ci(method="wilson")
        )


def test_a_pid_skill_remembers_until_it_is_reset():
    skill = simlab.train(TASK, seeds="0", budget=1, eval_seeds="9").skill
    observation = skill.make_env().reset(seed=0)[0]
    first, second = skill(observation), skill(observation)
    skill.reset()
    assert np.array_equal(skill(observation), first) and not np.array_equal(first, second)


@pytest.mark.parametrize("name", ["mlp", "mlp:16:relu", "mlp:"])
def test_a_network_starts_out_acting_as_the_baseline(name):
    problem = make_problem("CableEndReach-v0", controller=name)
    times = problem.evaluate(problem.parameters.start[None], range(200, 210)).time
    assert times.sum() == pytest.approx(4.18, rel=0.05)


def test_a_trained_network_is_packed_like_any_controller():
    result = simlab.train(controller="mlp:8", seeds="0-1", budget=64, horizon=0.6, threads=1, output="out")
    assert np.shape(result.parameters["weight0"]) == (8, 75) and result.parameters["scale"] == [1] * 75
    assert simlab.verify_pack("out/skill-pack.zip")


@pytest.mark.parametrize(
    ("name", "cause"), [("mlp:x", "cannot read"), ("mlp:9999,9999", "limit"), ("pd:1", "no options")]
)
def test_a_controller_with_bad_options_is_refused(name, cause):
    with pytest.raises(ValueError, match=cause):
        simlab.evaluate(controller=name)
