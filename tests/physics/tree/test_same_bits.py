"""A world's bits depend on neither its batch, nor the threads, nor the processor."""

from itertools import product
from unittest.mock import patch

import mujoco
import numpy as np
import pytest
import warp as wp

from benchmarks.builds import built_for
from simlab.physics.choice import make_engine
from simlab.physics.simd import devices
from simlab.physics.tree.kernel import advance

from ..builds import cpu_as_gpu, older_processors
from .random_models import ALL, EVERYTHING, random_model, scatter

WORLDS, STEPS = 21, 60


class Trial:
    """Some worlds of a random model, each with its own masses, friction, start and controls."""

    def __init__(self, seed, features=EVERYTHING):
        self.model, rng = random_model(seed, features), np.random.default_rng(seed)
        self.signals = ["qpos", *(self.model.sensor(s).name for s in range(self.model.nsensor))]
        self.own = {
            field: getattr(self.model, field) * rng.uniform(0.5, 2, (WORLDS, *getattr(self.model, field).shape))
            for field in ("body_mass", "geom_friction")
        }
        engine = make_engine(self.model, WORLDS, "warp")
        scatter(engine, self.model, rng)
        self.start, self.controls = engine.get_state(ALL), rng.normal(size=(WORLDS, STEPS, self.model.nu))

    def engine(self, worlds, threads=1, **device):
        engine = make_engine(self.model, len(worlds), "warp", threads, list(self.own), **device)
        engine.set_model(ALL, {field: values[worlds] for field, values in self.own.items()})
        engine.set_state(ALL, self.start[worlds])
        return engine

    def bits(self, worlds=None, threads=1, **device):
        """A row of all signals and the last state, for each world."""
        worlds = np.arange(WORLDS) if worlds is None else worlds
        engine = self.engine(worlds, threads, **device)
        motion = engine.advance(ALL, self.controls[worlds], STEPS, self.signals)
        assert np.count_nonzero(motion.stop) <= len(worlds) // 2
        signals = [signal.reshape(len(worlds), -1) for signal in motion.signals.values()]
        return np.hstack([*signals, engine.get_state(ALL)]).view(np.int64)


@pytest.mark.parametrize("features", [EVERYTHING, "actuators contact sensors"])
@pytest.mark.parametrize("seed", range(3, 9))
def test_in_any_batch_and_on_any_number_of_threads(seed, features):
    trial, shuffled = Trial(seed, features), np.random.default_rng(seed).permutation(WORLDS)
    together = trial.bits()
    assert np.array_equal(trial.bits(shuffled, threads=3), together[shuffled])
    assert np.array_equal(trial.bits(shuffled[:1]), together[shuffled[:1]])


@pytest.mark.parametrize("seed", range(3))
def test_through_pauses_readings_and_another_engine(seed):
    trial, worlds = Trial(seed), np.arange(WORLDS)
    at_once, first, second = (trial.engine(worlds) for _ in range(3))
    at_once.advance(ALL, trial.controls, STEPS)
    for some in (worlds[::2], worlds[1::2]):
        first.advance(some, trial.controls[some, :7], 7, trial.signals)
        first.read(ALL, trial.signals[-1])
    second.set_state(ALL, first.get_state(ALL))
    second.advance(ALL, trial.controls[:, 7:], STEPS - 7)
    assert second.get_state(ALL).tobytes() == at_once.get_state(ALL).tobytes()


@pytest.fixture(scope="module")
def native():
    return [(trial, trial.bits()) for trial in map(Trial, (3, 4, 5))]


@older_processors
def test_built_for_an_older_processor(target, native):
    with built_for(advance, target):
        assert all(np.array_equal(trial.bits(), bits) for trial, bits in native)


def test_with_the_cpu_in_place_of_a_gpu(native):
    with cpu_as_gpu(advance):
        assert all(np.array_equal(trial.bits(device="cuda"), bits) for trial, bits in native)
        with patch.object(devices, "MAX_GPU_WORKSPACE_BYTES", 1):  # Each thread takes its worlds in turns.
            assert all(np.array_equal(trial.bits(device="cuda"), bits) for trial, bits in native)


def test_a_gpu_keeps_up_with_changes_to_some_worlds():
    def results(trial, some, device):
        engine = make_engine(trial.model, WORLDS, parameters=list(trial.own), device=device)
        engine.advance(ALL, trial.controls[:, :1], 3)
        for field, values in trial.own.items():
            for scale in (1, 1.5):  # The first makes the field differ between worlds.
                engine.set_model(some, {field: values[some] * scale})
                engine.advance(ALL, trial.controls[:, :5], 5)
        yield engine.read(some, "qvel")
        engine.set_state(some, trial.start[some])
        yield from engine.advance(some, trial.controls[some], STEPS, trial.signals).signals.values()
        yield engine.advance(slice(0), trial.controls[:0], STEPS).steps
        yield engine.read(ALL, trial.signals[-1])
        yield engine.get_state(ALL)

    trials = Trial(4), Trial(4, "contact")
    cases = list(product(trials, [np.array([17, 2, -1]), slice(-3, None), slice(9, 0, -3)]))
    on_cpu = [[result.tobytes() for result in results(*case, "cpu")] for case in cases]
    with cpu_as_gpu(advance):
        for case, expected in zip(cases, on_cpu, strict=True):
            assert [result.tobytes() for result in results(*case, "cuda")] == expected, case[1]


def test_the_kernel_compiles_for_a_gpu():
    [cubin] = wp.compile_aot_module(advance, arch=90, use_ptx=False)
    assert cubin.read_bytes().startswith(b"\x7fELF")


def test_whichever_trees_the_other_worlds_have_rows_on():
    """A ball always lies on the floor. A damped arm, which is solved after it, falls on it sooner or later."""
    link = '<joint type="ball" damping="0.01"/><geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.03"/>'
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco><option integrator="implicitfast"/><worldbody><geom type="plane" size="1 1 1"/>
          <body pos="0 0 0.4">{link}<body pos="0.3 0 0">{link}<body pos="0.3 0 0">{link}</body></body></body>
          <body pos="0.7 0 0.099"><freejoint/><geom size="0.1"/></body></worldbody></mujoco>""")
    together, alone = make_engine(model, WORLDS), make_engine(model, 1)
    start = together.get_state(ALL)
    start[:, 1 + model.nq + 1] = np.linspace(-6, 6, WORLDS)
    together.set_state(ALL, start)
    for _ in range(20):  # The worlds are grouped anew for each call.
        together.advance(ALL, np.zeros((WORLDS, 1, 0)), 10)
    for first, last in zip(start, together.get_state(ALL), strict=True):
        alone.set_state(ALL, first)
        alone.advance(ALL, np.zeros((1, 1, 0)), 200)
        assert np.isfinite(last).all() and alone.get_state(ALL).tobytes() == last.tobytes()
