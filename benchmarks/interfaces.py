"""The same jobs through the command line, Python and MCP, each at one size and at ten times that.

No default was tuned on these configs, and the recordings are synthetic. A command is a new process. Python and the MCP
server have already done the smaller job once, so their imports do not count. Every way writes all of its files.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

import simlab
from benchmarks import synthetic_recordings as servos
from benchmarks.identify import write_panda_log
from benchmarks.measure import Row, command_seconds, seconds
from simlab.recordings.synthetic_cable import cable_mass, cable_recording
from simlab.workflows.sealed.run import STEPS_FOR_A_CANDIDATE

CABLE, CHEETAH = "CableEndReach-v0", "simlab/HalfCheetah-v5"
CONFIG = {"length": 0.43, "points": 17}
SETTINGS = [f"--set={key}={value}" for key, value in CONFIG.items()]

Tool = Callable[..., Any]
folders = (Path(f"out-{number}").absolute() for number in count())


class Job(NamedTuple):
    command: list[object]
    python: Callable[[], object]
    mcp: Callable[[Tool], object] | None = None


def agents_run(task: str, config: dict[str, object], candidates: int | None = None) -> Callable[[Tool], None]:
    def calls(tool: Tool) -> None:
        run = tool("start_run", task=task, config=config)["run"]
        tool("optimize", run=run, candidates=candidates)
        tool("submit", run=run)

    return calls


def a_pack(seeds: int = 10) -> str:
    result = simlab.train(CABLE, budget=32, eval_seeds=range(200, 200 + seeds), output=next(folders), config=CONFIG)
    return result.report()["files"]["skill-pack.zip"]


def tune(candidates: int) -> Job:
    return Job(
        ["train", CABLE, "--budget", candidates, *SETTINGS],
        lambda: simlab.train(CABLE, budget=candidates, output=next(folders), config=CONFIG),
        agents_run(CABLE, CONFIG, candidates),
    )


def learn(steps: int) -> Job:
    return Job(
        ["train", CHEETAH, "--steps", steps, "--set=ctrl_cost_weight=0.05"],
        lambda: simlab.train(CHEETAH, steps=steps, output=next(folders), ctrl_cost_weight=0.05),
        agents_run(CHEETAH, {"ctrl_cost_weight": 0.05}, steps // STEPS_FOR_A_CANDIDATE),
    )


def identify(duration: int) -> Job:
    write_panda_log(log := Path(f"panda-{duration}.csv").absolute(), duration, seed=5)
    return Job(
        ["identify", log, "--model=panda"],
        lambda: simlab.identify(log, "panda", output=next(folders)),
        agents_run("PandaIdentification-v0", {"log": str(log)}),
    )


def calibrate(episodes: int) -> Job:
    log, model = Path(f"servos-{episodes}.csv").absolute(), Path("arm.xml").absolute()
    model.write_text(servos.arm(servos.NOMINAL | {"delay": 0}))
    servos.write_table(log, servos.servo_log(servos.arm(servos.draw_servos(500)), 500, episodes))
    return Job(
        ["calibrate", log, "--model", model],
        lambda: simlab.calibrate(log, model, output=next(folders)),
        agents_run("ServoCalibration-v0", {"recordings": str(log), "model": str(model)}),
    )


def calibrate_cable(clips: int) -> Job:
    file, mass = Path(f"cable-{clips}.npz").absolute(), cable_mass()
    np.savez(file, **cable_recording(0.004, 0.06, 500, clips=clips, links=16))
    return Job(
        ["calibrate-cable", file, f"--set=mass={mass}"],
        lambda: simlab.calibrate_cable(file, mass=mass, output=next(folders)),
        agents_run("CableCalibration-v0", {"recordings": str(file), "mass": mass}),
    )


def verify(seeds: int) -> Job:
    pack = a_pack(seeds)
    return Job(["verify-pack", pack], lambda: simlab.verify_pack(pack), lambda tool: tool("verify_pack", path=pack))


def sweep(points: int) -> Job:
    pack, lengths = a_pack(), np.linspace(0.4, 0.5, points).tolist()
    return Job(
        ["sweep", pack, f"--vary=length={','.join(map(str, lengths))}"],
        lambda: simlab.sweep(pack, {"length": lengths}, output=next(folders)),
        lambda tool: tool("inspect_run", run=pack, vary={"length": lengths}),
    )


def evaluate(seeds: int) -> Job:
    return Job(
        ["run", CABLE, f"--seeds=1-{seeds}", *SETTINGS],
        lambda: simlab.evaluate(task=CABLE, seeds=f"1-{seeds}", output=next(folders), config=CONFIG),
    )


def compare(seeds: int) -> Job:
    packs, fresh = (a_pack(), a_pack(20)), f"1000-{999 + seeds}"
    return Job(["compare", *packs, "--seeds", fresh], lambda: simlab.compare(*packs, seeds=fresh, output=next(folders)))


def export(seeds: int) -> Job:
    pack = a_pack(seeds)
    return Job(["export", pack, "--onnx=skill.onnx"], lambda: simlab.export(pack, onnx=next(folders) / "skill.onnx"))


def pack_a_graph(seeds: int) -> Job:
    simlab.export(a_pack(), onnx=(graph := next(folders) / "skill.onnx"))
    return Job(
        ["pack", graph, CABLE, f"--eval-seeds=1-{seeds}", *SETTINGS],
        lambda: simlab.pack(graph, CABLE, eval_seeds=f"1-{seeds}", output=next(folders), config=CONFIG),
    )


JOBS = {
    "Tune a controller, {} candidates": (tune, 320),
    "Learn a network, {} steps": (learn, 200_000),
    "Identify a Panda, {} s at 1 kHz": (identify, 30),
    "Calibrate servos, {} episodes": (calibrate, 3),
    "Calibrate a cable, {} clips": (calibrate_cable, 3),
    "Verify a pack, {} seeds": (verify, 100),
    "Sweep, {} points": (sweep, 1),
    "Run, {} seeds": (evaluate, 100),
    "Compare two packs, {} seeds": (compare, 100),
    "Export a pack of {} seeds": (export, 10),
    "Pack an ONNX graph, {} seeds": (pack_a_graph, 10),
}


@contextmanager
def agent() -> Iterator[Tool]:
    arguments = ["-m", "simlab", "mcp", "--state", "state"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:

        def tool(name: str, **arguments: object) -> Any:
            reply = portal.call(client.call_tool, name, arguments)
            assert not reply.is_error, reply.content
            return reply.structured_content

        yield tool


def timings(job: Job, tool: Tool) -> list[float]:
    times = [command_seconds(*job.command, repeats=1), seconds(job.python)]
    return [*times, seconds(lambda: job.mcp(tool))] if job.mcp else times


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), agent() as tool:
        for name, (make, size) in JOBS.items():
            timings(smaller := make(size), tool)
            pairs = zip(timings(smaller, tool), timings(make(10 * size), tool), strict=True)
            named = dict(zip(("command", "Python", "MCP"), pairs, strict=False))
            measured = "; ".join(f"{way} {few:.2g} to {many:.2g} s" for way, (few, many) in named.items())
            in_proportion = all(many < 13 * few for few, many in named.values())
            yield Row(name.format(f"{size:,} to {10 * size:,}"), measured, "about 10×", in_proportion)
