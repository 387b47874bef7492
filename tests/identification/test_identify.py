"""`identify`, on real logs and on synthetic ones whose truth is known."""

import hashlib
import json
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest

import simlab
from simlab.identification.arm import arm_of
from simlab.identification.regressor import States, regressor
from simlab.physics.robots.loading import built_in_robot

FRICTION, BIAS = np.array([0.5, 0.4, 0.5, 0.3, 0.2, 0.15, 0.1]), np.array([0.2, -0.3, 0.1, 0.25, -0.1, 0.05, -0.15])
MIDDLE = np.array([0, 0, 0, -1.5, 0, 1.8, 0])


def motion(times, seed, moving=1.0):
    rng = np.random.default_rng(seed)
    rate = 2 * np.pi * rng.uniform(0.05, 0.45, (4, 1, 7))
    phase, amplitude = rate * times[:, None] + rng.uniform(0, 7, rate.shape), 0.3 * np.asarray(moving)
    waves = np.sin(phase), rate * np.cos(phase), -(rate**2) * np.sin(phase)
    q, v, a = (amplitude * wave.sum(axis=0) for wave in waves)
    return MIDDLE + q, v, a


def inverse_dynamics(model, q, v, a):
    data, torques = mujoco.MjData(model), []
    for data.qpos, data.qvel, data.qacc in zip(q, v, a, strict=True):
        mujoco.mj_inverse(model, data)
        torques.append(data.qfrc_inverse.copy())
    return np.array(torques)


def true_torques(q, v, a):
    """Of a Panda that is not the one in the model file."""
    model = mujoco.MjModel.from_xml_string(built_in_robot("panda").decode())
    model.body_mass[2:9] *= [1.1, 0.9, 1.2, 0.8, 1.1, 1.3, 1.5]
    model.dof_damping, model.dof_armature = 0.4, 0.06
    return inverse_dynamics(model, q, v, a) + FRICTION * np.sign(v) + BIAS


def synthetic_log(times=None, seed=0, moving=1.0):
    times = np.arange(4000) / 100 if times is None else times
    q, v, a = motion(times, seed, moving)
    noise = np.random.default_rng(seed).normal(0, 0.05, q.shape)
    return {"times": times, "positions": q, "velocities": v, "torques": true_torques(q, v, a) + noise}


def saved(name="log.npz", **arrays):
    np.savez(name, **{key: value for key, value in arrays.items() if value is not None})
    return name


def unseen_error(result):
    """Of the exported model in plain MuJoCo, on the worst joint."""
    states = motion(np.arange(6000) / 23, seed=99)
    errors = inverse_dynamics(
        mujoco.MjModel.from_xml_string(result.files["model.xml"].decode()), *states
    ) - true_torques(*states)
    return np.sqrt(np.mean(errors**2, axis=0)).max()


@pytest.fixture(scope="module")
def log():
    return synthetic_log()


@pytest.fixture(scope="module")
def identified(log, tmp_path_factory):
    return simlab.identify(saved(tmp_path_factory.mktemp("panda") / "log.npz", **log), "panda")


def other_motion(seed=1):
    """A test log takes one fit, where held-out poses take six."""
    return saved(f"test{seed}.npz", **synthetic_log(np.arange(800) / 100, seed))


def test_the_real_panda_passes_with_half_the_published_models_error(shared_data, cli):
    bag = shared_data / "panda_unisa/panda_exciting_trajectory.db3"
    report = cli("identify", bag, "--model", "panda", "--output", "out", "--json")
    assert report["passed"] and len(report["gates"]) == 9
    assert report["held_out"]["torque_rmse"] == report["pooled_placements"] == pytest.approx(0.294, abs=0.001)
    assert report["held_out"]["torque_rmse"] <= report["as_it_came"]["torque_rmse"] / 2
    assert report["rank"] == 69
    written = {path.name for path in Path("out").iterdir()}
    assert written == {"parameters.json", "model.xml", "model.urdf", "skill-pack.zip", "report.html", "run.json"}
    assert simlab.verify_pack("out/skill-pack.zip").reproduction.status == "passed"
    assert simlab.load_skill("out/skill-pack.zip").limits["logs"] == {
        bag.name: hashlib.sha256(bag.read_bytes()).hexdigest()
    }


