"""Spreads a problem's evaluations over a Ray cluster, which schedules the pieces and repeats any that it loses."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.interruption import check_cancelled
from simlab.tuning.cluster.connection import connected
from simlab.tuning.evaluation import Evaluation, join
from simlab.tuning.problem import Problem
from simlab.tuning.trainer import Trained, Trainer

RETRIES = 8
POLL_SECONDS = 0.2


@contextmanager
def spread(problem: Problem[Any], address: str | None) -> Iterator[Problem[Any]]:
    """What to evaluate with: a stand-in on the cluster at `address`, or with none, the problem itself."""
    if address is None:
        yield problem
    else:
        with connected(address):
            yield cast(Problem[Any], OnCluster(problem))


class OnCluster:
    """Stands in for a problem, and cuts each evaluation into a piece for each CPU. No result depends on the cuts."""

    def __init__(self, problem: Problem[Any]) -> None:
        import ray

        from simlab.tuning.cluster.worker import ClusterJob, work

        self._local, job = problem, ClusterJob.of(problem)
        _check_nodes(job.installation)
        self._job, self._work = ray.put(job), ray.remote(num_cpus=1, max_retries=RETRIES)(work)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._local, name)

    def evaluate(self, candidates: Floats, cases: Sequence[int], *, traced: bool = False) -> Evaluation:
        if len(candidates) == 1:
            return join(self._run([(candidates, cases[cut]) for cut in _cuts(len(cases))], traced), axis=1)
        return join(self._run([(candidates[cut], cases) for cut in _cuts(len(candidates))], traced), axis=0)

    def evaluate_training(self, candidates: Floats, *, traced: bool = False) -> Evaluation:
        return join(self._run([(candidates[cut], None) for cut in _cuts(len(candidates))], traced), axis=0)

    def fit(self, trainers: Sequence[Trainer], waiting: Callable[[], None]) -> Iterator[Trained]:
        """Each trainer's result, as it comes. `waiting` is called before each wait."""
        import ray

        from simlab.tuning.cluster.worker import fit

        remote = ray.remote(num_cpus=1, max_retries=RETRIES)(fit)
        left = [remote.remote([self._job], trainer) for trainer in trainers]
        while left:
            check_cancelled()
            waiting()
            ready, left = ray.wait(left, timeout=POLL_SECONDS)
            yield from _results(ready)

    def _run(self, pieces: Sequence[tuple[Floats, Sequence[int] | None]], traced: bool) -> list[Evaluation]:
        return _results([self._work.remote([self._job], candidates, cases, traced) for candidates, cases in pieces])


def _working_nodes() -> list[dict[str, Any]]:
    import ray

    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]  # type: ignore[no-untyped-call]
    if not nodes:
        raise BadInput("no node of the Ray cluster has a CPU to work with; add one with `ray start --address`")
    return nodes


def _cuts(count: int) -> list[slice]:
    size = math.ceil(count / sum(int(node["Resources"]["CPU"]) for node in _working_nodes()))
    return [slice(first, first + size) for first in range(0, count, size)]


def _check_nodes(ours: dict[str, str]) -> None:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    from simlab.tuning.cluster.worker import check_installation

    def describe() -> dict[str, str]:  # nested, so that Ray sends its code, and it runs whatever is installed
        try:
            from simlab.installation import fingerprint

            return fingerprint()
        except ImportError as error:
            return {"simlab version": f"missing or another ({error})"}

    nodes, ask = _working_nodes(), ray.remote(num_cpus=0, max_retries=RETRIES)(describe)
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
    answers = _results([ask.options(scheduling_strategy=place).remote() for place in places])
    for node, theirs in zip(nodes, answers, strict=True):
        check_installation(node["NodeManagerAddress"], theirs, ours)


def _results(references: list[Any]) -> list[Any]:
    import ray
    from ray.exceptions import GetTimeoutError, RayError, RayTaskError

    while True:
        check_cancelled()
        try:
            return ray.get(references, timeout=POLL_SECONDS)
        except GetTimeoutError:
            continue
        except RayTaskError as error:
            if isinstance(error.cause, BadInput | OSError):
                raise error.cause from None
            raise
        except RayError as error:
            raise ConnectionError(f"the Ray cluster could not finish the work: {error}") from None
