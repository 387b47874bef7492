"""What identification and calibration add to their problem: they read users' files, and write a model and a report.

The commands and an agent's runs both go through this, so they give the same files.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from simlab.arrays import Floats
from simlab.envs.assets import Assets, file_fields
from simlab.errors import DISTRUST
from simlab.files import PathLike
from simlab.interruption import StageProgress
from simlab.packs.manifest import PACK_FILE
from simlab.tuning.problem import Problem
from simlab.workflows.result import Result

ProblemT = TypeVar("ProblemT", bound=Problem[Any])


class Sources(NamedTuple):
    """A user's files, which a problem holds only in part."""

    recordings: Sequence[PathLike] = ()
    tests: Sequence[PathLike] = ()
    model: PathLike = "panda"


class Modelling(ABC, Generic[ProblemT]):
    def __init__(self, task: str, sources: Sources) -> None:
        self.task, self.sources = task, sources

    def read(self, values: Mapping[str, object], progress: StageProgress) -> tuple[Mapping[str, object], Assets]:
        """The problem's config and assets, from the other config fields and the sources."""
        return values, {}

    def check_testable(self, problem: ProblemT, candidate: Floats) -> None:
        """Refuse a candidate that the held-out cases cannot judge, while another can still be chosen."""
        return

    def members(self, problem: ProblemT, candidate: Floats) -> dict[str, bytes]:
        """What the pack holds besides the usual."""
        return {}

    @abstractmethod
    def files(self, problem: ProblemT, result: Result, candidate: Floats) -> dict[str, bytes]:
        """The model and the report, by their paths in the output folder. The findings go into the result's `facts`."""

    def _with_asset(
        self, config: Mapping[str, object], assets: Assets, field: str, content: bytes
    ) -> tuple[Mapping[str, object], Assets]:
        name = file_fields(self.task)[field].name_of(field, content)
        return {**config, field: name}, {**assets, name: content}


def trust_note(result: Result, made: str) -> str:
    """The comment at the top of an exported model. `made` says how it was made, as in "Calibrated by simlab"."""
    if result.passed:
        return f"{made}; it passed its gates"
    missed = ", ".join(gate.metric for gate in result.evidence.gates[1:] if not gate.passed)
    return f"{DISTRUST}: this fit missed its gates" + f" ({missed})" * bool(missed)


def finish(result: Result, files: Mapping[str, bytes], output: PathLike | None) -> Result:
    """For a command, whose report takes the place of the replay, and whose model that of the controller file."""
    result.files = {**files, PACK_FILE: result.files[PACK_FILE]}
    if output is not None:
        result.save(Path(output))
    return result
