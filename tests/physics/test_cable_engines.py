"""The cable's two engines, called directly."""

import gymnasium as gym
import numpy as np
import pytest
import warp as wp
from hypothesis import given, strategies as st
from scipy.spatial.transform import Rotation

from benchmarks.builds import built_for
from simlab.physics.cable import kernel, make_cable_engine
from simlab.physics.cable.model import GRAVITY, Material
from simlab.physics.engine import CONTACT, NO_STOP, NUMERICAL

from .builds import cpu_as_gpu, older_processors

ALL = slice(None)
CABLE = Material(length=0.5, radius=0.004, density=1000.0, bend=1e5, twist=1e5, damping=0.03)
BEAM = Material(length=0.5, radius=0.001, density=1000.0, bend=2e11, twist=8e10, damping=0.0)
NO_FORCE = np.zeros((1, 1, 3))
both_engines = pytest.mark.parametrize("engine", ["warp", "mujoco"])


def engines(material=CABLE, points=21, size=1):
    return [make_cable_engine(name, material, points, 1e-3, size, threads=2) for name in ("warp", "mujoco")]


def beam_stiffness_over_mass(points):
    """EI over the mass of a metre, which includes the capsules' round ends."""
    ends = 4 / 3 * BEAM.radius * (points - 1) / BEAM.length
    return BEAM.bend * BEAM.radius**2 / (4 * BEAM.density * (1 + ends))


def assert_converges(errors):
    """The first capsule is clamped whole, so the error halves with its length, and extrapolates to nothing."""
    assert np.all(np.abs(errors[1:]) < 0.55 * np.abs(errors[:-1]))
    assert abs(errors[-1]) < 0.035
    assert abs(2 * errors[-1] - errors[-2]) < 0.003


def sag_error(engine, points):
    cable = make_cable_engine(engine, BEAM._replace(damping=0.003 * points), points, 2e-4, 1, 1)
    assert cable.advance(ALL, NO_FORCE, 6000).stop == NO_STOP
    theory = GRAVITY * BEAM.length**4 / (8 * beam_stiffness_over_mass(points))
    return (0.7 - cable.read(ALL, "tip_position")[0, 2]) / theory - 1


def frequency_error(points):
    steps = 75_000 * (points - 1) // 64
    timestep = 0.15 / steps
    cable = make_cable_engine("warp", BEAM._replace(damping=1e-4 * points), points, timestep, 1, 1)
    height = cable.advance(ALL, NO_FORCE, steps, ["tip_position"]).signals["tip_position"][0, :, 2]
    rising = np.flatnonzero(np.diff((height > height.mean()).astype(int)) == 1)
    theory = 1.875104**2 * np.sqrt(beam_stiffness_over_mass(points)) / BEAM.length**2
    return 2 * np.pi / (np.diff(rising).mean() * timestep) / theory - 1


def test_a_stiff_cantilever_sags_as_beam_theory_says():
    errors = [sag_error("warp", points) for points in (9, 17, 33, 65)]
    assert_converges(errors)
    assert sag_error("mujoco", 9) == pytest.approx(errors[0], rel=1e-6)


def test_a_stiff_cantilever_rings_as_beam_theory_says():
    assert_converges([frequency_error(points) for points in (9, 17, 33, 65)])


