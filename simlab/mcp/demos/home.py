"""The smart-home demo: the mock model proposes to cool a simulated kitchen."""

from pathlib import Path

from simlab.actions.contract import parse_contract
from simlab.archetype.mock import Mock
from simlab.archetype.proposal import propose
from simlab.mcp.demos.folder import write_folder
from simlab.mcp.demos.home_server import Room

POLL_INTERVAL = 60.0
"""Simulated seconds."""


async def set_up_home(ac_online: bool = True) -> Path:
    room = Room(ac_online=ac_online)
    reading = room.model_dump_json(include={"simulated", "room", "temperature_c", "occupancy"})
    proposal = await propose(Mock(), "mock", json_events=[reading])
    return write_folder("home", parse_contract(proposal.contract), room)
