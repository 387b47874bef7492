"""What is held out is unseen, the verdict pools all splits, and a pack bears out exactly that."""

import io

import gymnasium as gym
import numpy as np
import pytest

import simlab
from simlab.recordings.joints import read_joint_log
from simlab.tuning.catalogue import make_problem


def interpolated(log, step):
    times = np.arange(0.013, log["times"][-1], step)
    columns = {name: [np.interp(times, log["times"], one) for one in log[name].T] for name in ("positions", "torques")}
    return {"times": times} | {name: np.transpose(values) for name, values in columns.items()}


def rows(log, *some):
    return {name: values[slice(*some)] for name, values in log.items()}


COPIES = {
    "less a row": lambda log: rows(log, 1, None),
    "a cut, stamped anew": lambda log: rows(log, 700, 1000) | {"times": 500 + log["times"][:300]},
    "every third row": lambda log: rows(log, 2, None, 3),
    "slower": lambda log: interpolated(log, 0.031),
    "faster": lambda log: interpolated(log, 0.008),
    "averaged": lambda log: {name: (values[::2] + values[1::2]) / 2 for name, values in log.items()},
    "rounded": lambda log: {name: values.round(3) for name, values in log.items()},
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_test_log_may_not_overlap_a_training_log(arm, save, copy):
    names = save(arm.log()), save(copy(arm.log()), "copy.npz")
    for training, test in (names, names[::-1]):
        with pytest.raises(simlab.BadInput, match="the logs overlap"):
            simlab.identify([save(arm.log(seed=1), "other.npz"), training], arm.model, test=test)


def test_two_cuts_of_the_real_panda_overlap_only_where_they_do(real, save):
    log = read_joint_log(real["panda"][0], [f"joint{number}" for number in range(1, 8)])
    log = {name: getattr(log, name) for name in ("times", "positions", "velocities", "torques")}
    save(log, rows=slice(450))
    with pytest.raises(simlab.BadInput, match="the logs overlap"):
        simlab.identify("log.npz", "panda", test=save(log, "test.npz", slice(300, None, 2)))
    assert simlab.identify("log.npz", "panda", test=save(log, "test.npz", slice(450, None))).episodes


def test_a_second_run_of_the_same_trajectory_is_another_recording(arm, save):
    assert simlab.identify(save(arm.log()), arm.model, test=save(arm.log(noise_seed=1), "again.npz")).passed


def test_the_real_pandas_verdict_does_not_hang_on_150_rows(real, save):
    log = read_joint_log(real["panda"][0], [f"joint{number}" for number in range(1, 8)])
    log = {name: getattr(log, name) for name in ("times", "positions", "velocities", "torques")}
    assert all(simlab.identify(save(log, rows=some), "panda").passed for some in (slice(150, None), slice(-150)))


def test_a_fault_in_any_fifth_of_the_poses_reaches_the_verdict(arm, save):
    for start in (100, 400, 700):
        log = arm.log()
        log["torques"][start : start + 100, 1] += np.hanning(100)
        result = simlab.identify(save(log), arm.model, torque_rmse=0.1)
        placements, [_, gate, *_] = result.facts["placements"], result.evidence.gates
        assert not result.passed and min(placements) < 0.1
        assert gate.value == pytest.approx(np.sqrt(np.mean(np.square(placements))))


def test_the_exported_model_is_fitted_to_all_the_data(arm, save):
    pooled = simlab.identify(save(arm.log()), arm.model)
    whole = simlab.identify("log.npz", arm.model, test=save(arm.log(seed=1), "test.npz"))
    assert pooled.parameters == whole.parameters


@pytest.fixture(scope="module")
def problem(arm, tmp_path_factory):
    np.savez(file := tmp_path_factory.mktemp("arm") / "log.npz", **arm.log())
    return make_problem("ArmIdentification-v0", {"model": str(arm.model), "log": str(file)})


def test_a_splits_fit_never_sees_the_rows_that_it_is_judged_on(arm, save, problem):
    log, dataset = arm.log(), problem.dataset
    times = dataset.held_out[0].times
    inside = (log["times"] > times[8]) & (log["times"] < times[12])
    assert np.diff(times[8:13]).max() < 0.1
    log["torques"][inside] += 0.3
    moved = make_problem("ArmIdentification-v0", {"model": str(arm.model), "log": save(log)}).dataset.validation
    change = np.abs(moved.split_fits - dataset.validation.split_fits).max(axis=1)
    assert change[0] < 0.1 * change[1:].min()


def test_other_parameters_do_not_inherit_the_fits_evidence(problem):
    fit = problem.dataset.validation.fit
    other = np.where(np.arange(len(fit)) == 1, 2 * fit, fit)
    assert problem.evaluate(np.array([fit, other]), [0]).success.tolist() == [[True], [False]]


def test_training_on_a_log_gives_the_pooled_verdict_too(arm, save):
    trained = simlab.train("ArmIdentification-v0", model=str(arm.model), log=save(arm.log()))
    assert trained.evidence.gates == simlab.identify("log.npz", arm.model).evidence.gates
    env = gym.make("ArmIdentification-v0", model=str(arm.model), log="log.npz")
    observation = env.reset(seed=0)[0]
    assert env.step(trained.skill(observation))[-1]["is_success"]


@pytest.mark.parametrize(("name", "spoil"), [("splits", np.negative), ("cases", np.exp), ("split_fits", np.transpose)])
def test_stored_splits_that_make_no_sense_are_refused(problem, name, spoil):
    arrays, content = dict(np.load(io.BytesIO(problem.assets[problem.config.log]))), io.BytesIO()
    np.savez(content, **arrays | {name: spoil(arrays[name])})
    asset = problem.files["log"].name_of("log", content.getvalue())
    with pytest.raises(simlab.BadInput, match=f"the log's {name}"):
        make_problem(
            problem.spec.task,
            problem.spec.config | {"log": asset},
            assets={**problem.assets, asset: content.getvalue()},
        )


def test_revision_1_has_no_gate_for_each_joint_and_reads_no_new_log(arm, save):
    assert len(make_problem("PandaIdentification-v0", {"revision": 1}).gates) == 7
    with pytest.raises(simlab.BadInput, match="revision 1"):
        simlab.identify(save(arm.log()), arm.model, revision=1)
