"""All logs here are synthetic."""

import re

import numpy as np
import pytest

from simlab.errors import BadInput
from simlab.recordings.joints import JointLog, check_positions, read_joint_log

JOINTS = ["joint1", "joint2", "joint3"]
T = np.arange(200) / 100
Q = np.sin(T[:, None] * [1, 2, 3] + 0.3)
DQ = np.cos(T[:, None] * [1, 2, 3] + 0.3) * [1, 2, 3]
TAU = 5 * Q + DQ


def named(pattern, values, labels=(1, 2, 3)):
    return {pattern.format(label): column for label, column in zip(labels, values.T, strict=True)}


PLAIN = {"time": T} | named("q{}", Q)


@pytest.fixture
def read(tmp_path):
    def read(columns, joints=JOINTS, rows=slice(None), header=True):
        lines = np.array([[str(value) for value in column] for column in columns.values()]).T[rows]
        (tmp_path / "log.csv").write_text("\n".join(map(",".join, [*[columns] * header, *lines])))
        return read_joint_log(tmp_path / "log.csv", joints)

    return read


def assert_motion(log, rows=slice(None)):
    np.testing.assert_allclose(log.times, T[rows], atol=1e-6)
    np.testing.assert_allclose(log.positions, Q[rows], atol=1e-12)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    "patterns",
    [
        ("q{}", "dq{}", "tau{}"),
        ("q_{}", "dq_{}", "tau_interp_{}"),
        ("q[{}]", "q_dot[{}]", "tau_J[{}]"),
        ("joint{}_position", "joint{}_velocity", "joint{}_effort"),
        ("Joint_{}", "Joint_{} Vel (rad/s)", "Joint_{} Torque [N·m]"),
        ("FER_JOINT{}", "fer_joint{}/velocity", "fer_joint{}/effort"),
        ("ang_j{}", "ang_vel_j{}", "torq_j{}"),
        ("actual_q_{}", "actual_qd_{}", "JointTorque{}"),
    ],
)
def test_usual_names_in_any_order(read, patterns, first):
    columns = {"Time": T, "panda_finger_joint1": T, "mode": ["run"] * len(T)}
    decoys = [(pattern, -Q) for pattern in ("ddq_{}", "target_q_{}", "tau_ext_{}", "joint{}_temperature")]
    for pattern, values in [*zip(patterns, (Q, DQ, TAU), strict=True), *decoys]:
        columns |= named(pattern, values, range(first, first + 3))
    log = read({name: columns[name] for name in np.random.default_rng(first).permutation(list(columns))})
    assert_motion(log)
    np.testing.assert_array_equal(log.velocities, DQ)
    np.testing.assert_array_equal(log.torques, TAU)


@pytest.mark.parametrize(
    ("joints", "logged"),
    [
        (["elbow", "left_elbow", "wrist_1_joint"], ["Elbow", "LEFT_ELBOW", "wrist_1_joint"]),
        (["panda_hip", "panda_knee", "panda_toe"], ["fer_hip", "fer_knee", "fer_toe"]),
        (["joint_s", "joint_m", "pos_x"], ["joint_s", "joint_m", "pos_x"]),
        (["joint3", "joint1", "joint10"], ["joint3", "joint1", "joint10"]),
    ],
)
def test_the_models_own_names(read, joints, logged):
    log = read(dict(reversed(named("{}", Q, logged).items())) | {"t": T}, joints)
    assert_motion(log)
    assert log.velocities is None
    assert log.torques is None


def test_rostopic_rows_name_their_joints(read):
    names = named("field.name{}", np.tile(JOINTS[::-1], (len(T), 1)), range(3))
    assert_motion(read({"%time": (T + 1.7e9) * 1e9} | names | named("field.position{}", Q[:, ::-1], range(3))))


