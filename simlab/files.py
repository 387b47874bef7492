"""Reading users' small files, and writing so that nothing is overwritten or left half written."""

import errno
import os
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from simlab.ctrl_c import delaying_ctrl_c
from simlab.errors import BadInput

PathLike: TypeAlias = str | os.PathLike[str]
Output: TypeAlias = PathLike | Callable[[], Path]
"""A folder for results, or a function that makes a new one when they are ready."""

MAX_TEXT_BYTES = 16 * 2**20
RUNS = Path("runs")


def as_paths(given: PathLike | Sequence[PathLike]) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def read_bytes(path: PathLike, most: int) -> bytes:
    try:
        with Path(path).open("rb") as file:
            size = Path(path).stat().st_size if Path(path).is_file() else most  # a pipe has no size
            content = file.read(min(size, most) + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(content) > most:
        raise BadInput(f"{path} is larger than the limit of {most / 2**20:g} MiB")
    return content


def read_text(path: PathLike, most: int = MAX_TEXT_BYTES) -> str:
    try:
        return read_bytes(path, most).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text; save it as UTF-8") from None


def paths_in(output: Output | None, names: Iterable[str]) -> list[Path]:
    """Where files of these names will go, if that is known yet."""
    return [] if output is None or callable(output) else [Path(output, name) for name in names]


def folder_of(output: Output) -> Path:
    return output() if callable(output) else Path(output)


def check_writable(paths: Iterable[Path]) -> None:
    """Say now, before any work is done, if one of these files could not be written later."""
    places = set()
    for path in paths:
        if os.path.lexists(path):
            raise BadInput(f"{path} already exists, and simlab never overwrites; choose another place or remove it")
        check_folder(path.parent)
        if (place := path.resolve()) in places:
            raise BadInput(f"two files would be written to {path}; choose another place for one")
        places.add(place)


def check_folder(folder: Path) -> None:
    """Say now if this folder can neither be written to nor made."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInput(f"cannot write in {folder}: {nearest} is not a folder that you may write to")


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "simlab"


def new_run_folder(label: str) -> Path:
    """A folder under runs/ that no other run has."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}"
    with writing(RUNS):
        RUNS.mkdir(exist_ok=True)
    folder, attempts = RUNS / stem, count(2)
    while True:
        with writing(folder), suppress(FileExistsError):
            folder.mkdir()
            return folder
        folder = RUNS / f"{stem}-{next(attempts)}"


def write_new(files: Mapping[Path, bytes], private: Container[Path] = ()) -> None:
    """Write all of the files or none. Each appears whole, in order, and only where there was none.

    Only their owner can read those that are `private`.
    """
    check_writable(files)
    with delaying_ctrl_c(), ExitStack() as cleanup:
        drafts = {path: _draft(path, content, path in private, cleanup) for path, content in files.items()}
        try:
            for path, draft in drafts.items():
                with writing(path):
                    _publish(draft, path)
        except BaseException:
            for path, draft in drafts.items():
                with suppress(FileNotFoundError):
                    if not draft.exists() or draft.samefile(path):  # renamed, or linked
                        path.unlink()
            raise


@contextmanager
def writing(place: PathLike, remedy: str = "choose another place") -> Iterator[None]:
    """Say where the system refused to write, and what to do about it."""
    try:
        yield
    except OSError as error:
        room = "make room, or " * (error.errno in (errno.ENOSPC, errno.EDQUOT))
        raise BadInput(f"cannot write {place}: {error.strerror or error}; {room}{remedy}") from None


def _draft(path: Path, content: bytes, private: bool, cleanup: ExitStack) -> Path:
    """The content on disk, in a hidden folder beside its destination."""
    mode = 0o600 if private else 0o666
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(cleanup.enter_context(TemporaryDirectory(prefix=".simlab-", dir=path.parent)), "draft")
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    return draft


def _publish(draft: Path, path: Path) -> None:
    try:
        path.hardlink_to(draft)  # unlike a rename, this fails if another run got there first
    except OSError:  # also on a file system with no hard links
        check_writable([path])
        draft.rename(path)
