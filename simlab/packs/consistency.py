"""What can be held against a pack before anything is run: parts that disagree, and a page that is not theirs."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from simlab.errors import BadInput, BadPack
from simlab.hashing import sha256
from simlab.npz import read_npz
from simlab.packs import format1, manifest
from simlab.packs.claim import TRAINING, Claim
from simlab.packs.comparison import differences
from simlab.packs.manifest import Pack
from simlab.physics.drawing.geoms import SCENE_FILE
from simlab.replay import Scenery, replay_data
from simlab.replay.first_version import first_replay_data
from simlab.replay.page import split_page, viewer_version
from simlab.tuning.evidence import Episode
from simlab.tuning.traces import Traces
from simlab.tuning.twins import Stretches

MAX_REPLAY_BYTES = 6 * 2**20
ROUNDING = 1e-6
RESERVED_NAMES = {"result", "baseline", "untuned", TRAINING}


def read_traces(pack: Pack, claim: Claim) -> Traces:
    seeds = {whose: {str(one.seed) for one in episodes} for whose, episodes in claim.evidence.runs().items()}
    traces: Traces = {}
    for name, array in read_npz(pack.members[manifest.TRACES], manifest.TRACES).items():
        if not (match := re.fullmatch(r"(result|baseline)/(\d+)/(.+)", name)) or match[2] not in seeds.get(
            match[1], ()
        ):
            raise BadPack(f"{manifest.TRACES}: {name!r:.80} is not expected, since it is of no episode")
        traces.setdefault(match[1], {}).setdefault(int(match[2]), {})[match[3]] = array
    for whose, own in traces.items():
        for seed, trace in own.items():
            where, frames = f"{manifest.TRACES}: {whose}/{seed}", np.shape(trace.get("time", ()))
            if frames == (0,):
                raise BadPack(f"{where}/time is missing")
            for name, array in trace.items():
                if not frames or array.shape[:1] != frames or not np.isfinite(array).all():
                    raise BadPack(f"{where}/{name:.80}, of shape {array.shape}, has not a finite row for each frame")
    return traces


def read_stretches(pack: Pack, claim: Claim) -> dict[str, Stretches]:
    arrays = (
        read_npz(pack.members[manifest.STRETCHES], manifest.STRETCHES) if manifest.STRETCHES in pack.members else {}
    )
    found = {}
    for whose, (episodes, _) in claim.runs().items():
        tables = [arrays.pop(f"{whose}/{name}", none) for name, none in Stretches()._asdict().items()]
        for least, table in enumerate(tables, 1):
            sound = table.ndim == 2 and table.shape[1] >= least and table.dtype == float and np.isfinite(table).all()
            if not (sound and np.isin(table[:, 0], np.arange(2 * len(episodes))).all()):
                raise BadPack(f"{manifest.STRETCHES}: those of {whose:.80} are not tables of its episodes")
        found[whose] = Stretches(*tables)
    if arrays:
        raise BadPack(f"{manifest.STRETCHES}: {min(arrays)!r:.80} is not expected")
    return found


def contradictions(pack: Pack, claim: Claim, traces: Traces, stretches: dict[str, Stretches]) -> Iterator[str]:
    spec, evidence, search = claim.spec, claim.evidence, claim.training.search
    seeds = [*spec.training_seeds, *spec.held_out_seeds]
    from_elsewhere = search.has_unknown_seeds and not (search.rounds or search.seal)
    if (
        not ((spec.training_seeds or from_elsewhere) and spec.held_out_seeds)
        or len(set(seeds)) < len(seeds)
        or min(seeds) < 0
    ):
        yield f"{manifest.PROBLEM}: its seeds are missing, negative or repeated; the two sets must not overlap"
        return
    for whose, (episodes, summary) in claim.runs().items():
        if spec.controller is not None:  # then the cases are the seeds
            yield from wrong_cases(whose, episodes, spec.training_seeds if whose == TRAINING else spec.held_out_seeds)
        if not episodes or summary is None:
            yield f"{place_of(whose)}, or their summary, are missing"
            return
        own = [one for one in episodes if one.same_as is None] or episodes
        counted: dict[str, object] = {
            "episodes": len(own),
            "successes": sum(bool(one.success) for one in own) if evidence.judged_by == "success" else None,
            "mean_time": sum(one.time / len(own) for one in own),
            "mean_return": sum((one.episode_return or 0.0) / len(own) for one in own),
        }
        yield from differences(summary.model_dump(include=set(counted)), counted, ROUNDING, place_of(whose, True))
        for index, one in enumerate(episodes):
            if one.metrics.keys() != episodes[0].metrics.keys():
                yield f"{place_of(whose)}[{index}] has other metrics than the first"
    if odd := (evidence.summary.keys() - evidence.runs().keys()) | (evidence.controls.keys() & RESERVED_NAMES):
        yield f"{manifest.EVIDENCE}: {min(odd)!r:.80} has no episodes of its own"
    if evidence.passed != all(gate.passed for gate in evidence.gates):
        yield f"{manifest.EVIDENCE}: passed is {evidence.passed}, but its gates say otherwise"
    trained = claim.training.summary
    if search.rounds and trained and not search.seal and not len(stretches[TRAINING].actions):  # chaos may not repeat
        implied = {"candidates": search.candidates, "best_cost": trained.mean_cost}
        last = search.rounds[-1].model_dump(include=set(implied))
        yield from differences(last, implied, ROUNDING, f"{manifest.TRAINING}: the last round")
    if "result" not in traces and spec.controller is not None and pack.version > 1:
        yield f"{manifest.TRACES} has no episode of the result"


def wrong_cases(whose: str, episodes: Sequence[Episode], cases: Sequence[int]) -> Iterator[str]:
    if len(episodes) != len(cases):
        yield f"{place_of(whose)} has {len(episodes):,} entries, but {manifest.PROBLEM} gives {len(cases):,} cases"
    elif [one.seed for one in episodes] != list(cases):
        yield f"{place_of(whose)} has other seeds than {manifest.PROBLEM} gives"


def page_faults(pack: Pack, claim: Claim, traces: Traces) -> Iterator[str]:
    """The page must be a released viewer around the data that follow from the pack's own evidence and traces."""
    if len(page := pack.members[manifest.REPLAY]) > MAX_REPLAY_BYTES:
        raise BadPack(f"{manifest.REPLAY} is larger than the limit of {MAX_REPLAY_BYTES // 2**20} MiB")
    try:
        markup, shown = split_page(page.decode(errors="replace"))
    except BadInput as error:
        raise BadPack(f"{manifest.REPLAY}: {error}") from None
    version = 1 if pack.version == 1 else viewer_version(markup)
    sources = claim.evidence, traces, claim.training.search, sha256(pack.members[manifest.EVIDENCE])
    if (version or shown.get("version")) == 1:
        data = first_replay_data(*sources)
    else:
        data = replay_data(*sources, Scenery.read(pack.members.get(SCENE_FILE)))
    data = format1.page_data(data) if pack.version == 1 else data
    yield from differences(shown, data, 0, manifest.REPLAY, whole=True)
    if not (format1.is_released_viewer(markup, data) if pack.version == 1 else version):
        yield f"{manifest.REPLAY} is not the page that its data make in this simlab or any earlier release"


def place_of(whose: str, summary: bool = False) -> str:
    """Where a pack keeps someone's episodes, or their summary."""
    if whose == TRAINING:
        return f"{manifest.TRAINING}: {'summary' if summary else 'episodes'}"
    field = {"result": "episodes", "baseline": whose, "untuned": whose}.get(whose, f"controls: {whose:.80}")
    return f"{manifest.EVIDENCE}: {f'summary: {whose:.80}' if summary else field}"
