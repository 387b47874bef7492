"""Run a policy, whatever form it comes in."""

import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.controllers.file import read_controller_file
from simlab.envs.seeds import Seeds, format_seeds, parse_seeds
from simlab.errors import BadInput
from simlab.files import PathLike, check_writable, write_new
from simlab.packs.manifest import REPLAY, sha256
from simlab.packs.npz import flatten, write_npz
from simlab.packs.skill import Skill, load_skill
from simlab.registry import DEFAULT_TASK
from simlab.replay import render_replay, replay_data
from simlab.tuning.assessment import assess, evidence_of, traces_of, worth_showing
from simlab.tuning.catalogue import make_problem
from simlab.tuning.control import ControlProblem
from simlab.tuning.evidence import Values
from simlab.workflows.result import RUN_FILE, Result, Stopwatch

Policy: TypeAlias = Callable[[Floats], ArrayLike] | Skill | PathLike


class Setup(NamedTuple):
    problem: ControlProblem
    values: Values
    skill: Skill | None = None


def evaluate(
    policy: Policy | None = None,
    task: str | None = None,
    *,
    seeds: Seeds = "200-209",
    controller: str | None = None,
    batched: bool = False,
    traces: PathLike | None = None,
    output: PathLike | None = None,
    threads: int | None = None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Run one episode for each seed, under a `policy`, a registered `controller`, or else the task's baseline.

    A policy is a skill, the path of a pack or controller file, or any callable from an observation to an action.
    A callable drives one episode at a time, after a call to its `reset` if it has one. If it is `batched`, it
    gets all episodes' observations at once. `traces` names an NPZ file for every frame of every episode.
    """
    if policy is not None and controller is not None:
        raise BadInput("give a policy or a controller, not both")
    cases = parse_seeds(seeds)
    problem, values, skill = _set_up(policy, task, controller, {**(config or {}), **fields}, threads)
    candidate = problem.parameters.vector(values)
    own_callable = policy if callable(policy) and skill is None else None
    check_writable([] if output is None else [Path(output, REPLAY), Path(output, RUN_FILE)])
    check_writable([] if traces is None else [Path(traces)])

    stopwatch = Stopwatch()
    with stopwatch.timing("episodes"):
        if own_callable is None and traces is None:
            evidence, kept = assess(problem, candidate, cases, rivals={})
        else:
            if own_callable is None:
                evaluation = problem.evaluate(candidate[None], cases, traced=True)
            else:
                evaluation = problem.evaluate_callable(own_callable, cases, batched)
            evidence = evidence_of(problem, problem.parameters.values(candidate), {"result": evaluation})
            kept = traces_of({"result": evaluation}, worth_showing(evaluation))
            if traces is not None:
                everything = {"result": dict(zip(cases, evaluation.traces, strict=True))}
                write_new({Path(traces): write_npz(flatten(everything))})

    if own_callable is not None:
        evidence = evidence.model_copy(update={"controller": getattr(policy, "__name__", type(policy).__name__)})
    facts: dict[str, object] = {"config": problem.spec.config}
    if skill is not None:
        cautions, seen = skill.cautions(problem), sorted(set(cases) & set(skill.spec.training_seeds))
        facts["within_tested_limits"] = not cautions
        cautions += [f"Not held out: the skill was trained on seeds {format_seeds(seen)}"] * bool(seen)
        evidence = evidence.model_copy(update={"labels": evidence.labels + cautions})
    facts["evidence_sha256"] = digest = sha256(evidence.to_json())
    page = render_replay(replay_data(evidence, kept, None, digest))
    result = Result("run", evidence, kept, {REPLAY: page.encode()}, stopwatch, facts)
    if output is not None:
        result.save(output)
    return result


def _set_up(
    policy: Policy | None, task: str | None, controller: str | None, config: dict[str, object], threads: int | None
) -> Setup:
    if not (policy is None or callable(policy)):
        path = Path(policy)
        if path.suffix.lower() == ".zip" or path.is_dir() or zipfile.is_zipfile(path):
            policy = load_skill(path)
        else:
            file = read_controller_file(path)
            problem = make_problem(task or file.task or DEFAULT_TASK, config, file.controller, threads=threads)
            return Setup(problem, file.parameters or problem.parameters.values(problem.parameters.start))
    if isinstance(policy, Skill):
        spec = policy.spec
        config = {**spec.config, **config} if task in (None, spec.task) else config
        return Setup(
            make_problem(task or spec.task, config, spec.controller, threads=threads), policy.parameters, policy
        )
    problem = make_problem(task or DEFAULT_TASK, config, controller if policy is None else "zero", threads=threads)
    return Setup(problem, problem.parameters.values(problem.parameters.start))
