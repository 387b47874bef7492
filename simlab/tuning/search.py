"""How a trainer tries candidates: within a budget, and on the training cases alone."""

from typing import TYPE_CHECKING, Any

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import Round, SearchHistory
from simlab.tuning.trainer import Trained, Trainer, TrainingProgress

if TYPE_CHECKING:
    from simlab.tuning.problem import Problem


class Search:
    """Keeps the best candidate so far: the fewest failures first, then the least mean cost, then the earliest."""

    def __init__(self, problem: "Problem[Any]", trainer: Trainer) -> None:
        if not problem.parameters.layout.size:
            raise BadInput(
                f"there is nothing to tune: {problem.spec.controller!r} has no parameters on {problem.spec.task}"
            )
        self.parameters, self._trainer, self.tried = problem.parameters, trainer, 0
        self.rounds: list[Round] = []
        self.best = self.start = problem.parameters.start if trainer.start is None else trainer.start
        self._evaluate = trainer.evaluate or problem.evaluate_training
        self._best_score = (np.inf, np.inf)

    @property
    def left(self) -> int:
        return self._trainer.budget - self.tried

    @property
    def solved(self) -> bool:
        """Whether some candidate has succeeded on every training case."""
        return self._best_score[0] == 0

    def result(self) -> Trained:
        name, seed = self._trainer.name, self._trainer.seed
        return Trained(self.best, SearchHistory(optimiser=name, seed=seed, candidates=self.tried, rounds=self.rounds))

    def evaluate(self, candidates: Floats) -> Evaluation:
        if len(candidates) > self.left:
            raise BadInput(f"{len(candidates)} candidates are more than the {self.left} left in the budget")
        evaluation = self._evaluate(candidates)
        failures, costs = _scores(evaluation)
        leader = ranking(evaluation)[0]
        if (failures[leader], costs[leader]) < self._best_score:
            self.best, self._best_score = candidates[leader].copy(), (failures[leader], costs[leader])
        self.tried += len(candidates)
        self.rounds.append(Round(candidates=self.tried, best_cost=self._best_score[1], median_cost=np.median(costs)))
        if self._trainer.progress:
            self._trainer.progress(TrainingProgress(self.tried, self._trainer.budget, self._best_score[1]))
        return evaluation


def ranking(evaluation: Evaluation) -> Ints:
    """The candidates, best first."""
    failures, costs = _scores(evaluation)
    return np.lexsort((costs, failures))


def _scores(evaluation: Evaluation) -> tuple[Ints, Floats]:
    return np.count_nonzero(~evaluation.success, axis=1), evaluation.cost.mean(axis=1)
