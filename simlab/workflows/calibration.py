"""The steps that the calibrations of servos and of cables share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from simlab.calibration.findings import findings, render_report
from simlab.calibration.recorded import Fitted, RecordedCalibration
from simlab.calibration.recordings import Recordings
from simlab.envs.assets import Assets, file_fields
from simlab.files import PathLike, check_writable
from simlab.packs import manifest
from simlab.packs.claim import Training
from simlab.packs.manifest import PACK_FILE
from simlab.packs.signing import read_private_key
from simlab.tuning.catalogue import make_problem
from simlab.tuning.evidence import SearchHistory
from simlab.workflows.result import RUN_FILE, Result, Stopwatch
from simlab.workflows.train import build_result

REPORT = "report.html"


class CalibrationRun:
    """Checks at once that its own `file`, the report and the pack can be written."""

    def __init__(self, name: str, file: str, sign: PathLike | None, output: PathLike | None) -> None:
        self._name, self._output, self.stopwatch = name, output, Stopwatch()
        self._key = None if sign is None else read_private_key(sign)
        if output is not None:
            check_writable(Path(output, one) for one in (file, PACK_FILE, REPORT, RUN_FILE))

    @contextmanager
    def searching(self) -> Iterator[None]:
        """BLAS's own threads would take the engine's cores, and make the fit depend on how many there are."""
        with self.stopwatch.timing("search"), threadpool_limits(1, "blas"):
            yield

    def problem(self, config: Mapping[str, object], assets: Assets, recordings: Recordings, threads: int | None) -> Any:
        content = recordings.to_bytes()
        asset = file_fields(self._name)["recordings"].name_of("recordings", content)
        return make_problem(
            self._name, {**config, "recordings": asset}, threads=threads, assets={**assets, asset: content}
        )

    def freeze(self, problem: RecordedCalibration[Any], fitted: Fitted, members: Mapping[str, bytes] = {}) -> Result:
        history = SearchHistory(optimiser="levenberg-marquardt", seed=0, candidates=fitted.tried, rounds=[])
        result = build_result(problem.command, problem, fitted.candidate, history, self.stopwatch, self._key, members)
        assert result.pack is not None
        training = result.pack.read(manifest.TRAINING, Training).episodes
        self._found = findings(problem, result.evidence, training, fitted.estimates)
        return result

    def finish(self, result: Result, files: Mapping[str, bytes], facts: Mapping[str, Any]) -> Result:
        with self.stopwatch.timing("report"):
            report = render_report(result.files[manifest.REPLAY], result.command, found := {**self._found, **facts})
        result.files = {**files, PACK_FILE: result.files[PACK_FILE], REPORT: report}
        result.facts |= found
        if self._output is not None:
            result.save(self._output)
        return result