def test_the_real_ur10_passes(real):
    result = simlab.identify(*real["ur10"])
    assert result.passed and result.facts["held_out"]["torque_rmse"] == pytest.approx(2.68, abs=0.01)
    assert [gate.metric for gate in result.evidence.gates] == [
        "failures",
        "relative_torque_error",
        "joint_torque_error",
    ]


def test_the_real_tx40_passes_through_its_description(real):
    result = simlab.identify(*real["tx40"], output="out")
    assert result.passed and result.facts["held_out"]["torque_rmse"] == pytest.approx(1.56, abs=0.01)
    assert simlab.verify_pack("out/skill-pack.zip")


def test_the_exported_model_predicts_unseen_motion_within_the_noise(identified):
    assert identified.passed and unseen_error(identified) < 0.05
    np.testing.assert_allclose(json.loads(identified.files["parameters.json"])["coulomb"], FRICTION, atol=0.03)


def test_a_ragged_log_does_as_well():
    """No velocities, uneven and repeated stamps, dropped samples, a dropout, and an idle stretch."""
    rng = np.random.default_rng(1)
    times = np.arange(5000) / 100 + rng.uniform(-0.002, 0.002, 5000)
    log = synthetic_log(times[(rng.random(5000) > 0.03) & (np.abs(times - 20) > 1)])
    idle = {
        "times": 52 + np.arange(3000) / 100,
        **{key: np.tile(log[key][-1], (3000, 1)) for key in ("positions", "torques")},
    }
    log = {key: np.concatenate([log[key], rest]) for key, rest in idle.items()}
    repeats = np.where(rng.random(len(log["times"])) < 0.02, 2, 1)
    result = simlab.identify(saved(**{key: values.repeat(repeats, axis=0) for key, values in log.items()}), "panda")
    assert result.passed and unseen_error(result) < 0.05


def test_a_csv_in_another_order_gives_the_npzs_result(log, identified):
    columns = {"t": log["times"], "finger_position": 0 * log["times"]}
    for joint in (6, 2, 0, 5, 1, 4, 3):
        columns |= {
            f"joint{joint + 1}_{name}": log[key][:, joint]
            for name, key in (("effort", "torques"), ("position", "positions"), ("velocity", "velocities"))
        }
    np.savetxt("log.csv", np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns), comments="")
    assert simlab.identify("log.csv", "panda", test=other_motion()).parameters == identified.parameters


def test_test_logs_are_held_out_whole_and_never_touch_the_fit(log, identified, call):
    saved(**log)
    report = call("identify", "log.npz", "--test", other_motion(1), other_motion(2), "--model", "panda", "--json")
    assert (len(report["episodes"]), report["placements"]) == (2, [])
    assert report["parameters"] == identified.parameters


def test_the_report_names_a_joint_that_never_moves_and_a_coefficient_on_its_bound():
    log = synthetic_log(moving=[1, 1, 1, 1, 1, 1, 0])
    log["torques"][:, 5] -= 0.5 * log["velocities"][:, 5]  # more than its damping, which cannot be negative
    result = simlab.identify(saved(**log), "panda")
    assert [entry for entry in result.facts["on_a_bound"] if "viscous" in entry and "joint7" not in entry] == [
        "joint6 viscous = 0"
    ]
    assert result.facts["still_joints"] == ["joint7"]
    assert {"joint7 viscous", "joint7 coulomb", "joint7 armature"} <= set(result.facts["undetermined"])
    assert result.facts["rank"] < 69
    assert b"joint7 viscous" in result.files["report.html"] and b"joint6 viscous = 0" in result.files["report.html"]


