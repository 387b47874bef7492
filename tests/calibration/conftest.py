"""Synthetic recordings from plain MuJoCo, and one calibration of each kind for all tests to look at."""

import numpy as np
import pytest

import simlab
from benchmarks import synthetic_recordings as made
from simlab.recordings import synthetic_cable


@pytest.fixture(scope="session")
def servo_files(tmp_path_factory):
    """A folder with arm.xml as it came, and log.csv of the arm as it is."""
    folder = tmp_path_factory.mktemp("servos")
    (folder / "arm.xml").write_text(made.arm(made.NOMINAL | {"delay": 0}))
    made.write_table(folder / "log.csv", made.servo_log(made.arm(made.draw_servos(0)), seed=0))
    return folder


@pytest.fixture(scope="session")
def servo_result(servo_files):
    return simlab.calibrate(servo_files / "log.csv", servo_files / "arm.xml", output=servo_files / "out", threads=1)


@pytest.fixture(scope="session")
def cable_recording():
    return synthetic_cable.cable_recording(0.006, 0.04, seed=0, clips=5, seconds=2, links=24)


@pytest.fixture(scope="session")
def cable_result(cable_recording, tmp_path_factory):
    np.savez(file := tmp_path_factory.mktemp("cable") / "cable.npz", **cable_recording)
    return simlab.calibrate_cable(file, mass=synthetic_cable.cable_mass(), output=file.parent / "out", threads=1)