@pytest.mark.parametrize(
    "columns",
    [
        {"time_ms": T * 1e3} | named("q{} [deg]", np.degrees(Q)),
        {"t (µs)": T * 1e6} | named("q{}_mm", Q * 1e3),
        PLAIN | named("dq{}_deg_s", np.degrees(DQ)),
        PLAIN | named("dq{}", DQ * np.nan),
        *(PLAIN | {"time": (T + 1.7e9) * rate} for rate in (1, 1e3, 1e6, 1e9)),
        PLAIN | {"time": T * 1e3} | named("dq{}", DQ),
        PLAIN | {"time": np.datetime64("2024-03-01T23:59:59") + np.arange(200) * np.timedelta64(10, "ms")},
        {"stamp.sec": T // 1 + 50, "stamp.nanosec": T % 1 * 1e9} | named("q{}", Q),
    ],
)
def test_units_and_clocks(read, columns):
    assert_motion(read(columns))


def test_shuffled_repeated_and_incomplete_rows(read):
    holed = Q.copy()
    holed[[5, 70], [0, 2]] = np.nan
    rows = np.random.default_rng(0).permutation([*range(200), 3, 3, 90])
    assert_motion(read(PLAIN | named("q{}", holed), rows=rows), np.delete(np.arange(200), [5, 70]))


def test_typed_waypoints_are_in_seconds(read):
    assert read(PLAIN | {"time": np.arange(200)}, rows=slice(4)).times.tolist() == [0, 1, 2, 3]


def test_no_header_is_time_then_positions(read):
    assert_motion(read(PLAIN, header=False))
    with pytest.raises(BadInput, match="not a rising clock"):
        read(named("q{}", Q) | {"time": T}, header=False)
    with pytest.raises(BadInput, match="no header"):
        read(PLAIN | named("dq{}", DQ), header=False)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (named("q{}", Q), "no time column"),
        ({"t": T} | named("{}", Q, "xyz"), "no columns hold the positions.*joint1.*x, y, z"),
        ({"t": T} | named("joint{}", Q[:, :2], (1, 3)), "no position for the model's joint2"),
        (PLAIN | {"q4": T}, "4 position columns.*3 joints"),
        (PLAIN | {"Q1": T}, "more than one position column"),
        (PLAIN | named("tau{}", TAU[:, :2], (1, 2)), "2 torque columns"),
        ({"t": T} | named("left_joint{}", Q) | named("right_joint{}", Q), "several sets"),
        ({"t": T} | named("q{} [counts]", Q), "unknown unit of position 'counts'"),
        (PLAIN | {"time": T * 1e3}, "time_ms"),
        (PLAIN | {"time": T * 0}, "never advances"),
        (PLAIN | {"time": np.arange(200) % 100 / 100}, "clock goes back"),
        (PLAIN | {"time": T + 1.7e9 * (T > 0)}, "clock jumps"),
        (PLAIN | named("dq{}", np.degrees(DQ)), "units"),
        (PLAIN | {"q2": T * np.nan}, "most rows lack"),
        ({name: column[:1] for name, column in PLAIN.items()}, "too short"),
    ],
)
def test_a_bad_log_names_the_cause(read, columns, cause):
    with pytest.raises(BadInput, match=rf"^cannot read \S+log.csv: (?!cannot).*{cause}"):
        read(columns)


@pytest.mark.parametrize(
    "arrays",
    [
        {"times": T, "positions": Q, "velocities": DQ, "torques": TAU, "rate": 100, "ee_pos": Q},
        {"t": T[:, None], "q": Q.T, "dq": DQ.T, "tau": TAU.T},
        {"time_ms": T * 1e3, "joint_positions_deg": np.degrees(Q), "effort": TAU},
        PLAIN | named("tau_{}", TAU),
        {
            "timestamps": T,
            "qpos": np.c_[T, Q[:, ::-1]],
            "torques": np.c_[T, TAU[:, ::-1]],
            "joint_names": ["fer_finger_joint1", "fer_joint3", "fer_joint2", "fer_joint1"],
        },
    ],
)
def test_arrays(tmp_path, arrays):
    np.savez(tmp_path / "log.npz", **arrays)
    log = read_joint_log(tmp_path / "log.npz", JOINTS)
    assert_motion(log)
    np.testing.assert_array_equal(log.torques, TAU)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"times": T[1:], "positions": Q}, "200 samples and times has 199"),
        ({"times": T, "positions": Q[:, :2]}, "2 position columns"),
        ({"times": T, "positions": Q, "joint_names": JOINTS[:2]}, "3 columns for 2 joint names"),
        ({"times": T, "positions": Q, "joint_names": ["hip", "knee", "toe"]}, "no columns hold"),
        ({"times": T, "positions": Q, "joint_names": ["leg3", "leg2", "leg7"]}, "3 position columns"),
        ({"times": T[:0], "positions": Q[:0]}, "too short"),
    ],
)
def test_bad_arrays_name_the_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "log.npz", **arrays)
    with pytest.raises(BadInput, match=cause):
        read_joint_log(tmp_path / "log.npz", JOINTS)


