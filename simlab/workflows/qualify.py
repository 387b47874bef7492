"""The whole qualification of a task: training, its baselines, the numerics, and what each took."""

from collections.abc import Callable, Mapping

from simlab.envs.gym_task import GymTask
from simlab.envs.parts import TrainingDefaults, part
from simlab.envs.seeds import Seeds
from simlab.envs.task import Gate
from simlab.errors import BadInput
from simlab.files import PathLike, check_writable, paths_in
from simlab.packs.manifest import REPLAY
from simlab.registry import DEFAULT_TASK, task_class
from simlab.replay import embedded_data, render_replay
from simlab.tuning.evaluation import verdict
from simlab.tuning.trainer import TrainingProgress
from simlab.workflows.numerics import check_engines, check_time_step, on_each_engine
from simlab.workflows.result import Result
from simlab.workflows.train import FILES, train

EPISODES = "the frozen controller on the held-out seeds, with settling and traces"
SCOPES = {
    "search": "loading the engine, then the whole training, with settling",
    "freeze": "the result, the baseline and the controls on the held-out seeds, then the replay and the pack",
    "numerics": "every run that the checks compare, with loading the other engines",
}


def qualify(
    task: str = DEFAULT_TASK,
    *,
    seeds: Seeds | None = None,
    eval_seeds: Seeds | None = None,
    controller: str | None = None,
    output: PathLike | None = None,
    threads: int | None = None,
    progress: Callable[[TrainingProgress], None] | None = None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Train as `simlab.train` does, then check the negative controls, the time step and the engines.

    Args:
        task: A registered task or problem. A plain Gymnasium environment is refused, as are the four benchmarks.
        seeds: The training seeds, as numbers or as text such as "0-7". By default, the task's number of them from 0.
        eval_seeds: The held-out seeds. By default, the task's number of them from 200.
        controller: A registered controller's name. By default, the task's.
        output: A folder for the pack, its replay and run.json. Otherwise, call `save` on the result.
        threads: How many to use; by default all cores.
        progress: Is called as the training goes on.
        config: Config fields.
        **fields: More config fields, over those in `config`.

    Returns:
        A result whose `facts` hold the `checks`, `engines` and `timings`. `simlab qualify --help` gives the limits.
    """
    if task_class(task) is GymTask:
        raise BadInput(
            f"qualify changes the engine and the time step, and the Gymnasium environment {task} has a config field "
            "for neither; use train"
        )
    check_writable(paths_in(output, FILES))
    result = train(
        task,
        seeds=seeds,
        eval_seeds=eval_seeds,
        controller=controller,
        threads=threads,
        progress=progress,
        config={**(config or {}), **fields},
    )
    skill, evidence = result.skill, result.evidence
    tolerance = part(TrainingDefaults, task_class(task)).engine_tolerance
    successes = {name: evidence.summary[name].successes for name in evidence.controls}
    checks = [verdict(Gate(f"successes of {name}", 0), count) for name, count in successes.items() if count is not None]
    with result.stopwatch.timing("numerics"):
        runs = on_each_engine(skill, threads)
        checks += check_time_step(skill, threads) + check_engines(runs, tolerance)

    timings = [(stage, result.stopwatch.seconds[stage], scope) for stage, scope in SCOPES.items()]
    timings += [(f"episodes on {name}", run.seconds, EPISODES) for name, run in runs.items()]
    result.command = "qualify"
    result.facts |= {
        "passed": evidence.passed and all(check.passed for check in checks),
        "checks": [check.plain() for check in checks],
        "engines": {name: run.evidence.summary["result"].plain() for name, run in runs.items()},
        "timings": [dict(zip(("stage", "seconds", "scope"), timing, strict=True)) for timing in timings],
    }
    page = embedded_data(result.files[REPLAY].decode()) | {"checks": result.facts["checks"]}
    result.files[REPLAY] = render_replay(page).encode()  # the pack's own page knows nothing of the checks
    if output is not None:
        result.save(output)
    return result
