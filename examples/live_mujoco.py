"""A Panda in MuJoCo that reaches for a pose, with a live session.

python examples/live_mujoco.py --connection-file sim.json --allow-execute    # then: simlab mcp --connect sim.json
python examples/live_mujoco.py --kp 900 --kd 60                              # one rollout, with no session
"""

import argparse
import json
from importlib.resources import files

import mujoco
import numpy as np

import simlab

PANDA = files("simlab") / "physics" / "robots" / "panda.xml"
HOME = np.array([0, -0.6, 0, -2.2, 0, 1.6, 0.8])  # rad
GOAL = HOME + 0.3
STEPS = 500


def build(kp: float = 200, kd: float = 10) -> dict:
    spec = mujoco.MjSpec.from_string(PANDA.read_text())
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for joint in spec.joints:
        spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(kp=kp, kv=kd)
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos, data.ctrl = HOME, GOAL
    mujoco.mj_forward(model, data)
    return {"model": model, "data": data}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kp", type=float, default=200, help="N·m/rad")
    parser.add_argument("--kd", type=float, default=10, help="N·m·s/rad")
    parser.add_argument("--connection-file")
    parser.add_argument("--allow-execute", action="store_true", help="let the client run any Python; no sandbox")
    options = parser.parse_args()
    parts = build(options.kp, options.kd)

    if options.connection_file is None:
        mujoco.mj_step(parts["model"], parts["data"], STEPS)
        print(json.dumps({"error": (parts["data"].qpos - GOAL).tolist()}))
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
