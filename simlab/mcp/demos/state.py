"""A simulated world is kept in a file, so that it outlasts the server's process as a real one would."""

from pathlib import Path
from typing import Generic, TypeVar

from filelock import FileLock

from simlab.files import read_text
from simlab.validation import StrictModel

StateT = TypeVar("StateT", bound=StrictModel)


class StateFile(Generic[StateT]):
    def __init__(self, path: Path, kind: type[StateT]) -> None:
        self.path, self._kind = path, kind
        self.lock = FileLock(path.with_name(f".{path.name}.lock"))

    def read(self) -> StateT:
        return self._kind.parse(read_text(self.path), str(self.path))

    def change(self, **fields: object) -> StateT:
        with self.lock:
            state = self._kind.check(self.read().plain() | fields, str(self.path))
            draft = self.path.with_name(f".{self.path.name}.draft")
            draft.write_bytes(state.to_json())
            draft.replace(self.path)
        return state
