import tracemalloc
from functools import partial

import numpy as np
import pytest

import simlab
from simlab.tuning.catalogue import make_problem
from simlab.tuning.cem import CrossEntropy
from simlab.tuning.control import ControlProblem
from simlab.tuning.search import Search
from simlab.tuning.stretches import StretchRecorder

TASK = "CableEndReach-v0"
briefly = partial(simlab.train, horizon=0.6, threads=1)


def test_the_trained_controller_always_succeeds_and_saves_a_fifth_of_the_time():
    problem, unseen = make_problem(TASK, threads=1), range(50_000, 50_500)
    trained = [simlab.train(seeds=seeds, threads=1).parameters for seeds in (None, "0,1,2")]
    candidates = np.array([problem.parameters.start, *map(problem.parameters.vector, trained)])
    found = problem.evaluate(candidates, unseen)
    assert found.success[1:].all()
    times = found.time.reshape(3, -1, 100).sum(axis=2)
    assert np.all(times[1:] < 0.8 * times[0])
    assert np.all((problem.parameters.low < candidates[1:]) & (candidates[1:] < problem.parameters.high))


def test_no_held_out_seed_is_touched_until_the_search_is_over(monkeypatch):
    events, run = [], ControlProblem._run

    def spy(self, candidates, gains, owners, seeds, traced):
        events.append(set(seeds))
        return run(self, candidates, gains, owners, seeds, traced)

    monkeypatch.setattr(ControlProblem, "_run", spy)
    briefly(seeds="0-2", eval_seeds="7,8", budget=64, progress=lambda now: events.append(now.budget - now.tried))
    assert events[: events.index(0)] == [{0, 1, 2}, 32, {0, 1, 2}]
    assert {7, 8} in events


def test_the_search_depends_on_its_own_seed_and_not_on_the_held_out_ones():
    first, other_test, other_search = (
        briefly(seeds="0-1", budget=40, **more).parameters for more in ({}, {"eval_seeds": "9"}, {"search_seed": 1})
    )
    assert first == other_test != other_search


def test_overlapping_seeds_are_refused_and_defaults_avoid_them():
    with pytest.raises(ValueError, match="seeds 3-4 are both"):
        simlab.train(seeds="0-4", eval_seeds="3-9")
    assert make_problem(TASK, held_out_seeds="0-2").spec.training_seeds == list(range(3, 11))
    assert make_problem(TASK, training_seeds="0-204").spec.held_out_seeds == list(range(205, 215))


def test_a_candidates_result_does_not_depend_on_its_population():
    problem, candidates = make_problem(TASK), np.array([[10, 0.25, 0.1], [22, 0.2, 0.4], [0, 0, 0]])
    together, alone = problem.evaluate(candidates, [0, 1, 2]), problem.evaluate(candidates[1:2], [2])
    assert together.episodes(1)[2:] == alone.episodes()


def test_a_network_is_not_copied_for_each_world_and_acts_as_it_does_alone():
    problem = make_problem(TASK, {"horizon": 0.04, "dwell": 0.02, "settle": 0.0}, "mlp:256,256")
    candidates = problem.parameters.start * [[1], [0.9]]
    alone = problem.evaluate(candidates[1:], [99])
    tracemalloc.start()
    together = problem.evaluate(candidates, range(100))
    problem.guided(StretchRecorder(range(100), lambda _: True)).evaluate(candidates[:1], range(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 * candidates[0].nbytes
    assert together.episodes(1)[99:] == alone.episodes() != together.episodes(0)[99:]


def test_training_passes_over_a_quicker_candidate_that_has_no_margin():
    edge, safe = [26.5, 0.25, 0.47], [18, 0.2, 0.3]
    chosen = {}
    for margin in (1, 1.3):
        search = Search(make_problem(TASK, {"gain_margin": margin}), CrossEntropy(budget=2))
        search.evaluate(np.array([edge, safe]))
        chosen[margin] = search.best.tolist()
        with pytest.raises(ValueError, match="budget"):
            search.evaluate(np.array([safe]))
    assert chosen == {1: edge, 1.3: safe}


def test_a_controller_with_no_parameters_cannot_be_trained():
    with pytest.raises(ValueError, match="nothing to tune"):
        simlab.train(controller="zero")
