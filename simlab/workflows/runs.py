"""Runs a training's trainers, one for each search seed, here or on a cluster, and picks the best result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from simlab.tuning.cluster import OnCluster, spread
from simlab.tuning.evidence import TrainingRun
from simlab.tuning.ppo import Ppo
from simlab.tuning.problem import Problem
from simlab.tuning.search import ranking
from simlab.tuning.trainer import Trained, Trainer, TrainingProgress
from simlab.workflows.checkpoint import Checkpoint

Listener: TypeAlias = Callable[[TrainingProgress], None]


def fit_runs(
    problem: Problem[Any],
    trainers: Sequence[Trainer],
    checkpoint: Checkpoint | None,
    ray: str | None,
    progress: Listener | None,
) -> Trained:
    """A cluster takes a whole run on each CPU, unless there is only one search, whose candidates it shares out."""
    done = {one.seed: found for one in trainers if checkpoint and (found := checkpoint.finished_run(one.seed))}
    left, tell = [trainer for trainer in trainers if trainer.seed not in done], progress or (lambda now: None)

    def tell_of_all_runs(now: TrainingProgress) -> None:
        tell(now._replace(tried=len(done) * now.budget + now.tried, budget=len(trainers) * now.budget))

    with spread(problem, ray) as worker:
        results: Iterator[Trained] = (_fit(problem, worker, one, checkpoint, tell_of_all_runs) for one in left)
        if isinstance(worker, OnCluster) and (len(trainers) > 1 or isinstance(trainers[0], Ppo)):
            results = worker.fit(left, lambda: tell(TrainingProgress(len(done), len(trainers), np.nan, "runs")))
        for result in results:
            assert result.history.seed is not None
            done[result.history.seed] = result
            if checkpoint and len(trainers) > 1:
                checkpoint.finish_run(result)
    return _best(problem, [done[trainer.seed] for trainer in trainers])


def _fit(
    problem: Problem[Any], worker: Problem[Any], trainer: Trainer, checkpoint: Checkpoint | None, progress: Listener
) -> Trained:
    trainer = replace(trainer, progress=progress)
    if isinstance(trainer, Ppo):
        trainer.saved = checkpoint.state(problem, trainer.seed) if checkpoint else None
    else:
        evaluate = worker.evaluate_training
        trainer.evaluate = checkpoint.recording(evaluate, trainer.seed) if checkpoint else evaluate
    return trainer.fit(problem)


def _best(problem: Problem[Any], results: Sequence[Trained]) -> Trained:
    if len(results) == 1:
        return results[0]
    evaluation = problem.evaluate_training(np.array([result.parameters for result in results]))
    runs = [TrainingRun(seed=one.history.seed, summary=evaluation.summary(at)) for at, one in enumerate(results)]
    parameters, history = results[int(ranking(evaluation)[0])]
    return Trained(parameters, history.model_copy(update={"runs": runs}))
