"""`simlab calibrate-cable` and `simlab.load_cable`, on synthetic recordings from plain MuJoCo."""

import json

import numpy as np
import pytest

import simlab
from simlab.recordings.synthetic_cable import DENSITY, cable_mass, cable_recording as record

HELD = [0, 1, 9, 10]
QUICK = {"mass": cable_mass(), "links": 8, "timestep": 0.01, "threads": 1}


@pytest.fixture(scope="module")
def cable(cable_result):
    return simlab.load_cable(cable_result.folder / "skill-pack.zip", threads=1)


def calibrate(arrays, **options):
    np.savez("cable.npz", **arrays)
    return simlab.calibrate_cable("cable.npz", **QUICK | options)


@pytest.fixture(scope="module")
def quick_stiffness(cable_recording, tmp_path_factory):
    np.savez(file := tmp_path_factory.mktemp("quick") / "cable.npz", **cable_recording)
    return simlab.calibrate_cable(file, **QUICK, hidden=0).parameters["stiffness"]


def test_the_material_is_found(cable_result):
    material = json.loads((cable_result.folder / "material.json").read_text())
    assert [material[name] for name in ("stiffness", "density")] == pytest.approx([0.006, DENSITY], rel=0.05)
    [damping] = [one for one in cable_result.facts["estimates"] if one["parameter"] == "damping"]
    assert damping["low"] < 0.04 < damping["high"] < 2 * damping["low"]
    held_out, before = cable_result.facts["held_out"], cable_result.facts["as_it_came"]
    assert cable_result.passed and held_out["physics_mae"] < 0.0015 < before["physics_mae"] / 3


def test_the_pack_verifies_and_predicts_what_it_claims(cable_result, cable, cable_recording):
    assert simlab.verify_pack(cable_result.folder / "skill-pack.zip").reproduction.status == "passed"
    points = cable_recording["positions"]
    for metric, corrected in {"position_mae": True, "physics_mae": False}.items():
        predicted = cable.predict(points[:, :2], points[:, :, HELD], corrected=corrected)
        assert np.abs(predicted - points)[-1, 2:].mean() == pytest.approx(
            cable_result.facts["held_out"][metric], rel=1e-3
        )
        assert np.array_equal(predicted[:, :2], points[:, :2]) and np.array_equal(
            predicted[:, :, HELD], points[:, :, HELD]
        )


def test_a_prediction_depends_neither_on_its_batch_nor_on_where_it_is(cable, cable_recording):
    points = cable_recording["positions"]
    together, moved = cable.predict(points[:, :2], points[:, :, HELD]), points[2:3] + np.array([3, -1, 2])
    assert cable.predict(moved[:, :2], moved[:, :, HELD]) - [3, -1, 2] == pytest.approx(together[2:3], abs=1e-8)


def test_a_prediction_bears_glitches_in_what_it_is_given(cable, cable_recording):
    points = cable_recording["positions"][:1]
    start, held = points[:, :2].copy(), points[:, :, HELD].copy()
    start[0, :, 4], start[0, 1, 7] = np.nan, start[0, 1, 7] + 0.3
    held[0, 30:35, 1], held[0, 60], held[0, 100:130, 2:] = np.nan, held[0, 60] + 0.1, held[0, 100:130, :1:-1]
    change = cable.predict(start, held) - cable.predict(points[:, :2], points[:, :, HELD])
    assert np.abs(change[0, 2:, 2:9]).mean() < 0.001


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda start, held: (start[0], held), r"start must be numbers of the shape \(clips, 2, 11, 3\)"),
        (lambda start, held: (start, held[:2]), "held must have the 5 clips"),
        (lambda start, held: (1000 * start, 1000 * held), "order and unit"),
    ],
)
def test_a_prediction_refuses_what_it_cannot_use(cable, cable_recording, spoil, cause):
    with pytest.raises(simlab.BadInput, match=cause):
        cable.predict(*spoil(cable_recording["positions"][:, :2], cable_recording["positions"][:, :, HELD]))


def test_glitches_and_lost_markers_barely_move_the_fit(cable_recording, quick_stiffness):
    rng, points = np.random.default_rng(0), cable_recording["positions"].copy()
    points += rng.normal(0, 0.1, points.shape) * (rng.random(points.shape[:3]) < 0.01)[..., None]
    points[rng.random(points.shape[:3]) < 0.03] = np.nan
    points[1, 50:120, 5] = 0
    result = calibrate(cable_recording | {"positions": points}, hidden=0)
    assert result.passed and "lost or impossible" in result.evidence.labels[0]
    assert result.parameters["stiffness"] == pytest.approx(quick_stiffness, rel=0.03)


