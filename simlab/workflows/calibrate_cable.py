"""From a cable's tracked markers to its material, and to a model that predicts its motion."""

import json
from collections.abc import Mapping, Sequence

from simlab.arrays import Floats
from simlab.calibration.cables.markers import read_recordings
from simlab.calibration.cables.prediction import CalibratedCable
from simlab.calibration.cables.problem import CableCalibration
from simlab.envs.assets import Assets, read_config
from simlab.envs.material import MATERIAL_FILE, MaterialFile
from simlab.errors import BadInput
from simlab.files import PathLike, as_paths
from simlab.interruption import StageProgress
from simlab.packs import manifest
from simlab.packs.claim import read_claim
from simlab.tuning.assessment import evidence_of
from simlab.tuning.catalogue import stored_problem
from simlab.workflows.calibration import Calibrating, run_calibration
from simlab.workflows.modelling import Sources
from simlab.workflows.result import Result

PROBLEM = "CableCalibration-v0"


def calibrate_cable(
    recordings: PathLike | Sequence[PathLike],
    *,
    test: PathLike | Sequence[PathLike] = (),
    sign: PathLike | None = None,
    output: PathLike | None = None,
    threads: int | None = None,
    progress: StageProgress = lambda stage, share: None,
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
    work = CableCalibrating(PROBLEM, Sources(as_paths(recordings), as_paths(test)))
    return run_calibration(work, values, sign, output, threads, progress)


class CableCalibrating(Calibrating[CableCalibration]):
    model_file = MATERIAL_FILE

    def read(self, values: Mapping[str, object], progress: StageProgress) -> tuple[Mapping[str, object], Assets]:
        config, assets = read_config(self.task, values)
        clips, held = read_recordings(self.sources.recordings, self.sources.tests, config)
        return self._with_asset(config.plain() | {"held": held}, assets, "recordings", clips.to_bytes())

    def members(self, problem: CableCalibration, candidate: Floats) -> dict[str, bytes]:
        physics = CalibratedCable(problem, candidate).parameters
        held_out = problem.evaluate(candidate[None], problem.cases([]))
        material = MaterialFile(
            passed=evidence_of(problem, {}, {"result": held_out}).passed,
            density=problem.rig.rod.density / physics["stretch"],
            radius=problem.config.radius,
            **{name: physics[name] for name in ("stiffness", "damping", "drag", "curvature")},
        )
        return {MATERIAL_FILE: material.to_json()}

    def files(self, problem: CableCalibration, result: Result, candidate: Floats) -> dict[str, bytes]:
        assert result.pack is not None
        material = result.pack.members[MATERIAL_FILE]
        result.facts["parameters"] = CalibratedCable(problem, candidate).parameters  # the pack has the network's
        facts = {"material": json.loads(material), "length": float(problem.setup.length)}
        return {MATERIAL_FILE: material, **self._report(problem, result, **facts)}


def load_cable(path: PathLike, threads: int | None = None) -> CalibratedCable:
    """Load a calibrated cable, to `predict` its motion. This checks the pack's hashes, and runs none of its code.

    Args:
        path: A pack from `calibrate_cable`, or the folder that holds it.
        threads: How many a prediction uses; by default all cores.
    """
    with manifest.blaming(path):
        claim = read_claim(pack := manifest.open_pack(path))
        if claim.spec.task != PROBLEM:
            raise BadInput(
                f"it is a pack of {claim.spec.task:.60}, and holds no cable; make one with `simlab calibrate-cable`"
            )
        problem = stored_problem(claim.spec, pack.members, threads)
        assert isinstance(problem, CableCalibration)
        return CalibratedCable(problem, problem.parameters.vector(claim.evidence.parameters))
