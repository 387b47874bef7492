"""The steps that the calibrations of servos and of cables share."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from simlab.calibration.estimates import Estimate
from simlab.calibration.findings import findings, render_report
from simlab.calibration.recorded import Fitted, RecordedCalibration
from simlab.calibration.recordings import Recordings
from simlab.files import PathLike, check_writable, paths_in
from simlab.interruption import StageProgress
from simlab.packs import manifest
from simlab.packs.claim import Training
from simlab.packs.signing import read_private_key
from simlab.tuning.catalogue import make_problem
from simlab.tuning.evidence import SearchHistory
from simlab.workflows.modelling import Modelling, finish
from simlab.workflows.result import REPORT, RUN_FILE, Result, Stopwatch
from simlab.workflows.train import build_result

OPTIMISER = "levenberg-marquardt"
CalibrationT = TypeVar("CalibrationT", bound=RecordedCalibration[Any])


class Calibrating(Modelling[CalibrationT]):
    model_file: str
    estimates: Sequence[Estimate] = ()
    """Of the candidate that gets frozen. Only the built-in fit has any, and without them there is no report."""

    def fit(self, problem: CalibrationT, progress: StageProgress) -> tuple[Fitted, Mapping[str, object]]:
        """With the config fields that the fit settles."""
        with threadpool_limits(1, "blas"):  # whose threads would take the engine's cores, and change the fit
            return problem.fit(progress), {}

    def _report(self, problem: CalibrationT, result: Result, **facts: Any) -> dict[str, bytes]:
        result.facts |= facts
        if not self.estimates:
            return {}
        return report(result, problem.command, problem.recordings, problem.unit, self.estimates, **facts)


def report(
    result: Result, command: str, recordings: Recordings, unit: str, estimates: Sequence[Estimate], **facts: Any
) -> dict[str, bytes]:
    """The page, by its name. Its findings go into the result's `facts` too."""
    assert result.pack is not None
    training = result.pack.read(manifest.TRAINING, Training).episodes
    result.facts |= (found := findings(recordings, unit, result.evidence, training, estimates) | facts)
    with result.stopwatch.timing("report"):
        return {REPORT: render_report(result.files[manifest.REPLAY], command, found)}


def run_calibration(
    work: Calibrating[Any],
    values: Mapping[str, object],
    sign: PathLike | None,
    output: PathLike | None,
    threads: int | None,
    progress: StageProgress,
) -> Result:
    key, stopwatch = None if sign is None else read_private_key(sign), Stopwatch()
    check_writable(paths_in(output, [work.model_file, manifest.PACK_FILE, REPORT, RUN_FILE]))
    with stopwatch.timing("read"):
        config, assets = work.read(values, progress)
    with stopwatch.timing("search"):
        problem: Any = make_problem(work.task, config, threads=threads, assets=assets)
        (candidate, tried, work.estimates), settled = work.fit(problem, progress)
        if settled:
            problem = make_problem(work.task, {**config, **settled}, threads=threads, assets=assets)
    history = SearchHistory(optimiser=OPTIMISER, seed=0, candidates=tried, rounds=[])
    result = build_result(
        problem.command, problem, candidate, history, stopwatch, key, work.members(problem, candidate)
    )
    return finish(result, work.files(problem, result, candidate), output)
