"""The Newton engine against the MuJoCo one. A new number of joints would compile more kernels."""

from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np
import pytest

from simlab.errors import BadInput
from simlab.physics.engine import NO_STOP, NUMERICAL
from simlab.physics.robots.drives import make_driven_robot

ALL, SIZE, JOINTS, TIMESTEP = slice(None), 7, 7, 0.002
SIGNALS = ("position", "velocity")
AGAINST_MUJOCO = 2e-5
"""The tolerance on positions that docs/engines.md states, in rad or m."""

# Synthetic: seven joints, like the Panda, with all that the Panda lacks.
ODD_ROBOT = """
<mujoco>
  <option gravity="1 0 -8"/>
  <default><joint damping="0.3" armature="0.02"/><geom size="0.04" pos="0.1 0.02 0" contype="0"/></default>
  <worldbody>
    <body pos="0 0 1" euler="10 20 30">
      <joint name="a" pos="0.02 0 0.03" axis="0 1 1" ref="20" range="10 30" margin="0.01" solreflimit="0.03 0.9"/>
      <geom/>
      <body pos="0.2 0 0" gravcomp="0.5">
        <joint name="b" type="slide" axis="1 0 0" ref="0.1" springref="0.15" stiffness="30"/><geom/>
        <body pos="0.1 0 0">
          <joint name="c" axis="0 1 0" actuatorfrcrange="-1 1"/>
          <body name="payload" pos="0.1 0 0"><geom type="box" size="0.02 0.03 0.04" euler="30 0 10"/></body>
        </body>
      </body>
      <body pos="0 0.2 0">
        <joint name="d" axis="1 0 0" ref="-5"/><geom/>
        <body pos="0 0.1 0"><joint name="e"/><geom/></body>
      </body>
    </body>
    <body pos="1 0 0"><joint name="f" axis="0 1 0"/><geom/><body><joint name="g"/><geom size="0.002"/></body></body>
  </worldbody>
  <equality><joint joint1="e" joint2="d" polycoef="0 0.5 0.1 0 0" solref="0.01 1"/></equality>
</mujoco>
"""
FIRST = {"kp": np.full(JOINTS, 50), "kd": np.ones(JOINTS), "damping": np.ones(JOINTS), "friction": np.zeros(JOINTS)}


def make(engine):
    return make_driven_robot(engine, mujoco.MjSpec.from_string(ODD_ROBOT), TIMESTEP, FIRST | {"payload": 1}, SIZE, 1)


def begin(engine, seed=0):
    """Give each world its own parameters, at rest in the model's pose. Returns targets for 230 steps."""
    rng, each = np.random.default_rng(seed), (SIZE, JOINTS)
    ranges = {"kp": (20, 100), "kd": (0.5, 3), "damping": (0.1, 1), "friction": (0, 0.3)}
    parameters = {name: rng.uniform(*limits, each) for name, limits in ranges.items()}
    engine.set_model(ALL, parameters | {"payload": rng.uniform(0.2, 2, SIZE)})
    state = np.zeros_like(engine.get_state(ALL))
    state[:, 1 : 1 + JOINTS] = rest = mujoco.MjModel.from_xml_string(ODD_ROBOT).qpos0
    engine.set_state(ALL, state)
    return rest + 0.4 * np.sin(np.arange(230)[:, None] * rng.uniform(-0.03, 0.03, (SIZE, 1, JOINTS)))


@pytest.fixture(scope="module")
def newton():
    return make("newton")


def test_each_world_follows_mujoco_with_its_own_parameters(newton):
    reference = make("mujoco")
    for seed in range(3):
        ours, theirs = (engine.advance(ALL, begin(engine, seed), 230, SIGNALS) for engine in (newton, reference))
        assert ours.steps.tolist() == theirs.steps.tolist() == [230] * SIZE
        assert ours.signals["position"] == pytest.approx(theirs.signals["position"], abs=AGAINST_MUJOCO)
        assert ours.signals["velocity"] == pytest.approx(theirs.signals["velocity"], abs=100 * AGAINST_MUJOCO)
        assert newton.get_state(ALL)[:, 0] == pytest.approx(0.46)
        assert np.array_equal(newton.read(ALL, "position"), ours.signals["position"][:, -1])