def test_a_models_fingers_are_locked_and_stay_in_its_export(log, tmp_path):
    spec = mujoco.MjSpec.from_string(built_in_robot("panda").decode())
    for side in (-1, 1):
        finger = spec.body("attachment").add_body(pos=[0, 0.02 * side, 0.05])
        finger.add_joint(name=f"finger{side}", type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[0, 1, 0])
        finger.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[0.01, 0, 0], mass=0.02)
    (tmp_path / "with_hand.xml").write_text(spec.to_xml())
    result = simlab.identify(saved(**log), "with_hand.xml", test=other_motion())
    assert result.passed and len(result.facts["joints"]) == 7
    assert mujoco.MjModel.from_xml_string(result.files["model.xml"].decode()).njnt == 9


def test_a_misread_log_misses_its_gates_and_its_models_say_so(log, arm):
    out_of_order, late = log | {"torques": log["torques"][:, ::-1]}, arm.log()
    late["torques"] = np.roll(late["torques"], 75, axis=0)
    for result in (
        simlab.identify(saved(**out_of_order), "panda"),
        simlab.identify(saved(**late), arm.model),
    ):
        assert not result.passed
        assert all(b"DO NOT TRUST" in result.files[name] for name in ("model.xml", "model.urdf"))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda log: {"torques": None}, "has no torques"),
        (lambda log: {"torques": 1 + 0 * log["torques"]}, "never change"),
        (lambda log: {"torques": -log["torques"]}, "opposite sign"),
        (lambda log: {"torques": 1000 * log["torques"]}, "mN·m"),
        (lambda log: {key: np.degrees(log[key]) for key in ("positions", "velocities")}, "degrees"),
        (lambda log: {key: values[:, :6] for key, values in log.items() if key != "times"}, "7"),
        (lambda log: {key: values[:50] for key, values in log.items()}, "too short"),
        (lambda log: {key: values[:80] for key, values in log.items()}, "too short to split"),
        (lambda log: {key: values[::20] for key, values in log.items()}, "too few for a cutoff"),
    ],
)
def test_a_log_that_cannot_be_used_is_refused_and_nothing_is_written(log, tmp_path, spoil, cause):
    with pytest.raises(ValueError, match=cause):
        simlab.identify(saved(**log | spoil(log)), "panda", output="out")
    assert not (tmp_path / "out").exists()


def test_a_training_log_cannot_be_its_own_test(log):
    with pytest.raises(ValueError, match="same recording"):
        simlab.identify(saved(**log), "panda", test=saved("copy.npz", **log))


def test_a_model_with_no_arm_is_refused(log, tmp_path):
    (tmp_path / "loose.xml").write_text(
        '<mujoco><worldbody><body><freejoint/><geom size="1"/></body></worldbody></mujoco>'
    )
    with pytest.raises(ValueError, match="no joint to move"):
        simlab.identify(saved(**log), "loose.xml")


def test_a_failed_solve_is_refused_with_a_remedy(log, monkeypatch):
    import cvxpy

    solve = cvxpy.Problem.solve
    monkeypatch.setattr(cvxpy.Problem, "solve", lambda problem, **options: solve(problem, max_iter=1, **options))
    with pytest.raises(ValueError, match=r"the fit failed.*Check"):
        simlab.identify(saved(**log), "panda")


def test_both_engines_give_one_regressor():
    robot, (q, v, a) = arm_of(built_in_robot("panda"), None), motion(np.arange(40.0), seed=3)
    ours, theirs = (
        regressor(robot, engine, np.eye(7), States(q, v, a, np.sign(v), q)) for engine in ("mujoco", "newton")
    )
    np.testing.assert_allclose(theirs, ours, rtol=0, atol=1e-4 * np.abs(ours).max())


def test_the_environment_takes_the_fit_and_spends_a_try_on_a_body_that_cannot_exist():
    result = simlab.train("PandaIdentification-v0", seeds=[4])
    assert result.passed and "Synthetic" in result.evidence.labels[0]
    env = gym.make("PandaIdentification-v0")
    observation = env.reset(seed=4)[0]
    assert env.action_space.shape == (98,)
    wasted, reward, *_ = env.step(np.ones(98))
    assert (env.unwrapped.split(wasted)["budget_left"], reward) == (59, 0)
    _, reward, *_, info = env.step(result.skill(observation))
    assert info["is_success"] and reward > 1
