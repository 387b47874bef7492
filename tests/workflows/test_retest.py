"""`compare` and `sweep`."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import simlab

FEW = "300-305"


def packed(controller, task="CableEndReach-v0", parameters=None, **options):
    Path("given.json").write_text(json.dumps({"controller": controller, "parameters": parameters or {}}))
    return simlab.pack("given.json", task, **{"seeds": 0, "eval_seeds": 200} | options).skill


def returns(episodes):
    return np.array([one["return"] if isinstance(one, dict) else one.episode_return for one in episodes])


def test_packs_run_in_the_first_ones_conditions_and_are_paired_by_seed(show):
    first, other = packed("pd", horizon=0.8), packed("pid", horizon=0.8, length=0.45)
    result = simlab.compare(first, other, seeds=FEW)
    alone = [simlab.evaluate(one, seeds=FEW, length=first.spec.config["length"]).episodes for one in (first, other)]
    for row, episodes in zip(result.rows, alone, strict=True):
        np.testing.assert_array_equal(returns(row["episodes"]), returns(episodes))
    paired = stats.ttest_rel(returns(alone[1]), returns(alone[0])).confidence_interval()
    assert result.rows[0]["difference"] is None
    assert result.rows[1]["difference"]["return_interval"] == pytest.approx(list(paired))
    assert [label.split(": ")[:2] for label in result.data["labels"]] == [
        ["pack 2", "Outside the pack's tested limits"]
    ]
    page = show(result)
    assert page.locator("#rows tbody tr").count() == 2 and page.locator("#differences .track").count() == 3
    assert page.locator(".chart").count() == 2


def test_default_seeds_are_new_to_every_pack_and_given_ones_are_labelled():
    packs = packed("pd", seeds=10_000, horizon=0.2), packed("zero", eval_seeds=10_002, horizon=0.2)
    seeds = simlab.compare(packs).data["seeds"]
    assert len(set(seeds)) == 100 and seeds[:2] == [10_001, 10_003]
    assert simlab.compare(*packs, seeds=[10_000, 5]).data["labels"] == [
        "pack 1: Not fresh: it was trained on seeds 10000"
    ]


def test_each_pack_keeps_its_own_drives_and_no_keyword_of_its_own():
    soft, stiff = (packed("zero", "PandaTracking-v0", {"kp": kp, "kd": 10.0}, horizon=0.2) for kp in (100.0, 900.0))
    assert simlab.compare(soft, stiff, seeds="1-2").rows[1]["difference"]["return_interval"][0] > 0
    usual, lunar = (packed("zero", "Pendulum-v1", max_episode_steps=9, **gravity) for gravity in ({}, {"g": 1.6}))
    assert simlab.compare(usual, lunar, seeds="1-2").rows[1]["difference"]["return_difference"] == 0


def test_a_sweep_finds_where_a_skill_stops_working(root, call):
    pack = root / "packs/cable.zip"
    vary = "--vary", "force_limit=0.02,1", "--vary", "engine=warp,mujoco"
    report = call("sweep", pack, *vary, "--set", "horizon=0.6", "--seeds", "300-301", "--output", "out", "--json")
    assert [(*row["values"].values(), row["passed"]) for row in report["rows"]] == [
        (0.02, "warp", False),
        (0.02, "mujoco", False),
        (1, "warp", True),
        (1, "mujoco", True),
    ]
    alone = simlab.evaluate(pack, seeds="300-301", horizon=0.6, force_limit=0.02, engine="warp")
    assert report["rows"][0]["summary"] == alone.evidence.summary["result"].plain()
    assert report["rows"][0]["failures"] == {"timeout": 2} and json.loads(Path("out/run.json").read_text()) == report
    assert "never overwrites" in call("sweep", pack, *vary, "--output", "out", status=2).stderr


def test_a_sweep_of_the_skills_own_gains_changes_them(root):
    frozen = simlab.load_skill(root / "packs/panda.zip")
    rows = simlab.sweep(frozen, {"kp": np.array([5, frozen.parameters["kp"]])}, seeds=1).rows
    assert [(row["passed"], row["within_tested_limits"]) for row in rows] == [(False, False), (True, True)]


@pytest.mark.parametrize(
    ("controller", "task", "config", "key", "values"),
    [
        ("zero", "PandaTracking-v0", {"horizon": 0.2}, "body_mass.link7", [0.5, 5]),
        ("pd", "CableEndReach-v0", {"horizon": 0.2, "ranges": {"bend": [5e4, 2e5]}}, "bend", [6e4, 1.5e5]),
        ("zero", "simlab/Hopper-v5", {"max_episode_steps": 9}, "dof_damping", [0.1, 9]),
    ],
)
def test_a_model_parameter_is_held_at_each_value(controller, task, config, key, values):
    skill = packed(controller, task, **config)
    found = [row["summary"] for row in simlab.sweep(skill, {key: values}, seeds=1).rows]
    alone = simlab.evaluate(skill, seeds=1, ranges={key: values[1:] * 2}).evidence.summary["result"]
    assert found[0] != found[1] == alone.plain()


def test_a_gymnasium_skill_stops_working_where_it_no_longer_beats_random_actions(show):
    weights = {"mean": 0, "scale": 1, "clip": 9, "weight0": [[0, 0, 0, 0], [0, 0, 1, 1]], "bias0": 0}
    skill = packed("mlp:", "CartPole-v1", weights, max_episode_steps=60)
    result = simlab.sweep(skill, {"max_episode_steps": [3, 60], "sutton_barto_reward": [False]}, seeds=FEW)
    assert [(row["summary"]["mean_return"], row["passed"]) for row in result.rows] == [(3, False), (60, True)]
    assert [row["within_tested_limits"] for row in result.rows] == [False, True], "False is the keyword's default"
    page = show(result)
    assert "Passes at 1 of 2 points" in page.inner_text(".verdict") and page.locator("path.band").count() == 2


def test_the_tables_name_each_pack_and_its_name_stays_text(root, call):
    Path("<b>.zip").write_bytes((root / "packs/cable.zip").read_bytes())
    printed = call("compare", "<b>.zip", root / "packs/cable-ppo.zip", "--seeds", FEW, "--output", "out").stdout
    assert "minus <b>.zip, paired by seed" in printed and "6/6" in printed and "Open  out/report.html" in printed
    assert "<b>" not in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (lambda cable, panda: simlab.compare(cable), "from 2 to 32 packs"),
        (lambda cable, panda: simlab.compare(cable, panda), "different tasks"),
        (lambda cable, panda: simlab.compare(cable, panda, task="PandaTracking-v0"), "cable.zip cannot run"),
        (lambda cable, panda: simlab.sweep(cable, {}), "say what to vary"),
        (lambda cable, panda: simlab.sweep(cable, {"lenght": [1]}), "lenght.*length"),
        (lambda cable, panda: simlab.sweep(cable, {"length": [0.4, -1]}), "at length=-1"),
        (lambda cable, panda: simlab.sweep(cable, {"length": [0.4, 0.4]}), "none twice"),
        (lambda cable, panda: simlab.sweep(cable, {"length": [np.nan]}), "not a finite number"),
        (lambda cable, panda: simlab.sweep(cable, {"length": [0.4]}, length=0.5), "both set and varied"),
        (lambda cable, panda: simlab.sweep(cable, {"kp": range(30), "delay": range(30)}), "400 points"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(work, cause, root):
    with pytest.raises(simlab.BadInput, match=cause):
        work(root / "packs/cable.zip", root / "packs/panda.zip")
