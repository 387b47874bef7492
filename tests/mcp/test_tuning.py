import json
import queue
import zipfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import numpy as np
import pytest

import simlab
from simlab.registry import TASKS

CALIBRATION = {"task": "PandaCalibration-v0", "config": {"horizon": 0.1}}
GUESS = {"payload": 1.0, "damping_scale": 1.0, "friction": 0.1}
BUILT_IN = [task for task in TASKS if str(TASKS[task].__module__).startswith("simlab.")]
LEARNED = [task for task in BUILT_IN if getattr(TASKS[task], "controller", None) == "mlp"]
"""A candidate of their default controller is 100,000 steps of learning, which is too slow here."""


def member(pack, name):
    with zipfile.ZipFile(pack) as archive:
        return json.loads(archive.read(name))


@pytest.mark.parametrize(
    ("agent", "task"), [*(("stdio", task) for task in BUILT_IN), ("http", "Pendulum-v0")], indirect=["agent"]
)
def test_every_problem_goes_to_a_verified_pack_in_four_short_calls(agent, task):
    config = {"horizon": 0.2} if task == "Pendulum-v0" or "horizon" in TASKS[task].Config.model_fields else {}
    scripted = {"controller": TASKS[task].baseline} if task in LEARNED else {}
    run = agent.start_run(task=task, config=config, **scripted)["run"]
    assert 1 <= agent.optimize(run=run, candidates=4)["tried"] <= 4
    pack = agent.submit(run=run)["pack"]
    verified = agent.verify_pack(path=pack)
    assert (verified["passed"], verified["reproduction"]["status"]) == (True, "passed"), verified
    assert max(map(len, agent.heard)) < 2000


def test_calibration_is_tuned_from_evaluate_alone(agent):
    """Gauss-Newton with Broyden's updates, on the sketches. It passes for most truths, so this one is given."""
    started = agent.start_run(task="PandaCalibration-v0", training_seeds=[3])
    run, space = started["run"], started["parameters"]
    low, high = (np.array([one[key] for one in space.values()]) for key in ("low", "high"))

    def evaluate(*points):
        candidates = [dict(zip(space, np.clip(low + x * (high - low), low, high), strict=True)) for x in points]
        reply = agent.evaluate(run=run, candidates=candidates, sketch=24)
        return np.array([one["sketch"] for one in reply["results"]]), reply

    x = np.full(3, 0.4)
    found, reply = evaluate(x, *(x + 0.2 * np.eye(3)))
    residuals, jacobian = found[0], (found[1:] - found[0]).T / 0.2
    while reply["best"]["failures"]:
        step = np.clip(x - np.linalg.lstsq(jacobian, residuals)[0], 0, 1) - x
        [after], reply = evaluate(x + step)
        jacobian += np.outer(after - residuals - jacobian @ step, step / (step @ step))
        x, residuals = x + step, after
    submitted = agent.submit(run=run)
    assert submitted["passed"] and min(submitted["margins"].values()) > 0


@pytest.mark.parametrize(
    ("task", "budget"), [("PandaCalibration-v0", 12), ("PandaIdentification-v0", 60), ("PandaTracking-v0", 5000)]
)
def test_a_caller_can_only_lower_the_default_budget(agent, task, budget):
    assert agent.start_run(task=task)["budget_left"] == budget
    assert "can only lower" in agent.refusal("start_run", task=task, budget=budget + 1)
    assert "budget" in agent.refusal("start_run", task=task, config={"budget": budget + 1})


def test_candidates_and_the_optimiser_draw_on_one_budget(agent):
    run = agent.start_run(**CALIBRATION, budget=5)["run"]
    assert "over the budget: 5 of 5" in agent.refusal("evaluate", run=run, candidates=[GUESS] * 6)
    assert "payload" in agent.refusal("evaluate", run=run, candidates=[GUESS, GUESS | {"payload": 99}])
    assert agent.evaluate(run=run, candidates=[GUESS] * 4)["budget_left"] == 1
    assert "over the budget" in agent.refusal("optimize", run=run, candidates=2)
    assert agent.optimize(run=run)["budget_left"] == 0
    assert "submit the best" in agent.refusal("evaluate", run=run, candidates=[GUESS])
    assert "submit the best" in agent.refusal("optimize", run=run)
    ledger = member(agent.submit(run=run)["pack"], "ledger.json")
    assert (ledger["format"], ledger["version"]) == ("simlab ledger", 1)
    assert [one["source"] for one in ledger["candidates"]] == ["caller"] * 4 + ["least-squares"]
    assert ledger["candidates"][0]["parameters"] == GUESS


@pytest.mark.parametrize("task", ["JointTracking-v0", "PandaIdentification-v0"])
def test_the_values_and_bounds_that_are_shown_can_be_sent_back(agent, task):
    started = agent.start_run(task=task, config={"horizon": 0.2} if "Tracking" in task else {})
    shown = [{name: one[key] for name, one in started["parameters"].items()} for key in ("start", "low", "high")]
    assert agent.evaluate(run=started["run"], candidates=shown)["budget_left"] == started["budget_left"] - 3