@pytest.mark.parametrize(
    ("positions", "limit", "cause"),
    [
        (np.degrees(Q), 2.9, "look like degrees;"),
        (Q, np.radians(2.9), "ranges look like radians that MuJoCo read as degrees"),
        (Q * 400, 0.5, "look like millimetres;"),
        (np.degrees(Q), np.inf, "degrees or millimetres"),
        (Q + np.array([0, 3, 0]), 2.9, "joint2 .* far outside.*order"),
    ],
)
def test_impossible_positions_name_the_cause(positions, limit, cause):
    with pytest.raises(BadInput, match=cause):
        check_positions(JointLog(T, positions), JOINTS, np.full(3, -limit), np.full(3, limit))


def test_a_log_may_touch_its_limits_and_spin_in_stated_radians(read):
    high = np.array([0.98, 0.98, np.inf])
    check_positions(read({"t": T} | named("q{} [rad]", Q * [1, 1, 50])), JOINTS, -high, high)
    with pytest.raises(BadInput, match="joint3"):
        check_positions(read({"t": T} | named("q{}", Q * [1, 1, 50])), JOINTS, -high, high)


def test_a_column_may_have_the_number_in_its_joints_name(read):
    log = read({"time": T, "q2": Q[:, 1], "dq2": DQ[:, 1], "tau2": TAU[:, 1]}, ["j2"])
    np.testing.assert_array_equal(np.c_[log.positions, log.velocities, log.torques], np.c_[Q, DQ, TAU][:, 1::3])
    np.testing.assert_array_equal(
        read({"t": T} | named("q{}", Q, (2, 4, 7)), ["a7", "a2", "a4"]).positions, Q[:, [2, 0, 1]]
    )
    with pytest.raises(BadInput, match="1 position columns"):
        read({"time": T, "q3": Q[:, 2]}, ["j2"])


def test_a_lone_joint_needs_no_number(read):
    log = read({"time": T, "goal_position": -Q[:, 0], "position": Q[:, 0], "torque": TAU[:, 0], "V": T}, ["motor"])
    np.testing.assert_array_equal(np.c_[log.positions, log.torques], np.c_[Q[:, 0], TAU[:, 0]])
    assert log.velocities is None


def test_a_rostopic_row_that_names_its_joints_otherwise_is_dropped(read):
    names, positions = np.tile(JOINTS, (len(T), 1)), Q.copy()
    names[[7, 50]], positions[[7, 50]] = JOINTS[::-1], Q[[7, 50], ::-1]
    log = read({"%time": T} | named("field.name{}", names, range(3)) | named("field.position{}", positions, range(3)))
    assert_motion(log, np.delete(np.arange(200), [7, 50]))
    assert log.notes == ("incomplete rows were dropped (2 of 200)",)


@pytest.mark.parametrize("pattern", ["actual_current_{}", "joint{}_current [mA]", "MotorCurrent{}", "tau{} [A]"])
def test_currents_are_named_with_a_remedy_that_works(read, tmp_path, pattern):
    gains = [10, 12, 8]
    log = read(PLAIN | named("target_current_{}", -TAU) | named("target_moment_{}", -TAU) | named(pattern, TAU / gains))
    with pytest.raises(BadInput, match=r"only motor currents.*torque_unit = .*torque constant") as refusal:
        log.required_torques()
    choice = re.search(r'torque_columns = \[".*?"\]', str(refusal.value))[0]
    (tmp_path / "log.toml").write_text(f'file = "log.csv"\n{choice}')
    with pytest.raises(BadInput, match="are motor currents; give torque_unit"):
        read_joint_log(tmp_path / "log.toml", JOINTS)
    (tmp_path / "log.toml").write_text(f'file = "log.csv"\n{choice}\ntorque_unit = {gains}')
    np.testing.assert_allclose(read_joint_log(tmp_path / "log.toml", JOINTS).torques, TAU)
