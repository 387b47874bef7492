"""A synthetic arm of three joints and 7 kg, and its logs. Their torques come from plain MuJoCo."""

import shutil
from copy import deepcopy
from functools import cache

import mujoco
import numpy as np
import pytest

UPRIGHT = (0, 0, -9.81)


class SmallArm:
    def __init__(self, models):
        self.models, self.model = models, models / "arm.urdf"
        self._logs = cache(self._log)

    def motion(self, seed=0):
        times, rng = np.arange(1500) / 50, np.random.default_rng(seed)
        rate = 2 * np.pi * rng.uniform(0.05, 0.45, (4, 1, 3))
        phase = rate * times[:, None] + rng.uniform(0, 7, rate.shape)
        waves = np.sin(phase), rate * np.cos(phase), -(rate**2) * np.sin(phase)
        return times, *(0.35 * wave.sum(axis=0) for wave in waves)

    def inverse_dynamics(self, model, q, v, a):
        data, torques = mujoco.MjData(model), []
        for data.qpos, data.qvel, data.qacc in zip(q, v, a, strict=True):
            mujoco.mj_inverse(model, data)
            torques.append(data.qfrc_inverse.copy())
        return np.array(torques)

    def torques(self, q, v, a, gravity=UPRIGHT, heavier=1.0, friction=1.0):
        model = mujoco.MjModel.from_xml_path(str(self.model))
        model.opt.gravity = gravity
        return heavier * self.inverse_dynamics(model, q, v, a) + friction * (0.5 * v + 0.4 * np.sign(v))

    def log(self, **options):
        return deepcopy(self._logs(**options))

    def _log(self, seed=0, noise_seed=0, **truth):
        times, q, v, a = self.motion(seed)
        noise = np.random.default_rng([seed, noise_seed]).normal(0, 0.03, q.shape)
        return {"times": times, "positions": q, "torques": self.torques(q, v, a, **truth) + noise}

    def holding_error(self, files, **truth):
        """The largest error of either exported model, in plain MuJoCo, when it holds unseen poses."""
        q = self.motion(seed=9)[1][::30]
        errors = []
        for name in ("model.xml", "model.urdf"):
            model = mujoco.MjModel.from_xml_string(files[name].decode())
            if name == "model.urdf":
                model.opt.gravity = UPRIGHT  # as any other reader has it
            errors.append(self.inverse_dynamics(model, q, 0 * q, 0 * q) - self.torques(q, 0 * q, 0 * q, **truth))
        return np.abs(errors).max()


@pytest.fixture(scope="session")
def arm(root):
    return SmallArm(root / "tests/data/models")


@pytest.fixture
def save():
    def saved(log, name="log.npz", rows=slice(None), **changes):
        np.savez(name, **{key: values[rows] for key, values in (log | changes).items() if values is not None})
        return name

    return saved


@pytest.fixture
def real(shared_data, root, tmp_path):
    """Each real arm's log and model."""
    shutil.copy(root / "envs/tx40.toml", tmp_path)
    for table in (shared_data / "staubli_tx40").glob("*.csv"):
        (tmp_path / table.name).symlink_to(table)
    return {
        "panda": (shared_data / "panda_unisa/panda_exciting_trajectory.db3", "panda"),
        "ur10": (shared_data / "ur10_unisa/ur10_exciting_trajectory.db3", shared_data / "ur10_unisa/ur10_robot.urdf"),
        "tx40": (tmp_path / "tx40.toml", shared_data / "staubli_tx40/tx40_mdh_modified.urdf"),
    }
