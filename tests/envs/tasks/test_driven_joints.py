"""JointTracking on robots with followers, passive joints, weak drives and faults in their files."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import simlab

OWN = "JointTracking-v0"
MODELS = Path(__file__).parents[2] / "data" / "models"
ARM = MODELS / "arm.urdf"
QUICK = {"seeds": "0", "eval_seeds": "200", "budget": 32, "threads": 1}


def edited(name, old, new):
    text = (MODELS / name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))
    return name


def log(positions, names="q1,q2,q3"):
    """At 50 Hz."""
    table = np.column_stack([np.arange(len(positions)) / 50, positions])
    np.savetxt("log.csv", table, delimiter=",", header=f"time,{names}", comments="")
    return "log.csv"


def first(**config):
    env = gym.make(OWN, **config)
    return {name: part.tolist() for name, part in env.unwrapped.split(env.reset(seed=0)[0]).items()}


def says(result, words):
    return any(words in label for label in result.evidence.labels)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("mimic.urdf", "follow others: j2"),
        ("cartpole.xml", "passive: hinge"),
        ("four-bar.xml", "follow others: coupler, rocker"),
        ("loose-object.xml", "Left out loose objects: cube"),
        ("leg.xml", "Held the floating base still: trunk"),
    ],
)
def test_one_joint_is_driven_and_judged_and_the_pack_says_why(name, label):
    result = simlab.train(OWN, model=shutil.copy(MODELS / name, name), output="out", **QUICK)
    Path(name).unlink()
    skill = simlab.load_skill("out/skill-pack.zip")
    assert result.passed and says(result, label)
    assert len(result.parameters["kp"]) == 1 and skill.make_env().action_space.shape == (1,)
    assert result.episodes[0].metrics["rmse"] < 0.005
    assert simlab.evaluate(skill, seeds="200").evidence.labels == result.evidence.labels


def test_an_episode_starts_with_its_loops_closed():
    assert first(model=MODELS / "four-bar.xml", home=[0.7])["undriven_position"] == pytest.approx([-0.7, 0.7])
    model = edited("mimic.urdf", 'multiplier="-1"', 'multiplier="2" offset="0.1"')
    assert first(model=model, home=[0.3])["undriven_position"] == pytest.approx([0.7])
    with pytest.raises(simlab.BadInput, match="loops cannot close"):
        first(model=edited("four-bar.xml", 'anchor=".04 0 0"', 'anchor=".04 0 -.04"'), home=[-2])


def test_the_motion_stays_within_a_followers_range():
    model = edited("mimic.urdf", 'multiplier="-1"', 'multiplier="20"')
    trace = simlab.evaluate(task=OWN, model=model, seeds="0").traces["result"][0]
    assert 0 < trace["observation"][:, 2].max() <= 2 / 20


def test_a_passive_joint_falls_on_either_engine_alike():
    model = edited("cartpole.xml", "</mujoco>", '<keyframe><key name="home" qpos="0 .3"/></keyframe></mujoco>')
    ends = [
        simlab.evaluate(task=OWN, model=model, engine=engine, horizon=0.4, seeds="0").traces["result"][0]["observation"]
        for engine in ("mujoco", "newton")
    ]
    assert ends[0][-1, 4] > 0.9
    assert ends[0][-1] == pytest.approx(ends[1][-1], abs=1e-3)


def test_a_gripper_has_the_force_of_both_its_fingers():
    finger = '<body><joint name="{}" type="slide"/><geom size=".01" mass=".75"/></body>'
    split = '<fixed name="t"><joint joint="a" coef=".5"/><joint joint="b" coef=".5"/></fixed>'
    Path("gripper.xml").write_text(
        f"""<mujoco><worldbody>{finger.format("a")}{finger.format("b")}</worldbody><tendon>{split}</tendon>
        <equality><joint joint1="a" joint2="b"/></equality>
        <actuator><motor tendon="t" ctrlrange="-20 20"/></actuator></mujoco>"""
    )
    assert simlab.evaluate(task=OWN, model="gripper.xml", seeds="0").passed  # it lifts 14.7 N


@pytest.mark.parametrize("names", ["j1", "q1", "j2,j1", "q1,q2"])
def test_a_log_may_have_the_followers_or_not(names):
    columns = [np.linspace(0.2, 0.4, 30) * (-1 if name.endswith("2") else 1) for name in names.split(",")]
    start = first(model=MODELS / "mimic.urdf", reference=log(np.transpose(columns), names))
    assert start["position"] + start["undriven_position"] == pytest.approx([0.2, -0.2])


def test_a_joint_that_moves_no_mass_gets_no_drive():
    inertial = ARM.read_text().partition('<link name="l3">')[2].partition("</link>")[0]
    model = edited("arm.urdf", inertial, '<collision><geometry><sphere radius=".1"/></geometry></collision>')
    with pytest.raises(simlab.BadInput, match=r"no mass for what j3 would move.*`joints`"):
        gym.make(OWN, model=model)
    assert simlab.evaluate(task=OWN, model=model, joints=["j1", "j2"], seeds="0").passed


def test_an_episode_starts_at_the_home_keyframe_and_moves_away_from_a_limit():
    assert first(model=MODELS / "weak-shoulder.xml")["position"] == [1.2]
    assert simlab.evaluate(task=OWN, model=edited("weak-shoulder.xml", "1.2", "2"), seeds="0").passed


def test_a_saturated_joint_fails_by_name():
    result = simlab.train(OWN, model=MODELS / "saturated.xml", **QUICK)
    assert not result.passed
    assert says(result, "Joint shoulder saturates: the reference needs 9.8 N·m of it, and its limit is 9.")


def many_joints(limit):
    """Thirty rods. The first needs 9.81 N·m to stay level."""
    rod = '<body><joint name="j{}" axis="0 1 0" damping="3" actuatorfrcrange="-{} 99"/>{}</body>'
    shape = '<geom type="capsule" fromto="0 0 0 1 0 0" size=".03" mass="2"/>'
    rods = "".join(rod.format(n, 99 if n else limit, shape) for n in range(30))
    Path("rods.xml").write_text(f"<mujoco><worldbody>{rods}</worldbody></mujoco>")
    return {"task": OWN, "model": "rods.xml", "seeds": "0", "variation": 0, "kd": 30}


def test_a_saturated_joint_does_not_hide_among_many():
    config = many_joints(9.78) | {"amplitude": [0] * 30, "horizon": 20, "kp": 5000, "max_speed": 1}
    assert simlab.evaluate(**config, revision=1).passed
    result = simlab.evaluate(**config)
    assert [gate.metric for gate in result.evidence.gates if not gate.passed] == ["failures", "saturated_rmse"]
    assert says(result, "Joint j0 saturates")


def test_a_joint_that_sags_only_on_the_way_does_not_hide_among_many():
    moves = {"amplitude": [0] * 5 + [-1.57] + [0] * 24, "kp": [5000] * 5 + [100] + [5000] * 24, "max_speed": 9}
    config = many_joints(99) | moves | {"kd": 8, "home": [0] * 30}
    assert simlab.evaluate(**config, revision=1).passed
    result = simlab.evaluate(**config)
    assert not result.passed and says(result, "The joint that tracks worst is j5")


def test_a_short_slide_that_is_stuck_fails():
    slide = '<joint name="finger" type="slide" axis="1 0 0" range="0 .04"/><geom size=".01" mass=".1"/>'
    Path("finger.xml").write_text(f"<mujoco><worldbody><body>{slide}</body></worldbody></mujoco>")
    stuck = simlab.evaluate(task=OWN, model="finger.xml", kp=0.1, kd=10, seeds="0")
    assert [gate.metric for gate in stuck.evidence.gates if not gate.passed] == ["failures", "slide_error_share"]
    assert simlab.train(OWN, model="finger.xml", objective="softest", **QUICK).passed


@pytest.mark.parametrize("noise", [0, 1e-4])
def test_a_still_reference_passes(noise):
    reference = log(np.random.default_rng(0).normal([0, 0.6, 0.8], noise, (60, 3)))
    assert simlab.evaluate(task=OWN, model=ARM, reference=reference, seeds="0").passed
    assert simlab.train(OWN, model=ARM, reference=reference, **QUICK).passed


def test_repairs_of_the_model_and_the_reference_are_in_the_pack():
    positions = np.linspace([0, 0, 0], [0.3, 0.3, 0.3], 200)
    positions[30, 1] = 2
    simlab.train(OWN, model=MODELS / "bad-inertia.urdf", reference=log(positions), output="out", **QUICK)
    Path("log.csv").unlink()
    assert simlab.evaluate("out/skill-pack.zip", seeds="200").evidence.labels == [
        "Repaired an inertia that no real body has: l3",
        "Repaired log.csv: stray values were replaced by their neighbours' median (1)",
    ]


@pytest.mark.parametrize("name", ["mimic.urdf", "cartpole.xml", "four-bar.xml"])
def test_revision_1_reads_a_file_into_the_asset_that_its_snapshots_name(name, root):
    released = simlab.load_skill(root / f"tests/formats/tasks/{OWN}.{Path(name).stem}.pack-1.zip")
    env = gym.make(OWN, model=MODELS / name, revision=1)
    assert env.unwrapped.config.model == released.spec.config["model"]


def test_xacro_needs_the_flag_which_no_file_can_give(cli):
    run = "run", OWN, "--seeds", "0", "--set", f"model={MODELS / 'arm.urdf.xacro'}"
    assert "add --xacro" in cli(*run, status=2).stderr
    Path("config.toml").write_text("xacro = true")
    assert "unknown field 'xacro'" in cli(*run, "--config", "config.toml", status=2).stderr
    plain = simlab.evaluate(task=OWN, model=ARM, seeds="0")
    assert cli(*run, "--xacro", "--json")["episodes"] == json.loads(plain.evidence.to_json())["episodes"]
