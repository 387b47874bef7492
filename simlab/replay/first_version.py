"""Version 1 of a replay's data, which only a verifier still works out."""

from simlab.replay.data import DATA_BYTES, episode_table, figures
from simlab.replay.recordings import recordings
from simlab.replay.room import Json, size_of
from simlab.tuning.evidence import Evidence, SearchHistory
from simlab.tuning.traces import Traces


def first_replay_data(evidence: Evidence, traces: Traces, record: SearchHistory | None, digest: str) -> Json:
    """It has no scenery or wording, lists the episodes in their own order, and thins every track evenly."""
    order = sorted(range(len(evidence.episodes)), key=lambda at: evidence.episodes[at].merit)
    table = episode_table(evidence, traces, order, listed=range(len(order)))
    data = {"version": 1, **figures(evidence, record, digest), "episodes": table}
    room = DATA_BYTES - size_of(data)
    return data | {"recordings": recordings(evidence, traces, order, room, keep_peaks=False)}
