"""From an arm's logs to its dynamics, with evidence from motion that the fit never saw."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from simlab.envs.assets import read_config
from simlab.errors import BadInput
from simlab.files import PathLike, as_paths, check_writable
from simlab.identification.diagnosis import diagnose, fits
from simlab.identification.export import export_models
from simlab.identification.findings import Identified
from simlab.identification.preparation import read_dataset
from simlab.identification.problem import Identification
from simlab.identification.report import render_report
from simlab.packs.manifest import PACK_FILE
from simlab.packs.signing import read_private_key
from simlab.tuning.catalogue import make_problem
from simlab.workflows.result import RUN_FILE, Result, Stopwatch
from simlab.workflows.train import build_result

PARAMETERS, REPORT = "parameters.json", "report.html"
FILES = (PARAMETERS, "model.xml", "model.urdf", PACK_FILE, REPORT, RUN_FILE)


def identify(
    logs: PathLike | Sequence[PathLike],
    model: PathLike,
    *,
    test: PathLike | Sequence[PathLike] = (),
    sign: PathLike | None = None,
    output: PathLike | None = None,
    progress: Callable[[str, float], None] = lambda stage, share: None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Fit `model`, which is "panda" or an MJCF or URDF file, to the logs. Without `test` logs, poses are held out.

    Config fields, such as `cutoff`, `gravity` and the gates, go in `config`, or as keywords. The files are written to
    `output` if that is given; otherwise call `save` on the result. Its `facts` hold the metrics.
    """
    values = {**(config or {}), **fields}
    if not (training := as_paths(logs)) or values.keys() & {"log", "model"}:
        raise BadInput("give at least one log, and the model, as arguments and not as config fields")
    name = "PandaIdentification-v0" if model == "panda" else "ArmIdentification-v0"
    key, stopwatch = None if sign is None else read_private_key(sign), Stopwatch()
    if output is not None:
        check_writable(Path(output, file) for file in FILES)

    with stopwatch.timing("read"):
        settings, assets = read_config(name, values | {"model": model})
        dataset, study = read_dataset(settings, assets, training, as_paths(test), progress)
        rows = dataset.to_bytes()
    with stopwatch.timing("search"):
        asset = Identification.files["log"].name_of("log", rows)
        problem = make_problem(name, settings.plain() | {"log": asset}, assets={**assets, asset: rows})
        assert isinstance(problem, Identification)
        best, history = problem.trainer(problem.budget).fit(problem)
    result = build_result("identify", problem, best, history, stopwatch, key)

    with stopwatch.timing("report"):
        progress("Writing the report", 0)
        diagnosis, dynamics = diagnose(problem, study, best), problem.judge.dynamics(best)
        found = Identified(result.evidence, diagnosis, fits(problem, study, best), result.facts["digest"])
        missed = ", ".join(gate.metric for gate in result.evidence.gates[1:] if not gate.passed)
        note = (
            f"DO NOT TRUST: this fit missed its gates ({missed})"
            if missed
            else "Identified by simlab; it passed its gates"
        )
        if diagnosis.unexplained_joints:
            note += f". The motion does not explain the torque of {', '.join(diagnosis.unexplained_joints)}"
        coefficients = {
            "format": "simlab dynamics",
            "version": 1,
            "passed": result.passed,
            "links": diagnosis.links,
            "joints": diagnosis.joints,
            **result.parameters,
            "coupling": study.coupling.tolist(),
            "gravity": diagnosis.gravity,
        }
        result.files = {
            PARAMETERS: json.dumps(coefficients, indent=1).encode() + b"\n",
            **export_models(model, diagnosis.joints, dynamics, study.coupling, note, diagnosis.gravity),
            PACK_FILE: result.files[PACK_FILE],
            REPORT: render_report(found).encode(),
        }
    result.facts |= diagnosis.plain()
    if output is not None:
        result.save(output)
    return result
