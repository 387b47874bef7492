"""Packs outlast changes to simlab and to rounding, in both formats, and a forged one still fails."""

import io
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest

import simlab
from simlab import Controller, Layout, Parameter, Parameters, Score, Task, TaskConfig
from simlab.envs.tasks.cable import CableEndReach
from simlab.envs.tasks.robots import JointTracking
from simlab.packs import format1
from simlab.registry import CONTROLLERS, TASKS
from simlab.replay import page

KEPT = Path(__file__).parents[1] / "formats" / "tasks"
HARD, CHAOTIC_SEEDS = "CableEndReachHard-v0", "200-207"
TUMBLE = {"timestep": 0.02, "control_period": 0.02, "horizon": 2, "dwell": 0}


class Tumble(Task[TaskConfig]):
    """A slider whose speed becomes its action. It succeeds if it ends moving forward."""

    Config, baseline, action_size, signals = TaskConfig, "whirl", 1, ("speed",)
    observation, memory = Layout(speed=(), seed=(), wild=()), Layout(seed=1, wild=1)
    wild = staticmethod(lambda seed: True)

    def make_engine(self, size, threads):
        body = """<body><joint name="x" type="slide" axis="1 0 0"/><geom size="1" mass="1"/></body>"""
        model = mujoco.MjModel.from_xml_string(
            f'<mujoco><worldbody>{body}</worldbody><actuator><motor joint="x"/></actuator></mujoco>'
        )
        model.opt.timestep = self.config.timestep
        return simlab.MujocoEngine(simlab.MujocoModel(model, {"speed": simlab.Signal("qvel")}), size, threads)

    def begin(self, worlds, start):
        worlds["seed"], worlds["wild"] = (
            [[key.seed] for key in start.keys],
            [[self.wild(key.seed)] for key in start.keys],
        )
        worlds.place(np.array([[0, rng.uniform(-1, 1)] for rng in start.rngs]))

    def act(self, worlds, actions):
        return (actions - worlds.read("speed"))[:, None] / self.config.control_period

    def score(self, worlds, signals):
        return Score({}, (signals["speed"][..., 0] > 0.1) & (worlds["steps"] >= 100)[:, None])

    def observe(self, worlds):
        return worlds.read("speed"), worlds["seed"], worlds["wild"]


class Whirl(Controller):
    """The logistic map, of the speed or of its own last action."""

    remembers, last = False, None

    @classmethod
    def parameters(cls, task):
        return Parameters(Parameter("strength", 1.9, 0, 2))

    def nudge(self, count):
        return 0

    def __call__(self, observations):
        speed, self.seeds, wild = observations.T
        seen = self.last if self.remembers and self.last is not None else speed
        self.last = wild * (1 - self.values["strength"] * seen**2) + self.nudge(len(seen))
        return self.last[:, None]


def faults_of(draft):
    report = simlab.verify_pack(draft.forged())
    assert report.reproduction.status == "failed", report.reproduction
    return " ".join([report.reproduction.detail, *report.reproduction.faults])


@pytest.mark.parametrize("task", [CableEndReach, JointTracking])
def test_new_titles_drawings_metrics_and_viewers_play_no_part(task, pack, monkeypatch):
    set_up, metrics, scene, render = task.__init__, task.metrics, task.scene, page.render_replay

    def retitled(self, *arguments):
        set_up(self, *arguments)
        self.plots = [plot.model_copy(update={"title": "Reworded"}) for plot in self.plots]
        self.labels = ["A new caution"]

    monkeypatch.setattr(task, "__init__", retitled)
    monkeypatch.setattr(task, "metrics", lambda self, worlds: metrics(self, worlds) | {"steps": 1.0 * worlds["steps"]})
    monkeypatch.setattr(task, "scene", lambda self, worlds: {key: 2 * one for key, one in scene(self, worlds).items()})
    monkeypatch.setattr(page, "render_replay", lambda data: render(data) + "<!-- a later viewer -->")
    kinds = ("CableEndReach",) if task is CableEndReach else ("PandaTracking", "Allegro", "Joint")
    for path in [pack] * (task is CableEndReach) + [one for one in KEPT.glob("*.zip") if one.name.startswith(kinds)]:
        report = simlab.verify_pack(path)
        assert report, (path, report.reproduction)
        assert report.cautions == ["A new caution"] and "Reworded" not in str(report.authors_text)


