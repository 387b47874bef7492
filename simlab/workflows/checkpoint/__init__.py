"""Keeps a training on disk as it goes. A search resumes by replaying its rounds, and PPO from its saved state."""

import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.controllers.file import ControllerFile
from simlab.ctrl_c import delaying_ctrl_c
from simlab.errors import BadInput
from simlab.files import Output, check_writable, folder_of, read_text, write_new, writing
from simlab.npz import write_npz
from simlab.packs.manifest import POLICY
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import SearchHistory
from simlab.tuning.problem import Problem
from simlab.tuning.trainer import ProgressStore, Trained
from simlab.workflows.checkpoint.header import Header
from simlab.workflows.checkpoint.rounds import read_arrays, read_round, write_round

FOLDER, HEADER, LOCK, LEARNER = "simlab-checkpoint", "header.json", "lock", "learner.npz"


class Checkpoint:
    """A context manager. It is removed if the block succeeds; otherwise the exception's note says how to resume."""

    def __init__(self, output: Output, results: Sequence[str], header: Header, resume: bool) -> None:
        """`output` is the training's folder, or makes it. `results` are the files that will be written, in order."""
        self._output, self._results, self._header, self._resume = output, results, header, resume
        self._held, self._ours = ExitStack(), False

    @property
    def output(self) -> Path:
        self._output = folder_of(self._output)
        return self._output

    def __enter__(self) -> Self:
        """Refuse at once what would be refused later. Nothing is written before the first round ends."""
        if not callable(self._output):
            self._check_results()
            if self._path(HEADER).exists():
                self._take()
            elif self._resume:
                raise BadInput(f"there is no checkpoint in {self.output}; check the folder, or leave out --resume")
            else:
                check_writable([self._path(HEADER)])
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        with delaying_ctrl_c(), self._held:
            if self._ours and error is None:
                shutil.rmtree(self.output / FOLDER, ignore_errors=True)
            elif self._ours and isinstance(error, KeyboardInterrupt) and self._is_finished():
                shutil.rmtree(self.output / FOLDER, ignore_errors=True)
                error.add_note(f"The training had just finished, and its results are in {self.output}")
            elif self._ours and error is not None:
                options = shlex.join(["--output", str(self.output), "--resume"])
                error.add_note(f"The finished rounds are kept. To go on, repeat the command with {options}")
                if self._path(POLICY).exists():
                    error.add_note(f"The last good policy, which --policy can start from, is {self._path(POLICY)}")

    def recording(self, evaluate: Callable[[Floats], Evaluation], seed: int) -> Callable[[Floats], Evaluation]:
        """Like `evaluate`, for the search with this seed. A round is run and recorded, unless it was already."""
        numbers = count(1)

        def next_round(candidates: Floats) -> Evaluation:
            name = f"round-{next(numbers):06}{f'-of-{seed}' if seed else ''}.npz"
            if self._resume and (recorded := read_round(self._path(name), candidates)):
                return recorded
            self._keep(name, write_round(candidates, evaluation := evaluate(candidates)))
            return evaluation

        return next_round

    def state(self, problem: Problem[Any], seed: int) -> ProgressStore:
        """For a trainer that learns. Its latest policy is kept beside it, as a controller file."""

        def store(arrays: Mapping[str, NDArray[Any]], candidate: Floats) -> None:
            spec, values = problem.spec, problem.parameters.values(candidate)
            self._keep(LEARNER, write_npz({**arrays, "seed": np.array(str(seed))}))
            self._keep(POLICY, ControllerFile(task=spec.task, controller=spec.controller, parameters=values).to_json())

        def load() -> dict[str, NDArray[Any]] | None:
            arrays = read_arrays(self._path(LEARNER)) if self._resume else {}
            return arrays if str(arrays.get("seed")) == str(seed) else None

        return ProgressStore(load, store)

    def finish_run(self, result: Trained) -> None:
        arrays = {"parameters": result.parameters, "history": np.array(result.history.to_json())}
        self._keep(f"run-{result.history.seed}.npz", write_npz(arrays))

    def finished_run(self, seed: int) -> Trained | None:
        if not (self._resume and (arrays := read_arrays(path := self._path(f"run-{seed}.npz")))):
            return None
        return Trained(arrays["parameters"], SearchHistory.parse(arrays["history"].item(), str(path)))

    def _keep(self, name: str, content: bytes) -> None:
        """An earlier file of that name stays whole until this one is."""
        if not self._ours:
            self._take()
        draft = self._path(f"{name}.new")
        draft.unlink(missing_ok=True)
        write_new({draft: content})
        with writing(self._path(name)):
            draft.replace(self._path(name))

    def _take(self) -> None:
        """Hold the folder against other runs, until this one ends or its process dies."""
        with ExitStack() as held, writing(self.output / FOLDER):
            self._path(LOCK).parent.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(self._path(LOCK), blocking=False))
            except Timeout:
                raise BadInput(
                    f"another training is running in {self.output}; wait for it, or choose another --output"
                ) from None
            if self._path(HEADER).exists():
                self._check_header()
            else:
                self._begin()
            self._held, self._ours = held.pop_all(), True

    def _begin(self) -> None:
        try:
            self._check_results()  # another run may have come and gone during the first round
            write_new({self._path(HEADER): self._header.to_json()})
        except BaseException:
            shutil.rmtree(self.output / FOLDER, ignore_errors=True)
            raise

    def _check_header(self) -> None:
        if not self._resume:
            raise BadInput(
                f"{self.output} holds the checkpoint of an unfinished training; add --resume to go on with it, "
                f"choose another --output, or remove {self.output / FOLDER}"
            )
        theirs = Header.parse(read_text(self._path(HEADER)), f"{self._path(HEADER)} is damaged or of another simlab")
        if differing := theirs.differences_from(self._header):
            raise BadInput(
                f"the checkpoint in {self.output} is of another training: {differing}. "
                "Resume it as it was started, or start afresh in another --output"
            )

    def _check_results(self) -> None:
        paths = [self.output / name for name in self._results]
        if self._resume and self._is_finished():
            raise BadInput(f"the training in {self.output} has finished, so there is nothing to resume")
        check_writable(paths[-1:] if self._resume else paths)  # a killed run may have written all but the last

    def _is_finished(self) -> bool:
        return all((self.output / name).exists() for name in self._results)

    def _path(self, name: str) -> Path:
        return self.output / FOLDER / name
