"""Run a policy, whatever form it comes in."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.envs.assets import Assets
from simlab.envs.seeds import Seeds, format_seeds, parse_seeds
from simlab.errors import BadInput
from simlab.files import Output, PathLike, check_writable, folder_of, paths_in, write_new
from simlab.hashing import sha256
from simlab.npz import write_npz
from simlab.packs.manifest import REPLAY
from simlab.packs.skill import Skill
from simlab.registry import DEFAULT_TASK
from simlab.replay import Scenery, render_replay, replay_data
from simlab.tuning.assessment import assess, evidence_of, traces_of, worth_showing
from simlab.tuning.catalogue import make_problem
from simlab.tuning.cluster import spread
from simlab.tuning.control import ControlProblem
from simlab.tuning.evidence import UNKNOWN_TRAINING
from simlab.tuning.problem import Baseline, Problem
from simlab.tuning.traces import flatten
from simlab.workflows.result import RUN_FILE, Result, Stopwatch
from simlab.workflows.stored_policy import StoredPolicy

Policy: TypeAlias = Callable[[Floats], ArrayLike] | Skill | PathLike


class Setup(NamedTuple):
    problem: Problem[Any]
    candidate: Floats
    skill: Skill | None = None


def evaluate(
    policy: Policy | None = None,
    task: str | None = None,
    *,
    seeds: Seeds = "200-209",
    controller: str | None = None,
    batched: bool = False,
    traces: PathLike | None = None,
    output: Output | None = None,
    threads: int | None = None,
    ray: str | None = None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Run one episode for each seed, under a policy, a registered controller, or else the task's baseline.

    Args:
        policy: A skill, the path of a pack or a controller file, or any callable from an observation to an action.
            A callable drives one episode at a time, after a call to its `reset` if it has one. For Stable-Baselines3,
            give `lambda observation: model.predict(observation, deterministic=True)[0]`.
        task: One of simlab's, or any registered Gymnasium ID. By default the `policy`'s, or CableEndReach-v0.
        seeds: Up to 10,000, as numbers or as text such as "0-3,7".
        controller: A registered controller's name, in place of a `policy`. It runs with its start parameters.
        batched: Whether the callable takes all episodes' observations at once, (episodes, size).
        traces: An NPZ file to write every frame of every episode to.
        output: A folder for replay.html and run.json, or a function that makes one when the episodes are over.
            Otherwise, call `save` on the result.
        threads: How many to use; by default all cores. No result depends on it.
        ray: The HOST:PORT of a Ray cluster to run the episodes on, for any policy but a callable.
        config: Config fields. They change those that a pack brings.
        **fields: More config fields, over those in `config`.

    Returns:
        A result with `passed` and `episodes`. Its `report()` is what `simlab run --json` prints.
    """
    if policy is not None and controller is not None:
        raise BadInput("give a policy or a controller, not both")
    given = parse_seeds(seeds)
    problem, candidate, skill = _set_up(policy, task, controller, {**(config or {}), **fields}, threads)
    problem.check_rules()
    cases = problem.cases(given)
    own_callable = policy if callable(policy) and skill is None else None
    if own_callable is not None and ray is not None:
        raise BadInput("a callable runs only in this process; leave out `ray`, or register it as a controller")
    outputs = paths_in(output, [REPLAY, RUN_FILE])
    traces_file = None if traces is None else Path(traces)
    check_writable([*outputs, traces_file] if traces_file else outputs)

    stopwatch, arrays = Stopwatch(), {}
    with stopwatch.timing("episodes"), spread(problem, ray) as worker:
        if own_callable is None and traces is None:
            evidence, kept = assess({"result": Baseline(worker, candidate)}, cases)
        else:
            if own_callable is None:
                evaluation = worker.evaluate(candidate[None], cases, traced=True)
            else:
                evaluation = cast(ControlProblem, problem).evaluate_callable(own_callable, cases, batched)
            evidence = evidence_of(problem, problem.parameters.values(candidate), {"result": evaluation})
            kept = {"result": traces_of(evaluation, worth_showing(evidence))}
            if traces_file:
                everything = {"result": dict(zip(cases, evaluation.traces, strict=False))}
                arrays[traces_file] = write_npz(flatten(everything))

    if own_callable is not None:
        evidence = evidence.model_copy(update={"controller": getattr(policy, "__name__", type(policy).__name__)})
    facts: dict[str, object] = {"config": problem.spec.config}
    if skill is not None:
        cautions, seen = skill.cautions(problem), sorted(set(given) & set(skill.spec.training_seeds))
        facts["within_tested_limits"] = not cautions
        cautions += [f"Not held out: the skill was trained on seeds {format_seeds(seen)}"] * bool(seen)
        cautions += [UNKNOWN_TRAINING] * skill.history.has_unknown_seeds
        evidence = evidence.model_copy(update={"labels": evidence.labels + cautions})
    facts["evidence_sha256"] = digest = sha256(evidence.to_json())
    page = render_replay(replay_data(evidence, kept, None, digest, Scenery.of(problem, kept)))
    result = Result("run", evidence, kept, {REPLAY: page.encode()}, stopwatch, facts, traces_file=traces_file)
    if output is None:
        write_new(arrays)
    else:
        result.save(folder_of(output), along_with=arrays)
    return result


def _set_up(
    policy: Policy | None, task: str | None, controller: str | None, config: dict[str, object], threads: int | None
) -> Setup:
    assets = cast(Assets, config.pop("assets", {}))  # as in a skill's `config`
    options: dict[str, Any] = {"threads": threads, "as_configured": True}
    if policy is None or (callable(policy) and not isinstance(policy, Skill)):
        stand_in = controller or "baseline" if policy is None else "zero"  # which has no parameters
        problem = make_problem(task or DEFAULT_TASK, config, stand_in, assets=assets, **options)
        return Setup(problem, problem.parameters.start)

    stored = StoredPolicy.read(policy)
    task = task or stored.task or DEFAULT_TASK
    seen = stored.skill.spec.training_seeds if stored.skill and task == stored.task else None
    problem = stored.problem(task, stored.config_for(task, config), assets, training_seeds=seen or None, **options)
    return Setup(problem, stored.candidate_in(problem), stored.skill)
