"""Arms unlike a Panda, and logs with a recorder's faults. All are synthetic, with torques from plain MuJoCo."""

from pathlib import Path

import mujoco
import numpy as np
import pytest

import simlab

JOINTS = {"y": 'axis="0 1 0"', "z": 'axis="0 0 1"', "s": 'type="slide" axis="0 0 1"'}
TIMES = np.arange(2000) / 100
NOISE = 0.02
"""Of each torque's standard deviation."""


class Arm:
    """Each link is smaller than the last. The logged arm has frictions and biases that its file lacks."""

    def __init__(self, axes, length=0.35, reach=0.5):
        sizes = length * 0.6 ** np.arange(len(axes))
        bodies = "".join(
            f'<body name="link{at}" pos="{size / 0.6} 0 0"><joint name="joint{at}" {JOINTS[axis]}/>'
            f'<geom type="capsule" fromto="0 0 0 {size} 0 0" size="{size / 5}" contype="0" conaffinity="0"/>'
            for at, (axis, size) in enumerate(zip(axes, sizes, strict=True), 1)
        )
        self.xml = f"<mujoco><worldbody>{bodies}{'</body>' * len(axes)}</worldbody></mujoco>"
        Path("arm.xml").write_text(self.xml)
        self.reach = np.array([0.02 if axis == "s" else reach for axis in axes])
        self.unseen = self.motion(np.arange(1000) / 13, seed=9)
        self.scale = inverse_dynamics(self.xml, *self.unseen).std(axis=0)

    def motion(self, times, seed=0):
        rng = np.random.default_rng(seed)
        rate = 2 * np.pi * rng.uniform(0.05, 0.45, (4, 1, len(self.reach)))
        phase = rate * times[:, None] + rng.uniform(0, 7, rate.shape)
        waves = np.sin(phase), rate * np.cos(phase), -(rate**2) * np.sin(phase)
        return [self.reach * wave.sum(axis=0) for wave in waves]

    def torques(self, q, v, a):
        return inverse_dynamics(self.xml, q, v, a) + self.scale * 0.1 * (np.sign(v) + v + 0.5)

    def log(self):
        q, v, a = self.motion(TIMES)
        noise = np.random.default_rng(0).normal(0, NOISE * self.scale, q.shape)
        return {"times": TIMES, "positions": q, "velocities": v, "torques": self.torques(q, v, a) + noise}

    def assert_identified(self, log):
        result = identify(log)
        errors = inverse_dynamics(result.files["model.xml"].decode(), *self.unseen) - self.torques(*self.unseen)
        assert result.passed and (np.sqrt(np.mean(errors**2, axis=0)) < NOISE * self.scale).all()
        return " ".join(result.evidence.labels)


def inverse_dynamics(xml, q, v, a):
    model = mujoco.MjModel.from_xml_string(xml)
    data, torques = mujoco.MjData(model), []
    for data.qpos, data.qvel, data.qacc in zip(q, v, a, strict=True):
        mujoco.mj_inverse(model, data)
        torques.append(data.qfrc_inverse.copy())
    return np.array(torques)


def identify(log):
    np.savez("log.npz", **log)
    return simlab.identify("log.npz", "arm.xml")


def tracked(**reference):
    np.savez("reference.npz", **reference)
    return simlab.evaluate(task="JointTracking-v0", seeds=[0], variation=0, model="arm.xml", reference="reference.npz")


def wrapped(angles):
    return (angles + np.pi) % (2 * np.pi) - np.pi


def test_a_turntable_that_carries_no_weight_is_not_held_back_by_its_bounds():
    arm = Arm("z", reach=0.2)
    assert not arm.assert_identified(arm.log())


def test_a_short_slide_is_split_by_its_travel_and_judged_in_its_own_units():
    arm = Arm("s")
    assert "(joint1), read N for N·m" in arm.assert_identified(arm.log())
    assert simlab.identify("log.npz", "arm.xml", torque_rmse=1).evidence.gates[1].unit == "N"


def test_wrapped_angles_are_unwrapped():
    arm = Arm("zy", reach=1.5)
    log = arm.log()
    assert "unwrapped" in arm.assert_identified(log | {"positions": wrapped(log["positions"])})


@pytest.mark.parametrize("signal", ["positions", "velocities", "torques"])
def test_a_stray_value_is_replaced(signal):
    arm = Arm("zy")
    log = arm.log()
    log[signal][700, 1] = 999
    assert "median (1)" in arm.assert_identified(log)


def test_stamps_in_bursts_are_spread_evenly():
    arm, rows = Arm("zy"), np.arange(len(TIMES))
    assert "bursts" in arm.assert_identified(arm.log() | {"times": TIMES[rows // 4 * 4] + rows % 4 * 2e-5})


def test_idling_is_left_out_though_its_velocities_are_noisy():
    arm = Arm("zy")
    log = {name: np.concatenate([values[:1].repeat(4000, axis=0), values]) for name, values in arm.log().items()}
    log["times"] = np.concatenate([np.arange(4000) / 100, 41 + TIMES])
    log["velocities"][:4000] = np.random.default_rng(0).normal(0, 0.05, (4000, 2))
    arm.assert_identified(log)


@pytest.mark.parametrize(
    ("signal", "spoil", "cause"),
    [
        ("velocities", np.negative, "velocities of joint4 do not add up"),
        ("velocities", lambda column: 2 * column, "velocities of joint4 do not add up"),
        ("torques", np.negative, "torques of joint4 have the opposite sign"),
        ("torques", np.zeros_like, "joint4 moves but its torque never changes"),
        ("positions", lambda column: column + 2 * (TIMES >= 10), "joint4 leaps .* at 9.99 s"),
    ],
)
def test_a_misread_wrist_cannot_hide_behind_the_heavy_joints(signal, spoil, cause):
    log = Arm("zyyz").log()
    log[signal][:, 3] = spoil(log[signal][:, 3])
    with pytest.raises(ValueError, match=cause):
        identify(log)


def test_a_wrist_torque_that_is_out_of_step_misses_its_gate_and_is_named_in_the_models():
    log = Arm("zyyz").log()
    log["torques"][:, 3] = np.random.default_rng(0).permutation(log["torques"][:, 3])
    result = identify(log)
    assert [gate.metric for gate in result.evidence.gates[1:] if not gate.passed] == ["joint_torque_error"]
    assert all(b"not explain the torque of joint4" in result.files[name] for name in ("model.xml", "model.urdf"))


def test_neither_noise_nor_a_wrap_in_a_reference_sets_the_speed_gate():
    Arm("z")
    times = np.arange(1000) / 1000
    angles = wrapped(2.5 + times + np.random.default_rng(0).normal(0, 0.002, len(times)))
    gates = {gate.metric: gate for gate in tracked(times=times, positions=angles[:, None]).evidence.gates}
    assert gates["max_speed"].limit == pytest.approx(2, rel=0.15)


def test_the_start_gains_hold_up_a_desktop_arm():
    Arm("y", length=0.04)
    times = np.arange(100) / 100
    assert tracked(times=times, positions=0.1 * times[:, None]).episodes[0].metrics["final_error"] < 0.06
