"""All logs here are synthetic, but for the TX40's."""

import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

from simlab.errors import BadInput
from simlab.recordings.joints import files_of, read_joint_log

JOINTS = ["hip", "knee", "ankle"]
T = np.arange(50) / 100
Q = np.sin(T[:, None] * [1, 2, 3] + 0.3)
DQ = np.cos(T[:, None] * [1, 2, 3] + 0.3) * [1, 2, 3]
TAU = 5 * Q + DQ
GEAR, OFFSETS = np.array([[-30, 0, 0], [0, 40, 0], [0, 10, 20]]), [0.1, 0.2, 0.3]
MOTORS = f"""version = 1
position_file = "q.csv"
velocity_file = "dq.csv"
torque_file = "current.csv"
time_step = 0.01
position_unit = "deg"
velocity_unit = "rpm"
torque_unit = [0.5, 2, -1]
torque_columns = [1, 2, 3]
offsets = {OFFSETS}
gear = {GEAR.tolist()}
"""


def save(path, blocks, header=True):
    """A name with {} stands for three numbered columns."""
    names = dict.fromkeys(name.format(number) for name in blocks for number in (1, 2, 3))
    np.savetxt(
        path, np.column_stack(list(blocks.values())), delimiter=",", header=",".join(names) * header, comments=""
    )


def read(text):
    Path("log.toml").write_text(text)
    return read_joint_log("log.toml", JOINTS)


def assert_motion(log):
    for found, expected in ((log.times, T), (log.positions, Q), (log.velocities, DQ), (log.torques, TAU)):
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.fixture
def motors():
    save("q.csv", {"Joint_{}": np.degrees((Q - OFFSETS) @ GEAR.T)})
    save("dq.csv", {"{}": DQ @ GEAR.T * 30 / np.pi}, header=False)
    save("current.csv", {"amps{}": np.linalg.solve(GEAR.T, TAU.T).T / [0.5, 2, -1]})


def test_motor_side_files_become_a_joint_side_log(motors, monkeypatch):
    Path("log.toml").write_text(MOTORS)
    path = Path("log.toml").absolute()
    monkeypatch.chdir(path.parent.parent)
    log = read_joint_log(path, JOINTS)
    assert_motion(log)
    np.testing.assert_array_equal(log.gear, GEAR)
    assert (log.name, log.units_stated) == ("log.toml", True)
    assert files_of(path) == [path.with_name(name) for name in ("log.toml", "q.csv", "dq.csv", "current.csv")]


def test_files_are_listed_without_being_opened():
    Path("log.toml").write_text('file = "../elsewhere.db3"')
    assert files_of("log.toml") == [Path("log.toml"), Path("../elsewhere.db3")]


@pytest.mark.parametrize(
    ("header", "choice"),
    [
        (True, 'time_column = "TICK"\nposition_columns = ["a1", "A2", "A3"]\ntorque_columns = "load*_b"'),
        (True, 'time_column = 1\nposition_columns = "A"\ntorque_columns = [11, "load2_b", 13]'),
        (False, "time_column = 1\nposition_columns = [2,3,4]\nvelocity_columns = [5,6,7]\ntorque_columns = [11,12,13]"),
    ],
)
def test_columns_by_name_number_or_pattern(header, choice):
    save("run.csv", {"tick": T * 1000, "A{}": Q, "dq{}": DQ, "load{}_a": -TAU, "load{}_b": TAU}, header)
    assert_motion(read(f'file = "run.csv"\ntime_unit = "ms"\n{choice}'))


def test_arrays_by_name():
    np.savez("run.npz", enc=Q * 2, dq=DQ, load=TAU)
    choice = 'position_columns = "enc"\ntorque_columns = "load"\nposition_unit = 0.5'
    assert_motion(read(f'file = "run.npz"\ntime_step = 0.01\n{choice}'))


@pytest.mark.parametrize(
    "torques",
    [
        {"tau_interp_{}": TAU},
        {"tau_interp_{}": -TAU, "tau_{}": TAU},
        {"tau_cmd_{}": -TAU, "tau_ff_{}": -TAU, "tau_interp_{}": TAU},
        {"tau_des_{}": -TAU, "tau_meas_{}": TAU},
    ],
)
def test_measured_columns_are_found_among_others(torques):
    save("run.csv", {"t": T, "q_des_{}": -Q, "dq_des_{}": -DQ, "q_{}": Q, "dq_{}": DQ, "ddq_{}": -Q} | torques)
    assert_motion(read_joint_log("run.csv", JOINTS))


@pytest.mark.parametrize("word", ["cmd", "des", "ff", "goal", "model"])
@pytest.mark.parametrize("positions", ["q_{}", "q_des_{}"])
def test_commanded_torques_are_read_only_on_request(positions, word):
    save("run.csv", {"t": T, positions: Q, f"tau_{word}_{{}}": TAU})
    assert read_joint_log("run.csv", JOINTS).torques is None
    np.testing.assert_array_equal(read(f'file = "run.csv"\ntorque_columns = "tau_{word}_*"').torques, TAU)


