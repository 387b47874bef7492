"""All that a replay shows, as plain JSON data.

Users' names are stored as values, never as keys, and seeds as text, since JavaScript reorders keys
that look like numbers and rounds integers beyond 2**53.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import JsonValue

from simlab.replay.recordings import recordings
from simlab.replay.room import Json, evenly, size_of, while_they_fit
from simlab.replay.scenery import Scenery
from simlab.tuning.evidence import Episode, Evidence, SearchHistory, Values, Wording
from simlab.tuning.traces import Traces

VERSION = 2
DATA_BYTES = 4_800_000
"""With the page's own text, this stays under 5 MB."""
TEN_EPISODES_BYTES = 2_600_000
"""With the scenery. The page's own text, the parameters and the training curve leave them under 3 MB."""
TABLE_BYTES = 3_000_000
MOST_NUMBERS = 6_000
"""Of all parameters together."""
MOST_ROUNDS = 500


def replay_data(
    evidence: Evidence, traces: Traces, record: SearchHistory | None, digest: str, scenery: Scenery | None = None
) -> Json:
    """The data of the page for the evidence file whose SHA-256 is `digest`. Episodes come with the worst first.

    It depends on nothing but the arguments, not even on the order of the traces, so a verifier can recompute it.
    """
    order, drawn = evidence.worst_first(), (scenery or Scenery()).plain()
    data = {
        "version": VERSION,
        **figures(evidence, record, digest),
        **drawn,
        "wording": (evidence.wording or Wording()).plain(),
        "checks": None,
        "episodes": episode_table(evidence, traces, order, listed=order),
    }
    most = (TEN_EPISODES_BYTES - size_of(drawn)) // 10
    return data | {"recordings": recordings(evidence, traces, order, DATA_BYTES - size_of(data), most)}


def figures(evidence: Evidence, record: SearchHistory | None, digest: str) -> Json:
    return {
        "digest": digest,
        "task": evidence.task,
        "engine": evidence.engine,
        "controller": evidence.controller,
        "passed": evidence.passed,
        "labels": list(evidence.labels),
        "summary": _summary(evidence),
        "comparisons": [{"name": name, **one.plain()} for name, one in evidence.comparisons.items()],
        "gates": [gate.plain() for gate in evidence.gates],
        "parameters": _parameters(evidence.parameters),
        "training": _training(record) if record else None,
        "plots": [plot.plain() for plot in evidence.plots],
    }


def _summary(evidence: Evidence) -> list[Json]:
    episodes = evidence.runs()
    return [
        {"name": name, **summary.plain(), "failures": _failures(episodes.get(name, []))}
        for name, summary in evidence.summary.items()
    ]


def _failures(episodes: list[Episode]) -> list[Json]:
    reasons = Counter(episode.reason for episode in episodes if episode.success is False and episode.same_as is None)
    return [{"reason": reason, "count": count} for reason, count in reasons.most_common(5)]


def _parameters(parameters: Values) -> list[Json]:
    """Each parameter's shape and flat values. Only the longest are cut, and only if there are too many numbers."""
    flat = {name: list(_numbers(value)) for name, value in parameters.items()}
    left = MOST_NUMBERS
    for done, name in enumerate(sorted(flat, key=lambda name: len(flat[name]))):
        flat[name] = flat[name][: max(1, left // (len(flat) - done))]
        left -= len(flat[name])
    return [
        {"name": name, "shape": list(np.array(value, dtype=object).shape), "values": flat[name]}
        for name, value in parameters.items()
    ]


def _numbers(value: JsonValue) -> Iterator[JsonValue]:
    if isinstance(value, list):
        for item in value:
            yield from _numbers(item)
    else:
        yield value


def _training(record: SearchHistory) -> Json:
    rounds = [record.rounds[index].plain() for index in evenly(len(record.rounds), MOST_ROUNDS)]
    curve = [record.curve[index].plain() for index in evenly(len(record.curve), MOST_ROUNDS)] if record.curve else None
    runs = [{"name": f"seed {run.seed}", **run.summary.plain()} for run in record.runs] if record.runs else None
    seed = "unknown" if record.seed is None else str(record.seed)
    facts = {"optimiser": record.optimiser, "seed": seed, "candidates": record.candidates}
    return facts | {"rounds": rounds, "steps": record.steps, "curve": curve, "runs": runs}


def episode_table(evidence: Evidence, traces: Traces, order: Sequence[int], listed: Sequence[int]) -> Json:
    """A row for each episode, as `listed`. If there is no room for all, traced ones stay, then the first in `order`."""
    episodes, traced = evidence.episodes, traces.get("result", {})
    metrics = list(dict.fromkeys(name for episode in episodes for name in episode.metrics))
    baseline = {episode.seed: episode for episode in evidence.baseline}

    by_need = sorted(order, key=lambda at: episodes[at].seed not in traced)
    rows = (_row(episodes[at], baseline.get(episodes[at].seed), metrics) for at in by_need)
    kept = dict(zip(by_need, while_they_fit(rows, TABLE_BYTES), strict=False))
    return {"count": len(episodes), "metrics": metrics, "rows": [kept[at] for at in listed if at in kept]}


def _row(episode: Episode, baseline: Episode | None, metrics: list[str]) -> Json:
    return {
        "seed": str(episode.seed),
        **_outcome(episode),
        "metrics": [_rounded(episode.metrics.get(name)) for name in metrics],
        "baseline": _outcome(baseline) if baseline else None,
    }


def _outcome(episode: Episode) -> Json:
    outcome = {"success": episode.success, "reason": episode.reason, "time": _rounded(episode.time)}
    return outcome | {"return": _rounded(episode.episode_return)}


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.6g}")
