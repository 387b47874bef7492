import copy
import json

import gymnasium as gym
import numpy as np
import pytest
from click.testing import CliRunner

import simlab
from simlab.cli import main
from simlab.errors import BadInput
from simlab.tuning.catalogue import make_problem

CABLE, PANDA = "CableEndReach-v0", "PandaTracking-v0"
SHORT = {"points": 6, "settle": 0.02, "horizon": 0.04, "dwell": 0.02}
BRIEF = {"horizon": 0.04, "dwell": 0.02}


def drawn(env, name):
    return np.array([world["arrays"][f"model.{name}"] for world in env.unwrapped.snapshot()["worlds"]])


def started(task, size=16, seed=0, **config):
    envs = gym.make_vec(task, size, threads=1, **config)
    envs.reset(seed=seed)
    return envs


def run(envs, actions=7):
    return np.array([envs.step(np.zeros(envs.action_space.shape))[0] for _ in range(actions)])


def test_a_range_replaces_one_draw_and_leaves_the_others():
    plain, one = started(CABLE, 200, **SHORT), started(CABLE, 200, **SHORT, ranges={"bend": [2e5, 3e5]})
    two = started(CABLE, 200, **SHORT, ranges={"damping": [0.02, 0.04], "bend": [2e5, 3e5]})
    bend = drawn(one, "bend")[:, 0]
    assert 2e5 <= bend.min() < 2.05e5 and 2.95e5 < bend.max() <= 3e5
    assert np.array_equal(drawn(plain, "length"), drawn(one, "length"))
    assert np.array_equal(drawn(two, "bend")[:, 0], bend)
    assert abs(np.corrcoef(drawn(two, "damping")[:, 0], bend)[0, 1]) < 0.25
    assert drawn(started(CABLE, 1, 5, **SHORT, ranges={"bend": [2e5, 3e5]}), "bend")[0, 0] == bend[5]
    one.reset(seed=0, options={"parameters": {"bend": 1e4}})
    assert np.all(drawn(one, "bend") == 1e4)
    assert "ranges" not in plain.unwrapped.snapshot()["config"]


def test_fields_of_the_mujoco_model_change_the_motion_alike_on_both_engines():
    ranges = {"body_mass": {"link7": [2, 4]}, "dof_damping": [0, [1, 2, 3, 4, 5, 6, 7]], "dof_armature.joint2": [1, 2]}
    warp, mujoco = (started(PANDA, 4, engine=engine, ranges=ranges, **BRIEF) for engine in ("warp", "mujoco"))
    damping = drawn(warp, "dof_damping")
    assert np.all(damping <= np.arange(1, 8)) and len(np.unique(damping)) == damping.size
    motion = run(warp)
    np.testing.assert_allclose(motion, run(mujoco), atol=1e-8)
    assert np.abs(motion - run(started(PANDA, 4, **BRIEF))).max() > 1e-3


@pytest.mark.parametrize(
    ("task", "config", "name", "first", "later"),
    [(CABLE, SHORT, "bend", None, [2e5, 3e5]), (PANDA, BRIEF, "body_mass.link7", [0.5, 1], [2, 3])],
)
def test_a_curriculum_changes_later_episodes_and_goes_into_snapshots_and_copies(task, config, name, first, later):
    config = config | ({"ranges": {name: first}} if first else {})
    envs = started(task, 3, **config)
    before, early = drawn(envs, name), envs.unwrapped.snapshot()
    envs.unwrapped.set_ranges({name: later})
    assert np.array_equal(drawn(envs, name), before)
    twin, fresh = copy.deepcopy(envs), gym.make_vec(task, 3, threads=1, **config)
    fresh.unwrapped.restore(json.loads(json.dumps(envs.unwrapped.snapshot())))
    motion = run(envs, 3)
    assert np.all(drawn(envs, name) >= later[0])  # though the next starts had been made ahead
    assert np.array_equal(motion, run(twin, 3)) and np.array_equal(motion, run(fresh, 3))
    envs.unwrapped.restore(early)
    assert np.array_equal(run(envs), run(started(task, 3, **config)))