@pytest.fixture
def other_rounding(monkeypatch):
    """Every force is off in its last bits, as on another CPU."""
    act = CableEndReach.act
    monkeypatch.setattr(CableEndReach, "act", lambda *arguments: act(*arguments) * (1 + 4e-16) + 1e-15)


@pytest.fixture(scope="module")
def chaotic(tmp_path_factory):
    """The baseline oscillates for six seconds, so that rounding decides where it ends."""
    folder = tmp_path_factory.mktemp("chaotic")
    simlab.train(HARD, controller="pd", budget=1, seeds="0-3", eval_seeds=CHAOTIC_SEEDS, horizon=6, output=folder)
    return folder / "skill-pack.zip"


def test_a_chaotic_pack_verifies_closely_under_other_rounding(chaotic, other_rounding):
    report = simlab.verify_pack(chaotic)
    assert report and report.reproduction.detail.endswith("within 1e-06. As the pack says, the result misses its gates")
    skill = simlab.load_skill(chaotic)
    free = simlab.evaluate(skill, seeds=CHAOTIC_SEEDS).episodes
    pairs = zip(skill.evidence.episodes, free, strict=True)
    assert max(abs(one.metrics["distance"] - two.metrics["distance"]) for one, two in pairs) > 0.01


def test_without_its_stretches_it_is_not_false_but_cannot_be_checked(chaotic, draft_of, other_rounding):
    draft = draft_of(chaotic)
    del draft["stretches.npz"]
    check = simlab.verify_pack(draft.forged()).reproduction
    assert check.status == "impossible" and "it is chaotic" in check.faults[0]


def longest(draft, whose="result"):
    """The number of the chaotic episode with the most stretches."""
    states = np.load(io.BytesIO(draft["stretches.npz"]))[f"{whose}/states"]
    return int(np.bincount(states[:, 0].astype(int)).argmax())


@pytest.mark.parametrize(
    ("where", "value"), [(("reason",), "success"), (("metrics", "distance"), lambda distance: distance + 1e-5)]
)
def test_a_forged_chaotic_result_fails(where, value, chaotic, draft_of, other_rounding):
    index = longest(draft := draft_of(chaotic))
    assert f"episodes[{index}]: {where[0]}" in faults_of(
        draft.put("evidence.json", "episodes", index, *where, value=value).covered_up()
    )


@pytest.mark.parametrize(
    ("table", "change", "cause"),
    [
        ("actions", lambda rows: rows + np.array([0, 2e-7, 0, 0]), "action 1 does not follow"),
        ("states", lambda rows: rows + 2e-6 * (np.arange(rows.shape[1]) == 90), "the state after action"),
        ("states", lambda rows: rows[:, :-1], "rows of 132 numbers, where 133 belong"),
        ("actions", lambda rows: rows - 1000, "not tables of its episodes"),
    ],
)
def test_forged_stretches_fail(table, change, cause, chaotic, draft_of):
    assert cause in faults_of(draft_of(chaotic).put_array("stretches.npz", f"result/{table}", change))


def test_small_jumps_cannot_add_up(draft_of):
    result = simlab.train(budget=1, seeds="0", eval_seeds="200", horizon=3, dwell=3, output="out")
    env, states = result.skill.make_env(), []
    env.reset(seed=200)
    engine = env.unwrapped.batch.store.engine
    for taken in range(1, 140):
        env.step(np.zeros(3))
        state = engine.get_state(slice(1))
        state[0, -1] += 9e-9
        engine.set_state(slice(1), state)
        states.append([0, taken, *state[0, 1:]])
    draft = draft_of("out/skill-pack.zip").put_array("stretches.npz", "zero/states", lambda _: np.array(states))
    assert "zero/200: the state after action 113" in faults_of(draft)


@pytest.fixture
def tumbling(monkeypatch):
    """A task whose outcome is a coin toss of rounding, and a way to change the rounding of its controller."""
    monkeypatch.setattr(TASKS, "_entries", dict(TASKS._entries))
    monkeypatch.setattr(CONTROLLERS, "_entries", dict(CONTROLLERS._entries))
    simlab.register_task("Tumble-v0", Tumble)
    simlab.register_controller("whirl", Whirl)
    yield lambda **changes: [monkeypatch.setattr(Whirl, name, value) for name, value in changes.items()]
    del gym.registry["Tumble-v0"]


def tumble(seeds="200-223"):
    simlab.train("Tumble-v0", budget=1, seeds="0", eval_seeds=seeds, output="out", **TUMBLE)
    return "out/skill-pack.zip"


