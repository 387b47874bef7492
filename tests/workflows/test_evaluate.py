import functools
import json
from pathlib import Path

import numpy as np
import pytest

import simlab

run = functools.partial(simlab.evaluate, seeds="200-202", horizon=0.6)


def pull(observation):
    """The baseline, for one observation or a batch."""
    tip, velocity, target = (observation[..., at : at + 3] for at in (0, 3, 6))
    return (10 * (target - tip) - 0.25 * velocity + [0, 0, 0.1]) / 2


class Counting:
    def __init__(self):
        self.steps = []

    def reset(self):
        self.steps.append(0)

    def __call__(self, _observation):
        self.steps[-1] += 1
        return [0, 0, 0]


def outcomes(result):
    return [(episode.seed, episode.reason, episode.time) for episode in result.episodes]


@pytest.fixture(scope="module")
def baseline():
    return run()


def test_nothing_is_written_until_it_is_saved(baseline):
    assert run().episodes == baseline.episodes and not list(Path().iterdir())
    first, second = baseline.save(), baseline.save()
    assert first != second and first.parent == Path("runs")
    assert sorted(path.name for path in second.iterdir()) == ["replay.html", "run.json"]
    assert json.loads((second / "run.json").read_text()) == baseline.report()


@pytest.mark.parametrize(
    ("policy", "batched"),
    [(pull, False), (pull, True), (lambda seen: pull(seen).tolist(), False), (functools.partial(pull), False)],
)
def test_any_callable_is_a_policy(policy, batched, baseline):
    result = run(policy, batched=batched)
    assert result.passed and outcomes(result) == outcomes(baseline)


def test_a_policy_with_memory_is_reset_before_each_episode():
    policy = Counting()
    result = run(policy)
    assert policy.steps == [30, 30, 30]
    assert (result.passed, result.report()["controller"]) == (False, "Counting")


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (lambda _: [0, 0], "shape"),
        (lambda _: [np.nan, 0, 0], "finite"),
        (lambda _: None, "numbers"),
        ({"kp": 10}, "a policy is a callable, a skill or a file's path"),
    ],
)
def test_a_bad_policy_is_refused_and_nothing_is_written(policy, cause):
    with pytest.raises(simlab.BadInput, match=cause):
        run(policy, output="out", traces="traces.npz")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("parameters", [{}, {"bias": 0.1, "kd": 0.25, "kp": 10}])
def test_a_controller_file_is_a_policy(parameters, encoding, baseline):
    text = json.dumps({"controller": "pd", "parameters": parameters}, indent="\t")
    Path("pd.json").write_text(text, encoding=encoding, newline="\r\n")
    assert run("pd.json").episodes == baseline.episodes


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"parameters": {"kp": 10}}, "pd.json: parameters are missing: kd, bias"),
        ({"parameters": {"kp": 99}}, "pd.json: kp must be from 0 to 60 N/m, not 99"),
        ({"parameters": {"kp": "10"}}, "pd.json: kp must be numbers"),
        ({"parameters": {"kp": float("nan")}}, "pd.json: .*kp.*finite"),
        ({"parameters": {"Kp": 10}}, "pd.json: unknown parameter 'Kp' .did you mean 'kp'"),
        ({"version": 2}, "pd.json: version"),
        ({"gains": {}}, "pd.json: unknown field 'gains'"),
        ({"controller": "os:system"}, "unknown controller"),
    ],
)
def test_a_bad_controller_file_is_refused_with_the_cause(change, cause):
    Path("pd.json").write_text(json.dumps({"controller": "pd"} | change))
    with pytest.raises(simlab.BadInput, match=cause):
        run("pd.json")


def test_the_traces_file_has_every_episode_though_the_replay_keeps_few():
    result = run(seeds="0-24", traces="arrays/all.npz", output="out")
    traces = np.load("arrays/all.npz", allow_pickle=False)
    assert [traces[f"result/{seed}/time"][-1] for seed in range(25)] == [one.time for one in result.episodes]
    assert len(result.traces["result"]) == 20
    assert result.report()["files"]["traces"] == "arrays/all.npz"
    assert result.episodes == run(seeds="0-24").episodes


def test_a_run_that_loses_its_folder_to_another_leaves_no_file(baseline):
    def overtaken(observations):
        if not Path("out").exists():
            baseline.save("out")
        return pull(observations)

    with pytest.raises(simlab.BadInput, match="already exists"):
        run(overtaken, batched=True, output="out", traces="traces.npz")
    assert sorted(path.name for path in Path().rglob("*")) == ["out", "replay.html", "run.json"]
    assert json.loads(Path("out/run.json").read_text()) == baseline.report()


def test_episodes_that_are_all_the_same_count_as_one():
    same = {"variation": 0, "goal_jitter": 0, "horizon": 0.6}
    result = simlab.train(budget=2, seeds="0-1", output="out", **same)
    assert [episode.same_as for episode in result.episodes] == [None] + [200] * 9
    for summary in result.evidence.summary.values():
        assert (summary.episodes, summary.time_interval) == (1, None)
    assert result.evidence.summary["result"].success_interval == pytest.approx((0.2065, 1), abs=1e-4)
    assert simlab.verify_pack("out/skill-pack.zip")


def test_the_same_start_counts_again_if_the_policy_acts_otherwise():
    rng, same = np.random.default_rng(0), {"variation": 0, "goal_jitter": 0, "horizon": 0.2}
    result = simlab.evaluate(lambda _: rng.uniform(-0.1, 0.1, 3), seeds="0-2", **same)
    assert result.evidence.summary["result"].episodes == 3


def test_the_same_results_from_other_starts_all_count(monkeypatch):
    monkeypatch.setattr("simlab.envs.tasks.cable.CableEndReach.metrics", lambda *_: {})
    monkeypatch.setattr("simlab.envs.tasks.cable.CableEndReach.cost", lambda _, worlds, success: 1.0 * success)
    assert simlab.evaluate(controller="zero", seeds="0-2", horizon=0.2).evidence.summary["result"].episodes == 3
