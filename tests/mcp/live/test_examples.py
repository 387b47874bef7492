"""Tuning the Panda of each example program without restarting it."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

GAINS = {
    "mujoco": """
gain, bias = model.actuator_gainprm.copy(), model.actuator_biasprm.copy()
gain[:, 0], bias[:, 1], bias[:, 2] = 900, -900, -60
patches = [{"field": "actuator_gainprm", "values": gain}, {"field": "actuator_biasprm", "values": bias}]
def error(): return data.qpos - data.ctrl
""",
    "newton": """
patches = [{"field": "joint_target_ke", "values": [900] * 7}, {"field": "joint_target_kd", "values": [60] * 7}]
def error(): return state.joint_q.numpy() - control.joint_target_q.numpy()
""",
}


@pytest.mark.parametrize("engine", GAINS)
def test_gains_edited_in_place_give_the_figures_of_a_fresh_process(engine, root, attach_to):
    command, file = [sys.executable, root / "examples" / f"live_{engine}.py"], Path("sim.json")
    with (
        subprocess.Popen([*command, "--kp", "900", "--kd", "60"], stdout=subprocess.PIPE) as fresh,
        subprocess.Popen([*command, "--connection-file", file, "--allow-execute"]) as program,
    ):
        try:
            while not file.exists():
                assert program.poll() is None
                time.sleep(0.05)
            with attach_to(file) as live:
                assert live.call("describe")["counts"]["dofs"] == 7
                assert live.call("observe", width=64, height=48)["depth"]["min"] > 0
                live.value(GAINS[engine])
                live.do("step", count=500)
                before = live.value("error()")
                live.value("session.dispatch('edit', {'patches': patches})")
                live.do("reset")
                live.do("step", count=500)
                after = live.value("error()")
        finally:
            program.send_signal(signal.SIGINT)
        assert after == pytest.approx(json.load(fresh.stdout)["error"], abs=2e-7)
    assert np.linalg.norm(after) < np.linalg.norm(before) / 3 and not file.exists()