@pytest.mark.parametrize("agent", ["stdio", "http"], indirect=True)
def test_submit_works_once(agent):
    run = agent.start_run(**CALIBRATION)["run"]
    assert "evaluate or optimize first" in agent.refusal("submit", run=run)
    pack = Path(agent.submit(run=run, parameters=GUESS)["pack"])
    written = pack.read_bytes()
    for tool, arguments in [
        ("submit", {"parameters": GUESS}),
        ("submit", {}),
        ("evaluate", {"candidates": [GUESS]}),
        ("optimize", {}),
    ]:
        assert "already submitted" in agent.refusal(tool, run=run, **arguments)
    assert pack.read_bytes() == written and simlab.load_skill(pack).parameters == GUESS


def test_two_servers_on_one_folder_share_a_budget_and_a_submission(agents):
    run = agents["stdio"].start_run(**CALIBRATION, budget=5)["run"]

    def accepted(tool, arguments):
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(lambda agent: agent.reply(tool, {"run": run, **arguments}), [*agents.values()] * 4)
            return sum(not reply.is_error for reply in replies)

    assert accepted("evaluate", {"candidates": [GUESS]}) == 5
    assert accepted("submit", {}) == 1


def test_the_ledger_survives_a_restart_with_the_users_options(host, tmp_path):
    (work := tmp_path / "work").mkdir()
    options = "--folder", work, "--state", tmp_path / "state", "--budget", 3
    with host.stdio(tmp_path, *options) as agent:
        run = agent.start_run(**CALIBRATION)["run"]
        before = agent.evaluate(run=run, candidates=[GUESS] * 2)
    with host.listen(tmp_path, *options) as server, host.http(server) as agent:
        assert agent.inspect_run(run=run) == {"run": run, "budget_left": 1, "best": before["best"], "state": "open"}
        assert agent.evaluate(run=run, candidates=[GUESS])["results"][0]["cost"] == before["best"]["cost"]
        assert "over the budget" in agent.refusal("evaluate", run=run, candidates=[GUESS])
        assert Path(agent.submit(run=run)["pack"]).is_relative_to(work)

        opened = [agent.start_run(**CALIBRATION)["run"] for _ in range(100)]
        assert f"the oldest is {opened[0]}" in agent.refusal("start_run", **CALIBRATION)
        agent.close(name=opened[0])
        assert "already closed" in agent.refusal("evaluate", run=opened[0], candidates=[GUESS])
        assert agent.start_run(**CALIBRATION)["sealed"]
    assert list(tmp_path.rglob("*.sqlite3")) == [tmp_path / "state" / "ledger.sqlite3"]


@pytest.mark.parametrize("agent", ["stdio", "http"], indirect=True)
def test_a_long_call_reports_progress_and_stops_when_cancelled_while_others_go_on(agent):
    run, reports = agent.start_run(task="PandaTracking-v0", config={"horizon": 0.4})["run"], queue.Queue()

    async def hear(done, total, message):
        reports.put((done, total))

    async def optimize():
        await agent.client.call_tool("optimize", {"run": run, "candidates": 5000}, progress_callback=hear)

    call = agent.portal.start_task_soon(optimize)
    done, total = reports.get(timeout=60)
    assert 0 < done < total == 5000
    assert "Pendulum-v0" in agent.list_tasks()["tasks"] and not call.done()
    call.cancel()

    left = []  # an export waits for the run's work to pause, and work that went on would change the budget
    while len(left) < 5 or len(set(left[-5:])) > 1:
        left.append(agent.inspect_run(run=run, export="ledger")["budget_left"])
    tried = json.loads(Path(agent.inspect_run(run=run, export="ledger")["path"]).read_text())["candidates"]
    assert 0 < len(tried) == 5000 - left[-1] < 500
    assert all(one["cost"] is not None for one in tried)


def test_eight_clients_at_once_keep_their_own_results(host, http_server):
    def work(number):
        with host.http(http_server) as agent:
            run = agent.start_run(**CALIBRATION, training_seeds=[number])["run"]
            env = agent.make_env(task="Pendulum-v0", seed=number)["env"]
            reply = agent.evaluate(run=run, candidates=[GUESS | {"payload": 1 + number / 10}] * (number + 1))
            seen = agent.step_env(env=env, action=[number / 10], repeat=5)["observation"]
            agent.close(name=env)
            return reply["budget_left"], reply["best"], seen

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(work, range(8)))
    assert together == [work(number) for number in range(8)]
    assert [left for left, _, _ in together] == list(range(11, 3, -1))


def test_long_calls_have_a_limit_that_does_not_hold_up_a_step(agents):
    agent = agents["stdio"]
    run, env = agent.start_run(task="PandaTracking-v0")["run"], agent.make_env(task="Pendulum-v0")["env"]
    arguments = {"run": run, "candidates": [{"kp": 35, "kd": 1}] * 256}
    calls = [agent.portal.start_task_soon(agent.client.call_tool, "evaluate", arguments) for _ in range(17)]
    try:
        assert "16 long calls" in next(as_completed(calls)).result().content[0].text
        assert agent.step_env(env=env, action=[0])["info"]["time"] > 0
    finally:
        for call in calls:
            call.cancel()
    agent.close(name=env)
    while agent.inspect_run(run=run)["budget_left"] < 5000:  # stopped work is paid back
        assert "best" not in agent.inspect_run(run=run)
