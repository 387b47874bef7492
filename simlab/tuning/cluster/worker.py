"""What a Ray worker does: set a problem up once, and evaluate pieces of it."""

import atexit
import pickle
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import ray
from gymnasium.envs.registration import EnvSpec
from ray import cloudpickle

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.installation import differences, fingerprint
from simlab.registry import CONTROLLERS, TASKS, register_controller, register_task
from simlab.tuning.catalogue import make_problem
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.own_code import controller_class, own_modules
from simlab.tuning.problem import Problem, ProblemSpec
from simlab.tuning.trainer import Trained, Trainer

PROBLEMS_KEPT = 4


class ModuleSource(NamedTuple):
    folder: Path
    file: Path
    """Within `folder`."""
    content: bytes


class ClusterJob(NamedTuple):
    """All that a worker needs. It is sent once to each."""

    installation: dict[str, str]
    spec: ProblemSpec
    assets: dict[str, bytes]
    sources: dict[str, ModuleSource]
    """The user's own modules, by name."""
    classes: bytes
    """The task's (or an environment's spec) and the controller's. They load only once `sources` can be imported."""

    @classmethod
    def of(cls, problem: Problem[Any]) -> "ClusterJob":
        sources = {
            name: ModuleSource(*place, Path(*place).read_bytes()) for name, place in own_modules(problem).items()
        }
        task = TASKS[name] if (name := problem.spec.task) in TASKS else gymnasium.spec(name)
        classes = cloudpickle.dumps((task, controller_class(problem)))  # type: ignore[no-untyped-call]
        return cls(fingerprint(), problem.spec, dict(problem.assets), sources, classes)


def work(job: Sequence[Any], candidates: Floats, cases: Sequence[int] | None, traced: bool) -> Evaluation:
    """With no `cases`, on the training ones. The job's reference is in a list, or Ray would fetch it each time."""
    problem = _set_up(job[0], (len(candidates), cases and len(cases)))
    if cases is None:
        return problem.evaluate_training(candidates, traced=traced)
    return problem.evaluate(candidates, cases, traced=traced)


def fit(job: Sequence[Any], trainer: Trainer) -> Trained:
    return trainer.fit(_set_up(job[0], None))


def check_installation(node: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    if differing := differences(theirs, ours):
        raise BadInput(f"the Ray node at {node} differs from this machine: {differing}. Install the same on every node")


@lru_cache(PROBLEMS_KEPT)
def _set_up(reference: Any, _shape: object) -> Problem[Any]:
    """A problem keeps its worlds and settled starts for one shape of piece, so each shape gets its own."""
    job: ClusterJob = ray.get(reference)
    node, spec = ray.util.get_node_ip_address(), job.spec  # type: ignore[no-untyped-call]
    check_installation(node, fingerprint(), job.installation)  # it may have joined since the start
    _make_importable(list(job.sources.values()))
    try:
        task, controller = pickle.loads(job.classes)
    except (ImportError, OSError) as error:
        raise BadInput(f"the Ray node at {node} cannot load your code: {error}. Install that on every node") from None
    for name, source in job.sources.items():
        if (file := getattr(sys.modules.get(name), "__file__", None)) and Path(file).read_bytes() != source.content:
            raise BadInput(f"the Ray node at {node} has another source of {name}, in {file}; install the same there")
    if isinstance(task, EnvSpec):
        gymnasium.registry[spec.task] = task
    elif spec.task not in TASKS:
        register_task(spec.task, task)
    if spec.controller and controller and spec.controller not in CONTROLLERS:
        register_controller(spec.controller, controller)
    seeds = spec.training_seeds, spec.held_out_seeds
    return make_problem(spec.task, spec.config, spec.controller, *seeds, 1, job.assets, as_configured=True)


def _make_importable(sources: Sequence[ModuleSource]) -> None:
    """From their own folders, with any data beside them, if this node has those. Otherwise from a copy."""
    if all((folder / file).is_file() and (folder / file).read_bytes() == content for folder, file, content in sources):
        sys.path.extend({str(source.folder) for source in sources} - set(sys.path))
        return
    copy = Path(tempfile.mkdtemp(prefix="simlab-"))
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    for _, file, content in sources:
        (copy / file).parent.mkdir(parents=True, exist_ok=True)
        (copy / file).write_bytes(content)
    sys.path.append(str(copy))
