import json
from pathlib import Path

import pytest

import simlab
from simlab.workflows.numerics import check_time_step


def test_the_report_has_the_controls_the_numerics_both_engines_and_the_timings():
    result = simlab.qualify(seeds="0-1", eval_seeds="200-201", horizon=0.8, output="out")
    report = json.loads(Path("out/run.json").read_text())
    assert result.passed and (report["command"], report["passed"]) == ("qualify", True)
    assert list(report["summary"]) == ["result", "baseline", "zero", "release"]
    checks = {check["metric"]: check["value"] for check in report["checks"]}
    assert checks["successes of zero"] == checks["successes of release"] == 0
    assert checks["shift at half the time step"] > 0 and checks["shift at half the time step, under fixed actions"] > 0
    assert checks["change in length"] < 1e-12 and 0 < checks["shift on mujoco"] < 1e-9
    own = report["summary"]["result"]
    rounded = {name: pytest.approx(own[name], abs=1e-6) for name in ("mean_return", "return_interval")}
    assert report["engines"] == {"warp": own, "mujoco": own | rounded}
    stages = [timing["stage"] for timing in report["timings"] if timing["scope"]]
    assert stages == ["search", "freeze", "numerics", "episodes on warp", "episodes on mujoco"]
    assert simlab.verify_pack("out/skill-pack.zip")


def test_a_control_that_succeeds_fails_the_qualification():
    result = simlab.qualify(seeds=0, eval_seeds=200, horizon=0.4, dwell=0)
    missed = [check["metric"] for check in result.report()["checks"] if not check["passed"]]
    assert result.evidence.passed and not result.passed
    assert "successes of release" in missed


def test_a_cable_is_measured_without_its_fixtures_and_its_sensor_noise():
    skill = simlab.train("CableThread-v0", budget=1, seeds=0, eval_seeds=200, horizon=0.5, position_noise=0.05).skill
    checks = {check.metric: check for check in check_time_step(skill, threads=1)}
    assert checks["shift at half the time step"].limit == pytest.approx(0.01 * skill.config["length"])
    assert 0 < checks["shift at half the time step"].value < 0.003
    assert checks["change in length"].value < 1e-12


def test_an_engine_that_cannot_run_the_config_is_left_out():
    config = {"engine": "mujoco", "self_contact": "simulate", "points": 5, "horizon": 0.04, "dwell": 0, "settle": 0}
    assert list(simlab.qualify(seeds=0, eval_seeds=200, config=config).report()["engines"]) == ["mujoco"]
