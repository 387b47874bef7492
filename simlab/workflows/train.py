"""Tune, freeze, then evaluate."""

from collections.abc import Callable, Mapping
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from simlab.arrays import Floats
from simlab.envs.seeds import Seeds, check_seed
from simlab.files import PathLike, check_writable
from simlab.packs.freeze import freeze
from simlab.packs.manifest import POLICY, REPLAY
from simlab.packs.signing import read_private_key, signed
from simlab.registry import DEFAULT_TASK
from simlab.tuning.catalogue import make_problem
from simlab.tuning.evidence import Record
from simlab.tuning.problem import Problem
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
    seed, key = check_seed(search_seed), None if sign is None else read_private_key(sign)
    if output is not None:
        check_writable(Path(output, name) for name in FILES)

    stopwatch = Stopwatch()
    with stopwatch.timing("search"):
        record = search.run(seed)
    result = conclude("train", problem, search.best, record, stopwatch, key)
    if output is not None:
        result.save(output)
    return result


def conclude(
    command: str,
    problem: Problem,
    parameters: Floats,
    record: Record,
    stopwatch: Stopwatch,
    key: Ed25519PrivateKey | None = None,
    extra: Mapping[str, bytes] | None = None,
) -> Result:
    """Freeze the parameters that a search found, however it was run, into a pack and its files."""
    with stopwatch.timing("freeze"):
        findings, pack = freeze(problem, parameters, record, extra)
        pack = signed(pack, key) if key else pack
        files = {PACK_FILE: pack.zipped(), POLICY: pack.members[POLICY], REPLAY: pack.members[REPLAY]}
    facts = {"candidates": record.candidates, "digest": pack.digest, **problem.spec.plain()}
    return Result(command, findings.evidence, findings.traces, files, stopwatch, facts, pack)