@pytest.mark.parametrize(
    ("columns", "cause", "choice"),
    [
        ({"q_des_{}": Q, "tau_{}": TAU}, "are commands.*position_columns", 'position_columns = "q_des_*"'),
        ({"q_{}": Q, "tau_a_{}": -TAU, "tau_b_{}": TAU}, "several sets.*torque_columns", 'torque_columns = "tau_b_*"'),
        ({"q_{}": Q, "qd_{}": Q + 0.01, "tau_{}": TAU}, "repeat its positions", "velocity_columns = []"),
    ],
)
def test_doubtful_columns_are_refused_with_a_remedy_that_works(columns, cause, choice):
    save("run.csv", {"t": T} | columns)
    with pytest.raises(BadInput, match=cause):
        read_joint_log("run.csv", JOINTS)
    log = read(f'file = "run.csv"\n{choice}')
    np.testing.assert_array_equal(np.c_[log.positions, log.torques], np.c_[Q, TAU])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("offsets", "ofsets", "did you mean 'offsets'"),
        ('"deg"', '"dge"', "unknown unit of position 'dge'.*valid: rad"),
        ("version = 1", "version = 2", "version"),
        ("version = 1", "version = ", "not valid TOML"),
        ("version = 1", 'topic = "/joint_states"', "not a ROS bag"),
        ("version = 1", 'time_unit = "ms"', "time_step is in seconds"),
        ("time_step = 0.01", "", "q.csv: it has no time column"),
        ("0.01", "0", "time_step must be"),
        ("0.1, 0.2, 0.3", "0.1, 0.2", "offsets has 2 entries, and the model has 3"),
        ("[0, 10, 20]", "[0, 10]", "row 3 of gear has 2"),
        ("[0, 10, 20]", "[0, 10, 0]", "gear has no inverse"),
        ("[1, 2, 3]", "[0, 1, 2]", "count from 1 to 3"),
        ("[1, 2, 3]", "[1, 2, 2]", r"read twice \(amps2\)"),
        ("[1, 2, 3]", '["amps1", "amps2", "amp3"]', "did you mean 'amps3'"),
        ("[1, 2, 3]", '"volts*"', "does not give one column a joint"),
        ("torque_columns = [1, 2, 3]", "", "no columns hold the torque"),
        ('torque_file = "current.csv"', "", "no file holds the torque"),
        ("current.csv", "curent.csv", "curent.csv: No such file"),
        ("current.csv", "log.toml", "a description too"),
    ],
)
def test_a_mistake_is_named(motors, old, new, cause):
    with pytest.raises(BadInput, match=cause):
        read(MOTORS.replace(old, new))


@pytest.mark.parametrize(
    ("torques", "more", "cause"),
    [
        ({"t": T[1:], "tau{}": TAU[1:]}, "", "49 rows, and the positions have 50"),
        ({"t": T + 0.1, "tau{}": TAU}, "", "its clock differs"),
        ({"t": T, "tau{} [mNm]": TAU}, 'torque_unit = "Nm"', "states another unit"),
    ],
)
def test_files_that_disagree_are_refused(torques, more, cause):
    save("q.csv", {"t": T, "q{}": Q})
    save("tau.csv", torques)
    with pytest.raises(BadInput, match=cause):
        read(f'file = "q.csv"\ntorque_file = "tau.csv"\n{more}')


def test_a_pipe_is_refused_without_waiting_for_it():
    os.mkfifo("run.csv")
    with pytest.raises(BadInput, match="not a regular file"):
        read('file = "run.csv"')


def test_a_damaged_description_is_read_or_refused(motors):
    rng, refused = random.Random(5), 0
    lines = dict(line.split(" = ") for line in MOTORS.splitlines())
    keys = [*lines, "file", "topic", "joints", "time_column", "time_unit", "position_columns", "velocity_columns"]
    values = [
        *lines.values(),
        *['""', '"*"', '"."', '"\\u0000"', '["", "a", "*"]', "[]", "[[]]", "[[], [], []]", "{a = 1}", "2020-01-01"],
        *[
            "true",
            "nan",
            "0",
            "-1",
            "1e308",
            "9" * 5000,
            "[1e308, 1e308, 1e308]",
            "[1e-320, 1e-320, 1e-320]",
            "[" * 999,
        ],
    ]
    for _ in range(600):
        changed = lines | {rng.choice(keys): rng.choice([None, *values]) for _ in range(rng.randint(1, 2))}
        try:
            log = read("\n".join(f"{key} = {value}" for key, value in changed.items() if value))
        except BadInput:
            refused += 1
        else:
            assert np.isfinite(log.positions).all()
    assert 300 < refused < 600


def test_the_tx40(root, shared_data):
    shutil.copy(root / "envs" / "tx40.toml", ".")
    for file in (shared_data / "staubli_tx40").glob("*.csv"):
        Path(file.name).symlink_to(file)
    log = read_joint_log("tx40.toml", [f"joint_{number}" for number in range(1, 7)])
    assert log.positions.shape == log.torques.shape == (45000, 6)
    assert log.times[-1] == pytest.approx(44999 * 0.0002)
    np.testing.assert_allclose(log.positions[0], 0, atol=1e-3)  # the run starts at the model's zero
    motors = np.loadtxt("curr_data.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(log.torques[:, 4], 45 * motors[:, 4] + 32 * motors[:, 5], atol=1e-9)
