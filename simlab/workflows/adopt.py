"""Freezes a policy that was trained elsewhere."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from simlab.envs.assets import Assets
from simlab.envs.seeds import Seeds, parse_seeds
from simlab.errors import BadInput
from simlab.files import Output, PathLike, check_writable, folder_of, paths_in
from simlab.packs.signing import read_private_key
from simlab.tuning.catalogue import with_unknown_training
from simlab.tuning.evidence import UNKNOWN, SearchHistory
from simlab.workflows.result import Result, Stopwatch
from simlab.workflows.stored_policy import StoredPolicy
from simlab.workflows.train import FILES, build_result


class ForeignPolicy(NamedTuple):
    """A policy in simlab's terms, with all that is known of where it came from."""

    stored: StoredPolicy
    task: str
    history: SearchHistory
    config: Mapping[str, object] = {}
    assets: Assets = {}
    seeds: Sequence[int] = ()
    """Some that it trained on."""
    has_all_seeds: bool = False
    check: Callable[[Any], object] = lambda problem: None
    """Raises `BadInput` unless it suits the problem."""


def adopt(
    command: str,
    policy: ForeignPolicy,
    seeds: Seeds | None,
    eval_seeds: Seeds | None,
    sign: PathLike | None,
    output: Output | None,
    threads: int | None = None,
) -> Result:
    """`seeds` are all that it trained on besides `policy.seeds`, as the caller states them."""
    known = sorted({*policy.seeds, *(() if seeds is None else parse_seeds(seeds, "training seeds"))})
    stored, options = policy.stored, {"training_seeds": known or None, "held_out_seeds": eval_seeds, "threads": threads}
    problem = stored.problem(policy.task, policy.config, policy.assets, **options)
    problem.check_rules()
    try:
        policy.check(problem)
    except BadInput as error:
        raise BadInput(f"{stored.what} does not fit {policy.task}: {error}") from None
    start = problem.parameters.values(problem.parameters.start)
    drives = {name: start[name] for name in problem.in_config if stored.values}  # which stay as the config sets them
    candidate = stored._replace(values=drives | stored.values).candidate_in(problem)
    key = None if sign is None else read_private_key(sign)
    check_writable(paths_in(output, FILES))

    source = (
        "as stated by whoever packed it"
        if seeds is not None
        else "all seen by its environment"
        if policy.has_all_seeds
        else UNKNOWN
    )
    problem = with_unknown_training(problem) if source == UNKNOWN else problem
    origin = {**(policy.history.origin or {}), "training_seeds": source}
    history = policy.history.model_copy(update={"origin": origin})
    result = build_result(command, problem, candidate, history, Stopwatch(), key)
    result.facts["origin"] = origin
    if output is not None:
        result.save(folder_of(output))
    return result
