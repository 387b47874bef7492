"""From logs of commanded and measured positions to a model with the real servos."""

from collections.abc import Mapping, Sequence

from simlab.calibration.recorded import Progress
from simlab.calibration.servos.export import export_servos
from simlab.calibration.servos.logs import read_logs
from simlab.calibration.servos.problem import make_robot
from simlab.envs.assets import read_config
from simlab.errors import BadInput
from simlab.files import PathLike, as_paths
from simlab.workflows.calibration import CalibrationRun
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
    progress: Progress = lambda stage, share: None,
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
    run = CalibrationRun(PROBLEM, "model.xml", sign, output)
    with run.stopwatch.timing("read"):
        settings, assets = read_config(PROBLEM, values | {"model": model})
        recordings = read_logs(as_paths(logs), as_paths(test), make_robot(settings, assets))
    with run.searching():
        problem = run.problem(settings.plain(), assets, recordings, threads)
        fitted = problem.fit(progress)
        settled = {"sticking": problem.rig.sticking, "timestep": problem.timestep}
        problem = run.problem(settings.plain() | settled, assets, recordings, threads)
    result = run.freeze(problem, fitted)
    with run.stopwatch.timing("export"):
        note = (
            "Calibrated by simlab; it passed its gates" if result.passed else "DO NOT TRUST: this fit missed its gates"
        )
        files = export_servos(model, problem, fitted.candidate, note)
    return run.finish(result, files, {"joints": problem.robot.joints, "lag": problem.lags(fitted.candidate).tolist()})
