"""The cable in other batches, lengths and engines, measured as in `benchmarks.cable`."""

from collections.abc import Iterator

from benchmarks.cable import TASK, bare_batch, our_batch
from benchmarks.measure import Row, batch_megabytes, in_turns, ratio, seconds, under
from simlab.tuning.catalogue import make_problem
from simlab.tuning.cem import CrossEntropy


def search(engine: str) -> float:
    problem = make_problem(TASK, {"engine": engine}, threads=1)
    return seconds(lambda: CrossEntropy(budget=32).fit(problem))


def run() -> Iterator[Row]:
    yield ratio("7 environments", *in_turns(our_batch(7), bare_batch(7)))
    yield ratio("10,240 environments", *in_turns(our_batch(10_240), bare_batch(10_240), repeats=1))
    for name, config in {"5 points": {"points": 5}, "65 points, 1.5 m": {"points": 65, "length": 1.5}}.items():
        yield ratio(f"256 environments of {name}", *in_turns(our_batch(256, **config), bare_batch(256, **config)))
    reference = in_turns(our_batch(16, engine="mujoco"), bare_batch(16), repeats=1)
    yield ratio("16 environments on our `mujoco` engine, with resets", *reference, 0.7)
    yield ratio(
        "One round of the training search, against our `mujoco` engine", search("warp"), search("mujoco"), 15, "s"
    )
    yield under("Memory for 4,096 environments", batch_megabytes(TASK, 4096), 500, "MB")
