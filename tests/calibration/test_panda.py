import gymnasium as gym
import numpy as np
import pytest

import simlab
from simlab.tuning.catalogue import make_problem

TASK = "PandaCalibration-v0"
LOW, HIGH = np.array([0.2, 0.5, 0]), np.array([2, 2, 0.3])


def truth_of(seed):
    return np.random.default_rng(seed).uniform(LOW, HIGH)


def action_for(candidate):
    return 2 * (candidate - LOW) / (HIGH - LOW) - 1


def test_least_squares_finds_drawn_truths_in_few_tries():
    tries = []
    for seed in range(1000, 1020):
        problem = make_problem(TASK, training_seeds=[seed], threads=1)
        best, history = problem.trainer(problem.budget).fit(problem)
        tries.append(history.candidates)
        assert problem.evaluate(np.array([best, problem.parameters.start]), [200]).success.tolist() == [
            [True],
            [False],
        ]
        assert best[0] == pytest.approx(truth_of(seed)[0], abs=0.02)
    assert max(tries) <= 12
    assert sum(count <= 8 for count in tries) >= 18


def test_a_given_truth_is_trained_packed_and_verified():
    result = simlab.train(TASK, truth=(0.231068, 1.86071, 0.210319), output="out")
    assert result.passed and not result.evidence.baseline[0].success
    assert result.parameters["payload"] == pytest.approx(0.231068, abs=0.02)
    assert "Synthetic" in result.evidence.labels[0]
    assert simlab.verify_pack("out/skill-pack.zip")
    env = result.skill.make_env()
    assert env.step(result.skill(env.reset(seed=0)[0]))[4]["is_success"]


def test_a_step_tries_one_candidate_and_is_rewarded_for_its_gain():
    env, problem = gym.make(TASK), make_problem(TASK, training_seeds=[5])
    near = truth_of(5) - [0.1, 0, 0]
    costs = problem.evaluate_training(np.array([problem.parameters.start, near, truth_of(5)])).cost.mean(axis=1)
    assert env.unwrapped.split(env.reset(seed=5)[0])["budget_left"] == 12
    steps = [env.step(action_for(candidate)) for candidate in (near, LOW, truth_of(5))]
    assert [step[1] for step in steps] == pytest.approx([costs[0] - costs[1], 0, costs[1] - costs[2]])
    assert [step[4]["reason"] for step in steps] == ["running", "running", "success"]
    seen = env.unwrapped.split(steps[-1][0])
    assert (seen["budget_left"], seen["rmse"]) == (9, pytest.approx(2e-4, rel=0.03))


def test_the_budget_ends_an_episode():
    env = gym.make(TASK, budget=2)
    env.reset(seed=0)
    assert [env.step([1, 1, 1])[3] for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"truth": (9, 1, 0)}, "payload must be from 0.2 to 2"), ({"controller": "pd"}, "takes no controller")],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        simlab.train(TASK, **arguments)


def test_a_random_action_on_the_episodes_own_seed_is_not_the_answer():
    env = gym.make(TASK)
    env.reset(seed=1)
    env.action_space.seed(1)
    assert not env.step(env.action_space.sample())[4]["is_success"]
