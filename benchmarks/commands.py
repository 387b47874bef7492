"""The commands on the cable, each from the start of its process to the end, with a warm kernel cache."""

import os
import tempfile
from collections.abc import Iterator

import simlab
from benchmarks.measure import Row, command_seconds, in_turns, python, seconds, under
from simlab.packs.freeze import freeze
from simlab.tuning.catalogue import make_problem
from simlab.tuning.evidence import SearchHistory

HARD = "CableEndReachHard-v0"


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        pack = simlab.train(output=folder).folder / "skill-pack.zip"
        yield under("`simlab --help`", command_seconds("--help"), 0.5)
        yield under("`simlab train`", command_seconds("train"), 5)
        cold = os.environ | {"WARP_CACHE_PATH": folder}
        yield under("`simlab train`, cold kernel cache", seconds(lambda: python("-m", "simlab", "train", env=cold)))
        yield under("`simlab train`, 1,000 held-out seeds", command_seconds("train", "--eval-seeds", "1000-1999"))
        yield under("`simlab train CableEndReachHard-v0`", command_seconds("train", HARD, repeats=1), 30)
        yield under("`simlab run`, 1,000 seeds", command_seconds("run", "--seeds", "1000-1999"))
        yield under("`simlab verify-pack`", command_seconds("verify-pack", pack), 2)
        yield under("`simlab verify-pack --no-rerun`", command_seconds("verify-pack", pack, "--no-rerun"), 0.5)
        yield under("`simlab qualify`", command_seconds("qualify"), 10)

    problem, record = make_problem("CableEndReach-v0"), SearchHistory(optimiser="none", seed=0, candidates=0, rounds=[])
    [writing] = in_turns(lambda: seconds(lambda: freeze(problem, problem.parameters.start, record).pack.zipped()))
    yield under("Making a pack: its evaluation, replay and zip", writing, 0.5)
