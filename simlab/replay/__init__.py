"""Evidence and traces as one HTML page that needs no server and no network."""

from simlab.replay.data import replay_data
from simlab.replay.page import embedded_data, render_replay
from simlab.replay.scenery import Scenery

__all__ = ["Scenery", "embedded_data", "render_replay", "replay_data"]
