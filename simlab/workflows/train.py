"""Tune, freeze, then evaluate."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from simlab.arrays import Floats
from simlab.controllers.file import ControllerFile
from simlab.envs.seeds import Seeds, check_seed
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.packs.freeze import freeze
from simlab.packs.manifest import POLICY, REPLAY
from simlab.packs.signing import read_private_key, signed
from simlab.registry import DEFAULT_TASK
from simlab.tuning.catalogue import make_problem
from simlab.tuning.cluster import spread
from simlab.tuning.evidence import SearchHistory
from simlab.tuning.problem import Problem
from simlab.tuning.trainer import TrainingProgress
from simlab.validation import whole_number
from simlab.workflows.checkpoint import Checkpoint
from simlab.workflows.checkpoint.header import Header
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
    output: PathLike | Callable[[], Path] | None = None,
    resume: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    progress: Callable[[TrainingProgress], None] | None = None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Search on `seeds`, freeze the best parameters, and only then try them on `eval_seeds`.

    `budget` counts candidates, and `sign` is a private key's file. Config fields go in `config`, or as keywords.
    The pack and its replay are written to `output` if that is given; otherwise call `save` on the result.
    `output` is a folder, or a function that makes one when the first round ends. Until the files are written it
    holds a checkpoint, from which `resume` goes on. `ray` is the HOST:PORT of a Ray cluster to search on.
    """
    problem = make_problem(task, {**(config or {}), **fields}, controller, seeds, eval_seeds, threads)
    budget = problem.budget if budget is None else whole_number(budget, "budget", MAX_BUDGET)
    seed, key = check_seed(search_seed), None if sign is None else read_private_key(sign)
    if resume and (output is None or callable(output)):
        raise BadInput("--resume needs --output, the folder of the training to go on with")
    checkpoint = None
    if output is not None:
        folder = output if callable(output) else Path(output)
        checkpoint = Checkpoint(folder, FILES, Header.of(problem, budget, seed), resume)

    stopwatch = Stopwatch()
    with checkpoint or nullcontext():
        with stopwatch.timing("search"), spread(problem, ray) as worker:
            evaluate = partial(checkpoint.round, worker.evaluate_training) if checkpoint else worker.evaluate_training
            parameters, history = problem.trainer(budget, seed, evaluate=evaluate, progress=progress).fit(problem)
        result = build_result("train", problem, parameters, history, stopwatch, key)
        if checkpoint:
            result.finish_saving(checkpoint.output)
    return result


def build_result(
    command: str,
    problem: Problem[Any],
    parameters: Floats,
    history: SearchHistory,
    stopwatch: Stopwatch,
    key: Ed25519PrivateKey | None = None,
    extra: Mapping[str, bytes] = {},
) -> Result:
    """Freeze the parameters that a search found, however it was run, into a pack and its files."""
    with stopwatch.timing("freeze"):
        evidence, traces, pack = freeze(problem, parameters, history, extra)
        pack = signed(pack, key) if key else pack
        policy = ControllerFile(task=evidence.task, controller=evidence.controller, parameters=evidence.parameters)
        files = {PACK_FILE: pack.zipped(), POLICY: policy.to_json(), REPLAY: pack.members[REPLAY]}
    facts = {"candidates": history.candidates, "digest": pack.digest, **problem.spec.plain()}
    return Result(command, evidence, traces, files, stopwatch, facts, pack)
