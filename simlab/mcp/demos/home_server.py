"""A simulated kitchen, with an air conditioner, a light and a speaker. Run it with the path of its state file."""

import sys
from pathlib import Path
from typing import Literal

from mcp.server.mcpserver import MCPServer
from pydantic import Field

from simlab.errors import unknown
from simlab.mcp.arguments import Number
from simlab.mcp.demos.state import StateFile
from simlab.mcp.tools import CHANGES, READS, make_server, tool
from simlab.validation import StrictModel

STEP = 2.0
"""°C that a working air conditioner moves the room by, from one reading to the next."""


class Room(StrictModel):
    version: Literal[1] = 1
    simulated: Literal[True] = True
    room: str = "kitchen"
    temperature_c: float = 29.4
    occupancy: bool = True
    ac_online: bool = True
    ac_target_c: float | None = None
    light_on: bool = False
    brightness_pct: float = Field(100, ge=0, le=100)


class Home:
    def __init__(self, path: Path) -> None:
        self._state = StateFile(path, Room)

    def set_ac_temperature(self, room: str, target_temperature_c: Number) -> dict[str, bool]:
        """Set the air conditioner. The call is accepted even if the unit is offline."""
        return self._set(room, **({"ac_target_c": target_temperature_c} if self._find(room).ac_online else {}))

    def set_light_state(self, room: str, on: bool) -> dict[str, bool]:
        """Turn the light on or off."""
        return self._set(room, light_on=on)

    def set_light_brightness(self, room: str, brightness_pct: Number) -> dict[str, bool]:
        """Dim the light, from 0 to 100."""
        return self._set(room, brightness_pct=brightness_pct)

    def announce(self, message: str) -> dict[str, bool]:
        """Say something on the speaker. Nothing can confirm that it was heard."""
        return {"accepted": True, "simulated": True}

    def get_room_state(self, room: str) -> dict[str, object]:
        """Read the room's sensors. Simulated time passes with each reading."""
        with self._state.lock:
            now = self._find(room)
            if now.ac_online and now.ac_target_c is not None:
                change = min(max(now.ac_target_c - now.temperature_c, -STEP), STEP)
                now = self._state.change(temperature_c=round(now.temperature_c + change, 6))
        return now.plain()

    def server(self) -> MCPServer:
        actuators = self.set_ac_temperature, self.set_light_state, self.set_light_brightness, self.announce
        tools = [*(tool(actuator, CHANGES) for actuator in actuators), tool(self.get_room_state, READS)]
        return make_server("simulated-home", "A simulated kitchen. No real device is attached.", tools)

    def _find(self, room: str) -> Room:
        state = self._state.read()
        if room.casefold() != state.room.casefold():
            raise unknown("room", room, [state.room])
        return state

    def _set(self, room: str, **fields: object) -> dict[str, bool]:
        self._find(room)
        self._state.change(**fields)
        return {"accepted": True, "simulated": True}


if __name__ == "__main__":
    Home(Path(sys.argv[1])).server().run("stdio")
