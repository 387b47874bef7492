"""`simlab identify`, from the start of its process to the end. The real logs must lie in ../shared/data."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, command_seconds, peak_megabytes, seconds, under
from simlab.identification.arm import arm_of, as_it_came
from simlab.identification.regressor import regressor
from simlab.identification.synthetic import excitation
from simlab.physics.robots.loading import built_in_robot

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"


def write_panda_log(path: Path, duration: int, seed: int = 0) -> None:
    """A synthetic Panda at 1 kHz. Its torques are worked out at 20 Hz, and interpolated."""
    robot = arm_of(built_in_robot("panda"), None)
    coarse, fine = np.arange(20 * duration + 1) / 20, np.arange(1000 * duration) / 1000
    torques = regressor(robot, "mujoco", np.eye(7), excitation(robot, coarse, seed)) @ as_it_came(robot).linear()
    with path.open("w") as file:
        print("time", *(f"{name}{joint}" for name in ("q", "dq", "tau") for joint in range(1, 8)), sep=",", file=file)
        for times in np.array_split(fine, 1 + duration // 100):
            states, noise = excitation(robot, times, seed), np.random.default_rng(0).normal(0, 0.05, (len(times), 7))
            measured = np.column_stack([np.interp(times, coarse, column) for column in torques.T]) + noise
            np.savetxt(file, np.column_stack([times, states.position, states.velocity, measured]), "%.9g", ",")


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in (ROOT / "envs" / "tx40.toml", *(DATA / "staubli_tx40").glob("*.csv")):
            shutil.copy(file, folder)
        real = {
            "Panda": (DATA / "panda_unisa/panda_exciting_trajectory.db3", "panda"),
            "UR10": (DATA / "ur10_unisa/ur10_exciting_trajectory.db3", DATA / "ur10_unisa/ur10_robot.urdf"),
            "TX40": (folder / "tx40.toml", DATA / "staubli_tx40/tx40_mdh_modified.urdf"),
        }
        for robot, (log, model) in real.items() if DATA.is_dir() else ():
            yield under(f"The real {robot}", command_seconds("identify", log, "--model", model, repeats=3), 10)

        write_panda_log(hour := folder / "hour.csv", 3600)
        code, peaks = f"import simlab\nassert simlab.identify({str(hour)!r}, 'panda', output='out').passed", []
        yield under("An hour of synthetic 1 kHz CSV", seconds(lambda: peaks.append(peak_megabytes(code))), 60)
        yield under("Its memory", peaks[0], 2000, "MB")
