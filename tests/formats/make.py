"""Writes the samples that are missing here. One that a release wrote is never written again. All are synthetic.

PYTHONPATH=. python tests/formats/make.py
"""

import json
import runpy
import sqlite3
import tempfile
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np

import simlab
from benchmarks import synthetic_recordings as made
from simlab.actions.contract import parse_contract
from simlab.live.record import FrameRecorder
from simlab.packs.manifest import MANIFEST, REQUIRED, SOURCE, with_manifest
from simlab.recordings import synthetic_cable
from simlab.registry import TASKS
from simlab.tuning.catalogue import make_problem
from simlab.workflows.checkpoint import Checkpoint
from simlab.workflows.checkpoint.header import Header
from simlab.workflows.sealed.runs import SealedRuns

HERE = Path(__file__).resolve().parent
CABLE, PANDA, SHORT = "CableEndReach-v0", "PandaTracking-v0", {"horizon": 0.6}
CANDIDATES = np.array([[20, 0.25, 0.4], [10, 0.5, 0.1]])
ARM = """<mujoco><worldbody><body><joint name="swing" axis="0 1 0" range="-90 90" actuatorfrcrange="-50 50"/>
<geom type="capsule" fromto="0 0 0 0.5 0 0" size="0.04"/></body></worldbody></mujoco>"""


def arm():
    """The files of an arm with one joint, whose inertia is 0.25 kg·m² and whose weight's moment is 7 N·m."""
    Path("arm.xml").write_text(ARM)
    times = np.arange(1000) / 25
    angle = np.sin(times)[:, None]
    np.savez("log.npz", times=times, positions=angle, torques=-0.25 * angle - 7 * np.cos(angle))
    return "log.npz", "arm.xml"


def own_files(root):
    """The tasks and configs of the snapshots in own-files/, which the first release made."""
    log, model = arm()
    mimic = root / "tests/data/models/mimic.urdf"
    return {
        "mimic": ("JointTracking-v0", {"model": mimic, "horizon": 0.2}),
        "urdf": ("ArmIdentification-v0", {"model": root / "tests/data/models/collision-only-link.urdf"}),
        "log": ("ArmIdentification-v0", {"model": model, "log": log}),
    }


def without_source(pack):
    kept = [name for name in pack.members if name in REQUIRED or not name.startswith((SOURCE, MANIFEST))]
    return with_manifest({name: pack.members[name] for name in kept}).zipped()


def robot_pack():
    log, model = arm()
    options = {"budget": 4, "seeds": "0", "eval_seeds": "200", **SHORT}
    return without_source(simlab.train("JointTracking-v0", model=model, reference=log, **options).pack)


def mesh_pack():
    """With a replay's data of version 2."""
    mesh = '<mujoco><asset><mesh name="wedge" vertex="0 0 0  0.5 0 0  0 0.1 0  0 0 0.1"/></asset>'
    Path("arm.xml").write_text(
        ARM.replace("<mujoco>", mesh).replace("</body>", '<geom type="mesh" mesh="wedge"/></body>')
    )
    options = {"budget": 4, "seeds": "0", "eval_seeds": "200-201", **SHORT}
    return without_source(simlab.train("JointTracking-v0", model="arm.xml", **options).pack)


def chaotic_pack():
    options = {"controller": "pd", "budget": 1, "seeds": "0", "eval_seeds": "200-201", "points": 11}
    return without_source(simlab.train("CableEndReachHard-v0", **options).pack)


def learned_pack(task, **config):
    return simlab.train(task, controller="mlp:8", steps=8000, seeds="0", eval_seeds="200-202", config=config).pack


def graph_pack():
    Path("pid.json").write_text('{"controller": "pid"}')
    simlab.export(simlab.pack("pid.json", CABLE, eval_seeds="200", **SHORT).skill, onnx="pid.onnx")
    return without_source(simlab.pack("pid.onnx", CABLE, eval_seeds="200", **SHORT).pack)


def midway(task):
    env = gym.make(task)
    env.reset(seed=1)
    for _ in range(3):
        env.step(np.full(env.action_space.shape, 0.2))
    return env


def controller():
    return simlab.train(budget=8, seeds="0", eval_seeds="200", **SHORT).files["policy.json"]


def run_file():
    simlab.evaluate(seeds="200", output="out", **SHORT)
    return Path("out/run.json").read_bytes()


def cable_problem():
    return make_problem(CABLE, SHORT, None, "0", "200", None)


def checkpoint(name):
    problem = cable_problem()
    with Checkpoint(Path("out"), ["run.json"], Header.of(problem, [problem.trainer(8)], None), resume=False) as kept:
        kept.recording(problem.evaluate_training, 0)(CANDIDATES)
        return Path("out/simlab-checkpoint", name).read_bytes()


