"""An interrupted training goes on to the same pack, and nothing else can use or destroy its checkpoint."""

import functools
import json
import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

import simlab
from simlab.interruption import cancellable

train = functools.partial(simlab.train, budget=96, seeds="0-1", eval_seeds="200-201", horizon=0.6)
COMMAND = ["train", "--budget", "96", "--seeds", "0-1", "--eval-seeds", "200-201", "--set", "horizon=0.6"]
CHECKPOINT = Path("out/simlab-checkpoint")
AFTER_THE_SECOND_ROUND = """
import os, resource, signal
from simlab.tuning.search import Search

evaluate = Search.evaluate

def evaluate_then_fail(search, candidates):
    evaluation = evaluate(search, candidates)
    if len(search.rounds) == 2:
        {fault}
    return evaluation

Search.evaluate = evaluate_then_fail
"""


def interrupt(training, after, **arguments):
    rounds = count(1)

    def stop(_progress):
        if next(rounds) == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training(progress=stop, **arguments)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def unbroken():
    return train().files["skill-pack.zip"]


@pytest.fixture(scope="module")
def after_two_rounds(tmp_path_factory):
    interrupt(train, 2, output=(folder := tmp_path_factory.mktemp("interrupted")))
    return folder


@pytest.fixture
def interrupted(after_two_rounds):
    return contents(shutil.copytree(after_two_rounds, "out"))


@pytest.mark.parametrize(
    ("training", "after"),
    [
        (train, 2),
        (functools.partial(simlab.train, "PandaCalibration-v0", horizon=0.5), 4),
        (functools.partial(simlab.train, "PandaIdentification-v0"), 1),
    ],
    ids=["cross-entropy", "least-squares", "convex-fit"],
)
def test_a_resumed_training_gives_the_same_pack(training, after):
    interrupt(training, after, output="out")
    training(output="out", resume=True)
    assert Path("out/skill-pack.zip").read_bytes() == training().files["skill-pack.zip"]
    assert {path.name for path in Path("out").iterdir()} == {"skill-pack.zip", "policy.json", "replay.html", "run.json"}


def test_only_the_missing_rounds_are_simulated(interrupted):
    steps, so_far = [], []
    with cancellable(lambda: steps.append(1)):
        train(output="out", resume=True, threads=1, progress=lambda _search: so_far.append(len(steps)))
    assert so_far[:2] == [0, 0] and so_far[2] > 0


@pytest.mark.parametrize("damage", [lambda own, _: own[:-40], lambda *_: b"", lambda _, other: other])
def test_a_damaged_round_is_simulated_again(interrupted, unbroken, damage):
    first, second = sorted(CHECKPOINT.glob("round-*"))
    first.write_bytes(damage(first.read_bytes(), second.read_bytes()))
    assert train(output="out", resume=True).files["skill-pack.zip"] == unbroken


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"horizon": 0.8}, "config field horizon is 0.6 there and 0.8 here"),
        ({"seeds": "0-2"}, "--seeds is 0-1 there and 0-2 here"),
        ({"eval_seeds": "300"}, "--eval-seeds is 200-201 there and 300 here"),
        ({"budget": 128}, "--budget is 96 there and 128 here"),
        ({"search_seed": 1}, "--search-seed is 0 there and 1 here"),
        ({"controller": "pid"}, "controller is pd there and pid here"),
        ({"resume": False}, "add --resume"),
        ({"output": "elsewhere"}, "no checkpoint in elsewhere"),
        ({"output": None}, "--resume needs --output"),
    ],
)
def test_another_training_is_refused_and_changes_nothing(interrupted, arguments, cause):
    with pytest.raises(simlab.BadInput, match=cause):
        train(**{"output": "out", "resume": True} | arguments)
    assert contents(".") == interrupted and list(Path().iterdir()) == [Path("out")]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda header: header["training"].update({"simlab source": "0"}), "simlab source is 0 there"),
        (lambda header: header.update(version=2), "of another simlab: version"),
    ],
)
def test_another_simlabs_checkpoint_is_refused(interrupted, edit, cause):
    edit(header := json.loads((CHECKPOINT / "header.json").read_text()))
    (CHECKPOINT / "header.json").write_text(json.dumps(header))
    with pytest.raises(simlab.BadInput, match=cause):
        train(output="out", resume=True)


def test_a_finished_training_says_so():
    train(budget=2, output="out")
    with pytest.raises(simlab.BadInput, match="has finished"):
        train(budget=2, output="out", resume=True)


def test_a_second_run_into_a_live_folder_is_refused(unbroken):
    def intrude(_search):
        for resume in (False, True):
            with pytest.raises(simlab.BadInput, match="another training is running"):
                train(output="out", resume=resume)

    assert train(output="out", progress=intrude).files["skill-pack.zip"] == unbroken


def test_a_run_that_is_overtaken_in_its_first_round_leaves_the_others_checkpoint(after_two_rounds):
    def overtake():
        if not Path("out").exists():
            shutil.copytree(after_two_rounds, "out")

    with cancellable(overtake), pytest.raises(simlab.BadInput, match="holds the checkpoint"):
        train(output="out", search_seed=5)
    assert sorted(contents("out").values()) == sorted(contents(after_two_rounds).values())


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("signal.raise_signal(signal.SIGINT)", 130),
        ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))", 2),
    ],
    ids=["ctrl-c", "kill", "no-room"],
)
def test_the_command_keeps_its_rounds_without_being_given_a_folder(cli, unbroken, fault, status):
    Path("fault.py").write_text(AFTER_THE_SECOND_ROUND.format(fault=fault))
    said = cli(*COMMAND, "--import", "fault", status=status).stderr
    [folder] = Path("runs").iterdir()
    assert (f"--output {folder} --resume" in said) == (status > 0)
    assert len(list(folder.rglob("round-*"))) == 2
    assert train(output=folder, resume=True).files["skill-pack.zip"] == unbroken


def test_ctrl_c_while_the_results_are_written_lets_them_finish_and_leaves_nothing_else(monkeypatch, unbroken):
    link = os.link

    def link_and_press(draft, path):
        link(draft, path)
        if Path(path).name == "skill-pack.zip":
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(os, "link", link_and_press)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt, match="had just finished"):
            train(output="out")
    finally:
        signal.signal(signal.SIGINT, usual)
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "policy.json",
        "replay.html",
        "run.json",
        "skill-pack.zip",
    ]
    assert Path("out/skill-pack.zip").read_bytes() == unbroken


def test_an_edit_to_the_users_own_task_is_named(cli):
    task = "import simlab.envs.tasks.cable\nclass Mine(simlab.envs.tasks.cable.CableEndReach): ...\n"
    task += "simlab.register_task('Mine-v0', Mine)" + AFTER_THE_SECOND_ROUND.format(fault="raise KeyboardInterrupt")
    command = [*COMMAND, "Mine-v0", "--import", "mine.py", "--output", "out"]
    Path("mine.py").write_text(task)
    cli(*command, status=130)
    Path("mine.py").write_text(task + "Mine.gates = ()")
    assert "the source of mine is" in cli(*command, "--resume", status=2).stderr
