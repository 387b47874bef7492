"""The built-in robots against Menagerie's, and the shapes of a model."""

import pickle

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simlab.errors import BadInput
from simlab.physics.robots.loading import BUILT_IN, built_in_robot, load_robot, read_robot
from simlab.physics.robots.shapes import Shapes

MENAGERIE = {"panda": "franka_emika_panda/panda_nohand.xml", "allegro": "wonik_allegro/right_hand.xml"}
TORQUES = {"panda": [87] * 4 + [12] * 3, "allegro": [0.7] * 16}


def dynamics(model, position, velocity):
    data, mass = mujoco.MjData(model), np.empty((model.nv, model.nv))
    data.qpos, data.qvel = position, velocity
    mujoco.mj_forward(model, data)
    for unit, row in zip(np.eye(model.nv), mass, strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    return data.xpos, data.xmat, data.xaxis, mass, data.qfrc_bias, data.qfrc_passive


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_and_flattened_robots_move_like_menageries(name, shared_data):
    path = shared_data / "menagerie" / MENAGERIE[name]
    theirs, random = mujoco.MjModel.from_xml_path(str(path)), np.random.default_rng(0)
    for xml, tolerance in (built_in_robot(name), 1e-6), (read_robot(path), 1e-12):
        ours = load_robot(xml).compile()
        for kind, count in ("joint", theirs.njnt), ("body", theirs.nbody):
            assert all(getattr(ours, kind)(i).name == getattr(theirs, kind)(i).name for i in range(count))
        assert_array_equal(ours.jnt_range, theirs.jnt_range)
        for _ in range(20):
            state = random.uniform(*theirs.jnt_range.T), random.normal(0, 3, theirs.nv)
            for found, wanted in zip(dynamics(ours, *state), dynamics(theirs, *state), strict=True):
                assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_robots_have_torque_limits_and_no_actuator_or_contact(name):
    model = load_robot(built_in_robot(name)).compile()
    assert_array_equal(model.jnt_actfrcrange, np.outer(TORQUES[name], [-1, 1]))
    assert model.jnt_actfrclimited.all()
    assert model.nu == 0
    assert not (model.geom_contype | model.geom_conaffinity).any()


def test_an_unknown_robot_lists_the_valid_ones():
    with pytest.raises(BadInput, match="panda, allegro"):
        built_in_robot("../panda")


@pytest.fixture
def shapes():
    xml = """<mujoco><worldbody>
      <geom type="plane" size="1 1 1"/>
      <geom type="cylinder" size="0.5 0.01"/>
      <body><freejoint/>
        <geom type="box" size="0.1 0.2 0.3"/>
        <geom type="ellipsoid" size="0.4 0.1 0.1"/>
        <body pos="1 0 0"><joint type="ball"/>
          <geom type="capsule" fromto="0 0 0 0 0 1" size="0.05"/>
          <geom size="0.2" pos="0 0 1"/>
    </body></body></worldbody></mujoco>"""
    return pickle.loads(pickle.dumps(Shapes(mujoco.MjModel.from_xml_string(xml))))


POSE = np.array([[0, 0, 2, 0.5**0.5, 0, 0, 0.5**0.5, 0.5**0.5, 0.5**0.5, 0, 0]])  # a quarter turn about z, then x


def test_shapes_follow_free_and_ball_joints(shapes):
    found = {kind: numbers[0] for kind, numbers in shapes.at(POSE).items()}
    boxes = [[0, 0, 0, 0.5, 0, 0, 0, 0.5, 0, 0, 0, 0.01], [0, 0, 2, 0, 0.1, 0, -0.2, 0, 0, 0, 0, 0.3]]
    assert_allclose(found["boxes"], boxes, atol=1e-12)
    assert_allclose(found["capsules"], [[0, -0.3, 2, 0, 0.3, 2, 0.1], [1, 1, 2, 0, 1, 2, 0.05]], atol=1e-12)
    assert_allclose(found["spheres"], [[1, 1, 2, 0.2]], atol=1e-12)


def test_shapes_of_some_geoms_and_of_a_diverged_world(shapes):
    found = shapes.at(np.concatenate([POSE * np.nan, POSE]), np.array([0, 5]))
    assert list(found) == ["spheres"]
    assert_allclose(found["spheres"][:, 0], [[np.nan, np.nan, np.nan, 0.2], [1, 1, 2, 0.2]])
