"""The model and the report of PandaCalibration, whose recordings are synthetic."""

from dataclasses import replace

import numpy as np

from simlab.arrays import Floats
from simlab.calibration.estimates import Estimate, estimate
from simlab.calibration.fit import RobustFit
from simlab.calibration.misfit import Misfit
from simlab.calibration.panda import PandaCalibration
from simlab.calibration.recordings import Recordings
from simlab.envs.parameters import Parameters
from simlab.identification.export.xml_tree import document, parse_document
from simlab.physics.robots.robot import PAYLOAD
from simlab.workflows.calibration import report
from simlab.workflows.modelling import Modelling, trust_note
from simlab.workflows.result import Result

UNIFORM = 12**-0.5
"""The standard deviation of a uniform draw, as a share of its range."""


class PandaCalibrating(Modelling[PandaCalibration]):
    def files(self, problem: PandaCalibration, result: Result, candidate: Floats) -> dict[str, bytes]:
        spec, values = problem.rig.robot.spec(), problem.parameters.values(candidate)
        for joint in spec.joints:
            joint.damping[0], joint.frictionloss = values["damping_scale"] * joint.damping[0], values["friction"]
        payload = spec.body(PAYLOAD)
        payload.mass, payload.inertia = values["payload"], payload.inertia * values["payload"] / payload.mass
        note = trust_note(result, "Calibrated by simlab, on synthetic data")
        page = report(result, "mcp", Recordings([], [], [], []), "rad", panda_estimates(problem, candidate))
        return {"model.xml": document(parse_document(spec.to_xml()), note), **page}


def panda_estimates(problem: PandaCalibration, candidate: Floats) -> list[Estimate]:
    """About any candidate, since an interval also allows for how far that lies from the best fit."""
    drawn = [replace(one, start=np.add(one.low, one.high) / 2, spread=UNIFORM) for one in problem.parameters]
    fit, misfit = RobustFit(Parameters(*drawn), lambda tried: None), Misfit(problem.rig, problem.training, interval=0)
    fit.descend(misfit, candidate, rounds=1)  # which linearises about the candidate
    found = estimate(fit, misfit, candidate, problem.rig, {})  # the recordings have the rig's own time step
    return [one.model_copy(update={"start": problem.parameters[one.parameter].start}) for one in found]
