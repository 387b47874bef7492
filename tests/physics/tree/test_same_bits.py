"""A world's bits depend on neither its batch, nor the threads, nor the processor."""

import platform
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import warp as wp

from simlab.physics.choice import make_engine
from simlab.physics.tree.kernel import advance, lanes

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

    def engine(self, worlds, threads=1):
        engine = make_engine(self.model, len(worlds), "warp", threads, list(self.own))
        engine.set_model(ALL, {field: values[worlds] for field, values in self.own.items()})
        engine.set_state(ALL, self.start[worlds])
        return engine

    def bits(self, worlds=None, threads=1):
        """A row of all signals and the last state, for each world."""
        worlds = np.arange(WORLDS) if worlds is None else worlds
        engine = self.engine(worlds, threads)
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


@contextmanager
def built_with(**options):
    usual = wp.get_module_options(advance).copy()
    wp.set_module_options(options, advance)
    try:
        yield
    finally:
        wp.set_module_options(usual, advance)


def instructions():
    return Path("/proc/cpuinfo").read_text().split() if platform.system() == "Linux" else []


@pytest.mark.parametrize(
    ("needs", "flags"),
    [("sse2", "-target-cpu x86-64 -target-feature -avx"), ("avx2", "-target-cpu haswell")],
    ids=["SSE2", "AVX2"],
)
def test_built_for_an_older_processor(needs, flags):
    if needs not in instructions():
        pytest.skip(f"this processor has no {needs}")
    trials = [Trial(seed) for seed in (3, 4, 5)]
    native = [trial.bits() for trial in trials]
    with built_with(cpu_compiler_flags=f"{flags} {advance.COMPILER_FLAGS}"):
        assert all(map(np.array_equal, native, (trial.bits() for trial in trials)))


def test_with_one_world_to_a_thread_as_on_a_gpu():
    """The CPU runs the GPU's lane type here, with three threads that share one group's memory."""
    trials = [Trial(seed) for seed in (3, 4, 5)]
    native = [trial.bits() for trial in trials]
    with built_with(extra_build_options=wp.ModuleBuildOptions(extra_cpu_preamble=lanes.header(one_lane=True))):
        assert all(map(np.array_equal, native, (trial.bits(threads=3) for trial in trials)))


def test_the_kernel_compiles_for_a_gpu():
    [cubin] = wp.compile_aot_module(advance, arch=90, use_ptx=False)
    assert cubin.read_bytes().startswith(b"\x7fELF")
