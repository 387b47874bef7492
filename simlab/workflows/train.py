"""Tune, freeze, then evaluate."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from simlab.arrays import Floats
from simlab.controllers.file import ControllerFile
from simlab.envs.seeds import Seeds, check_seed, parse_seeds
from simlab.errors import BadInput
from simlab.files import Output, PathLike
from simlab.hashing import sha256
from simlab.packs.freeze import freeze
from simlab.packs.manifest import EVIDENCE, PACK_FILE, POLICY, REPLAY
from simlab.packs.signing import read_private_key, signed
from simlab.packs.skill import Skill
from simlab.registry import DEFAULT_TASK
from simlab.tuning.catalogue import make_problem
from simlab.tuning.evidence import SearchHistory
from simlab.tuning.ppo import Ppo, learns, settings_for
from simlab.tuning.problem import Problem
from simlab.tuning.trainer import Trainer, TrainingProgress
from simlab.validation import whole_number
from simlab.workflows.checkpoint import Checkpoint
from simlab.workflows.checkpoint.header import Header
from simlab.workflows.result import RUN_FILE, Result, Stopwatch
from simlab.workflows.runs import fit_runs
from simlab.workflows.stored_policy import StoredPolicy

MAX_BUDGET, MAX_RUNS = 1_000_000, 1000
FILES = (PACK_FILE, POLICY, REPLAY, RUN_FILE)


def train(
    task: str | None = None,
    *,
    seeds: Seeds | None = None,
    eval_seeds: Seeds | None = None,
    controller: str | None = None,
    budget: int | None = None,
    steps: int | None = None,
    ppo: Mapping[str, object] | None = None,
    policy: Skill | PathLike | None = None,
    runs: int = 1,
    search_seed: int = 0,
    sign: PathLike | None = None,
    output: Output | None = None,
    resume: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    progress: Callable[[TrainingProgress], None] | None = None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Train on `seeds`, freeze the best parameters, and only then try them on `eval_seeds`.

    Args:
        task: One of simlab's, or any registered Gymnasium ID. By default the `policy`'s, or CableEndReach-v0.
        seeds: The training seeds, as numbers or as text such as "0-7". By default, the task's number of them from 0.
        eval_seeds: The held-out seeds. By default, the task's number of them from 200. An overlap is refused.
        controller: By default the `policy`'s, or the task's. An "mlp" learns with PPO, unless it is given a `budget`.
        budget: How many candidates a search tries.
        steps: How many actions PPO learns from.
        ppo: Other settings of PPO, such as {"learning_rate": 3e-4}.
        policy: A skill, a pack or a controller file to start from.
        runs: How many search seeds to train with, from `search_seed` on. The best on the training seeds is frozen.
        search_seed: The optimiser's seed.
        sign: A private key's file.
        output: A folder for the pack and its replay, or a function that makes one when the first round ends.
            Until the files are written it holds a checkpoint. With none, call `save` on the result.
        resume: Whether to go on from the checkpoint in `output`.
        threads: How many to use; by default all cores. No result depends on it.
        ray: The HOST:PORT of a Ray cluster to train on.
        progress: Is called after each round, with how many of the budget are `tried` and the `best_cost` so far.
        config: Config fields.
        **fields: More config fields, over those in `config`.

    Returns:
        A result with `passed`, `parameters`, the held-out `episodes` and the frozen `skill`. Its `report()` is what
        `simlab train --json` prints.
    """
    earlier = None if policy is None else StoredPolicy.read(policy)
    problem = _set_up(task, {**(config or {}), **fields}, controller, seeds, eval_seeds, threads, earlier)
    problem.check_rules()
    trainer = _choose_trainer(problem, budget, {**(ppo or {}), **({} if steps is None else {"steps": steps})})
    start = earlier.candidate_in(problem) if earlier else None
    seed, runs = check_seed(search_seed), whole_number(runs, "runs", MAX_RUNS)
    trainers = [replace(trainer, seed=seed + run, start=start) for run in range(runs)]
    key = None if sign is None else read_private_key(sign)
    if resume and (output is None or callable(output)):
        raise BadInput("--resume needs --output, the folder of the training to go on with")
    checkpoint = None
    if output is not None:
        checkpoint = Checkpoint(output, FILES, Header.of(problem, trainers, earlier and earlier.digest), resume)

    stopwatch = Stopwatch()
    with checkpoint or nullcontext():
        with stopwatch.timing("search"):
            parameters, history = fit_runs(problem, trainers, checkpoint, ray, progress)
        if earlier:
            history = history.model_copy(update={"started_from": earlier.digest, "origin": earlier.origin})
        result = build_result("train", problem, parameters, history, stopwatch, key)
        if checkpoint:
            result.finish_saving(checkpoint.output)
    return result


def _set_up(
    task: str | None,
    config: Mapping[str, object],
    controller: str | None,
    seeds: Seeds | None,
    eval_seeds: Seeds | None,
    threads: int | None,
    earlier: StoredPolicy | None,
) -> Problem[Any]:
    """The seeds that an earlier pack was trained on are training seeds of this one too."""
    if earlier is None:
        return make_problem(task or DEFAULT_TASK, config, controller, seeds, eval_seeds, threads)
    if controller not in (None, earlier.controller, str(earlier.controller).partition(":")[0]):
        raise BadInput(f"{earlier.what} is a {earlier.controller}, so a {controller} cannot start from it")
    task = task or earlier.task or DEFAULT_TASK
    if earlier.skill:
        more = [] if seeds is None else parse_seeds(seeds, "training seeds")
        seeds = list(dict.fromkeys([*more, *earlier.skill.spec.training_seeds])) or None
    config = earlier.config_for(task, config)
    return make_problem(task, config, earlier.controller, seeds, eval_seeds, threads, earlier.assets)


def _choose_trainer(problem: Problem[Any], budget: int | None, ppo: Mapping[str, object]) -> Trainer:
    if budget is None and learns(problem):
        return Ppo(settings=settings_for(problem, ppo))
    if ppo:
        raise BadInput(f"{', '.join(ppo)}: that is for PPO, which trains --controller mlp and takes no --budget")
    return problem.trainer(problem.budget if budget is None else whole_number(budget, "budget", MAX_BUDGET))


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
    facts["evidence_sha256"] = sha256(pack.members[EVIDENCE])
    facts |= history.model_dump(mode="json", include={"steps", "curve", "runs", "started_from"})
    return Result(command, evidence, traces, files, stopwatch, facts, pack)
