"""`device="cuda"` for every task, and the launch without Warp. Neither has a GPU here: the CPU stands in for one."""

import ctypes
import json
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import warp as wp

import simlab
from benchmarks import engine as works, gpu, gpu_launch
from benchmarks.dragged_cable import DRAGGED_CABLE
from simlab.errors import BadInput
from simlab.physics.tree.kernel import advance
from simlab.physics.warp_runtime import load_kernel

from .builds import cpu_as_gpu

TASKS = ["PandaTracking-v0", "HugTracking-v0", DRAGGED_CABLE, "simlab/Hopper-v5", "simlab/Ant-v5"]


def observations(task, **config):
    envs = gym.make_vec(task, 11, threads=1, ranges={"dof_damping": [0.01, 0.02]}, **config)
    envs.action_space.seed(0)
    return np.array([envs.reset(seed=0)[0], *(envs.step(envs.action_space.sample())[0] for _ in range(20))])


def test_each_task_gives_the_same_bits_by_the_gpus_path():
    expected = {task: observations(task) for task in TASKS}
    with cpu_as_gpu(advance):
        for task in TASKS:
            assert np.array_equal(observations(task, device="cuda"), expected[task]), task


@pytest.mark.skipif(wp.is_cuda_available(), reason="there is a GPU")
@pytest.mark.parametrize("task", TASKS)
def test_a_task_that_asks_for_a_missing_gpu_is_refused(task):
    with pytest.raises(BadInput, match="needs an NVIDIA GPU"):
        gym.make(task, device="cuda")


def test_a_task_on_another_engine_has_no_gpu():
    with pytest.raises(BadInput, match='needs engine="warp"'):
        simlab.evaluate(task="PandaTracking-v0", config={"engine": "mujoco", "device": "cuda"})


class DeviceArray(np.ndarray):
    data = property(lambda self: SimpleNamespace(ptr=self.ctypes.data))


def kernel_on_the_cpu(grid, block, arguments):
    """C lays out a struct of the arguments as CUDA does a kernel's parameters."""
    bounds, first, *structs = arguments
    assert grid[0] * block[0] >= bounds["size"] and all(struct.size == 1 for struct in structs)
    packed = np.frombuffer(np.int64(first).tobytes() + b"".join(struct.tobytes() for struct in structs), np.uint8)
    load_kernel(advance.advance, "the warp engine")
    compiled = advance.advance.module.load("cpu", block_dim=1).get_kernel_hooks(advance.advance).forward
    compiled(ctypes.c_void_p(bounds.ctypes.data), ctypes.c_void_p(packed.ctypes.data))


def test_the_launch_without_warp_gives_the_cpus_results_and_notices_others(tmp_path):
    cupy = SimpleNamespace(
        asarray=lambda array: array.copy().view(DeviceArray),
        tile=lambda array, times: np.tile(array, times).view(DeviceArray),
        asnumpy=np.array,
        RawModule=lambda path: SimpleNamespace(get_function=lambda name: kernel_on_the_cpu),
        cuda=SimpleNamespace(runtime=SimpleNamespace(deviceSynchronize=lambda: None)),
    )
    gpu.prepare(tmp_path, {"hopper": works.runner("hopper.xml", 4, 25, 9), "cable": works.dragged_cable(3, 4)}, 20)
    assert (
        json.loads((tmp_path / "plan.json").read_text())["function"].encode()
        in (tmp_path / "advance.cubin").read_bytes()
    )
    with cpu_as_gpu(advance):
        assert [outcome.error for outcome in gpu_launch.launch(cupy, tmp_path)] == [0, 0]
    cupy.RawModule = lambda path: SimpleNamespace(get_function=lambda name: lambda *launch: None)
    assert not any(outcome.error <= gpu_launch.TOLERANCE for outcome in gpu_launch.launch(cupy, tmp_path))
