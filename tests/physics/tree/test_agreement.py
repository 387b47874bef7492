"""The `warp` engine takes the steps that MuJoCo takes when its solver has converged. NaN is disagreement."""

from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest

from simlab.physics.choice import make_engine
from simlab.physics.engine import NO_STOP, NUMERICAL, place

from .random_models import (
    ALL,
    EVERYTHING,
    INTEGRATORS,
    converging,
    data_at,
    hangs_on_rounding,
    random_model,
    scatter,
    stepped,
)

WORLDS = 9


def assert_close(ours, theirs, what=""):
    """Within 1e-8, or that share of the largest number if that is over one."""
    error = np.abs(ours - theirs).max(initial=0)
    assert error <= 1e-8 * max(1, np.abs(theirs).max(initial=0)), what


def assert_steps_agree(model, rng, steps):
    engine, compared = make_engine(model, WORLDS, "warp"), 0
    scatter(engine, model, rng)
    physical = 1 + model.nq + model.nv + model.nhistory
    for _ in range(steps):
        states, controls = engine.get_state(ALL), rng.normal(0, rng.choice([1, 5]), (WORLDS, 1, model.nu))
        stops = engine.advance(ALL, controls, 1).stop
        for state, [control], stop, ours in zip(states, controls, stops, engine.get_state(ALL), strict=True):
            if np.isnan(state[0]) or hangs_on_rounding(model, state, control):
                continue
            theirs = stepped(model, state, control)
            too_fast = np.linalg.norm(theirs[1 + model.nq : 1 + model.nq + model.nv]) * model.opt.timestep >= 1
            assert stop == (NUMERICAL if too_fast else NO_STOP)
            if not too_fast:
                np.testing.assert_allclose(ours[:physical], theirs[:physical], rtol=0, atol=1e-8, equal_nan=False)
                compared += 1
    assert compared >= WORLDS * steps / 3


@pytest.mark.parametrize("features", ["", "actuators", "limits", "equalities", "contact", EVERYTHING])
def test_a_step_of_a_random_model_is_mujocos(features):
    for seed in range(15):
        assert_steps_agree(random_model(seed, features), np.random.default_rng(seed), steps=2)


@pytest.mark.parametrize(
    ("joint", "target"),
    [
        ("free", 'site="s" gear="1 2 3 1 -1 2"'),
        ("free", 'joint="j" gear="1 2 3 1 -1 2"'),
        ("ball", 'joint="j" gear="0 2 0"'),
    ],
)
def test_a_servo_damps_a_simple_body_as_in_mujoco(joint, target):
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco><option integrator="implicitfast"/><worldbody><body>
          <joint name="j" type="{joint}"/><geom type="box" size="0.1 0.2 0.3"/><site name="s" pos="0.1 0.1 0.2"/>
        </body></worldbody><actuator><velocity {target} kv="2"/></actuator></mujoco>""")
    assert_steps_agree(model, np.random.default_rng(0), steps=1)


def test_delayed_controls_are_mujocos():
    for seed in range(6):
        assert_steps_agree(random_model(seed, "actuators delays"), np.random.default_rng(seed), steps=8)


@pytest.mark.parametrize("integrator", INTEGRATORS)
@pytest.mark.parametrize("start", [0, 1, 1000])
def test_a_delay_of_whole_steps_picks_the_sample_that_mujoco_picks(integrator, start):
    motors = "".join(f'<motor joint="j" nsample="8" delay="{delay}"/>' for delay in (0.002, 0.003, 0.006, 0.01, 0.016))
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco><option integrator="{integrator}"/><actuator>{motors}</actuator>
        <worldbody><body><joint name="j"/><geom size="0.2"/></body></worldbody></mujoco>""")
    controls, results = np.random.default_rng(0).normal(size=(1, 1500, 5)), []
    for engine in (make_engine(model, 1, name) for name in ("warp", "mujoco")):
        state = engine.get_state(ALL)
        state[:, 0] = start
        engine.set_state(ALL, state)
        results.append(engine.advance(ALL, controls, 1500, ["qvel"]).signals["qvel"])
    assert_close(*results)


