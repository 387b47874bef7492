"""What every reader tells its caller: how far it has come, which file was at fault, and which file it was."""

import csv
import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.hashing import sha256

Progress: TypeAlias = Callable[[float], None]
"""Called with the fraction of a file that has been read."""


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Whatever goes wrong in reading this file becomes a BadInput that names it once."""
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise BadInput(
            f"cannot read {path}: it is not UTF-8 text; save it as CSV in UTF-8, "
            "or if it is a bag or a Parquet, HDF5, MATLAB or NumPy file, give it that format's usual suffix"
        ) from None
    except (BadInput, csv.Error) as error:
        prefix = f"cannot read {path}: "
        raise BadInput(prefix + str(error).removeprefix(prefix)) from None


@contextmanager
def as_damage(kind: str, remedy: str) -> Iterator[None]:
    """Around a library that reads a binary format. Such libraries have no common class of error for a damaged file."""
    try:
        yield
    except (BadInput, PermissionError, FileNotFoundError):
        raise
    except Exception as error:
        why = " ".join(str(error).split()) or type(error).__name__
        raise BadInput(f"it is damaged or not {kind} ({why:.120}); {remedy}") from None


def listed(names: Sequence[str], most: int = 12) -> str:
    """A file's own names, cut down to fit a message."""
    shown = ", ".join(f"{name:.40}" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def digest_of(files: Sequence[Path]) -> str:
    """The SHA-256 of one file's bytes. For several, that of their digests in hexadecimal, joined in this order."""
    digests = []
    for path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else sha256("".join(digests).encode())
