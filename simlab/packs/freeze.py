"""Makes a pack: the one place where parameters meet held-out cases."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from simlab.arrays import Floats
from simlab.controllers.file import ControllerFile
from simlab.controllers.onnx_graph import ONNX
from simlab.envs.config import with_engine
from simlab.envs.gym_task import UNREPEATABLE
from simlab.errors import BadInput, BadPack
from simlab.hashing import sha256
from simlab.npz import write_npz
from simlab.packs import manifest
from simlab.packs.archive import MAX_PACK_BYTES, check_size
from simlab.packs.claim import TRAINING, Limits, Training, read_claim
from simlab.packs.consistency import MAX_REPLAY_BYTES, contradictions, read_stretches, read_traces
from simlab.packs.manifest import Pack, with_manifest
from simlab.packs.provenance import installed_source, installed_versions
from simlab.physics.drawing.geoms import SCENE_FILE
from simlab.replay import Scenery, render_replay, replay_data
from simlab.tuning.assessment import assess
from simlab.tuning.evidence import UNTUNED, Evidence, SearchHistory
from simlab.tuning.problem import Baseline, Problem
from simlab.tuning.stretches import StretchRecorder
from simlab.tuning.traces import MAX_BYTES, Traces, flatten, within

ROOM = MAX_PACK_BYTES - 10 * 2**20
"""For assets and arrays, which deflate little. The rest is for the page, the scenery, the documents and the source."""
LEAST_TRACE_BYTES = 2 * 2**20
MOST_NUMBERS_AS_TEXT = 200
MOST_CONTROL_TWINS = 256
"""Negative controls run to the horizon, so twins for each of many would take longer than all else."""
NO_ROOM = "Not every chaotic episode's stretches fit in the pack, so it may verify only on the same kind of CPU"
CARRIES_OVER = (
    "the environment does not repeat an episode from its seed. Draw from its np_random, and register it without "
    "wrappers that remember earlier episodes, such as NormalizeReward: simlab's PPO normalises by itself"
)


class Frozen(NamedTuple):
    evidence: Evidence
    traces: Traces
    pack: Pack


def freeze(problem: Problem[Any], candidate: Floats, history: SearchHistory, extra: Mapping[str, bytes] = {}) -> Frozen:
    """Evaluate final parameters on the held-out cases, and pack them with that evidence and any `extra` members."""
    spec, members, cases = problem.spec, {**problem.assets, **extra}, problem.cases(problem.spec.held_out_seeds)
    policy = ControllerFile(task=spec.task, controller=spec.controller, parameters=problem.parameters.values(candidate))
    if candidate.size > MOST_NUMBERS_AS_TEXT:
        policy = policy.model_copy(update={"parameters": {}, "arrays": manifest.PARAMETERS})
        members[manifest.PARAMETERS] = write_npz(problem.parameters.layout.split(candidate))
    room, labels = ROOM - sum(map(len, members.values())), history.labels()

    def take_room(size: int) -> bool:
        nonlocal room
        fits = size <= room - LEAST_TRACE_BYTES
        room -= size * fits
        labels.extend([] if fits or NO_ROOM in labels else [NO_ROOM])
        return fits

    entrants = {"result": Baseline(problem, candidate), **problem.baselines()}
    guides = {TRAINING: StretchRecorder(spec.training_seeds, take_room)}
    sampled = entrants.keys() - {"result", "baseline", UNTUNED} if len(cases) > MOST_CONTROL_TWINS else set()
    guides |= {whose: StretchRecorder(cases, take_room, whose in sampled) for whose in entrants}
    guides["result"].keeps_all = guides[TRAINING].keeps_all = spec.controller == ONNX
    training = Training(search=history, summary=None, episodes=[])
    if spec.training_seeds:
        trained = problem.guided(guides[TRAINING]).evaluate_training(candidate[None])
        training = Training(search=history, summary=trained.summary(), episodes=trained.episodes())
    evidence, traces = assess(
        {whose: Baseline(own.guided(guides[whose]), one) for whose, (own, one) in entrants.items()}, cases
    )
    evidence = evidence.model_copy(update={"labels": [*evidence.labels, *labels]})
    scenery = Scenery.of(problem, traces)
    members = {name: content for name, content in members.items() if name != SCENE_FILE} | scenery.members()
    traces = within(traces, min(max(room, LEAST_TRACE_BYTES), MAX_BYTES))
    stretches = {whose: kept._asdict() for whose, guide in guides.items() if (kept := guide.stretches())}
    stated = evidence.model_dump_json(indent=1, exclude={"parameters"}).encode() + b"\n"
    members |= {
        manifest.PROBLEM: spec.model_copy(update={"config": with_engine(spec.config, evidence.engine)}).to_json(),
        manifest.POLICY: policy.to_json(),
        manifest.LIMITS: Limits(limits=with_engine(problem.limits(), evidence.engine)).to_json(),
        manifest.EVIDENCE: stated,
        manifest.TRAINING: training.to_json(),
        manifest.STRETCHES: write_npz(
            {f"{whose}/{name}": own[name] for whose, own in stretches.items() for name in own}
        ),
        manifest.TRACES: write_npz(flatten(traces)),
        manifest.REPLAY: render_replay(replay_data(evidence, traces, history, sha256(stated), scenery)).encode(),
        manifest.VERSIONS: installed_versions().to_json(),
        manifest.README: Path(__file__).with_name("pack_readme.md").read_bytes(),
    }
    return Frozen(evidence, traces, _sound(with_manifest(members | installed_source()), evidence))


def _sound(pack: Pack, evidence: Evidence) -> Pack:
    """The pack, unless a verifier would refuse it."""
    try:
        check_size(len(pack.members) + 1, size := sum(map(len, pack.members.values())))
        if len(pack.members[manifest.REPLAY]) > MAX_REPLAY_BYTES or (
            size > ROOM and len(pack.zipped()) > MAX_PACK_BYTES - 1000
        ):
            raise BadPack("it or its page is larger than the limit; use fewer seeds, or smaller files")
        claim = read_claim(pack)
        for fault in contradictions(pack, claim, read_traces(pack, claim), read_stretches(pack, claim)):
            raise BadPack(fault)
    except BadPack as error:
        cause = CARRIES_OVER if UNREPEATABLE in evidence.labels else error
        raise BadInput(f"no pack was written, since it could not be verified: {cause}") from None
    return pack
