"""How an optimiser tries candidates: within a budget, and on the training cases alone."""

from collections.abc import Callable
from pkgutil import resolve_name

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import Round, SearchHistory
from simlab.tuning.problem import Problem


class Search:
    """Keeps the best candidate so far: the fewest failures first, then the least mean cost, then the earliest."""

    def __init__(
        self,
        problem: Problem,
        budget: int,
        on_round: Callable[["Search"], None] | None = None,
        evaluate_training: Callable[[Floats], Evaluation] | None = None,
    ) -> None:
        """`evaluate_training` stands in for the problem's own, for a caller who keeps a record of candidates."""
        if not problem.parameters.layout.size:
            raise BadInput(
                f"there is nothing to tune: {problem.spec.controller!r} has no parameters on {problem.spec.task}"
            )
        self.problem, self._on_round = problem, on_round
        self.parameters, self.budget = problem.parameters, budget
        self.tried = 0
        self.rounds: list[Round] = []
        self.best = self.start = problem.parameters.start
        self._practise = evaluate_training or problem.evaluate_training
        self._best_score = (np.inf, np.inf)

    @property
    def left(self) -> int:
        return self.budget - self.tried

    @property
    def solved(self) -> bool:
        """Whether some candidate has succeeded on every training case."""
        return self._best_score[0] == 0

    def run(self, seed: int) -> SearchHistory:
        """Let the optimiser that suits the problem spend the budget."""
        resolve_name(self.problem.optimiser)(self, np.random.default_rng(seed))
        return SearchHistory(
            optimiser=self.problem.optimiser_name, seed=seed, candidates=self.tried, rounds=self.rounds
        )

    def evaluate(self, candidates: Floats) -> Evaluation:
        if len(candidates) > self.left:
            raise BadInput(f"{len(candidates)} candidates are more than the {self.left} left in the budget")
        evaluation = self._practise(candidates)
        failures, costs = _scores(evaluation)
        leader = ranking(evaluation)[0]
        if (failures[leader], costs[leader]) < self._best_score:
            self.best, self._best_score = candidates[leader].copy(), (failures[leader], costs[leader])
        self.tried += len(candidates)
        self.rounds.append(Round(candidates=self.tried, best_cost=self._best_score[1], median_cost=np.median(costs)))
        if self._on_round:
            self._on_round(self)
        return evaluation


def ranking(evaluation: Evaluation) -> Ints:
    """The candidates, best first."""
    failures, costs = _scores(evaluation)
    return np.lexsort((costs, failures))


def _scores(evaluation: Evaluation) -> tuple[Ints, Floats]:
    return np.count_nonzero(~evaluation.success, axis=1), evaluation.cost.mean(axis=1)
