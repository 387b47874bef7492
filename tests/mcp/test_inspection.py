"""What an agent needs to answer its user: the terms of a run, what failed, a picture of it, and where a skill stops."""

import base64
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import simlab

WEAK = {"kp": 0, "kd": 0.2, "bias": -0.2}


def look(agent, **arguments):
    reply = agent.reply("inspect_run", {"export": "picture", **arguments})
    assert not reply.is_error, reply.content[0].text
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(reply.content[1].data))))
    assert picture.shape == (480, 640, 3) and len(np.unique(picture.reshape(-1, 3), axis=0)) > 50
    return picture, reply.structured_content["moment"]


def test_a_run_states_its_terms(agent):
    hard, calibration = (agent.start_run(task=task) for task in ("CableEndReachHard-v0", "PandaCalibration-v0"))
    assert hard["cases"] == {"training": 48, "held_out": 100} and "pd, untuned" in hard["baseline"]
    assert "hold for 0.2 s. An episode has 3 s" in hard["success"] and "at least 95% must succeed" in hard["success"]
    assert "within 0.01 m of the goal" in hard["success"] and "with 1.15× actions" in hard["success"]
    thread = agent.start_run(task="CableThread-v0", config={"depth": 0.02, "tension_limit": 3})["success"]
    assert "0.02 m of it stand out" in thread and "tension over 3 N" in thread and "no_margin" not in thread
    assert agent.start_run(task="CableWhip-v0")["usual_candidates"] == 90  # the 9,000,000 steps that `train` takes
    assert calibration["cases"] == {"training": 2, "held_out": 1}
    assert hard["data"].startswith("Synthetic") and calibration["data"].startswith("Synthetic data")


def test_a_submission_names_its_parameters_files_and_failures_and_each_can_be_seen(agent):
    run = agent.start_run(task="CableEndReach-v0", config={"horizon": 0.6})["run"]
    best = agent.evaluate(run=run, candidates=[WEAK])["best"]
    assert best["reasons"] == {"timeout": 8} and "Metrics (m, N²·s)" in best["figures"]
    assert "submit the run first" in agent.refusal("inspect_run", run=run, export="failures")
    assert "only with" in agent.refusal("inspect_run", run=run, export="traces", seed=3)
    assert look(agent, run=run, seed=3)[1]["seed"] == 3
    assert "training seeds" in agent.refusal("inspect_run", run=run, export="picture", seed=200)
    assert "submit the run first" in agent.refusal("inspect_run", run=run, vary={"delay": [0]})

    submitted = agent.submit(run=run)
    pack = Path(submitted["pack"])
    assert submitted["parameters"] == WEAK and submitted["files"] == sorted(one.name for one in pack.parent.iterdir())
    seeds = submitted["failed"]["timeout"]
    assert seeds == [one.seed for one in simlab.load_skill(pack).evidence.episodes] and len(seeds) == 10
    assert submitted["failures"] == {"timeout": 10} and submitted["summary"]["result"]["success_interval"][1] < 0.3
    assert "held-out mean" in submitted["figures"] and "Tuned parameters have none" in submitted["figures"]
    (one, first), (other, second) = (look(agent, run=run, seed=seed) for seed in seeds[:2])
    assert [first["seed"], second["seed"]] == seeds[:2] and first["reason"] == "timeout" and np.any(one != other)


def test_every_failed_seed_can_be_had_and_a_search_that_gained_nothing_says_so(agent):
    run = agent.start_run(task="CableThread-v0", config={"horizon": 0.2}, budget=1)["run"]
    assert agent.optimize(run=run)["advice"].endswith("start parameters. A usual search tries 160")
    submitted = agent.submit(run=run)
    assert "These are the start parameters" in submitted["labels"] and 'export="failures"' in submitted["figures"]
    seeds = [one.seed for one in simlab.load_skill(submitted["pack"]).evidence.episodes]
    assert submitted["failed"] == {"timeout": seeds[:10]} and len(seeds) == 100
    assert agent.inspect_run(run=run, export="failures")["failed"] == {"timeout": seeds}
    assert "the result misses its gates" in agent.verify_pack(path=submitted["pack"])["reproduction"]["detail"]


def test_the_worst_moment_of_a_threaded_cable_is_its_greatest_tension(agent):
    run = agent.start_run(task="CableThread-v0", training_seeds=[0])["run"]
    tension = agent.optimize(run=run, candidates=1)["best"]["metrics"]["tension"]
    assert look(agent, run=run)[1]["tension"] == pytest.approx(tension, rel=0.01)


def test_the_worst_moment_of_a_tracking_episode_is_its_largest_error(agent):
    result = simlab.train("PandaTracking-v0", budget=1, horizon=1, output=agent.folder / "panda")
    trace, plot = result.traces["result"][203], result.evidence.plots[0].signal
    errors = np.abs(trace[f"signal/{plot}"]).max(axis=1)
    moment = look(agent, run="panda/skill-pack.zip", seed=203)[1]
    assert moment["seconds_into_episode"] == trace["time"][errors.argmax()]
    assert moment[plot] == pytest.approx(errors.max(), rel=0.01)


def test_a_picture_of_a_calibration_keeps_the_hidden_truths_seed(agent):
    run = agent.start_run(task="PandaCalibration-v0", config={"horizon": 0.1})["run"]
    agent.optimize(run=run, candidates=1)
    assert look(agent, run=run)[1]["seed"] is None


def test_a_frozen_skill_is_swept_with_no_new_run(agent):
    run = agent.start_run(task="CableEndReach-v0", config={"horizon": 1})["run"]
    pack = agent.submit(run=run, parameters={"kp": 10, "kd": 0.25, "bias": 0.1})["pack"]
    swept = agent.inspect_run(run=run, vary={"kp": [0.5, 10]})
    expected = simlab.sweep(pack, {"kp": [0.5, 10]}).rows
    assert [row["successes"] for row in swept["sweep"]] == [row["summary"]["successes"] for row in expected]
    assert (
        swept["sweep"][0]["timeout"] == 100 - expected[0]["summary"]["successes"] > 50 and Path(swept["path"]).is_file()
    )
    assert "16 points" in agent.refusal("inspect_run", run=run, vary={"kp": list(range(17))})
    assert "folder" in agent.refusal("inspect_run", run="../elsewhere.zip", vary={"kp": [1]})


def test_a_network_learns_within_the_budget(agent):
    started = agent.start_run(task="simlab/HalfCheetah-v5", config={"max_episode_steps": 100}, budget=4)
    run = started["run"]
    assert started["sealed"] and "random actions" in started["success"]
    zeros = {name: one["start"] for name, one in started["parameters"].items()}  # from which nothing could be learned
    agent.evaluate(run=run, candidates=[zeros])
    assert agent.optimize(run=run, candidates=2)["budget_left"] == 1
    assert "over the budget" in agent.refusal("optimize", run=run, candidates=2)
    submitted = agent.submit(run=run)
    assert submitted["passed"] and submitted["summary"]["result"]["mean_return"] > 100
    assert agent.verify_pack(path=submitted["pack"])["passed"] and max(map(len, agent.heard)) < 2000
    with zipfile.ZipFile(submitted["pack"]) as pack:
        assert [one["source"] for one in json.loads(pack.read("ledger.json"))["candidates"]] == ["caller", "PPO", "PPO"]
