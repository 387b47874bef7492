"""From logs of commanded and measured positions to a model with the real servos."""

from collections.abc import Mapping, Sequence

from simlab.arrays import Floats
from simlab.calibration.recorded import Fitted
from simlab.calibration.servos.export import export_servos
from simlab.calibration.servos.logs import read_logs
from simlab.calibration.servos.problem import ServoCalibration, make_robot
from simlab.envs.assets import Assets, read_config
from simlab.errors import BadInput
from simlab.files import PathLike, as_paths
from simlab.interruption import StageProgress
from simlab.workflows.calibration import Calibrating, run_calibration
from simlab.workflows.modelling import Sources, trust_note
from simlab.workflows.result import Result

PROBLEM = "ServoCalibration-v0"


def calibrate(
    logs: PathLike | Sequence[PathLike],
    model: PathLike,
    *,
    test: PathLike | Sequence[PathLike] = (),
    sign: PathLike | None = None,
    output: PathLike | None = None,
    threads: int | None = None,
    progress: StageProgress = lambda stage, share: None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Fit a robot's servos, so that under the logs' commands it moves as was measured.

    Args:
        logs: Joint logs with commands, or LeRobot data sets.
        model: An MJCF or URDF file, "panda" or "allegro".
        test: Logs to hold out. By default, the last fifth of the episodes is.
        sign: A private key to sign the pack with.
        output: Where to write model.xml, the report and the pack. Otherwise, call `save` on the result.
        threads: How many to use; by default all cores.
        progress: Hears of each stage, and the share of it that is done.
        config: Config fields, such as `fit=["payload"]` or `joints`. They may also be given as keywords.

    Returns:
        A result whose `facts` hold the errors, and each parameter's interval.
    """
    values = {**(config or {}), **fields}
    if not as_paths(logs) or values.keys() & {"recordings", "model"}:
        raise BadInput("give at least one log, and the model, as arguments and not as config fields")
    work = ServoCalibrating(PROBLEM, Sources(as_paths(logs), as_paths(test), model))
    return run_calibration(work, values, sign, output, threads, progress)


class ServoCalibrating(Calibrating[ServoCalibration]):
    model_file = "model.xml"

    def read(self, values: Mapping[str, object], progress: StageProgress) -> tuple[Mapping[str, object], Assets]:
        logs, tests, model = self.sources
        config, assets = read_config(self.task, {**values, "model": model})
        recordings = read_logs(logs, tests, make_robot(config, assets))
        return self._with_asset(config.plain(), assets, "recordings", recordings.to_bytes())

    def fit(self, problem: ServoCalibration, progress: StageProgress) -> tuple[Fitted, Mapping[str, object]]:
        fitted, _ = super().fit(problem, progress)
        return fitted, {"sticking": problem.rig.sticking, "timestep": problem.timestep}

    def files(self, problem: ServoCalibration, result: Result, candidate: Floats) -> dict[str, bytes]:
        with result.stopwatch.timing("export"):
            files = export_servos(self.sources.model, problem, candidate, trust_note(result, "Calibrated by simlab"))
        return files | self._report(problem, result, joints=problem.robot.joints, lag=problem.lags(candidate).tolist())