def ledger():
    SealedRuns(Path("state"), Path("out")).start(CABLE, SHORT, budget=5).evaluate(CANDIDATES)
    with closing(sqlite3.connect("state/ledger.sqlite3")) as database:
        database.execute("VACUUM INTO 'whole'")
    return Path("whole").read_bytes()


def connection():
    model = mujoco.MjModel.from_xml_string(ARM)
    with closing(simlab.LiveSession(model=model, data=mujoco.MjData(model), connection_file="sim.json")):
        content = json.loads(Path("sim.json").read_text())
    return json.dumps(content | {"url": "http://127.0.0.1:8000/mcp", "token": "not-a-secret", "pid": 4321}).encode()


def recording():
    FrameRecorder("film", lambda: b"", every_steps=1, max_frames=2, time=0).after_step(0.25)
    return Path("film/manifest.json").read_bytes()


def kitchen():
    return runpy.run_path(str(HERE.parent / "actions/conftest.py"))["Kitchen"](Path())


def audit_log():
    (room := kitchen()).act()
    return room.audit.read_bytes()


def servo_calibration():
    made.write_table("log.csv", made.servo_log(made.arm(made.draw_servos(0)), 0, episodes=2, seconds=2))
    Path("arm.xml").write_text(made.arm(made.NOMINAL))
    return simlab.calibrate("log.csv", "arm.xml")


def cable_calibration():
    np.savez("cable.npz", **synthetic_cable.cable_recording(0.006, 0.04, 0, clips=4, seconds=0.6))
    return simlab.calibrate_cable("cable.npz", mass=synthetic_cable.cable_mass(), links=8, hidden=8)


def task_pack(task):
    search = {"budget": 2, "controller": TASKS[task].baseline, "seeds": "0", "eval_seeds": "200"}
    return without_source(simlab.train(task, **search, **SHORT).pack)


def task_snapshot(task):
    env = midway(task).unwrapped
    snapshot, actions = env.snapshot(), np.random.default_rng(1).uniform(-0.2, 0.2, (3, env.task.action_size)).round(3)
    steps = [env.step(action) for action in actions]
    outcome = {"observation": steps[-1][0].tolist(), "rewards": [step[1] for step in steps]}
    return json.dumps({"snapshot": snapshot, "actions": actions.tolist(), **outcome}).encode()


SAMPLES = {
    "servo-calibration-pack-2.zip": lambda: without_source(servo_calibration().pack),
    "cable-calibration-pack-2.zip": lambda: without_source(cable_calibration().pack),
    "material-1.json": lambda: cable_calibration().files["material.json"],
    "robot-pack-1.zip": robot_pack,
    "identification-pack-1.zip": lambda: without_source(simlab.identify(*arm()).pack),
    "identification-pack-2.zip": lambda: without_source(simlab.identify(*arm()).pack),
    "robot-pack-2.zip": robot_pack,
    "mesh-pack-2.zip": mesh_pack,
    "chaotic-pack-2.zip": chaotic_pack,
    "return-pack-2.zip": lambda: without_source(learned_pack("simlab/Hopper-v5", max_episode_steps=100)),
    "features-pack-2.zip": lambda: without_source(learned_pack(CABLE, **SHORT)),
    "graph-pack-2.zip": graph_pack,
    "cable-snapshot-1.json": lambda: json.dumps(midway(CABLE).unwrapped.snapshot()).encode(),
    "robot-snapshot-1.json": lambda: json.dumps(midway(PANDA).unwrapped.snapshot()).encode(),
    "controller-1.json": controller,
    "run-1.json": run_file,
    "parameters-1.json": lambda: simlab.identify(*arm()).files["parameters.json"],
    "checkpoint-header-1.json": lambda: checkpoint("header.json"),
    "checkpoint-round-1.npz": lambda: checkpoint("round-000001.npz"),
    "ledger-1.sqlite3": ledger,
    "ledger-2.sqlite3": ledger,
    "connection-1.json": connection,
    "recording-1.json": recording,
    "contract-0.2.json": lambda: parse_contract(kitchen().contract).to_json(),
    "audit-1.jsonl": audit_log,
}
for task in ("CableThread-v0", "CableRoute-v0", "CableShape-v0", "CableWhip-v0", "PandaCableThread-v0"):
    SAMPLES[f"tasks/{task}.pack-2.zip"] = partial(task_pack, task)
    SAMPLES[f"tasks/{task}.snapshot-1.json"] = partial(task_snapshot, task)

if __name__ == "__main__":
    for name, make in SAMPLES.items():
        if not (HERE / name).exists():
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
                (HERE / name).write_bytes(make())
            print(name)
