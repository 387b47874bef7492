"""The commanded positions of a joint log."""

from pathlib import Path

import numpy as np
import pytest

from simlab.errors import BadInput
from simlab.recordings.joints import read_joint_log

JOINTS, T = ["joint1", "joint2", "joint3"], np.arange(60) / 100
Q = np.sin(T[:, None] * [1, 2, 3] + 0.3)
GOALS = Q + 0.1


def table(header, *columns):
    np.savetxt("log.csv", np.column_stack([T, *columns]), "%.12g", ",", header=",".join(["time", *header]), comments="")
    return "log.csv"


def each(*patterns):
    return [pattern.format(number=number, index=number - 1) for pattern in patterns for number in (1, 2, 3)]


@pytest.mark.parametrize(
    "patterns",
    [
        ("q{number}", "q_des_{number}"),
        ("actual_q_{index}", "target_q_{index}"),
        ("joint{number}_present_position", "joint{number}_goal_position"),
        ("joint{number}", "joint{number}_cmd"),
        ("qpos_{index}", "ctrl_joint{number}"),
        ("qpos_{index}", "ctrl_{index}"),
        ("pos{number}", "setpoint{number}"),
    ],
)
def test_commands_are_found_by_their_usual_names(patterns):
    log = read_joint_log(table(each(*patterns), Q, GOALS), JOINTS, commands=True)
    assert log.positions == pytest.approx(Q) and log.commands == pytest.approx(GOALS)
    assert read_joint_log("log.csv", JOINTS).commands is None


def test_a_command_holds_through_empty_cells_and_takes_its_own_unit():
    sparse = np.where(np.arange(len(T))[:, None] % 3, np.nan, np.degrees(GOALS))
    log = read_joint_log(table(each("q{number}", "q_cmd{number} [deg]"), Q, sparse), JOINTS, commands=True)
    assert log.commands == pytest.approx(np.repeat(GOALS[::3], 3, axis=0))


def test_no_command_holds_into_the_next_episode():
    goals = np.where(np.arange(len(T))[:, None] == 30, np.nan, GOALS)
    log = read_joint_log(
        table([*each("q{number}", "q_cmd{number}"), "episode"], Q, goals, T[30] <= T), JOINTS, commands=True
    )
    assert log.episodes()[1].commands == pytest.approx(GOALS[31:])


def test_two_sets_of_commands_need_a_description_whose_units_apply_to_both():
    table(each("q{number}", "q_des{number}", "q_cmd{number}"), 1000 * Q, Q, 1000 * GOALS)
    with pytest.raises(BadInput, match="choose the command_columns"):
        read_joint_log("log.csv", JOINTS, commands=True)
    Path("log.toml").write_text(
        'file = "log.csv"\ncommand_columns = "q_cmd*"\nposition_unit = "mrad"\noffsets = [1, 0, 0]'
    )
    assert read_joint_log("log.toml", JOINTS, commands=True).commands == pytest.approx(GOALS + np.array([1, 0, 0]))


def test_arrays_hold_commands_too():
    np.savez("log.npz", times=T, qpos=Q, action=GOALS)
    assert read_joint_log("log.npz", JOINTS, commands=True).commands == pytest.approx(GOALS)