def test_the_correction_learns_what_the_physics_cannot(cable_recording):
    points = cable_recording["positions"].copy()
    reach = points[:, :, 9, :1] - points[:, :, 1, :1]
    points[:, :, 4:7, 1] += 0.3 * (reach - reach.mean()) * [0.7, 1, 0.7]
    errors = calibrate(cable_recording | {"positions": points}).facts["held_out"]
    assert errors["position_mae"] < 0.85 * errors["physics_mae"]


def test_one_held_end_will_do_at_either_end():
    arrays = record(0.02, 0.08, seed=1, ends=1, clips=3, seconds=1.5, links=16)
    for ends in ({}, {"positions": arrays["positions"][:, :, ::-1], "clamped": [-2, -1]}):
        result = calibrate(arrays | ends, mass=cable_mass(1), hidden=0, links=16, timestep=0.005)
        assert result.passed and result.parameters["stiffness"] == pytest.approx(0.02, rel=0.15)


def test_a_single_marker_in_each_gripper_makes_a_pivot(cable_recording):
    result = calibrate(
        cable_recording | {"positions": cable_recording["positions"][:, :, 1:-1]}, held=[0, -1], hidden=0
    )
    assert result.parameters["grip_stiffness"] == []
    assert result.facts["held_out"]["physics_mae"] < result.facts["as_it_came"]["physics_mae"]


def test_a_cable_that_does_not_follow_its_grippers_fails(call, cable_recording):
    points, times = cable_recording["positions"].copy(), np.arange(200) * 0.01
    still = points[0, 0] + np.zeros_like(points)
    swing = np.sin(np.arange(7, 12)[:, None] * times + np.arange(5)[:, None])
    still[:, :, 2:9, 1] += 0.03 * swing[..., None] * np.sin(np.linspace(0.4, 2.75, 7))
    np.savez("cable.npz", **cable_recording | {"positions": still})
    options = ["--set", "mass=0.04", "--set", "links=8", "--set", "hidden=0", "--set", "timestep=0.01", "--threads", 1]
    assert "explains little" in call("calibrate-cable", "cable.npz", *options, status=1).stdout


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda points: points[:, :, [0, 1, 2, 4, 3, 5, 6, 7, 8, 9, 10]], {}, "out of order.*0, 1, 2, 4, 3, 5"),
        (lambda points: points[:, :, [0, 1, 7, 3, 4, 5, 6, 2, 8, 9, 10]], {}, "out of order"),
        (lambda points: points[:, :, [0, 1, 5, 9, 10]], {"held": [0, 1, -2, -1]}, "too few markers"),
        (lambda points: points[:, :, :5], {}, "no marker 9"),
        (lambda points: 1000 * points, {}, r"set its unit: --set unit=cm if it is 8\.\d+ m, or --set unit=mm if"),
        (lambda points: 100 * points, {}, r"unit=cm if it is 0\.8\d+ m"),
        (lambda points: points, {"unit": "mm"}, r"unit=m if it is 0\.8\d+ m$"),
        (lambda points: points, {"mass": 44}, r"denser than lead; give mass in kg \(44 g is 0.044\)"),
        (lambda points: points[..., [1, 2, 0]], {}, "which axis is up"),
        (lambda points: points, {"held": [4, 5]}, "at one end of the cable or at both"),
        (lambda points: points[:, :8], {}, "too short"),
        (lambda points: points, {"test": "cable.npz"}, "overlaps"),
    ],
)
def test_a_misread_recording_is_refused_with_its_cause(cable_recording, spoil, options, cause):
    with pytest.raises(simlab.BadInput, match=cause):
        calibrate(cable_recording | {"positions": spoil(cable_recording["positions"])}, **options)


def test_other_units_and_axes_give_the_same_cable(cable_recording, quick_stiffness):
    turned = cable_recording | {"positions": 1000 * cable_recording["positions"][..., [1, 2, 0]]}
    found = calibrate(turned, unit="MM", up="Y", hidden=0).parameters["stiffness"]
    assert found == pytest.approx(quick_stiffness, rel=1e-3)


def test_the_mass_is_asked_for_and_another_pack_is_no_cable(servo_result):
    with pytest.raises(simlab.BadInput, match="mass=KG"):
        simlab.calibrate_cable("cable.npz")
    with pytest.raises(simlab.BadInput, match="holds no cable"):
        simlab.load_cable(servo_result.folder / "skill-pack.zip")
