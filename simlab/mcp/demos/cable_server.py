"""A simulated cable, moved by a skill pack. Run it with the path of its state file."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mcp.server.mcpserver import MCPServer

from simlab.errors import BadPack
from simlab.mcp.arguments import Number
from simlab.mcp.demos.state import StateFile
from simlab.mcp.tools import CHANGES, READS, make_server, tool
from simlab.packs.manifest import PACK_FILE
from simlab.validation import StrictModel

if TYPE_CHECKING:
    from simlab.arrays import Floats
    from simlab.packs.skill import Skill


class Rig(StrictModel):
    version: Literal[1] = 1
    simulated: Literal[True] = True
    pack_digest: str
    """Of the pack that was verified."""
    seed: int
    """Draws the cable."""
    applies_force: bool
    tip_m: tuple[float, float, float]


class Cable:
    def __init__(self, path: Path) -> None:
        self._state = StateFile(path, Rig)

    def move_tip(self, x_m: Number, y_m: Number, z_m: Number) -> dict[str, bool]:
        """Let the cable settle, then have the skill pull its tip to a point. The reply does not say if it got there."""
        from simlab.packs.skill import load_skill

        with self._state.lock:
            rig, skill = self._state.read(), load_skill(self._state.path.with_name(PACK_FILE))
            if skill.pack.digest != rig.pack_digest:
                raise BadPack(f"{PACK_FILE} is not the pack that was verified; run simlab demo cable --pack with it")
            with skill.make_env() as env:
                observation, _ = env.reset(seed=rig.seed, options={"target": [x_m, y_m, z_m]})
                ended = False
                while not ended:
                    observation, _, terminated, truncated, _ = env.step(skill(observation) * rig.applies_force)
                    ended = terminated or truncated
            self._state.change(tip_m=observed(skill, observation, "tip_position"))
        return {"accepted": True, "simulated": True}

    def read_tip(self, x_m: Number, y_m: Number, z_m: Number) -> dict[str, object]:
        """Where the simulation left the tip, and how far that is from a point."""
        tip = self._state.read().tip_m
        return {
            "simulated": True,
            "tip_m": dict(zip("xyz", tip, strict=True)),
            "distance_m": math.dist(tip, (x_m, y_m, z_m)),
        }

    def server(self) -> MCPServer:
        tools = tool(self.move_tip, CHANGES), tool(self.read_tip, READS)
        return make_server("simulated-cable", "A simulated cable. No real robot is attached.", tools)


def observed(skill: "Skill", observation: "Floats", name: str) -> "Floats":
    return skill.task.observation.split(observation)[name]


if __name__ == "__main__":
    Cable(Path(sys.argv[1])).server().run("stdio")
