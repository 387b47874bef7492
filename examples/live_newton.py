"""A Panda in Newton that reaches for a pose, with a live session. The first run compiles for up to a minute.

python examples/live_newton.py --connection-file sim.json --allow-execute    # then: simlab mcp --connect sim.json
python examples/live_newton.py --kp 900 --kd 60                              # one rollout, with no session
"""

import argparse
import json
from functools import cache
from importlib.resources import files

import newton
import numpy as np
import warp as wp
from newton.solvers import SolverMuJoCo

import simlab

wp.config.log_level = wp.LOG_WARNING

PANDA = files("simlab") / "physics" / "robots" / "panda.xml"
HOME = np.array([0, -0.6, 0, -2.2, 0, 1.6, 0.8])  # rad
GOAL = HOME + 0.3
STEPS, DT = 500, 0.002


def build(kp: float = 200, kd: float = 10) -> dict:
    builder = newton.ModelBuilder()
    builder.add_mjcf(str(PANDA))
    builder.joint_q, builder.joint_target_q = HOME.tolist(), GOAL.tolist()
    builder.joint_target_ke, builder.joint_target_kd = [kp] * 7, [kd] * 7
    builder.joint_target_mode = [newton.JointTargetMode.POSITION] * 7
    model = builder.finalize()
    solver = SolverMuJoCo(
        model, integrator="implicitfast", disable_contacts=True, disable_sensors=True, nconmax=0, njmax=21
    )
    state, control = model.state(), model.control()
    newton.eval_fk(model, state.joint_q, state.joint_qd, state)

    @cache
    def graph(dt: float) -> wp.Graph:
        """Launching the solver's kernels from Python would take a hundred times as long as replaying them."""
        with wp.ScopedCapture() as capture:
            solver.step(state, state, control, None, dt)
        return capture.graph

    def step(session: object, dt: float) -> None:
        wp.capture_launch(graph(dt))

    return {"model": model, "state": state, "solver": solver, "control": control, "dt": DT, "step": step}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kp", type=float, default=200, help="N·m/rad")
    parser.add_argument("--kd", type=float, default=10, help="N·m·s/rad")
    parser.add_argument("--connection-file")
    parser.add_argument("--allow-execute", action="store_true", help="let the client run any Python; no sandbox")
    options = parser.parse_args()
    parts = build(options.kp, options.kd)

    if options.connection_file is None:
        for _ in range(STEPS):
            parts["step"](None, DT)
        print(json.dumps({"error": (parts["state"].joint_q.numpy() - GOAL).tolist()}))
        return

    with simlab.LiveSession(
        **parts,
        rebuild=lambda session, **gains: build(**gains),
        connection_file=options.connection_file,
        allow_execute=options.allow_execute,
    ) as session:
        session.run()


if __name__ == "__main__":
    main()
