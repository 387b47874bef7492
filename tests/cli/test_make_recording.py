"""The synthetic recording that the tutorial starts from. tests/test_docs.py runs the tutorial itself."""

from pathlib import Path

import pytest

import simlab


def test_a_calibration_finds_the_truth_and_says_that_it_is_synthetic(call):
    made = call("make-recording --seed 3 --output take.csv --json")
    result = simlab.calibrate_cable(made["files"]["recording"], mass=made["mass"], held=made["held"], hidden=0)
    assert result.passed and result.evidence.labels == ["Synthetic data, going by the name or title of take.csv"]
    estimates = {one["parameter"]: one for one in result.facts["estimates"]}
    for name in ("stiffness", "damping"):
        assert estimates[name]["low"] < made["truth"][name] < estimates[name]["high"]
    assert result.parameters["stiffness"] == pytest.approx(made["truth"]["stiffness"], rel=0.05)


@pytest.mark.parametrize(
    ("options", "cause"), [({"seed": -1}, "0 or more"), ({"output": "mine.csv"}, "already exists")]
)
def test_it_refuses_bad_input_and_overwrites_nothing(options, cause):
    Path("mine.csv").write_text("mine")
    with pytest.raises(simlab.BadInput, match=cause):
        simlab.make_recording(**options)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]
