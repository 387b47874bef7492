"""Where a stored robot was read from, and which files may be opened to draw it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Self, TypeVar

from simlab.files import PathLike
from simlab.physics.robots.xacro_files import allow_xacro, is_xacro_allowed

Found = TypeVar("Found")

_guard = ContextVar[Callable[[Path], Path]]("guard", default=Path)


@contextmanager
def guarding_files(guard: Callable[[Path], Path]) -> Iterator[None]:
    """A robot that is read within this block is drawn only from files for which `guard` raises no `BadInput`."""
    token = _guard.set(guard)
    try:
        yield
    finally:
        _guard.reset(token)


def guarded(path: Path) -> Path:
    return _guard.get()(path)


class RobotFromFile(bytes):
    """The bytes of a stored robot. They hold no path, but the object remembers its file while it lives."""

    path: Path
    _guard: Callable[[Path], Path]
    _xacro: bool

    @classmethod
    def of(cls, xml: bytes, path: PathLike) -> Self:
        robot = cls(xml)
        robot.path, robot._guard, robot._xacro = Path(path).absolute(), _guard.get(), is_xacro_allowed()
        return robot

    def in_context(self, read: Callable[[], Found]) -> Found:
        """Reads again, with the rights that the first reading had."""
        with guarding_files(self._guard), allow_xacro() if self._xacro else nullcontext():
            guarded(self.path)
            return read()
