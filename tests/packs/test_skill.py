import gymnasium as gym
import numpy as np
import pytest

import simlab


@pytest.fixture
def skill(pack):
    return simlab.load_skill(pack)


@pytest.mark.filterwarnings("error")
def test_a_loaded_skill_repeats_its_evidence_in_its_environment(skill, trained):
    env = skill.make_env()
    for episode in trained.episodes:
        observation, info = env.reset(seed=episode.seed)
        skill.reset()
        while "metrics" not in info:
            observation, *_, info = env.step(skill(observation))
        assert (info["reason"], info["time"], info["metrics"]) == (episode.reason, episode.time, episode.metrics)


def test_it_drives_a_batch_as_it_drives_one_world(skill):
    observations, _ = gym.make_vec(skill.spec.task, num_envs=3, **skill.config).reset(seed=0)
    assert np.array_equal(skill(observations), [skill(row) for row in observations])


@pytest.mark.parametrize(("observation", "cause"), [([0.0] * 3, "shape"), ([np.nan] * 75, "finite"), ("a", "numbers")])
def test_a_bad_observation_is_refused(observation, cause, skill):
    with pytest.raises(simlab.BadInput, match=cause):
        skill(observation)


def test_an_environment_outside_the_tested_limits_warns(skill):
    with pytest.warns(UserWarning, match="points is 11, but was tested at 21"):
        env = skill.make_env(points=11)
    assert env.observation_space.shape == (45,) and skill(env.reset(seed=0)[0]).shape == (3,)


def test_a_run_of_the_pack_repeats_its_evidence(pack, trained):
    run = simlab.evaluate(pack, seeds="200-202")
    assert (run.episodes, run.parameters) == (trained.episodes, trained.parameters)
    assert (run.report()["within_tested_limits"], run.evidence.labels) == (True, [])


@pytest.mark.parametrize("change", [{"length": 0.52, "variation": 0.01}, {"effort_weight": 0.5}])
def test_a_run_within_the_limits_has_no_label(change, skill):
    assert simlab.evaluate(skill, seeds=200, **change).evidence.labels == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"length": 0.6}, "length is 0.552 to 0.648, but was tested at 0.46 to 0.54"),
        ({"engine": "mujoco"}, "engine is 'mujoco', but was tested at 'warp'"),
    ],
)
def test_a_run_outside_the_limits_is_labelled_in_its_report_and_replay(change, cause, skill):
    run = simlab.evaluate(skill, seeds=200, **change)
    assert run.report()["within_tested_limits"] is False
    assert run.report()["labels"] == [f"Outside the pack's tested limits: {cause}"]
    assert cause.encode() in run.files["replay.html"]


def test_a_run_on_training_seeds_is_labelled(skill):
    assert simlab.evaluate(skill, seeds="0-2").evidence.labels == ["Not held out: the skill was trained on seeds 0-1"]