def test_outcomes_that_rounding_decides_verify_and_the_report_says_how_many(tumbling):
    path = tumble()
    assert simlab.verify_pack(path).cautions == []
    tumbling(nudge=lambda *_: 1e-15)
    report = simlab.verify_pack(path)
    assert report and report.cautions[0].startswith("Run freely here")


def test_a_controller_may_round_otherwise_in_each_size_of_batch(tumbling):
    tumbling(nudge=lambda _, count: 1e-17 * count)
    assert simlab.verify_pack(tumble())


def test_one_chaotic_episode_among_many_calm_ones_is_found(tumbling, monkeypatch):
    monkeypatch.setattr(Tumble, "wild", staticmethod(lambda seed: seed == 377))
    path = tumble("200-499")
    tumbling(nudge=lambda *_: 1e-15)
    assert simlab.verify_pack(path)


def test_a_controller_with_a_chaotic_memory_is_not_called_false(tumbling):
    tumbling(remembers=True)
    assert simlab.verify_pack(path := tumble("200-201"))
    tumbling(nudge=lambda *_: 1e-15)
    assert simlab.verify_pack(path).reproduction.status == "impossible"


def test_an_author_who_picks_the_lucky_roundings_is_caught(tumbling):
    seeds, roundings = range(200, 264), np.arange(10) * 1e-15
    wins = []
    for rounding in roundings:
        tumbling(nudge=lambda *_, by=rounding: by)
        wins.append([one.success for one in simlab.evaluate(task="Tumble-v0", seeds=seeds, **TUMBLE).episodes])
    lucky = dict(zip(seeds, roundings[np.argmax(wins, axis=0)], strict=True))
    tumbling(nudge=lambda self, _: np.array([lucky.get(seed, 0) for seed in self.seeds]))
    path = tumble(seeds)
    tumbling(nudge=lambda *_: 0)
    check = simlab.verify_pack(path).reproduction
    assert check.status == "failed" and "too one-sided" in check.faults[0]


def test_stretches_stay_within_the_packs_room_and_a_label_says_if_they_could_not(monkeypatch):
    monkeypatch.setattr("simlab.packs.freeze.ROOM", 2 * 2**20 + 1000)
    result = simlab.train(HARD, budget=1, seeds="0", eval_seeds="200-203", output="out")
    assert "same kind of CPU" in result.evidence.labels[0] and len(result.pack.members["stretches.npz"]) < 1000
    assert simlab.verify_pack("out/skill-pack.zip")


@pytest.fixture
def released_hard(draft_of):
    return draft_of(KEPT / f"{HARD}.pack-1.zip")


def test_format_1_gives_a_chaotic_episodes_metrics_a_tolerance_that_it_names(released_hard, monkeypatch):
    act = CableEndReach.act
    monkeypatch.setattr(CableEndReach, "act", lambda *arguments: act(*arguments) + 1e-11)
    report = simlab.verify_pack(released_hard.zipped())
    assert report and f"the metrics agree within {format1.CHAOTIC_TOLERANCE}" in report.reproduction.detail


@pytest.mark.parametrize(
    ("whose", "where", "value"),
    [
        ("baseline", ("success",), True),
        ("baseline", ("metrics", "distance"), lambda distance: distance + 0.02),
        ("episodes", ("metrics", "distance"), lambda distance: distance + 1e-5),
    ],
)
def test_format_1_still_holds_outcomes_exactly_and_calm_episodes_closely(whose, where, value, released_hard):
    for index in range(3):
        released_hard.put("evidence.json", whose, index, *where, value=value)
    faults = faults_of(released_hard.covered_up())
    assert all(f"{whose}[{index}]: {where[0]}" in faults for index in range(3))


@pytest.mark.parametrize(
    ("honest", "forged"),
    [
        (b"Not passed", b"PASSED 10/10"),
        (b'verdict bad">\n    <strong>Not passed<', b'verdict good">\n    <strong>Passed<'),
        (b'verdict bad">\n    <strong>Not passed<', b"<6>"),
        (b"<h1>PandaTracking-v0", b"<h1>A real Panda"),
        (b"</main>", b"PASSED</main>"),
        (b"succeeded`", b"failed`"),
    ],
)
def test_the_page_of_format_1_is_held_to_its_own_viewer(honest, forged, draft_of):
    draft = draft_of(KEPT / "PandaTracking-v0.pack-1.zip")
    assert honest in draft["replay.html"]
    draft["replay.html"] = draft["replay.html"].replace(honest, forged)
    assert "not the page that its data make" in faults_of(draft)