def test_a_delay_survives_a_clock_that_is_set_back():
    model, rng = random_model(1, "actuators delays"), np.random.default_rng(0)
    engine = make_engine(model, 1, "warp")
    for steps_back in (0, 0, 0, 0, 2, 0.5, 0, 3.2, 20, 0):
        [state], control = engine.get_state(ALL), rng.normal(size=model.nu)
        state[0] -= steps_back * model.opt.timestep
        engine.set_state(ALL, state)
        engine.advance(ALL, control[None, None], 1)
        assert_close(engine.get_state(ALL)[0, : -model.nv], stepped(model, state, control)[: -model.nv])


@pytest.mark.parametrize(
    "flag",
    "CONSTRAINT EQUALITY FRICTIONLOSS LIMIT CONTACT GRAVITY CLAMPCTRL FILTERPARENT REFSAFE EULERDAMP WARMSTART".split(),  # noqa: SIM905
)
def test_a_disabled_feature_is_disabled_as_in_mujoco(flag):
    for seed in (0, 3):
        model = random_model(seed, EVERYTHING)
        model.opt.disableflags |= getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}")
        assert_steps_agree(model, np.random.default_rng(seed), steps=1)


def test_sensors_read_what_mujocos_do():
    for seed in range(12):
        model, rng = random_model(seed, EVERYTHING), np.random.default_rng(seed)
        engine, controls = make_engine(model, WORLDS, "warp"), rng.normal(size=(WORLDS, 1, model.nu))
        scatter(engine, model, rng)
        names = [model.sensor(s).name for s in range(model.nsensor)]
        motion = engine.advance(ALL, controls, 1, names)
        for world in np.flatnonzero(motion.stop == NO_STOP):
            data = data_at(model, engine.get_state(ALL)[world], controls[world, 0])
            mujoco.mj_forward(model, data)
            for name in names:
                assert_close(motion.signals[name][world, 0], data.sensor(name).data, (seed, name))
        assert np.count_nonzero(motion.stop == NO_STOP) >= WORLDS / 3
        assert all(np.array_equal(engine.read(ALL, name), motion.signals[name][:, 0], True) for name in names[-4:])


SHAPES = {"plane": "1 1 1", "box": "0.25 0.12 0.18", "capsule": "0.06 0.13", "sphere": "0.12"}
UPRIGHT = np.array([[1, 0, 0, 0], [0.5, 0.5, 0.5, 0.5], [0.5, -0.5, 0.5, 0.5], [0, 1, 0, 0]])


@pytest.mark.parametrize(
    "pair",
    "plane-sphere plane-capsule plane-box sphere-sphere sphere-capsule capsule-capsule box-sphere box-capsule".split(),  # noqa: SIM905
)
def test_two_shapes_touch_where_mujocos_do_in_any_pose(pair):
    fixed, free = (f'<geom type="{kind}" size="{SHAPES[kind]}"/>' for kind in pair.split("-"))
    sensor = '<contact name="all" data="found force torque pos" reduce="netforce"/>'
    xml = f"<mujoco><worldbody>{fixed}<body><freejoint/>{free}</body></worldbody><sensor>{sensor}</sensor></mujoco>"
    model, rng = converging(mujoco.MjModel.from_xml_string(xml)), np.random.default_rng(0)
    worlds = 3000 if pair == "box-capsule" else 200
    turns = np.where(rng.random((worlds, 1)) < 0.25, rng.choice(UPRIGHT, worlds), rng.normal(size=(worlds, 4)))
    positions = rng.uniform(-1, 1, (worlds, 3)) * (0.3 if "box-" in pair else 0.15)
    engine, data = make_engine(model, worlds, "warp"), mujoco.MjData(model)
    place(engine, ALL, positions, turns, rng.normal(size=(worlds, 6)))
    readings = engine.read(ALL, "all")
    for data.qpos, data.qvel, ours in zip(engine.read(ALL, "qpos"), engine.read(ALL, "qvel"), readings, strict=True):
        mujoco.mj_forward(model, data)
        assert ours[0] == data.sensordata[0]
        assert_close(ours, data.sensordata)
    assert np.count_nonzero(readings[:, 0]) > worlds / 2


