"""Evidence and traces as one HTML page that needs no server and no network."""

from simlab.replay.data import replay_data
from simlab.replay.page import embedded_data, render_replay

__all__ = ["embedded_data", "render_replay", "replay_data"]
