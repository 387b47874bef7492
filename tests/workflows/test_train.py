import functools
import json
from pathlib import Path

import pytest

import simlab

train = functools.partial(simlab.train, budget=8, seeds="0-1", eval_seeds="200-201", horizon=0.6)


@pytest.fixture(scope="module")
def trained():
    return train()


def test_the_report_shows_the_baseline_on_the_held_out_seeds(trained):
    report, baseline = trained.report(), simlab.evaluate(seeds="200-201", horizon=0.6).report()
    assert (report["candidates"], report["passed"], report["baseline"]) == (8, True, baseline["episodes"])


def test_the_held_out_seeds_have_no_say_in_the_parameters(trained):
    assert train(eval_seeds="900-902").parameters == trained.parameters


def test_the_search_follows_its_seed():
    assert train(budget=32, search_seed=1).parameters != train(budget=32, search_seed=2).parameters


def test_the_saved_controller_file_repeats_the_evidence(trained):
    folder = trained.save("out")
    assert simlab.evaluate(folder / "policy.json", seeds="200-201", horizon=0.6).episodes == trained.episodes
    assert (
        json.loads((folder / "run.json").read_text())["digest"]
        == simlab.load_skill(folder / "skill-pack.zip").pack.digest
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"output": "taken"}, "policy.json already exists"),
        ({"sign": "absent"}, "cannot read absent"),
        ({"eval_seeds": "1-3"}, "seeds 1 are both training and held-out"),
        ({"budget": 0}, "budget must be a whole number"),
        ({"controller": "zero"}, "nothing to tune"),
    ],
)
def test_bad_input_is_refused_before_the_search(arguments, cause):
    Path("taken").mkdir()
    Path("taken/policy.json").write_text("mine")
    rounds = []
    with pytest.raises(simlab.BadInput, match=cause):
        train(progress=rounds.append, **arguments)
    assert rounds == [] and Path("taken/policy.json").read_text() == "mine"


def test_an_interrupted_training_with_no_output_writes_nothing():
    def interrupt(_search):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(progress=interrupt)
    assert not list(Path().iterdir())