SCALED = "body_mass body_inertia body_gravcomp jnt_stiffness jnt_range jnt_actfrcrange dof_armature geom_size".split()  # noqa: SIM905
SCALED += ["geom_friction", "actuator_gainprm", "actuator_biasprm", "actuator_forcerange", "actuator_gear"]
RAISED = ["dof_damping", "dof_frictionloss", "qfrc_applied", "xfrc_applied"]
MOVED = ["body_pos", "body_ipos", "geom_pos", "site_pos", "jnt_pos", "mocap_pos", "qpos_spring"]
TURNED = ["body_quat", "body_iquat", "geom_quat", "site_quat", "mocap_quat"]


def test_each_worlds_own_parameters_act_as_in_mujoco():
    fields, some = [*SCALED, *RAISED, *MOVED, *TURNED, "eq_active"], np.array([1, 2, 5, 8])
    for seed in range(9):
        model, rng = random_model(seed, "actuators limits equalities contact sensors"), np.random.default_rng(seed)
        model.actuator_forcelimited[model.actuator_outnum == 3] = False  # see `hangs_on_rounding`
        ours, theirs = (make_engine(model, WORLDS, name, parameters=fields) for name in ("warp", "mujoco"))
        own = ours.get_model(some)
        for name, values in own.items():
            if name in TURNED:
                values += rng.normal(0, 0.1, values.shape)
                values /= np.linalg.norm(values, axis=-1, keepdims=True)
            elif name in SCALED:
                values *= rng.uniform(0.8, 1.2, (*values.shape[:2], *[1] * (values.ndim - 2)))
            else:
                values += rng.uniform(0, 0.02 if name in MOVED else 1, values.shape)
        own["eq_active"] = rng.integers(2, size=own["eq_active"].shape)
        own["jnt_pos"][:, model.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value] = 0
        scatter(ours, model, rng)
        theirs.set_state(ALL, ours.get_state(ALL))
        controls, names = rng.normal(size=(WORLDS, 1, model.nu)), [model.sensor(s).name for s in range(model.nsensor)]
        motions = []
        for engine in (ours, theirs):
            engine.set_model(some, own)
            motions.append(engine.advance(ALL, controls, 1, ["qpos", "qvel", *names]))
        assert np.array_equal(motions[0].stop, motions[1].stop)
        assert np.count_nonzero(motions[0].stop) < 3
        for name, signal in motions[0].signals.items():
            for world in np.flatnonzero(motions[0].stop == NO_STOP):
                assert_close(signal[world], motions[1].signals[name][world], (seed, name, world))


@pytest.mark.parametrize("name", ["half_cheetah", "hopper", "walker2d_v5", "ant"])
def test_gymnasiums_runners_agree_at_each_action_even_far_from_the_origin(name):
    model = converging(mujoco.MjModel.from_xml_path(f"{Path(gymnasium.__file__).parent}/envs/mujoco/assets/{name}.xml"))
    ours, theirs = (make_engine(model, 4, engine) for engine in ("warp", "mujoco"))
    rng = np.random.default_rng(0)
    start = model.qpos0 + rng.uniform(-0.005, 0.005, (4, model.nq))
    start[:2, 0] += 400
    place(theirs, ALL, start)
    for controls in rng.uniform(-1, 1, (60, 4, 1, model.nu)):
        ours.set_state(ALL, theirs.get_state(ALL))
        motion, reference = (engine.advance(ALL, controls, 5, ["qvel"]) for engine in (ours, theirs))
        np.testing.assert_allclose(motion.signals["qvel"], reference.signals["qvel"], 0, 1e-8, equal_nan=False)
