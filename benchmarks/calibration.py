"""`simlab calibrate` and `calibrate-cable`: their errors on held-out motion, and their speed.

The real recordings must lie in ../shared/data. The row of `mujoco.sysid` needs `pip install "mujoco[sysid]"`.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

import simlab
from benchmarks.measure import Row, command_seconds, in_turns, python, ratio, seconds, under
from simlab.arrays import Floats
from simlab.physics.robots.drives import with_drives

DATA = Path(__file__).parents[1].parent / "shared" / "data"
SO101 = DATA / "so101/log", DATA / "so101/model/so101_new_calib.xml"
CABLES = {"dlo1": (0.0363, 13, 7), "dlo3": (0.0991, 12, 5.5)}
"""The mass of the measured length with its markers, kg; and the targets for the physics and with the correction, mm."""
SYSID_ROUNDS = 20


def cpu_seconds() -> float:
    """Of this process and its children."""
    return sum(os.times()[:4])


def so101() -> Iterator[Row]:
    result, began = simlab.calibrate(*SO101), cpu_seconds()
    yield under("SO-101, the last episode", 1000 * result.facts["held_out"]["position_mae"], 10, "mrad")
    yield under("Its model as it came", 1000 * result.facts["as_it_came"]["position_mae"], unit="mrad")
    wall = command_seconds("calibrate", SO101[0], "--model", SO101[1], repeats=3)
    yield under(f"The whole command ({(cpu_seconds() - began) / 3:.2g} s of CPU)", wall, 4)

    yield from against_sysid(result.skill.problem)


def against_sysid(problem: Any) -> Iterator[Row]:
    began = time.process_time()
    type(problem)(problem.spec, problem.config.model_copy(update={"sticking": None}), problem.assets, 1).fit(
        lambda *_: None
    )
    ours, began = time.process_time() - began, time.process_time()
    if hasattr(sysid := import_module("mujoco.sysid"), "optimize"):
        error = fit_with_sysid(sysid, problem)
        yield ratio("The fit in CPU time, against mujoco.sysid", ours, time.process_time() - began, 10, "s")
        yield under("The last episode after mujoco.sysid's fit", 1000 * error, unit="mrad")
    else:
        yield under("The fit in CPU time (install mujoco[sysid] to compare)", ours)


def fit_with_sysid(sysid: Any, problem: Any) -> float:
    """The same clips, model, time step, start and bounds, with its own optimiser. Gives the held-out error, rad.

    It fits the 37 values of the servos and the delay, and neither `passive_damping` nor the centres of mass. With its
    default finite differences it stalls on the dry friction, so it gets longer ones.
    """
    joints, spec = problem.robot.joints, with_drives(problem.robot.whole.spec(), problem.timestep)
    for joint in joints:
        spec.add_sensor(
            name=joint, type=mujoco.mjtSensor.mjSENS_JOINTPOS, objtype=mujoco.mjtObj.mjOBJ_JOINT, objname=joint
        )
    model, unknowns = spec.compile(), sysid.ParameterDict()
    names = ("stiffness", "damping", "friction", "armature", "torque_limit", "offset", "delay")
    for one in map(problem.parameters.__getitem__, names):
        ends = np.broadcast_arrays(one.start, one.low, one.high)
        unknowns.add(sysid.Parameter(one.name, *(np.log(np.maximum(ends, 1e-6)) if one.logarithmic else ends)))

    def build(found: Any, spec: mujoco.MjSpec) -> mujoco.MjModel:
        built, offset = spec.compile(), found["offset"].value
        kp, built.dof_damping, built.dof_frictionloss, built.dof_armature, limit = (
            np.exp(found[name].value) for name in names[:5]
        )
        built.actuator_gainprm[:, 0], built.actuator_biasprm[:, :2] = kp, np.column_stack([kp * offset, -kp])
        built.actuator_forcerange = np.outer(limit, [-1, 1])
        return built

    def compare(found: Any, predicted: Any, measured: Any, *_: Any, **__: Any) -> tuple[Floats, Any, Any]:
        times = measured.times - found["delay"].value[0]
        return (
            np.transpose([np.interp(times, predicted.times, one) for one in predicted.data.T]) - measured.data,
            predicted,
            measured,
        )

    def residuals(clips: Any) -> Any:
        sequences = []
        for clip in clips:
            times = np.arange(0, clip.times[-1] + 0.01, problem.timestep)
            sent = clip.commands[np.searchsorted(clip.times, times + problem.timestep / 2) - 1]
            control = sysid.TimeSeries.from_control_names(times, sent, model)
            measured = sysid.TimeSeries.from_names(clip.times, clip.measured, model)
            start = sysid.create_initial_state(model, clip.measured[0])
            sequences.append(sysid.ModelSequences(clip.name, spec, clip.name, start, control, measured))
        return sysid.build_residual_fn(
            models_sequences=sequences, build_model=build, modify_residual=compare, n_threads=1
        )

    unknowns.move_off_bounds()
    with redirect_stdout(sys.stderr):
        best = sysid.optimize(unknowns, residuals(problem.training), max_iters=SYSID_ROUNDS, x_scale="jac", eps=1e-4)[0]
    return float(np.abs(np.concatenate(residuals(problem.held_out([0]))(best.as_vector(), best)[0])).mean())


def real_cable(name: str) -> Iterator[Row]:
    (mass, *targets), folder, began = CABLES[name], Path(name).absolute(), cpu_seconds()
    train, test = (DATA / f"cable_deform/{name}_{part}.npz" for part in ("train", "eval"))
    arguments = ["calibrate-cable", train, "--test", test, "--set", f"mass={mass}", "--output", folder]
    wall = seconds(lambda: python("-m", "simlab", *arguments))
    yield under(f"{name.upper()}: the whole command on 56 clips ({cpu_seconds() - began:.3g} s of CPU)", wall, 60)
    cable, points = simlab.load_cable(folder / "skill-pack.zip", threads=1), np.load(test)["positions"]
    start, held = points[:, :2], points[:, :, cable.held]
    for corrected, target in enumerate(targets):
        errors = np.abs(cable.predict(start, held, bool(corrected)) - points)[:, 2:]
        measure = errors.mean(axis=(0, 2, 3)).sum() / points.shape[1]  # as DEFORM's paper has it
        yield under("Corrected" if corrected else "Physics alone", 1000 * measure, target, "mm")
    yield under(
        "The tasks' default cable",
        1000 * json.loads((folder / "run.json").read_text())["as_it_came"]["physics_mae"],
        unit="mm",
    )

    def predict() -> float:
        batch = np.tile(start, (4, 1, 1, 1)), np.tile(held[:, :100], (4, 1, 1, 1))
        return seconds(lambda: cable.predict(*batch)) / (4 * len(start))

    yield under("A corrected prediction of 1 s, for each of 56 clips", 1000 * in_turns(predict)[0], 1, "ms")


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if DATA.is_dir():
            yield from so101()
            for name in CABLES:
                yield from real_cable(name)
