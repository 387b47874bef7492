"""Tune, freeze, then evaluate."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from simlab.envs.seeds import Seeds, check_seed
from simlab.files import PathLike, check_writable
from simlab.packs.freeze import freeze
from simlab.packs.manifest import POLICY, REPLAY
from simlab.packs.signing import read_private_key, signed
from simlab.registry import DEFAULT_TASK
from simlab.tuning.catalogue import make_problem
from simlab.tuning.cem import cross_entropy
from simlab.tuning.evidence import Record
from simlab.tuning.search import Search
from simlab.validation import whole_number
from simlab.workflows.result import PACK_FILE, RUN_FILE, Result, Stopwatch

MAX_BUDGET = 1_000_000
FILES = (PACK_FILE, POLICY, REPLAY, RUN_FILE)


def train(
    task: str = DEFAULT_TASK,
    *,
    seeds: Seeds | None = None,
    eval_seeds: Seeds | None = None,
    controller: str | None = None,
    budget: int | None = None,
    search_seed: int = 0,
    sign: PathLike | None = None,
    output: PathLike | None = None,
    threads: int | None = None,
    progress: Callable[[Search], None] | None = None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Search on `seeds`, freeze the best parameters, and only then try them on `eval_seeds`.

    `budget` counts candidates, and `sign` is a private key's file. Config fields go in `config`, or as keywords.
    The pack and its replay are written to `output` if that is given; otherwise call `save` on the result.
    """
    problem = make_problem(task, {**(config or {}), **fields}, controller, seeds, eval_seeds, threads)
    search = Search(problem, problem.budget if budget is None else whole_number(budget, "budget", MAX_BUDGET), progress)
    rng, key = np.random.default_rng(check_seed(search_seed)), None if sign is None else read_private_key(sign)
    if output is not None:
        check_writable(Path(output, name) for name in FILES)

    stopwatch = Stopwatch()
    with stopwatch.timing("search"):
        cross_entropy(search, rng)
    with stopwatch.timing("freeze"):
        record = Record(optimiser="cross-entropy", seed=search_seed, candidates=search.tried, rounds=search.rounds)
        findings, pack = freeze(problem, search.best, record)
        zipped = (signed(pack, key) if key else pack).zipped()

    files = {PACK_FILE: zipped, POLICY: pack.members[POLICY], REPLAY: pack.members[REPLAY]}
    facts = {"candidates": search.tried, "digest": pack.digest, **problem.spec.plain()}
    result = Result("train", findings.evidence, findings.traces, files, stopwatch, facts, pack)
    if output is not None:
        result.save(output)
    return result
