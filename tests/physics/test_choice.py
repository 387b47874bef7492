"""`make_engine`: which engine it gives, and what both do alike."""

import multiprocessing
from contextvars import copy_context

import mujoco
import numpy as np
import pytest
import warp as wp

from simlab import BadInput
from simlab.physics.cable.model import Material
from simlab.physics.cable.mujoco_model import cable_model
from simlab.physics.choice import make_engine
from simlab.physics.engine import CONTACT, NO_STOP, NUMERICAL, EngineRequest, engine_request, place
from simlab.physics.tree.limits import MAX_CONTACTS, PILE_UP, UNSETTLED

ALL = slice(None)
both_engines = pytest.mark.parametrize("name", ["warp", "mujoco"])


def pendulum(more="", joint="", geom="", world=""):
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco><worldbody>{world}<site name="top"/><camera name="eye"/>
          <body name="arm"><joint name="hinge" axis="0 1 0" {joint}/><site name="tip" pos="0.5 0 0"/>
            <geom type="capsule" fromto="0 0 0 0.5 0 0" size="0.02" {geom}/></body>
        </worldbody><actuator><motor joint="hinge"/></actuator>
        <sensor><framepos name="tip" objtype="site" objname="tip"/></sensor>{more}</mujoco>""")


@both_engines
def test_a_state_is_set_advanced_and_read(name):
    model = pendulum()
    engine, data = make_engine(model, 10, name, threads=2), mujoco.MjData(model)
    state = engine.get_state(ALL)
    state[:, :3] = data.time, data.qpos, data.qvel = 1.0, 0.3, -2.0
    engine.set_state(ALL, state)
    motion = engine.advance(np.array([2, 9]), np.full((2, 1, 1), 0.5), 20, ["qvel", "tip"])
    data.ctrl = 0.5
    mujoco.mj_step(model, data, 20)
    mujoco.mj_forward(model, data)
    assert (engine.name, motion.steps.tolist(), motion.stop.tolist()) == (name, [20, 20], [NO_STOP, NO_STOP])
    np.testing.assert_allclose(engine.get_state(ALL)[9, :3], [data.time, *data.qpos, *data.qvel], atol=1e-12)
    np.testing.assert_allclose(engine.read(ALL, "tip")[2], data.sensordata, atol=1e-12)
    assert np.array_equal(motion.signals["tip"][:, -1], engine.read(np.array([2, 9]), "tip"))
    assert np.flatnonzero(engine.read(ALL, "qpos") != 0.3).tolist() == [2, 9]
    assert model.opt.disableflags == 0


@both_engines
def test_no_steps_and_no_worlds_change_nothing(name):
    engine = make_engine(pendulum(), 3, name)
    before = engine.get_state(ALL)
    motion = engine.advance(ALL, np.ones((3, 1, 1)), 0, ["tip"])
    assert (motion.signals["tip"].shape, motion.steps.tolist()) == ((3, 0, 3), [0, 0, 0])
    assert engine.read(slice(0), "qpos").shape == (0, 1)
    assert engine.advance(slice(0), np.ones((0, 1, 1)), 4, ["tip"]).signals["tip"].shape == (0, 4, 3)
    assert np.array_equal(engine.get_state(ALL), before)


@both_engines
@pytest.mark.parametrize("control", [1e9, np.nan])
def test_a_world_that_blows_up_fails_alone_until_it_gets_a_new_state(name, control):
    engine, controls = make_engine(pendulum(), 3, name), np.zeros((3, 5, 1))
    start, controls[1, 3] = engine.get_state(ALL), control
    motion = engine.advance(ALL, controls, 5, ["tip"])
    assert (motion.stop.tolist(), motion.steps.tolist()) == ([NO_STOP, NUMERICAL, NO_STOP], [5, 0, 5])
    assert np.isnan(motion.signals["tip"]).all(axis=(1, 2)).tolist() == [False, True, False]
    assert np.isnan(engine.get_state(ALL)[1]).all()
    assert np.isnan(engine.read(ALL, "tip")[1]).all()
    assert engine.advance(ALL, controls[:, :1], 1).stop[1] == NUMERICAL
    engine.set_state(ALL, start)
    assert not engine.advance(ALL, controls[:, :1], 1).stop.any()


def test_a_description_brings_its_own_signals_parameters_and_stop():
    material = Material(length=0.5, radius=0.004, density=1000.0, bend=1e5, twist=1e5, damping=0.003)
    forces, results = np.random.default_rng(0).uniform(-1, 1, (6, 1, 3)), []
    forces[:3] = [-4, 0, 0]
    for name in ("warp", "mujoco"):
        engine = make_engine(cable_model(material, 11, 0.001), 6, name)
        engine.set_model(slice(1, 5), {"bend": np.linspace(1e5, 1e6, 4), "length": np.linspace(0.4, 0.6, 4)})
        motion = engine.advance(ALL, forces, 120, ["tip_position"])
        results.append([motion.stop, motion.steps, motion.signals["tip_position"], engine.read(ALL, "points")])
        assert {CONTACT, NO_STOP} == set(motion.stop)
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-8, equal_nan=False)


def test_a_pile_up_ends_that_world_alone_with_its_own_reason():
    beads = "".join(f'<geom size="0.01" pos="{n / 50} 0 0"/>' for n in range(MAX_CONTACTS + 1))
    xml = f'<mujoco><worldbody><geom type="plane" size="1 1 1"/><body><freejoint/>{beads}</body></worldbody></mujoco>'
    engine = make_engine(mujoco.MjModel.from_xml_string(xml), 8, "warp")
    heights, tilt = np.array([[0, 0, 0.0099]] * 8), np.array([[1, 0, -1e-4 / (MAX_CONTACTS - 0.5) * 25, 0]] * 8)
    tilt[3] = [1, 0, 0, 0]  # The others lift one bead clear.
    place(engine, ALL, heights, tilt)
    assert engine.advance(ALL, np.zeros((8, 1, 0)), 1).stop.tolist() == [NO_STOP] * 3 + [PILE_UP] + [NO_STOP] * 4
    assert np.isnan(engine.get_state(ALL)).any(axis=1).tolist() == [world == 3 for world in range(8)]


def test_a_solve_that_cannot_settle_ends_its_world_with_its_own_reason():
    """A negative inertia leaves the cost with no optimum."""
    model = pendulum(joint='range="0 1"')
    model.dof_armature = -1.5 * model.dof_M0
    engine = make_engine(model, 2, "warp")
    place(engine, ALL, np.array([[-0.01], [0.01]]))
    assert engine.advance(ALL, np.zeros((2, 1, 1)), 1).stop.tolist() == [UNSETTLED, NO_STOP]


TENDON = '<tendon><spatial><site site="top"/><site site="tip"/></spatial></tendon>'
UNSUPPORTED = {
    "a tendon": {"more": TENDON},
    "the implicit integrator": {"more": '<option integrator="implicit"/>'},
    "elliptic friction cones": {"more": '<option cone="elliptic"/>'},
    "a fluid medium": {"more": '<option viscosity="0.1"/>'},
    "the noslip solver": {"more": '<option noslip_iterations="2"/>'},
    "the override flag": {"more": '<option><flag override="enable"/></option>'},
    "the spring flag disabled": {"more": '<option><flag spring="disable"/></option>'},
    "friction mixed by the rule min": {"more": '<option fricmix="min"/>'},
    "an actuator with filter dynamics": {"more": '<actuator><general joint="hinge" dyntype="filter"/></actuator>'},
    "an actuator whose refsite moves": {"more": '<actuator><motor site="top" refsite="tip"/></actuator>'},
    "cubic": {"more": '<actuator><motor joint="hinge" nsample="4" delay="0.003" interp="cubic"/></actuator>'},
    "actuator_armature": {"more": '<actuator><motor joint="hinge" armature="1"/></actuator>'},
    "a rangefinder sensor": {"more": '<sensor><rangefinder site="tip"/></sensor>'},
    "a sensor on a camera": {"more": '<sensor><framepos objtype="camera" objname="eye"/></sensor>'},
    "sensor_cutoff": {"more": '<sensor><jointvel joint="hinge" cutoff="1"/></sensor>'},
    "no `reduce`": {"more": '<sensor><contact data="force"/></sensor>'},
    "a nonlinear spring": {"joint": 'stiffness="1 2"'},
    "jnt_springyield": {"joint": 'stiffness="1" springyield="1"'},
    "power": {"joint": 'range="0 1" solimplimit="0.9 0.95 0.001 0.5 2.5"'},
    "geom_surfacevel": {"geom": 'surfacevel="1 0 0"'},
    "capsule-cylinder contact": {"world": '<geom type="cylinder" size="1 1" pos="0 0 -2"/>'},
}


@pytest.mark.parametrize("feature", UNSUPPORTED)
def test_warp_refuses_a_feature_that_it_lacks_and_auto_says_so(feature):
    model = pendulum(**UNSUPPORTED[feature])
    with pytest.raises(BadInput, match=f"does not support .*{feature}"):
        make_engine(model, 1, "warp")
    with pytest.warns(UserWarning, match=feature):
        assert make_engine(model, 1).name == "mujoco"
    with pytest.raises(BadInput, match=f"runs on a GPU, and it does not support .*{feature}"):
        make_engine(model, 1, device="cuda")


def test_auto_leaves_a_pile_of_free_bodies_to_mujoco():
    def balls(count, geom=""):
        bodies = f'<body><freejoint/><geom size="0.1" {geom}/></body>' * count
        floor = '<geom type="plane" size="1 1 1"/>'
        return mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{floor}{bodies}</worldbody></mujoco>")

    assert make_engine(balls(12), 1).name == make_engine(balls(13), 1, "warp").name == "warp"
    assert make_engine(balls(13, 'conaffinity="0"'), 1).name == "warp"  # They touch only the floor.
    with pytest.warns(UserWarning, match="pile of more than 12 free bodies"):
        assert make_engine(balls(13), 1).name == "mujoco"

    def in_a_task_that_names_warp():
        engine_request.set(EngineRequest(engine="warp"))
        return make_engine(balls(13), 1).name

    assert copy_context().run(in_a_task_that_names_warp) == "warp"


def test_asking_for_a_gpu_gets_one_or_a_clear_error():
    if wp.is_cuda_available():
        engines = [make_engine(pendulum(), 20, device=device) for device in ("cpu", "cuda")]
        for engine in engines:
            engine.advance(ALL, np.ones((20, 1, 1)), 50)
        np.testing.assert_allclose(*(engine.get_state(ALL) for engine in engines), atol=1e-12)
    else:
        with pytest.raises(BadInput, match="needs an NVIDIA GPU"):
            make_engine(pendulum(), 1, device="cuda")


@pytest.mark.parametrize(
    ("feature", "joints", "more"),
    [
        (
            "a slide follows a ball",
            '<joint type="ball"/><joint type="slide"/>',
            '<equality><weld body1="b"/></equality>',
        ),
        ("a simple body", '<joint type="ball"/>', '<actuator><velocity site="s" kv="1"/></actuator>'),
        ("a simple body", '<joint name="j" type="ball"/>', '<actuator><velocity joint="j" gear="1 1 0"/></actuator>'),
        ("actuatorfrcrange", '<joint actuatorfrcrange="-1 1"/>', '<actuator><motor site="s"/></actuator>'),
    ],
)
def test_warp_refuses_features_that_it_does_not_follow_together(feature, joints, more):
    body = f'<worldbody><body name="b">{joints}<geom size="1"/><site name="s"/></body></worldbody>'
    model = mujoco.MjModel.from_xml_string(f'<mujoco><option integrator="implicitfast"/>{body}{more}</mujoco>')
    with pytest.raises(BadInput, match=feature):
        make_engine(model, 1, "warp")


@pytest.mark.parametrize("field", ["jnt_solref", "opt.gravity"])
def test_a_parameter_that_warp_cannot_vary_decides_too(field):
    with pytest.warns(UserWarning, match=f"each world's own {field}"):
        assert make_engine(pendulum(), 1, parameters=[field]).name == "mujoco"


@both_engines
def test_a_mocap_body_is_moved_as_a_parameter(name):
    hand = '<body name="hand" mocap="true"/><body name="ball"><freejoint/><geom size="0.1"/></body>'
    xml = f'<mujoco><worldbody>{hand}</worldbody><equality><weld body1="ball" body2="hand"/></equality></mujoco>'
    engine = make_engine(mujoco.MjModel.from_xml_string(xml), 2, name, parameters=["mocap_pos", "mocap_quat"])
    engine.set_model(np.array([1]), {"mocap_pos": [0.1, 0, 0.2], "mocap_quat": [4, 0, 0, 3]})
    engine.advance(ALL, np.zeros((2, 1, 0)), 500)
    np.testing.assert_allclose(
        engine.read(ALL, "qpos"), [[0, 0, 0, 1, 0, 0, 0], [0.1, 0, 0.2, 0.8, 0, 0, 0.6]], atol=1e-3
    )


def test_a_forked_process_has_threads_of_its_own():
    engine, controls = make_engine(pendulum(), 64, "warp", threads=2), np.zeros((64, 1, 1))
    engine.advance(ALL, controls, 500)
    child = multiprocessing.get_context("fork").Process(target=engine.advance, args=(ALL, controls, 500), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_what_is_only_for_looks_does_not_decide():
    looks = """<asset><mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/><material name="red"/>
        <texture name="t" type="2d" builtin="checker" width="8" height="8"/></asset>
        <keyframe><key qpos="1"/></keyframe><custom><numeric name="n" data="1"/></custom>"""
    shapes = '<light/><geom type="mesh" mesh="m" material="red" group="2" contype="0" conaffinity="0"/>'
    assert make_engine(pendulum(looks, world=shapes), 1).name == "warp"


def test_a_model_with_no_joints_keeps_time():
    engine = make_engine(mujoco.MjModel.from_xml_string("<mujoco/>"), 2, "warp")
    engine.advance(ALL, np.zeros((2, 1, 0)), 3)
    engine.advance(ALL, np.zeros((2, 1, 1)), 0)  # With no steps, any controls will do.
    np.testing.assert_allclose(engine.get_state(ALL), [[0.006], [0.006]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_worlds": 0}, "num_worlds must be"),
        ({"threads": 1.5}, "threads must be"),
        ({"engine": "wrap"}, "did you mean 'warp'"),
        ({"device": "cudo"}, "did you mean 'cuda'"),
        ({"device": "cuda", "engine": "mujoco"}, 'needs engine="warp"'),
        ({"mj_model": "model.xml"}, "must be a compiled mujoco.MjModel"),
        ({"parameters": ["body_mas"]}, "did you mean 'body_mass'"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(BadInput, match=message):
        make_engine(**{"mj_model": pendulum(), "num_worlds": 1} | arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda engine: engine.advance(ALL, np.zeros((2, 1)), 1), r"the shape \(2, 1 or 1, 1\)"),
        (lambda engine: engine.advance(ALL, np.zeros((2, 3, 1)), 5), "5 or 1"),
        (lambda engine: engine.advance(ALL, np.zeros((2, 1, 1)), -1), "steps must be"),
        (lambda engine: engine.advance(np.array([1, 1]), np.zeros((2, 1, 1)), 1), "listed twice"),
        (lambda engine: engine.read(ALL, "top"), "did you mean 'tip'"),
        (lambda engine: engine.set_model(ALL, {"body_mass": 2, "mass": 1}), "unknown parameter 'mass'"),
        (lambda engine: engine.set_model(ALL, {"body_mass": np.ones(3)}), r"the shape \(2, 2\)"),
        (lambda engine: engine.set_model(ALL, {"body_mass": np.nan}), "holds NaN"),
    ],
)
@both_engines
def test_a_bad_call_is_named_and_changes_nothing(name, call, message):
    engine = make_engine(pendulum(), 2, name, parameters=["body_mass"])
    state, masses = engine.get_state(ALL), engine.get_model(ALL)["body_mass"]
    with pytest.raises(BadInput, match=message):
        call(engine)
    assert np.array_equal(engine.get_state(ALL), state)
    assert np.array_equal(engine.get_model(ALL)["body_mass"], masses)


@both_engines
def test_worlds_may_be_given_their_masses_in_any_order(name):
    engines = [make_engine(pendulum(), 3, name, parameters=["body_mass"]) for _ in range(2)]
    for engine, worlds in zip(engines, np.array([[0, 2], [2, 0]]), strict=True):
        engine.set_model(worlds, {"body_mass": engine.get_model(worlds)["body_mass"] * (2 + worlds[:, None])})
        engine.advance(ALL, np.ones((3, 1, 1)), 10)
    assert np.array_equal(*(engine.get_state(ALL) for engine in engines))
    assert len(set(engines[0].read(ALL, "qvel")[:, 0])) == 3


@both_engines
@pytest.mark.parametrize("worlds", [np.array([2, 0, 1]), slice(None, None, -1)], ids=str)
def test_worlds_may_be_advanced_and_read_in_any_order(name, worlds):
    ordered, shuffled = (make_engine(pendulum(), 3, name) for _ in range(2))
    controls = np.random.default_rng(0).normal(size=(3, 60, 1))
    expected = ordered.advance(ALL, controls, 60, ["tip"]).signals["tip"]
    assert np.array_equal(shuffled.advance(worlds, controls[worlds], 60, ["tip"]).signals["tip"], expected[worlds])
    shuffled.set_state(ALL, ordered.get_state(ALL))
    assert np.array_equal(shuffled.read(worlds, "tip"), expected[worlds, -1])


def test_a_mass_acts_alike_whatever_was_set_before():
    """At a joint's limit, the force depends on what `mj_setConst` works out from the mass."""
    model, ends = pendulum(joint='range="-1 1"'), []
    for scales in ([3], [3, 3], [2, 3], [3, 1, 3], [1]):
        engine = make_engine(model, 3, "warp", parameters=["body_mass"])
        for scale in scales:
            engine.set_model(slice(1, 3), {"body_mass": scale * model.body_mass})
        engine.advance(ALL, np.zeros((3, 1, 1)), 100)
        ends.append(engine.get_state(ALL))
    assert all(np.array_equal(end, ends[0]) for end in ends[:-1])
    assert np.array_equal(ends[-1], ends[0][[0, 0, 0]]) and not np.array_equal(ends[-1], ends[0])


def test_an_engine_advances_while_a_graph_is_captured_as_one_is_for_a_new_newton_engine():
    first, second = (make_engine(pendulum(), 10, "warp") for _ in range(2))
    controls = np.ones((10, 1, 1))
    expected = first.advance(ALL, controls, 20, ["tip"]).signals["tip"]
    with wp.ScopedCapture(device="cpu"):
        meanwhile = second.advance(ALL, controls, 20, ["tip"]).signals["tip"]
    assert np.ptp(expected[0, :, 2]) > 0.001
    assert np.array_equal(meanwhile, expected)


def test_the_last_signals_may_be_the_next_controls():
    def states(copy):
        engine = make_engine(pendulum(), 20)
        engine.advance(ALL, np.ones((20, 1, 1)), 5, ["qvel"])
        last = engine.advance(ALL, np.linspace(-1, 1, 20)[:, None, None], 1, ["qvel"]).signals["qvel"]
        engine.advance(ALL, last.copy() if copy else last, 5, ["qvel"])
        return engine.get_state(ALL)

    assert np.array_equal(states(copy=False), states(copy=True))
