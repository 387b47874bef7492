"""From a cable's tracked markers to its material, and to a model that predicts its motion."""

from collections.abc import Mapping, Sequence

from simlab.calibration.cables.markers import read_recordings
from simlab.calibration.cables.prediction import CalibratedCable
from simlab.calibration.cables.problem import CableCalibration
from simlab.calibration.recorded import Progress
from simlab.envs.assets import read_config
from simlab.envs.material import MATERIAL_FILE, MaterialFile
from simlab.errors import BadInput
from simlab.files import PathLike, as_paths
from simlab.packs import manifest
from simlab.packs.claim import read_claim
from simlab.tuning.assessment import evidence_of
from simlab.tuning.catalogue import stored_problem
from simlab.workflows.calibration import CalibrationRun
from simlab.workflows.result import Result

PROBLEM = "CableCalibration-v0"


def calibrate_cable(
    recordings: PathLike | Sequence[PathLike],
    *,
    test: PathLike | Sequence[PathLike] = (),
    sign: PathLike | None = None,
    output: PathLike | None = None,
    threads: int | None = None,
    progress: Progress = lambda stage, share: None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Fit a cable's physics to tracked markers, and learn a correction for what that misses.

    Args:
        recordings: Tables or files of arrays, with the markers in their order along the cable.
        test: Recordings to hold out. By default, the last fifth of the clips is.
        sign: A private key to sign the pack with.
        output: Where to write material.json, the report and the pack. Otherwise, call `save` on the result.
        threads: How many to use; by default all cores.
        progress: Hears of each stage, and the share of it that is done.
        config: Config fields, which may also be given as keywords. `mass` is needed: that of the cable between its
            end markers, with the markers, in kg.

    Returns:
        A result whose `facts` hold the errors, and each parameter's interval.
    """
    values = {**(config or {}), **fields}
    if not as_paths(recordings) or "recordings" in values:
        raise BadInput("give at least one recording, as an argument and not as a config field")
    if "mass" not in values:
        raise BadInput("motion cannot show a cable's mass; weigh it between its end markers, and give --set mass=KG")
    run = CalibrationRun(PROBLEM, MATERIAL_FILE, sign, output)
    with run.stopwatch.timing("read"):
        settings, assets = read_config(PROBLEM, values)
        clips, held = read_recordings(as_paths(recordings), as_paths(test), settings)
    with run.searching():
        problem = run.problem(settings.plain() | {"held": held}, assets, clips, threads)
        fitted = problem.fit(progress)
    physics = CalibratedCable(problem, fitted.candidate).parameters
    own = {name: physics[name] for name in ("stiffness", "damping", "drag", "curvature")}
    held_out = problem.evaluate(fitted.candidate[None], problem.cases([]))
    material = MaterialFile(
        passed=evidence_of(problem, {}, {"result": held_out}).passed,
        density=problem.rig.rod.density / physics["stretch"],
        radius=settings.radius,
        **own,
    )
    result = run.freeze(problem, fitted, files := {MATERIAL_FILE: material.to_json()})
    result.facts["parameters"] = physics  # the network's weights are in the pack
    return run.finish(result, files, {"material": material.plain()})


def load_cable(path: PathLike, threads: int | None = None) -> CalibratedCable:
    """The cable in a pack from `calibrate-cable`. This checks the pack's hashes, and runs none of its code."""
    with manifest.blaming(path):
        claim = read_claim(pack := manifest.open_pack(path))
        if claim.spec.task != PROBLEM:
            raise BadInput(
                f"it is a pack of {claim.spec.task:.60}, and holds no cable; make one with `simlab calibrate-cable`"
            )
        problem = stored_problem(claim.spec, pack.members, threads)
        assert isinstance(problem, CableCalibration)
        return CalibratedCable(problem, problem.parameters.vector(claim.evidence.parameters))