def test_a_new_engine_starts_as_mujoco_does_and_holds_a_target():
    ours, theirs = (
        make(name).advance(slice(1), np.full((1, 1, JOINTS), 0.2), 50, SIGNALS) for name in ("newton", "mujoco")
    )
    assert ours.signals["position"] == pytest.approx(theirs.signals["position"], abs=AGAINST_MUJOCO)


def test_a_world_goes_on_alike_in_another_row_and_batch_and_the_rest_stand_still(newton):
    targets = begin(newton)
    newton.advance(ALL, targets[:, :70], 70)
    state, model = newton.get_state(slice(2, 3)), newton.get_model(slice(2, 3))
    expected = newton.advance(ALL, targets[:, 70:], 160, SIGNALS).signals["position"][2]

    row, before = np.array([5]), newton.get_state(ALL)
    newton.set_model(row, model)
    newton.set_state(row, state)
    assert np.array_equal(newton.advance(row, targets[2:3, 70:], 160, SIGNALS).signals["position"][0], expected)
    assert np.array_equal(np.delete(newton.get_state(ALL), 5, 0), np.delete(before, 5, 0))


@pytest.mark.parametrize("fault", [{"kp": 1e9}, {"kp": 1e300}, {"payload": np.nan}, {"target": np.nan}], ids=str)
def test_a_world_diverges_alone_and_in_silence_and_can_be_revived(newton, fault, capfd):
    expected = newton.advance(ALL, begin(newton), 230, SIGNALS).signals["position"]
    targets, row = begin(newton), np.array([1])
    state, model, wrong_targets = newton.get_state(row), newton.get_model(row), targets.copy()
    wrong_targets[1, 20] += fault.get("target", 0)
    newton.set_model(row, {name: value for name, value in fault.items() if name in model})
    motion = newton.advance(ALL, wrong_targets, 230, SIGNALS)
    assert motion.stop.tolist() == [NO_STOP, NUMERICAL] + [NO_STOP] * 5
    assert motion.steps.tolist() == [230, 0] + [230] * 5
    assert np.isnan(newton.get_state(row)).all() and np.isnan(motion.signals["velocity"][1]).all()
    assert np.array_equal(np.delete(motion.signals["position"], 1, 0), np.delete(expected, 1, 0))
    for steps in (0, 1):
        assert newton.advance(ALL, targets[:, :1], steps).stop.tolist() == motion.stop.tolist()

    newton.set_model(row, model)
    newton.set_state(row, state)
    assert np.array_equal(newton.advance(ALL, targets, 230, SIGNALS).signals["position"][1], expected[1])
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"-1 1"', '"-1 2"', r"differs by direction \(c\)"),
        ('<joint name="g"/>', '<joint name="g"/><joint name="h" axis="1 0 0"/>', "several joints"),
        ("</equality>", '<weld body1="payload"/></equality>', "not between joints"),
        ("<option ", '<option viscosity="1" ', "viscosity"),
        ('-8"/>', '-8"><flag limit="disable"/></option>', "flag"),
        ('stiffness="30"', 'stiffness="30 5"', "nonlinear"),
    ],
)
def test_what_newton_would_get_wrong_is_refused(old, new, cause):
    with pytest.raises(BadInput, match=f'{cause}.*engine="mujoco"'):
        make_driven_robot("newton", mujoco.MjSpec.from_string(ODD_ROBOT.replace(old, new)), TIMESTEP, FIRST, 1, 1)


def test_an_engine_runs_on_while_another_thread_makes_one(newton):
    expected = newton.advance(ALL, begin(newton), 230, SIGNALS).signals["position"]
    with ThreadPoolExecutor(1) as pool:
        making = pool.submit(make, "newton")
        while not making.done():
            assert np.array_equal(newton.advance(ALL, begin(newton), 230, SIGNALS).signals["position"], expected)
        making.result()