@given(points=st.integers(5, 33), seed=st.integers(0, 2**32))
def test_engines_agree_on_any_cable_under_any_forces(points, seed):
    rng = np.random.default_rng(seed)
    size, steps = 3, 300
    low, high = np.log([[0.6, 0.002, 500, 1e4, 1e4, 0.005], [1.2, 0.0045, 3000, 1e7, 1e7, 0.1]])
    material = Material(*np.exp(rng.uniform(low, high, (size, 6))).T)
    forces = rng.uniform(-1.5, 1.5, (size, steps // 30, 3)).repeat(30, axis=1) + rng.normal(0, 0.1, (size, steps, 3))
    motions, cables = [], engines(points=points, size=size)
    for cable in cables:
        cable.set_model(ALL, material._asdict())
        motions.append(cable.advance(ALL, forces, steps, ["tip_position"]))
    ours, reference = motions
    assert (ours.steps.tolist(), ours.stop.tolist()) == (reference.steps.tolist(), reference.stop.tolist())
    np.testing.assert_allclose(ours.signals["tip_position"], reference.signals["tip_position"], rtol=0, atol=1e-8)
    for signal in ("points", "tip_velocity"):
        np.testing.assert_allclose(*(cable.read(ALL, signal) for cable in cables), rtol=0, atol=1e-7)


def test_engines_find_the_same_step_of_first_contact():
    size = 40
    forces = np.random.default_rng(0).uniform(-1.2, 1.2, (size, 40, 3)).repeat(20, axis=1)
    ours, reference = (cable.advance(ALL, forces, 800) for cable in engines(CABLE._replace(damping=0.004), size=size))
    assert np.count_nonzero(reference.stop == CONTACT) >= 10
    assert (ours.steps.tolist(), ours.stop.tolist()) == (reference.steps.tolist(), reference.stop.tolist())


@pytest.mark.parametrize("angle", [3.0, np.pi - 1e-6, np.pi + 1e-3, 5.0])
def test_engines_agree_on_a_joint_twisted_near_half_a_turn(angle):
    states = []
    for cable in engines(CABLE._replace(twist=4e5)):
        state = cable.get_state(ALL)
        state[0, cable.quaternions[3]] = Rotation.from_rotvec([angle, 0.1 * np.sin(angle), 0]).as_quat(
            scalar_first=True
        )
        cable.set_state(ALL, state)
        cable.advance(ALL, NO_FORCE, 50)
        states.append(cable.get_state(ALL)[0, : 1 + 7 * 19])
    np.testing.assert_allclose(*states, rtol=0, atol=1e-9)


@both_engines
def test_a_world_that_diverges_stops_alone(engine, capfd, tmp_path):
    cable, calm = (make_cable_engine(engine, CABLE, 21, 1e-3, 3, 2) for _ in range(2))
    forces = np.full((3, 1, 3), 0.1)
    calm.advance(ALL, forces, 120)
    forces[1] = 1e200
    motion = cable.advance(ALL, forces, 120, ["tip_position"])
    assert (motion.stop.tolist(), motion.steps.tolist()) == ([NO_STOP, NUMERICAL, NO_STOP], [120, 0, 120])
    assert np.array_equal(cable.get_state(ALL)[[0, 2]], calm.get_state(ALL)[[0, 2]])
    assert np.isnan(cable.read(ALL, "points")[1]).all()
    assert cable.advance(ALL, np.zeros((3, 1, 3)), 1).stop[1] == NUMERICAL
    assert capfd.readouterr().out == ""
    assert list(tmp_path.iterdir()) == []


@both_engines
def test_only_the_chosen_worlds_advance(engine):
    cable = make_cable_engine(engine, CABLE, 21, 1e-3, 20, 2)
    cable.advance(np.array([1, 9, 17]), np.zeros((3, 1, 3)), 10)
    assert np.flatnonzero(cable.get_state(ALL)[:, 0]).tolist() == [1, 9, 17]


def test_the_kernel_compiles_for_a_gpu():
    [cubin] = wp.compile_aot_module(kernel, arch=90, use_ptx=False)
    assert cubin.read_bytes().startswith(b"\x7fELF")


def bits(worlds=ALL, threads=1, device="cpu"):
    """A row for each of some whipping cables. Many touch themselves, and one fails."""
    rng = np.random.default_rng(0)
    forces, bend = rng.uniform(-1.2, 1.2, (21, 30, 3)).repeat(20, axis=1), rng.uniform(5e4, 2e5, 21)
    forces[5, 70] = 1e200
    size = len(bend[worlds])
    cable = make_cable_engine("warp", CABLE._replace(damping=0.004), 21, 1e-3, size, threads, device=device)
    cable.set_model(ALL, {"bend": bend[worlds]})
    tips, steps, stop = cable.advance(ALL, forces[worlds], 600, ["tip_position"])
    assert size == 1 or set(stop) == {NO_STOP, CONTACT, NUMERICAL}
    signals = [tips["tip_position"].reshape(size, -1), cable.read(ALL, "points"), cable.read(ALL, "tip_velocity")]
    return np.column_stack([*signals, cable.get_state(ALL), steps, stop]).view(np.int64)


def test_a_cable_has_the_same_bits_in_any_batch_and_on_any_number_of_threads():
    together, shuffled = bits(), np.random.default_rng(0).permutation(21)
    assert np.array_equal(bits(shuffled, threads=3), together[shuffled])
    assert np.array_equal(np.vstack([bits([world]) for world in range(21)]), together)


@older_processors
def test_a_cable_has_the_same_bits_on_an_older_processor(target):
    native = bits()
    with built_for(kernel, target):
        assert np.array_equal(bits(), native)


@pytest.mark.parametrize("limits", [{}, {"MAX_GPU_THREADS": 8}], ids=["a thread each", "in turns"])
def test_a_cable_has_the_same_bits_with_the_cpu_in_place_of_a_gpu(limits):
    native = bits()
    with cpu_as_gpu(kernel, **limits):
        assert np.array_equal(bits(device="cuda"), native)


def test_the_task_has_the_same_episodes_with_the_cpu_in_place_of_a_gpu():
    def observations(device):
        envs = gym.make_vec("simlab:CableEndReach-v0", 11, device=device, horizon=0.1, dwell=0.02)
        actions = np.random.default_rng(0).uniform(-1, 1, (12, 11, 3))
        envs.reset(seed=0)
        first = [envs.step(action)[0].copy() for action in actions[:2]]
        envs.reset(options={"reset_mask": np.arange(11) % 3 == 0})
        return [*first, *(envs.step(action)[0].copy() for action in actions[2:])]

    native = observations("cpu")
    with cpu_as_gpu(kernel):
        assert np.array_equal(observations("cuda"), native)


def test_asking_for_a_gpu_gets_one_or_a_clear_error():
    on_cpu = gym.make("simlab:CableEndReach-v0").reset(seed=0)[0]
    if wp.is_cuda_available():
        np.testing.assert_allclose(gym.make("CableEndReach-v0", device="cuda").reset(seed=0)[0], on_cpu, atol=1e-12)
    else:
        with pytest.raises(ValueError, match="needs an NVIDIA GPU"):
            gym.make("CableEndReach-v0", device="cuda")