def test_a_snapshot_without_a_range_does_not_restore_where_one_was_asked_for():
    with pytest.raises(BadInput, match="its config field ranges"):
        snapshot = started(CABLE, 1, **SHORT).unwrapped.snapshot()
        started(CABLE, 1, **SHORT, ranges={"bend": [1e5, 2e5]}).unwrapped.restore(snapshot)


@pytest.mark.parametrize(
    ("task", "ranges", "message"),
    [
        (CABLE, {"bent": [1, 2]}, "did you mean 'bend'"),
        (CABLE, {"bend": [2e5, 1e5]}, "runs backwards"),
        (CABLE, {"bend": 3}, r"must be \[low, high\]"),
        (CABLE, {"bend": ["a", 1]}, "must be numbers"),
        (CABLE, {"density": [0, 1000]}, "density must be from"),
        (CABLE, {"bend": [1e5, 1e12]}, "unstable at timestep"),
        (CABLE, {"radius": [0.004, 0.006]}, "longer than four radii"),  # only where `variation` shortens it
        (CABLE, {"body_mass": [1, 2]}, "can vary only on"),
        (PANDA, {"body_mass.link9": [1, 2]}, "unknown body 'link9'"),
        (PANDA, {"body_mass.link7": [-1, 2]}, "must be from"),
        (PANDA, {"dof_damping": [0, [1, 2]]}, "does not broadcast"),
    ],
)
def test_a_bad_range_is_refused_at_once(task, ranges, message):
    with pytest.raises(BadInput, match=message):
        gym.make(task, ranges=ranges)
    env = gym.make(task).unwrapped
    with pytest.raises(BadInput):
        env.set_ranges(ranges)
    assert not env.config.ranges


def test_a_tuned_parameter_is_drawn_only_in_an_environment():
    assert np.all(drawn(started(PANDA, 2, ranges={"kp": [100, 200]}), "kp") >= 100)
    with pytest.raises(BadInput, match="kp is tuned"):
        simlab.train(PANDA, config={"ranges": {"kp": [100, 200]}})


def test_a_pack_lists_its_ranges_and_cautions_beyond_them(tmp_path):
    (tmp_path / "task.toml").write_text("horizon = 0.04\ndwell = 0.02\n[ranges]\nbody_mass.link7 = [2, 3]\n")
    options = ["--config", tmp_path / "task.toml", "--set", "ranges.dof_damping=[0, 9]", "--budget", 16, "--threads", 1]
    CliRunner().invoke(main, list(map(str, ["train", PANDA, *options, "--output", tmp_path / "run"])))
    assert simlab.verify_pack(tmp_path / "run/skill-pack.zip").passed
    skill = simlab.load_skill(tmp_path / "run/skill-pack.zip")
    assert skill.limits["body_mass.link7"] == {"low": 2, "high": 3}
    assert skill.limits["dof_damping"] == {"low": 0, "high": 9}
    skill.make_env(ranges={"body_mass.link7": [2.2, 2.4]})
    for ranges, caution in [
        ({"body_mass.link7": [2, 4]}, "link7 is 2 to 4, but was tested at 2 to 3"),
        ({}, r"link7 is 0\.\d+, but was tested at 2 to 3"),
        ({"body_mass.link7": [2, 3], "dof_armature": [0, 1]}, "dof_armature is 0 to 1, but was tested at its default"),
    ]:
        with pytest.warns(UserWarning, match=caution):
            skill.make_env(ranges=ranges)


def test_a_benchmark_starts_as_ever_and_then_moves_by_its_drawn_model():
    name, ranges = "simlab/Hopper-v5", {"body_mass.torso": [5, 9]}
    plain, envs = (gym.make_vec(name, 4, threads=1, ranges=one) for one in ({}, ranges))
    assert np.array_equal(plain.reset(seed=3)[0], envs.reset(seed=3)[0])
    assert np.abs(run(plain, 30) - run(envs, 30)).max() > 1e-3
    envs.unwrapped.set_ranges({"body_mass.torso": [1, 2]})
    envs.reset()
    masses = envs.unwrapped.batch.engine.get_model(slice(None))["body_mass.torso"]
    assert len(set(masses)) == 4 and np.all((masses >= 1) & (masses <= 2))
    assert make_problem(name, {"ranges": ranges}).limits()["body_mass.torso"] == {"low": 5, "high": 9}
