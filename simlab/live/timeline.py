"""A simulation's way through time: steps, checkpoints, undoing, and whether its state can be trusted."""

from collections.abc import Callable
from math import isfinite
from typing import Any, NamedTuple

from simlab.errors import BadInput, unknown
from simlab.live.simulation import Simulation

MAX_CHECKPOINTS = 8
CHECK_EVERY = 256
"""Steps between looks for NaN, since one costs more than a small model's step."""


class StepFault(NamedTuple):
    cause: str
    cured_by_reset: bool

    def refusal(self, operation: str) -> BadInput:
        reset = ' session.dispatch("reset") in such a cell cures it, as does a restore.' * self.cured_by_reset
        return BadInput(
            f"{operation} is refused, since the session is invalid: {self.cause}\n"
            f'Look with execute(recovery="inspect").{reset} '
            'Repair it with execute(recovery="acknowledge"), or call rebuild.'
        )


class SavedState(NamedTuple):
    load: Callable[[], None]
    frame: int


class Timeline:
    def __init__(self, simulation: Simulation, step: Callable[[float], object] | None, revision: int = 0) -> None:
        self.simulation, self.own_step, self.revision = simulation, step, revision
        self.frame, self.paused = 0, True
        self.fault: StepFault | None = None
        self.last_error: str | None = None
        self.checkpoints: dict[str, SavedState] = {}
        self._start = self._save()

    def status(self) -> dict[str, Any]:
        return {
            "time": self.simulation.time if isfinite(self.simulation.time) else None,
            "frame": self.frame,
            "revision": self.revision,
            "paused": self.paused,
            "valid": self.fault is None,
            "last_error": self.last_error,
        }

    def step(self, dt: float, check: bool) -> None:
        self.revision += 1
        try:
            self.simulation.step(dt, self.own_step)
            self.frame += 1
            if check or not self.frame % CHECK_EVERY:
                self.simulation.check()
        except BaseException as error:
            self.invalidate(f"a step failed with {explain(error)}", cured_by_reset=True)
            raise

    def checkpoint(self, name: str) -> None:
        if name not in self.checkpoints and len(self.checkpoints) == MAX_CHECKPOINTS:
            raise BadInput(f"all {MAX_CHECKPOINTS} checkpoints are in use; save over one of {list(self.checkpoints)}")
        self.checkpoints[name] = self._save()

    def restore(self, name: str | None, then: Callable[[], object]) -> None:
        """No name means the start."""
        if name is not None and name not in self.checkpoints:
            raise unknown("checkpoint", name, self.checkpoints)
        self.revision += 1
        try:
            self._load(self._start if name is None else self.checkpoints[name])
            self.paused, self.fault = True, None
            then()
        except BaseException as error:
            self.invalidate(f"restoring failed with {explain(error)}", cured_by_reset=True)
            raise

    def invalidate(self, cause: str, cured_by_reset: bool = False) -> None:
        self.fault, self.last_error, self.paused = StepFault(cause, cured_by_reset), cause, True

    def prepare_undo(self) -> Callable[[], None]:
        """A function that puts everything back as it is now, or raises an error that says why it cannot."""
        simulation, paused, fault = self.simulation, self.paused, self.fault
        model, solver = simulation.model, simulation.solver
        try:
            load_parameters, checkpoint, failure = simulation.save_parameters(), self._save(), None
        except Exception as error:
            failure = BadInput(f"no snapshot could be taken: {explain(error)}")

        def undo() -> None:
            if failure:
                raise failure
            if simulation.model is not model or simulation.solver is not solver:
                raise BadInput("the model or solver was replaced")
            load_parameters()
            self._load(checkpoint)
            self.paused, self.fault = paused, fault

        return undo

    def _save(self) -> SavedState:
        return SavedState(self.simulation.save_state(), self.frame)

    def _load(self, checkpoint: SavedState) -> None:
        checkpoint.load()
        self.frame = checkpoint.frame


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, BadInput) else f"{type(error).__name__}: {error}"
