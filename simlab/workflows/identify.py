"""From an arm's logs to its dynamics, with evidence from motion that the fit never saw."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from simlab.arrays import Floats
from simlab.envs.assets import Assets, read_config
from simlab.errors import BadInput
from simlab.files import PathLike, as_paths, check_writable, paths_in
from simlab.identification.diagnosis import diagnose, fits
from simlab.identification.export import export_models
from simlab.identification.findings import Identified
from simlab.identification.preparation import read_dataset
from simlab.identification.problem import Identification
from simlab.identification.regressor import link_names
from simlab.identification.report import render_report
from simlab.identification.study import Study
from simlab.identification.synthetic import synthetic_study
from simlab.interruption import StageProgress
from simlab.packs.manifest import PACK_FILE
from simlab.packs.signing import read_private_key
from simlab.tuning.catalogue import make_problem
from simlab.workflows.coefficients import coefficient_estimates
from simlab.workflows.modelling import Modelling, Sources, finish, trust_note
from simlab.workflows.result import REPORT, RUN_FILE, Result, Stopwatch
from simlab.workflows.train import build_result

PARAMETERS = "parameters.json"
FILES = (PARAMETERS, "model.xml", "model.urdf", PACK_FILE, REPORT, RUN_FILE)


def identify(
    logs: PathLike | Sequence[PathLike],
    model: PathLike,
    *,
    test: PathLike | Sequence[PathLike] = (),
    sign: PathLike | None = None,
    output: PathLike | None = None,
    progress: StageProgress = lambda stage, share: None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Fit an arm's dynamics to its logs, and test the fit on motion that it never saw.

    Args:
        logs: Joint logs, each with a clock and every joint's position and torque.
        model: An MJCF or URDF file, or "panda".
        test: Logs to hold out. Without them, poses of the training logs are held out.
        sign: A private key to sign the pack with.
        output: Where to write the models, the report and the pack. Otherwise, call `save` on the result.
        progress: Hears of each stage, and the share of it that is done.
        config: Config fields, such as `cutoff`, `gravity` and the gates. They may also be given as keywords.

    Returns:
        A result whose `facts` hold the metrics, and as `estimates` the interval of each coefficient that the logs
        determine.
    """
    values = {**(config or {}), **fields}
    if not (training := as_paths(logs)) or values.keys() & {"log", "model"}:
        raise BadInput("give at least one log, and the model, as arguments and not as config fields")
    name = "PandaIdentification-v0" if model == "panda" else "ArmIdentification-v0"
    key, stopwatch = None if sign is None else read_private_key(sign), Stopwatch()
    check_writable(paths_in(output, FILES))

    work = Identifying(name, Sources(training, as_paths(test), model))
    with stopwatch.timing("read"):
        settings, assets = work.read(values, progress)
    with stopwatch.timing("search"):
        problem = make_problem(name, settings, assets=assets)
        assert isinstance(problem, Identification)
        best, history = problem.trainer(problem.budget).fit(problem)
    result = build_result("identify", problem, best, history, stopwatch, key)
    progress("Writing the report", 0)
    with stopwatch.timing("report"):
        files = work.files(problem, result, best)
    return finish(result, files, output)


class Identifying(Modelling[Identification]):
    """With no recordings among the sources, the problem makes synthetic ones."""

    _study: Study | None = None

    def read(self, values: Mapping[str, object], progress: StageProgress) -> tuple[Mapping[str, object], Assets]:
        logs, tests, model = self.sources
        config, assets = read_config(self.task, {**values, "model": model})
        if not logs:
            return config.plain(), assets
        dataset, self._study = read_dataset(config, assets, logs, tests, progress)
        return self._with_asset(config.plain(), assets, "log", dataset.to_bytes())

    def check_testable(self, problem: Identification, candidate: Floats) -> None:
        if problem.dataset.validation:  # where one split may hold out nothing of a short log
            problem.held_out(candidate)

    def files(self, problem: Identification, result: Result, candidate: Floats) -> dict[str, bytes]:
        """Where poses are held out, the report shows each split's own fit, so only the built-in fit has one."""
        dataset, joints, page = problem.dataset, problem.robot.joints, {}
        note = trust_note(result, "Identified by simlab")
        if dataset.validation is None or np.array_equal(candidate, dataset.validation.fit):
            diagnosis = diagnose(problem, study := self._study or self._study_again(problem), candidate)
            found = Identified(result.evidence, diagnosis, fits(problem, study, candidate), result.facts["digest"])
            page[REPORT] = render_report(found).encode()
            result.facts |= diagnosis.plain()
            if diagnosis.unexplained_joints:
                note += f". The motion does not explain the torque of {', '.join(diagnosis.unexplained_joints)}"
        result.facts |= {"joints": joints, "estimates": coefficient_estimates(problem, candidate)}
        coefficients = {
            "format": "simlab dynamics",
            "version": 1,
            "passed": result.passed,
            "links": link_names(problem.robot),
            "joints": joints,
            **result.parameters,
            "coupling": dataset.coupling.tolist(),
            "gravity": dataset.about.gravity,
        }
        dynamics = problem.judge.dynamics(candidate)
        models = export_models(self.sources.model, joints, dynamics, dataset.coupling, note, dataset.about.gravity)
        return {PARAMETERS: json.dumps(coefficients, indent=1).encode() + b"\n", **models, **page}

    def _study_again(self, problem: Identification) -> Study:
        """The problem holds only some rows of the logs, and the report shows them all."""
        config, (logs, tests, _) = problem.config, self.sources
        if config.log is None:
            return synthetic_study(problem.robot, config.engine, config.cutoff, problem.spec.training_seeds[0])
        dataset, study = read_dataset(config, problem.assets, logs, tests)
        if dataset.about.logs != problem.dataset.about.logs:
            raise BadInput("the logs have changed since they were read")
        return study
