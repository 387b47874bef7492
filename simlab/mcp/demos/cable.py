"""The cable demo: a verified skill pack is the actuator, and the simulation is the sensor."""

from pathlib import Path

import numpy as np

import simlab
from simlab.actions.contract import parse_contract
from simlab.envs.tasks.cable import CableEndReach
from simlab.errors import BadInput, BadPack
from simlab.files import PathLike
from simlab.mcp.demos.cable_server import Rig, observed
from simlab.mcp.demos.folder import write_folder
from simlab.packs.manifest import PACK_FILE
from simlab.packs.skill import Skill
from simlab.physics.cable.model import ANCHOR

POLL_INTERVAL = 1.0
"""Simulated seconds."""
SEED = 1_000_000
"""Draws the cable and its goal. It is far from the seeds that training uses by default."""
INSIDE_REACH = 0.995
"""A goal is drawn in to this share of its distance from the anchor, so that rounding cannot put it out of reach."""


def set_up_cable(pack: PathLike, applies_force: bool = True) -> Path:
    skill = _verified(pack)
    if not isinstance(skill.task, CableEndReach):
        raise BadInput(f"{pack} is a skill for {skill.spec.task}; give a cable's, or leave out --pack to train one")
    with skill.make_env() as env:
        observation, _ = env.reset(seed=SEED)
    tip, goal = (observed(skill, observation, name) for name in ("tip_position", "target"))
    x, y, z = np.round(ANCHOR + INSIDE_REACH * (goal - ANCHOR), 4)
    contract = {
        "goal": "move_cable_tip",
        "reason": "[simulated] The cable's tip is away from its goal",
        "target": {"type": "cable"},
        "constraints": {"x_m": x, "y_m": y, "z_m": z},
        "risk": "low",
        "verification": {
            "condition": {"path": "distance_m", "op": "le", "value": skill.task.config.tolerance},
            "timeout_seconds": 3,
            "retry_limit": 1,
        },
    }
    rig = Rig(pack_digest=skill.pack.digest, seed=SEED, applies_force=applies_force, tip_m=tuple(tip))
    return write_folder("cable", parse_contract(contract), rig, {PACK_FILE: skill.pack.zipped()})


def _verified(pack: PathLike) -> Skill:
    report = simlab.verify_pack(pack)
    for check in (report.integrity, report.reproduction, report.signature):
        if check.status in ("failed", "impossible"):
            raise BadPack(f"{pack} is not verified, so it may not act: {check.detail}")
    skill = simlab.load_skill(pack)
    if skill.pack.digest != report.digest:
        raise BadPack(f"{pack} changed while it was being verified")
    return skill
